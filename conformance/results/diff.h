// What changed between two runs, and whether the case, the reference or the device changed it.
#pragma once

#include "conformance/results/results.h"

// In the order of a report.
typedef enum {
    CF_NEW_FAILURE,
    CF_MISSING,
    CF_NEW_SKIP,
    CF_NEW_INCONCLUSIVE,
    CF_CHANGED_BITS,
    CF_CHANGED_FAILURE,
    CF_KNOWN_FAILURE,
    CF_FIXED,
    CF_EDITED,
    CF_ADDED,
    CF_CHANGE_KINDS
} cf_change_kind;

typedef struct {
    const char *key, *title;
    enum { CF_HARMLESS, CF_IF_STRICT, CF_REGRESSION } weight;
} cf_change_kind_info;

extern const cf_change_kind_info cf_change_kinds[CF_CHANGE_KINDS];

typedef struct {
    cf_change_kind kind;
    const cf_row *old, *new; // One may be NULL.
    const char *cause;       // "case", "reference" or "device"; else "baseline", or "run" for an incomplete one.
} cf_change;

typedef struct {
    const cf_results *old, *new;
    // NULL, or the only runners to compare. They may differ.
    const char *old_runner, *new_runner;
    bool strict;

    cf_arena arena;
    cf_change *changes; // By case.
    size_t count, counts[CF_CHANGE_KINDS], regressions;
    json_t *notes; // Sentences about the two runs as wholes.
} cf_diff;

// Set the first five fields and zero the rest. Release the diff whether or not this succeeds.
bool cf_diff_make(cf_diff *diff, cf_error *error);
void cf_diff_release(cf_diff *diff);

static inline const cf_row *cf_change_row(const cf_change *change) { return change->new ? change->new : change->old; }
bool cf_is_regression(const cf_diff *diff, cf_change_kind kind);
// The new run's message or mismatches, or what became of the bits.
cf_text cf_change_detail(const cf_change *change);
static inline cf_text cf_change_explanation(const cf_change *change) {
    return change->new ? cf_row_explanation(change->new) : (cf_text){0};
}
// "2 regressions, 1 other change".
cf_text cf_diff_summary(const cf_diff *diff);
// An incomplete new run is never good news.
static inline bool cf_diff_alarms(const cf_diff *diff) { return diff->regressions || !cf_results_complete(diff->new); }
