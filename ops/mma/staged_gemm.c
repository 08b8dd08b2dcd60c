// The tuned path of product.h: a patch of tiles goes through each piece and run of K together.
#include "interp/numbers/conversion.h"
#include "interp/units/matrix/method.h"
#include "ops/mma/patches.h"

#include <math.h>

// A plain product has a faster path of its own.
static const cf_tile_method *method_for(const cf_gemm *gemm, cf_isa isa) {
    const cf_tile_method *method = cf_method_for(&gemm->unit, isa);
    return method == &cf_engine_method && !gemm->stages.any && cf_is_plain_unit(&gemm->unit) ? NULL : method;
}

bool cf_has_method(const cf_gemm *gemm, cf_isa isa) { return method_for(gemm, isa); }

typedef struct {
    const cf_gemm *gemm;
    cf_mma_engine engine;
    const cf_tile_method *method;
    cf_piece_adder *add_piece;
    cf_patches patches;
    char *scratch;
} job;

// With stages, each place in the patch has three tiles. Otherwise it has the first.
enum { PIECE, RUN, TOTAL, LEVELS };

typedef struct {
    cf_product product;
    size_t row, column, rows, columns, strips, panels;
    float *tiles[LEVELS];
    char *strip_memory, *panel_memory;
    float a_scales[CF_MAX_STRIPS * CF_TILE_ROWS], b_scales[CF_MAX_PANELS * CF_TILE_COLUMNS];
} patch;

// One tile of a patch. The corner counts from the patch's.
typedef struct {
    size_t row, column, rows, columns, offset;
} place;

static size_t tile_count(const patch *part) { return part->strips * part->panels; }

static place place_of(const patch *part, size_t tile) {
    const size_t row = tile % part->strips * CF_TILE_ROWS, column = tile / part->strips * CF_TILE_COLUMNS;
    return (place){row, column, CF_MIN(part->rows - row, (size_t)CF_TILE_ROWS),
                   CF_MIN(part->columns - column, (size_t)CF_TILE_COLUMNS), tile * CF_TILE_SIZE};
}

static void open_patch(const job *work, size_t index, size_t worker, patch *part) {
    const cf_patches *all = &work->patches;
    const size_t height = all->strips * CF_TILE_ROWS, width = all->panels * CF_TILE_COLUMNS;
    char *memory = work->scratch + worker * all->worker_bytes;
    *part = (patch){work->gemm->product(work->gemm->context, index / all->down / all->across),
                    index % all->down * height, index / all->down % all->across * width};
    part->rows = CF_MIN(height, work->gemm->m - part->row);
    part->columns = CF_MIN(width, work->gemm->n - part->column);
    part->strips = cf_ceil_div(part->rows, CF_TILE_ROWS);
    part->panels = cf_ceil_div(part->columns, CF_TILE_COLUMNS);
    for (size_t level = 0; level < (work->gemm->stages.any ? LEVELS : 1); level++)
        part->tiles[level] = (float *)memory + level * tile_count(part) * CF_TILE_SIZE;
    part->strip_memory = memory + all->strips * all->panels * all->tile_bytes;
    part->panel_memory = part->strip_memory + all->strips * all->strip_bytes;
}

static void clear(const patch *part, size_t level) {
    memset(part->tiles[level], 0, tile_count(part) * CF_TILE_SIZE * sizeof(float));
}

static void load_c(const job *work, const patch *part) {
    clear(part, PIECE);
    for (size_t i = 0; part->product.c.data && i < tile_count(part); i++) {
        const place at = place_of(part, i);
        cf_gather_matrix(&work->engine, cf_matrix_at(part->product.c, part->row + at.row, part->column + at.column),
                         at.rows, at.columns, work->engine.lane, part->tiles[PIECE] + at.offset, CF_TILE_COLUMNS);
    }
}

static void run_unit(const job *work, const patch *part, size_t first, size_t end) {
    const cf_tile_method *method = work->method;
    const size_t step = CF_SLAB / cf_spread(&work->engine.unit);
    for (; first < end; first += step) {
        const cf_slab slab = {&work->engine, &part->product, first, CF_MIN(end - first, step)};
        for (size_t i = 0; i < tile_count(part); i++) {
            const place at = place_of(part, i);
            char *strip = part->strip_memory + i % part->strips * method->strip_bytes;
            if (!at.column) method->pack_strip(&slab, part->row + at.row, at.rows, strip);
            if (!at.row) method->pack_panel(&slab, part->column + at.column, at.columns, part->panel_memory);
            method->multiply(&slab, strip, part->panel_memory, part->tiles[PIECE] + at.offset);
        }
    }
}

// The scales at this k if they apply, else ones.
static void load_scales(patch *part, bool apply, size_t k) {
    for (size_t i = 0; i < part->rows; i++)
        part->a_scales[i] = apply ? (float)cf_scale_at(&part->product.a_scale, part->row + i, k) : 1;
    for (size_t i = 0; i < part->columns; i++)
        part->b_scales[i] = apply ? (float)cf_scale_at(&part->product.b_scale, part->column + i, k) : 1;
}

