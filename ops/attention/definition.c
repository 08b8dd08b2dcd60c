// The definition of attention: one row at a time, one tile at a time.
#include "ops/attention/attention.h"
#include "ops/mma/tuned/tile.h"

typedef struct {
    const cf_call *call;
    const cf_batch *batch;
    size_t index;
    float *query, *scores;
    float sums[4];
    cf_row_state state;
} row;

static float dot(const cf_attention_plan *plan, float *a, cf_matrix b, size_t depth, float c) {
    return cf_f32_from_bits((uint32_t)cf_dot(&plan->unit, (cf_matrix){CF_F32, a, 0, 1}, b, depth, cf_f32_bits(c)));
}

static float power_of_two(const cf_softmax *softmax, float exponent) {
    return cf_flushed(softmax, cf_exp2(softmax->exp2, exponent));
}

static void compute_scores(row *at, cf_range keys) {
    const cf_attention_plan *plan = at->call->plan;
    const cf_range visible = cf_visible_keys(plan, at->batch, at->index);
    for (size_t key = keys.first; key < keys.end; key++)
        at->scores[key - keys.first] =
            dot(plan, at->query, cf_transposed(cf_matrix_at(at->batch->key, key, 0)), plan->geometry.size[CF_HEAD], 0);
    cf_apply_regions(at->call, at->scores, keys.end - keys.first);
    if (at->call->in[CF_MASK]) cf_apply_mask(at->call, at->batch->index, at->index, keys, at->scores, 1);
    for (size_t key = keys.first; key < keys.end; key++) {
        float *score = &at->scores[key - keys.first];
        if (plan->banded) *score = cf_masked(&plan->softmax, *score, key >= visible.first && key < visible.end);
        *score = cf_flushed(&plan->softmax, *score);
    }
}

static void add_tile(row *at, cf_range keys) {
    const cf_attention_plan *plan = at->call->plan;
    const cf_softmax *softmax = &plan->softmax;
    const size_t count = keys.end - keys.first;
    cf_row_state *state = &at->state;
    compute_scores(at, keys);

    const float old_max = state->max;
    for (size_t j = 0; j < count; j++) state->max = cf_raise_max(softmax, state->max, at->scores[j]);
    const float rescale = power_of_two(softmax, cf_rescale_exponent(softmax, old_max, state->max));

    float *weights = at->scores;
    for (size_t j = 0; j < count; j++) {
        float *sum = &at->sums[cf_sum_of(softmax, j)];
        weights[j] = power_of_two(softmax, cf_weight_exponent(softmax, at->scores[j], state->max));
        *sum = cf_add_weight(softmax, *sum, cf_opens_sum(softmax, j) && !softmax->stale_sum ? rescale : 1, weights[j]);
    }

    cf_round_to_input(at->call, weights, count);
    for (size_t n = 0; n < plan->geometry.size[CF_VALUE_HEAD]; n++)
        state->output[n] = dot(plan, weights, cf_matrix_at(at->batch->value, keys.first, n), count,
                               cf_rescaled(softmax, state->output[n], softmax->stale_output ? 1 : rescale));
}

typedef struct {
    const cf_call *call;
    float *scratch;
    size_t floats_per_worker;
} job;

static void define_rows(void *context, size_t begin, size_t end, size_t worker) {
    const job *work = context;
    const cf_call *call = work->call;
    const cf_attention_plan *plan = call->plan;
    const size_t *size = plan->geometry.size;
    float *output = work->scratch + worker * work->floats_per_worker, *query = output + 2 * size[CF_VALUE_HEAD];
    for (size_t i = begin; i < end; i++) {
        const size_t block = i % size[CF_ROWS] / CF_TILE_COLUMNS * CF_TILE_COLUMNS; // The fused path samples these.
        if (!cf_is_sampled(call, i - i % size[CF_ROWS] + block, CF_MIN(size[CF_ROWS] - block, (size_t)CF_TILE_COLUMNS)))
            continue;
        const cf_batch batch = cf_batch_of(call, i / size[CF_ROWS]);
        cf_row_state merged = {.output = output + size[CF_VALUE_HEAD], .stride = 1};
        cf_load_query(call, batch.index, i % size[CF_ROWS], query);
        for (size_t run = 0; run < batch.runs; run++) {
            row at = {call,
                      &batch,
                      i % size[CF_ROWS],
                      query,
                      query + size[CF_HEAD],
                      .state = {.output = output, .stride = 1}};
            cf_begin_run(call, batch.index, at.index, run, &at.state);
            at.sums[0] = at.state.sum;
            const cf_range steps = cf_run_steps(&batch, run);
            for (size_t step = steps.first; step < steps.end; step++) add_tile(&at, cf_tile_keys(plan, &batch, step));
            at.state.sum = cf_total(&plan->softmax, at.sums[0], at.sums[1], at.sums[2], at.sums[3]);
            cf_end_run(call, &batch, at.index, run, &at.state, &merged);
        }
    }
}

bool cf_attention_define(cf_call *call) {
    const size_t *size = ((const cf_attention_plan *)call->plan)->geometry.size;
    job work = {call, .floats_per_worker = 2 * size[CF_VALUE_HEAD] + size[CF_HEAD] + size[CF_KEYS]};
    work.scratch = cf_alloc(call->arena, cf_worker_count() * work.floats_per_worker, sizeof(float), call->error);
    if (work.scratch) cf_parallel_for(size[CF_BATCH] * size[CF_ROWS], 1, define_rows, &work, call->progress);
    return work.scratch;
}
