// The rule that all judges share. A judge describes each element by a tolerance, which rests on that element's own
// terms alone, and the tally turns those into a verdict. docs/checking.md states the rule.
#pragma once

#include "interp/program/op.h"

// An exact value, and how far from it a kernel's may be before its last rounding.
typedef struct {
    double exact;
    // Beyond either of these, the element fails: the worst case, and the model of every legal execution's errors.
    double bound, noise;
    // What rounding usually leaves: a systematic part, and the deviation of the rest. More than that is inconclusive.
    double drift, typical;
    // The size of a sum of its terms with random signs. The larger of this and |exact| is the element's scale.
    double spread;
    // How far it would move if it lost a twentieth of its terms. An error as large is inconclusive, whoever made it.
    double loss;
} cf_tolerance;

// A twentieth of the terms holds that share of their total, and that share of their variance.
static inline double cf_loss_of(double total, double spread) {
    return __builtin_sqrt(total * total * (1.0 / 20 / 20) + spread * spread * (1.0 / 20));
}
// For normal terms this is their root sum of squares, whose mean magnitude is sqrt(2 / pi) of their deviation. Unlike
// that root, it does not let one large term hide all the others.
static inline double cf_spread_of(double magnitude, double count) { return 1.25 * magnitude / __builtin_sqrt(count); }

// Zeroed, it has no elements. Each figure is of errors in their own elements' units, so no element outweighs another.
typedef struct {
    size_t elements;               // With a finite exact value,
    size_t scaled;                 // and of those, with any term that is not zero.
    size_t inexact;                // As in an allowance.
    size_t lost, unusual;          // Too far off for their loss, and for their typical error.
    size_t unexplained;            // NaN or Inf where the exact value is finite, and yet legal.
    double bound_used, noise_used; // The largest shares.
    double worst_doubted;          // The largest error of a lost or unusual element, over its scale.
    double worst_reach;            // The largest error that would have passed, over its scale.
    // Sums of squares: of errors over noise, loss, typical error and scale; and of noise and reach over scale.
    double by_noise, by_loss, by_typical, by_scale, noise_by_scale, reach_by_scale;
    // For the one factor that best explains the errors. With x an exact value and e the error that the interpreter's
    // does not account for, each over the scale, these are the sums of x x, x e and e e.
    double values, values_by_errors, errors;
} cf_tally;

// What became of one element.
typedef struct {
    float share; // Of its allowance. Above 1, it fails.
    bool is_doubted;
} cf_finding;

static inline bool cf_finding_fails(cf_finding finding) { return finding.share > 1; }
// Gives the finding to a caller that asked for each element's, and returns whether the element fails.
static inline bool cf_note_finding(const cf_call *call, size_t index, cf_finding finding) {
    if (call->allowance && call->allowance->shares) call->allowance->shares[index] = finding.share;
    if (call->allowance && call->allowance->doubted) call->allowance->doubted[index] = finding.is_doubted;
    return cf_finding_fails(finding);
}

static inline double cf_roundoff(cf_dtype dtype) { return cf_pow2(-cf_dtypes[dtype].fraction_bits - 1); }

// The distance from x to the nearest real that rounds to these bits; Inf for a NaN that x does not round to.
double cf_rounding_gap(cf_dtype dtype, uint64_t bits, double x, bool truncates);

// An element's error, less its last rounding. A gap of 0 always passes.
typedef struct {
    cf_dtype dtype;
    double gap;
    double own_gap; // The interpreter's, which is one sample of what rounding leaves here.
    bool is_legal;  // A legal execution is known to give it, so it cannot fail.
    bool is_low;    // It is below the exact value.
} cf_deviation;

// Of the kernel's bits, beside the interpreter's. Where `exact` is Inf or NaN, the gap is 0 or Inf.
cf_deviation cf_deviation_of(const cf_call *call, cf_dtype dtype, uint64_t theirs, uint64_t own, double exact);

cf_finding cf_tally_add(cf_tally *tally, const cf_tolerance *tolerance, cf_deviation deviation);
void cf_tally_merge(cf_tally *tally, const cf_tally *part);

static inline bool cf_tally_passes(const cf_tally *tally) { return tally->bound_used <= 1 && tally->noise_used <= 1; }
bool cf_tally_is_conclusive(const cf_tally *tally);
// The root mean square of the errors, each over its element's scale and at most 1.
double cf_tally_error(const cf_tally *tally);
// 0 for a failure, 1 for an inconclusive verdict and 2 for a pass.
static inline int cf_tally_merit(const cf_tally *tally) {
    return cf_tally_passes(tally) + cf_tally_is_conclusive(tally);
}
// Whether a declaration could make it a pass: it is none, and its errors are neither gross nor all legal already.
bool cf_tally_may_be_mended(const cf_tally *tally);

// Fills in the tests `bound` and `noise`. A pass gets its reach, and an inconclusive verdict a doubt with this remedy.
void cf_tally_report(const cf_tally *tally, const char *remedy, cf_allowance *out);
