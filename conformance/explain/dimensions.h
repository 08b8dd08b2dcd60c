// The ways in which correct kernels differ.
#pragma once

#include "interp/program/op.h"

typedef struct {
    const char *attribute; // NULL for the target.
    const char *ops;
    // Attributes to set, up to a NULL; or else a function that gives the same, and an empty text for one to skip.
    const char *const *values;
    bool (*value)(const cf_call *given, const cf_target *target, size_t number, cf_text *out);
    // How little a value means until the next dimension has one too. A first search ignores a weak tie.
    enum { CF_UNTIED, CF_WEAKLY_TIED, CF_TIED } tie;
    bool only_distinct; // A value that changes no arithmetic is not worth naming.
} cf_dimension;

enum { CF_DIMENSIONS = 9, CF_TARGET_DIMENSION = 4 };
// Those that move the most bits come first.
extern const cf_dimension cf_dimensions[CF_DIMENSIONS];

// For a prepared call. Calls with the same text give the same bits.
cf_text cf_arithmetic_of(const cf_call *call);
// Whether the call's target has a matrix rule that is known in its own right, or needs none.
bool cf_has_own_rule(const cf_call *call);
