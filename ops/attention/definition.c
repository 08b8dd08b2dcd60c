// The definition of attention, one query row at a time. The numbered steps are those of docs/recipes.md.
// S is a row's scores, m their running maximum, P the weights, l their running sum, and O the running output.
#include "ops/attention/attention.h"
#include "ops/mma/tuned/tile.h"

#include <float.h>
#include <sleef.h>

static float flushed(const cf_attention_plan *plan, float x) {
    return plan->traits & CF_FLUSHES_SUBNORMALS && fabsf(x) < FLT_MIN ? copysignf(0, x) : x;
}

// c plus the product of the row `a` and the first column of `b`, by the target's matrix unit.
static float dot(const cf_attention_plan *plan, float *a, cf_matrix b, size_t depth, float c) {
    return cf_f32_from_bits((uint32_t)cf_dot(&plan->unit, (cf_matrix){CF_F32, a, 0, 1}, b, depth, cf_f32_bits(c)));
}

// 1. The query.
void cf_load_query(const cf_call *call, size_t batch, size_t row, float *out) {
    const cf_attention_plan *plan = call->plan;
    const size_t size = plan->geometry.size[CF_HEAD];
    cf_read_query(call, batch, row, out);
    if (!(plan->traits & CF_SCALES_QUERY) || cf_is_fp8(plan->unit.a)) return;
    for (size_t i = 0; i < size; i++) out[i] *= plan->query_scale;
    cf_round_to_input(call, out, size);
}

// 2. The state at the start of a run of tiles.
void cf_begin_run(const cf_call *call, size_t batch, size_t row, size_t run, cf_row_state *state) {
    const cf_attention_plan *plan = call->plan;
    state->max = plan->traits & CF_STARTS_AT_MINUS_INFINITY ? -INFINITY : -FLT_MAX;
    state->sum = 0;
    for (size_t n = 0; n < plan->geometry.size[CF_VALUE_HEAD]; n++) state->output[n * state->stride] = 0;
    if (plan->online && run == 0) cf_read_initial_state(call, batch, row, state);
}

typedef struct {
    const cf_call *call;
    const cf_batch *batch;
    size_t index;
    float *query, *scores;
    float sums[CF_QUAD];
    cf_row_state state;
} row_in_work;

void cf_apply_regions(const cf_call *call, float *scores, size_t count) {
    const cf_attention_plan *plan = call->plan;
    for (size_t i = 0; i < plan->region_count; i++)
        cf_expression_run(call->isa, &plan->regions[i], &(cf_run_argument){scores}, count, scores);
}

// A mask that lets a key through adds 0, which turns a score of -0 into +0.
static float masked(const cf_attention_plan *plan, float score, bool visible) {
    if (visible) return score + 0;
    return plan->traits & CF_REPLACES_MASKED ? -INFINITY : score - INFINITY;
}

void cf_apply_mask(const cf_call *call, size_t batch, size_t row, cf_range keys, float *scores, size_t stride) {
    const cf_attention_plan *plan = call->plan;
    const cf_tensor *mask = call->in[CF_MASK];
    const size_t start = cf_row_offset(plan, CF_MASK, batch, row);
    for (size_t key = keys.first; key < keys.end; key++, scores += stride) {
        const uint64_t bits = cf_get(mask, start + cf_offset(&plan->geometry, CF_KEYS, CF_MASK, key));
        if (cf_is_float(mask->dtype))
            *scores += (float)cf_to_double(mask->dtype, bits) * plan->mask_scale;
        else
            *scores = masked(plan, *scores, bits & 1);
    }
}

// 3. A tile's scores: S = Q K^T, then the regions, the mask operand, and the causal rule or window.
static void compute_scores(row_in_work *at, cf_range keys) {
    const cf_attention_plan *plan = at->call->plan;
    const cf_range visible = cf_visible_keys(plan, at->batch, at->index);
    for (size_t key = keys.first; key < keys.end; key++)
        at->scores[key - keys.first] =
            dot(plan, at->query, cf_transposed(cf_matrix_at(at->batch->key, key, 0)), plan->geometry.size[CF_HEAD], 0);
    cf_apply_regions(at->call, at->scores, keys.end - keys.first);
    if (at->call->in[CF_MASK]) cf_apply_mask(at->call, at->batch->index, at->index, keys, at->scores, 1);
    for (size_t key = keys.first; key < keys.end; key++) {
        float *score = &at->scores[key - keys.first];
        if (plan->banded) *score = masked(plan, *score, key >= visible.first && key < visible.end);
        *score = flushed(plan, *score);
    }
}

