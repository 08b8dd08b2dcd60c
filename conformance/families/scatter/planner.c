// scatter and map_scatter on a device.
#include "conformance/families/scatter/scatter.h"
#include "conformance/runners/device/device.h"
#include "ops/scatter/scatter.h"

static bool order_matters(const cf_scatter_plan *plan) { return !plan->unique && !cf_scatter_order_is_free(plan); }

// What the kernel needs to find an update's slot.
static void pass_slots(cf_job *job) {
    const cf_call *call = job->call;
    const cf_scatter_plan *plan = call->plan;
    const cf_shape *shape = &call->out[0]->shape;
    size_t strides[CF_MAX_RANK], extents[CF_MAX_RANK];
    for (size_t i = 0; i < plan->depth; i++) {
        strides[i] = cf_shape_span(shape, plan->dimension_map[i] + 1, plan->depth);
        extents[i] = shape->extent[plan->dimension_map[i]];
    }
    cf_define_flag(job, "HAS_DIM", plan->has_dim);
    cf_pass_size(job, "INDEX_SIZE", call->in[CF_INDICES]);
    cf_pass(job, "DEPTH", plan->depth);
    cf_pass(job, "STRIDES", cf_add_sizes(job, strides, plan->depth));
    cf_pass(job, "EXTENTS", plan->drops ? cf_add_sizes(job, extents, plan->depth) : 0);
    cf_pass(job, "SIGNED_INDICES", cf_is_signed(call->in[CF_INDICES]->dtype));
    if (!plan->has_dim) return;
    cf_pass(job, "DIM", plan->dim);
    cf_pass(job, "BATCH", cf_add_sizes(job, plan->batch.extent, plan->depth));
    cf_pass(job, "INDEX_EXTENTS", cf_add_sizes(job, plan->index_extents, plan->depth));
    cf_pass(job, "INDEX_STRIDES", cf_add_sizes(job, plan->index_strides, plan->depth));
}

// A launch that clears gives the identity to each slot that gets an update, and combines nothing. `updates` and
// `result` are addresses of values in the accumulator's dtype.
static void launch_scatter(cf_job *job, bool clears, uint32_t updates, uint32_t result) {
    const cf_call *call = job->call;
    const cf_scatter_plan *plan = call->plan;
    const cf_dtype dtype = plan->combiner.dtype;
    const bool atomic = cf_size(dtype) <= 4 && !(job->fixed_order && order_matters(plan));
    cf_define_dtype(job, "T", dtype);
    cf_define_flag(job, "ATOMIC", atomic);
    cf_define_flag(job, "ADDS", !clears && plan->op == CF_ADD);
    const cf_term identity = {
        .op = CF_CONSTANT, .dtype = dtype, .value = clears ? cf_scatter_identity(plan->op, dtype) : 0};
    cf_expression combiner = plan->combiner;
    if (clears) {
        combiner.terms = &identity;
        combiner.count = 1;
    }
    cf_define_region(job, "COMBINER", &combiner, (const char *[]){"update", "current"});
    cf_pass(job, "UPDATES", updates);
    cf_pass_tensor(job, "INDICES", call->in[CF_INDICES]);
    cf_pass_tensor(job, "MASK", call->in[CF_UPDATE_MASK]);
    cf_pass(job, "RESULT", result);
    pass_slots(job);
    cf_pass(job, "UPDATE_COUNT", plan->updates);
    cf_pass(job, "SLICE", plan->slice);
    job->work += (double)call->in[CF_UPDATES]->count;
    cf_launch_invocations(job, "scatter", atomic ? plan->updates * plan->slice : plan->slice);
}

static void combine(cf_job *job, uint32_t updates, uint32_t result) {
    if (((const cf_scatter_plan *)job->call->plan)->omits_original) launch_scatter(job, true, updates, result);
    launch_scatter(job, false, updates, result);
}

static uint32_t widened_copy(cf_job *job, const cf_tensor *tensor, cf_dtype dtype) {
    const uint32_t copy = cf_add_scratch(job, tensor->count * cf_size(dtype));
    cf_plan_copy(job, (cf_copy){tensor->dtype, dtype, cf_address_of(job, tensor), copy, tensor->count});
    return copy;
}

void cf_plan_scatter(cf_job *job) {
    const cf_call *call = job->call;
    const cf_tensor *result = call->out[0];
    const cf_dtype accumulator = ((const cf_scatter_plan *)call->plan)->combiner.dtype;
    const uint32_t address = cf_address_of(job, result);
    if (accumulator == result->dtype) {
        cf_plan_fill(job, result, call->in[CF_ORIGINAL]);
        combine(job, cf_address_of(job, call->in[CF_UPDATES]), address);
        return;
    }
    const uint32_t totals = widened_copy(job, call->in[CF_ORIGINAL], accumulator);
    combine(job, widened_copy(job, call->in[CF_UPDATES], accumulator), totals);
    cf_plan_copy(job, (cf_copy){accumulator, result->dtype, totals, address, result->count});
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
