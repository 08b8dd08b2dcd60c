#include "ops/judging/executions.h"

#include "interp/numbers/conversion.h"
#include "interp/tensors/random.h"

#include <math.h>
#include <stdlib.h>

enum { SHUFFLES = 12, LARGEST_SUBGROUP = 128 };
// A full search of orders takes up to a millisecond. After so many have failed, the verdict needs no more.
enum { ENOUGH_FAILED_SEARCHES = 64 };
// A run's errors add up like a random walk. Past seven deviations lies one result in 10^11.
static const double DEVIATIONS = 7;

bool cf_read_accumulator(cf_call *call, cf_dtype dtype, cf_dtype *out) {
    cf_dtype stated = CF_NO_DTYPE;
    if (!cf_attribute_dtype(call, "accumulator", &stated)) return false;
    *out = stated ? stated : dtype;
    if (*out == dtype || (cf_is_float(dtype) && (stated == CF_F64 || (stated == CF_F32 && dtype != CF_F64))))
        return true;
    return cf_fail_attribute(call, "accumulator", "%s values cannot accumulate in %s; floats can in f32 or f64",
                             cf_dtype_name(dtype), cf_dtype_name(stated));
}

bool cf_order_judge_init(cf_order_judge *judge, size_t fewest, cf_arena *arena, cf_error *error) {
    const bool may_search = fewest <= CF_ENUMERATED_UPDATES + 1;
    *judge = (cf_order_judge){may_search ? cf_order_search_new(arena, error) : NULL};
    return judge->search || !may_search;
}

void cf_read_doubles(cf_isa isa, cf_dtype dtype, const void *first, size_t stride, double *out, size_t count) {
    enum { PIECE = 256 };
    const size_t size = cf_size(dtype);
    for (size_t i = 0; dtype == CF_F64 && i < count; i++) out[i] = ((const double *)first)[i * stride];
    for (size_t start = 0; dtype != CF_F64 && start < count; start += PIECE) {
        const size_t length = CF_MIN(count - start, (size_t)PIECE);
        uint32_t gathered[PIECE];
        float floats[PIECE];
        for (size_t i = 0; stride != 1 && i < length; i++)
            cf_store(size, gathered, i, cf_load(size, first, (start + i) * stride));
        cf_cast_run(isa, dtype, stride == 1 ? (const char *)first + start * size : (void *)gathered, CF_F32, floats,
                    length);
        for (size_t i = 0; i < length; i++) out[start + i] = floats[i];
    }
}

// To nearest even, with no limit above. Adding 1.5 * 2^52 steps of the format leaves no bit below one step.
static double rounded(const cf_dtype_info *format, double x) {
    const int exponent = CF_MAX((int)(cf_f64_bits(x) >> 52 & 0x7ff) - 1023, format->min_exponent);
    if (format->bits == 64 || exponent > 900) return x;
    const double shift = 1.5 * cf_pow2(exponent - format->fraction_bits + 52);
    return (x + shift) - shift;
}

// What the orders that were tried have given.
typedef struct {
    double lowest, highest;
    double deviation; // The largest root of the summed squares of one run's rounding errors.
} results;

static double add_error(double a, double b, double sum) { // Knuth's exact error of a floating-point sum.
    const double b_part = sum - a;
    return (a - (sum - b_part)) + (b - b_part);
}

// Combines the terms from first to last, and returns the result.
static double execute(const cf_combining *how, const double *terms, size_t count, results *seen) {
    const cf_dtype_info *format = &cf_dtypes[how->accumulator];
    double total = terms[0], squares = 0;
    for (size_t i = 1; i < count; i++) {
        const double wide = how->op == CF_ADD ? total + terms[i] : total * terms[i], next = rounded(format, wide);
        // A product's errors are relative, since the later factors scale them.
        const double error =
            how->op == CF_ADD ? wide - next + add_error(total, terms[i], wide) : fma(total, terms[i], -next) / wide;
        squares += error * error;
        total = next;
    }
    const double deviation = sqrt(squares) * (how->op == CF_ADD ? 1 : fabs(total));
    seen->lowest = fmin(seen->lowest, total);
    seen->highest = fmax(seen->highest, total);
    // An order that left the format's range says nothing of how far the others stray.
    seen->deviation = isfinite(deviation) ? fmax(seen->deviation, deviation) : INFINITY;
    return total;
}

