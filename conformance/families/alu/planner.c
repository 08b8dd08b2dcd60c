// alu on a device.
#include "conformance/families/alu/alu.h"
#include "conformance/runners/device/device.h"
#include "interp/units/alu/instruction.h"

void cf_plan_alu(cf_job *job) {
    static const char *const tables[] = {"A_PLACES", "B_PLACES", "C_PLACES"};
    const cf_call *call = job->call;
    const cf_tensor *d = call->out[0];
    cf_form instruction;
    cf_ptx_parse(cf_setting_of(call, "instr").text, &instruction, CF_NOWHERE, &(cf_error){0});
    cf_define_dtype(job, "SOURCE_T", cf_unsigned_of_size(cf_size(call->in[0]->dtype)));
    cf_define_dtype(job, "RESULT_T", cf_unsigned_of_size(cf_size(d->dtype)));
    job->device->backend->define_instruction(job, &instruction);
    cf_pass_operands(job);
    for (size_t i = 0; i < CF_COUNT(tables); i++)
        cf_pass(job, tables[i], call->in[i] ? cf_add_broadcast(job, &d->shape, &call->in[i]->shape) : 0);
    cf_pass_tensor(job, "D", d);
    cf_pass(job, "COUNT", d->count);
    cf_launch_invocations(job, "alu", d->count);
}
