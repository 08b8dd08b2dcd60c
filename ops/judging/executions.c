#include "ops/judging/executions.h"

#include "interp/numbers/conversion.h"
#include "interp/tensors/random.h"
#include "ops/judging/tally.h"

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

bool cf_order_judge_init(cf_order_judge *judge, size_t count, cf_arena *arena, cf_error *error) {
    *judge = (cf_order_judge){cf_order_search_new(arena, error), cf_alloc(arena, count, sizeof(double), error)};
    return judge->search && judge->terms;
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
} spread;

static double add_error(double a, double b, double sum) { // Knuth's exact error of a floating-point sum.
    const double b_part = sum - a;
    return (a - (sum - b_part)) + (b - b_part);
}

// Combines the terms from first to last, and returns the result.
static double execute(const cf_combining *how, const double *terms, size_t count, spread *seen) {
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
static double share_used(const spread *seen, double exact, double nearest) {
    const double edge = nearest > exact ? seen->highest - exact : exact - seen->lowest;
    return nearest == exact ? 0 : fabs(nearest - exact) / (edge + DEVIATIONS * seen->deviation);
}

// Tries ever more orders, until the result lies among theirs: the given one, its reverse, shuffles, and at last sorted
// orders, in which small terms are lost or the running total climbs highest.
static double noise_used(const cf_combining *how, double *terms, size_t count, double exact, double nearest,
                         spread *seen) {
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

static double exact_total(cf_operator op, const double *terms, size_t count) {
    long double total = terms[0];
    for (size_t i = 1; i < count; i++) total = op == CF_ADD ? total + terms[i] : total * terms[i];
    return (double)total;
}

static bool is_searchable(const cf_combining *how, size_t count) {
    return count <= (how->any_tree ? CF_ENUMERATED_LANES : CF_ENUMERATED_UPDATES + 1);
}

static bool search_fails(cf_order_judge *judge, const cf_combining *how, const uint64_t values[], size_t count,
                         uint64_t theirs) {
    const cf_wanted wanted = {how->result, theirs};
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

void cf_order_judge_accept(cf_order_judge *judge, const cf_combining *how, uint64_t own) {
    if (cf_is_float(how->result)) cf_signal_add(&judge->signal, cf_to_double(how->result, own), 0, 0);
}

// The value nearest to `exact` that the accumulator may have held before it was rounded to `theirs`.
static double before_last_rounding(const cf_combining *how, uint64_t theirs, double exact) {
    const double y = cf_to_double(how->result, theirs);
    if (how->result == how->accumulator || !isfinite(exact) || isnan(y)) return y;
    const double gap = cf_rounding_gap(how->result, theirs, exact, false);
    return gap == 0 ? exact : exact + copysign(gap, y - exact);
}

// Past a subgroup's size, kernels add by trees. Each level of one errs by about the roundoff of the terms' root sum of
// squares, or of the total if they have one sign.
static double typical_of_a_long_tree(cf_dtype dtype, const double *terms, size_t count, double exact) {
    double squares = 0;
    for (size_t i = 0; i < count; i++) squares += terms[i] * terms[i];
    return cf_roundoff(dtype) * (fabs(exact) + 2 * sqrt(squares));
}

static bool refuse(cf_order_judge *judge, double bound_used) {
    judge->bound_used = fmax(judge->bound_used, bound_used);
    return true;
}

// The cheap tests come first: the proven bound, and whether there is only one answer.
static bool no_float_order_gives(cf_order_judge *judge, const cf_combining *how, const uint64_t values[], size_t count,
                                 uint64_t own, uint64_t theirs) {
    double *terms = judge->terms;
    for (size_t i = 0; i < count; i++) terms[i] = cf_to_double(how->accumulator, values[i]);
    const double exact = exact_total(how->op, terms, count), held = before_last_rounding(how, theirs, exact);
    const double bound_used = cf_order_bound_used(how->op, how->accumulator, terms, count, !how->any_tree, held);
    if (bound_used > 1) return refuse(judge, bound_used);
    const bool is_other_zero = cf_to_double(how->result, own) == cf_to_double(how->result, theirs);
    if (how->op == CF_ADD && !is_other_zero && every_sum_is_exact(how->accumulator, terms, count)) return true;
    if (is_searchable(how, count)) {
        cf_order_judge_accept(judge, how, own);
        return search_fails(judge, how, values, count, theirs);
    }
    judge->bound_used = fmax(judge->bound_used, bound_used);
    if (!isfinite(exact) || !isfinite(held)) {
        cf_signal_add(&judge->signal, exact, INFINITY, 0);
        return false;
    }
    spread seen = {exact, exact};
    const double in_order = execute(how, terms, count, &seen);
    // The given order's drift is typical too: where terms are lost, every order loses about as much.
    double typical = 1.5 * fmax(seen.deviation, fabs(in_order - exact));
    if (how->any_tree && how->op == CF_ADD && count > LARGEST_SUBGROUP)
        typical = typical_of_a_long_tree(how->accumulator, terms, count, exact);
    const double gap = cf_rounding_gap(how->result, theirs, exact, false);
    const double used = gap == 0 ? 0 : noise_used(how, terms, count, exact, held, &seen);
    judge->noise_used = fmax(judge->noise_used, used);
    cf_signal_add(&judge->signal, exact, copysign(gap, held - exact), typical);
    return used > 1;
}

bool cf_no_order_gives(cf_order_judge *judge, const cf_combining *how, const uint64_t values[], size_t count,
                       uint64_t own, uint64_t theirs) {
    if (cf_is_float(how->accumulator) && (how->op == CF_ADD || how->op == CF_MULTIPLY))
        return no_float_order_gives(judge, how, values, count, own, theirs);
    if (is_searchable(how, count)) return search_fails(judge, how, values, count, theirs);
    judge->undecided++;
    return false;
}

void cf_order_judges_report(const cf_order_judge judges[], size_t count, const char *remedy, cf_call *call) {
    cf_allowance *out = call->allowance;
    cf_order_judge all = {0};
    if (!out) return;
    for (const cf_order_judge *judge = judges; judge < judges + count; judge++) {
        cf_signal_merge(&all.signal, &judge->signal);
        all.unsearched += judge->unsearched;
        all.undecided += judge->undecided;
        all.bound_used = fmax(all.bound_used, judge->bound_used);
        all.noise_used = fmax(all.noise_used, judge->noise_used);
    }
    if (all.bound_used > 0)
        cf_tally_report(&(cf_tally){all.bound_used, all.noise_used, .signal = all.signal}, remedy, out);
    else
        cf_signal_report(&all.signal, remedy, out);
    out->reference = cf_format("the exact totals");
    out->caveat = (cf_text){0};
    if (all.unsearched)
        out->caveat = cf_format("%zu more elements differ, but their orders were not searched", all.unsearched);
    if (!all.undecided) return;
    out->doubt = cf_format("%zu elements differ from the in-order value, and the orders of a custom combiner are "
                           "searched for at most %d updates",
                           all.undecided, CF_ENUMERATED_UPDATES);
    out->remedy = cf_format("give each slot at most %d updates", CF_ENUMERATED_UPDATES);
}
