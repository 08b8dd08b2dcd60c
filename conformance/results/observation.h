// What a row of the results says about a case's tensors. Each function adds keys to the row.
#pragma once

#include "conformance/case/case.h"

#include <jansson.h>

// Of all in the case that the verdict depends on: `digest`, from cf_case_digest, the case's own target, and either its
// expectations or its rule for runners.
void cf_observe_case(json_t *row, const cf_case *test, const char *digest, bool for_runner);

// Digests of outputs leave out what hardware does not fix: undefined elements, and the patterns of loose NaNs.
void cf_observe_reference(json_t *row, const cf_case *test);
// This one also leaves out an output that may differ from run to run.
void cf_observe_outputs(json_t *row, const cf_expectation *outputs, size_t count);

// For each output whose bits differ: a heat map, a histogram of distances, and a map of its lanes if it has any.
void cf_observe_differences(json_t *row, const cf_expectation *outputs, size_t count);
