// NVIDIA's rule for packed fp4. Twice an e2m1 is an integer of at most 12, so a group's sum comes from products of
// bytes, and is exact in f32 with both scales. fp4 has no NaN, so a sparse row is simply spread out among zeros.
#include "interp/simd_integers.h"
#include "interp/units/matrix/method.h"

#include <math.h>

enum {
    OFFSET = 12, // B's bytes must be unsigned.
    PER_WORD = 4,
    GROUPS = CF_SLAB / CF_SCALE_GROUP,
    GROUPS_AT_ONCE = 4,
};

// With the largest power between these, the grid is a normal f32 and no sum overflows.
static const float LOWEST = 0x1p-85F, HIGHEST = 0x1p100F;

typedef struct {
    uint32_t nonzero; // A bit for each k.
    int32_t excess;   // What OFFSET adds to each of its sums.
    float scale, power;
} row_group;

typedef struct {
    _Alignas(64) int8_t values[CF_TILE_ROWS][CF_SLAB];
    row_group groups[CF_TILE_ROWS][GROUPS];
    size_t rows;
    float least_power; // Of its groups that have one.
} strip;

typedef struct {
    _Alignas(64) float gathered[CF_SLAB][CF_TILE_COLUMNS];
    uint32_t words[CF_SLAB / PER_WORD][CF_TILE_COLUMNS], nonzero[GROUPS][CF_TILE_COLUMNS];
    float scales[GROUPS][CF_TILE_COLUMNS], powers[GROUPS][CF_TILE_COLUMNS];
    size_t columns;
    float least_power;
} panel;

CF_INLINE vf32 power_in(vf32 x) { return (vf32)((vi32)x & 0x7f800000); }

// Halves each scale, as the values were doubled, and gives 2^e(scale), or 0 for a zero. A scale so far from 1 that f32
// might not hold a term becomes NaN, unless its group is empty.
CF_INLINE vf32 tamed(vf32 scale, vi32 is_empty, float floor, vf32 *out_power) {
    const vi32 is_tame = (scale >= 0x1p-40F) & (scale <= 0x1p40F);
    const vi32 is_idle = (scale == 0) | (is_empty & ~v_is_nan_f32(scale));
    *out_power = (vf32)((vi32)v_max_f32(power_in(scale), v_f32(floor)) & is_tame & ~is_empty);
    return (vf32)(((vi32)(scale * 0.5F) | ~is_tame) & ~is_idle);
}

static float smallest_normal_scale(const cf_slab *slab) {
    return (float)cf_pow2(CF_MAX(cf_dtypes[slab->engine->unit.scale].min_exponent, -126));
}

static float lesser_power(float least, float power) { return power > 0 && power < least ? power : least; }

static void pack_row(const cf_slab *slab, size_t row, const float *values, int8_t *bytes, row_group *groups) {
    const size_t spread = cf_spread(&slab->engine->unit), length = CF_SCALE_GROUP * spread;
    float scales[GROUPS] = {0}, powers[GROUPS];
    int32_t is_empty[GROUPS] = {0};
    if (spread > 1) {
        cf_picks picks;
        cf_gather_picks(slab, row, picks);
        memset(bytes, 0, CF_SLAB);
        for (size_t k = 0; k < slab->depth; k++) bytes[picks[k]] = (int8_t)(2 * values[k]);
    } else {
        for (size_t k = 0; k < CF_SLAB; k++) bytes[k] = (int8_t)(2 * values[k]);
    }
    for (size_t g = 0; g < CF_SLAB / length; g++) {
        row_group group = {0};
        for (size_t k = 0; k < length; k++) {
            group.nonzero |= (uint32_t)(bytes[g * length + k] != 0) << k;
            group.excess += OFFSET * bytes[g * length + k];
        }
        groups[g] = group;
        is_empty[g] = -!group.nonzero;
    }
    cf_gather_scales(slab, &slab->product->a_scale, row, CF_SCALE_GROUP, scales, 1);
    for (size_t g = 0; g < GROUPS; g += LANES)
        *(vf32 *)&scales[g] = tamed(*(const vf32 *)&scales[g], *(const vi32 *)&is_empty[g], smallest_normal_scale(slab),
                                    (vf32 *)&powers[g]);
    for (size_t g = 0; g < GROUPS; g++) {
        groups[g].scale = scales[g];
        groups[g].power = powers[g];
    }
}

