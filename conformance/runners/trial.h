// One case on one runner: choosing the target, getting the answer, and judging it.
#pragma once

#include "conformance/results/journal.h"
#include "conformance/runners/runner.h"

typedef enum { CF_EXPLAIN_NONE, CF_EXPLAIN_FAILURES, CF_EXPLAIN_ALL } cf_explanations;

typedef struct {
    const cf_runners *runners;
    bool has_target;    // --target was given.
    size_t repeats;     // For a command or a device.
    const char *record; // NULL, or where to keep the answers.
    cf_explanations explains;
    cf_journal *journal; // If not NULL, trials observe the outputs, and keep failing ones in its folder.
} cf_trial_settings;

typedef struct {
    bool omitted;      // The case is not for this automatic runner.
    bool cannot_write; // It was skipped because conform's own files could not be written.
    cf_verdict verdict;
    cf_origin origin; // With the target that the answer was judged by.
    cf_evidence evidence;
    char message[sizeof((cf_error){0}).message]; // Why, unless the status is pass or the report says so.
    char *report;                                // Lines to print under the verdict; free it.
    json_t *explanation;                         // From cf_explain, if the settings ask for it; release it.
    double seconds;
    json_t *observed; // With a journal: more keys for the row; release it.
} cf_trial;

// `test` has run. Fills in a trial for each runner.
void cf_try_runners(const cf_trial_settings *settings, const cf_entry *entry, cf_case *test, cf_trial *out_trials);

// What the verdict rests on: "device", "software driver", "recording"...
const char *cf_trial_basis(const cf_runner *runner, const cf_trial *trial);
