// Elements held against their allowances, and what those add up to.
#pragma once

#include "interp/program/op.h"

// An exact value, and how far from it a correct kernel's may be before its last rounding.
typedef struct {
    double exact;
    double bound; // In the worst case.
    double noise; // By the model of rounding errors.
} cf_tolerance;

typedef struct {
    double bound_used, noise_used; // The largest shares.
    double noise_squares, exact_squares;
    size_t elements;
    double misfit; // The squares of the shares of the noise.
} cf_tally;

// The distance from x to the nearest real that rounds to these bits; Inf for a NaN.
double cf_rounding_gap(cf_dtype dtype, uint64_t bits, double x, bool truncates);

// Returns whether an element that lies `gap` away fails. A gap of 0 never does.
bool cf_tally_add(cf_tally *tally, cf_tolerance tolerance, double gap);
void cf_tally_merge(cf_tally *tally, const cf_tally *part);
static inline bool cf_tally_passes(const cf_tally *tally) { return tally->bound_used <= 1 && tally->noise_used <= 1; }

// Fills in the tests `bound` and `noise`, and a caveat if the tally can show little.
void cf_tally_report(const cf_tally *tally, cf_allowance *out);
