// `allowed` for lse, and for online attention's max and sum: the worst error of a row's weights and of their sum.
#include "interp/numbers/real.h"
#include "ops/attention/reference.h"

static double query_at(const cf_call *call, size_t start, size_t i) {
    const cf_geometry *geometry = &((const cf_attention_plan *)call->plan)->geometry;
    return cf_to_double(call->in[CF_QUERY]->dtype,
                        cf_get(call->in[CF_QUERY], start + cf_offset(geometry, CF_HEAD, CF_QUERY, i)));
}

// The largest sum of |q * k| over a key that can carry weight: what the error of a score is relative to.
// The search stops at `enough`, and does not begin if even keys of the largest size could not reach it.
static double largest_score_magnitude(const cf_call *call, const cf_batch *batch, size_t row, double lse,
                                      double largest_key, double enough) {
    const cf_attention_plan *plan = call->plan;
    const cf_tensor *query = call->in[CF_QUERY];
    const size_t start = cf_row_offset(plan, CF_QUERY, batch->index, row);
    const cf_range visible = cf_visible_keys(plan, batch, row);
    double largest = 0, reach = 0;
    for (size_t i = 0; i < plan->geometry.size[CF_HEAD]; i++)
        reach += fabs(query_at(call, start, i) * plan->scale) * largest_key;
    for (size_t key = visible.first; key < visible.end && largest < enough && !(reach < enough); key++) {
        double sum = 0;
        for (size_t i = 0; i < plan->geometry.size[CF_HEAD]; i++)
            sum += fabs(query_at(call, start, i) * cf_to_double(query->dtype, cf_matrix_get(batch->key, key, i)));
        sum *= fabs(plan->scale);
        float bias = 0;
        if (call->in[CF_MASK]) cf_apply_mask(call, batch->index, row, (cf_range){key, key + 1}, &bias, 1);
        // A key that lies 64 below the total has a weight under 2^-92.
        if (isfinite(sum) && sum + bias / plan->mask_scale > fmin(lse, 0) - 64) largest = fmax(largest, sum);
    }
    return largest;
}

// In natural units of a score.
static double statistic_at(const cf_attention_plan *plan, const cf_tensor *tensor, size_t result, size_t at) {
    const double x = ((const float *)tensor->data)[at];
    if (!plan->online) return x;
    return result == 1 ? x * M_LN2 : log(x);
}

// The recipe's NaN may be an artefact, as of a NaN in a hidden key. This gives a row's lse without one. `block` is NULL
// until it is first needed.
static bool exact_lse(cf_call *call, cf_reference **block, size_t batch, size_t row, double *out) {
    const size_t rows = ((const cf_attention_plan *)call->plan)->geometry.size[CF_ROWS], lane = row % CF_SUM_LANES;
    if (!*block) {
        void *memory = cf_alloc_buffer(call->arena, cf_reference_bytes(call), call->where, call->error);
        if (!memory) return false;
        *block = cf_reference_place(call, memory);
        (*block)->scaling.nominal = 1;
    }
    cf_reference *at = *block;
    if (!at->row_count || at->batch.index != batch || at->first_row != row - lane) {
        cf_reference_select(at, batch * cf_ceil_div(rows, CF_SUM_LANES) + row / CF_SUM_LANES);
        cf_reference_score(at);
        cf_reference_sum(at);
    }
    *out = at->rows[lane].max * M_LN2 + log(at->rows[lane].sum);
    return true;
}

bool cf_attention_allow_statistic(cf_call *call, const cf_tensor *const candidates[], size_t result,
                                  uint8_t *rejected) {
    const cf_attention_plan *plan = call->plan;
    const size_t *size = plan->geometry.size;
    const cf_dtype dtype = call->in[CF_QUERY]->dtype, scores = call->declared.score_dtype;
    cf_sum_model model = cf_sum_model_of(call, &plan->unit);
    model.partial_unit = model.narrow_unit = 0; // Those concern the output alone.
    const double unit = cf_roundoff(dtype);
    // Scaling the query rounds both the scale and the product to the inputs' dtype. A sum moves with its maximum too.
    const double score_error = (double)result * (cf_sum_error(&model, size[CF_HEAD]) + model.factor_error +
                                                 (plan->traits & CF_SCALES_QUERY && !cf_is_fp8(dtype) ? 2 * unit : 0) +
                                                 (scores ? 2 * cf_roundoff(scores) : 0));
    double largest_key = -1;
    cf_reference *block = NULL;
    cf_signal artefacts = {0};
    for (size_t i = 0; i < call->out[result]->count; i++) {
        const size_t row = i % size[CF_ROWS], number = i / size[CF_ROWS];
        const size_t at = cf_row_offset(plan, result == 1 ? CF_ROW_MAX : CF_ROW_SUM, number, row);
        double ours = statistic_at(plan, call->out[result], result, at);
        const double theirs = statistic_at(plan, candidates[result], result, at);
        double top = statistic_at(plan, call->out[1], 1, cf_row_offset(plan, CF_ROW_MAX, number, row));
        // Beside an output, a NaN that both have is left to the output's judge.
        if (isnan(ours) && !plan->online && (rejected[at] || !candidates[0])) {
            if (!exact_lse(call, &block, number, row, &ours)) return false;
            if (isnan(theirs)) cf_signal_add(&artefacts, ours, INFINITY, 0);
            top = ours;
        }
        if (!rejected[at]) continue;
        const cf_batch batch = cf_batch_of(call, number);
        if (!isfinite(ours) || !isfinite(theirs)) {
            // An empty row's lse is +Inf in FlashAttention, and its maximum may be -Inf.
            rejected[at] = !(ours < -0x1p120 && (theirs == -INFINITY || (theirs == INFINITY && !plan->online)));
            continue;
        }
        // The weights' rounding, a fast exp, their sum, and a few f32 roundings of the result itself.
        const double slack = unit + 0x1p-13 + cf_sum_tolerance(&model, batch.keys, 1, 1).noise + 0x1p-21 * fabs(top);
        const double error = fabs(ours - theirs);
        const double needed = (error - slack) / score_error;
        if (error > slack && largest_key < 0) largest_key = cf_largest_magnitude(call->in[CF_KEY]);
        rejected[at] = error > slack && largest_score_magnitude(call, &batch, row, top, largest_key, needed) < needed;
    }
    cf_signal_report(&artefacts, "put finite numbers in the hidden keys", call->allowance);
    return true;
}
