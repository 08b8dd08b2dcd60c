// The steps of dot.c, a vector of columns at a time, for finite values of any size.
#include "interp/numbers/real.h"
#include "interp/units/matrix/tuned/grid.h"
#include "interp/units/matrix/tuned/kernels.h"

// A factor, and its exponent as grid.h holds them.
typedef struct {
    vf64 value, power;
} factors;
typedef struct {
    double value[CF_MAX_BLOCK], power[CF_MAX_BLOCK];
} row_factors;

// One row's block of products, against one vector of columns.
typedef struct {
    size_t count;
    const row_factors *a;
    const factors *b;
} block;

// The unit's figures as powers of two.
typedef struct {
    double a_min, b_min, c_min, floor, alignment, ulp, max_finite;
    bool to_f32, to_bf16;
} constants;

// A step takes the products whose k, masked, equals `value`.
typedef struct {
    size_t mask, value;
} subset;
static const subset all = {0, 0};

CF_INLINE vf64 product(block terms, size_t k) { return terms.a->value[k] * terms.b[k].value; }
CF_INLINE vf64 flush_below(vf64 x, double smallest) {
    return (vf64)((vi64)x & ~((v_abs_f64(x) < smallest) & INT64_MAX));
}
CF_INLINE vf64 nan_where(vi64 mask, vf64 x) { return (vf64)((vi64)x | mask); }

CF_INLINE vf64 largest_product_exponent(block terms, subset some) {
    vf64 largest = {0};
    for (size_t k = 0; k < terms.count; k++)
        if ((k & some.mask) == some.value) largest = v_max_f64(largest, terms.a->power[k] * terms.b[k].power);
    return largest;
}

CF_INLINE vf64 sum_on_grid(block terms, subset some, vf64 grid, bool floored) {
    const vf64 inverse = v_inverse(grid);
    vf64 units = {0};
    for (size_t k = 0; k < terms.count; k++) {
        if ((k & some.mask) != some.value) continue;
        units += floored ? v_floor_f64(product(terms, k) * inverse) : v_trunc_f64(product(terms, k) * inverse);
    }
    return units * grid;
}

CF_INLINE vf64 result_grid(const constants *unit, vf64 x) { return v_at_least(v_lead(x), unit->c_min) * unit->ulp; }
CF_INLINE vf64 in_range(const constants *unit, vf64 x) { return nan_where(v_abs_f64(x) > unit->max_finite, x); }
CF_INLINE vf64 nearest(const constants *unit, vf64 x) {
    return in_range(unit, v_nearest_on_grid(x, result_grid(unit, x)));
}

CF_INLINE vf64 ieee_step(const constants *unit, block terms, vf64 c) {
    return nearest(unit, nearest(unit, product(terms, 0)) + c);
}

CF_INLINE vf64 nvidia_step(const constants *unit, block terms, subset some, vf64 c) {
    const vf64 largest = v_max_f64(largest_product_exponent(terms, some), v_exponent(c, unit->c_min));
    const vf64 grid = v_at_least(largest, unit->floor) * unit->alignment;
    const vf64 sum = sum_on_grid(terms, some, grid, false) + v_truncate_to_grid(c, grid);
    return (unit->to_f32 ? in_range(unit, v_truncate_to_grid(sum, result_grid(unit, sum))) : nearest(unit, sum)) + 0.0;
}

CF_INLINE vf64 nvidia_fp8_as_f16_step(const constants *unit, block terms, vf64 c) {
    const vf64 first = nvidia_step(unit, terms, (subset){2, 0}, v_f64(0));
    return nearest(unit, nvidia_step(unit, terms, (subset){2, 2}, first) + c);
}

CF_INLINE vf64 c_last_step(const constants *unit, block terms, vf64 c) {
    vf64 sum = nearest(unit, product(terms, 0));
    for (size_t k = 1; k < terms.count; k++) sum = nearest(unit, sum + nearest(unit, product(terms, k)));
    return nearest(unit, sum + flush_below(c, 0x1p-126));
}

