// Elements held against their allowances, and what those add up to.
#pragma once

#include "ops/judging/signal.h"

// An exact value, and how far from it a correct kernel's may be before its last rounding.
typedef struct {
    double exact;
    double bound;   // In the worst case.
    double noise;   // By the model of rounding errors.
    double typical; // As for cf_signal_add.
    double nearby;  // As for cf_signal_add_among; it may be 0.
} cf_tolerance;

typedef struct {
    double bound_used, noise_used; // The largest shares.
    double noise_squares;
    double misfit; // The squares of the shares of the noise.
    cf_signal signal;
} cf_tally;

static inline double cf_roundoff(cf_dtype dtype) { return cf_pow2(-cf_dtypes[dtype].fraction_bits - 1); }

// The distance from x to the nearest real that rounds to these bits; Inf for a NaN.
double cf_rounding_gap(cf_dtype dtype, uint64_t bits, double x, bool truncates);

// Returns whether an element that lies `gap` above the exact value, or below it if negative, fails. A gap of 0 never
// does.
bool cf_tally_add(cf_tally *tally, cf_tolerance tolerance, double gap);
// For an element that a correct kernel can give, but that is no less far from the exact value for that.
void cf_tally_excuse(cf_tally *tally, cf_tolerance tolerance, double gap);
void cf_tally_merge(cf_tally *tally, const cf_tally *part);
static inline bool cf_tally_passes(const cf_tally *tally) { return tally->bound_used <= 1 && tally->noise_used <= 1; }
static inline bool cf_tally_is_conclusive(const cf_tally *tally) {
    return cf_tally_passes(tally) && cf_signal_is_clear(&tally->signal);
}

// Fills in the tests `bound` and `noise`, and for a pass that shows little, a doubt with this remedy or a caveat.
void cf_tally_report(const cf_tally *tally, const char *remedy, cf_allowance *out);
