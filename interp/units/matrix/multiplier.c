#include "interp/units/matrix/multiplier.h"

enum { STRIPS = 8, ROWS = STRIPS * CF_TILE_ROWS };

bool cf_multiplier_init(cf_multiplier *multiplier, const cf_mma_unit *unit, cf_isa isa, cf_arena *arena,
                        cf_error *error) {
    const cf_mma_engine *engine = &multiplier->engine;
    *multiplier = (cf_multiplier){0};
    if (!cf_mma_engine_init(&multiplier->engine, unit, isa)) return true;
    multiplier->strips = cf_alloc_buffer(arena, STRIPS * cf_strip_bytes(engine, CF_TILE_DEPTH), CF_NOWHERE, error);
    multiplier->panel = cf_alloc_buffer(arena, cf_panel_bytes(engine, CF_TILE_DEPTH), CF_NOWHERE, error);
    return multiplier->strips && multiplier->panel;
}

cf_mma_unit cf_f64_unit(void) {
    return (cf_mma_unit){{.kind = CF_RULE_FMA, .block = 1},
                         .c = CF_F64,
                         .d = CF_F64,
                         .a = CF_F64,
                         .b = CF_F64,
                         .accumulator = CF_F64,
                         .period = 1,
                         .nan = cf_dtypes[CF_F64].quiet_nan};
}

static void add_to_tile(const cf_mma_engine *engine, const cf_packed *strip, const cf_packed *panel, cf_matrix c) {
    _Alignas(64) char tile[CF_TILE_SIZE * sizeof(double)];
    const size_t line = CF_TILE_COLUMNS * cf_size(c.dtype), used = panel->width * cf_size(c.dtype);
    if (strip->width < CF_TILE_ROWS || used < line) memset(tile, 0, cf_padded_rows(strip) * line);
    for (size_t row = 0; row < strip->width; row++) memcpy(tile + row * line, cf_matrix_at(c, row, 0).data, used);
    cf_multiply_tile(engine, strip, panel, tile);
    for (size_t row = 0; row < strip->width; row++) memcpy(cf_matrix_at(c, row, 0).data, tile + row * line, used);
}

// For at most ROWS rows and a depth of CF_TILE_DEPTH.
static void add_piece(const cf_multiplier *multiplier, cf_matrix a, cf_matrix b, cf_product_size size, cf_matrix c) {
    const cf_mma_engine *engine = &multiplier->engine;
    cf_packed strips[STRIPS];
    for (size_t i = 0, row = 0; row < size.m; i++, row += CF_TILE_ROWS)
        strips[i] = cf_pack_strip(engine, cf_matrix_at(a, row, 0), CF_MIN(size.m - row, (size_t)CF_TILE_ROWS), size.k,
                                  multiplier->strips + i * cf_strip_bytes(engine, size.k));
    for (size_t column = 0; column < size.n; column += CF_TILE_COLUMNS) {
        const cf_packed panel = cf_pack_panel(engine, cf_matrix_at(b, 0, column), size.k,
                                              CF_MIN(size.n - column, (size_t)CF_TILE_COLUMNS), multiplier->panel);
        for (size_t i = 0, row = 0; row < size.m; i++, row += CF_TILE_ROWS)
            add_to_tile(engine, &strips[i], &panel, cf_matrix_at(c, row, column));
    }
}

void cf_add_product(const cf_multiplier *multiplier, cf_matrix a, cf_matrix b, cf_product_size size, void *c) {
    const cf_mma_unit *unit = &multiplier->engine.unit;
    const size_t bytes = cf_size(unit->accumulator);
    for (size_t i = 0; !multiplier->strips && i < size.m * size.n; i++)
        cf_store(
            bytes, c, i,
            cf_dot(unit, cf_matrix_at(a, i / size.n, 0), cf_matrix_at(b, 0, i % size.n), size.k, cf_load(bytes, c, i)));
    for (size_t row = 0; multiplier->strips && row < size.m; row += ROWS)
        for (size_t k = 0; k < size.k; k += CF_TILE_DEPTH)
            add_piece(multiplier, cf_matrix_at(a, row, k), cf_matrix_at(b, k, 0),
                      (cf_product_size){CF_MIN(size.m - row, (size_t)ROWS), size.n,
                                        CF_MIN(size.k - k, (size_t)CF_TILE_DEPTH)},
                      cf_matrix_at((cf_matrix){unit->accumulator, c, size.n, 1}, row, 0));
}

void cf_set_product(const cf_multiplier *multiplier, cf_matrix a, cf_matrix b, cf_product_size size, void *c) {
    cf_add_product(multiplier, a, b, size,
                   memset(c, 0, size.m * size.n * cf_size(multiplier->engine.unit.accumulator)));
}
