// Sparse and scaled products by the kernels for plain ones.
#include "interp/units/matrix/method.h"

#include "interp/units/matrix/tuned/kernels.h"

#include <math.h>

// A packed value has four bytes, and at most four of exponent.
typedef struct {
    _Alignas(64) uint64_t memory[CF_TILE_ROWS * CF_SLAB];
    cf_picks picks[CF_TILE_ROWS];
    cf_packed packed;
} strip;

typedef struct {
    _Alignas(64) uint64_t memory[CF_SLAB * CF_TILE_COLUMNS];
    float scratch[CF_SLAB][CF_TILE_COLUMNS]; // For the values while they are scaled, and then for one row's picks.
    cf_packed packed;
} panel;

// Within this range, a scaled factor and a product of two are exact in f32.
static float scaled(float x, float scale) {
    const float size = fabsf(scale), product = x * scale;
    const int is_exact = (x == 0) | (size == 0) | ((size >= 0x1p-40F) & (size <= 0x1p40F));
    return is_exact ? product : NAN;
}

static void scale_row(const cf_slab *slab, size_t row, float *values) {
    float scales[CF_SLAB / CF_SCALE_GROUP];
    cf_gather_scales(slab, &slab->product->a_scale, row, CF_SCALE_GROUP, scales, 1);
    for (size_t first = 0; first < slab->depth; first += CF_SCALE_GROUP, values += CF_SCALE_GROUP)
        for (size_t k = 0; k < CF_SCALE_GROUP; k++) values[k] = scaled(values[k], scales[first / CF_SCALE_GROUP]);
}

static void scale_columns(const cf_slab *slab, size_t column, size_t columns, float values[][CF_TILE_COLUMNS]) {
    const size_t spread = cf_spread(&slab->engine->unit);
    float scales[CF_SLAB / CF_SCALE_GROUP][CF_TILE_COLUMNS] = {{0}};
    for (size_t i = 0; i < columns; i++)
        cf_gather_scales(slab, &slab->product->b_scale, column + i, CF_SCALE_GROUP, &scales[0][i], CF_TILE_COLUMNS);
    for (size_t k = 0; k < slab->depth * spread; k++)
        for (size_t i = 0; i < CF_TILE_COLUMNS; i++)
            values[k][i] = scaled(values[k][i], scales[k / spread / CF_SCALE_GROUP][i]);
}

static void pack_strip(const cf_slab *slab, size_t row, size_t rows, void *memory) {
    const cf_mma_unit *unit = &slab->engine->unit;
    _Alignas(64) float values[CF_TILE_ROWS][CF_SLAB];
    strip *to = memory;
    cf_matrix from = cf_matrix_at(slab->product->a, row, slab->first);
    if (unit->scale) {
        cf_gather_rows(slab, row, rows, values);
        for (size_t i = 0; i < rows; i++) scale_row(slab, row + i, values[i]);
        from = (cf_matrix){CF_F32, values, CF_SLAB, 1};
    }
    for (size_t i = 0; unit->flags & CF_SPARSE && i < rows; i++) cf_gather_picks(slab, row + i, to->picks[i]);
    to->packed = cf_pack_strip(slab->engine, from, rows, slab->depth, to->memory);
}

static void pack_panel(const cf_slab *slab, size_t column, size_t columns, void *memory) {
    const cf_mma_unit *unit = &slab->engine->unit;
    panel *to = memory;
    cf_matrix from = cf_matrix_at(slab->product->b, slab->first * cf_spread(unit), column);
    if (unit->scale) {
        cf_gather_columns(slab, column, columns, to->scratch);
        scale_columns(slab, column, columns, to->scratch);
        from = (cf_matrix){CF_F32, to->scratch, CF_TILE_COLUMNS, 1};
    }
    to->packed = cf_pack_panel(slab->engine, from, slab->depth * cf_spread(unit), columns, to->memory);
}

// Copies the picked rows of an array, and then zeros up to the padded depth.
CF_INLINE void pick_rows(const uint8_t *picks, size_t depth, size_t padded, size_t row_bytes, const char *from,
                         char *to) {
    for (size_t k = 0; k < depth; k++) memcpy(to + k * row_bytes, from + picks[k] * row_bytes, row_bytes);
    memset(to + depth * row_bytes, 0, (padded - depth) * row_bytes);
}

// Each row is a strip of its own, and meets a panel of the rows that it picks.
static void multiply_rows(const cf_slab *slab, const strip *a, panel *b, float *tile) {
    const cf_mma_engine *engine = slab->engine;
    _Alignas(64) float sums[CF_TILE_SIZE];
    cf_packed left = a->packed, right = b->packed;
    left.width = 1;
    right.depth = left.depth;
    right.values = b->scratch;
    right.exponents = b->scratch[CF_SLAB / 2];
    memset(sums, 0, sizeof sums);
    for (size_t row = 0; row < a->packed.width; row++, tile += CF_TILE_COLUMNS) {
        left.values = (float *)a->packed.values + row * left.depth;
        left.exponents = (int32_t *)a->packed.exponents + row * left.depth;
        pick_rows(a->picks[row], slab->depth, left.depth, sizeof *b->scratch, b->packed.values, right.values);
        if (engine->narrow)
            pick_rows(a->picks[row], slab->depth, left.depth, CF_TILE_COLUMNS, b->packed.exponents, right.exponents);
        memcpy(sums, tile, CF_TILE_COLUMNS * sizeof *sums);
        cf_multiply_tile(engine, &left, &right, sums);
        memcpy(tile, sums, CF_TILE_COLUMNS * sizeof *sums);
    }
}

// False if no kernel reads this unit's picks, or this data's, in place.
static bool multiply_in_place(const cf_mma_engine *engine, size_t depth, const strip *a, const panel *b, void *tile) {
    cf_picked_chain_kernel *const chain = CF_SIMD_PICK(engine->isa, cf_picked_chain);
    cf_picked_kernel *const narrow = CF_SIMD_PICK(engine->isa, cf_picked_narrow);
    const cf_picked_rows picks = {(const uint8_t *)a->picks, sizeof *a->picks};
    return chain && narrow &&
           (chain(&engine->unit, &a->packed, a->picks, depth, &b->packed, tile) ||
            narrow(engine, &a->packed, picks, &b->packed, tile));
}

static void multiply(const cf_slab *slab, const void *left, void *right, void *tile) {
    cf_mma_engine engine = *slab->engine;
    const strip *a = left;
    panel *b = right;
    if (engine.unit.scale) engine.unit.rule.kind = CF_RULE_FMA; // The products are exact, so fusing changes nothing.
    if (!(engine.unit.flags & CF_SPARSE))
        cf_multiply_tile(&engine, &a->packed, &b->packed, tile);
    else if (!multiply_in_place(&engine, slab->depth, a, b, tile))
        multiply_rows(slab, a, b, tile);
}

const cf_tile_method cf_engine_method = {sizeof(strip), sizeof(panel), pack_strip, pack_panel, multiply};
