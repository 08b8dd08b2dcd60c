// NVIDIA's aligned sums into f32, in 32-bit lanes. A scale is a power of two, so it only moves a block's exponents, and
// a sparse row reads the rows of B that it picks.
#include "interp/simd.h"
#include "interp/units/matrix/method.h"

enum {
    VECTORS = 4,   // As many as a word has bytes: one vector of exponents serves them all.
    HALF = 16,     // So many products below 2^27 have a sum that fits.
    MX_BLOCK = 32, // Products under one scale.
    // A factor's exponent must be within this of 0. A panel holds each plus RANGE and BIAS, and a strip RANGE less
    // each, so that a saturating subtraction gives a product's exponent plus BIAS, or 0 if a factor is zero.
    RANGE = 40,
    BIAS = 128,
    // With the largest exponent between these, every grid is a normal f32 and no sum overflows.
    LOWEST = -100,
    HIGHEST = 120,
};

typedef struct {
    _Alignas(64) float values[CF_TILE_ROWS][CF_SLAB];
    int32_t exponents[CF_TILE_ROWS][CF_SLAB]; // In each byte of the word.
    int32_t scales[CF_TILE_ROWS][CF_SLAB / MX_BLOCK];
    cf_picks picks[CF_TILE_ROWS];
    int32_t spoilt[CF_TILE_ROWS]; // All ones for a line with a value or scale that is not for this kernel.
    size_t rows;
} strip;

typedef struct {
    _Alignas(64) float values[CF_SLAB][CF_TILE_COLUMNS];
    uint8_t exponents[CF_SLAB][CF_TILE_COLUMNS]; // Byte v of word j belongs to lane j of the v-th vector of columns.
    int32_t scales[CF_SLAB / MX_BLOCK][CF_TILE_COLUMNS], spoilt[CF_TILE_COLUMNS];
    size_t columns;
} panel;

CF_INLINE vi32 lead_of(vf32 x) { return ((vi32)v_abs_f32(x) >> 23) - 127; }
CF_INLINE vf32 power_of_two(vi32 exponent) { return (vf32)((vu32)(exponent + 127) << 23); }
CF_INLINE vi32 clamped(vi32 x, int low, int high) { return v_min_i32(v_max_i32(x, v_i32(low)), v_i32(high)); }

CF_INLINE vi32 exponents_of(vf32 x, int least, vi32 *spoilt) {
    const vi32 lead = lead_of(x), kept = clamped(lead, -RANGE, RANGE);
    *spoilt |= (kept != lead) & (x != 0);
    return v_max_i32(kept, v_i32(least));
}

// Returns whether one is NaN. As an f32, 2^-127 has the exponent field 0, so every field is the e8m0's own code.
static bool pack_scales(const cf_slab *slab, const cf_scales *scales, size_t line, int32_t *to, size_t stride) {
    float values[CF_SLAB / MX_BLOCK];
    bool has_nan = false;
    if (!slab->engine->unit.scale) return false;
    cf_gather_scales(slab, scales, line, MX_BLOCK, values, 1);
    for (size_t i = 0; i * MX_BLOCK < slab->depth; i++) {
        to[i * stride] = (int32_t)(cf_f32_bits(values[i]) >> 23 & 0xff) - 127;
        has_nan |= __builtin_isnan(values[i]);
    }
    return has_nan;
}

static void pack_strip(const cf_slab *slab, size_t row, size_t rows, void *memory) {
    const cf_mma_unit *unit = &slab->engine->unit;
    strip *to = memory;
    to->rows = rows;
    cf_gather_rows(slab, row, rows, to->values);
    for (size_t i = 0; i < rows; i++) {
        vi32 spoilt = {0};
        for (size_t k = 0; k < cf_round_up(slab->depth, CF_MAX_BLOCK); k += LANES) {
            const vf32 x = *(const vf32 *)&to->values[i][k];
            const vu32 below = (vu32)(RANGE - exponents_of(x, unit->a_min_exponent, &spoilt));
            *(vu32 *)&to->exponents[i][k] = below * 0x01010101 | (vu32)(x == 0);
        }
        to->spoilt[i] = -(pack_scales(slab, &slab->product->a_scale, row + i, to->scales[i], 1) || v_any(spoilt));
        if (unit->flags & CF_SPARSE) cf_gather_picks(slab, row + i, to->picks[i]);
    }
}

