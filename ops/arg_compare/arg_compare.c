// arg_compare: the verifier, and the judge of ties.
#include "ops/arg_compare/arg_compare.h"

#include "interp/numbers/real.h"
#include "ops/arg_compare/ops.h"
#include "ops/judging/axis.h"

// The bits of a preset's number.
enum { PREFERS_LOW = 1, NAN_WINS = 2 };
static const char *const presets[][2] = {
    {"max", "candidate > best || (isnan(best) && !isnan(candidate))"},
    {"min", "candidate < best || (isnan(best) && !isnan(candidate))"},
    {"numpy_max", "candidate > best || (isnan(candidate) && !isnan(best))"},
    {"numpy_min", "candidate < best || (isnan(candidate) && !isnan(best))"},
    {NULL},
};

static bool check_inits(cf_call *call, const cf_shape *shape) {
    const cf_tensor *values = call->in[CF_VALUES], *init_value = call->in[CF_INIT_VALUE],
                    *init_index = call->in[CF_INIT_INDEX];
    if (!init_value && !init_index) return true;
    if (!init_value || !init_index)
        return cf_fail_operand(call, init_value ? CF_INIT_VALUE : CF_INIT_INDEX,
                               "give both 'init_value' and 'init_index', or neither");
    if (init_value->dtype != values->dtype)
        return cf_fail_operand(call, CF_INIT_VALUE, "'init_value' is %s, but 'values' is %s",
                               cf_dtype_name(init_value->dtype), cf_dtype_name(values->dtype));
    if (!cf_is_integer(init_index->dtype))
        return cf_fail_operand(call, CF_INIT_INDEX, "'init_index' must be an integer, not %s",
                               cf_dtype_name(init_index->dtype));
    for (size_t operand = CF_INIT_VALUE; operand <= CF_INIT_INDEX; operand++)
        if (!cf_shape_equal(&call->in[operand]->shape, shape))
            return cf_fail_operand(call, operand, "'%s' is %s, but 'values' %s without its reduced axis is %s",
                                   call->op->operands[operand], cf_shape_text(&call->in[operand]->shape).text,
                                   cf_shape_text(&values->shape).text, cf_shape_text(shape).text);
    return true;
}

static bool check_indices(cf_call *call) {
    const cf_tensor *values = call->in[CF_VALUES], *indices = call->in[CF_EXPLICIT_INDICES],
                    *init = call->in[CF_INIT_INDEX];
    if (!indices)
        return cf_attribute_int(call, "index_base", INT64_MIN, INT64_MAX, &((cf_arg_plan *)call->plan)->index_base);
    if (!cf_shape_equal(&indices->shape, &values->shape))
        return cf_fail_operand(call, CF_EXPLICIT_INDICES, "'indices' is %s, but 'values' is %s",
                               cf_shape_text(&indices->shape).text, cf_shape_text(&values->shape).text);
    if (!cf_is_integer(indices->dtype))
        return cf_fail_operand(call, CF_EXPLICIT_INDICES, "'indices' must be integers, not %s",
                               cf_dtype_name(indices->dtype));
    if (init && init->dtype != indices->dtype)
        return cf_fail_operand(call, CF_EXPLICIT_INDICES, "'indices' is %s, but 'init_index' is %s",
                               cf_dtype_name(indices->dtype), cf_dtype_name(init->dtype));
    return !cf_attribute(call, "index_base") ||
           cf_fail_attribute(call, "index_base", "index_base cannot be given with explicit 'indices'");
}

static bool prepare(cf_call *call) {
    static const char *const variables[] = {"candidate", "best", NULL};
    cf_arg_plan *plan = call->plan;
    const cf_tensor *values = call->in[CF_VALUES], *init = call->in[CF_INIT_VALUE];
    const size_t rank = values->shape.rank;
    size_t axis = rank ? rank - 1 : 0;
    if (!cf_attribute_axis(call, "dimension", rank, &axis)) return false;
    cf_shape shape = cf_shape_slice(&values->shape, 0, axis);
    for (size_t i = axis + 1; i < rank; i++) cf_shape_append(&shape, values->shape.extent[i]);
    plan->outer = cf_shape_span(&values->shape, 0, axis);
    plan->length = values->shape.extent[axis];
    plan->inner = cf_shape_span(&values->shape, axis + 1, rank);
    int preset;
    if (!check_inits(call, &shape) || !check_indices(call) ||
        !cf_attribute_region(call, &(cf_region_type){"comparator", variables, values->dtype, CF_BOOL, presets}, "max",
                             &plan->comparator, &preset))
        return false;
    if (!plan->length && !init)
        return cf_fail_operand(call, CF_VALUES,
                               "axis %zu of 'values' is empty, so 'init_value' and 'init_index' are needed", axis);
    plan->is_preset = preset >= 0;
    plan->prefers_low = preset & PREFERS_LOW;
    plan->nan_wins = preset & NAN_WINS;
    const cf_tensor *typed = call->in[init ? CF_INIT_INDEX : CF_EXPLICIT_INDICES];
    call->out[0]->loose_nans = values->loose_nans || (init && init->loose_nans);
    return cf_call_result(call, 0, values->dtype, &shape) &&
           cf_call_result(call, 1, typed ? typed->dtype : CF_I32, &shape);
}

