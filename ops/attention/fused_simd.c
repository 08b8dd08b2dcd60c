// The fused path. It works on the transposes, S' = K Q' and O' = V' P', so that each lane is one query row: every
// step of the softmax is then the definition's own, applied lane by lane, and P' is already a panel.
#include "interp/numbers/real.h"
#include "interp/simd.h"
#include "interp/units/matrix/tuned/tile.h"
#include "ops/attention/lane_steps.h"

enum { WIDTH = CF_TILE_COLUMNS, MAX_BLOCKS = 4, CHUNK = CF_TILE_DEPTH };
typedef float lanes[WIDTH];

// Up to WIDTH rows.
typedef struct {
    _Alignas(64) lanes max, old_max, rescale, sums[CF_QUAD];
    lanes *output;
    size_t first_row, rows;
    cf_packed query;
    cf_range visible[WIDTH];
    cf_range seen_by_any, seen_by_all;
    bool skips_tile, at_rest;
    cf_row_state merged[WIDTH];
} block;

typedef struct {
    const cf_call *call;
    cf_mma_engine engine;
    size_t blocks_per_task, tasks;
    size_t chunk, padded_width; // Keys at a time; the value head size in whole strips.
    bool may_skip;
    struct workspace *workspaces;
} job;

typedef struct workspace {
    const job *work;
    cf_batch batch;
    cf_lane_steps steps;
    block *blocks;
    size_t block_count;
    cf_packed key_strips[CHUNK / CF_TILE_ROWS], *value_strips;
    lanes *scores;
    float *queries, *outputs, *merged;
    char *query_memory, *key_memory, *value_memory, *weight_memory, *staging;
} workspace;

static const cf_attention_plan *plan_of(const workspace *space) { return space->work->call->plan; }

static void load_block(const workspace *space, block *rows, size_t number, size_t first_row) {
    const job *work = space->work;
    const cf_attention_plan *plan = plan_of(space);
    const size_t head = plan->geometry.size[CF_HEAD];
    rows->first_row = first_row;
    rows->rows = CF_MIN(space->batch.rows - first_row, (size_t)WIDTH);
    rows->output = (lanes *)space->outputs + number * work->padded_width;
    rows->seen_by_any = (cf_range){SIZE_MAX, 0};
    rows->seen_by_all = (cf_range){0, SIZE_MAX};
    for (size_t lane = 0; lane < rows->rows; lane++) {
        const cf_range visible = rows->visible[lane] = cf_visible_keys(plan, &space->batch, first_row + lane);
        rows->seen_by_any =
            (cf_range){CF_MIN(rows->seen_by_any.first, visible.first), CF_MAX(rows->seen_by_any.end, visible.end)};
        rows->seen_by_all =
            (cf_range){CF_MAX(rows->seen_by_all.first, visible.first), CF_MIN(rows->seen_by_all.end, visible.end)};
        rows->merged[lane] =
            (cf_row_state){.output = space->merged + (number * WIDTH + lane) * cf_merging_floats(plan), .stride = 1};
        cf_load_query(work->call, &space->batch, first_row + lane, space->queries + lane * head);
    }
    rows->query = cf_pack_panel(&work->engine, (cf_matrix){CF_F32, space->queries, 1, head}, head, rows->rows,
                                space->query_memory + number * cf_panel_bytes(&work->engine, head));
}

static void begin_run(const workspace *space, block *rows, size_t run) {
    memset(rows->sums, 0, sizeof rows->sums);
    memset(rows->max, 0, sizeof rows->max);
    memset(rows->output, 0, space->work->padded_width * sizeof(lanes));
    rows->at_rest = false;
    for (size_t lane = 0; lane < rows->rows; lane++) {
        cf_row_state state = {.output = rows->output[0] + lane, .stride = WIDTH};
        cf_begin_run(space->work->call, &space->batch, rows->first_row + lane, run, &state);
        rows->max[lane] = state.max;
        rows->sums[0][lane] = state.sum;
    }
}

static void end_run(const workspace *space, block *rows, size_t run) {
    for (size_t lane = 0; lane < rows->rows; lane++) {
        const float sum = cf_total(space->steps.sums_by_quad, rows->sums[0][lane], rows->sums[1][lane],
                                   rows->sums[2][lane], rows->sums[3][lane]);
        cf_row_state state = {rows->max[lane], sum, rows->output[0] + lane, WIDTH};
        cf_end_run(space->work->call, &space->batch, rows->first_row + lane, run, &state, &rows->merged[lane]);
    }
}

