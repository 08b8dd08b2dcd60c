// Sparse and scaled products by the kernels for plain ones.
#include "ops/mma/method.h"

#include <math.h>

// A packed value has four bytes, and at most four of exponent.
typedef struct {
    _Alignas(64) float values[CF_TILE_ROWS][CF_SLAB];
    uint64_t memory[CF_TILE_ROWS * CF_SLAB];
    uint8_t picks[CF_TILE_ROWS][CF_SLAB / 2];
    cf_packed packed;
    size_t rows;
} strip;

typedef struct {
    _Alignas(64) float values[CF_SLAB][CF_TILE_COLUMNS];
    float picked[CF_SLAB / 2][CF_TILE_COLUMNS];
    uint64_t memory[CF_SLAB * CF_TILE_COLUMNS], row_memory[CF_TILE_ROWS * CF_SLAB];
    cf_packed packed;
    size_t columns;
} panel;

// Where products are added one at a time, zeros among them change nothing, so a sparse A can be spread out.
static bool is_spread_out(const cf_mma_unit *unit) {
    return unit->flags & CF_SPARSE && !(unit->flags & CF_SATURATING) &&
           (unit->rule.kind == CF_RULE_IEEE || unit->rule.kind == CF_RULE_INTEGER);
}
static bool is_picked(const cf_mma_unit *unit) { return unit->flags & CF_SPARSE && !is_spread_out(unit); }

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
    const cf_mma_engine *engine = slab->engine;
    const cf_mma_unit *unit = &engine->unit;
    strip *to = memory;
    to->rows = rows;
    if (cf_is_plain_unit(unit)) {
        to->packed =
            cf_pack_strip(engine, cf_matrix_at(slab->product->a, row, slab->first), rows, slab->depth, to->memory);
        return;
    }
    cf_gather_rows(slab, row, rows, to->values);
    for (size_t i = 0; i < rows; i++) {
        if (unit->scale) scale_row(slab, row + i, to->values[i]);
        if (unit->flags & CF_SPARSE) cf_gather_picks(slab, row + i, to->picks[i]);
        if (!is_spread_out(unit)) continue;
        float spread[CF_SLAB] = {0};
        for (size_t k = 0; k < slab->depth; k++) memcpy(&spread[to->picks[i][k]], &to->values[i][k], sizeof(float));
        memcpy(to->values[i], spread, sizeof spread);
    }
    if (!is_picked(unit))
        to->packed = cf_pack_strip(engine, (cf_matrix){engine->lane, to->values, CF_SLAB, 1}, rows,
                                   slab->depth * cf_spread(unit), to->memory);
}

static void pack_panel(const cf_slab *slab, size_t column, size_t columns, void *memory) {
    const cf_mma_engine *engine = slab->engine;
    const cf_mma_unit *unit = &engine->unit;
    const size_t spread = cf_spread(unit);
    panel *to = memory;
    cf_matrix from = cf_matrix_at(slab->product->b, slab->first * spread, column);
    to->columns = columns;
    if (unit->scale || is_picked(unit)) {
        cf_gather_columns(slab, column, columns, to->values);
        from = (cf_matrix){engine->lane, to->values, CF_TILE_COLUMNS, 1};
    }
    if (unit->scale) scale_columns(slab, column, columns, to->values);
    if (!is_picked(unit)) to->packed = cf_pack_panel(engine, from, slab->depth * spread, columns, to->memory);
}

// Each row has a panel of its own.
static void multiply_picked(const cf_slab *slab, const strip *a, panel *b, float *tile) {
    const cf_mma_engine *engine = slab->engine;
    _Alignas(64) float sums[CF_TILE_SIZE] = {0};
    for (size_t row = 0; row < a->rows; row++, tile += CF_TILE_COLUMNS) {
        for (size_t k = 0; k < slab->depth; k++) memcpy(b->picked[k], b->values[a->picks[row][k]], sizeof *b->picked);
        const cf_packed left = cf_pack_strip(engine, (cf_matrix){engine->lane, (void *)a->values[row], CF_SLAB, 1}, 1,
                                             slab->depth, b->row_memory);
        const cf_packed right = cf_pack_panel(engine, (cf_matrix){engine->lane, b->picked, CF_TILE_COLUMNS, 1},
                                              slab->depth, b->columns, b->memory);
        memcpy(sums, tile, CF_TILE_COLUMNS * sizeof *sums);
        cf_multiply_tile(engine, &left, &right, sums);
        memcpy(tile, sums, CF_TILE_COLUMNS * sizeof *sums);
    }
}

static void multiply(const cf_slab *slab, const void *left, void *right, void *tile) {
    const cf_mma_unit *unit = &slab->engine->unit;
    const strip *a = left;
    panel *b = right;
    if (is_picked(unit)) {
        multiply_picked(slab, a, b, tile);
        return;
    }
    // The one sum that an added zero does change is -0.
    for (float *sum = tile;
         is_spread_out(unit) && unit->rule.kind == CF_RULE_IEEE && sum < (float *)tile + CF_TILE_SIZE; sum++)
        if (cf_f32_bits(*sum) == cf_sign_bit(CF_F32)) *sum = NAN;
    cf_mma_engine engine = *slab->engine;
    if (unit->scale) engine.unit.rule.kind = CF_RULE_FMA; // The products are exact, so fusing changes nothing.
    cf_multiply_tile(&engine, &a->packed, &b->packed, tile);
}

const cf_tile_method cf_engine_method = {sizeof(strip), sizeof(panel), pack_strip, pack_panel, multiply};
