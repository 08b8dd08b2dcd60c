// A sparse row against the rows of B that it picks, one product at a time.
#include "interp/simd.h"
#include "interp/units/matrix/method.h"

// The rows of B that STRETCH values can pick stay in the first cache while every row of A uses them.
enum { VECTORS = CF_MIN(CF_TILE_COLUMNS / LANES, 8), STRETCH = 32 };

typedef enum { ROUNDED, FUSED, INTEGER } arithmetic;

// Vectors travel as bits.
CF_INLINE vu32 multiply_add(arithmetic kind, vu32 a, vu32 b, vu32 c) {
    if (kind == INTEGER) return a * b + c;
    return (vu32)(kind == FUSED ? v_fma_f32((vf32)a, (vf32)b, (vf32)c) : (vf32)a * (vf32)b + (vf32)c);
}

CF_INLINE void add_stretch(arithmetic kind, const int32_t *a, const uint8_t *picks, size_t count, const int32_t *b,
                           int32_t *c) {
    vu32 sums[VECTORS];
    UNROLLED for (size_t v = 0; v < VECTORS; v++) sums[v] = ((const vu32 *)c)[v];
    for (size_t k = 0; k < count; k++) {
        const vu32 x = (vu32)v_i32(a[k]), *y = (const vu32 *)(b + (size_t)picks[k] * CF_TILE_COLUMNS);
        UNROLLED for (size_t v = 0; v < VECTORS; v++) sums[v] = multiply_add(kind, x, y[v], sums[v]);
    }
    UNROLLED for (size_t v = 0; v < VECTORS; v++)((vu32 *)c)[v] = sums[v];
}

CF_INLINE bool chain(arithmetic kind, const cf_packed *strip, const cf_picks *picks, size_t depth,
                     const cf_packed *panel, int32_t *tile) {
    for (size_t column = 0; column < panel->width; column += VECTORS * LANES)
        for (size_t k = 0; k < depth; k += STRETCH)
            for (size_t row = 0; row < strip->width; row++)
                add_stretch(kind, (const int32_t *)strip->values + row * strip->depth + k, picks[row] + k,
                            CF_MIN(depth - k, (size_t)STRETCH), (const int32_t *)panel->values + column,
                            tile + row * CF_TILE_COLUMNS + column);
    return true;
}

bool CF_OF_THIS_ISA(cf_picked_chain)(const cf_mma_unit *unit, const cf_packed *strip, const cf_picks *picks,
                                     size_t depth, const cf_packed *panel, void *tile) {
    const cf_rule_kind kind = unit->rule.kind;
    if (kind == CF_RULE_INTEGER)
        return !(unit->flags & CF_SATURATING) && chain(INTEGER, strip, picks, depth, panel, tile);
    if (unit->accumulator != CF_F32 || (kind != CF_RULE_IEEE && kind != CF_RULE_FMA)) return false;
    // A product of values that are no wider than f16 is exact in f32, so fusing changes nothing.
    if (kind == CF_RULE_FMA || unit->a == CF_F16 || cf_size(unit->a) == 1)
        return chain(FUSED, strip, picks, depth, panel, tile);
    return chain(ROUNDED, strip, picks, depth, panel, tile);
}
