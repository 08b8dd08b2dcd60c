// The results of a run, as results.json holds them. docs/nightly.md gives the format.
#pragma once

#include "conformance/verdict/verdict.h"

#include <jansson.h>

enum { CF_RESULTS_VERSION = 1 };
#define CF_REFERENCE "reference" // The runner of the interpreter's own check.

// A Jansson tree for each row would take gigabytes, so a row keeps its text and only the fields that are often read.
typedef struct {
    char *text; // One line of JSON. The block also holds the strings below, which are empty where a key is absent.
    const char *name, *runner, *device, *driver, *basis, *target, *message, *reason, *doubt, *caveat, *kept;
    const char *case_digest, *reference_digest, *output_digest;
    cf_status status;
    bool may_vary, by_allowance;
    size_t compared, mismatches;
    double seconds;
} cf_row;

// Zeroed, it is empty.
typedef struct {
    json_t *header; // All keys but "results".
    cf_row *rows;
    size_t count;
} cf_results;

// `text` may be NULL, or else is what `value` was read from. Free the row's text.
bool cf_row_make(json_t *value, const char *text, size_t length, cf_row *out, cf_error *error);
static inline bool cf_row_is_reference(const cf_row *row) { return strcmp(row->runner, CF_REFERENCE) == 0; }
static inline bool cf_row_is_inconclusive(const cf_row *row) { return row->status == CF_UNCHECKED && *row->doubt; }
// By case, then the reference, then the other runners by name.
int cf_row_order(const void *a, const void *b);
// The message, else the count of mismatches, else why it is inconclusive, else nothing.
cf_text cf_row_problem(const cf_row *row);
// What `explain` found; empty if nothing.
cf_text cf_row_explanation(const cf_row *row);

// Takes the rows over, unless it fails.
bool cf_results_append(cf_results *results, const cf_row *rows, size_t count, cf_error *error);
// Sorts the rows, and lists their runners in the header. Returns a row that is there twice, or NULL.
const cf_row *cf_results_arrange(cf_results *results);
void cf_results_release(cf_results *results);

bool cf_results_complete(const cf_results *results);
// A list of the runners that were asked for by name, and skipped every case. Release it.
json_t *cf_results_idle_runners(const cf_results *results);
// A string of the header; empty if it is absent.
const char *cf_results_text(const cf_results *results, const char *key);

// The file that a user means by a path, which may be its folder.
const char *cf_results_file(const char *path, cf_arena *arena, cf_error *error);
// The results come arranged. Release them whether or not this succeeds.
bool cf_results_read(const char *path, cf_results *out, cf_error *error);
bool cf_results_write(const cf_results *results, const char *folder, cf_error *error);

// The file has its header on the first line and a row on each that follows, so that rows can be read side by side.
#define CF_RESULTS_OPENING "\"results\": ["
#define CF_RESULTS_ENDING "\n]}\n"
void cf_results_print_header(const json_t *header, FILE *out);

typedef struct {
    size_t passed, failed, skipped, inconclusive;
} cf_totals;

void cf_totals_count(cf_totals *totals, cf_status status, bool inconclusive);
static inline bool cf_all_skipped(cf_totals totals) {
    return totals.skipped && !totals.passed && !totals.failed && !totals.inconclusive;
}
cf_totals cf_results_totals(const cf_results *results);
cf_text cf_totals_text(cf_totals totals);
