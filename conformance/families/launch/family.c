#include "conformance/families/family.h"

#include "conformance/runners/device/device.h"
#include "ops/launch/ops.h"
#include "ops/launch/plan.h"

static uint32_t address_of(cf_job *job, size_t index) {
    const cf_launch_buffer *buffer = &((const cf_launch_plan *)job->call->plan)->buffers[index];
    return cf_address_of(job, job->call->out[buffer->operand]) + (uint32_t)buffer->offset;
}

// The device runs the same PTX, on copies of the operands.
static void plan_launch(cf_job *job) {
    const cf_call *call = job->call;
    const cf_launch_plan *plan = call->plan;
    if (!job->device->sm) cf_job_skip(job, "only CUDA can run PTX");
    if (!plan->has_default_options) cf_job_skip(job, "the driver's compiler is not given --fmad=false or -O0");
    cf_given_variable *variables = cf_alloc(&job->arena, plan->buffer_count, sizeof *variables, &job->error);
    cf_given_kernel *given = cf_alloc(&job->arena, 1, sizeof *given, &job->error);
    cf_given_pointer *pointers = cf_alloc(&job->arena, plan->pointer_count + 1, sizeof *pointers, &job->error);
    if (!given || !pointers || !variables) {
        job->status = CF_ERROR;
        return;
    }
    for (size_t i = 0; call->op->results[i]; i++)
        if (call->in[i]) cf_plan_fill(job, call->out[i], call->in[i]);
    for (size_t i = 0; i < plan->pointer_count; i++) {
        const cf_launch_pointer *own = &plan->pointers[i];
        pointers[i] = (cf_given_pointer){own->bytes, address_of(job, own->buffer) + (uint32_t)own->offset, own->map};
        if (own->is_stored) pointers[i].stored_at = address_of(job, own->holder) + (uint32_t)own->holder_offset;
    }
    *given = (cf_given_kernel){plan->text, plan->entry, plan->launch, pointers, plan->pointer_count, variables};
    for (size_t i = 0; i < plan->buffer_count; i++)
        if (plan->buffers[i].variable)
            variables[given->variable_count++] =
                (cf_given_variable){plan->buffers[i].variable, address_of(job, i), (uint32_t)plan->buffers[i].size};
    cf_add_launch(job, (cf_launch){.given = given});
}

static const cf_planner planners[] = {
    {&cf_op_launch, plan_launch},
    {0},
};

const cf_family cf_launch_family = {.planners = planners};