// A hidden tile multiplies the state by 1 and adds zeros. That changes nothing that is a normal number or +0.
static bool is_at_rest(const workspace *space, const block *rows) {
    const size_t width = plan_of(space)->geometry.size[CF_VALUE_HEAD];
    const uint32_t smallest_normal = 0x00800000, infinity = 0x7f800000;
    uint32_t restless = 0;
    for (size_t n = 0; n < width + CF_QUAD; n++) {
        const uint32_t *bits = (const uint32_t *)(n < width ? rows->output[n] : rows->sums[n - width]);
        for (size_t lane = 0; lane < rows->rows; lane++)
            restless |= (bits[lane] != 0) & ((bits[lane] & INT32_MAX) - smallest_normal >= infinity - smallest_normal);
    }
    return !restless;
}

static bool can_skip(const workspace *space, block *rows, cf_range keys) {
    const bool hidden = keys.first >= rows->seen_by_any.end || keys.end <= rows->seen_by_any.first;
    rows->at_rest = space->work->may_skip && hidden && (rows->at_rest || is_at_rest(space, rows));
    return rows->at_rest;
}

static void pack_strips(const workspace *space, cf_matrix matrix, size_t rows, size_t depth, char *memory,
                        cf_packed *out) {
    const cf_mma_engine *engine = &space->work->engine;
    for (size_t row = 0; row < rows; row += CF_TILE_ROWS, memory += cf_strip_bytes(engine, depth))
        *out++ = cf_pack_strip(engine, cf_matrix_at(matrix, row, 0), CF_MIN(rows - row, (size_t)CF_TILE_ROWS), depth,
                               memory);
}

// The steps that take one row at a time.
static void adjust_rows(const workspace *space, const block *rows, cf_range keys) {
    const cf_call *call = space->work->call;
    const cf_attention_plan *plan = call->plan;
    const size_t count = keys.end - keys.first;
    for (size_t lane = 0, row = rows->first_row; lane < rows->rows; lane++, row++) {
        float scores[CHUNK];
        for (size_t j = 0; j < count; j++) scores[j] = space->scores[j][lane];
        if (cf_regions_read_indices(plan)) cf_adjust_scores(call, &space->batch, row, keys.first, scores, count);
        cf_apply_masks(call, &space->batch, row, keys, plan->mask_scale, scores);
        for (size_t j = 0; j < count; j++) space->scores[j][lane] = scores[j];
    }
}

static void compute_scores(const workspace *space, const block *rows, cf_range keys) {
    const cf_call *call = space->work->call;
    const cf_attention_plan *plan = call->plan;
    const cf_lane_steps steps = space->steps;
    const size_t count = keys.end - keys.first;
    lanes *scores = space->scores;
    memset(scores, 0, cf_round_up(count, CF_TILE_ROWS) * sizeof(lanes));
    for (size_t j = 0; j < count; j += CF_TILE_ROWS)
        cf_multiply_tile(&space->work->engine, &space->key_strips[j / CF_TILE_ROWS], &rows->query, scores[j]);
    float *flat = scores[0];
    const float factor = space->batch.score_factor;
    for (size_t i = 0; factor != 1 && i < count * WIDTH; i++) flat[i] *= factor;
    if (!cf_regions_read_indices(plan)) cf_adjust_scores(call, &space->batch, 0, 0, flat, count * WIDTH);
    if (cf_regions_read_indices(plan) || cf_has_masks(call)) adjust_rows(space, rows, keys);
    for (size_t j = 0, key = keys.first; plan->banded && j < count; j++, key++) {
        if (key >= rows->seen_by_all.first && key < rows->seen_by_all.end)
            for (size_t lane = 0; lane < WIDTH; lane++) scores[j][lane] = cf_masked(&steps, scores[j][lane], true);
        else
            for (size_t lane = 0; lane < WIDTH; lane++)
                scores[j][lane] = cf_masked(&steps, scores[j][lane],
                                            (key >= rows->visible[lane].first) & (key < rows->visible[lane].end));
    }
    for (size_t i = 0; i < count * WIDTH; i++) flat[i] = cf_flushed(&steps, flat[i]);
}

