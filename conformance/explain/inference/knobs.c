// Guesses at the parameters of a family's model.
#include "conformance/explain/inference/inference.h"

enum { FITTED = 32 };

static cf_prediction evaluate(const cf_inference *inference, const cf_knob *knob, double setting, size_t index) {
    cf_model *model = inference->model;
    model->knob = knob;
    model->setting = setting;
    cf_model_list(model, index);
    model->knob = NULL;
    if (model->kind == CF_BEST) {
        const size_t best = cf_best_term(model);
        return (cf_prediction){best == SIZE_MAX ? NAN : model->terms.values[best]};
    }
    const cf_term_sum sum = cf_sum_due_terms(model);
    if (sum.shares == 0) return (cf_prediction){cf_number_at(inference->own, index)};
    return (cf_prediction){sum.values / sum.shares, hypot(sqrt(sum.squares), sum.values) / sum.shares};
}

// The numbers are the knob's setting, and a factor of the result.
static cf_prediction turned(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    const cf_prediction plain = evaluate(inference, guess->data, guess->numbers[0], witness->index);
    return (cf_prediction){plain.value * guess->numbers[1], plain.spread * fabs(guess->numbers[1])};
}

static void try_ways(cf_inference *inference, const cf_knob *knob) {
    cf_guess best = {0};
    double least = INFINITY;
    for (size_t way = 0; way < knob->ways; way++)
        cf_screen(inference, &(cf_guess){knob->id, {{0}}, turned, 3, {(double)way, 1}, knob}, &best, &least);
    if (!best.id) return;
    best.text = knob->describe(inference->model, best.numbers[0], 0);
    cf_propose(inference, &best);
}

// The first fitted elements under one setting, each divided by its size.
typedef struct {
    double values[FITTED];
    size_t count;
} column;

static double dot(const column *a, const column *b) {
    double sum = 0;
    for (size_t i = 0; i < a->count; i++) sum += a->values[i] * b->values[i];
    return sum;
}

// Without a knob, the kernel's own values.
static column column_at(const cf_inference *inference, const cf_knob *knob, double setting, size_t count) {
    column out = {.count = CF_MIN(inference->fitted.count, count)};
    for (size_t i = 0; i < out.count; i++) {
        const cf_witness *witness = &inference->fitted.items[i];
        const double value = knob ? evaluate(inference, knob, setting, witness->index).value : witness->theirs;
        out.values[i] = value / witness->size;
    }
    return out;
}

// The setting, among powers of two times the due one, whose results are most nearly a multiple of the kernel's.
static double coarse_setting(const cf_inference *inference, const cf_knob *knob, double due, double *out_share) {
    static const double ratios[] = {1, 2, 0.5, 4, 0.25, 8, 0.125, 16, 0.0625};
    const column theirs = column_at(inference, NULL, 0, (size_t)2 * CF_SCREENED);
    double best = due;
    *out_share = 0;
    for (size_t i = 0; i < CF_COUNT(ratios); i++) {
        const column own = column_at(inference, knob, due * ratios[i], theirs.count);
        const double both = dot(&own, &theirs), share = both * both / (dot(&own, &own) * dot(&theirs, &theirs));
        if (!(share > *out_share)) continue;
        *out_share = share;
        best = due * ratios[i];
    }
    return best;
}

typedef struct {
    double setting, factor;
    double left;                        // The squared error.
    double setting_error, factor_error; // Standard errors, relative.
} estimate;

// One step of Gauss and Newton's method, over the setting's logarithm and, if it is free, the factor.
static estimate improve(const cf_inference *inference, const cf_knob *knob, estimate from, bool frees_factor) {
    const double nudge = 1e-6;
    const column own = column_at(inference, knob, from.setting, FITTED);
    column slope = column_at(inference, knob, from.setting * (1 + nudge), FITTED);
    column error = column_at(inference, NULL, 0, FITTED);
    for (size_t i = 0; i < own.count; i++) {
        slope.values[i] = from.factor * (slope.values[i] - own.values[i]) / nudge;
        error.values[i] -= from.factor * own.values[i];
    }
    const double oo = dot(&own, &own), ss = dot(&slope, &slope), os = frees_factor ? dot(&own, &slope) : 0;
    const double oe = frees_factor ? dot(&own, &error) : 0, se = dot(&slope, &error), determinant = oo * ss - os * os;
    const double step = (oo * se - os * oe) / determinant, left = dot(&error, &error);
    const double variance = left / (double)own.count;
    return (estimate){from.setting * exp(fmax(-0.5, fmin(step, 0.5))), from.factor + (ss * oe - os * se) / determinant,
                      left, sqrt(variance * oo / determinant), sqrt(variance * ss / determinant) / fabs(from.factor)};
}

static estimate converge(const cf_inference *inference, const cf_knob *knob, estimate at, bool frees_factor) {
    enum { MOST_STEPS = 8 };
    for (size_t step = 0; step < MOST_STEPS && isnormal(at.setting) && isnormal(at.factor); step++) {
        const double before = at.left;
        at = improve(inference, knob, at, frees_factor);
        if (at.left > 0.9 * before) break;
    }
    return at;
}

// A value within this many standard errors of the estimate is as good as the estimate.
static const double SIGMAS = 4;

static void fit_setting(cf_inference *inference, const cf_knob *knob, double due) {
    double share;
    const double start = coarse_setting(inference, knob, due, &share);
    if (share < 0.5 || inference->fitted.count < CF_SCREENED) return;
    estimate found = converge(inference, knob, (estimate){start, 1, INFINITY}, true);
    const bool has_factor = fabs(found.factor - 1) > SIGMAS * found.factor_error;
    if (!has_factor) found = converge(inference, knob, (estimate){found.setting, 1, INFINITY}, false);
    const double tolerance = SIGMAS * found.setting_error;
    if (!isnormal(found.setting) || !(fabs(found.setting / due - 1) > tolerance)) return;
    cf_text text = knob->describe(inference->model, found.setting, tolerance);
    if (has_factor && knob->with_factor)
        text = knob->with_factor(found.setting / due, found.factor);
    else if (has_factor)
        cf_append(&text, "; and '%s' is multiplied by %.4g", inference->own->name, found.factor);
    cf_propose(inference, &(cf_guess){knob->id, text, turned, 1 + has_factor, {found.setting, found.factor}, knob});
}

void cf_guess_knobs(cf_inference *inference) {
    if (!inference->model || inference->model->kind == CF_OTHER) return;
    for (const cf_knob *knob = inference->model->knobs; knob && knob->id; knob++) {
        double due = 0;
        if (!knob->applies(inference->model, &due)) continue;
        if (knob->ways)
            try_ways(inference, knob);
        else
            fit_setting(inference, knob, due);
    }
}
