// What this family's files give to its row.
#pragma once

#include "conformance/explain/dimensions.h"
#include "conformance/explain/faults/fault.h"
#include "conformance/explain/terms.h"
#include "conformance/families/family.h"
#include "conformance/runners/device/job.h"

void cf_plan_attention(cf_job *job);
void cf_plan_attention_state(cf_job *job);
void cf_plan_attention_backward(cf_job *job);
void cf_plan_lse_merge(cf_job *job);
void cf_plan_softmax(cf_job *job);

extern const cf_foreign_argument cf_attention_arguments[];
bool cf_adapt_attention_dump(struct cf_dump *dump);
const cf_op *cf_attention_premise(const struct cf_dump *dump);
bool cf_fill_forward_pass(const struct cf_dump *dump, struct cf_dump *forward);
const char *cf_assumed_attention_layout(const cf_call *call, const char **out_name);

// The usual mistakes in the softmax's scale. Gives one in words, and the scale that it leads to.
enum { CF_SCALE_MISTAKES = 8 };
const char *cf_scale_mistake(const cf_call *call, size_t number, double *out_scale);

// Three parts of the state that may be stale, under each of the schedules in missing_rescale.c.
enum { CF_RESCALE_VARIANTS = 3 * 11 };
bool cf_forget_rescale(cf_suspect *suspect);

extern const cf_known_fault cf_attention_faults[], cf_attention_operand_faults[], cf_backward_faults[];
extern const cf_terms cf_attention_term_table[];
extern const cf_dimension cf_attention_dimensions[];
const char *cf_attention_axis_noun(const cf_call *call, size_t result, size_t axis);
cf_text cf_attention_arithmetic(const cf_call *call);
