// The path for a few rows on many keys. Here the lanes are keys, and then the output's columns, so that none is idle.
// Each row takes the definition's steps on a whole tile of its scores at once.
#include "interp/simd.h"
#include "interp/units/matrix/multiplier.h"
#include "ops/attention/lane_steps.h"

enum { CHUNK = CF_TILE_DEPTH };

typedef struct {
    const cf_call *call;
    cf_batch batch;
    cf_lane_steps steps;
    cf_multiplier multiplier;
    cf_range keys; // Of the run in hand.
    float *queries, *products, *outputs, *merged_outputs;
    float *scores; // A line of the run's keys for each row. They turn into weights.
    void *staging;
    float max[CF_MAX_DECODED_ROWS], sums[CF_MAX_DECODED_ROWS][CF_QUAD];
} workspace;

static float *scores_at(const workspace *space, size_t row, size_t key) {
    return space->scores + row * (space->keys.end - space->keys.first) + key - space->keys.first;
}

static void compute_scores(workspace *space, cf_range keys) {
    const cf_call *call = space->call;
    const cf_attention_plan *plan = call->plan;
    const cf_lane_steps steps = space->steps;
    const size_t count = keys.end - keys.first, head = plan->geometry.size[CF_HEAD];
    const float factor = space->batch.score_factor;
    cf_set_product(&space->multiplier, (cf_matrix){CF_F32, space->queries, head, 1},
                   cf_transposed(cf_cached(call, &space->batch, CF_KEY, keys, space->staging)),
                   (cf_product_size){space->batch.rows, count, head}, space->products);
    for (size_t row = 0; row < space->batch.rows; row++) {
        const cf_range visible = cf_visible_keys(plan, &space->batch, row);
        float *scores = scores_at(space, row, keys.first);
        for (size_t j = 0; j < count; j++) scores[j] = space->products[row * count + j] * factor;
        cf_adjust_scores(call, &space->batch, row, keys.first, scores, count);
        cf_apply_masks(call, &space->batch, row, keys, plan->mask_scale, scores);
        for (size_t j = 0, key = keys.first; plan->banded && j < count; j++, key++)
            scores[j] = cf_masked(&steps, scores[j], (key >= visible.first) & (key < visible.end));
        for (size_t j = 0; j < count; j++) scores[j] = cf_flushed(&steps, scores[j]);
    }
}

// The order of a maximum's terms does not matter, so each lane keeps its own.
static float raised_max(cf_lane_steps steps, float max, const float *scores, size_t count) {
    vf32 lanes = v_f32(max);
    size_t j = 0;
    for (; j + LANES <= count; j += LANES) lanes = cf_raise_max(&steps, lanes, *(const vf32 *)(scores + j));
    for (; j < count; j++) lanes = cf_raise_max(&steps, lanes, v_f32(scores[j]));
    for (size_t lane = 0; lane < LANES; lane++) max = cf_maximum(max, lanes[lane]);
    return max;
}

static void add_weights(const workspace *space, const float *weights, size_t count, float rescale,
                        float sums[CF_QUAD]) {
    const cf_lane_steps steps = space->steps;
    float tile[CF_MAX_SUMMED_TILE];
    if (((const cf_attention_plan *)space->call->plan)->traits & CF_SUMS_EACH_TILE) {
        cf_sum_tile(memcpy(tile, weights, count * sizeof *weights), count, 1);
        weights = tile;
        count = 1;
    }
    // Past each sum's first weight there is nothing to flush, since both terms are normal and of one sign.
    for (size_t j = 0; j < count; j++) {
        float *sum = &sums[cf_sum_of(steps.sums_by_quad, j)];
        *sum =
            cf_opens_sum(steps.sums_by_quad, j) ? cf_add_weight(&steps, *sum, rescale, weights[j]) : *sum + weights[j];
    }
}

static void weigh_row(workspace *space, size_t row, cf_range tile) {
    const cf_call *call = space->call;
    const cf_lane_steps steps = space->steps;
    const size_t count = tile.end - tile.first, width = ((const cf_geometry *)call->plan)->size[CF_VALUE_HEAD];
    float *weights = scores_at(space, row, tile.first), *output = space->outputs + row * width;
    const float max = raised_max(steps, space->max[row], weights, count);
    const float rescale = cf_flushed(&steps, cf_exp2(steps.exp2, cf_rescale_exponent(&steps, space->max[row], max)));
    space->max[row] = max;
    for (size_t n = 0; n < width; n++) output[n] = cf_rescaled(&steps, output[n], rescale);
    for (size_t j = 0; j < count; j++) weights[j] = cf_weight_exponent(&steps, weights[j], max);
    cf_exp2_run(call->isa, steps.exp2, weights, count);
    for (size_t j = 0; j < count; j++) weights[j] = cf_flushed(&steps, weights[j]);
    add_weights(space, weights, count, rescale, space->sums[row]);
    cf_round_to_input(call, weights, count);
}

