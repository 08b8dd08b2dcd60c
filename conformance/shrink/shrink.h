// Cutting a failing case down to a small one that fails in the same way. docs/shrink.md has the method.
#pragma once

#include "conformance/runners/trial.h"

typedef struct {
    cf_trial_settings trials; // With one runner, which can be asked.
    const char *path;         // Where the smallest case so far is kept.
    size_t budget;            // Calls of the runner; 0 for the default.
    size_t tries;             // How often a case is run before it counts as passing; 0 to go by what the runner does.
    FILE *progress;           // May be NULL.
} cf_shrink_settings;

typedef struct {
    cf_status status; // How the case fails; otherwise what it does.
    cf_text way;      // The same in words.
    bool is_written;
    bool is_flaky, is_out_of_budget;
    size_t calls;
    size_t elements_before, elements_after, steps_before, steps_after;
} cf_shrink_result;

// `test` has run. False, with the case's error, if conform itself could not go on; the file then has the best so far.
bool cf_shrink(const cf_shrink_settings *settings, const cf_entry *entry, cf_case *test, cf_shrink_result *out);
