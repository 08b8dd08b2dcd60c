// DIR/results.json, written a row at a time.
#pragma once

#include "conformance/cli/schedule.h"
#include "conformance/files/output.h"

typedef struct {
    cf_output file;
    size_t rows;
} cf_results;

bool cf_results_open(cf_results *results, const char *folder, cf_error *error);
void cf_results_add(cf_results *results, const cf_outcome *outcome);
void cf_results_add_trial(cf_results *results, const cf_entry *entry, const cf_runner *runner, const cf_trial *trial);
bool cf_results_commit(cf_results *results, cf_error *error);
