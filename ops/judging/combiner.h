// Combining values whose order the hardware is free to choose: the regions, and what any order can give.
#pragma once

#include "interp/attributes/expression.h"

// The presets, over the variables `update` and `current`.
extern const char *const cf_combiner_presets[][2];

// The operator of a combiner that applies one to its two variables; CF_VARIABLE for plain `update`, else CF_CONSTANT.
cf_operator cf_combiner_operator(const cf_expression *combiner);

enum { CF_ENUMERATED_UPDATES = 8, CF_ENUMERATED_LANES = 6 };

// Scratch memory for the searches below.
typedef struct cf_order_search cf_order_search;
cf_order_search *cf_order_search_new(cf_arena *arena, cf_error *error);

// A result that is sought. The total is rounded to its dtype first.
typedef struct {
    cf_dtype dtype;
    uint64_t bits;
    // If `error` is not 0, a result that errs further from `exact` in that direction will do too: the one sought is
    // more accurate.
    double exact, error;
} cf_wanted;

// values[0] is the start, and up to CF_ENUMERATED_UPDATES updates follow. Does some order of them give the result?
bool cf_some_order_gives(cf_order_search *search, const cf_expression *combiner, const uint64_t values[], size_t count,
                         cf_wanted result);
// The same for any tree over up to CF_ENUMERATED_LANES values.
bool cf_some_tree_gives(cf_order_search *search, cf_operator op, cf_dtype dtype, const uint64_t values[], size_t count,
                        cf_wanted result);
// For floats of this dtype under CF_ADD or CF_MULTIPLY: the share of the worst error of any order that a total uses.
// It is Inf for a sign, an Inf or a NaN that no order gives.
double cf_order_bound_used(cf_operator op, cf_dtype dtype, const double terms[], size_t count, bool one_by_one,
                           double total);