static void add_to_next_level(const job *work, const patch *part, size_t level) {
    for (size_t i = 0; i < tile_count(part); i++) {
        const place at = place_of(part, i);
        work->add_piece(work->gemm->stages.order, part->tiles[level] + at.offset, part->a_scales + at.row,
                        part->b_scales + at.column, part->tiles[level + 1] + at.offset);
    }
}

static void add_run(const job *work, patch *part, size_t first, size_t run_end) {
    const cf_stages *stages = &work->gemm->stages;
    const size_t count = tile_count(part) * CF_TILE_SIZE;
    clear(part, RUN);
    for (size_t end; first < run_end; first = end) {
        end = cf_piece_end(stages, first, run_end);
        clear(part, PIECE);
        run_unit(work, part, first, end);
        load_scales(part, stages->block, first);
        add_to_next_level(work, part, PIECE);
    }
    if (stages->partial) {
        cf_cast_run(work->engine.isa, CF_F32, part->tiles[RUN], stages->partial, part->tiles[PIECE], count);
        cf_cast_run(work->engine.isa, stages->partial, part->tiles[PIECE], CF_F32, part->tiles[RUN], count);
    }
    load_scales(part, false, 0);
    add_to_next_level(work, part, RUN);
}

// Leaves the result in the first tiles.
static void run_stages(const job *work, patch *part) {
    const cf_stages stages = work->gemm->stages;
    const float alpha = cf_alpha_of(&part->product);
    const bool has_c = part->product.c.data;
    clear(part, TOTAL);
    for (size_t first = 0; first < work->gemm->k; first = cf_run_end(&stages, first, work->gemm->k))
        add_run(work, part, first, cf_run_end(&stages, first, work->gemm->k));
    load_scales(part, stages.scales_total, 0);
    load_c(work, part);
    for (size_t i = 0; i < tile_count(part); i++) {
        const place at = place_of(part, i);
        for (size_t row = 0; row < at.rows; row++) {
            const float *totals = part->tiles[TOTAL] + at.offset + row * CF_TILE_COLUMNS,
                        a_scale = part->a_scales[at.row + row];
            float *d = part->tiles[PIECE] + at.offset + row * CF_TILE_COLUMNS;
            for (size_t column = 0; column < at.columns; column++) {
                const float total =
                    cf_apply_scales(stages.order, totals[column], a_scale, part->b_scales[at.column + column]) * alpha;
                d[column] = has_c ? total + d[column] : total;
            }
        }
    }
}

static bool has_nan(const float *tile) {
    int found = 0;
    for (size_t i = 0; i < CF_TILE_SIZE; i++) found |= isnan(tile[i]) != 0;
    return found;
}

static void store_tile(const job *work, const patch *part, place at) {
    const cf_gemm *gemm = work->gemm;
    const float *tile = part->tiles[PIECE] + at.offset;
    const size_t row = part->row + at.row, column = part->column + at.column;
    const cf_matrix d = cf_matrix_at(part->product.d, row, column);
    const bool is_final = work->method == &cf_engine_method && cf_is_plain_unit(&gemm->unit);
    cf_scatter_matrix(&work->engine, work->engine.lane, tile, CF_TILE_COLUMNS, at.rows, at.columns, d, gemm->nan);
    if (work->engine.lane != CF_F32 || !has_nan(tile)) return;
    for (size_t i = 0; i < at.rows; i++)
        for (size_t j = 0; j < at.columns; j++)
            if (isnan(tile[i * CF_TILE_COLUMNS + j]))
                cf_store(cf_size(d.dtype), cf_matrix_at(d, i, j).data, 0,
                         is_final ? gemm->nan
                                  : cf_product_element(&gemm->unit, &gemm->stages, &part->product, row + i, column + j,
                                                       gemm->k, gemm->nan));
}

static void run_patches(void *context, size_t begin, size_t end, size_t worker) {
    const job *work = context;
    patch part;
    for (size_t index = begin; index < end; index++) {
        open_patch(work, index, worker, &part);
        if (work->gemm->stages.any) {
            run_stages(work, &part);
        } else {
            load_c(work, &part);
            run_unit(work, &part, 0, work->gemm->k);
        }
        for (size_t i = 0; i < tile_count(&part); i++) store_tile(work, &part, place_of(&part, i));
    }
}

bool cf_run_by_method(const cf_gemm *gemm, cf_call *call) {
    job work = {gemm, .method = method_for(gemm, call->isa), CF_SIMD_PICK(call->isa, cf_add_piece)};
    if (!work.method || !cf_mma_engine_init(&work.engine, &gemm->unit, call->isa)) return false;
    work.patches = (cf_patches){(gemm->stages.any ? LEVELS : 1) * sizeof(float) * CF_TILE_SIZE,
                                work.method->strip_bytes, work.method->panel_bytes};
    cf_choose_patches(&work.patches, gemm->batches, gemm->m, gemm->n);
    return cf_run_patches(gemm, &work.patches, run_patches, &work, &work.scratch, call);
}
