// The table of planners, and the elementwise ops.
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

static void launch_copy(cf_job *job, cf_copy copy, const char *mode, bool saturates, bool flushes) {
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

void cf_plan_copy(cf_job *job, cf_copy copy) { launch_copy(job, copy, "nearest_even", false, false); }

static size_t zero_element(const void *context, size_t i) { return CF_ZERO_ELEMENT; }

void cf_plan_fill(cf_job *job, const cf_tensor *to, const cf_tensor *from) {
    const size_t bytes = cf_tensor_bytes(to);
    const cf_dtype unit = bytes % 4 ? CF_U8 : CF_U32;
    const size_t count = bytes / cf_size(unit);
    cf_plan_copy(job, (cf_copy){unit, unit, cf_address_of(job, from), cf_address_of(job, to), count,
                                from ? 0 : cf_add_table(job, count, zero_element, NULL)});
}

static void plan_bitcast(cf_job *job) { cf_plan_fill(job, job->call->out[0], job->call->in[0]); }

static void plan_convert(cf_job *job) {
    const cf_call *call = job->call;
    const cf_dtype from = call->in[0]->dtype, to = call->out[0]->dtype;
    const bool saturates = cf_setting_of(call, "saturate").integer, flushes = cf_setting_of(call, "flush").integer;
    const bool usual = cf_setting_is(call, "rounding", "nearest_even") && !saturates && !flushes;
    const bool floats = cf_is_float(from) && cf_is_float(to), integers = cf_is_integer(from) && cf_is_integer(to);
    if (usual ? !floats && !integers : !floats || from == CF_F64 || to == CF_F64)
        cf_job_skip(job, "the runner has no such conversion from %s to %s", cf_dtype_name(from), cf_dtype_name(to));
    launch_copy(
        job, (cf_copy){from, to, cf_address_of(job, call->in[0]), cf_address_of(job, call->out[0]), call->in[0]->count},
        cf_setting_of(call, "rounding").text, saturates, flushes);
}

static cf_dtype untyped(cf_dtype dtype) { return cf_size(dtype) == 2 ? CF_U16 : cf_size(dtype) == 4 ? CF_U32 : CF_U64; }

static void plan_alu(cf_job *job) {
    static const char *const tables[] = {"A_PLACES", "B_PLACES", "C_PLACES"};
    const cf_call *call = job->call;
    const cf_tensor *d = call->out[0];
    cf_ptx_instruction instruction;
    cf_ptx_parse(cf_setting_of(call, "instr").text, &instruction, CF_NOWHERE, &(cf_error){0});
    cf_define_dtype(job, "SOURCE_T", untyped(call->in[0]->dtype));
    cf_define_dtype(job, "RESULT_T", untyped(d->dtype));
    cf_device_define_alu(job, &instruction);
    cf_pass_operands(job);
    for (size_t i = 0; i < CF_COUNT(tables); i++)
        cf_pass(job, tables[i], call->in[i] ? cf_add_broadcast(job, &d->shape, &call->in[i]->shape) : 0);
    cf_pass_tensor(job, "D", d);
    cf_pass(job, "COUNT", d->count);
    cf_launch_invocations(job, "alu", d->count);
}

static const struct {
    const char *ops;
    void (*plan)(cf_job *job);
} planners[] = {
    {"matmul", cf_plan_matmul},
    {"mma", cf_plan_mma},
    {"fragment_load fragment_store", cf_plan_fragment},
    {"convert", plan_convert},
    {"bitcast", plan_bitcast},
    {"alu", plan_alu},
    {"scatter", cf_plan_scatter},
    {"map_scatter", cf_plan_map_scatter},
    {"arg_compare", cf_plan_arg_compare},
    {"quad_swap quad_broadcast shuffle_xor quad_reduce subgroup_reduce", cf_plan_lanes},
    {"attention online_attention", cf_plan_attention},
    {"attention_merge attention_finish", cf_plan_attention_state},
};

static void plan_step(cf_job *job) {
    const char *op = job->call->op->name;
    if (cf_device_plan(job)) return;
    for (size_t i = 0; i < CF_COUNT(planners); i++) {
        if (!cf_spelled(planners[i].ops, op)) continue;
        planners[i].plan(job);
        return;
    }
    cf_job_skip(job, "the runner has no kernel for %s", op);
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
