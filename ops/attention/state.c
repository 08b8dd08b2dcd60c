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
static cf_tolerance merged_tolerance(const cf_call *call, size_t result, size_t index, size_t row) {
    const double max = ((const float *)call->out[MAX]->data)[row];
    double exact = 0, magnitude = 0, allowed = 0;
    for (size_t side = 0; side <= SECOND_STATE; side += SECOND_STATE) {
        const double drop = max - ((const float *)call->in[side + MAX]->data)[row];
        const double x = ((const float *)call->in[side + result]->data)[index];
        if (!isfinite(drop)) continue;
        exact += x * exp2(-drop);
        magnitude += fabs(x) * exp2(-drop);
        allowed += fabs(x) * ((8 + drop) * 0x1p-22 * exp2(-drop) + 0x1p-126) + 0x1p-126;
    }
    const double spread = cf_spread_of(magnitude, 2);
    return (cf_tolerance){exact, allowed, allowed, .typical = allowed / 3, spread, cf_loss_of(exact, spread)};
}

// Where an operand or a maximum is not finite, there is no answer but the op's own.
static bool judge_element(const cf_call *call, const cf_tensor *theirs, size_t result, size_t index,
                          cf_tolerance tolerance, cf_tally *tally) {
    const uint64_t own = cf_get(call->out[result], index);
    const double own_value = cf_to_double(theirs->dtype, own);
    if (!isfinite(tolerance.exact) || isnan(own_value) || !isfinite(tolerance.bound))
        tolerance = (cf_tolerance){own_value};
    const cf_deviation deviation = cf_deviation_of(call, theirs->dtype, cf_get(theirs, index), own, tolerance.exact);
    return cf_note_finding(call, index, cf_tally_add(tally, &tolerance, deviation));
}

static void report(const cf_call *call, const cf_tally *tally) {
    if (call->allowance) call->allowance->reference = cf_format("the exact result");
    cf_tally_report(tally, "use states of moderate size", call->allowance);
}

static bool allow_merge(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    const size_t width = result ? 1 : ((const state_plan *)call->plan)->width, count = call->out[result]->count;
    cf_tally tally = {0};
    if (result == MAX || !cf_call_needs_judge(call, rejected, count)) return true;
    for (size_t i = 0; i < count; i++) {
        const bool has_max = isfinite(((const float *)call->out[MAX]->data)[i / width]);
        const cf_tolerance tolerance = has_max ? merged_tolerance(call, result, i, i / width) : (cf_tolerance){NAN};
        rejected[i] = judge_element(call, candidates[result], result, i, tolerance, &tally);
    }
    report(call, &tally);
    return true;
}

// A division, or a product with an approximate reciprocal: Vulkan allows 2.5 ULP, which 2^-21 covers.
static bool allow_finish(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    const float *output = call->in[0]->data, *sums = call->in[1]->data;
    cf_tally tally = {0};
    if (!cf_call_needs_judge(call, rejected, call->out[0]->count)) return true;
    for (size_t i = 0; i < call->out[0]->count; i++) {
        const double exact = (double)output[i] / sums[i / ((const state_plan *)call->plan)->width];
        const double allowed = 0x1p-21 * fabs(exact) + 0x1p-126;
        const cf_tolerance tolerance = {
            exact, allowed, allowed, .typical = allowed / 2, fabs(exact), cf_loss_of(exact, 0)};
        rejected[i] = judge_element(call, candidates[0], 0, i, tolerance, &tally);
    }
    report(call, &tally);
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
