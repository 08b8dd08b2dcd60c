// Reading a cause off the wrong elements. inference.h has the method.
#pragma once

#include "conformance/explain/region.h"

#include <jansson.h>

typedef struct {
    const char *id; // NULL if nothing is confirmed.
    cf_text text;
    cf_text place; // Where it holds; empty for everywhere.
    cf_text rival; // Another cause that the data fit as well, if any.
    const char *rival_id;
    size_t witnesses;  // How many wrong elements confirm it.
    const char *basis; // In place of those, for a cause that predicts no values.
    // NULL, or {"summary", "rows"}: what some rows used, with or without a cause. The caller releases it.
    json_t *evidence;
} cf_cause;

// For an output that `allowed` refuses. Adds to `clues` what is true of the wrong elements, but is no cause. Without
// `seeks_cause`, it does only that.
cf_cause cf_infer(const cf_region *region, bool seeks_cause, json_t *clues);
