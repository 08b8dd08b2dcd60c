// Guesses in which some terms have another weight than is due: none, half of it, or twice as much.
#include "conformance/explain/inference/weights.h"

static cf_term_sum sum_of_set(const cf_model *model, const cf_term_set *set) {
    const size_t start = cf_series_start(model, set->series), count = model->series[set->series].count;
    if (set->shape != CF_PERIODIC) {
        const cf_span range = cf_set_bounds(model, set, cf_span_of(model));
        return cf_sum_terms(model, start + range.first, start + range.end);
    }
    cf_term_sum total = {0};
    for (size_t first = 0; first + set->low < count; first += set->period) {
        const cf_term_sum part =
            cf_sum_terms(model, start + first + set->low, start + CF_MIN(first + set->high, count));
        total = (cf_term_sum){total.values + part.values, total.shares + part.shares, total.squares + part.squares};
    }
    return total;
}

static double due_weight(const cf_model *model, const cf_term_set *set) { return !model->series[set->series].hidden; }

static cf_prediction reweigh(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    const cf_reweighing *found = guess->data;
    cf_model *model = inference->model;
    for (size_t i = 0; i < found->count; i++) model->wants_hidden |= model->series[found->sets[i].series].hidden;
    cf_model_list(model, witness->index);
    model->wants_hidden = false;
    cf_term_sum sum = cf_sum_due_terms(model);
    const double due_shares = sum.shares;
    for (const cf_term_set *set = found->sets; set < found->sets + found->count; set++) {
        const cf_term_sum part = sum_of_set(model, set);
        const double due = due_weight(model, set), weight = due + set->change;
        sum.values += set->change * part.values;
        sum.shares += set->values_only ? 0 : set->change * part.shares;
        sum.squares += (weight * weight - due) * part.squares;
    }
    // A mean of nothing is 0 in some kernels and NaN in others.
    if (!(sum.shares > 1e-12 * due_shares)) return (cf_prediction){isnan(witness->theirs) ? NAN : 0};
    return (cf_prediction){sum.values / sum.shares, hypot(sqrt(fmax(sum.squares, 0)), sum.values) / sum.shares};
}

// A plainer value for a parameter is taken if it costs no more than chance would: four standard errors, squared.
static bool is_as_good(const cf_term_fit *fit, double left, double least) {
    return left <= least * (1 + 16 / (double)fit->elements);
}

static void round_weight(const cf_term_fit *fit, cf_reweighing *found, cf_term_set *set) {
    const double least = cf_error_left(fit, found), fitted = set->change, due = due_weight(fit->model, set);
    const double weight = due + fitted;
    const double plainer[] = {round(weight), 1 / round(1 / weight), round(4 * weight) / 4};
    for (size_t i = 0; i < CF_COUNT(plainer); i++) {
        set->change = plainer[i] - due;
        if (set->change != 0 && is_as_good(fit, cf_error_left(fit, found), least)) return;
    }
    // A kernel's own roundings bias the fit a little. So near a whole number, the confirmation can decide.
    set->change = fabs(weight - round(weight)) < fabs(fitted) / 32 ? round(weight) - due : fitted;
}

// Terms that weigh next to nothing leave a range's ends in doubt. Kernels err by whole tiles.
static void round_end(const cf_term_fit *fit, cf_reweighing *found, cf_term_set *set, size_t *end) {
    const size_t fitted = *end, count = fit->model->series[set->series].count;
    const double least = cf_error_left(fit, found);
    const size_t limit = end == &set->low ? 0 : count;
    *end = limit;
    if (is_as_good(fit, cf_error_left(fit, found), least)) return;
    for (size_t tile = 256; tile >= 8; tile /= 2) {
        *end = CF_MIN((fitted + tile / 2) / tile * tile, count);
        if (set->low < set->high && is_as_good(fit, cf_error_left(fit, found), least)) return;
    }
    *end = fitted;
}

static void propose(cf_inference *inference, const cf_term_fit *fit, cf_reweighing found) {
    cf_guess guess = {.predict = reweigh};
    for (cf_term_set *set = found.sets; set < found.sets + found.count; set++) {
        const bool is_part = set->shape != CF_RANGE || set->high - set->low < fit->model->series[set->series].count;
        if (is_part && set->shape == CF_RANGE && set->high - set->low > 1) {
            round_end(fit, &found, set, &set->high);
            round_end(fit, &found, set, &set->low);
        }
        round_weight(fit, &found, set);
        // All the values times one weight is a factor of the output, which is guessed elsewhere.
        if (found.count == 1 && !is_part && (set->values_only || fit->model->series_count == 1)) return;
        const char *id;
        cf_append(&guess.text, "%s%s", guess.id ? "; and " : "", cf_term_set_text(fit, set, &id).text);
        guess.id = guess.id ? "wrong_weights" : id;
        guess.parameters += is_part ? 3 : 2;
    }
    guess.data = cf_keep(inference, &found, sizeof found);
    if (guess.data) cf_propose(inference, &guess);
}

void cf_guess_weights(cf_inference *inference) {
    // A set has three parameters, and needs several elements for each.
    enum { ELEMENTS_PER_FURTHER_SET = 8 };
    cf_term_fit fit;
    cf_reweighing found = {0};
    if (!cf_has_sums(inference) || inference->is_one_group || !cf_term_fit_open(&fit, inference)) return;
    const double at_first = cf_error_left(&fit, &found);
    // The best of many sets accounts for a share of even random errors: about 2 ln(sets) / elements.
    const double by_chance = 2 * log(4.0 * (double)inference->model->term_count) / (double)fit.elements;
    for (double before = at_first; found.count < CF_MAX_TERM_SETS;) {
        const double left = cf_add_term_set(&fit, &found);
        if (!(left < before * (1 - fmin(by_chance, 0.75)))) break;
        propose(inference, &fit, found);
        if (fit.elements < (found.count + 1) * ELEMENTS_PER_FURTHER_SET || left < 1e-4 * at_first) break;
        before = left;
    }
    fit.only_periods = inference->model->group_of;
    found.count = 0;
    if (fit.only_periods && isfinite(cf_add_term_set(&fit, &found))) propose(inference, &fit, found);
}
