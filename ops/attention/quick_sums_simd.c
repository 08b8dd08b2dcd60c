#include "interp/simd.h"
#include "ops/attention/quick_sums.h"

// Four rows of two vectors keep eight FMAs in flight, and of four vectors need fewer loads where the registers allow.
CF_INLINE void add_patch(const float *a, const float *b, size_t depth, size_t width, size_t vectors, float *out) {
    vf32 totals[CF_QUICK_ROWS][4];
    UNROLLED for (size_t row = 0; row < CF_QUICK_ROWS; row++) {
        UNROLLED for (size_t v = 0; v < vectors; v++) totals[row][v] = ((const vf32 *)(out + row * width))[v];
    }
    for (size_t k = 0; k < depth; k++) {
        UNROLLED for (size_t row = 0; row < CF_QUICK_ROWS; row++) {
            const vf32 x = v_f32(a[row * depth + k]);
            UNROLLED for (size_t v = 0; v < vectors; v++) totals[row][v] =
                v_fma_f32(x, ((const vf32 *)(b + k * width))[v], totals[row][v]);
        }
    }
    UNROLLED for (size_t row = 0; row < CF_QUICK_ROWS; row++) {
        UNROLLED for (size_t v = 0; v < vectors; v++)((vf32 *)(out + row * width))[v] = totals[row][v];
    }
}

void CF_OF_THIS_ISA(cf_quick_product)(const float *a, const float *b, size_t rows, size_t depth, size_t width,
                                      float *out) {
    const bool is_wide = VECTOR_REGISTERS == 32 && width % (4 * LANES) == 0;
    for (size_t n = 0; n < width; n += (is_wide ? 4 : 2) * LANES) {
        for (size_t row = 0; row < rows; row += CF_QUICK_ROWS) {
            if (is_wide)
                add_patch(a + row * depth, b + n, depth, width, 4, out + row * width + n);
            else
                add_patch(a + row * depth, b + n, depth, width, 2, out + row * width + n);
        }
    }
}
