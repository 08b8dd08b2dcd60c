// The table by op and runner, which stands for a long run's rows on a terminal.
#pragma once

#include "conformance/cli/schedule.h"
#include "conformance/results/results.h"

typedef struct {
    const cf_runners *runners;
    const char **ops; // In the order in which they came.
    size_t op_count;
    cf_totals *cells; // A row for each op. Its first column is for the expectations, and the others for the runners.
    cf_text *origins; // What each runner's answers rest on.
} cf_summary;

bool cf_summary_open(cf_summary *summary, const cf_runners *runners, cf_arena *arena, cf_error *error);
// `trial` is one of the outcome's, or NULL for its expectation.
void cf_summary_count(cf_summary *summary, const cf_outcome *outcome, const cf_trial *trial, cf_status status);
void cf_summary_print(const cf_summary *summary);
