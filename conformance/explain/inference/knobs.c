// Guesses at the parameters of a family's model.
#include "conformance/explain/inference/rows.h"

enum { FITTED = 32 };
// The coarse setting is within a factor of 1.4 of the truth, and there accounts for over half of the kernel's values.
// So no step need be longer than 0.5 in the logarithm. Near the truth, each takes away far more than a tenth of the
// error.
static const double LEAST_SHARE = 0.5, LONGEST_STEP = 0.5, SETTLED = 0.9;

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
    return cf_result_of(model, sum);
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
    const double nudge = sqrt(CF_NEGLIGIBLE);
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
    return (estimate){from.setting * exp(fmax(-LONGEST_STEP, fmin(step, LONGEST_STEP))),
                      from.factor + (ss * oe - os * se) / determinant, left, sqrt(variance * oo / determinant),
                      sqrt(variance * ss / determinant) / fabs(from.factor)};
}

static estimate converge(const cf_inference *inference, const cf_knob *knob, estimate at, bool frees_factor) {
    enum { MOST_STEPS = 8 };
    for (size_t step = 0; step < MOST_STEPS && isnormal(at.setting) && isnormal(at.factor); step++) {
        const double before = at.left;
        at = improve(inference, knob, at, frees_factor);
        if (at.left > SETTLED * before) break;
    }
    return at;
}

static void fit_setting(cf_inference *inference, const cf_knob *knob, double due) {
    double share;
    const double start = coarse_setting(inference, knob, due, &share);
    if (share < LEAST_SHARE || inference->fitted.count < CF_SCREENED) return;
    estimate found = converge(inference, knob, (estimate){start, 1, INFINITY}, true);
    const bool has_factor = fabs(found.factor - 1) > CF_SIGMAS * found.factor_error;
    if (!has_factor) found = converge(inference, knob, (estimate){found.setting, 1, INFINITY}, false);
    const double tolerance = CF_SIGMAS * found.setting_error;
    if (!isnormal(found.setting) || !(fabs(found.setting / due - 1) > tolerance)) return;
    cf_text text = knob->describe(inference->model, found.setting, tolerance);
    if (has_factor && knob->with_factor)
        text = knob->with_factor(found.setting / due, found.factor);
    else if (has_factor)
        cf_append(&text, "; and '%s' is multiplied by %.4g", inference->own->name, found.factor);
    cf_propose(inference, &(cf_guess){knob->id, text, turned, 1 + has_factor, {found.setting, found.factor}, knob});
}

void cf_guess_knobs(cf_inference *inference) {
    if (!inference->model) return;
    for (const cf_knob *knob = inference->model->knobs; knob && knob->id; knob++) {
        double due = 0;
        if (knob->count_sources || (knob->applies && !knob->applies(inference->model, &due))) continue;
        if (knob->ways)
            try_ways(inference, knob);
        else
            fit_setting(inference, knob, due);
    }
}

typedef struct {
    const cf_knob *knob;
    cf_readouts readouts;
    size_t read;
    json_t *evidence;
    cf_index_rule rule;
} source_search;

// The mean misfit of the row's first elements, or Inf once it is sure to pass the limit.
static double misfit_with(const cf_row_walk *walk, const cf_knob *knob, size_t source, double limit) {
    const size_t count = CF_MIN(walk->sample.count, (size_t)2 * CF_SCREENED);
    double total = 0;
    for (const cf_witness *at = walk->witnesses; at < walk->witnesses + count; at++) {
        total += cf_misfit(at, evaluate(walk->inference, knob, (double)source, at->index).value);
        if (total > limit * (double)count) return INFINITY;
    }
    return total / (double)count;
}

