#include "interp/simd.h"
#include "interp/units/matrix/method.h"

void CF_OF_THIS_ISA(cf_add_piece)(cf_scale_order order, const float *piece, const float *a_scales,
                                  const float *b_scales, float *total) {
    for (size_t row = 0, i = 0; row < CF_TILE_ROWS; row++) {
        for (size_t column = 0; column < CF_TILE_COLUMNS; column += LANES, i += LANES) {
            const vf32 x = *(const vf32 *)(piece + i), a = v_f32(a_scales[row]), b = *(const vf32 *)(b_scales + column);
            vf32 *sum = (vf32 *)(total + i);
            if (order == CF_SCALES_TOGETHER)
                *sum = v_fma_f32(x, a * b, *sum);
            else
                *sum = order == CF_A_SCALE_FIRST ? v_fma_f32(x * a, b, *sum) : v_fma_f32(x * b, a, *sum);
        }
    }
}
