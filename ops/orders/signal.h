// Whether an output's error is small beside the values that it should have.
//
// An allowance can grow as large as the values themselves. To be inside it then shows nothing, so a judge also measures
// the error that the output does have. If that is not small, the verdict is inconclusive.
#pragma once

#include "interp/program/op.h"

// Zeroed, it has no elements.
typedef struct {
    double error_squares, exact_squares;
    double worst_error; // The largest error that is not small beside its own exact value.
    size_t elements;
    size_t unexplained; // NaN or Inf outputs that are allowed, although the exact value is finite.
} cf_signal;

// `error` is what remains of the distance to `exact` once the output's own rounding is taken off. It is Inf for an
// output that is NaN or Inf where the exact value is not. Leave out an element that is known to be right, such as one
// that a legal order gives exactly, or add it with an error of 0.
void cf_signal_add(cf_signal *signal, double exact, double error);
void cf_signal_merge(cf_signal *signal, const cf_signal *part);

bool cf_signal_is_clear(const cf_signal *signal);
// Unless the signal is clear, gives the allowance a doubt and this remedy. The allowance may be NULL.
void cf_signal_report(const cf_signal *signal, const char *remedy, cf_allowance *allowance);
