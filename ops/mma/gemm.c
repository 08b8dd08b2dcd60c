#include "ops/mma/gemm.h"

#include "interp/numbers/conversion.h"
#include "ops/mma/tuned/tile.h"

uint64_t cf_gemm_nan(const cf_target *target, const cf_mma_unit *unit, cf_tensor *result) {
    const bool kept = result->dtype == unit->accumulator;
    result->loose_nans = !unit->fixes_nan || !(kept || (target->sm && cf_is_16_bit_float(result->dtype)));
    return kept ? unit->nan : cf_target_nan(target, result->dtype);
}

static void define_elements(void *context, size_t begin, size_t end, size_t worker) {
    const cf_gemm *gemm = context;
    cf_product p;
    for (size_t i = begin; i < end; i++) {
        const size_t row = i / gemm->n % gemm->m, column = i % gemm->n;
        if (i == begin || row + column == 0) p = gemm->product(gemm->context, i / gemm->n / gemm->m);
        cf_store(cf_size(p.d.dtype), cf_matrix_at(p.d, row, column).data, 0,
                 cf_product_element(&gemm->unit, &gemm->stages, &p, row, column, gemm->k, gemm->nan));
    }
}

// A task owns a patch of d. Its tiles, its strips of A and one panel of B fit the second-level cache together.
enum { MAX_STRIPS = 12, MAX_PANELS = 8 };

typedef struct {
    const cf_gemm *gemm;
    cf_mma_engine engine;
    bool swapped; // Computes the transposed product, so that the longer side fills the vectors.
    size_t m, n;
    size_t strips, panels; // Of a patch.
    size_t patches_down, patches_across;
    size_t tile_bytes, strip_bytes, worker_bytes;
    char *scratch;
} tuned_gemm;

typedef struct {
    cf_product product; // Moved to the patch's corner.
    size_t rows, columns, strips, panels;
    char *tiles, *strip_memory, *panel_memory;
} patch;

static patch patch_of(const tuned_gemm *job, size_t index, size_t worker) {
    const size_t height = job->strips * CF_TILE_ROWS, width = job->panels * CF_TILE_COLUMNS;
    const size_t row = index % job->patches_down * height;
    const size_t column = index / job->patches_down % job->patches_across * width;
    cf_product p = job->gemm->product(job->gemm->context, index / job->patches_down / job->patches_across);
    if (job->swapped) p = (cf_product){cf_transposed(p.b), cf_transposed(p.a), cf_transposed(p.c), cf_transposed(p.d)};
    patch part = {.product = {cf_matrix_at(p.a, row, 0), cf_matrix_at(p.b, 0, column),
                              p.c.data ? cf_matrix_at(p.c, row, column) : p.c, cf_matrix_at(p.d, row, column)},
                  .rows = CF_MIN(height, job->m - row),
                  .columns = CF_MIN(width, job->n - column),
                  .tiles = job->scratch + worker * job->worker_bytes};
    part.strips = cf_ceil_div(part.rows, CF_TILE_ROWS);
    part.panels = cf_ceil_div(part.columns, CF_TILE_COLUMNS);
    part.strip_memory = part.tiles + job->strips * job->panels * job->tile_bytes;
    part.panel_memory = part.strip_memory + job->strips * job->strip_bytes;
    return part;
}

static size_t strip_rows(const patch *part, size_t strip) {
    return CF_MIN(part->rows - strip * CF_TILE_ROWS, (size_t)CF_TILE_ROWS);
}
static size_t panel_columns(const patch *part, size_t panel) {
    return CF_MIN(part->columns - panel * CF_TILE_COLUMNS, (size_t)CF_TILE_COLUMNS);
}

static void load_tiles(const tuned_gemm *job, const patch *part) {
    for (size_t i = 0; i < part->strips * part->panels; i++) {
        const size_t strip = i % part->strips, panel = i / part->strips, rows = strip_rows(part, strip);
        char *tile = part->tiles + i * job->tile_bytes;
        memset(tile, 0, job->tile_bytes / CF_TILE_ROWS * rows);
        if (!part->product.c.data) continue;
        const cf_matrix c = cf_matrix_at(part->product.c, strip * CF_TILE_ROWS, panel * CF_TILE_COLUMNS);
        cf_gather_matrix(&job->engine, c, rows, panel_columns(part, panel), job->engine.lane, tile, CF_TILE_COLUMNS);
    }
}

static void store_tiles(const tuned_gemm *job, const patch *part) {
    const cf_mma_engine *engine = &job->engine;
    for (size_t i = 0; i < part->strips * part->panels; i++) {
        const size_t strip = i % part->strips, panel = i / part->strips, rows = strip_rows(part, strip);
        const cf_matrix d = cf_matrix_at(part->product.d, strip * CF_TILE_ROWS, panel * CF_TILE_COLUMNS);
        const void *tile = part->tiles + i * job->tile_bytes;
        uint16_t narrowed[CF_TILE_SIZE];
        if (engine->unit.d != engine->lane) {
            const cf_conversion narrow = {
                .from = engine->lane, .to = engine->unit.d, .nan = d.dtype == engine->unit.d ? job->gemm->nan : 0};
            cf_convert_run(engine->isa, &narrow, tile, narrowed, rows * CF_TILE_COLUMNS);
            tile = narrowed;
        }
        cf_scatter_matrix(engine, engine->unit.d, tile, CF_TILE_COLUMNS, rows, panel_columns(part, panel), d,
                          job->gemm->nan);
    }
}