static void pack_panel(const cf_slab *slab, size_t column, size_t columns, void *memory) {
    const cf_mma_unit *unit = &slab->engine->unit;
    const size_t depth = cf_round_up(slab->depth * cf_spread(unit), CF_MAX_BLOCK);
    const int least = unit->b_min_exponent;
    panel *to = memory;
    to->columns = columns;
    cf_gather_columns(slab, column, columns, to->values);
    for (size_t i = 0; i < CF_TILE_COLUMNS; i++)
        to->spoilt[i] = -(i < columns &&
                          pack_scales(slab, &slab->product->b_scale, column + i, &to->scales[0][i], CF_TILE_COLUMNS));
    for (size_t k = 0; k < depth; k++) {
        for (size_t first = 0; first < CF_TILE_COLUMNS; first += VECTORS * LANES) {
            vu32 bytes = {0};
            UNROLLED for (size_t v = 0; v < VECTORS; v++) {
                const vf32 x = ((const vf32 *)&to->values[k][first])[v];
                const vi32 raised = exponents_of(x, least, (vi32 *)&to->spoilt[first] + v) + RANGE + BIAS;
                bytes |= (vu32)(raised & (x != 0)) << 8 * v;
            }
            *(vu32 *)&to->exponents[k][first] = bytes;
        }
    }
}

// What the compiler makes a kernel of its own for.
typedef struct {
    size_t length; // Of one aligned sum.
    bool sparse, scaled;
    bool as_f16; // Two sums take the pairs of k in turn, and c comes last.
} form;

// One row's block of products, against VECTORS vectors of columns.
typedef struct {
    const strip *a;
    const panel *b;
    size_t row, column, first;
} block;

CF_INLINE size_t k_of(form shape, size_t i) { return shape.as_f16 ? i / 2 * 4 + i % 2 : i; }
CF_INLINE size_t b_row(form shape, block at, size_t k) {
    return shape.sparse ? (at.a->picks[at.row] + at.first)[k] : k;
}

CF_INLINE vu32 largest_exponents(form shape, block at) {
    const int32_t *a = at.a->exponents[at.row] + at.first;
    const uint8_t *b = &at.b->exponents[shape.sparse ? 0 : at.first][at.column];
    vu8 largest[2] = {{0}, {0}};
    UNROLLED for (size_t i = 0; i < shape.length; i++) {
        const size_t k = k_of(shape, i);
        const vu8 sum =
            v_subtract_or_zero_u8(*(const vu8 *)(b + b_row(shape, at, k) * CF_TILE_COLUMNS), (vu8)v_i32(a[k]));
        largest[i & 1] = i < 2 ? sum : v_max_u8(largest[i & 1], sum);
    }
    return (vu32)v_max_u8(largest[0], largest[1]);
}

CF_INLINE void sum_products(form shape, block at, const vf32 *to_grid, vu32 *sums) {
    const float *a = at.a->values[at.row] + at.first, *b = &at.b->values[shape.sparse ? 0 : at.first][at.column];
    UNROLLED for (size_t v = 0; v < VECTORS; v++) sums[v] = (vu32){0};
    _Pragma("GCC unroll 2") for (size_t pair = 0; pair < CF_MIN(shape.length, (size_t)HALF); pair += 2) {
        UNROLLED for (size_t i = 0; i < 2; i++) {
            const size_t k = k_of(shape, pair) + i;
            const vf32 x = v_f32(a[k]), *y = (const vf32 *)(b + b_row(shape, at, k) * CF_TILE_COLUMNS);
            UNROLLED for (size_t v = 0; v < VECTORS; v++) sums[v] += (vu32)v_truncate_to_i32(x * y[v] * to_grid[v]);
        }
    }
}

// The total may need 33 bits, so its high and low bits are added apart. Their rounded sum then shows its own error.
CF_INLINE vf32 sum_toward_zero(vi32 x, vi32 y, vi32 z) {
    enum { LOW_BITS = 12, LOW = (1 << LOW_BITS) - 1 };
    const vf32 high = v_i32_to_f32((x >> LOW_BITS) + (y >> LOW_BITS) + (z >> LOW_BITS)) * (float)(LOW + 1);
    const vf32 low = v_i32_to_f32((x & LOW) + (y & LOW) + (z & LOW)), sum = high + low;
    return (vf32)((vi32)sum + ((high - sum + low) * sum < 0));
}

