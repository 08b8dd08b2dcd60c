// NVIDIA's and gfx942's aligned sums in 32-bit lanes. A product of two 16-bit inputs is exact in f32, so each costs
// a multiply, a scaling to the grid, a truncating conversion and an integer add.
#include "ops/mma/tuned/grid.h"
#include "ops/mma/tuned/narrow.h"

enum { VECTORS = CF_NARROW_VECTORS };

// One row's block of products, against VECTORS vectors of columns.
typedef struct {
    const float *a, *b;
    const int32_t *a_exponents;
    const uint8_t *b_exponents;
} block;

CF_INLINE block block_at(const cf_packed *strip, const cf_packed *panel, size_t row, size_t k, size_t column) {
    const size_t in_a = row * strip->depth + k, in_b = k * CF_TILE_COLUMNS + column;
    return (block){(const float *)strip->values + in_a, (const float *)panel->values + in_b,
                   (const int32_t *)strip->exponents + in_a, (const uint8_t *)panel->exponents + in_b};
}

CF_INLINE vu8 largest_exponents(block terms, size_t length) {
    vu8 largest[2] = {{0}, {0}};
    UNROLLED for (size_t k = 0; k < length; k++) {
        const vu8 b = *(const vu8 *)(terms.b_exponents + k * CF_TILE_COLUMNS);
        const vu8 sum = v_subtract_or_zero_u8(b, (vu8)v_i32(terms.a_exponents[k]));
        largest[k & 1] = k < 2 ? sum : v_max_u8(largest[k & 1], sum);
    }
    return v_max_u8(largest[0], largest[1]);
}

// At most 16 products below 2^27, or 32 below 2^15: the sums fit.
CF_INLINE void sum_products(block terms, size_t length, const vf32 scale[VECTORS], vi32 sums[VECTORS]) {
    UNROLLED for (size_t v = 0; v < VECTORS; v++) sums[v] = (vi32){0};
    _Pragma("GCC unroll 4") for (size_t k = 0; k < length; k++) {
        const vf32 a = v_f32(terms.a[k]);
        UNROLLED for (size_t v = 0; v < VECTORS; v++) {
            sums[v] += v_truncate_to_i32(a * ((const vf32 *)(terms.b + k * CF_TILE_COLUMNS))[v] * scale[v]);
        }
    }
}

CF_INLINE void nvidia_step(block terms, size_t length, int bits, int32_t kept, const vf32 *c, vf32 *d,
                           cf_hazards *seen) {
    vi32 sums[VECTORS];
    vf32 scale[VECTORS];
    cf_nvidia_scales(largest_exponents(terms, length), c, bits, scale, seen);
    sum_products(terms, length, scale, sums);
    cf_nvidia_sums(sums, scale, c, length >= 16, kept, d, seen);
}

CF_INLINE cf_hazards nvidia_tile(const cf_mma_rule *rule, size_t length, const cf_packed *strip, const cf_packed *panel,
                                 const float *before, float *after) {
    const int bits = rule->alignment_bits;
    const int32_t kept = -(1 << rule->dropped_bits);
    cf_hazards seen = {.smallest_power = v_i32(INT32_MAX)};
    // Rows are innermost: they do not wait for each other, and share a block of B that stays in the first cache.
    for (size_t column = 0; column < panel->width; column += VECTORS * LANES)
        for (size_t k = 0; k < strip->depth; k += length)
            for (size_t row = 0, i = column; row < strip->width; row++, i += CF_TILE_COLUMNS)
                nvidia_step(block_at(strip, panel, row, k, column), length, bits, kept,
                            (const vf32 *)((k ? after : before) + i), (vf32 *)(after + i), &seen);
    return seen;
}

// Not inlined, so that none of its arithmetic can move across the change of rounding mode.
__attribute__((noinline)) static void nvidia_tile_toward_zero(const cf_mma_rule *rule, const cf_packed *strip,
                                                              const cf_packed *panel, const float *before, float *after,
                                                              cf_hazards *seen) {
    switch (rule->block) {
    case 4: *seen = nvidia_tile(rule, 4, strip, panel, before, after); break;
    case 8: *seen = nvidia_tile(rule, 8, strip, panel, before, after); break;
    case 16: *seen = nvidia_tile(rule, 16, strip, panel, before, after); break;
    default: *seen = nvidia_tile(rule, 32, strip, panel, before, after);
    }
}

// Rounding is downward here, so adding 1.5 * 2^52 grid steps floors a value to the grid.
CF_INLINE vf64 cdna3_add(vf64 units, vf64 e, vf64 c) {
    const vf64 t = v_max_f64(e, v_lead(c));
    vf64 sum = v_fma_f64(t, v_f64(0x1.8p28), c);         // c, on grid t - 24
    sum = v_fma_f64(t, v_f64(0x1.8p20 - 0x1.8p28), sum); // the offset is now that of grid t - 32
    sum = v_fma_f64(t, v_f64(-0x1.8p20), v_fma_f64(units, e * 0x1p-24, sum));
    const vf64 lead = v_lead(sum);
    const vu64 bits = (vu64)v_fma_f64(lead, v_f64(-0x1.8p21), v_fma_f64(lead, v_f64(0x1.8p21), sum));
    return (vf64)((bits + 0xfffffff + (bits >> 29 & 1)) & ~UINT64_C(0x1fffffff)); // The nearest f32, which is normal.
}

