// No recipe fixes the bits of `lse`, so it is judged by the worst error of a row's weights and of their sum.
#include "interp/real.h"
#include "ops/attention/attention.h"

// The relative error of n f32 additions in any order, by units that may truncate.
static double sum_error(size_t n) { return ((double)n + 8) * 0x1p-22; }

// The largest sum of |q * k| over a key that can carry weight: what the error of a score is relative to.
static double largest_score_magnitude(const cf_call *call, const cf_batch *batch, size_t row, double lse) {
    const cf_attention_plan *plan = call->plan;
    const cf_tensor *query = call->in[CF_QUERY];
    const size_t start = cf_row_offset(plan, CF_QUERY, batch->index, row);
    const cf_range visible = cf_visible_keys(plan, batch, row);
    double largest = 0;
    for (size_t key = visible.first; key < visible.end; key++) {
        double sum = 0;
        for (size_t i = 0; i < plan->geometry.size[CF_HEAD]; i++)
            sum += fabs(
                cf_to_double(query->dtype, cf_get(query, start + cf_offset(&plan->geometry, CF_HEAD, CF_QUERY, i))) *
                cf_to_double(query->dtype, cf_matrix_get(batch->key, key, i)));
        sum *= fabs(plan->scale);
        float bias = 0;
        if (call->in[CF_MASK]) cf_apply_mask(call, batch->index, row, (cf_range){key, key + 1}, &bias, 1);
        if (isfinite(sum) && sum + bias / plan->mask_scale > fmin(lse, 0) - 64) largest = fmax(largest, sum);
    }
    return largest;
}

bool cf_attention_allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    if (result == 0) return cf_allow_only_equal(call, candidates, result, rejected);
    const cf_attention_plan *plan = call->plan;
    const size_t *size = plan->geometry.size;
    const cf_dtype dtype = call->in[CF_QUERY]->dtype;
    const double unit = cf_pow2(-cf_dtypes[dtype].fraction_bits - 1);
    // Scaling the query rounds both the scale and the product to the inputs' dtype.
    const double score_error =
        sum_error(size[CF_HEAD]) + (plan->softmax.recipe.scales_query && cf_size(dtype) > 1 ? 2 * unit : 0);
    for (size_t i = 0; i < call->out[1]->count; i++) {
        const size_t row = i % size[CF_ROWS], at = cf_row_offset(plan, CF_ROW_MAX, i / size[CF_ROWS], row);
        if (!rejected[at]) continue;
        const cf_batch batch = cf_batch_of(call, i / size[CF_ROWS]);
        const double ours = ((const float *)call->out[1]->data)[at], theirs = ((const float *)candidates[1]->data)[at];
        if (!isfinite(ours) || !isfinite(theirs)) {
            rejected[at] = !(ours == -INFINITY && theirs == INFINITY); // FlashAttention marks an empty row with +Inf.
            continue;
        }
        const double slack = unit + 0x1p-13 + sum_error(batch.keys) + 0x1p-21 * fabs(ours), error = fabs(ours - theirs);
        rejected[at] = error > slack && error > slack + score_error * largest_score_magnitude(call, &batch, row, ours);
    }
    return true;
}
