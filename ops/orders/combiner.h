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

// values[0] is the start, and up to CF_ENUMERATED_UPDATES updates follow. Does some order of them give `result`?
bool cf_some_order_gives(cf_order_search *search, const cf_expression *combiner, const uint64_t values[], size_t count,
                         uint64_t result);
// The same for any tree over up to CF_ENUMERATED_LANES values.
bool cf_some_tree_gives(cf_order_search *search, cf_operator op, cf_dtype dtype, const uint64_t values[], size_t count,
                        uint64_t result);
// For more floats than that, under CF_ADD or CF_MULTIPLY: is `result` within the worst error of any order?
bool cf_within_order_bound(cf_operator op, cf_dtype dtype, const uint64_t values[], size_t count, bool one_by_one,
                           uint64_t result);
