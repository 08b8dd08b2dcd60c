// One page that shows a dump's errors in units of their allowance, and the weights that `explain` has fitted.
#pragma once

#include "conformance/case/case.h"

#include <jansson.h>

// Before the outputs are judged: asks the judge for each element's share of its allowance.
bool cf_picture_prepare(cf_expectation *outputs, size_t count, cf_arena *arena, cf_error *error);
// After that. `verdict` and `text` are the report in its two forms. The page has under 2 MB.
bool cf_picture_print(const cf_expectation *outputs, size_t count, const json_t *verdict, const char *text, FILE *out,
                      cf_error *error);