// Each source costs a row's work. Of many sources, long rows afford only the first few and those near the due one.
static void read_source(const cf_row_walk *walk, source_search *state) {
    enum { TERMS_TRIED = 1 << 15, FEW_SOURCES = 8 };
    cf_inference *inference = walk->inference;
    const size_t reach = cf_ceil_div(TERMS_TRIED, inference->model->series->count);
    size_t due;
    const size_t range = state->knob->count_sources(inference->model, state->knob, walk->witnesses->index, &due);

    double least = walk->is_wrong ? walk->limit : walk->misfit;
    double *misfits = range > 1 ? cf_alloc(&inference->arena, range, sizeof *misfits, &inference->error) : NULL;
    size_t best = due;
    for (size_t source = 0; misfits && source < range; source++) {
        const bool is_tried = range <= FEW_SOURCES || source < reach || (source + reach > due && source <= due + reach);
        misfits[source] = is_tried ? misfit_with(walk, state->knob, source, cf_row_tolerance(walk, least)) : INFINITY;
        if (!walk->is_wrong || !(misfits[source] < least)) continue;
        best = source;
        least = misfits[source];
    }
    cf_readout *row = misfits && walk->is_wrong == (best != due)
                          ? cf_add_readout(inference, &state->readouts, walk->at, due, best)
                          : NULL;
    size_t fitting = 0;
    for (size_t source = 0; row && source < range; source++) {
        row->fits[source] = source == best || misfits[source] <= cf_row_tolerance(walk, least);
        fitting += row->fits[source];
    }
    if (!row || !walk->is_wrong) return;
    if (!state->read++)
        state->evidence =
            cf_add_evidence(inference, cf_format("%s from the wrong %s", state->knob->subject, state->knob->source));
    cf_show_row(state->evidence, cf_format("%s used %s %zu%s, and should use %zu", cf_row_name(&walk->at).text,
                                           state->knob->source, best, fitting > 1 ? " or one like it" : "", due));
}

static cf_prediction follow(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    const source_search *state = guess->data;
    const cf_position at = cf_position_of(inference->model, witness->index);
    size_t due;
    const size_t range = state->knob->count_sources(inference->model, state->knob, witness->index, &due);
    const size_t source = cf_follow_rule(&state->rule, &at, due);
    return source < range ? evaluate(inference, state->knob, (double)source, witness->index)
                          : (cf_prediction){witness->theirs, .abstains = true};
}

void cf_guess_sources(cf_inference *inference) {
    const cf_model *model = inference->model;
    size_t count = 0, most_read = 0, due;
    for (const cf_knob *knob = model ? model->knobs : NULL; knob && knob->id; knob++) count++;
    source_search *all = count ? cf_alloc(&inference->arena, count, sizeof *all, &inference->error) : NULL;
    size_t used = 0;
    for (size_t i = 0; all && i < count; i++) {
        const cf_knob *knob = &model->knobs[i];
        const size_t range =
            knob->count_sources ? knob->count_sources(model, knob, inference->fitted.items->index, &due) : 0;
        if (range > 1) all[used++] = (source_search){knob, {range}};
    }
    cf_row_walk walk = {inference, inference->own->shape.rank - 1};
    // The first row that cannot be read counts double, since each is costly.
    while (used && !cf_is_unreadable(most_read, walk.wrong_count + 1) && cf_next_row(&walk)) {
        for (source_search *state = all; walk.sample.count >= CF_SHORTEST_ROW && state < all + used; state++) {
            if (!cf_is_unreadable(state->read, walk.wrong_count)) read_source(&walk, state);
            most_read = CF_MAX(most_read, state->read);
        }
    }
    for (source_search *state = all; used && state < all + used; state++) {
        if (!state->read || !cf_find_rule(&state->readouts, &state->rule)) continue;
        const cf_text rule = cf_formula_of(&state->rule, &state->readouts.items->at, "the due one");
        const cf_text text = cf_format("%s from the wrong %s: the kernel takes number %s", state->knob->subject,
                                       state->knob->source, rule.text);
        cf_propose(inference, &(cf_guess){state->knob->id, text, follow, 3, .data = state, .may_abstain = true,
                                          .evidence = state->evidence});
    }
}
