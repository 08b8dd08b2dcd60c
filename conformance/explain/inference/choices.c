// Guesses for ops that choose the best of their terms: some terms cannot win, or they are ranked in another way.
#include "conformance/explain/inference/rule.h"

#include <float.h>

// Each gives what a value is ranked as; NaN if it cannot win.
static double without_minus_zero(double x) { return x == 0 && signbit(x) ? NAN : x; }
static double without_negatives(double x) { return signbit(x) ? NAN : x; }
static double without_infinities(double x) { return isinf(x) ? NAN : x; }
static double as_signed_bits(double x) { return signbit(x) ? -1 / (DBL_MIN - x) : x; }
static double as_unsigned_bits(double x) { return signbit(x) ? (1 - x) * FLT_MAX * 2 : x; }
static double as_f16(double x) { return cf_number(CF_F16, cf_from_double(CF_F16, x)); }
static double as_bf16(double x) { return cf_number(CF_BF16, cf_from_double(CF_BF16, x)); }
static double negated(double x) { return -x; }

typedef struct {
    double (*rank)(double x);
    const char *text;
} ranking;

static const ranking rankings[] = {
    {without_minus_zero, "-0 loses to every other value, as when floats are compared by their bits and -0 is not taken "
                         "for negative"},
    {without_negatives, "negative values never win"},
    {without_infinities, "infinite values never win"},
    {as_signed_bits, "floats are compared by their bits, as signed integers, so negative values rank in reverse"},
    {as_unsigned_bits, "the bits are compared as unsigned integers, so negative values rank highest"},
    {fabs, "the values are compared by magnitude"},
    {as_f16, "the values are rounded to f16 before they are compared"},
    {as_bf16, "the values are rounded to bf16 before they are compared"},
    {trunc, "the values are cut to integers before they are compared"},
    {negated, "the comparison is reversed: the worst value wins"}};

// Of equal terms, the kernel may have chosen any.
static cf_prediction choose(const cf_model *model, const cf_witness *witness) {
    const cf_term_list terms = model->terms;
    const size_t best = cf_best_term(model);
    if (best == SIZE_MAX) return (cf_prediction){witness->due};
    for (size_t i = 0; i < model->term_count; i++)
        if (terms.shares[i] == terms.shares[best] && terms.values[i] == witness->theirs)
            return (cf_prediction){witness->theirs};
    return (cf_prediction){terms.values[best]};
}

static cf_prediction rank_otherwise(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    const cf_model *model = inference->model;
    double *ranks = model->terms.shares;
    cf_model_list(model, witness->index);
    for (size_t i = 0; i < model->term_count; i++)
        if (!isnan(ranks[i]))
            ranks[i] = model->direction * ((const ranking *)guess->data)->rank(model->direction * ranks[i]);
    return choose(model, witness);
}

typedef struct {
    size_t low, high, period;
} lost_terms;

static cf_prediction leave_out(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    const cf_model *model = inference->model;
    const lost_terms *lost = guess->data;
    cf_model_list(model, witness->index);
    for (size_t i = 0; i < model->series->count; i++)
        if (i % lost->period >= lost->low && i % lost->period < lost->high) model->terms.shares[i] = NAN;
    return choose(model, witness);
}

bool cf_mark_lost_terms(const cf_model *model, const cf_witness *witness, bool *lost, size_t *out_count) {
    const cf_term_list terms = model->terms;
    double chosen = NAN;
    cf_model_list(model, witness->index);
    for (size_t i = 0, series = 0; series < model->series_count; series++)
        for (const size_t end = i + model->series[series].count; i < end; i++)
            if (!model->series[series].hidden && terms.values[i] == witness->theirs)
                chosen = fmax(chosen, terms.shares[i]);
    *out_count = 0;
    for (size_t i = 0; i < model->series->count; i++) {
        lost[i] |= terms.shares[i] > chosen;
        *out_count += terms.shares[i] > chosen;
    }
    return !isnan(chosen);
}

