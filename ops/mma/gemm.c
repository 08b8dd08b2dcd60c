#include "ops/mma/gemm.h"

#include "interp/numbers/conversion.h"
#include "interp/units/matrix/tuned/tile.h"
#include "ops/mma/patches.h"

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

typedef struct {
    const cf_gemm *gemm;
    cf_mma_engine engine;
    bool swapped; // Computes the transposed product, so that the longer side fills the vectors.
    size_t m, n;
    cf_patches patches;
    char *scratch;
} tuned_gemm;

typedef struct {
    cf_product product; // Moved to the patch's corner.
    size_t rows, columns, strips, panels;
    char *tiles, *strip_memory, *panel_memory;
} patch;

static patch patch_of(const tuned_gemm *job, size_t index, size_t worker) {
    const size_t height = job->patches.strips * CF_TILE_ROWS, width = job->patches.panels * CF_TILE_COLUMNS;
    const size_t row = index % job->patches.down * height;
    const size_t column = index / job->patches.down % job->patches.across * width;
    cf_product p = job->gemm->product(job->gemm->context, index / job->patches.down / job->patches.across);
    if (job->swapped) p = (cf_product){cf_transposed(p.b), cf_transposed(p.a), cf_transposed(p.c), cf_transposed(p.d)};
    patch part = {.product = {cf_matrix_at(p.a, row, 0), cf_matrix_at(p.b, 0, column),
                              p.c.data ? cf_matrix_at(p.c, row, column) : p.c, cf_matrix_at(p.d, row, column)},
                  .rows = CF_MIN(height, job->m - row),
                  .columns = CF_MIN(width, job->n - column),
                  .tiles = job->scratch + worker * job->patches.worker_bytes};
    part.strips = cf_ceil_div(part.rows, CF_TILE_ROWS);
    part.panels = cf_ceil_div(part.columns, CF_TILE_COLUMNS);
    part.strip_memory = part.tiles + job->patches.strips * job->patches.panels * job->patches.tile_bytes;
    part.panel_memory = part.strip_memory + job->patches.strips * job->patches.strip_bytes;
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
        char *tile = part->tiles + i * job->patches.tile_bytes;
        memset(tile, 0, job->patches.tile_bytes / CF_TILE_ROWS * rows);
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
        const void *tile = part->tiles + i * job->patches.tile_bytes;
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
    cf_packed strips[CF_MAX_STRIPS];
    for (size_t s = 0; s < part->strips; s++)
        strips[s] = cf_pack_strip(engine, cf_matrix_at(part->product.a, s * CF_TILE_ROWS, k), strip_rows(part, s),
                                  depth, part->strip_memory + s * job->patches.strip_bytes);
    for (size_t p = 0; p < part->panels; p++) {
        const cf_packed panel = cf_pack_panel(engine, cf_matrix_at(part->product.b, k, p * CF_TILE_COLUMNS), depth,
                                              panel_columns(part, p), part->panel_memory);
        for (size_t s = 0; s < part->strips; s++)
            cf_multiply_tile(engine, &strips[s], &panel,
                             part->tiles + (p * part->strips + s) * job->patches.tile_bytes);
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

void cf_choose_patches(cf_patches *patches, size_t batches, size_t m, size_t n) {
    enum { SCRATCH_BUDGET = 40 << 20 };
    const size_t strips = cf_ceil_div(m, CF_TILE_ROWS), panels = cf_ceil_div(n, CF_TILE_COLUMNS),
                 workers = cf_worker_count();
    patches->strips = CF_MIN(strips, (size_t)CF_MAX_STRIPS);
    patches->panels = CF_MIN(panels, (size_t)CF_MAX_PANELS);
    for (;;) {
        patches->down = cf_ceil_div(strips, patches->strips);
        patches->across = cf_ceil_div(panels, patches->panels);
        patches->worker_bytes =
            patches->strips * (patches->panels * patches->tile_bytes + patches->strip_bytes) + patches->panel_bytes;
        const bool enough = workers == 1 || batches * patches->down * patches->across >= 4 * workers;
        if ((enough && workers * patches->worker_bytes <= SCRATCH_BUDGET) || patches->strips * patches->panels == 1)
            return;
        if (patches->strips > 2 * patches->panels || patches->panels == 1)
            patches->strips = cf_ceil_div(patches->strips, 2);
        else
            patches->panels = cf_ceil_div(patches->panels, 2);
    }
}

// How many items of this cost make a piece worth handing to a thread.
static size_t grain_for(double products, double worthwhile) { return (size_t)(worthwhile / (products + 1)) + 1; }

bool cf_run_patches(const cf_gemm *gemm, const cf_patches *patches, cf_task *task, void *job, char **out_scratch,
                    cf_call *call) {
    cf_arena scratch = {0};
    *out_scratch = cf_alloc_buffer(&scratch, cf_worker_count() * patches->worker_bytes, call->where, call->error);
    if (!*out_scratch) return false;
    const double patch_products = (double)(patches->strips * patches->panels * CF_TILE_SIZE) * (double)gemm->k;
    cf_parallel_for(gemm->batches * patches->down * patches->across, grain_for(patch_products, 1e6), task, job,
                    call->progress);
    cf_arena_release(&scratch);
    return true;
}

bool cf_gemm_run(const cf_gemm *gemm, cf_call *call) {
    const size_t elements = gemm->batches * gemm->m * gemm->n;
    const bool is_plain = !gemm->stages.any && cf_is_plain_unit(&gemm->unit);
    if (!elements) return true;
    tuned_gemm job = {.gemm = gemm, .swapped = gemm->n < CF_TILE_COLUMNS && gemm->n < gemm->m};
    // With no products, c passes through with its NaN payloads, which only the definition keeps.
    const cf_isa isa = gemm->k ? call->isa : CF_ISA_SCALAR;
    if (!(is_plain && job.swapped) && cf_has_method(gemm, isa)) return cf_run_by_method(gemm, call);
    const cf_mma_unit unit = job.swapped ? cf_mma_unit_swapped(&gemm->unit) : gemm->unit;
    if (!is_plain || !cf_mma_engine_init(&job.engine, &unit, isa)) {
        cf_parallel_for(elements, grain_for((double)gemm->k, 1e4), define_elements, (void *)gemm, call->progress);
        return true;
    }
    const size_t depth = CF_MIN(gemm->k, (size_t)CF_TILE_DEPTH);
    job.m = job.swapped ? gemm->n : gemm->m;
    job.n = job.swapped ? gemm->m : gemm->n;
    job.patches = (cf_patches){CF_TILE_SIZE * cf_size(job.engine.lane), cf_strip_bytes(&job.engine, depth),
                               cf_panel_bytes(&job.engine, depth)};
    cf_choose_patches(&job.patches, gemm->batches, job.m, job.n);
    return cf_run_patches(gemm, &job.patches, run_patches, &job, &job.scratch, call);
}

const cf_mma_unit *cf_gemm_unit(const cf_call *call) { return &((const cf_gemm *)call->plan)->unit; }
