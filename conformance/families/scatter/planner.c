// scatter and map_scatter on a device.
#include "conformance/families/scatter/scatter.h"
#include "conformance/runners/device/device.h"
#include "ops/judging/combiner.h"
#include "ops/scatter/scatter.h"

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
    size_t strides[CF_MAX_RANK], extents[CF_MAX_RANK];
    if (plan->combiner.dtype != result->dtype) cf_job_skip(job, "the runner has no wider accumulator");
    for (size_t i = 0; i < plan->depth; i++) {
        strides[i] = cf_shape_span(&result->shape, plan->dimension_map[i] + 1, plan->depth);
        extents[i] = result->shape.extent[plan->dimension_map[i]];
    }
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
    cf_pass(job, "EXTENTS", plan->drops ? cf_add_sizes(job, extents, plan->depth) : 0);
    cf_pass(job, "SIGNED_INDICES", cf_is_signed(call->in[CF_INDICES]->dtype));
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
