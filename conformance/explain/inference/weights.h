// The weights that a kernel gave to the terms of some elements: those of one row, or a sample of all rows.
//
// If some terms gain the weight d, a sum gains d times their total. A mean y = N / D becomes (N + d n) / (D + d s),
// where n and s are their values and shares; so it is off by d (n - y s) / D, which is linear in d too, because y is
// known.
#pragma once

#include "conformance/explain/inference/inference.h"

// The terms from `first` up to, but without, `end`.
typedef struct {
    size_t first, end;
} cf_span;

typedef struct {
    size_t series;
    cf_span span;
    double change;    // What is added to the weight that is due.
    size_t period;    // If not 0, the span recurs.
    bool values_only; // In a mean, the divisor stays as it is due.
} cf_term_set;

enum { CF_MAX_TERM_SETS = 12, CF_MAX_UNKNOWNS = 32 };

typedef struct {
    cf_term_set sets[CF_MAX_TERM_SETS];
    size_t count;
} cf_reweighing;

// Everything is relative to each element's size.
typedef struct cf_term_fit {
    const cf_model *model;
    size_t elements;
    double theirs[CF_LARGEST_FIT], errors[CF_LARGEST_FIT];
    // [terms + 1, elements]: n - y s and s, over D, for the terms before each place. A sum has no shares.
    double *effects, *shares;
    cf_span due;              // Of the last element's first series.
    size_t earliest, longest; // Among the elements: the first term that counts, and the length of a sequence.
} cf_term_fit;

// The inference has one fit, which this fills anew. NULL if too few of the elements are finite.
cf_term_fit *cf_fit_terms(cf_inference *inference, cf_sample sample);
// What a weight of one more on the set would add to each element's error and to its divisor.
void cf_set_effects(const cf_term_fit *fit, const cf_term_set *set, double *effects, double *shares);

typedef struct {
    double changes[CF_MAX_UNKNOWNS], errors[CF_MAX_UNKNOWNS]; // The latter are standard errors.
    double misfit;                                            // Per element, less one for each unknown.
} cf_solution;

// Least squares, for the changes of the weights of these sets.
cf_solution cf_solve_weights(const cf_term_fit *fit, const cf_term_set *sets, size_t count);
// Adds the set that accounts best for what the others leave, and fits all their weights anew. Returns the squared error
// that is left, or Inf if there is no such set.
double cf_add_term_set(const cf_term_fit *fit, cf_reweighing *found, bool only_periods);
// The squared error that the sets leave. `left` gets each element's.
double cf_leave_errors(const cf_term_fit *fit, const cf_reweighing *found, double *left);
static inline double cf_error_left(const cf_term_fit *fit, const cf_reweighing *found) {
    return cf_leave_errors(fit, found, (double[CF_LARGEST_FIT]){0});
}

// These are for the terms that the model has listed last. The span has those of the first series that count.
cf_span cf_span_of(const cf_model *model);
cf_term_sum cf_sum_of_set(const cf_model *model, const cf_term_set *set);
cf_prediction cf_reweighed(const cf_model *model, const cf_term_set *sets, size_t count, const cf_witness *witness);

// The sentence for one set. It also gives the id of the fault.
cf_text cf_term_set_text(const cf_term_fit *fit, const cf_term_set *set, const char **out_id);
// Adds a row to the evidence, with the weights that it gave to runs of the first series.
void cf_show_weights(json_t *evidence, cf_text text, const cf_term_fit *fit, const cf_term_set *sets, size_t count);
