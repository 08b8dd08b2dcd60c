// The lane ops on a device.
#include "conformance/families/lanes/lanes.h"
#include "conformance/runners/device/device.h"
#include "ops/lanes/axis_reduce.h"
#include "ops/lanes/lanes.h"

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
    cf_define_dtype(job, "SUM_T", cluster ? ((const cf_reduce_plan *)call->plan)->accumulator : result->dtype);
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

void cf_plan_axis_reduce(cf_job *job) {
    const cf_call *call = job->call;
    const cf_axis_reduce_plan *plan = call->plan;
    if (!plan->rows.length) cf_job_skip(job, "the runner needs at least one term");
    cf_define_dtype(job, "T", call->in[0]->dtype);
    cf_define_dtype(job, "SUM_T", plan->accumulator);
    cf_define_dtype(job, "OUT_T", call->out[0]->dtype);
    cf_define(job, "OPERATOR", "%s", reduction_operator(call));
    cf_pass_operands(job);
    cf_pass_tensor(job, "RESULT", call->out[0]);
    cf_pass(job, "SEQUENTIAL", plan->sequential);
    cf_pass(job, "ROWS", plan->rows.count);
    cf_pass(job, "LENGTH", plan->rows.length);
    cf_pass(job, "INNER", plan->rows.inner);
    job->work += (double)call->in[0]->count;
    cf_launch_invocations(job, "axis_reduce", plan->rows.count);
}