// The lost terms are only those that would have won, so the range around them is widened to whole tiles, the largest
// first. The right elements say if that goes too far.
static void guess_range(cf_inference *inference, const bool *lost, size_t period) {
    const cf_series *series = inference->model->series;
    lost_terms tight = {SIZE_MAX, 0, period};
    for (size_t i = 0; i < series->count; i++) {
        if (!lost[i]) continue;
        tight.low = CF_MIN(tight.low, i % period);
        tight.high = CF_MAX(tight.high, i % period + 1);
    }
    for (size_t tile = CF_LARGEST_TILE; tight.high && tile; tile /= 2) {
        const lost_terms range = {tight.low / tile * tile, CF_MIN(cf_round_up(tight.high, tile), period), period};
        const bool repeats = period < series->count, is_tail = !repeats && range.high == period;
        cf_guess guess = {is_tail ? "dropped_tail" : "missing_terms",
                          cf_format("%sthe %s at %s %zu to %zu%s are left out", is_tail ? "a dropped tail: " : "",
                                    series->name, series->prefix, range.low, range.high - 1,
                                    repeats ? cf_format(" of every %zu", period).text : ""),
                          leave_out, 2 + repeats, .data = cf_keep(inference, &range, sizeof range)};
        if (!guess.data || range.high - range.low == period ||
            cf_mean_misfit(inference, &guess, inference->inside, SIZE_MAX) > 0)
            continue;
        const bool is_local = cf_mean_misfit(inference, &guess, inference->outside, SIZE_MAX) > 0;
        if (is_local && tile > 1) continue;
        cf_propose(inference, &guess);
        return;
    }
}

static cf_prediction renumber(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    const cf_position at = cf_position_of(inference->model, witness->index);
    return (cf_prediction){witness->due < 0 ? witness->due
                                            : (double)cf_follow_rule(guess->data, &at, (size_t)witness->due)};
}

// The right term wins, but its number is miscounted: from the start of its tile, say.
static void guess_numbering(cf_inference *inference) {
    enum { ROOM_FOR_OFFSETS = 1 << 16 };
    cf_readouts all = {inference->model->series->count + ROOM_FOR_OFFSETS};
    cf_index_rule rule;
    for (size_t i = 0; i < CF_MIN(inference->fitted.count, (size_t)4 * CF_SCREENED); i++) {
        const cf_witness *at = &inference->fitted.items[i];
        if (fmin(at->due, at->theirs) < 0 || fmax(at->due, at->theirs) >= (double)all.range) return;
        cf_readout *row = cf_add_readout(inference, &all, cf_position_of(inference->model, at->index), (size_t)at->due,
                                         (size_t)at->theirs);
        if (row) row->fits[row->best] = true;
    }
    const void *data = cf_find_rule(&all, &rule) && rule.parts->shape ? cf_keep(inference, &rule, sizeof rule) : NULL;
    if (!data) return;
    const cf_text text = cf_format("the index is miscounted: the kernel gives %s",
                                   cf_formula_of(&rule, &all.items->at, "the due one").text);
    cf_propose(inference, &(cf_guess){"wrong_index", text, renumber, 2, .data = data});
}

void cf_guess_choices(cf_inference *inference) {
    const cf_model *model = inference->model;
    if (!model || model->kind != CF_BEST) return;
    if (model->result) guess_numbering(inference);
    for (const ranking *row = rankings; model->direction != 0 && row < rankings + CF_COUNT(rankings); row++)
        cf_propose(inference, &(cf_guess){"wrong_ranking", cf_format("%s", row->text), rank_otherwise, 1, .data = row});
    bool *lost = cf_alloc(&inference->arena, model->series->count, sizeof *lost, &inference->error);
    for (size_t i = 0, count; lost && i < inference->fitted.count; i++)
        cf_mark_lost_terms(model, &inference->fitted.items[i], lost, &count);
    if (!lost) return;
    guess_range(inference, lost, model->series->count);
    for (size_t period = 2; period <= CF_LARGEST_TILE && 2 * period <= model->series->count; period *= 2)
        guess_range(inference, lost, period);
}
