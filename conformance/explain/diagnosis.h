// Trying the known faults, and describing the errors where none fits.
#pragma once

#include "conformance/explain/attempt.h"
#include "conformance/explain/region.h"

#include <jansson.h>

// Outputs that `allowed` admits are blamed only if a fault accounts for this many elements, bit for bit.
enum { CF_CONVINCING_ELEMENTS = 8 };

// How the outputs stand against the interpreter's results.
typedef struct {
    bool allowed, violates_rule;
    size_t differing;              // Distinct pairs of values that differ, counted until they convince.
    const cf_expectation *wrong;   // The first output that `allowed` or its own rule refuses, if any.
    cf_region region;              // Its elements that are refused. It has no output if they were not sought.
    const cf_expectation *doubted; // The first output whose verdict is inconclusive, if any.
    size_t worst;                  // One of those.
    cf_text hint;                  // What `check` says would make it pass.
    bool was_hint_sought;
} cf_symptoms;

// Which of the known faults to try, and how.
typedef struct {
    unsigned flags;            // If there are any, a row must have one of them.
    int sharpest, vaguest;     // The range of their vagueness.
    bool admits_uneven_errors; // Even for faults that should spread them.
} cf_selection;

// An array of {"id", "text", "fit", "legal"}, the best fits only. The fit "nans" confirms nothing.
json_t *cf_fitting_faults(cf_inquiry *inquiry, const cf_symptoms *symptoms, cf_selection selection);

// Whether the errors look like those of rounding: no few elements or rows have most of them.
bool cf_errors_are_diffuse(const cf_expectation *output);
void cf_describe_errors(const cf_region *region, json_t *lines);
