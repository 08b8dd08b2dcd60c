#include "conformance/families/family.h"

#include "conformance/runners/device/device.h"
#include "ops/launch/ops.h"
#include "ops/launch/plan.h"

// The device runs the same PTX, on copies of the operands.
static void plan_launch(cf_job *job) {
    const cf_call *call = job->call;
    const cf_launch_plan *plan = call->plan;
    if (!job->device->sm) cf_job_skip(job, "only CUDA can run PTX");
    if (plan->options.no_fmad) cf_job_skip(job, "the driver's compiler cannot be given fmad: false");
    cf_given_kernel *given = cf_alloc(&job->arena, 1, sizeof *given, &job->error);
    cf_given_pointer *pointers = cf_alloc(&job->arena, plan->pointer_count + 1, sizeof *pointers, &job->error);
    if (!given || !pointers) {
        job->status = CF_ERROR;
        return;
    }
    for (size_t i = 0; call->op->results[i]; i++)
        if (call->in[i]) cf_plan_fill(job, call->out[i], call->in[i]);
    for (size_t i = 0; i < plan->pointer_count; i++) {
        const cf_operand_pointer *own = &plan->pointers[i];
        pointers[i] = (cf_given_pointer){own->bytes, cf_address_of(job, call->out[own->operand]), own->map};
    }
    *given = (cf_given_kernel){plan->text, plan->entry, plan->launch, pointers, plan->pointer_count};
    cf_add_launch(job, (cf_launch){.given = given});
}

static const cf_planner planners[] = {
    {&cf_op_launch, plan_launch},
    {0},
};

const cf_family cf_launch_family = {.planners = planners};
