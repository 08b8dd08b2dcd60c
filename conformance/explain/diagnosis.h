// Trying the known faults, and describing the errors where none fits.
#pragma once

#include "conformance/explain/attempt.h"

#include <jansson.h>

// Outputs that `allowed` admits are blamed only if a fault accounts for this many elements, bit for bit.
enum { CF_CONVINCING_ELEMENTS = 8 };

// How the outputs stand against the interpreter's results.
typedef struct {
    bool allowed, violates_rule;
    size_t differing;            // Distinct pairs of values that differ, counted until they convince.
    const cf_expectation *wrong; // The first output that `allowed` or its own rule refuses, if any.
    const uint8_t *rejected;     // Its elements that `allowed` refuses; NULL if the bits decide.
} cf_symptoms;

// An array of {"id", "text", "fit", "legal"}, the best fits only. If there are flags, a row must have one of them.
json_t *cf_fitting_faults(cf_inquiry *inquiry, const cf_symptoms *symptoms, unsigned flags);

// Whether the errors look like those of rounding: no few elements or rows have most of them.
bool cf_errors_are_diffuse(const cf_expectation *output);
// An array of lines.
json_t *cf_describe_errors(const cf_symptoms *symptoms);