CF_INLINE vf64 scalar_quad_pair_step(const constants *unit, block terms, vf64 c) {
    if (unit->to_f32) {
        vf64 sum = v_f64(0);
        for (size_t k = 0; k < 4; k++) sum = v_nearest_f32(sum + product(terms, k));
        return v_nearest_f32(c + sum);
    }
    const vf64 low = v_nearest_f32(product(terms, 0) + product(terms, 1));
    const vf64 high = v_nearest_f32(product(terms, 2) + product(terms, 3));
    return nearest(unit, v_nearest_f32(v_nearest_f32(c + low) + high));
}

// Knuth's two-sum bounds what f64 loses. The definition decides only where that could change the rounding.
CF_INLINE vf64 cdna1_step(block terms, vf64 sum) {
    vf64 lost = {0};
    for (size_t k = 0; k < terms.count; k++) {
        const vf64 term = product(terms, k), next = sum + term, share = next - sum;
        lost += v_abs_f64((sum - (next - share)) + (term - share));
        sum = next;
    }
    const vf64 margin = 2 * lost + v_abs_f64(sum) * 0x1p-51;
    const vi64 unsure = (vi64)v_nearest_f32(sum - margin) != (vi64)v_nearest_f32(sum + margin);
    return nan_where(unsure & (lost != 0), v_nearest_f32(sum));
}

CF_INLINE vf64 flushed_f32(vf64 x) { return flush_below(v_nearest_f32(x), 0x1p-126); }

CF_INLINE vf64 cdna2_step(block terms, vf64 c) {
    vf64 sum = flushed_f32(flushed_f32(product(terms, 0)) + flushed_f32(product(terms, 1)));
    if (terms.count == 4)
        sum = flushed_f32(sum + flushed_f32(flushed_f32(product(terms, 2)) + flushed_f32(product(terms, 3))));
    return flushed_f32(sum + flush_below(c, 0x1p-126));
}

CF_INLINE vf64 cdna3_step(block terms, vf64 c) {
    const vf64 e = largest_product_exponent(terms, all), t = v_max_f64(e, v_at_least(v_lead(c), 0x1p-126));
    const vf64 products = sum_on_grid(terms, all, v_grid(e, 0x1p-24), false);
    const vf64 sum = v_floor_to_grid(products, t * 0x1p-32) + v_floor_to_grid(c, t * 0x1p-24);
    return nan_where(e >= 0x1p127, v_nearest_f32(v_floor_to_grid(sum, v_grid(v_lead(sum), 0x1p-31))));
}

CF_INLINE vf64 cdna3_fp8_step(block terms, vf64 c) {
    const subset even = {1, 0}, odd = {1, 1};
    const vf64 e_even = largest_product_exponent(terms, even), e_odd = largest_product_exponent(terms, odd);
    const vf64 e = v_max_f64(e_even, e_odd), grid = v_grid(e, 0x1p-24);
    const vf64 products = v_floor_to_grid(sum_on_grid(terms, even, v_grid(e_even, 0x1p-24), false), grid) +
                          v_floor_to_grid(sum_on_grid(terms, odd, v_grid(e_odd, 0x1p-24), false), grid);
    const vf64 c_power = v_at_least(v_lead(c), 0x1p-126), t = v_max_f64(e, c_power);
    const vf64 addend = v_select_f64(c_power < t * 0x1p-25, v_f64(0), v_floor_to_grid(c, t * 0x1p-24));
    return v_nearest_f32(v_floor_to_grid(products, t * 0x1p-31) + addend);
}

