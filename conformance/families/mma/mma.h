// What this family's files give to its row.
#pragma once

#include "conformance/check/dump.h"
#include "conformance/explain/dimensions.h"
#include "conformance/explain/faults/fault.h"
#include "conformance/explain/terms.h"
#include "conformance/families/family.h"
#include "conformance/runners/device/job.h"

void cf_plan_matmul(cf_job *job);
void cf_plan_mma(cf_job *job);
void cf_plan_fragment(cf_job *job);

extern const cf_known_fault cf_mma_faults[], cf_scale_faults[];
extern const cf_terms cf_mma_term_table[];
extern const cf_dimension cf_mma_dimensions[];
extern const cf_foreign_argument cf_product_arguments[];

cf_text cf_product_arithmetic(const cf_call *call);

bool cf_adapt_product_dump(cf_dump *dump);
bool cf_reconsider_product_dump(cf_dump *dump, bool *out_changed);
void cf_advise_product_dump(cf_dump *dump);
