// What this family's files give to its row.
#pragma once

#include "conformance/explain/faults/fault.h"
#include "conformance/families/family.h"
#include "conformance/runners/device/job.h"

void cf_plan_alu(cf_job *job);

extern const cf_known_fault cf_alu_faults[];
