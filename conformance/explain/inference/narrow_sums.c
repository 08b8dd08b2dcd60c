// Guesses in which a running sum is kept in too few bits.
#include "conformance/explain/inference/inference.h"
#include "interp/units/matrix/unit.h"
#include "ops/judging/tally.h"

typedef struct {
    size_t step;       // The sum is narrowed after every so many terms of the first series.
    cf_dtype dtype;    // What it is rounded to. Without one, each term is cut off below the sum's leading `bits`.
    double bits;       // It need not be whole, since what is lost depends on a scale that the kernel chooses.
    bool extras_first; // The other series start the sum. Otherwise they are added at the end.
} narrow_sum;

static const cf_dtype narrow_dtypes[] = {CF_F16, CF_BF16};

// A kernel adds in f32 before it rounds further.
static double narrowed(cf_dtype dtype, double x) { return cf_number(dtype, cf_from_double(dtype, (float)x)); }

// As a matrix unit does: the terms are aligned to the largest of them and the sum, and lose their low bits.
static double add_aligned(double sum, const double *terms, size_t count, double bits) {
    double largest = fabs(sum);
    for (size_t i = 0; i < count; i++) largest = CF_MAX(largest, fabs(terms[i]));
    if (!isnormal(largest)) return sum;
    const double unit = exp2(ilogb(largest) + 1 - bits), per_unit = 1 / unit;
    double units = trunc(sum * per_unit);
    for (size_t i = 0; i < count; i++) units += trunc(terms[i] * per_unit);
    return units * unit;
}

static cf_prediction sum_narrowly(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    const narrow_sum *how = guess->data;
    const cf_model *model = inference->model;
    const size_t count = model->series[0].count;
    cf_model_list(model, witness->index);
    const cf_term_sum due = cf_sum_due_terms(model);
    const double extras = due.values - cf_sum_terms(model, 0, count).values;
    double sum = how->extras_first ? extras : 0, largest = 0;
    for (size_t first = 0; first < count; first += how->step) {
        const size_t end = CF_MIN(first + how->step, count);
        sum = how->dtype ? narrowed(how->dtype, sum + cf_sum_terms(model, first, end).values)
                         : add_aligned(sum, model->terms.values + first, end - first, how->bits);
        largest = CF_MAX(largest, fabs(sum));
    }
    // The kernel's sums are not exact before they are narrowed, so one or two of them may go the other way.
    const int bits = how->dtype ? cf_dtypes[how->dtype].fraction_bits : (int)how->bits - 1;
    const double value = (how->extras_first ? sum : sum + extras) / due.shares;
    const cf_dtype stored = inference->own->dtype;
    return (cf_prediction){cf_number(stored, cf_from_double(stored, value)),
                           .slack = isfinite(largest) ? 2 * ldexp(largest, -bits) / due.shares : 0};
}

static bool overflows(const cf_inference *inference) {
    for (size_t i = 0; i < inference->fitted.count; i++)
        if (isinf(inference->fitted.items[i].theirs)) return true;
    return false;
}

static cf_text narrow_cause(const cf_inference *inference, const narrow_sum *how) {
    const cf_series *terms = inference->model->series;
    if (!how->dtype)
        return cf_format(
            "a short accumulator: the running sum over the %s keeps about %.0f bits and cuts off the rest, "
            "as fp8 matrix units do, so a long sum loses its small terms",
            terms->name, how->bits);
    const char *dtype = cf_dtype_name(how->dtype), *end = overflows(inference) ? ", and it overflows" : "";
    if (how->step == terms->count && !how->extras_first)
        return cf_format("the sum of the %s is rounded to %s before %s is added%s", terms->name, dtype, terms[1].name,
                         end);
    if (how->step == terms->count) return cf_format("the sum is rounded to %s before it is stored%s", dtype, end);
    return cf_format("a 16-bit accumulator: the sum is rounded to %s after every %s%s", dtype,
                     how->step == 1 ? cf_singular(terms->name).text : cf_format("%zu %s", how->step, terms->name).text,
                     end);
}

static void screen(cf_inference *inference, narrow_sum how, cf_guess *best, double *least) {
    const char *id = how.dtype ? "16_bit_accumulator" : "short_accumulator";
    if (how.dtype && how.step == inference->model->series->count) id = "early_rounding";
    const void *data = cf_keep(inference, &how, sizeof how);
    if (data) cf_screen(inference, &(cf_guess){id, {{0}}, sum_narrowly, how.dtype ? 2 : 0, .data = data}, best, least);
}