static void raise_max(cf_lane_steps steps, float *restrict max, const float *restrict scores, size_t count) {
    for (size_t j = 0; j < count; j++, scores += WIDTH)
        for (size_t v = 0; v < WIDTH / LANES; v++)
            ((vf32 *)max)[v] = cf_raise_max(&steps, ((vf32 *)max)[v], ((const vf32 *)scores)[v]);
}

static void powers_of_two(cf_lane_steps steps, float *values, size_t count) {
    CF_OF_THIS_ISA(cf_exp2)(steps.exp2, values, count);
    for (size_t i = 0; i < count; i++) values[i] = cf_flushed(&steps, values[i]);
}

static void rescale(cf_lane_steps steps, block *restrict rows, float *restrict output, size_t width) {
    for (size_t lane = 0; lane < WIDTH; lane++)
        rows->rescale[lane] = cf_rescale_exponent(&steps, rows->old_max[lane], rows->max[lane]);
    powers_of_two(steps, rows->rescale, WIDTH);
    for (size_t n = 0; n < width; n++, output += WIDTH)
        for (size_t lane = 0; lane < WIDTH; lane++)
            output[lane] = cf_rescaled(&steps, output[lane], rows->rescale[lane]);
}

// Turns scores into weights.
static void weigh(cf_lane_steps steps, const block *restrict rows, float *restrict scores, size_t count) {
    for (float *row = scores; row < scores + count * WIDTH; row += WIDTH)
        for (size_t lane = 0; lane < WIDTH; lane++) row[lane] = cf_weight_exponent(&steps, row[lane], rows->max[lane]);
    powers_of_two(steps, scores, count * WIDTH);
}

// `column` is where the weights start in their tile.
static void add_weights(cf_lane_steps steps, block *restrict rows, const float *restrict weights, size_t count,
                        size_t column) {
    for (size_t j = 0; j < count; j++, weights += WIDTH) {
        float *sum = rows->sums[cf_sum_of(steps.sums_by_quad, column + j)];
        if (cf_opens_sum(steps.sums_by_quad, column + j))
            for (size_t lane = 0; lane < WIDTH; lane++)
                sum[lane] = cf_add_weight(&steps, sum[lane], rows->rescale[lane], weights[lane]);
        else
            for (size_t lane = 0; lane < WIDTH; lane++) sum[lane] = cf_add_weight(&steps, sum[lane], 1, weights[lane]);
    }
}

static void round_weights(const cf_call *call, float *weights, size_t count) {
    const cf_dtype dtype = call->in[CF_QUERY]->dtype;
    if (!cf_is_16_bit_float(dtype)) {
        cf_round_to_input(call, weights, count);
        return;
    }
    for (vf32 *x = (vf32 *)weights; x < (vf32 *)(weights + count); x++) *x = v_round_float(dtype, *x);
}

static void accumulate(const workspace *space, block *rows, size_t count, size_t column) {
    const job *work = space->work;
    const cf_attention_plan *plan = plan_of(space);
    const size_t width = plan->geometry.size[CF_VALUE_HEAD];
    if (!column) rescale(space->steps, rows, rows->output[0], width);
    weigh(space->steps, rows, space->scores[0], count);
    if (plan->traits & CF_SUMS_EACH_TILE) {
        float *tile = memcpy(space->weight_memory, space->scores, count * sizeof(lanes));
        cf_sum_tile(tile, count, WIDTH);
        add_weights(space->steps, rows, tile, 1, 0);
    } else {
        add_weights(space->steps, rows, space->scores[0], count, column);
    }
    round_weights(work->call, space->scores[0], count * WIDTH);
    const cf_packed weights = cf_pack_panel(&work->engine, (cf_matrix){CF_F32, space->scores, WIDTH, 1}, count,
                                            rows->rows, space->weight_memory);
    for (size_t n = 0; n < width; n += CF_TILE_ROWS)
        cf_multiply_tile(&work->engine, &space->value_strips[n / CF_TILE_ROWS], &weights, rows->output[n]);
}

