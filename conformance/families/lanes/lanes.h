// What this family's files give to its row.
#pragma once

#include "conformance/explain/dimensions.h"
#include "conformance/explain/faults/fault.h"
#include "conformance/explain/terms.h"
#include "conformance/families/family.h"
#include "conformance/runners/device/job.h"

void cf_plan_lanes(cf_job *job);
void cf_plan_axis_reduce(cf_job *job);

extern const cf_known_fault cf_lanes_faults[];
extern const cf_terms cf_lanes_term_table[];
extern const cf_dimension cf_lanes_dimensions[];
cf_text cf_lanes_arithmetic(const cf_call *call);