void cf_guess_narrow_sums(cf_inference *inference) {
    enum { LONGEST_STEP = 256, FEWEST_BITS = 11, MOST_BITS = 16, FP8_STEP = 32, STEPS_PER_BIT = 16 };

    const cf_model *model = inference->model;
    if (!cf_has_sums(inference) || !cf_is_float(inference->own->dtype) || model->group_of || model->kind == CF_LOG)
        return;
    const size_t count = model->series[0].count;
    const bool has_extras = model->kind == CF_SUM && model->series_count > 1;
    cf_guess best = {0};
    double least = INFINITY;
    for (const cf_dtype *dtype = narrow_dtypes; dtype < narrow_dtypes + CF_COUNT(narrow_dtypes); dtype++) {
        for (int extras_first = !has_extras; extras_first <= 1; extras_first++) {
            if (model->kind == CF_SUM) screen(inference, (narrow_sum){count, *dtype, 0, extras_first}, &best, &least);
            for (size_t step = 1; step < count && step <= LONGEST_STEP; step *= 2)
                screen(inference, (narrow_sum){step, *dtype, 0, extras_first}, &best, &least);
        }
    }
    const cf_mma_unit *unit = cf_call_unit(model->call);
    for (int i = FEWEST_BITS * STEPS_PER_BIT; unit && cf_is_fp8(unit->a) && i <= MOST_BITS * STEPS_PER_BIT; i++)
        screen(inference, (narrow_sum){FP8_STEP, CF_NO_DTYPE, (double)i / STEPS_PER_BIT, true}, &best, &least);
    if (!best.id) return;
    best.text = narrow_cause(inference, best.data);
    cf_propose(inference, &best);
}

// Another order of the same roundings gives other errors, but of the same size: none far above the rest.
static bool has_errors_like(cf_inference *inference, const narrow_sum *how) {
    // Two samples of 32 errors agree in size within a factor of 2. A sum whose running total climbs high has larger
    // errors than the others, but not 8 times their size.
    enum { FEWEST = 32, SIZES_WITHIN = 2, OUTLIER = 8 };
    const cf_sample samples[] = {inference->fitted, inference->held, inference->inside};
    double theirs = 0, own = 0, largest = 0, count = 0;
    for (size_t which = 0; which < CF_COUNT(samples); which++) {
        for (cf_witness *at = samples[which].items; at < samples[which].items + samples[which].count; at++) {
            cf_witness in_order = *at;
            in_order.theirs = sum_narrowly(inference, &(cf_guess){.data = how}, at).value;
            own += cf_misfit(&in_order, at->due);
            theirs += cf_misfit(at, at->due);
            largest = fmax(largest, cf_misfit(at, at->due));
            count++;
        }
    }
    return count >= FEWEST && fmax(theirs / own, own / theirs) < SIZES_WITHIN * SIZES_WITHIN &&
           largest < OUTLIER * OUTLIER * theirs / count;
}

cf_cause cf_find_unordered_roundings(cf_inference *inference) {
    const cf_model *model = inference->model;
    if (!cf_has_sums(inference) || model->roundoff_of_step == 0 ||
        inference->region->wrong_count < inference->region->defined_count / CF_SCREENED)
        return (cf_cause){0};
    for (const cf_dtype *dtype = narrow_dtypes; dtype < narrow_dtypes + CF_COUNT(narrow_dtypes); dtype++) {
        const bool is_stored_so = inference->theirs->dtype == *dtype ||
                                  (inference->theirs->dtype == CF_F32 && cf_tensor_fits(inference->theirs, *dtype));
        if (!is_stored_so || model->roundoff_of_step >= cf_roundoff(*dtype) ||
            !has_errors_like(inference, &(narrow_sum){1, *dtype, 0, true}))
            continue;
        return (cf_cause){"16_bit_accumulator",
                          cf_format("a 16-bit accumulator: the sum is rounded to %s after every %s, in an unknown "
                                    "order, as atomic additions make it",
                                    cf_dtype_name(*dtype), cf_singular(model->series->name).text),
                          .basis = "the errors have the size and the spread that such roundings give"};
    }
    return (cf_cause){0};
}
