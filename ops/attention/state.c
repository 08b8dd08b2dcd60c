// attention_merge and attention_finish: the ops on online attention's state.
#include "interp/numbers/conversion.h"
#include "ops/attention/attention.h"
#include "ops/attention/ops.h"
#include "ops/judging/tally.h"

// The tensors of a state, in order. A merge takes two.
enum { OUTPUT, MAX, SUM, SECOND_STATE };

typedef struct {
    size_t width;
    cf_exp2_kind exp2;
    bool empty_row_is_zero;
} state_plan;

// All operands are f32. The second has the leading axes of the first, and each later one the shape of one of these.
static bool check_state(cf_call *call, unsigned outputs) {
    const cf_shape *output = &call->in[0]->shape, *rows = &call->in[1]->shape;
    const cf_shape leading = cf_shape_slice(output, 0, CF_MIN(rows->rank, output->rank));
    for (size_t i = 0; call->op->operands[i]; i++) {
        const cf_shape *shape = outputs >> i & 1 ? output : &leading;
        if (call->in[i]->permuted_state)
            return cf_fail_operand(
                call, i, "%s needs a state whose output map starts with the axes of max and sum, in their order",
                call->op->name);
        if (call->in[i]->dtype != CF_F32 || !cf_shape_equal(&call->in[i]->shape, shape))
            return cf_fail_operand(call, i, "'%s' must be f32 %s, not %s", call->op->operands[i],
                                   cf_shape_text(shape).text, cf_tensor_text(call->in[i]).text);
    }
    ((state_plan *)call->plan)->width = cf_shape_span(output, rows->rank, output->rank);
    for (size_t i = 0; call->op->results[i]; i++) call->out[i]->loose_nans = true;
    return true;
}

static bool prepare_merge(cf_call *call) {
    if (!check_state(call, 1 << OUTPUT | 1 << (SECOND_STATE + OUTPUT)) ||
        !cf_read_exp2(call, false, &((state_plan *)call->plan)->exp2))
        return false;
    for (size_t i = 0; i < 3; i++)
        if (!cf_call_result(call, i, CF_F32, &call->in[i]->shape)) return false;
    return true;
}

static cf_row_state state_at(const cf_tensor *const tensors[3], size_t row, size_t width) {
    return (cf_row_state){((float *)tensors[1]->data)[row], ((float *)tensors[2]->data)[row],
                          cf_element(tensors[0], row * width), 1};
}

static bool run_merge(cf_call *call) {
    const state_plan *plan = call->plan;
    for (size_t row = 0; row < call->in[1]->count; row++) {
        cf_row_state merged = state_at(call->in, row, plan->width);
        const cf_row_state other = state_at(call->in + SECOND_STATE, row, plan->width);
        merged.output = memcpy(cf_element(call->out[0], row * plan->width), merged.output, plan->width * sizeof(float));
        cf_merge_states(plan->exp2, &merged, &other, plan->width);
        for (size_t i = 0; i < plan->width; i++) merged.output[i] = cf_canonical(call, merged.output[i]);
        ((float *)call->out[1]->data)[row] = cf_canonical(call, merged.max);
        ((float *)call->out[2]->data)[row] = cf_canonical(call, merged.sum);
    }
    return true;
}

// Any exp2 of f32 accuracy, fused or not. The maximum is exact. A side's weight may be off by 8 steps of 2^-22 for
// exp2, the product and the sum, and by `drop` more for the rounding of its argument. Each product may be flushed.
static bool allow_merge(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    const size_t width = result ? 1 : ((const state_plan *)call->plan)->width;
    for (size_t i = 0; result != MAX && i < call->out[result]->count; i++) {
        if (!rejected[i]) continue;
        const double max = ((const float *)call->out[1]->data)[i / width];
        double allowed = 0;
        for (size_t side = 0; side <= SECOND_STATE; side += SECOND_STATE) {
            const double drop = max - ((const float *)call->in[side + MAX]->data)[i / width];
            const double size = fabsf(((const float *)call->in[side + result]->data)[i]);
            if (isfinite(drop)) allowed += size * ((8 + drop) * 0x1p-22 * exp2(-drop) + 0x1p-126) + 0x1p-126;
        }
        const double own = ((const float *)call->out[result]->data)[i];
        rejected[i] = !(isfinite(own) && fabs(((const float *)candidates[result]->data)[i] - own) <= allowed);
    }
    return true;
}

// A division, or a product with an approximate reciprocal: Vulkan allows 2.5 ULP, which 2^-21 covers.
static bool allow_finish(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    const float *output = call->in[0]->data, *sums = call->in[1]->data;
    for (size_t i = 0; i < call->out[0]->count; i++) {
        if (!rejected[i]) continue;
        const double exact = (double)output[i] / sums[i / ((const state_plan *)call->plan)->width];
        const double gap =
            cf_rounding_gap(call->out[0]->dtype, cf_get(candidates[0], i), exact, call->declared.truncates);
        rejected[i] = !(isfinite(exact) && gap <= 0x1p-21 * fabs(exact) + 0x1p-126);
    }
    return true;
}

static bool prepare_finish(cf_call *call) {
    cf_dtype dtype = CF_F32;
    return check_state(call, 1 << OUTPUT) &&
           cf_read_empty_row(call, false, &((state_plan *)call->plan)->empty_row_is_zero) &&
           cf_read_out_dtype(call, &dtype) && cf_call_result(call, 0, dtype, &call->in[0]->shape);
}

static bool run_finish(cf_call *call) {
    const state_plan *plan = call->plan;
    const cf_tensor *result = call->out[0];
    const cf_conversion conversion = {CF_F32, result->dtype, .nan = cf_target_nan(call->target, result->dtype)};
    const float *output = call->in[0]->data, *sums = call->in[1]->data;
    for (size_t i = 0; i < result->count; i++) {
        const float sum = sums[i / plan->width];
        const float value = (sum == 0 && plan->empty_row_is_zero ? 1 : 1 / sum) * output[i];
        cf_set(result, i, cf_convert_one(&conversion, cf_f32_bits(cf_canonical(call, value))));
    }
    return true;
}

static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    return cf_format("%s on axis %zu", axis < call->in[1]->shape.rank ? "queries" : "columns", axis);
}

const cf_op cf_op_attention_merge = {
    .name = "attention_merge",
    .summary = "joins two states of online attention",
    .operands = {"output_a", "max_a", "sum_a", "output_b", "max_b", "sum_b"},
    .results = {"output", "max", "sum"},
    .attributes = {"exp2"},
    .plan_size = sizeof(state_plan),
    .prepare = prepare_merge,
    .run = run_merge,
    .allow = allow_merge,
    .name_axis = name_axis,
};

const cf_op cf_op_attention_finish = {
    .name = "attention_finish",
    .summary = "divides online attention's output by its sum",
    .operands = {"output", "sum"},
    .results = {"result"},
    .attributes = {"out_dtype", "empty_row"},
    .plan_size = sizeof(state_plan),
    .prepare = prepare_finish,
    .run = run_finish,
    .allow = allow_finish,
    .name_axis = name_axis,
};
