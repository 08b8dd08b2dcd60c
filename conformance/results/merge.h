// The results of several shards, or of runs with different cases, as those of one run.
#pragma once

#include "conformance/results/results.h"

// Moves the rows of `part`, read from `path`, into `whole`, which starts zeroed. Refuses a shard that is there already
// or that belongs to another run.
bool cf_merge_add(cf_results *whole, cf_results *part, const char *path, cf_error *error);

// Refuses a row that two parts had. Lists the shards that are missing, like "2, 5", which make the whole incomplete.
bool cf_merge_finish(cf_results *whole, cf_text *out_missing, cf_error *error);