static void multiply_patch(const tuned_gemm *job, const patch *part, size_t k, size_t depth) {
    const cf_mma_engine *engine = &job->engine;
    cf_packed strips[MAX_STRIPS];
    for (size_t s = 0; s < part->strips; s++)
        strips[s] = cf_pack_strip(engine, cf_matrix_at(part->product.a, s * CF_TILE_ROWS, k), strip_rows(part, s),
                                  depth, part->strip_memory + s * job->strip_bytes);
    for (size_t p = 0; p < part->panels; p++) {
        const cf_packed panel = cf_pack_panel(engine, cf_matrix_at(part->product.b, k, p * CF_TILE_COLUMNS), depth,
                                              panel_columns(part, p), part->panel_memory);
        for (size_t s = 0; s < part->strips; s++)
            cf_multiply_tile(engine, &strips[s], &panel, part->tiles + (p * part->strips + s) * job->tile_bytes);
    }
}

static void run_patches(void *context, size_t begin, size_t end, size_t worker) {
    const tuned_gemm *job = context;
    for (size_t index = begin; index < end; index++) {
        const patch part = patch_of(job, index, worker);
        load_tiles(job, &part);
        for (size_t k = 0; k < job->gemm->k; k += CF_TILE_DEPTH)
            multiply_patch(job, &part, k, CF_MIN(job->gemm->k - k, (size_t)CF_TILE_DEPTH));
        store_tiles(job, &part);
    }
}

// Patches as large as the cache allows, but several for each thread and within the scratch budget.
static void choose_patches(tuned_gemm *job, size_t workers) {
    enum { SCRATCH_BUDGET = 40 << 20 };
    const size_t strips = cf_ceil_div(job->m, CF_TILE_ROWS), panels = cf_ceil_div(job->n, CF_TILE_COLUMNS);
    const size_t depth = CF_MIN(job->gemm->k, (size_t)CF_TILE_DEPTH);
    job->tile_bytes = CF_TILE_SIZE * cf_size(job->engine.lane);
    job->strip_bytes = cf_strip_bytes(&job->engine, depth);
    job->strips = CF_MIN(strips, (size_t)MAX_STRIPS);
    job->panels = CF_MIN(panels, (size_t)MAX_PANELS);
    for (;;) {
        job->patches_down = cf_ceil_div(strips, job->strips);
        job->patches_across = cf_ceil_div(panels, job->panels);
        job->worker_bytes =
            job->strips * (job->panels * job->tile_bytes + job->strip_bytes) + cf_panel_bytes(&job->engine, depth);
        const bool enough = workers == 1 || job->gemm->batches * job->patches_down * job->patches_across >= 4 * workers;
        if ((enough && workers * job->worker_bytes <= SCRATCH_BUDGET) || job->strips * job->panels == 1) return;
        if (job->strips > 2 * job->panels || job->panels == 1)
            job->strips = cf_ceil_div(job->strips, 2);
        else
            job->panels = cf_ceil_div(job->panels, 2);
    }
}

// How many items of this cost make a piece worth handing to a thread.
static size_t grain_for(double products, double worthwhile) { return (size_t)(worthwhile / (products + 1)) + 1; }

bool cf_gemm_run(const cf_gemm *gemm, cf_call *call) {
    const size_t elements = gemm->batches * gemm->m * gemm->n;
    if (!elements) return true;
    tuned_gemm job = {.gemm = gemm, .swapped = gemm->n < CF_TILE_COLUMNS && gemm->n < gemm->m};
    const cf_mma_unit unit = job.swapped ? cf_mma_unit_swapped(&gemm->unit) : gemm->unit;
    if (gemm->stages.any || !cf_is_plain_unit(&unit) || !cf_mma_engine_init(&job.engine, &unit, call->isa)) {
        cf_parallel_for(elements, grain_for((double)gemm->k, 1e4), define_elements, (void *)gemm, call->progress);
        return true;
    }
    job.m = job.swapped ? gemm->n : gemm->m;
    job.n = job.swapped ? gemm->m : gemm->n;
    const size_t workers = cf_worker_count();
    choose_patches(&job, workers);
    cf_arena scratch = {0};
    job.scratch = cf_alloc_buffer(&scratch, workers * job.worker_bytes, call->where, call->error);
    if (!job.scratch) return false;
    const double patch_products = (double)(job.strips * job.panels * CF_TILE_SIZE) * (double)gemm->k;
    cf_parallel_for(gemm->batches * job.patches_down * job.patches_across, grain_for(patch_products, 1e6), run_patches,
                    &job, call->progress);
    cf_arena_release(&scratch);
    return true;
}

const cf_mma_unit *cf_gemm_unit(const cf_call *call) { return &((const cf_gemm *)call->plan)->unit; }
