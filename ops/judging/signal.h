// Whether an output's error is small beside the values that it should have.
//
// An allowance can grow as large as the values themselves. To be inside it then shows nothing, so a judge also measures
// the error that the output does have. Unless that is tiny, or small and no more than rounding usually leaves, the
// verdict is inconclusive.
#pragma once

#include "interp/program/op.h"

// Zeroed, it has no elements.
typedef struct {
    double error_sum, exact_sum;
    double error_squares, typical_squares, exact_squares;
    // The largest error that is not small beside its own exact value, and the largest that is also far from typical.
    double worst_error, worst_unusual_error;
    size_t elements;
    size_t unexplained; // NaN or Inf outputs that are allowed, although the exact value is finite.
} cf_signal;

// `error` is what remains of the output less `exact` once the output's own rounding is taken off. It is Inf for an
// output that is NaN or Inf where the exact value is not, and 0 for one that a legal execution is known to give.
// The errors of legal executions stay below `typical` in their root mean square.
void cf_signal_add(cf_signal *signal, double exact, double error, double typical);
// For results whose rows differ widely in size. An error stands out only beside `nearby`, the size of its own row.
void cf_signal_add_among(cf_signal *signal, double exact, double error, double typical, double nearby);
void cf_signal_merge(cf_signal *signal, const cf_signal *part);

// Whether the error is so small that the output is accurate, whatever made it.
bool cf_is_accurate(double error_squares, double exact_squares);
// Whether the error is so large that no allowance, however wide, could make the verdict conclusive.
bool cf_signal_is_hopeless(const cf_signal *signal);
bool cf_signal_is_clear(const cf_signal *signal);
// Unless the signal is clear, gives the allowance a doubt and this remedy. The allowance may be NULL.
void cf_signal_report(const cf_signal *signal, const char *remedy, cf_allowance *allowance);
