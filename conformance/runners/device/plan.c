// What the families' planners share, and the walk over a program's steps.
#include "conformance/families/family.h"
#include "conformance/runners/device/device.h"

cf_setting cf_setting_of(const cf_call *call, const char *name) {
    for (size_t i = 0; i < call->setting_count; i++)
        if (strcmp(call->settings[i].name, name) == 0) return call->settings[i];
    return (cf_setting){0};
}

void cf_pass_operands(cf_job *job) {
    const cf_call *call = job->call;
    for (size_t i = 0; call->op->operands[i]; i++)
        cf_pass_tensor(job, cf_upper_case(call->op->operands[i]).text, call->in[i]);
}

void cf_pass_size(cf_job *job, const char *name, const cf_tensor *tensor) {
    const size_t size = tensor ? cf_size(tensor->dtype) : 1;
    job->wide |= size == 8;
    cf_pass(job, name, size);
}

void cf_plan_conversion(cf_job *job, cf_copy copy, const char *mode, bool saturates, bool flushes) {
    cf_define_dtype(job, "FROM_T", copy.from_dtype);
    cf_define_dtype(job, "TO_T", copy.to_dtype);
    cf_define(job, "MODE", "%s", cf_upper_case(mode).text);
    cf_define_flag(job, "SATURATES", saturates);
    cf_define_flag(job, "FLUSHES", flushes);
    cf_pass(job, "FROM", copy.from);
    cf_pass(job, "TO", copy.to);
    cf_pass(job, "COUNT", copy.count);
    cf_pass(job, "SOURCES", copy.sources);
    cf_launch_invocations(job, "copy", copy.count);
}

void cf_plan_copy(cf_job *job, cf_copy copy) { cf_plan_conversion(job, copy, "nearest_even", false, false); }

static size_t zero_element(const void *context, size_t i) { return CF_ZERO_ELEMENT; }

void cf_plan_fill(cf_job *job, const cf_tensor *to, const cf_tensor *from) {
    const size_t bytes = cf_tensor_bytes(to);
    const cf_dtype unit = bytes % 4 ? CF_U8 : CF_U32;
    const size_t count = bytes / cf_size(unit);
    cf_plan_copy(job, (cf_copy){unit, unit, cf_address_of(job, from), cf_address_of(job, to), count,
                                from ? 0 : cf_add_table(job, count, zero_element, NULL)});
}

static void plan_step(cf_job *job) {
    const cf_backend *backend = job->device->backend;
    if (!backend->plan_natively(job)) cf_planner_of(job->call->op)->plan(job);
}

void cf_plan(cf_job *job) {
    const cf_target *target = job->program.target, *own = job->device->origin.target;
    if (job->device->defect) cf_job_skip(job, "%s", job->device->defect);
    if (target != cf_targets && target != own)
        cf_job_skip(job, "the case is for %s, but this device's target is %s", target->name, own->name);
    for (size_t i = 0; i < job->program.step_count && job->status == CF_PASS; i++) {
        job->call = job->program.steps[i];
        plan_step(job);
    }
}
