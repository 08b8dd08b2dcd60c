// What this family's files give to its row.
#pragma once

#include "conformance/explain/dimensions.h"
#include "conformance/explain/faults/fault.h"
#include "conformance/families/family.h"
#include "conformance/runners/device/job.h"

void cf_plan_attention(cf_job *job);
void cf_plan_attention_state(cf_job *job);

// Three parts of the state that may be stale, under each of the schedules in missing_rescale.c.
enum { CF_RESCALE_VARIANTS = 3 * 11 };
bool cf_forget_rescale(cf_suspect *suspect);

extern const cf_fault cf_attention_faults[];
extern const cf_dimension cf_attention_dimensions[];
cf_text cf_attention_arithmetic(const cf_call *call);
