// Judging one total of many floats, by the errors that legal orders really make on those floats.
// docs/allowed-sums.md gives the method.
#pragma once

#include "ops/judging/combiner.h"
#include "ops/judging/signal.h"

typedef struct {
    cf_expression combiner; // In the accumulator's dtype. For a tree, only `op` counts.
    cf_operator op;         // As cf_combiner_operator gives it.
    cf_dtype accumulator, result;
    bool any_tree; // Otherwise the first value is the start, and the others join it one by one.
} cf_combining;

// One thread's memory and findings.
typedef struct {
    cf_order_search *search;
    double *terms;
    size_t failed_searches;
    size_t unsearched; // Elements that were left undecided, once the output had failed anyway.
    size_t undecided;  // Elements that there are too many orders to decide.
    cf_signal signal;
    double bound_used, noise_used;
} cf_order_judge;

// For totals of up to `count` values.
bool cf_order_judge_init(cf_order_judge *judge, size_t count, cf_arena *arena, cf_error *error);

// Whether no legal order gives `theirs`, where the interpreter gives `own`. The values are in the accumulator's dtype,
// and the other two in the result's.
bool cf_no_order_gives(cf_order_judge *judge, const cf_combining *how, const uint64_t values[], size_t count,
                       uint64_t own, uint64_t theirs);
// For an element that has the interpreter's bits.
void cf_order_judge_accept(cf_order_judge *judge, const cf_combining *how, uint64_t own);

// Fills in the call's allowance from the findings of all its threads.
void cf_order_judges_report(const cf_order_judge judges[], size_t count, const char *remedy, cf_call *call);

// Reads `accumulator`, for values of this dtype. It is that dtype unless the attribute names a wider float.
bool cf_read_accumulator(cf_call *call, cf_dtype dtype, cf_dtype *out);
