// The regions, ALiBi and the masks: the steps between a row's products and its maximum.
#include "interp/numbers/mufu.h"
#include "ops/attention/attention.h"

typedef struct {
    cf_run_argument arguments[CF_VARIABLES];
    uint32_t values[CF_VARIABLES], keys[CF_RUN_LENGTH];
} indices;

static uint32_t index_bits(cf_dtype dtype, size_t index) {
    return dtype == CF_F32 ? cf_f32_bits((float)(int32_t)index) : (uint32_t)index;
}

// For at most CF_RUN_LENGTH keys.
static void find_indices(const cf_attention_plan *plan, const cf_batch *batch, size_t row, cf_range keys,
                         cf_dtype dtype, indices *out) {
    const size_t values[CF_VARIABLES] = {[CF_BATCH_INDEX] = batch->sequence,
                                         [CF_HEAD_INDEX] = cf_head_of(plan, batch, row),
                                         [CF_QUERY_INDEX] = row % batch->queries,
                                         [CF_QUERY_COUNT] = batch->queries,
                                         [CF_KEY_COUNT] = batch->keys};
    for (size_t i = 0; i < CF_VARIABLES; i++) {
        out->values[i] = index_bits(dtype, values[i]);
        out->arguments[i] = (cf_run_argument){&out->values[i], .broadcast = true};
    }
    for (size_t key = keys.first; key < keys.end; key++) out->keys[key - keys.first] = index_bits(dtype, key);
    out->arguments[CF_KEY_INDEX] = (cf_run_argument){out->keys};
}

void cf_apply_regions(const cf_call *call, const cf_batch *batch, size_t row, size_t first_key, float *scores,
                      size_t count) {
    const cf_attention_plan *plan = call->plan;
    for (const cf_expression *region = plan->regions; region < plan->regions + plan->region_count; region++) {
        if (region != plan->user_region || !cf_regions_read_indices(plan)) {
            cf_expression_run(call->isa, region, &(cf_run_argument){scores}, count, scores);
            continue;
        }
        for (size_t first = 0; first < count; first += CF_RUN_LENGTH) {
            const size_t length = CF_MIN(count - first, (size_t)CF_RUN_LENGTH);
            indices at;
            find_indices(plan, batch, row, (cf_range){first_key + first, first_key + first + length}, CF_F32, &at);
            at.arguments[CF_SCORE] = (cf_run_argument){scores + first};
            cf_expression_run(call->isa, region, at.arguments, length, scores + first);
        }
    }
}

void cf_adjust_scores(const cf_call *call, const cf_batch *batch, size_t row, size_t first_key, float *scores,
                      size_t count) {
    const float factor = ((const cf_attention_plan *)call->plan)->tanh_factor;
    if (factor == 0) cf_apply_regions(call, batch, row, first_key, scores, count);
    for (size_t j = 0; factor != 0 && j < count; j++) scores[j] = cf_nvidia_tanh(scores[j] * factor);
}

static void apply_alibi(const cf_call *call, const cf_batch *batch, size_t row, cf_range keys, float unit,
                        float *scores) {
    const bool by_key = ((const cf_attention_plan *)call->plan)->alibi_by_key;
    const float slope = cf_head_value(call, CF_ALIBI_SLOPES, batch, row);
    const int32_t diagonal = (int32_t)(row % batch->queries + batch->keys - batch->queries);
    for (size_t j = 0; j < keys.end - keys.first; j++) {
        const int32_t key = (int32_t)(keys.first + j);
        scores[j] += slope * (float)(by_key ? key : -__builtin_abs(diagonal - key)) * unit;
    }
}

// The bias is at most the slope times the longer length. Kernels round it, its sum, and its product with a scale or
// two.
double cf_alibi_error(const cf_call *call, const cf_batch *batch, size_t row) {
    if (!cf_input(call, CF_ALIBI_SLOPES)) return 0;
    return 4 * 0x1p-24 * fabsf(cf_head_value(call, CF_ALIBI_SLOPES, batch, row)) *
           (double)CF_MAX(batch->keys, batch->queries);
}

static void apply_mask_operand(const cf_call *call, const cf_batch *batch, size_t row, cf_range keys, float unit,
                               float *scores) {
    const cf_attention_plan *plan = call->plan;
    const cf_tensor *mask = cf_input(call, CF_MASK);
    const size_t start = cf_row_offset(plan, CF_MASK, batch, row);
    for (size_t key = keys.first; key < keys.end; key++, scores++) {
        const uint64_t bits = cf_get(mask, start + cf_offset(&plan->geometry, CF_KEYS, CF_MASK, key));
        if (cf_is_float(mask->dtype))
            *scores += (float)cf_to_double(mask->dtype, bits) * unit;
        else
            *scores = cf_mask_score(plan, *scores, bits & 1);
    }
}

static void apply_mask_region(const cf_call *call, const cf_batch *batch, size_t row, cf_range keys, float *scores) {
    cf_attention_plan *plan = call->plan;
    for (size_t first = keys.first; first < keys.end; first += CF_RUN_LENGTH, scores += CF_RUN_LENGTH) {
        const size_t count = CF_MIN(keys.end - first, (size_t)CF_RUN_LENGTH);
        uint8_t visible[CF_RUN_LENGTH] = {0};
        indices at;
        find_indices(plan, batch, row, (cf_range){first, first + count}, CF_I32, &at);
        if (cf_expression_run(call->isa, &plan->mask_region, at.arguments + CF_BATCH_INDEX, count, visible) < count)
            plan->mask_region_faulted = true;
        for (size_t j = 0; j < count; j++) scores[j] = cf_mask_score(plan, scores[j], visible[j]);
    }
}

void cf_apply_masks(const cf_call *call, const cf_batch *batch, size_t row, cf_range keys, float unit, float *scores) {
    if (cf_input(call, CF_ALIBI_SLOPES)) apply_alibi(call, batch, row, keys, unit, scores);
    if (cf_input(call, CF_MASK)) apply_mask_operand(call, batch, row, keys, unit, scores);
    if (((const cf_attention_plan *)call->plan)->mask_region.terms) apply_mask_region(call, batch, row, keys, scores);
}
