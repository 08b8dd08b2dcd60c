// Judging one total of many floats, by the errors that legal orders really make on those floats.
// docs/allowances.md gives the method.
#pragma once

#include "ops/judging/combiner.h"
#include "ops/judging/tally.h"

typedef struct {
    cf_expression combiner; // In the accumulator's dtype. For a tree, only `op` counts.
    cf_operator op;         // As cf_combiner_operator gives it.
    cf_dtype accumulator, result;
    bool any_tree; // Otherwise the first value is the start, and the others join it one by one.
} cf_combining;

// One thread's memory and findings.
typedef struct {
    cf_order_search *search; // NULL unless a total can be short enough to be searched.
    size_t failed_searches;
    size_t unsearched; // Elements that were left undecided, once the output had failed anyway.
    size_t undecided;  // Elements that there are too many orders to decide.
    cf_tally tally;
} cf_order_judge;

// For totals of at least `fewest` values.
bool cf_order_judge_init(cf_order_judge *judge, size_t fewest, cf_arena *arena, cf_error *error);

// Whether the total has an exact value, and so is for cf_judge_total. Any other is for cf_no_order_gives.
static inline bool cf_is_rounded_total(const cf_combining *how) {
    return cf_is_float(how->accumulator) && (how->op == CF_ADD || how->op == CF_MULTIPLY);
}

// Reads floats that lie `stride` elements apart.
void cf_read_doubles(cf_isa isa, cf_dtype dtype, const void *first, size_t stride, double *out, size_t count);

// Judges `theirs`, where the interpreter gives `own`. Both have the result's dtype. The terms are left in any order.
cf_finding cf_judge_total(cf_order_judge *judge, const cf_call *call, const cf_combining *how, double terms[],
                          size_t count, uint64_t own, uint64_t theirs);
// For other bits than the interpreter's. The values are in the accumulator's dtype.
bool cf_no_order_gives(cf_order_judge *judge, const cf_combining *how, const uint64_t values[], size_t count,
                       uint64_t theirs);

// Fills in the call's allowance from the findings of all its threads.
void cf_order_judges_report(const cf_order_judge judges[], size_t count, const char *remedy, cf_call *call);

// Reads `accumulator`, for values of this dtype. It is that dtype unless the attribute names a wider float.
bool cf_read_accumulator(cf_call *call, cf_dtype dtype, cf_dtype *out);
