#include "ops/judging/combiner.h"

#include "interp/numbers/conversion.h"
#include "interp/tensors/random.h"

#include <math.h>
#include <stdlib.h>

const char *const cf_combiner_presets[][2] = {
    {"replace", "update"},           {"add", "update + current"},     {"mul", "update * current"},
    {"min", "min(update, current)"}, {"max", "max(update, current)"}, {NULL},
};

cf_operator cf_combiner_operator(const cf_expression *combiner) {
    const cf_term *terms = combiner->terms;
    if (terms[0].op != CF_VARIABLE) return CF_CONSTANT;
    if (combiner->count == 1) return terms[0].value == 0 ? CF_VARIABLE : CF_CONSTANT;
    const bool both = combiner->count == 3 && terms[1].op == CF_VARIABLE && terms[0].value != terms[1].value;
    return both ? terms[2].op : CF_CONSTANT;
}

// The values that each subset can reach, one list after another. Eight updates have the sum of 8!/k!, or 109,601,
// ordered subsets.
struct cf_order_search {
    size_t starts[(1 << CF_ENUMERATED_UPDATES) + 1];
    uint64_t reachable[109601];
};

cf_order_search *cf_order_search_new(cf_arena *arena, cf_error *error) {
    return cf_alloc(arena, 1, sizeof(cf_order_search), error);
}

static int by_bits(const void *a, const void *b) {
    const uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

// Ends a subset's list, which has grown to `end`, without its duplicates.
static void close_subset(cf_order_search *search, size_t subset, size_t end) {
    uint64_t *list = search->reachable + search->starts[subset];
    const size_t count = end - search->starts[subset];
    qsort(list, count, sizeof *list, by_bits);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!kept || list[i] != list[kept - 1]) list[kept++] = list[i];
    search->starts[subset + 1] = search->starts[subset] + kept;
}

static bool gives(cf_dtype dtype, uint64_t total, cf_wanted result) {
    const uint64_t bits = cf_convert_one(&(cf_conversion){.from = dtype, .to = result.dtype}, total);
    const double error = result.error != 0 ? cf_to_double(result.dtype, bits) - result.exact : 0;
    if (error != 0 && isfinite(error) && error / result.error > 1) return true;
    return bits == result.bits || (cf_is_nan(result.dtype, bits) && cf_is_nan(result.dtype, result.bits));
}

static bool reaches(const cf_order_search *search, size_t subset, cf_dtype dtype, cf_wanted result) {
    for (size_t i = search->starts[subset]; i < search->starts[subset + 1]; i++)
        if (gives(dtype, search->reachable[i], result)) return true;
    return false;
}

// Most legal results come from many orders, so a few shuffles usually spare the full search.
static bool a_shuffle_gives(const cf_expression *combiner, const uint64_t values[], size_t count, cf_wanted result) {
    uint64_t order[CF_ENUMERATED_UPDATES + 1];
    memcpy(order, values, count * sizeof *order);
    for (uint64_t attempt = 0; attempt < 2 * count; attempt++) {
        uint64_t current = values[0];
        bool faulted = false;
        for (size_t i = 1; i < count; i++) {
            const size_t pick = i + cf_random_word(0, i, attempt) % (count - i);
            const uint64_t update = order[pick];
            order[pick] = order[i];
            order[i] = update;
            faulted |= cf_expression_evaluate(combiner, (const uint64_t[]){update, current}, &current) != NULL;
        }
        if (!faulted && gives(combiner->dtype, current, result)) return true;
    }
    return false;
}

bool cf_some_order_gives(cf_order_search *search, const cf_expression *combiner, const uint64_t values[], size_t count,
                         cf_wanted result) {
    if (a_shuffle_gives(combiner, values, count, result)) return true;
    const size_t all = ((size_t)1 << (count - 1)) - 1;
    search->reachable[0] = values[0];
    search->starts[1] = 1;
    for (size_t subset = 1; subset <= all; subset++) {
        size_t end = search->starts[subset];
        for (size_t last = 0; last + 1 < count; last++) {
            const size_t before = subset & ~((size_t)1 << last);
            for (size_t i = search->starts[before]; before != subset && i < search->starts[before + 1]; i++)
                end += !cf_expression_evaluate(combiner, (const uint64_t[]){values[last + 1], search->reachable[i]},
                                               &search->reachable[end]);
        }
        close_subset(search, subset, end);
    }
    return reaches(search, all, combiner->dtype, result);
}

