// scatter, map_scatter, arg_compare and the lane ops.
#include "conformance/runners/device/device.h"
#include "ops/arg_compare/arg_compare.h"
#include "ops/lanes/lanes.h"
#include "ops/orders/combiner.h"
#include "ops/scatter/scatter.h"

enum { SEARCH_TEAM = 32 };

static bool order_matters(const cf_scatter_plan *plan) {
    const cf_operator op = cf_combiner_operator(&plan->combiner);
    if (plan->unique || op == CF_MINIMUM || op == CF_MAXIMUM) return false;
    return cf_is_float(plan->combiner.dtype) || (op != CF_ADD && op != CF_MULTIPLY);
}

void cf_plan_scatter(cf_job *job) {
    const cf_call *call = job->call;
    const cf_scatter_plan *plan = call->plan;
    const cf_tensor *result = call->out[0];
    const bool atomic = cf_size(result->dtype) <= 4 && !(job->fixed_order && order_matters(plan));
    size_t strides[CF_MAX_RANK];
    for (size_t i = 0; i < plan->depth; i++)
        strides[i] = cf_shape_span(&result->shape, plan->dimension_map[i] + 1, plan->depth);
    cf_plan_fill(job, result, call->in[CF_ORIGINAL]);
    cf_define_dtype(job, "T", result->dtype);
    cf_define_flag(job, "ATOMIC", atomic);
    cf_define_flag(job, "ADDS", cf_combiner_operator(&plan->combiner) == CF_ADD);
    cf_define_region(job, "COMBINER", &plan->combiner, (const char *[]){"update", "current"});
    cf_pass_operands(job);
    cf_pass_tensor(job, "RESULT", result);
    cf_pass_size(job, "INDEX_SIZE", call->in[CF_INDICES]);
    cf_pass(job, "DEPTH", plan->depth);
    cf_pass(job, "STRIDES", cf_add_sizes(job, strides, plan->depth));
    cf_pass(job, "UPDATE_COUNT", plan->updates);
    cf_pass(job, "SLICE", plan->slice);
    job->work += (double)call->in[CF_UPDATES]->count;
    cf_launch_invocations(job, "scatter", atomic ? plan->updates * plan->slice : plan->slice);
}

void cf_plan_map_scatter(cf_job *job) {
    const cf_call *call = job->call;
    const cf_map_scatter_plan *plan = call->plan;
    const cf_tensor *input = call->in[0], *result = call->out[0];
    cf_text names[CF_MAX_RANK];
    const char *variables[CF_MAX_RANK];
    for (size_t axis = 0; axis < CF_MAX_RANK; axis++) {
        names[axis] = cf_format("coordinate[%zu]", axis);
        variables[axis] = names[axis].text;
    }
    cf_plan_fill(job, result, call->in[1]);
    cf_define_region(job, "KEEPS", &plan->mask, variables);
    for (size_t axis = 0; axis < result->shape.rank; axis++) {
        cf_define_region(job, cf_format("AXIS%zu", axis).text, &plan->mapping[axis], variables);
        cf_pass(job, cf_format("STRIDE%zu", axis).text, cf_shape_span(&result->shape, axis + 1, result->shape.rank));
    }
    fputs("#define PLACE (0u", job->text);
    for (size_t axis = 0; axis < result->shape.rank; axis++)
        fprintf(job->text, " + uint(AXIS%zu) * STRIDE%zu", axis, axis);
    fputs(")\n", job->text);
    cf_define_dtype(job, "T", result->dtype);
    cf_define(job, "RANK", "%zu", input->shape.rank);
    cf_pass_operands(job);
    cf_pass_tensor(job, "RESULT", result);
    cf_pass(job, "EXTENTS", cf_add_sizes(job, input->shape.extent, input->shape.rank));
    cf_pass(job, "COUNT", input->count);
    cf_launch_invocations(job, "map_scatter", input->count);
}