// 4. The new maximum.
static float raised_max(const cf_attention_plan *plan, float max, const float *scores, size_t count) {
    for (size_t j = 0; j < count; j++)
        if (!(isnan(scores[j]) && plan->traits & CF_MAX_SKIPS_NAN)) max = cf_maximum(max, scores[j]);
    return max;
}

static float power_of_two(const cf_attention_plan *plan, float exponent) {
    return flushed(plan, cf_exp2(plan->exp2, flushed(plan, exponent)));
}

// 5. A score's weight: P = exp2(S * c - m * c).
static float weight_of(const cf_attention_plan *plan, float score, float max) {
    const float c = plan->exponent_scale, shift = flushed(plan, max * c);
    return power_of_two(plan, plan->fuse_scale ? fmaf(score, c, -shift) : flushed(plan, score * c) - shift);
}

// 6. l = l * r + the weights.
static void add_weights(row_in_work *at, const float *weights, size_t count, float rescale) {
    const cf_attention_plan *plan = at->call->plan;
    const bool by_quad = plan->traits & CF_SUMS_BY_QUAD;
    for (size_t j = 0; j < count; j++) {
        float *sum = &at->sums[cf_sum_of(by_quad, j)];
        if (!cf_opens_sum(by_quad, j))
            *sum += weights[j];
        else if (plan->traits & CF_FUSES_RESCALE)
            *sum = fmaf(*sum, rescale, weights[j]);
        else
            *sum = *sum * rescale + weights[j];
        *sum = flushed(plan, *sum);
    }
}

// 7. O = O * r + P V, with P rounded to the inputs' dtype.
static void add_values(row_in_work *at, float *weights, cf_range keys, float rescale) {
    const cf_attention_plan *plan = at->call->plan;
    const size_t count = keys.end - keys.first;
    cf_round_to_input(at->call, weights, count);
    for (size_t n = 0; n < plan->geometry.size[CF_VALUE_HEAD]; n++) {
        const float rescaled = flushed(plan, flushed(plan, at->state.output[n]) * rescale);
        at->state.output[n] = dot(plan, weights, cf_matrix_at(at->batch->value, keys.first, n), count, rescaled);
    }
}

static void add_tile(row_in_work *at, cf_range keys) {
    const cf_attention_plan *plan = at->call->plan;
    const size_t count = keys.end - keys.first;
    compute_scores(at, keys);

    const float old_max = at->state.max;
    at->state.max = raised_max(plan, old_max, at->scores, count);
    const float max = at->state.max == -INFINITY && plan->traits & CF_GUARDS_MAX ? 0 : at->state.max;
    const float rescale = power_of_two(plan, flushed(plan, old_max - max) * plan->exponent_scale);

    float *weights = at->scores;
    for (size_t j = 0; j < count; j++) weights[j] = weight_of(plan, at->scores[j], max);
    add_weights(at, weights, count, rescale);
    add_values(at, weights, keys, rescale);
}

// 8. With kv_splits, the runs are merged from the left.
void cf_merge_states(cf_exp2_kind exp2, cf_row_state *a, const cf_row_state *b, size_t width) {
    const float max = cf_maximum(a->max, b->max);
    const float a_weight = a->max == -INFINITY ? 0 : cf_exp2(exp2, a->max - max);
    const float b_weight = b->max == -INFINITY ? 0 : cf_exp2(exp2, b->max - max);
    a->max = max;
    a->sum = a_weight * a->sum + b_weight * b->sum;
    for (size_t n = 0; n < width; n++)
        a->output[n * a->stride] = a_weight * a->output[n * a->stride] + b_weight * b->output[n * b->stride];
}

static float reciprocal(const cf_attention_plan *plan, float sum) {
    if (sum == 0 && plan->empty_row_is_zero) return 1;
    if (isnan(sum) && plan->traits & CF_GUARDS_SUM) return 1;
    if (plan->exp2 == CF_EXP2_NVIDIA && plan->traits & CF_FAST_RECIPROCAL) return cf_nvidia_rcp(sum);
    return flushed(plan, 1 / sum);
}

