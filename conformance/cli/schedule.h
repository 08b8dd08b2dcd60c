// Runs a suite on all threads: small cases side by side, a large one alone. Outcomes come back in the suite's order.
#pragma once

#include "conformance/cli/command.h"
#include "conformance/runners/trial.h"

typedef struct {
    const cf_entry *entry;
    cf_verdict verdict;
    cf_error error;          // With CF_ERROR, CF_SKIP, and a fault of a launched kernel.
    const cf_target *target; // NULL if the case did not open.
    const char *op;          // Likewise. It is "(several ops)" if the steps differ.
    cf_evidence evidence;
    double seconds;
    char *report;     // Lines to print under the case's own.
    char *uncertain;  // NULL, or lines that say which bits of the reference are not certain.
    cf_trial *trials; // NULL, or one per runner; the hooks own them.
    // The hooks' own, for the results.
    json_t *observed;
    char *about;
} cf_outcome;

typedef struct {
    // On any thread, once the case has run. Sets the verdict.
    void (*finish)(const void *context, cf_case *test, cf_outcome *outcome, FILE *report);
    // On the calling thread.
    void (*deliver)(void *context, const cf_outcome *outcome);
    void *context;
    bool slow; // `finish` takes long, so outcomes should not wait for many others.
    // Optional. On any thread, as soon as the outcome is final, also for a case that could not run.
    void (*settle)(void *context, cf_outcome *outcome);
    bool skips_unserved; // A valid case that names no target, and that `--target` cannot serve, is no error.
} cf_schedule_hooks;

bool cf_schedule(const cf_suite *suite, const cf_options *options, cf_schedule_hooks hooks, cf_error *error);
