// Known failures: lines of a case pattern, a device pattern and a reason. docs/nightly.md gives the format.
#pragma once

#include "conformance/results/results.h"

// Zeroed, it is empty.
typedef struct {
    cf_arena arena;
    struct cf_baseline_line *lines;
    // The lines that state a failure: those for one case, by its name, and then those with a wildcard.
    struct cf_baseline_line **rules;
    size_t line_count, rule_count, literal_count;
} cf_baseline;

// Release the arena whether or not this succeeds.
bool cf_baseline_read(const char *path, cf_baseline *out, cf_error *error);

// Why the case is known to fail on this runner, or NULL. On any thread.
const char *cf_baseline_reason(const cf_baseline *baseline, const char *name, const char *runner, const char *device);

typedef struct {
    size_t added, removed;
} cf_baseline_edits;

// Writes a baseline that covers the `xfail` rows and not the passing ones. Comments stay, and so do lines that are
// still true or were not tried. If the run was `partial`, so do lines with a wildcard for the case.
bool cf_baseline_rewrite(cf_baseline *baseline, const cf_results *results, bool partial, const char *path,
                         cf_baseline_edits *out_edits, cf_error *error);
