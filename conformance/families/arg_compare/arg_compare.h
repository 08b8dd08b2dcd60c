// What this family's files give to its row.
#pragma once

#include "conformance/explain/faults/fault.h"
#include "conformance/explain/terms.h"
#include "conformance/families/family.h"
#include "conformance/runners/device/job.h"

void cf_plan_arg_compare(cf_job *job);

extern const cf_known_fault cf_arg_compare_faults[];
extern const cf_terms cf_arg_compare_term_table[];
