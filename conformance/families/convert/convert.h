// What this family's files give to its row.
#pragma once

#include "conformance/explain/faults/fault.h"
#include "conformance/families/family.h"
#include "conformance/runners/device/job.h"

void cf_plan_convert(cf_job *job);
void cf_plan_bitcast(cf_job *job);

extern const cf_known_fault cf_convert_faults[];