static void pack_strip(const cf_slab *slab, size_t row, size_t rows, void *memory) {
    _Alignas(64) float gathered[CF_TILE_ROWS][CF_SLAB];
    strip *to = memory;
    to->rows = rows;
    cf_gather_rows(slab, row, rows, gathered);
    to->least_power = HIGHEST;
    for (size_t i = 0; i < rows; i++) {
        pack_row(slab, row + i, gathered[i], to->values[i], to->groups[i]);
        for (size_t g = 0; g < GROUPS; g++) to->least_power = lesser_power(to->least_power, to->groups[i][g].power);
    }
}

static void pack_panel(const cf_slab *slab, size_t column, size_t columns, void *memory) {
    const size_t length = CF_SCALE_GROUP * cf_spread(&slab->engine->unit);
    const size_t groups = cf_round_up(cf_ceil_div(slab->depth, CF_SCALE_GROUP), GROUPS_AT_ONCE);
    const float least = smallest_normal_scale(slab);
    panel *to = memory;
    float lowest = HIGHEST;
    to->columns = columns;
    cf_gather_columns(slab, column, columns, to->gathered);
    memset(to->scales, 0, sizeof to->scales);
    for (size_t i = 0; i < columns; i++)
        cf_gather_scales(slab, &slab->product->b_scale, column + i, CF_SCALE_GROUP, &to->scales[0][i], CF_TILE_COLUMNS);
    for (size_t g = 0; g < groups; g++) {
        for (size_t at = 0; at < columns; at += LANES) {
            vu32 nonzero = {0};
            for (size_t k = 0; k < length; k += PER_WORD) {
                vu32 word = {0};
                UNROLLED for (size_t i = 0; i < PER_WORD; i++) {
                    const vi32 doubled = v_truncate_to_i32(2 * *(const vf32 *)&to->gathered[g * length + k + i][at]);
                    word |= (vu32)(doubled + OFFSET) << 8 * i;
                    nonzero |= (vu32)(doubled != 0) & 1U << (k + i);
                }
                *(vu32 *)&to->words[(g * length + k) / PER_WORD][at] = word;
            }
            vf32 *scales = (vf32 *)&to->scales[g][at];
            *(vu32 *)&to->nonzero[g][at] = nonzero;
            *scales = tamed(*scales, nonzero == 0, least, (vf32 *)&to->powers[g][at]);
        }
        for (size_t i = 0; i < columns; i++) lowest = lesser_power(lowest, to->powers[g][i]);
    }
    to->least_power = lowest;
}

CF_INLINE vi32 group_sum(const int8_t *a, const uint32_t *b, size_t length) {
    vi16 pairs = {0};
    UNROLLED for (size_t word = 0; word < length / PER_WORD; word++) {
        int32_t four;
        memcpy(&four, a + word * PER_WORD, sizeof four);
        pairs += v_multiply_byte_pairs(*(const vu8 *)(b + word * CF_TILE_COLUMNS), (vu8)v_i32(four));
    }
    return v_add_halves(pairs);
}

// The terms' sum is exact in f64, and is rounded toward zero. Each may first be cut to a whole number.
CF_INLINE void add_terms(const vf32 terms[GROUPS_AT_ONCE + 1], bool cuts, float *d) {
    enum { BEYOND_F32 = (1 << (52 - 23)) - 1 };
    UNROLLED for (size_t lane = 0; lane < LANES; lane += WIDE_LANES) {
        vf64 wide[GROUPS_AT_ONCE + 1];
        UNROLLED for (size_t i = 0; i <= GROUPS_AT_ONCE; i++) {
            wide[i] = v_load_f32_as_f64((const float *)&terms[i] + lane);
            if (cuts) wide[i] = v_trunc_f64(wide[i]);
        }
        const vf64 sum = (wide[1] + wide[2]) + (wide[3] + wide[4]) + wide[0];
        v_store_f64_as_f32(d + lane, (vf64)((vi64)(cuts ? sum + 0.0 : sum) & ~(int64_t)BEYOND_F32));
    }
}

