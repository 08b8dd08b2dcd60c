// The outputs of failed cases, in failures/RUNNER/CASE/ beside results.json. A runner's folder there serves `dir:`.
#pragma once

#include "conformance/case/answer.h"
#include "conformance/results/results.h"

typedef struct {
    const char *name, *runner;
    cf_case *test;
    const cf_origin *origin;
    const cf_expectation *outputs; // A runner's, or the case's expectations.
    size_t count;
} cf_failure;

// Relative to the results' folder.
typedef struct {
    char text[CF_MAX_NAME + 80];
} cf_kept_path;

cf_kept_path cf_kept_path_for(const cf_failure *failure);
// True only for a path that cannot lead out of failures/.
bool cf_is_kept_path(const char *path);

// Writes the outputs that failed, what they should have been, and runner.json.
bool cf_kept_write(const char *folder, const cf_failure *failure, cf_error *error);
// What is absent, as when only results.json was fetched, is passed over.
bool cf_kept_copy(const char *from_folder, const char *to_folder, const char *path, cf_error *error);
// Removes what the earlier results file kept and the current results do not.
void cf_kept_remove_stale(const char *folder, const char *earlier_file, const cf_results *current);
