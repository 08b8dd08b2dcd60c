// The ways in which correct kernels differ.
#pragma once

#include "interp/program/program.h"

// A row of a family's table. Those that move the most bits come first, and a row without `ops` ends the table.
typedef struct cf_dimension {
    const char *attribute; // NULL for the target, whose one value is the attributes to set along with any target.
    const char *ops;       // Which of the family's ops.
    // Attributes to set, up to a NULL; or else a function that gives the same, and an empty text for one to skip.
    const char *const *values;
    bool (*value)(const cf_call *given, const cf_target *target, size_t number, cf_text *out);
    // How little a value means until the next dimension has one too. A first search ignores a weak tie.
    enum { CF_UNTIED, CF_WEAKLY_TIED, CF_TIED } tie;
    bool only_distinct;    // A value that changes no arithmetic is not worth naming.
    bool always_named;     // A report names it even at its default.
    bool leads;            // A summary starts with its value alone.
    const char *companion; // Another attribute that the values may set, which a report then names too.
    bool last_resort;      // Tried alone, with every value of the others, and only if nothing else gives the bits.
    int turn; // From 1: when a hasty search varies it. Those whose effect shows through the others go first.
} cf_dimension;

enum { CF_MAX_DIMENSIONS = 16 };

// What a search varies for one program. All its steps share one target.
typedef struct {
    const cf_dimension *rows[CF_MAX_DIMENSIONS];
    size_t count;
    size_t target; // Which row is the target's; `count` or more if none is.
} cf_dimensions;

cf_dimensions cf_dimensions_of(const cf_program *program);
// The row that says how the dimension applies to the call; NULL if it does not.
const cf_dimension *cf_dimension_for(const cf_dimension *dimension, const cf_call *call);

// For a prepared call. Calls with the same text give the same bits.
cf_text cf_arithmetic_of(const cf_call *call);
// Whether the call's target has a matrix rule that is known in its own right, or needs none.
bool cf_has_own_rule(const cf_call *call);