CF_INLINE void cdna3_step(block terms, size_t length, double *c, cf_hazards *seen) {
    vi32 power[VECTORS], sums[VECTORS];
    vf32 scale[VECTORS];
    const vu8 largest = largest_exponents(terms, length);
    UNROLLED for (size_t v = 0; v < VECTORS; v++) {
        power[v] = cf_power_in_byte(largest, v);
        seen->smallest_power = v_min_i32(seen->smallest_power, power[v]);
        scale[v] = cf_scale_to_grid(v_max_i32(power[v], v_i32(CF_LOWEST_BITS)), 24);
    }
    sum_products(terms, length, scale, sums);
    UNROLLED for (size_t i = 0; i < VECTORS * LANES; i += WIDE_LANES) {
        *(vf64 *)(c + i) = cdna3_add(v_load_i32_as_f64((const int32_t *)sums + i),
                                     v_load_f32_as_f64((const float *)power + i), *(const vf64 *)(c + i));
    }
}

CF_INLINE cf_hazards cdna3_tile(size_t length, const cf_packed *strip, const cf_packed *panel, double *sums) {
    cf_hazards seen = {.smallest_power = v_i32(INT32_MAX)};
    for (size_t column = 0; column < panel->width; column += VECTORS * LANES)
        for (size_t k = 0; k < strip->depth; k += length)
            for (size_t row = 0; row < strip->width; row++)
                cdna3_step(block_at(strip, panel, row, k, column), length, sums + row * CF_TILE_COLUMNS + column,
                           &seen);
    return seen;
}

__attribute__((noinline)) static void cdna3_tile_downward(const cf_mma_rule *rule, const cf_packed *strip,
                                                          const cf_packed *panel, const float *before, float *after,
                                                          cf_hazards *seen) {
    _Alignas(64) double sums[CF_TILE_SIZE];
    const size_t count = strip->width * CF_TILE_COLUMNS;
    for (size_t i = 0; i < count; i += WIDE_LANES) *(vf64 *)(sums + i) = v_load_f32_as_f64(before + i);
    *seen = rule->block == 8 ? cdna3_tile(8, strip, panel, sums) : cdna3_tile(4, strip, panel, sums);
    for (size_t i = 0; i < count; i += WIDE_LANES) {
        const vf64 sum = *(const vf64 *)(sums + i);
        v_store_f64_as_f32(after + i, (vf64)((vi64)sum & (sum != 0))); // Downward, x - x is -0.
    }
}

static bool serves(const cf_mma_rule *rule) {
    if (rule->kind == CF_RULE_CDNA3) return true;
    const bool sums_fit = ((int64_t)rule->block << (rule->alignment_bits + 2)) <= INT64_C(1) << 31;
    return sums_fit && rule->block >= 4 && !cf_rule_is_unusual(rule) && !(rule->dropped_bits && rule->block < 16);
}

bool CF_PER_ISA(cf_narrow_avx2, cf_narrow_avx512)(const cf_mma_engine *engine, const cf_packed *strip,
                                                  const cf_packed *panel, void *tile) {
    const cf_mma_rule *rule = &engine->unit.rule;
    const size_t columns = cf_round_up(panel->width, VECTORS * LANES);
    if (!serves(rule) || strip->highest > CF_NARROW_CEILING || panel->highest > CF_NARROW_CEILING) return false;
    if (!strip->depth) return true;
    float *c = tile;
    cf_exponent_range of_c = cf_empty_range();
    for (size_t row = 0; row < strip->width; row++)
        for (size_t column = 0; column < columns; column += LANES)
            cf_exponents_of(c + row * CF_TILE_COLUMNS + column, 0, 0, &of_c);
    if (v_any(of_c.highest > CF_LARGEST_SUM_BITS)) return false;

    _Alignas(64) float after[CF_TILE_SIZE];
    cf_hazards seen;
    const bool nvidia = rule->kind == CF_RULE_NVIDIA;
    const unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | _MM_FLUSH_ZERO_ON | (nvidia ? _MM_ROUND_TOWARD_ZERO : _MM_ROUND_DOWN));
    (nvidia ? nvidia_tile_toward_zero : cdna3_tile_downward)(rule, strip, panel, c, after, &seen);
    _mm_setcsr(mode);

    const bool tiny_terms = strip->lowest + panel->lowest < CF_LOWEST || v_any(of_c.lowest < CF_LOWEST_BITS);
    if (cf_is_unusable(&seen, tiny_terms)) return false;
    for (size_t row = 0; row < strip->width; row++)
        for (size_t i = row * CF_TILE_COLUMNS; i < row * CF_TILE_COLUMNS + columns; i += LANES)
            *(vf32 *)(c + i) = *(const vf32 *)(after + i);
    return true;
}