bool cf_some_tree_gives(cf_order_search *search, cf_operator op, cf_dtype dtype, const uint64_t values[], size_t count,
                        cf_wanted result) {
    const size_t all = ((size_t)1 << count) - 1, *starts = search->starts;
    uint64_t *reachable = search->reachable;
    search->starts[1] = 0;
    for (size_t subset = 1; subset <= all; subset++) {
        size_t end = starts[subset];
        if (!(subset & (subset - 1))) reachable[end++] = values[__builtin_ctzll(subset)];
        for (size_t left = (subset - 1) & subset; left > (subset ^ left); left = (left - 1) & subset)
            for (size_t i = starts[left]; i < starts[left + 1]; i++)
                for (size_t j = starts[subset ^ left]; j < starts[(subset ^ left) + 1]; j++)
                    reachable[end++] = cf_apply(op, dtype, reachable[i], reachable[j]);
        close_subset(search, subset, end);
    }
    return reaches(search, all, dtype, result);
}

// The bounds work in long double, so that their own rounding is far below even f64's.
typedef struct {
    cf_dtype dtype;
    long double error;   // Relative, after all the operations.
    long double largest; // Finite value.
} limits;

static double unless(bool possible) { return possible ? 0 : INFINITY; }
static double share_of(long double error, long double bound) { return error == 0 ? 0 : (double)(error / bound); }

// A format without Inf overflows to NaN.
static bool overflows_to(limits at, int sign, double y) {
    return cf_dtypes[at.dtype].infinity ? isinf(y) && (y > 0) == (sign > 0) : isnan(y);
}

static double sum_bound_used(limits at, const double terms[], size_t count, double y) {
    long double above = 0, below = 0;
    for (size_t i = 0; i < count; i++) *(terms[i] < 0 ? &below : &above) += fabs(terms[i]);
    if (isnan(above - below)) return unless(isnan(y));
    if (isfinite(y) && !isfinite(above + below)) return INFINITY;
    if (isfinite(y)) return share_of(fabsl(y - (above - below)), at.error * (above + below));
    const bool up = above * (1 + at.error) > at.largest, down = below * (1 + at.error) > at.largest;
    return unless((up && down && isnan(y)) || (up && !isinf(below) && overflows_to(at, 1, y)) ||
                  (down && !isinf(above) && overflows_to(at, -1, y)));
}

static double product_bound_used(limits at, const double terms[], size_t count, double y) {
    long double large = 1, small = 1; // The products of the magnitudes above and below 1.
    int sign = 1;
    for (size_t i = 0; i < count; i++) {
        *(fabs(terms[i]) < 1 ? &small : &large) *= fabs(terms[i]);
        if (signbit(terms[i])) sign = -sign;
    }
    const cf_dtype_info *info = &cf_dtypes[at.dtype];
    const long double product = large * small, normal = ldexpl(1, info->min_exponent);
    if (isnan(product)) return unless(isnan(y));
    const bool overflow = large * (1 + at.error) > at.largest, underflow = small * (1 - at.error) < normal;
    if (!isfinite(y)) return unless(overflow && ((underflow && isnan(y)) || (small != 0 && overflows_to(at, sign, y))));
    // Each underflow loses up to half the smallest subnormal, which the large factors may then magnify.
    const long double lost =
        underflow && small != 0 ? ldexpl(normal, -info->fraction_bits - 1) * count * large * (1 + at.error) : 0;
    const bool sign_fits = !signbit(y) == (sign > 0) || (y == 0 && !cf_has_negative_zero(at.dtype));
    return isfinite(large) && sign_fits ? share_of(fabsl(fabs(y) - product), at.error * product + lost) : INFINITY;
}

double cf_order_bound_used(cf_operator op, cf_dtype dtype, const double terms[], size_t count, bool one_by_one,
                           double total) {
    // An addition never errs by more than its smaller operand, so a running sum is off by at most the sum of
    // magnitudes.
    const long double worst = op == CF_ADD && one_by_one ? 1 : 0x1p4000L;
    const long double unit = ldexpl(1, -cf_dtypes[dtype].fraction_bits - 1);
    const limits at = {dtype, fminl(expm1l((long double)(count - 1) * log1pl(unit)), worst),
                       cf_to_double(dtype, cf_dtypes[dtype].max_finite)};
    return (op == CF_ADD ? sum_bound_used : product_bound_used)(at, terms, count, total);
}