void cf_plan_arg_compare(cf_job *job) {
    const cf_call *call = job->call;
    const cf_arg_plan *plan = call->plan;
    // A tree needs an associative comparator. A plain > is not one once it meets a NaN.
    const size_t team = plan->is_preset ? SEARCH_TEAM : 1;
    cf_define_dtype(job, "T", call->out[0]->dtype);
    cf_define_dtype(job, "INDEX_T", call->out[1]->dtype);
    cf_define_region(job, "COMPARATOR", &plan->comparator, (const char *[]){"candidate", "best"});
    cf_pass_operands(job);
    cf_pass_tensor(job, "VALUE", call->out[0]);
    cf_pass_tensor(job, "INDEX", call->out[1]);
    cf_pass(job, "BASE", cf_add_constants(job, &plan->index_base, sizeof plan->index_base));
    cf_pass(job, "TEAM", team);
    cf_pass(job, "LENGTH", plan->length);
    cf_pass(job, "INNER", plan->inner);
    cf_pass(job, "COUNT", call->out[0]->count);
    cf_include(job, "exchange");
    job->work += (double)call->in[CF_VALUES]->count;
    cf_launch_invocations(job, "arg_compare", call->out[0]->count * team);
}

static const char *reduction_operator(const cf_call *call) {
    static const char *const names[][2] = {{"mul", "op_multiply"}, {"min", "op_minimum"}, {"max", "op_maximum"}};
    for (size_t i = 0; i < CF_COUNT(names); i++)
        if (cf_setting_is(call, "combiner", names[i][0])) return names[i][1];
    return "op_add";
}

// The XOR mask of a swap or shuffle, or the lane of a broadcast.
static size_t lane_number(const cf_call *call) {
    for (size_t i = 0; cf_quad_directions[i]; i++)
        if (cf_setting_is(call, "direction", cf_first_spelling(cf_quad_directions[i]).text)) return i + 1;
    return (size_t)(cf_setting_of(call, "mask").integer | cf_setting_of(call, "index").integer);
}

void cf_plan_lanes(cf_job *job) {
    const cf_call *call = job->call;
    const cf_lanes *lanes = call->plan;
    const cf_tensor *result = call->out[0], *active = call->in[CF_ACTIVE];
    const size_t cluster = (size_t)cf_setting_of(call, "cluster").integer;
    const cf_setting order = cf_setting_of(call, "order");
    const bool ordered = cf_attribute(call, "order");
    size_t usual_steps[8], usual_count = 0;
    for (size_t mask = 1; mask < cluster; mask *= 2) usual_steps[usual_count++] = mask;
    const size_t steps = ordered ? order.ints.count : usual_count;
    const char *shuffle = cf_attribute(call, "index") ? "read_in_cluster(x, 4u, NUMBER)" : "read_partner(x, NUMBER)";
    const char *reduction = ordered && !order.name ? "reduce_in_sequence(x)" : "reduce(x, present)";
    cf_define_dtype(job, "T", result->dtype);
    cf_define(job, "OPERATOR", "%s", reduction_operator(call));
    cf_define(job, "LANE_OPERATION", "%s", cluster ? reduction : shuffle);
    cf_pass_operands(job);
    cf_pass_tensor(job, "RESULT", result);
    cf_pass_size(job, "ACTIVE_SIZE", active);
    cf_pass(job, "ACTIVE_PLACES", active ? cf_add_broadcast(job, &result->shape, &lanes->active_shape) : 0);
    cf_pass(job, "NUMBER", lane_number(call));
    cf_pass(job, "ORDERED", ordered);
    cf_pass(job, "STEPS", cf_add_sizes(job, ordered ? order.ints.items : usual_steps, steps));
    cf_pass(job, "STEP_COUNT", steps);
    cf_pass(job, "CLUSTER", cluster);
    cf_pass(job, "LANES", lanes->lanes);
    cf_pass(job, "INNER", lanes->inner);
    cf_pass(job, "COUNT", result->count);
    cf_include(job, "exchange");
    cf_launch_invocations(job, "lanes", result->count);
}