__attribute__((noinline)) static void add_on_grid(vf32 terms[GROUPS_AT_ONCE + 1], vf32 top, int bits, float *d) {
    const vi32 unfit = (top > HIGHEST) | ((top < LOWEST) & (terms[0] != 0));
    const vu32 grid = (vu32)v_max_f32(top, v_f32(LOWEST)) - ((uint32_t)bits << 23);
    UNROLLED for (size_t i = 0; i <= GROUPS_AT_ONCE; i++) terms[i] *= (vf32)((254U << 23) - grid);
    add_terms(terms, true, d);
    *(vf32 *)d *= (vf32)(grid | (vu32)unfit);
}

// Seldom does the grid cut anything off. It cannot while the largest power is at most `top`, and c is zero or at least
// `c_share` of that power.
typedef struct {
    float top, c_share;
    int bits;
} exactness;

CF_INLINE void instruction(size_t length, const int8_t *a, const row_group *of_a, const panel *b, size_t first,
                           size_t at, exactness limits, float *c) {
    vf32 terms[GROUPS_AT_ONCE + 1] = {*(const vf32 *)c};
    vi32 powers = (vi32)power_in(terms[0]);
    UNROLLED for (size_t i = 0; i < GROUPS_AT_ONCE; i++) {
        const size_t g = first + i;
        const vi32 sum = group_sum(a + g * length, &b->words[g * length / PER_WORD][at], length) - of_a[g].excess;
        const vi32 is_empty = (*(const vu32 *)&b->nonzero[g][at] & of_a[g].nonzero) == 0;
        terms[i + 1] = v_i32_to_f32(sum) * (*(const vf32 *)&b->scales[g][at] * of_a[g].scale);
        powers = v_max_i32(powers, (vi32)(*(const vf32 *)&b->powers[g][at] * of_a[g].power) & ~is_empty);
    }
    const vf32 top = (vf32)powers;
    if (v_any((top > limits.top) |
              ((v_abs_f32(terms[0]) < v_max_f32(top * limits.c_share, v_f32(LOWEST))) & (terms[0] != 0))))
        add_on_grid(terms, top, limits.bits, c);
    else
        add_terms(terms, false, c);
}

CF_INLINE void multiply_as(size_t length, const cf_slab *slab, const strip *a, const panel *b, float *tile) {
    // A term's last bit lies at most so far below its power: one for each value, and three for each ue4m3.
    enum { TERM_BITS = 2 * (1 + 3) };
    const int bits = slab->engine->unit.rule.alignment_bits;
    const double top = (double)a->least_power * b->least_power * cf_pow2(bits - TERM_BITS);
    const exactness limits = {(float)CF_MIN(top, HIGHEST), (float)cf_pow2(23 - bits), bits};
    for (size_t first = 0; first * CF_SCALE_GROUP < slab->depth; first += GROUPS_AT_ONCE)
        for (size_t row = 0; row < a->rows; row++)
            for (size_t at = 0; at < b->columns; at += LANES)
                instruction(length, a->values[row], a->groups[row], b, first, at, limits,
                            tile + row * CF_TILE_COLUMNS + at);
}

static void multiply(const cf_slab *slab, const void *a, void *b, void *tile) {
    if (slab->engine->unit.flags & CF_SPARSE)
        multiply_as((size_t)2 * CF_SCALE_GROUP, slab, a, b, tile);
    else
        multiply_as(CF_SCALE_GROUP, slab, a, b, tile);
}

const cf_tile_method CF_OF_THIS_ISA(cf_fp4_method) = {sizeof(strip), sizeof(panel), pack_strip, pack_panel, multiply};