CF_INLINE vf64 rdna3_step(const constants *unit, block terms, vf64 c) {
    c = flush_below(c, 0x1p-126);
    const vf64 addends[] = {product(terms, 0), product(terms, 1)};
    const vf64 lead = v_max_f64(v_lead(c), v_max_f64(v_lead(addends[0]), v_lead(addends[1])));
    const vf64 grid = v_grid(v_max_f64(largest_product_exponent(terms, all) * 4, lead), 0x1p-26);
    vf64 total = v_truncate_to_grid(v_abs_f64(c), grid);
    UNROLLED for (size_t k = 0; k < 2; k++) {
        const vf64 magnitude = v_truncate_to_grid(v_abs_f64(addends[k]), grid);
        total += v_select_f64(((vi64)addends[k] ^ (vi64)c) < 0, -magnitude - grid, magnitude);
    }
    total = v_nearest_on_grid((vf64)((vi64)total ^ ((vi64)c & INT64_MIN)), v_grid(v_lead(total), 0x1p-23));
    total = flush_below(total, 0x1p-126);
    return (unit->to_f32 ? in_range(unit, total) : nearest(unit, total)) + 0.0;
}

CF_INLINE vf64 rdna4_step(const constants *unit, block terms, vf64 c) {
    const subset low = {terms.count / 2, 0}, high = {terms.count / 2, terms.count / 2};
    const vf64 low_grid = v_grid(largest_product_exponent(terms, low), 0x1p-24);
    const vf64 high_grid = v_grid(largest_product_exponent(terms, high), 0x1p-24);
    const vf64 grid = v_max_f64(v_max_f64(low_grid, high_grid), v_at_least(v_lead(c), unit->c_min) * 0x1p-26);
    const vf64 addend = v_select_f64((grid > unit->c_min) & (v_abs_f64(c) < grid), v_f64(0), v_floor_to_grid(c, grid));
    const vf64 products = v_floor_to_grid(sum_on_grid(terms, low, low_grid, true), grid) +
                          v_floor_to_grid(sum_on_grid(terms, high, high_grid, true), grid);
    if (!unit->to_f32 && !unit->to_bf16) return nearest(unit, addend + products) + 0.0;
    const vf64 sum = v_nearest_f32(addend + products);
    return (unit->to_bf16 ? v_truncate_to_grid(sum, result_grid(unit, sum)) : sum) + 0.0;
}

CF_INLINE vf64 step(cf_rule_kind kind, const constants *unit, block terms, vf64 c) {
    switch (kind) {
    case CF_RULE_NVIDIA: return nvidia_step(unit, terms, all, c);
    case CF_RULE_NVIDIA_FP8_AS_F16: return nvidia_fp8_as_f16_step(unit, terms, c);
    case CF_RULE_CDNA1: return cdna1_step(terms, c);
    case CF_RULE_CDNA2: return cdna2_step(terms, c);
    case CF_RULE_CDNA3: return cdna3_step(terms, c);
    case CF_RULE_CDNA3_FP8: return cdna3_fp8_step(terms, c);
    case CF_RULE_RDNA3: return rdna3_step(unit, terms, c);
    case CF_RULE_RDNA4: return rdna4_step(unit, terms, c);
    case CF_RULE_SCALAR_QUAD_PAIR: return scalar_quad_pair_step(unit, terms, c);
    case CF_RULE_C_LAST: return c_last_step(unit, terms, c);
    default: return ieee_step(unit, terms, c);
    }
}

CF_INLINE factors prepare(cf_rule_kind kind, vf64 x, double min_power) {
    if (kind == CF_RULE_CDNA2) x = flush_below(x, min_power);
    if (kind == CF_RULE_RDNA3) x = flush_below(x, 0x1p-126);
    return (factors){x, v_exponent(x, min_power)};
}

static constants constants_of(const cf_mma_unit *unit) {
    const cf_dtype_info *accumulator = &cf_dtypes[unit->accumulator];
    const bool to_f32 = unit->accumulator == CF_F32;
    return (constants){.a_min = cf_pow2(unit->a_min_exponent),
                       .b_min = cf_pow2(unit->b_min_exponent),
                       .c_min = cf_pow2(accumulator->min_exponent),
                       .floor = cf_pow2(cf_mma_floor(unit)),
                       .alignment = cf_pow2(-unit->rule.alignment_bits),
                       .ulp = cf_pow2((to_f32 ? unit->rule.dropped_bits : 0) - accumulator->fraction_bits),
                       .max_finite = cf_to_double(unit->accumulator, accumulator->max_finite),
                       .to_f32 = to_f32,
                       .to_bf16 = unit->accumulator == CF_BF16};
}

