// The definition of attention, one query row at a time. The numbered steps are those of docs/recipes.md.
// S is a row's scores, m their running maximum, P the weights, l their running sum, and O the running output.
#include "interp/numbers/mufu.h"
#include "interp/units/matrix/tuned/tile.h"
#include "ops/attention/attention.h"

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
void cf_load_query(const cf_call *call, const cf_batch *batch, size_t row, float *out) {
    const cf_attention_plan *plan = call->plan;
    const size_t size = plan->geometry.size[CF_HEAD];
    cf_read_query(call, batch, row, out);
    if (!(plan->traits & CF_SCALES_QUERY) || cf_is_fp8(plan->unit.a)) return;
    for (size_t i = 0; i < size; i++) out[i] *= plan->query_scale;
    cf_round_to_input(call, out, size);
}

// 2. The state at the start of a run of tiles.
void cf_begin_run(const cf_call *call, const cf_batch *batch, size_t row, size_t run, cf_row_state *state) {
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
    void *staging;
    float sums[CF_QUAD];
    cf_row_state state;
} row_in_work;

// 3. A tile's scores: S = Q K^T, then the operands' scales, the regions, the masks, and the causal rule or window.
static void compute_scores(row_in_work *at, cf_range keys) {
    const cf_attention_plan *plan = at->call->plan;
    const cf_range visible = cf_visible_keys(plan, at->batch, at->index);
    for (size_t key = keys.first; key < keys.end; key++) {
        const cf_matrix row = cf_cached(at->call, at->batch, CF_KEY, (cf_range){key, key + 1}, NULL);
        at->scores[key - keys.first] =
            dot(plan, at->query, cf_transposed(row), plan->geometry.size[CF_HEAD], 0) * at->batch->score_factor;
    }
    cf_adjust_scores(at->call, at->batch, at->index, keys.first, at->scores, keys.end - keys.first);
    cf_apply_masks(at->call, at->batch, at->index, keys, plan->mask_scale, at->scores);
    for (size_t key = keys.first; key < keys.end; key++) {
        float *score = &at->scores[key - keys.first];
        if (plan->banded) *score = cf_mask_score(plan, *score, key >= visible.first && key < visible.end);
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

// What the old state is multiplied by.
static float rescale_of(const cf_attention_plan *plan, float c, float old_max, float max) {
    if (plan->traits & CF_RESCALES_SCALED) return power_of_two(plan, old_max * c - max * c);
    return power_of_two(plan, flushed(plan, old_max - max) * c);
}

// 5. A score's weight: P = exp2(S * c - m * c).
static float weight_of(const cf_attention_plan *plan, float c, float score, float max) {
    const float shift = flushed(plan, fmaf(max, c, -plan->weight_offset));
    return power_of_two(plan, plan->fuse_scale ? fmaf(score, c, -shift) : flushed(plan, score * c) - shift);
}

// Each lane of a quad adds its own columns by pairs: neighbours, then those 8, 16... apart. Two swaps join the lanes.
void cf_sum_tile(float *weights, size_t keys, size_t lanes) {
    static const size_t distances[] = {1, 8, 16, 32, 64, 128, 4, 2};
    _Static_assert(CF_MAX_SUMMED_TILE == 256, "there is a distance for each bit of a column");
    size_t summed = 0; // The bits of a column that are dealt with.
    for (const size_t *distance = distances; distance < distances + CF_COUNT(distances); distance++) {
        summed |= *distance;
        for (size_t j = 0; j + *distance < keys; j++) {
            if (j & summed) continue;
            for (size_t i = 0; i < lanes; i++) weights[j * lanes + i] += weights[(j + *distance) * lanes + i];
        }
    }
}

// 6. l = l * r + the weights.
static void add_weights(row_in_work *at, const float *weights, size_t count, float rescale) {
    const cf_attention_plan *plan = at->call->plan;
    float tile[CF_MAX_SUMMED_TILE];
    if (plan->traits & CF_SUMS_EACH_TILE) {
        cf_sum_tile(memcpy(tile, weights, count * sizeof *weights), count, 1);
        weights = tile;
        count = 1;
    }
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
    const size_t width = plan->geometry.size[CF_VALUE_HEAD];
    float *output = at->state.output;
    for (size_t n = 0; n < width; n++) output[n] = flushed(plan, flushed(plan, output[n]) * rescale);
    // A piece is a whole number of the unit's blocks, so taking the keys in pieces changes nothing.
    for (size_t first = 0; first < count; first += CF_TILE_DEPTH) {
        const size_t depth = CF_MIN(count - first, (size_t)CF_TILE_DEPTH), key = keys.first + first;
        const cf_matrix values = cf_cached(at->call, at->batch, CF_VALUE, (cf_range){key, key + depth}, at->staging);
        for (size_t n = 0; n < width; n++)
            output[n] = dot(plan, weights + first, cf_matrix_at(values, 0, n), depth, output[n]);
    }
}

static void add_tile(row_in_work *at, cf_range keys) {
    const cf_attention_plan *plan = at->call->plan;
    const size_t count = keys.end - keys.first;
    compute_scores(at, keys);

    const float old_max = at->state.max;
    at->state.max = raised_max(plan, old_max, at->scores, count);
    const float max = at->state.max == -INFINITY && plan->traits & CF_GUARDS_MAX ? 0 : at->state.max;
    const float c = at->batch->exponent_scale, rescale = rescale_of(plan, c, old_max, max);

    float *weights = at->scores;
    for (size_t j = 0; j < count; j++) weights[j] = weight_of(plan, c, at->scores[j], max);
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

static void scale_output(const cf_attention_plan *plan, cf_row_state *state, float factor) {
    for (size_t n = 0; n < plan->geometry.size[CF_VALUE_HEAD]; n++)
        state->output[n * state->stride] = flushed(plan, flushed(plan, state->output[n * state->stride]) * factor);
}

// A sink is one more key, whose value is 0. Returns what the output is to be multiplied by.
static float add_sink(const cf_attention_plan *plan, float sink, double *base2_max, float *sum) {
    const float own = (float)*base2_max, other = sink * (float)M_LOG2E, max = cf_maximum(own, other);
    if (sink == -INFINITY) return 1;
    const float rescale = power_of_two(plan, own - max);
    *sum = *sum * rescale + power_of_two(plan, other - max);
    *base2_max = max;
    return rescale;
}

// 9. The results: O * (1 / l), and lse in the place of m. `base2_max` is the exponent that has the weight 1.
static void finish(const cf_call *call, const cf_batch *batch, size_t row, double base2_max, cf_row_state *state) {
    const cf_attention_plan *plan = call->plan;
    float factor = batch->scales[CF_VALUE];
    if (cf_input(call, CF_SINKS))
        factor *= add_sink(plan, cf_head_value(call, CF_SINKS, batch, row), &base2_max, &state->sum);
    // Where l is 1 after a merge, or a sink's alone, the approximate reciprocal is exact too.
    scale_output(plan, state, reciprocal(plan, state->sum) * factor);
    state->max = (float)(base2_max * M_LN2 + Sleef_log_u10(state->sum));
}

static float logarithm2(const cf_attention_plan *plan, float x) {
    return plan->exp2 == CF_EXP2_NVIDIA ? cf_nvidia_lg2(x) : (float)Sleef_log2_u10(x);
}

static float natural_power(const cf_attention_plan *plan, float x) {
    return power_of_two(plan, flushed(plan, x) * (float)M_LOG2E);
}

// A run that merges by lse is finished first, and kept: its lse, and then its output.
static void keep_run(const cf_attention_plan *plan, const cf_batch *batch, cf_row_state *state, float *kept) {
    const float folded =
        batch->exponent_scale == plan->exponent_scale ? 1 : batch->scales[CF_QUERY] * batch->scales[CF_KEY];
    float natural_scale = plan->region_count ? 1 : (float)plan->scale * folded;
    if (plan->tanh_factor != 0) natural_scale = (float)plan->softcap;
    const bool is_empty = state->sum == 0 || isnan(state->sum);
    kept[0] = is_empty ? -INFINITY
                       : fmaf(state->max, natural_scale, flushed(plan, logarithm2(plan, state->sum) * (float)M_LN2));
    scale_output(plan, state, is_empty ? 1 : reciprocal(plan, state->sum));
    for (size_t n = 0; n < plan->geometry.size[CF_VALUE_HEAD]; n++) kept[1 + n] = state->output[n * state->stride];
}

// The lanes of a row take the runs in turn, and then add their sums by a butterfly. Returns the row's lse.
static float total_lse(const cf_attention_plan *plan, const float *kept, size_t runs, size_t stride) {
    // The kernel's 128 threads share 4, 8 or 16 rows, by the head size in whole 32s.
    const size_t head = cf_round_up(plan->geometry.size[CF_HEAD], 32), lanes = head % 128 ? 16 >> (head % 64 != 0) : 32;
    float max = -INFINITY, sums[32] = {0};
    for (size_t run = 0; run < runs; run++) max = fmaxf(max, kept[run * stride]);
    if (max == -INFINITY) return max;
    for (size_t run = 0; run < runs; run++) sums[run % lanes] += natural_power(plan, kept[run * stride] - max);
    for (size_t distance = lanes / 2; distance; distance /= 2)
        for (size_t lane = 0; lane < distance; lane++) sums[lane] += sums[lane + distance];
    return fmaf(logarithm2(plan, sums[0]), (float)M_LN2, max);
}

// O is the sum of the runs' outputs, each times exp(its lse - the row's lse). Returns the row's lse.
static float merge_by_lse(const cf_attention_plan *plan, const float *kept, size_t runs, cf_row_state *state) {
    const size_t width = plan->geometry.size[CF_VALUE_HEAD];
    const float lse = total_lse(plan, kept, runs, 1 + width);
    for (size_t n = 0; n < width; n++) state->output[n * state->stride] = 0;
    for (size_t run = 0; run < runs; run++, kept += 1 + width) {
        const float weight = lse == -INFINITY ? 0 : natural_power(plan, kept[0] - lse);
        for (size_t n = 0; n < width; n++)
            state->output[n * state->stride] =
                flushed(plan, fmaf(weight, kept[1 + n], state->output[n * state->stride]));
    }
    state->sum = lse == -INFINITY ? 0 : 1;
    return lse;
}

static bool merges_by_lse(const cf_attention_plan *plan) {
    return plan->traits & CF_MERGES_BY_LSE && plan->kv_splits > 1;
}

size_t cf_merging_floats(const cf_attention_plan *plan) {
    const size_t width = plan->geometry.size[CF_VALUE_HEAD];
    return merges_by_lse(plan) ? plan->kv_splits * (1 + width) : width;
}

void cf_end_run(const cf_call *call, const cf_batch *batch, size_t row, size_t run, cf_row_state *state,
                cf_row_state *merged) {
    const cf_attention_plan *plan = call->plan;
    const size_t width = plan->geometry.size[CF_VALUE_HEAD];
    if (merges_by_lse(plan)) {
        keep_run(plan, batch, state, merged->output + run * (1 + width));
    } else if (run) {
        cf_merge_states(plan->exp2, merged, state, width);
        state = merged;
    } else if (batch->runs > 1) {
        *merged = (cf_row_state){state->max, state->sum, merged->output, 1};
        for (size_t n = 0; n < width; n++) merged->output[n] = state->output[n * state->stride];
    }
    if (run + 1 < batch->runs) return;
    double base2_max = (double)state->max * batch->exponent_scale - plan->score_offset - plan->weight_offset;
    if (merges_by_lse(plan)) base2_max = merge_by_lse(plan, merged->output, batch->runs, state) * M_LOG2E;
    if (!plan->online) finish(call, batch, row, base2_max, state); // online_attention gives the state as it is.
    cf_write_row(call, batch, row, state);
}

typedef struct {
    const cf_call *call;
    float *scratch;
    size_t floats_per_worker;
} job;

// `scratch` has room for an output, a query, a score for each key, what merging needs, and some cached values.
static void define_row(const cf_call *call, const cf_batch *batch, size_t index, float *scratch) {
    const cf_attention_plan *plan = call->plan;
    const size_t *size = plan->geometry.size;
    float *query = scratch + size[CF_VALUE_HEAD], *scores = query + size[CF_HEAD];
    cf_row_state merged = {.output = scores + plan->most_keys, .stride = 1};
    cf_load_query(call, batch, index, query);
    for (size_t run = 0; run < batch->runs; run++) {
        row_in_work at = {call,
                          batch,
                          index,
                          query,
                          scores,
                          merged.output + cf_merging_floats(plan),
                          .state = {.output = scratch, .stride = 1}};
        cf_begin_run(call, batch, index, run, &at.state);
        at.sums[0] = at.state.sum;
        const cf_range steps = cf_run_steps(batch, run);
        for (size_t step = steps.first; step < steps.end; step++) add_tile(&at, cf_tile_keys(plan, batch, step));
        at.state.sum = cf_total(plan->traits & CF_SUMS_BY_QUAD, at.sums[0], at.sums[1], at.sums[2], at.sums[3]);
        cf_end_run(call, batch, index, run, &at.state, &merged);
    }
}

static void define_rows(void *context, size_t begin, size_t end, size_t worker) {
    const job *work = context;
    for (size_t number = begin; number < end; number++) {
        cf_batch batch;
        cf_range row;
        if (!cf_find_block(work->call, CF_ROWS, 1, number, &batch, &row)) continue;
        // A sample takes whole blocks of rows, as on the fused path.
        const size_t block = row.first - row.first % CF_TILE_COLUMNS;
        if (cf_is_sampled(work->call, batch.first_row + block, CF_MIN(batch.rows - block, (size_t)CF_TILE_COLUMNS)))
            define_row(work->call, &batch, row.first, work->scratch + worker * work->floats_per_worker);
    }
}

bool cf_attention_define(cf_call *call) {
    const cf_attention_plan *plan = call->plan;
    const size_t *size = plan->geometry.size;
    job work = {call, .floats_per_worker = size[CF_VALUE_HEAD] + size[CF_HEAD] + plan->most_keys +
                                           cf_merging_floats(plan) +
                                           cf_staging_bytes(call, CF_TILE_DEPTH) / sizeof(float)};
    work.scratch = cf_alloc(call->arena, cf_worker_count() * work.floats_per_worker, sizeof(float), call->error);
    if (work.scratch) cf_parallel_for(cf_block_count(call, CF_ROWS, 1), 1, define_rows, &work, call->progress);
    return work.scratch;
}