static void reverse(double *terms, size_t count) {
    for (size_t i = 0; i < count / 2; i++) {
        const double first = terms[i];
        terms[i] = terms[count - 1 - i];
        terms[count - 1 - i] = first;
    }
}

static void shuffle(double *terms, size_t count, uint64_t seed) {
    for (size_t i = 1; i < count; i++) {
        const size_t pick = (size_t)(((cf_u128)cf_random_word(seed, i, 0) * (i + 1)) >> 64);
        const double taken = terms[pick];
        terms[pick] = terms[i];
        terms[i] = taken;
    }
}

static int by_value(const void *a, const void *b) {
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static int by_magnitude(const void *a, const void *b) {
    return by_value(&(double){fabs(*(const double *)a)}, &(double){fabs(*(const double *)b)});
}

// The share of the allowance that is used by a result whose rounding could have come from `nearest`.
static double share_used(const results *seen, double exact, double nearest) {
    const double edge = nearest > exact ? seen->highest - exact : exact - seen->lowest;
    return nearest == exact ? 0 : fabs(nearest - exact) / (edge + DEVIATIONS * seen->deviation);
}

// Tries ever more orders, until the result lies among theirs: the given one, its reverse, shuffles, and at last sorted
// orders, in which small terms are lost or the running total climbs highest.
static double noise_used(const cf_combining *how, double *terms, size_t count, double exact, double nearest,
                         results *seen) {
    double *free_terms = terms + !how->any_tree;
    const size_t free_count = count - !how->any_tree;
    for (size_t order = 0; order < 1 + SHUFFLES + 4 && share_used(seen, exact, nearest) > 1; order++) {
        const size_t sorted = order - 1 - SHUFFLES;
        if (order >= 1 && order <= SHUFFLES)
            shuffle(free_terms, free_count, order);
        else if (order == 0 || sorted % 2)
            reverse(free_terms, free_count);
        else
            qsort(free_terms, free_count, sizeof *terms, sorted ? by_magnitude : by_value);
        execute(how, terms, count, seen);
    }
    return share_used(seen, exact, nearest);
}

// If all terms are multiples of one step, and neither sign's total leaves the precision, then no addition rounds.
static bool every_sum_is_exact(cf_dtype dtype, const double *terms, size_t count) {
    double above = 0, below = 0;
    for (size_t i = 0; i < count; i++) *(terms[i] < 0 ? &below : &above) += fabs(terms[i]);
    const double reach = fmax(above, below);
    if (above + below == 0) return true;
    if (!(above + below < INFINITY && reach < cf_to_double(dtype, cf_dtypes[dtype].max_finite))) return false;
    const double step = ldexp(1, ilogb(reach) - cf_dtypes[dtype].fraction_bits);
    for (size_t i = 0; i < count; i++)
        if (step != 0 && fmod(terms[i], step) != 0) return false;
    return true;
}

// A sum is taken with the exact errors of its additions, so that it is right even for f64 terms that cancel.
static double exact_sum(const double *terms, size_t count) {
    double total = 0, errors = 0;
    for (size_t i = 0; i < count; i++) {
        const double next = total + terms[i];
        errors += add_error(total, terms[i], next);
        total = next;
    }
    return isfinite(errors) ? total + errors : total;
}

// The deviation of the error of a running sum in a random order. Each step errs by 0.45 u of the sum so far. That goes
// from the start to the total on a straight line, around which the terms' variance makes it stray.
static double typical_of_a_run(double unit, double steps, double start, double total, double squares) {
    const double line = (start * start + start * total + total * total) / 3;
    return 0.45 * unit * sqrt(steps * (line + squares / 2));
}

// Past a subgroup's size, kernels add short runs and then join those by a tree, each level of which errs like one step.
// The wider the dtype, the longer the runs that it bears: half the root of 1 / u is 8 terms for bf16 and 2,048 for f32.
static double usual_steps(const cf_combining *how, size_t count) {
    if (!how->any_tree || count <= LARGEST_SUBGROUP) return (double)count;
    return fmin((double)count, 0.5 / sqrt(cf_roundoff(how->accumulator))) + log2((double)count);
}

static cf_tolerance describe_sum(const cf_combining *how, const double *terms, size_t count) {
    double magnitude = 0, squares = 0, nonzero = 0;
    for (size_t i = 0; i < count; i++) {
        magnitude += fabs(terms[i]);
        squares += terms[i] * terms[i];
        nonzero += terms[i] != 0;
    }
    // However large a scatter's original is, the terms that can be lost are the updates.
    const double exact = exact_sum(terms, count), start = how->any_tree ? 0 : terms[0];
    const double others = CF_MAX(nonzero - (start != 0), 1), unit = cf_roundoff(how->accumulator);
    return (cf_tolerance){exact,
                          INFINITY,
                          INFINITY,
                          .typical =
                              typical_of_a_run(unit, usual_steps(how, count), start, exact, squares - start * start),
                          .spread = cf_spread_of(magnitude, CF_MAX(nonzero, 1)),
                          .loss = cf_loss_of(exact - start, cf_spread_of(magnitude - fabs(start), others))};
}

// The errors of a product are relative ones, and so is the least that losing some of its factors would do.
static cf_tolerance describe_product(const cf_combining *how, const double *terms, size_t count) {
    long double product = 1;
    for (size_t i = 0; i < count; i++) product *= terms[i];
    const double exact = (double)product, size = fabs(exact);
    return (cf_tolerance){exact,          INFINITY,
                          INFINITY,       .typical = 0.6 * cf_roundoff(how->accumulator) * sqrt((double)count) * size,
                          .spread = size, .loss = cf_loss_of(exact, 0)};
}

static bool is_searchable(const cf_combining *how, size_t count) {
    return count <= (how->any_tree ? CF_ENUMERATED_LANES : CF_ENUMERATED_UPDATES + 1);
}

static bool search_fails(cf_order_judge *judge, const cf_combining *how, const uint64_t values[], size_t count,
                         cf_wanted wanted) {
    if (judge->failed_searches >= ENOUGH_FAILED_SEARCHES) {
        judge->unsearched++;
        return false;
    }
    const bool found = how->any_tree
                           ? cf_some_tree_gives(judge->search, how->op, how->accumulator, values, count, wanted)
                           : cf_some_order_gives(judge->search, &how->combiner, values, count, wanted);
    judge->failed_searches += !found;
    return !found;
}

// One total that is neither the interpreter's nor the exact one.
typedef struct {
    const cf_combining *how;
    double *terms;
    size_t count;
    uint64_t theirs;
    double exact;
    double held; // The value nearest to `exact` that the accumulator may have held before its last rounding.
} total;

// Whether a kernel with the next wider accumulator could give it. One that first sums a slot's updates there, and
// rounds them before they join the original, is such a kernel too.
static bool wider_accumulator_gives(const total *sum, double gap) {
    const cf_combining *how = sum->how;
    const cf_dtype wider = cf_is_narrow_float(how->accumulator) ? CF_F32 : CF_F64;
    const double nearest = sum->exact + copysign(gap, sum->held - sum->exact);
    if (cf_order_bound_used(how->op, wider, sum->terms, sum->count, false, nearest) <= 1) return true;
    if (how->any_tree || how->op != CF_ADD) return false;
    const double updates = rounded(&cf_dtypes[how->accumulator], exact_sum(sum->terms + 1, sum->count - 1));
    return cf_rounding_gap(how->result, sum->theirs, sum->terms[0] + updates, false) == 0;
}

// A short total passes if some order gives it, or errs further in the same direction.
static bool no_order_is_worse(cf_order_judge *judge, const total *sum) {
    const cf_combining *how = sum->how;
    uint64_t values[CF_ENUMERATED_UPDATES + 1];
    for (size_t i = 0; i < sum->count; i++) values[i] = cf_from_double(how->accumulator, sum->terms[i]);
    const double error = cf_to_double(how->result, sum->theirs) - sum->exact;
    return search_fails(judge, how, values, sum->count,
                        (cf_wanted){how->result, sum->theirs, sum->exact, isfinite(error) ? error : 0});
}

// The cheap tests come first: the proven bound, and whether there is only one answer. Each that is run sets its
// allowance, and an allowance of 0 stands for a total that no order gives.
static void test_total(cf_order_judge *judge, const total *sum, cf_tolerance *tolerance, cf_deviation *deviation) {
    const cf_combining *how = sum->how;
    const double bound_used =
        cf_order_bound_used(how->op, how->accumulator, sum->terms, sum->count, !how->any_tree, sum->held);
    const bool is_finite = isfinite(sum->exact) && isfinite(sum->held);
    if (!is_finite) deviation->gap = INFINITY;
    if (is_finite || bound_used > 1) tolerance->bound = deviation->gap / bound_used;
    if (bound_used > 1) return;
    if (how->op == CF_ADD && every_sum_is_exact(how->accumulator, sum->terms, sum->count)) {
        tolerance->noise = 0;
    } else if (is_searchable(how, sum->count)) {
        deviation->is_legal =
            (is_finite && wider_accumulator_gives(sum, deviation->gap)) || !no_order_is_worse(judge, sum);
        if (!deviation->is_legal) tolerance->noise = 0;
    } else if (!is_finite) {
        deviation->is_legal = true;
    } else {
        results seen = {sum->exact, sum->exact};
        const double in_order = execute(how, sum->terms, sum->count, &seen);
        // Bits of the given order are a legal kernel's, unless they are so few that they may agree by chance.
        deviation->is_legal = !cf_is_narrow_float(how->result) && cf_from_double(how->result, in_order) == sum->theirs;
        // Where terms are lost in one run, they are lost in any.
        if (usual_steps(how, sum->count) == (double)sum->count) tolerance->drift = fabs(in_order - sum->exact);
        tolerance->noise = deviation->gap / noise_used(how, sum->terms, sum->count, sum->exact, sum->held, &seen);
    }
}

cf_finding cf_judge_total(cf_order_judge *judge, const cf_call *call, const cf_combining *how, double terms[],
                          size_t count, uint64_t own, uint64_t theirs) {
    cf_tolerance tolerance = (how->op == CF_ADD ? describe_sum : describe_product)(how, terms, count);
    const double exact = tolerance.exact;
    cf_deviation deviation = cf_deviation_of(call, how->result, theirs, own, exact);
    if (deviation.is_legal) return cf_tally_add(&judge->tally, &tolerance, deviation);
    const double y = cf_to_double(how->result, theirs);
    // A sum's zero has the sign of whatever the accumulator began with, but a product's has that of its factors.
    if (how->op == CF_MULTIPLY && y == 0 && !signbit(y) != !signbit(exact) && cf_has_negative_zero(how->result)) {
        deviation.gap = INFINITY;
    } else if (deviation.gap != 0) {
        const bool is_rounded = how->result != how->accumulator && isfinite(exact) && !isnan(y);
        const double held = is_rounded ? exact + copysign(deviation.gap, y - exact) : y;
        test_total(judge, &(total){how, terms, count, theirs, exact, held}, &tolerance, &deviation);
    }
    return cf_tally_add(&judge->tally, &tolerance, deviation);
}

bool cf_no_order_gives(cf_order_judge *judge, const cf_combining *how, const uint64_t values[], size_t count,
                       uint64_t theirs) {
    if (is_searchable(how, count)) return search_fails(judge, how, values, count, (cf_wanted){how->result, theirs});
    judge->undecided++;
    return false;
}

void cf_order_judges_report(const cf_order_judge judges[], size_t count, const char *remedy, cf_call *call) {
    cf_allowance *out = call->allowance;
    cf_order_judge all = {0};
    if (!out) return;
    for (const cf_order_judge *judge = judges; judge < judges + count; judge++) {
        cf_tally_merge(&all.tally, &judge->tally);
        all.unsearched += judge->unsearched;
        all.undecided += judge->undecided;
    }
    if (all.tally.elements) cf_tally_report(&all.tally, remedy, out);
    out->reference = cf_format("the exact totals");
    out->misfit = all.tally.by_noise; // The noise is known only where it was needed.
    out->caveat = (cf_text){0};
    if (all.unsearched)
        out->caveat = cf_format("%zu more elements differ, but their orders were not searched", all.unsearched);
    if (!all.undecided) return;
    out->doubt = cf_format("%zu elements differ from the in-order value, and the orders of a custom combiner are "
                           "searched for at most %d updates",
                           all.undecided, CF_ENUMERATED_UPDATES);
    out->remedy = cf_format("give each slot at most %d updates", CF_ENUMERATED_UPDATES);
}