static void pass_over(workspace *space, cf_range tile, bool finds_max, bool accumulates) {
    const cf_call *call = space->work->call;
    const size_t *size = plan_of(space)->geometry.size;
    for (size_t first = tile.first; first < tile.end; first += CHUNK) {
        const size_t count = CF_MIN(tile.end - first, (size_t)CHUNK);
        const cf_range keys = {first, first + count};
        pack_strips(space, cf_cached(call, &space->batch, CF_KEY, keys, space->staging), count, size[CF_HEAD],
                    space->key_memory, space->key_strips);
        if (accumulates)
            pack_strips(space, cf_transposed(cf_cached(call, &space->batch, CF_VALUE, keys, space->staging)),
                        size[CF_VALUE_HEAD], count, space->value_memory, space->value_strips);
        for (block *rows = space->blocks; rows < space->blocks + space->block_count; rows++) {
            if (rows->skips_tile) continue;
            compute_scores(space, rows, keys);
            if (finds_max) raise_max(space->steps, rows->max, space->scores[0], count);
            if (accumulates) accumulate(space, rows, count, first - tile.first);
        }
    }
}

static void add_tile(workspace *space, cf_range tile) {
    bool needed = false;
    for (block *rows = space->blocks; rows < space->blocks + space->block_count; rows++) {
        rows->skips_tile = can_skip(space, rows, tile);
        needed |= !rows->skips_tile;
        memcpy(rows->old_max, rows->max, sizeof rows->max);
    }
    if (!needed) return;
    // A long tile's scores are computed twice rather than kept.
    const bool at_once = tile.end - tile.first <= CHUNK;
    if (!at_once) pass_over(space, tile, true, false);
    pass_over(space, tile, at_once, true);
}

static void run_tasks(void *context, size_t begin, size_t end, size_t worker) {
    const job *work = context;
    workspace *space = &work->workspaces[worker];
    for (size_t task = begin; task < end; task++) {
        cf_range rows;
        // Late rows first: under a causal mask they take longest.
        if (!cf_find_block(work->call, CF_ROWS, work->blocks_per_task * WIDTH, work->tasks - 1 - task, &space->batch,
                           &rows) ||
            !cf_is_sampled(work->call, space->batch.first_row + rows.first, rows.end - rows.first))
            continue;
        space->steps = cf_lane_steps_of(plan_of(space), &space->batch);
        space->block_count = cf_ceil_div(rows.end - rows.first, WIDTH);
        for (size_t i = 0; i < space->block_count; i++) load_block(space, &space->blocks[i], i, rows.first + i * WIDTH);
        for (size_t run = 0; run < space->batch.runs; run++) {
            const cf_range steps = cf_run_steps(&space->batch, run);
            for (size_t i = 0; i < space->block_count; i++) begin_run(space, &space->blocks[i], run);
            for (size_t step = steps.first; step < steps.end; step++)
                add_tile(space, cf_tile_keys(plan_of(space), &space->batch, step));
            for (size_t i = 0; i < space->block_count; i++) end_run(space, &space->blocks[i], run);
        }
    }
}

// At least 1. Inf unless the operand is absent or has finite floats.
static double largest_factor(const cf_call *call, cf_attention_tensor input) {
    const cf_tensor *tensor = cf_input(call, input);
    if (!tensor) return 1;
    return cf_is_float(tensor->dtype) && tensor->dtype != CF_F64 ? fmax(cf_largest_magnitude(tensor), 1) : INFINITY;
}

// A hidden key's weight times its value must be a zero. Where masking adds -Inf, its score must be finite too.
static bool hidden_keys_are_harmless(const cf_call *call) {
    const cf_attention_plan *plan = call->plan;
    const bool hides_tiles = plan->geometry.queries > 1 || plan->before < plan->most_keys || !plan->bottom_right;
    if (!plan->banded || !hides_tiles || cf_input(call, CF_OUTPUT) || cf_input(call, CF_ROW_MAX) ||
        isinf(cf_largest_cached(call, CF_VALUE)))
        return false;
    if (plan->traits & CF_STARTS_AT_MINUS_INFINITY && !(plan->traits & CF_GUARDS_MAX)) return false;
    if (plan->traits & CF_REPLACES_MASKED) return true;
    if (plan->user_region || cf_has_float_mask(call)) return false;
    const cf_dtype dtype = call->in[CF_QUERY]->dtype;
    // 2 covers log2 e and the roundings. Below 2^120, no sum of the products can overflow, nor a slope times 2^31.
    const double scale = 2 * fabs(plan->scale), query = cf_largest_magnitude(call->in[CF_QUERY]) * scale;
    const bool query_fits = cf_is_fp8(dtype) || fmax(query, scale) < cf_to_double(dtype, cf_dtypes[dtype].max_finite);
    const double product = query * cf_largest_cached(call, CF_KEY) * (double)plan->geometry.size[CF_HEAD];
    return query_fits && largest_factor(call, CF_ALIBI_SLOPES) < 0x1p88 &&
           fmax(product, scale) * largest_factor(call, CF_QUERY_SCALE) * largest_factor(call, CF_KEY_SCALE) < 0x1p120;
}

