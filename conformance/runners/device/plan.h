// From a verified step to kernels. Planners use the ops' shapes, layouts and parsed regions, but none of their
// arithmetic.
#pragma once

#include "conformance/runners/device/job.h"

// Plans every step of the job's program.
void cf_plan(cf_job *job);

// An attribute as the verifier resolved it; all zero if there is none.
cf_setting cf_setting_of(const cf_call *call, const char *name);
static inline bool cf_setting_is(const cf_call *call, const char *name, const char *text) {
    const char *own = cf_setting_of(call, name).text;
    return own && strcmp(own, text) == 0;
}
cf_text cf_upper_case(const char *text);

// Passes each of the step's operands under its own name in capitals.
void cf_pass_operands(cf_job *job);
// Passes an integer tensor's element size, for `get`.
void cf_pass_size(cf_job *job, const char *name, const cf_tensor *tensor);

#define CF_ZERO_ELEMENT UINT32_MAX

typedef struct {
    cf_dtype from_dtype, to_dtype;
    uint32_t from, to;
    size_t count;
    uint32_t sources; // A table: where each element comes from, or CF_ZERO_ELEMENT.
} cf_copy;

void cf_plan_copy(cf_job *job, cf_copy copy);
// `mode` is a rounding mode as `convert` spells it.
void cf_plan_conversion(cf_job *job, cf_copy copy, const char *mode, bool saturates, bool flushes);
// Makes `to` a copy of `from`, or all zeros if that is NULL.
void cf_plan_fill(cf_job *job, const cf_tensor *to, const cf_tensor *from);