static cf_range chunk_from(size_t first, size_t end) { return (cf_range){first, CF_MIN(first + CHUNK, end)}; }

static void add_tile(workspace *space, cf_range tile) {
    const size_t width = ((const cf_geometry *)space->call->plan)->size[CF_VALUE_HEAD];
    for (size_t row = 0; row < space->batch.rows; row++) weigh_row(space, row, tile);
    for (size_t first = tile.first; first < tile.end; first += CHUNK) {
        const cf_range keys = chunk_from(first, tile.end);
        const cf_matrix weights = {CF_F32, scores_at(space, 0, first), space->keys.end - space->keys.first, 1};
        cf_add_product(&space->multiplier, weights,
                       cf_cached(space->call, &space->batch, CF_VALUE, keys, space->staging),
                       (cf_product_size){space->batch.rows, width, keys.end - first}, space->outputs);
    }
}

static void take_run(workspace *space, size_t run, cf_row_state merged[]) {
    const cf_call *call = space->call;
    const cf_batch *batch = &space->batch;
    const size_t width = ((const cf_geometry *)call->plan)->size[CF_VALUE_HEAD];
    const cf_range steps = cf_run_steps(batch, run);
    space->keys = (cf_range){steps.first * batch->tile, CF_MIN(steps.end * batch->tile, batch->keys)};
    memset(space->sums, 0, sizeof space->sums);
    for (size_t row = 0; row < batch->rows; row++) {
        cf_row_state state = {.output = space->outputs + row * width, .stride = 1};
        cf_begin_run(call, batch, row, run, &state);
        space->max[row] = state.max;
        space->sums[row][0] = state.sum;
    }
    for (size_t first = space->keys.first; first < space->keys.end; first += CHUNK)
        compute_scores(space, chunk_from(first, space->keys.end));
    for (size_t step = steps.first; step < steps.end; step++) add_tile(space, cf_tile_keys(call->plan, batch, step));
    for (size_t row = 0; row < batch->rows; row++) {
        const float *sums = space->sums[row],
                    sum = cf_total(space->steps.sums_by_quad, sums[0], sums[1], sums[2], sums[3]);
        cf_end_run(call, batch, row, run, &(cf_row_state){space->max[row], sum, space->outputs + row * width, 1},
                   &merged[row]);
    }
}

static void run_batches(void *context, size_t begin, size_t end, size_t worker) {
    workspace *space = (workspace *)context + worker;
    const cf_attention_plan *plan = space->call->plan;
    for (size_t index = begin; index < end; index++) {
        cf_row_state merged[CF_MAX_DECODED_ROWS];
        space->batch = cf_batch_of(space->call, index);
        if (!space->batch.rows || !cf_is_sampled(space->call, space->batch.first_row, space->batch.rows)) continue;
        space->steps = cf_lane_steps_of(plan, &space->batch);
        for (size_t row = 0; row < space->batch.rows; row++) {
            merged[row] = (cf_row_state){.output = space->merged_outputs + row * cf_merging_floats(plan), .stride = 1};
            cf_load_query(space->call, &space->batch, row, space->queries + row * plan->geometry.size[CF_HEAD]);
        }
        for (size_t run = 0; run < space->batch.runs; run++) take_run(space, run, merged);
    }
}

static bool allocate(workspace *space, const cf_call *call, cf_arena *arena) {
    const cf_attention_plan *plan = call->plan;
    const struct {
        float **place;
        size_t per_row;
    } parts[] = {{&space->queries, plan->geometry.size[CF_HEAD]},
                 {&space->products, CHUNK},
                 {&space->outputs, plan->geometry.size[CF_VALUE_HEAD]},
                 {&space->merged_outputs, cf_merging_floats(plan)},
                 {&space->scores, plan->most_keys}};
    space->call = call;
    for (size_t i = 0; i < CF_COUNT(parts); i++) {
        *parts[i].place =
            cf_alloc_buffer(arena, plan->most_rows * parts[i].per_row * sizeof(float), call->where, call->error);
        if (!*parts[i].place) return false;
    }
    space->staging = cf_alloc_buffer(arena, cf_staging_bytes(call, CHUNK), call->where, call->error);
    return space->staging && cf_multiplier_init(&space->multiplier, &plan->unit, call->isa, arena, call->error);
}

bool CF_OF_THIS_ISA(cf_decode_attention)(cf_call *call) {
    const size_t batches = ((const cf_geometry *)call->plan)->size[CF_BATCH],
                 workers = CF_MIN(batches, cf_worker_count());
    cf_arena scratch = {0};
    workspace *spaces = cf_alloc(&scratch, workers, sizeof *spaces, call->error);
    bool ready = spaces;
    for (size_t i = 0; ready && i < workers; i++) ready = allocate(&spaces[i], call, &scratch);
    if (ready) cf_parallel_for(batches, 1, run_batches, spaces, call->progress);
    cf_arena_release(&scratch);
    return ready;
}