CF_INLINE void aligned_step(form shape, block at, int bits, int32_t kept, const vf32 *c, vf32 *d) {
    // Below the first, a block has no product. Above the second, all of its products are cut to zero.
    enum { EMPTY = -2 * RANGE - 10, VANISHING = 2 * RANGE + 30, NONE = -1000 };
    const vu32 bytes = largest_exponents(shape, at);
    vi32 top[VECTORS], unfit[VECTORS];
    vf32 to_grid[VECTORS];
    vu32 sums[2][VECTORS] = {{{0}}};
    UNROLLED for (size_t v = 0; v < VECTORS; v++) {
        const vi32 biased = (vi32)(bytes >> 8 * v & 0xff);
        vi32 scales = {0};
        if (shape.scaled)
            scales = ((const vi32 *)&at.b->scales[at.first / MX_BLOCK][at.column])[v] +
                     at.a->scales[at.row][at.first / MX_BLOCK];
        const vi32 products = biased - BIAS + (shape.scaled ? v_select_i32(biased > 0, scales, v_i32(NONE)) : scales);
        const vi32 largest = v_max_i32(products, lead_of(c[v]));
        top[v] = clamped(largest, LOWEST, HIGHEST);
        unfit[v] = (top[v] != largest) & ((biased > 0) | (c[v] != 0));
        to_grid[v] = power_of_two(bits - (shape.scaled ? clamped(top[v] - scales, EMPTY, VANISHING) : top[v]));
    }
    sum_products(shape, at, to_grid, sums[0]);
    at.first += HALF;
    if (shape.length > HALF) sum_products(shape, at, to_grid, sums[1]);
    UNROLLED for (size_t v = 0; v < VECTORS; v++) {
        const vi32 addend = v_truncate_to_i32(c[v] * (shape.scaled ? power_of_two(bits - top[v]) : to_grid[v]));
        const vf32 sum = sum_toward_zero((vi32)sums[0][v], (vi32)sums[1][v], addend) * power_of_two(top[v] - bits);
        d[v] = (vf32)(((vi32)sum & kept) | unfit[v]);
    }
}

CF_INLINE void instruction(form shape, block at, int bits, int32_t kept, vf32 *c) {
    if (!shape.as_f16) {
        aligned_step(shape, at, bits, kept, c, c);
        return;
    }
    vf32 sums[VECTORS] = {{0}};
    for (size_t half = 0; half < 2; half++, at.first += 2) aligned_step(shape, at, bits, kept, sums, sums);
    UNROLLED for (size_t v = 0; v < VECTORS; v++) c[v] += sums[v];
}

// Rows are innermost: they do not wait for each other, and share a block of B that stays in the first cache.
CF_INLINE void multiply_as(form shape, const cf_slab *slab, const strip *a, const panel *b, float *tile) {
    const cf_mma_rule rule = slab->engine->unit.rule;
    for (size_t column = 0; column < b->columns; column += VECTORS * LANES)
        for (size_t k = 0; k < slab->depth; k += (size_t)rule.block)
            for (size_t row = 0; row < a->rows; row++)
                instruction(shape, (block){a, b, row, column, k}, rule.alignment_bits, -(1 << rule.dropped_bits),
                            (vf32 *)(tile + row * CF_TILE_COLUMNS + column));
}

CF_INLINE void multiply_fp8(bool sparse, const cf_slab *slab, const strip *a, const panel *b, float *tile) {
    const cf_mma_unit *unit = &slab->engine->unit;
    if (sparse && unit->rule.kind == CF_RULE_NVIDIA_FP8_AS_F16)
        multiply_as((form){HALF, sparse, .as_f16 = true}, slab, a, b, tile);
    else if (unit->scale)
        multiply_as((form){CF_MAX_BLOCK, sparse, .scaled = true}, slab, a, b, tile);
    else
        multiply_as((form){CF_MAX_BLOCK, sparse}, slab, a, b, tile);
}

static void multiply(const cf_slab *slab, const void *left, void *right, void *tile) {
    const strip *a = left;
    const panel *b = right;
    switch (slab->engine->unit.rule.block) {
    case 4: multiply_as((form){4, .sparse = true}, slab, a, b, tile); break;
    case 8: multiply_as((form){8, .sparse = true}, slab, a, b, tile); break;
    case HALF: multiply_as((form){HALF, .sparse = true}, slab, a, b, tile); break;
    default:
        if (slab->engine->unit.flags & CF_SPARSE)
            multiply_fp8(true, slab, a, b, tile);
        else
            multiply_fp8(false, slab, a, b, tile);
    }
    for (size_t row = 0; row < a->rows; row++)
        for (size_t column = 0; column < CF_TILE_COLUMNS; column += LANES)
            *(vi32 *)((int32_t *)tile + row * CF_TILE_COLUMNS + column) |=
                *(const vi32 *)&b->spoilt[column] | a->spoilt[row];
}

const cf_tile_method CF_OF_THIS_ISA(cf_aligned_method) = {sizeof(strip), sizeof(panel), pack_strip, pack_panel,
                                                          multiply};
