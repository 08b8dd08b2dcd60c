// Why another implementation's outputs are what they are. docs/explain.md gives the form of an explanation.
#pragma once

#include "conformance/case/case.h"
#include "conformance/verdict/compare.h"

#include <jansson.h>

// `test` has run. `judged` is NULL, or has each output's comparison by its own rule. The explanation always has a
// "finding" and a one-line "summary".
json_t *cf_explain(cf_case *test, const cf_expectation *outputs, const cf_comparison *judged, size_t count);
// For outputs that fail: tries only the causes that are no bug of the kernel, such as mistakes in saving. NULL if none
// fits.
json_t *cf_explain_saving(cf_case *test, const cf_expectation *outputs, size_t count);

// For outputs that `allowed` admits: finds a fault that gives their very bits. NULL if there is none.
json_t *cf_explain_hidden_fault(cf_case *test, const cf_expectation *outputs, size_t count);

// For a runner that found its guard bytes changed or its kernel at fault, and so gave no outputs.
json_t *cf_explain_overrun(void);

bool cf_explanation_is(const json_t *explanation, const char *finding);
// Indented lines.
void cf_explanation_print(const json_t *explanation, FILE *out);
