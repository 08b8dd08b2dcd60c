// `allowed` for lse, and for online attention's max and sum: the worst error of a row's weights and of their sum.
#include "interp/numbers/real.h"
#include "ops/attention/row_judge.h"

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
    const double scale = fabs(plan->scale * batch->scales[CF_QUERY] * batch->scales[CF_KEY]);
    const size_t start = cf_row_offset(plan, CF_QUERY, batch, row);
    const cf_range visible = cf_visible_keys(plan, batch, row);
    double largest = 0, reach = 0;
    for (size_t i = 0; i < plan->geometry.size[CF_HEAD]; i++)
        reach += fabs(query_at(call, start, i)) * scale * largest_key;
    for (size_t key = visible.first; key < visible.end && largest < enough && !(reach < enough); key++) {
        const cf_matrix cached = cf_cached(call, batch, CF_KEY, (cf_range){key, key + 1}, NULL);
        double sum = 0;
        for (size_t i = 0; i < plan->geometry.size[CF_HEAD]; i++)
            sum += fabs(query_at(call, start, i) * cf_to_double(cached.dtype, cf_matrix_get(cached, 0, i)));
        sum *= scale;
        float bias = 0;
        cf_apply_masks(call, batch, row, (cf_range){key, key + 1}, 1, &bias);
        // A key that lies 64 below the total has a weight under 2^-92.
        if (isfinite(sum) && sum + bias > fmin(lse, 0) - 64) largest = fmax(largest, sum);
    }
    return largest;
}

// In natural units of a score.
static double statistic_at(const cf_attention_plan *plan, const cf_tensor *tensor, size_t result, size_t at) {
    const double x = ((const float *)tensor->data)[at];
    if (!plan->online) return x;
    return result == 1 ? x * M_LN2 : log(x);
}

typedef struct {
    cf_call *call;
    const cf_tensor *const *candidates;
    size_t result;
    uint8_t *rejected;
    cf_sum_model model;
    double score_error;  // Relative to the sum of the products' magnitudes.
    double largest_key;  // Negative until it is needed.
    cf_reference *block; // NULL until it is needed.
    size_t block_number; // That it holds.
    cf_signal artefacts;
} judge;

// The recipe's NaN may be an artefact, as of a NaN in a hidden key. This gives a row's lse without one.
static bool exact_lse(judge *work, size_t number, size_t lane, double *out) {
    cf_call *call = work->call;
    if (!work->block) {
        void *memory = cf_alloc_buffer(call->arena, cf_reference_bytes(call), call->where, call->error);
        if (!memory) return false;
        work->block = cf_reference_place(call, memory);
        work->block->scaling.nominal = 1;
    }
    if (!work->block->row_count || work->block_number != number) {
        cf_reference_select(work->block, work->block_number = number);
        cf_reference_score(work->block);
        cf_reference_sum(work->block);
    }
    *out = work->block->rows[lane].max * M_LN2 + log(work->block->rows[lane].sum);
    return true;
}

static bool judge_row(judge *work, size_t number, const cf_batch *batch, size_t row) {
    const cf_call *call = work->call;
    const cf_attention_plan *plan = call->plan;
    const size_t result = work->result, at = cf_row_offset(plan, result == 1 ? CF_ROW_MAX : CF_ROW_SUM, batch, row);
    double ours = statistic_at(plan, call->out[result], result, at);
    const double theirs = statistic_at(plan, work->candidates[result], result, at);
    double top = statistic_at(plan, call->out[1], 1, cf_row_offset(plan, CF_ROW_MAX, batch, row));
    // Beside an output, a NaN that both have is left to the output's judge.
    if (isnan(ours) && !plan->online && (work->rejected[at] || !work->candidates[0])) {
        if (!exact_lse(work, number, row % CF_SUM_LANES, &ours)) return false;
        if (isnan(theirs)) cf_signal_add(&work->artefacts, ours, INFINITY, 0);
        top = ours;
    }
    if (!work->rejected[at]) return true;
    if (!isfinite(ours) || !isfinite(theirs)) {
        // An empty row's lse is +Inf in FlashAttention, and its maximum may be -Inf.
        work->rejected[at] = !(ours < -0x1p120 && (theirs == -INFINITY || (theirs == INFINITY && !plan->online)));
        return true;
    }
    // The weights' rounding, a fast exp, their sum, and a few f32 roundings of the result itself.
    const double slack = cf_roundoff(plan->coarsest) + 0x1p-13 +
                         cf_sum_tolerance(&work->model, batch->keys, 1, 1).noise + 0x1p-21 * fabs(top) +
                         cf_alibi_error(call, batch, row);
    const double error = fabs(ours - theirs), needed = (error - slack) / work->score_error;
    if (error > slack && work->largest_key < 0) work->largest_key = cf_largest_cached(call, CF_KEY);
    work->rejected[at] =
        error > slack && largest_score_magnitude(call, batch, row, top, work->largest_key, needed) < needed;
    return true;
}

// How often the factors of a score may be rounded to the coarsest dtype. Scaling the query rounds both the scale and
// the product.
static double factor_roundings(const cf_call *call) {
    const cf_attention_plan *plan = call->plan;
    if (cf_is_fp8(plan->coarsest)) return 0;
    const bool rounds_query = plan->traits & CF_SCALES_QUERY || plan->coarsest != call->in[CF_QUERY]->dtype;
    return 2 * rounds_query + (cf_input(call, CF_KEY_SCALE) != NULL);
}

bool cf_attention_allow_statistic(cf_call *call, const cf_tensor *const candidates[], size_t result,
                                  uint8_t *rejected) {
    const cf_attention_plan *plan = call->plan;
    const cf_dtype scores = call->declared.score_dtype;
    judge work = {call, candidates, result, rejected, cf_sum_model_of(call, &plan->unit), .largest_key = -1};
    work.model.partial_unit = work.model.narrow_unit = 0; // Those concern the output alone.
    // A sum moves with its maximum too.
    work.score_error = (double)result *
                       (cf_sum_error(&work.model, plan->geometry.size[CF_HEAD]) + work.model.factor_error +
                        factor_roundings(call) * cf_roundoff(plan->coarsest) + (scores ? 2 * cf_roundoff(scores) : 0));
    for (size_t number = 0, count = cf_reference_blocks(call); number < count; number++) {
        cf_batch batch;
        cf_range rows;
        if (!cf_find_block(call, CF_ROWS, CF_SUM_LANES, number, &batch, &rows)) continue;
        for (size_t row = rows.first; row < rows.end; row++)
            if (!judge_row(&work, number, &batch, row)) return false;
    }
    cf_signal_report(&work.artefacts, "put finite numbers in the hidden keys", call->allowance);
    return true;
}
