// Rules that are a chain of ordinary operations: a register-blocked matrix product.
#include "interp/simd.h"
#include "interp/units/matrix/tuned/kernels.h"

enum { ROWS = 4, VECTORS = VECTOR_REGISTERS / 8 };

// Vectors travel as bits; `lane` says what they hold. f16 values are held as f32.
CF_INLINE vu32 multiply_add(cf_dtype lane, bool fused, const void *a, vu32 b, vu32 c) {
    if (lane == CF_I32) return *(const uint32_t *)a * b + c;
    if (lane == CF_I64) return (vu32)(*(const uint64_t *)a * (vu64)b + (vu64)c);
    if (lane == CF_F64) {
        const vf64 x = v_f64(*(const double *)a);
        return (vu32)(fused ? v_fma_f64(x, (vf64)b, (vf64)c) : x * (vf64)b + (vf64)c);
    }
    const vf32 x = v_f32(*(const float *)a);
    // The product is exact in f32, and rounding a sum of f16 values to f32 first changes nothing.
    if (lane == CF_F16) return (vu32)v_round_to_f16(v_round_to_f16(x * (vf32)b) + (vf32)c);
    return (vu32)(fused ? v_fma_f32(x, (vf32)b, (vf32)c) : x * (vf32)b + (vf32)c);
}

CF_INLINE vu32 canonical(cf_dtype lane, vu32 x, uint64_t nan) {
    if (lane == CF_F32 || lane == CF_F16)
        return (vu32)v_select_i32(v_is_nan_f32((vf32)x), v_i32((int32_t)nan), (vi32)x);
    if (lane == CF_F64) return (vu32)v_select_f64(v_is_nan_f64((vf64)x), v_f64(cf_f64_from_bits(nan)), (vf64)x);
    return x;
}

CF_INLINE void chain_corner(cf_dtype lane, bool fused, size_t size, const char *a, const char *b, size_t depth, char *c,
                            uint64_t nan) {
    const size_t row_bytes = CF_TILE_COLUMNS * size;
    vu32 sums[ROWS][VECTORS];
    UNROLLED for (size_t row = 0; row < ROWS; row++) {
        UNROLLED for (size_t v = 0; v < VECTORS; v++) sums[row][v] = ((const vu32 *)(c + row * row_bytes))[v];
    }
    for (size_t k = 0; k < depth; k++) {
        UNROLLED for (size_t row = 0; row < ROWS; row++) {
            UNROLLED for (size_t v = 0; v < VECTORS; v++) {
                const vu32 factor = ((const vu32 *)(b + k * row_bytes))[v];
                sums[row][v] = multiply_add(lane, fused, a + (row * depth + k) * size, factor, sums[row][v]);
            }
        }
    }
    UNROLLED for (size_t row = 0; row < ROWS; row++) {
        UNROLLED for (size_t v = 0; v < VECTORS; v++)((vu32 *)(c + row * row_bytes))[v] =
            canonical(lane, sums[row][v], nan);
    }
}

CF_INLINE bool chain(cf_dtype lane, bool fused, const cf_packed *strip, const cf_packed *panel, char *tile,
                     uint64_t nan) {
    const size_t size = lane == CF_F64 || lane == CF_I64 ? 8 : 4, depth = strip->depth;
    for (size_t column = 0; column < panel->width; column += VECTORS * VECTOR_BYTES / size)
        for (size_t row = 0; row < strip->width; row += ROWS)
            chain_corner(lane, fused, size, (const char *)strip->values + row * depth * size,
                         (const char *)panel->values + column * size, depth,
                         tile + (row * CF_TILE_COLUMNS + column) * size, nan);
    return true;
}

// The inputs are bytes, so one instruction's products cannot overflow; adding c can.
static bool saturating_chain(size_t period, const cf_packed *strip, const cf_packed *panel, int32_t *tile) {
    const int32_t *a = strip->values, *b = panel->values;
    for (size_t row = 0; row < strip->width; row++) {
        for (size_t column = 0; column < panel->width; column += LANES) {
            vi32 *c = (vi32 *)(tile + row * CF_TILE_COLUMNS + column);
            for (size_t first = 0; first < strip->depth; first += period) {
                vi32 products = {0};
                for (size_t k = first; k < first + period; k++)
                    products += a[row * strip->depth + k] * *(const vi32 *)(b + k * CF_TILE_COLUMNS + column);
                const vi32 sum = (vi32)((vu32)*c + (vu32)products);
                *c = v_select_i32(((sum ^ *c) & (sum ^ products)) >> 31, (products >> 31) ^ INT32_MAX, sum);
            }
        }
    }
    return true;
}

bool CF_OF_THIS_ISA(cf_chain)(const cf_mma_engine *engine, const cf_packed *strip, const cf_packed *panel, void *tile) {
    const cf_mma_unit *unit = &engine->unit;
    if (unit->flags & CF_SATURATING) return saturating_chain(unit->period, strip, panel, tile);
    if (unit->accumulator == CF_I32) return chain(CF_I32, false, strip, panel, tile, 0);
    if (unit->accumulator == CF_I64) return chain(CF_I64, false, strip, panel, tile, 0);
    if (unit->rule.kind != CF_RULE_IEEE && unit->rule.kind != CF_RULE_FMA) return false;
    // A product of f16 or fp8 values is exact in f32, so fusing changes nothing.
    const bool fused = unit->rule.kind == CF_RULE_FMA || unit->a == CF_F16 || cf_is_fp8(unit->a);
    if (unit->accumulator == CF_F64)
        return fused ? chain(CF_F64, true, strip, panel, tile, unit->nan)
                     : chain(CF_F64, false, strip, panel, tile, unit->nan);
    if (unit->accumulator == CF_F16 && fused)
        return chain(CF_F16, false, strip, panel, tile, cf_dtypes[CF_F32].quiet_nan);
    if (unit->accumulator != CF_F32) return false;
    return fused ? chain(CF_F32, true, strip, panel, tile, unit->nan)
                 : chain(CF_F32, false, strip, panel, tile, unit->nan);
}