static bool allocate(workspace *space, const job *work, cf_arena *arena) {
    const cf_mma_engine *engine = &work->engine;
    const size_t head = ((const cf_attention_plan *)work->call->plan)->geometry.size[CF_HEAD],
                 blocks = work->blocks_per_task;
    const size_t key_strips = cf_ceil_div(work->chunk, CF_TILE_ROWS), value_strips = work->padded_width / CF_TILE_ROWS;
    const size_t sizes[] = {blocks * sizeof(block),
                            value_strips * sizeof(cf_packed),
                            key_strips * CF_TILE_ROWS * sizeof(lanes),
                            head * sizeof(lanes),
                            blocks * work->padded_width * sizeof(lanes),
                            blocks * cf_panel_bytes(engine, head),
                            key_strips * cf_strip_bytes(engine, head),
                            value_strips * cf_strip_bytes(engine, work->chunk),
                            cf_panel_bytes(engine, work->chunk),
                            blocks * cf_merging_floats(work->call->plan) * sizeof(lanes),
                            cf_staging_bytes(work->call, work->chunk)};
    void *parts[CF_COUNT(sizes)];
    for (size_t i = 0; i < CF_COUNT(sizes); i++) {
        parts[i] = cf_alloc_buffer(arena, sizes[i], work->call->where, work->call->error);
        if (!parts[i]) return false;
    }
    *space = (workspace){work,
                         .blocks = parts[0],
                         .value_strips = parts[1],
                         .scores = parts[2],
                         .queries = parts[3],
                         .outputs = parts[4],
                         .query_memory = parts[5],
                         .key_memory = parts[6],
                         .value_memory = parts[7],
                         .weight_memory = parts[8],
                         .merged = parts[9],
                         .staging = parts[10]};
    return true;
}

bool CF_OF_THIS_ISA(cf_attention)(cf_call *call) {
    const cf_attention_plan *plan = call->plan;
    const size_t *size = plan->geometry.size, blocks = cf_ceil_div(size[CF_ROWS], WIDTH);
    job work = {call, .chunk = CF_MIN(plan->most_keys, CF_MIN(plan->kv_tile ? plan->kv_tile : CHUNK, (size_t)CHUNK)),
                .padded_width = cf_round_up(size[CF_VALUE_HEAD], CF_TILE_ROWS),
                .may_skip = hidden_keys_are_harmless(call)};
    cf_mma_engine_init(&work.engine, &plan->unit, call->isa);
    // Blocks of one task share the packing of K and V, but every thread needs several tasks.
    work.blocks_per_task = CF_MAX(
        CF_MIN(cf_block_count(call, CF_ROWS, WIDTH) / (4 * cf_worker_count()), CF_MIN(blocks, (size_t)MAX_BLOCKS)), 1U);
    if (call->sample.step || cf_merging_floats(plan) > size[CF_VALUE_HEAD]) work.blocks_per_task = 1;
    work.tasks = cf_block_count(call, CF_ROWS, work.blocks_per_task * WIDTH);
    const size_t workers = CF_MIN(work.tasks, cf_worker_count());
    cf_arena scratch = {0};
    work.workspaces = cf_alloc(&scratch, workers, sizeof(workspace), call->error);
    bool ready = work.workspaces;
    for (size_t i = 0; ready && i < workers; i++) ready = allocate(&work.workspaces[i], &work, &scratch);
    if (ready) cf_parallel_for(work.tasks, 1, run_tasks, &work, call->progress);
    cf_arena_release(&scratch);
    return ready;
}