uint64_t cf_arg_value(const cf_call *call, size_t output, size_t position) {
    if (position == CF_FROM_INIT) return cf_get(call->in[CF_INIT_VALUE], output);
    return cf_get(call->in[CF_VALUES], cf_arg_element(call->plan, output, position));
}

uint64_t cf_arg_index(const cf_call *call, size_t output, size_t position) {
    const cf_arg_plan *plan = call->plan;
    if (position == CF_FROM_INIT) return cf_get(call->in[CF_INIT_INDEX], output);
    if (call->in[CF_EXPLICIT_INDICES])
        return cf_get(call->in[CF_EXPLICIT_INDICES], cf_arg_element(plan, output, position));
    return ((uint64_t)plan->index_base + position) & cf_all_bits(call->out[1]->dtype);
}

static bool beats(const cf_arg_plan *plan, uint64_t candidate, uint64_t best) {
    uint64_t wins;
    return !cf_expression_evaluate(&plan->comparator, (const uint64_t[]){candidate, best}, &wins) && wins;
}

// Positions run from the init, if there is one, which wraps round to 0.
static size_t first_position(const cf_call *call) { return call->in[CF_INIT_VALUE] ? CF_FROM_INIT : 0; }

static bool unbeaten(const cf_call *call, size_t output, uint64_t value) {
    const cf_arg_plan *plan = call->plan;
    for (size_t position = first_position(call); position != plan->length; position++) {
        const uint64_t other = cf_arg_value(call, output, position);
        if (beats(plan, other, value) && !beats(plan, value, other)) return false;
    }
    return true;
}

static bool is_named(const cf_call *call, const cf_tensor *const candidates[], size_t output, uint64_t value,
                     uint64_t index) {
    const cf_tensor *values = candidates[0];
    if (candidates[1] && cf_get(candidates[1], output) != index) return false;
    if (!values || cf_get(values, output) == value) return true;
    return (values->loose_nans || call->out[0]->loose_nans) && cf_is_nan(values->dtype, value) &&
           cf_is_nan(values->dtype, cf_get(values, output));
}

// Any element that no other strictly beats may win, and the value must then be that element's.
static bool allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    const cf_arg_plan *plan = call->plan;
    for (size_t output = 0; output < call->out[0]->count; output++) {
        if (!rejected[output]) continue;
        uint64_t beaten = 0;
        bool tried = false;
        for (size_t position = first_position(call); rejected[output] && position != plan->length; position++) {
            const uint64_t value = cf_arg_value(call, output, position);
            if ((tried && value == beaten) ||
                !is_named(call, candidates, output, value, cf_arg_index(call, output, position)))
                continue;
            rejected[output] = !unbeaten(call, output, value);
            beaten = value;
            tried = true;
        }
    }
    return true;
}

static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    const size_t searched = (size_t)cf_call_setting(call, "dimension")->integer;
    if (role != CF_VALUES && role != CF_EXPLICIT_INDICES && axis >= searched) axis++;
    return axis == searched ? cf_format("candidates") : cf_row_axis_name(call->in[CF_VALUES]->shape.rank, axis);
}

const cf_op cf_op_arg_compare = {
    .name = "arg_compare",
    .summary = "the best value along an axis, and its index",
    .operands = {"values", "indices", "init_value", "init_index"},
    .optional_operands = 1 << CF_EXPLICIT_INDICES | 1 << CF_INIT_VALUE | 1 << CF_INIT_INDEX,
    .results = {"value", "index"},
    .operand_aliases = {[CF_EXPLICIT_INDICES] = "index idx"},
    .result_aliases = {"v max min", "idx argmax argmin"},
    .may_race = true,
    .attributes = {"dimension", "index_base", "comparator"},
    .plan_size = sizeof(cf_arg_plan),
    .prepare = prepare,
    .run = cf_arg_compare_run,
    .allow = allow,
    .name_axis = name_axis,
};
