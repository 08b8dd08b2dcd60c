// What this family's files give to its row.
#pragma once

#include "conformance/check/dump.h"
#include "conformance/explain/faults/fault.h"
#include "conformance/explain/terms.h"
#include "conformance/families/family.h"
#include "conformance/runners/device/job.h"

void cf_plan_scatter(cf_job *job);
void cf_plan_map_scatter(cf_job *job);

extern const cf_known_fault cf_scatter_faults[];
extern const cf_terms cf_scatter_term_table[];

bool cf_lose_updates(cf_suspect *suspect), cf_race_in_groups(cf_suspect *suspect),
    cf_lose_whole_updates(cf_suspect *suspect);
