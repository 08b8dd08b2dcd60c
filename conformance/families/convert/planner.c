// convert and bitcast on a device.
#include "conformance/families/convert/convert.h"
#include "conformance/runners/device/device.h"

void cf_plan_bitcast(cf_job *job) {
    const cf_tensor *value = job->call->in[0], *result = job->call->out[0];
    if (cf_bit_width(value->dtype) < 8 || cf_bit_width(result->dtype) < 8)
        cf_job_skip(job, "the runner does not pack or unpack elements of fewer than 8 bits");
    cf_plan_fill(job, result, value);
}

static void plan_to_integer(cf_job *job) {
    const cf_call *call = job->call;
    cf_define_dtype(job, "FROM_T", call->in[0]->dtype);
    cf_define_dtype(job, "TO_T", call->out[0]->dtype);
    cf_define(job, "MODE", "%s", cf_upper_case(cf_setting_of(call, "rounding").text).text);
    cf_pass_operands(job);
    cf_pass_tensor(job, "RESULT", call->out[0]);
    cf_pass(job, "COUNT", call->in[0]->count);
    cf_launch_invocations(job, "to_integer", call->in[0]->count);
}

void cf_plan_convert(cf_job *job) {
    const cf_call *call = job->call;
    const cf_dtype from = call->in[0]->dtype, to = call->out[0]->dtype;
    if (cf_is_float(from) && from != CF_F64 && cf_is_integer(to)) {
        plan_to_integer(job);
        return;
    }
    const bool saturates = cf_setting_of(call, "saturate").integer, flushes = cf_setting_of(call, "flush").integer;
    const bool usual = cf_setting_is(call, "rounding", "nearest_even") && !saturates && !flushes;
    const bool floats = cf_is_float(from) && cf_is_float(to), integers = cf_is_integer(from) && cf_is_integer(to);
    if (usual ? !floats && !integers : !floats || from == CF_F64 || to == CF_F64)
        cf_job_skip(job, "the runner has no such conversion from %s to %s", cf_dtype_name(from), cf_dtype_name(to));
    cf_plan_conversion(
        job, (cf_copy){from, to, cf_address_of(job, call->in[0]), cf_address_of(job, call->out[0]), call->in[0]->count},
        cf_setting_of(call, "rounding").text, saturates, flushes);
}
