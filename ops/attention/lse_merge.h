// The plan of lse_merge.
#pragma once

#include "ops/attention/attention.h"

enum { CF_OUTPUT_A, CF_LSE_A, CF_OUTPUT_B, CF_LSE_B };

typedef struct {
    size_t width;
    size_t tokens, heads; // The outputs' rows are [..., tokens, heads], and lse has those two exchanged.
    double to_base2;
    cf_exp2_kind exp2;
} cf_lse_merge_plan;

static inline size_t cf_lse_index(const cf_lse_merge_plan *plan, size_t row) {
    const size_t within = row % (plan->tokens * plan->heads);
    return row - within + within % plan->heads * plan->tokens + within / plan->heads;
}
