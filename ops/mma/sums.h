// Sums of products in f64, with the measures that say how far another order or a matrix unit can move them.
// docs/allowances.md gives the method.
#pragma once

#include "interp/units/matrix/dot.h"
#include "ops/judging/tally.h"

enum { CF_SUM_LANES = 32, CF_SUM_DEPTH = 32, CF_SUM_COUNT = 64 };
typedef double cf_sum_lanes[CF_SUM_LANES];

// Zeroed, these are empty sums.
typedef struct {
    cf_sum_lanes total, magnitude, highest, lowest; // The last two are of the running total.
    cf_sum_lanes squares;                           // Of the second factors, each times its `weight`.
} cf_sums;

// One k's first factors: each lane has its own.
typedef struct {
    cf_sum_lanes value, magnitude, weight;
} cf_lane_factors;

// The second factors, which all lanes share.
typedef struct {
    double value[CF_SUM_COUNT * CF_SUM_DEPTH], magnitude[CF_SUM_COUNT * CF_SUM_DEPTH];
    size_t count, depth;
    size_t sum_stride, k_stride;
    bool is_surely_finite;
} cf_shared_factors;

// How a kernel may treat its sums.
typedef struct {
    double step;           // The largest relative error of one addition.
    double unit;           // The roundoff of one addition, or of cutting one term.
    double block;          // So many terms share one rounding.
    double drift;          // What truncation takes from the running sum for each term, whatever the signs.
    bool is_fused;         // It is made of IEEE's fused operations, which as a rule neither truncate nor drift.
    double tiny;           // The absolute error of one addition, from underflow.
    double largest;        // Beyond this, it overflows.
    double factor_error;   // Of a product, from cutting its factors to tf32.
    double smallest_input; // A subnormal factor counts as this large,
    bool flushes;          // or as zero.
    double partial_unit;   // The roundoff of declared partial results, else 0,
    double partial_floor;  // and their smallest normal number.
    double narrow_unit;    // The roundoff of a declared accumulator, else 0.
} cf_sum_model;

cf_sum_model cf_sum_model_of(const cf_call *call, const cf_mma_unit *unit);
void cf_declare_partials(cf_sum_model *model, cf_dtype dtype);
// Reads an attribute such as `partial_dtype`.
bool cf_read_declared_dtype(cf_call *call, const char *name, cf_dtype *out);

// g(n): the relative error of n terms in any order, on units that may truncate.
static inline double cf_sum_error(const cf_sum_model *model, size_t terms) { return ((double)terms + 8) * model->step; }

static inline double cf_factor_value(const cf_sum_model *model, double x) {
    return model->flushes && __builtin_fabs(x) < model->smallest_input ? 0 : x;
}
static inline double cf_factor_magnitude(const cf_sum_model *model, double x) {
    const double magnitude = __builtin_fabs(x), floor = x == 0 ? 0 : model->smallest_input;
    return CF_MAX(floor, magnitude);
}
// H: the size that rounding errors are relative to. `root` is 1 / sqrt(terms).
static inline double cf_sum_height(const cf_sums *sums, size_t lane, double root) {
    return CF_MAX(sums->highest[lane] - sums->lowest[lane], sums->magnitude[lane] * root);
}

// What a model comes to for sums of one length.
typedef struct {
    double root;       // 1 / sqrt(terms).
    double compounded; // The bound, over A.
    double unit, roundings, random_walk;
    double drift, usual_drift, walk, accumulator; // Each over H.
    double partial_unit, partial_floor, usual_partial_floor, underflow;
} cf_sum_rates;

cf_sum_rates cf_sum_rates_of(const cf_sum_model *model, size_t terms);

// How far the additions, and the declared roundings, can move a sum. `magnitude` is its A, and `height` its H.
static inline cf_tolerance cf_tolerance_at(const cf_sum_rates *rates, double magnitude, double height) {
    const double spread = cf_spread_of(magnitude, 1) * rates->root;
    // The errors of n roundings add up like a random walk, to about 0.2 sqrt(n) u H. Where the terms lean one way, the
    // errors can too: H / A is near 1 then, and near 2.5 / sqrt(terms) for random signs. The 8 covers the last steps.
    const double leaning = magnitude > 0 ? rates->roundings * height / magnitude : 0;
    const double additions = rates->unit * height * (CF_MAX(4 * rates->random_walk, leaning) + 8);
    // The partial results are each off by u. Their errors add up to at most u A, and usually to well under u H.
    const double partials = rates->partial_unit * (magnitude + rates->partial_floor);
    const double usual_partials = CF_MIN(partials, rates->partial_unit * (4 * height + rates->usual_partial_floor));
    const double others = rates->underflow + rates->accumulator * height;
    return (cf_tolerance){.bound = rates->compounded * magnitude + partials + others,
                          .noise = additions + rates->drift * height + usual_partials + others,
                          .drift = rates->usual_drift * height,
                          .typical = rates->walk * (height + spread) + (usual_partials + others) / 4,
                          .spread = spread};
}

static inline cf_tolerance cf_sum_tolerance(const cf_sum_model *model, size_t terms, double magnitude, double height) {
    const cf_sum_rates rates = cf_sum_rates_of(model, terms);
    return cf_tolerance_at(&rates, magnitude, height);
}

void cf_begin_sum(cf_sums *sums, size_t lane, double first_term);
// From a matrix [count, depth].
void cf_load_shared_factors(cf_isa isa, const cf_sum_model *model, cf_matrix matrix, size_t count, size_t depth,
                            cf_shared_factors *out);
// Its quick way, for contiguous lines of the usual floats. False, with nothing done, for anything else.
typedef bool cf_lines_kernel(cf_matrix lines, size_t count, size_t length, double smallest, cf_shared_factors *out);
cf_lines_kernel CF_OF_EACH_ISA(cf_load_lines, );

// Adds the terms, in ascending k, to `shared->count` sums. Only the first `lanes` lanes are sure to get them.
typedef void cf_sums_kernel(const cf_lane_factors *own, size_t lanes, const cf_shared_factors *shared, bool squares,
                            cf_sums *sums);
cf_sums_kernel CF_OF_EACH_ISA(cf_add_terms, );
void cf_add_terms(cf_isa isa, const cf_lane_factors *own, size_t lanes, const cf_shared_factors *shared, bool squares,
                  cf_sums *sums);

// The same for one of the sums alone, which is several times as fast. `own` is that part of the first k's factors,
// `shared` is laid out as `layout` says, and `sums` is that part of the first of its sums.
typedef void cf_one_sum_kernel(const double *own, const double *shared, const cf_shared_factors *layout, double *sums);
cf_one_sum_kernel CF_OF_EACH_ISA(cf_add_one_sum, );
void cf_add_one_sum(cf_isa isa, const double *own, const double *shared, const cf_shared_factors *layout, double *sums);
enum {
    CF_FACTORS_STRIDE = sizeof(cf_lane_factors) / sizeof(double),
    CF_SUMS_STRIDE = sizeof(cf_sums) / sizeof(double)
};