// 9. The results: O * (1 / l), and lse in the place of m. online_attention gives the state as it is.
static void finish(const cf_attention_plan *plan, cf_row_state *state) {
    const float factor = reciprocal(plan, state->sum);
    for (size_t n = 0; n < plan->geometry.size[CF_VALUE_HEAD]; n++)
        state->output[n * state->stride] = flushed(plan, flushed(plan, state->output[n * state->stride]) * factor);
    const double base2_max = (double)state->max * plan->exponent_scale - plan->score_offset;
    state->max = (float)(base2_max * M_LN2 + Sleef_log_u10(state->sum));
}

void cf_end_run(const cf_call *call, const cf_batch *batch, size_t row, size_t run, cf_row_state *state,
                cf_row_state *merged) {
    const cf_attention_plan *plan = call->plan;
    const size_t width = plan->geometry.size[CF_VALUE_HEAD];
    if (run) {
        cf_merge_states(plan->exp2, merged, state, width);
    } else if (batch->runs > 1) {
        *merged = (cf_row_state){state->max, state->sum, merged->output, merged->stride};
        for (size_t n = 0; n < width; n++) merged->output[n * merged->stride] = state->output[n * state->stride];
    }
    if (run + 1 < batch->runs) return;
    cf_row_state *whole = run ? merged : state;
    if (!plan->online) finish(plan, whole);
    cf_write_row(call, batch->index, row, whole);
}

// `scratch` has room for two outputs, a query, and a score for each key.
static void define_row(const cf_call *call, const cf_batch *batch, size_t index, float *scratch) {
    const cf_attention_plan *plan = call->plan;
    const size_t *size = plan->geometry.size;
    float *query = scratch + 2 * size[CF_VALUE_HEAD];
    cf_row_state merged = {.output = scratch + size[CF_VALUE_HEAD], .stride = 1};
    cf_load_query(call, batch->index, index, query);
    for (size_t run = 0; run < batch->runs; run++) {
        row_in_work at = {call, batch, index, query, query + size[CF_HEAD], .state = {.output = scratch, .stride = 1}};
        cf_begin_run(call, batch->index, index, run, &at.state);
        at.sums[0] = at.state.sum;
        const cf_range steps = cf_run_steps(batch, run);
        for (size_t step = steps.first; step < steps.end; step++) add_tile(&at, cf_tile_keys(plan, batch, step));
        at.state.sum = cf_total(plan->traits & CF_SUMS_BY_QUAD, at.sums[0], at.sums[1], at.sums[2], at.sums[3]);
        cf_end_run(call, batch, index, run, &at.state, &merged);
    }
}

typedef struct {
    const cf_call *call;
    float *scratch;
    size_t floats_per_worker;
} job;

static void define_rows(void *context, size_t begin, size_t end, size_t worker) {
    const job *work = context;
    const size_t rows = ((const cf_attention_plan *)work->call->plan)->geometry.size[CF_ROWS];
    for (size_t i = begin; i < end; i++) {
        // A sample takes whole blocks of rows, as on the fused path.
        const size_t block = i % rows / CF_TILE_COLUMNS * CF_TILE_COLUMNS;
        if (!cf_is_sampled(work->call, i - i % rows + block, CF_MIN(rows - block, (size_t)CF_TILE_COLUMNS))) continue;
        const cf_batch batch = cf_batch_of(work->call, i / rows);
        define_row(work->call, &batch, i % rows, work->scratch + worker * work->floats_per_worker);
    }
}

bool cf_attention_define(cf_call *call) {
    const size_t *size = ((const cf_attention_plan *)call->plan)->geometry.size;
    job work = {call, .floats_per_worker = 2 * size[CF_VALUE_HEAD] + size[CF_HEAD] + size[CF_KEYS]};
    work.scratch = cf_alloc(call->arena, cf_worker_count() * work.floats_per_worker, sizeof(float), call->error);
    if (work.scratch) cf_parallel_for(size[CF_BATCH] * size[CF_ROWS], 1, define_rows, &work, call->progress);
    return work.scratch;
}