CF_INLINE bool run(cf_rule_kind kind, size_t length, const cf_mma_unit *unit, const cf_packed *strip,
                   const cf_packed *panel, float *tile) {
    enum { ROW_VECTORS = CF_TILE_COLUMNS / WIDE_LANES };
    const constants figures = constants_of(unit);
    const size_t vectors = cf_ceil_div(panel->width, WIDE_LANES);
    const float *a_values = strip->values, *b_values = panel->values;
    _Alignas(64) vf64 sums[CF_TILE_ROWS * ROW_VECTORS];
    _Alignas(64) factors b[ROW_VECTORS][CF_MAX_BLOCK + 1]; // The spare entry spreads them over the cache's sets.
    _Alignas(64) row_factors a = {0};
    for (size_t i = 0; i < strip->width * ROW_VECTORS; i++) sums[i] = v_load_f32_as_f64(tile + i * WIDE_LANES);

    for (size_t place = 0; place < strip->depth; place += length) {
        const size_t first = cf_mma_k(unit, place);
        for (size_t k = 0; k < length; k++) {
            const float *row = b_values + (first + k) * CF_TILE_COLUMNS;
            for (size_t v = 0; v < vectors; v++)
                b[v][k] = prepare(kind, v_load_f32_as_f64(row + v * WIDE_LANES), figures.b_min);
        }
        for (size_t row = 0; row < strip->width; row++) {
            for (size_t k = 0; k < length; k++) {
                const factors x = prepare(kind, v_f64(a_values[row * strip->depth + first + k]), figures.a_min);
                a.value[k] = x.value[0];
                a.power[k] = x.power[0];
            }
            vf64 *c = sums + row * ROW_VECTORS;
            for (size_t v = 0; v < vectors; v++) c[v] = step(kind, &figures, (block){length, &a, b[v]}, c[v]);
        }
    }
    for (size_t i = 0; i < strip->width * ROW_VECTORS; i++)
        v_store_f64_as_f32(tile + i * WIDE_LANES, in_range(&figures, sums[i]));
    return true;
}

bool CF_OF_THIS_ISA(cf_wide)(const cf_mma_engine *engine, const cf_packed *strip, const cf_packed *panel, void *tile) {
    const cf_mma_unit *unit = &engine->unit;
    const size_t length = (size_t)unit->rule.block;
    switch (unit->rule.kind) {
    case CF_RULE_NVIDIA: return run(CF_RULE_NVIDIA, length, unit, strip, panel, tile);
    case CF_RULE_NVIDIA_FP8_AS_F16: return run(CF_RULE_NVIDIA_FP8_AS_F16, length, unit, strip, panel, tile);
    case CF_RULE_CDNA1: return run(CF_RULE_CDNA1, length, unit, strip, panel, tile);
    case CF_RULE_CDNA2: return run(CF_RULE_CDNA2, length == 4 ? 4 : 2, unit, strip, panel, tile);
    case CF_RULE_CDNA3: return run(CF_RULE_CDNA3, length, unit, strip, panel, tile);
    case CF_RULE_CDNA3_FP8: return run(CF_RULE_CDNA3_FP8, 16, unit, strip, panel, tile);
    case CF_RULE_RDNA3: return run(CF_RULE_RDNA3, 2, unit, strip, panel, tile);
    case CF_RULE_RDNA4:
        return length == 4 ? run(CF_RULE_RDNA4, 4, unit, strip, panel, tile)
                           : run(CF_RULE_RDNA4, 8, unit, strip, panel, tile);
    case CF_RULE_SCALAR_QUAD_PAIR: return run(CF_RULE_SCALAR_QUAD_PAIR, 4, unit, strip, panel, tile);
    case CF_RULE_C_LAST: return run(CF_RULE_C_LAST, length, unit, strip, panel, tile);
    default: return run(CF_RULE_IEEE, 1, unit, strip, panel, tile);
    }
}
