// What `run` records of each case, and the reports that commands write from results.
#pragma once

#include "conformance/cli/schedule.h"
#include "conformance/results/diff.h"

json_t *cf_reference_row(const cf_options *options, const cf_outcome *outcome);
json_t *cf_trial_row(const cf_options *options, const cf_outcome *outcome, const cf_runner *runner,
                     const cf_trial *trial);

// The command that runs one case again. `runner` may be NULL.
void cf_print_replay(const cf_options *options, const cf_entry *entry, const cf_runner *runner, FILE *out);

void cf_warn_of_idle_runner(const char *name);

// So that a mistyped path is known before a long run, not after it.
bool cf_check_report_paths(const cf_options *options, cf_error *error);
// Those that --junit and --html ask for. `diff` may be NULL.
bool cf_write_reports(const cf_options *options, const cf_results *results, const cf_diff *diff, cf_error *error);
