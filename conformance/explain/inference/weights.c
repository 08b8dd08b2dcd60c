// Guesses in which some terms have another weight than is due, the same in every row: none, half, or twice as much.
#include "conformance/explain/inference/weights.h"

static double due_weight(const cf_model *model, const cf_term_set *set) { return !model->series[set->series].hidden; }

cf_term_sum cf_sum_of_set(const cf_model *model, const cf_term_set *set) {
    const size_t start = cf_series_start(model, set->series), count = model->series[set->series].count;
    cf_term_sum total = {0};
    for (size_t shift = 0; shift + set->span.first < count; shift += set->period ? set->period : count) {
        const cf_term_sum part =
            cf_sum_terms(model, start + shift + set->span.first, start + CF_MIN(shift + set->span.end, count));
        total = (cf_term_sum){total.values + part.values, total.shares + part.shares, total.squares + part.squares};
    }
    return total;
}

cf_prediction cf_reweighed(const cf_model *model, const cf_term_set *sets, size_t count, const cf_witness *witness) {
    cf_term_sum sum = cf_sum_due_terms(model);
    const double due_shares = sum.shares;
    for (const cf_term_set *set = sets; set < sets + count; set++) {
        const cf_term_sum part = cf_sum_of_set(model, set);
        const double due = due_weight(model, set), weight = due + set->change;
        sum.values += set->change * part.values;
        sum.shares += set->values_only ? 0 : set->change * part.shares;
        sum.squares += (weight * weight - due) * part.squares;
    }
    // A mean of nothing is 0 in some kernels and NaN in others.
    if (!(sum.shares > CF_NEGLIGIBLE * due_shares)) return (cf_prediction){isnan(witness->theirs) ? NAN : 0};
    return cf_result_of(model, sum);
}

static cf_prediction reweigh(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    const cf_reweighing *found = guess->data;
    cf_model *model = inference->model;
    for (size_t i = 0; i < found->count; i++) model->wants_hidden |= model->series[found->sets[i].series].hidden;
    cf_model_list(model, witness->index);
    model->wants_hidden = false;
    return cf_reweighed(model, found->sets, found->count, witness);
}

// A plainer value for a parameter is taken if it costs no more than chance would.
static bool is_as_good(const cf_term_fit *fit, const cf_reweighing *found, double least) {
    return cf_error_left(fit, found) <= least * (1 + CF_SIGMAS * CF_SIGMAS / (double)fit->elements);
}

static void round_weight(const cf_term_fit *fit, cf_reweighing *found, cf_term_set *set) {
    const double least = cf_error_left(fit, found), fitted = set->change, due = due_weight(fit->model, set);
    const double weight = due + fitted;
    const double plainer[] = {round(weight), 1 / round(1 / weight), round(4 * weight) / 4};
    for (size_t i = 0; i < CF_COUNT(plainer); i++) {
        set->change = plainer[i] - due;
        if (set->change != 0 && is_as_good(fit, found, least)) return;
    }
    // A kernel's own roundings bias the fit by a few percent. So near a whole number, the confirmation can decide.
    set->change = fabs(weight - round(weight)) < fabs(fitted) / 32 ? round(weight) - due : fitted;
}

// Terms that weigh next to nothing leave a range's ends in doubt. Kernels err by whole tiles.
static void round_end(const cf_term_fit *fit, cf_reweighing *found, cf_term_set *set, size_t *end) {
    const size_t fitted = *end, count = fit->model->series[set->series].count;
    const double least = cf_error_left(fit, found);
    *end = end == &set->span.first ? 0 : count;
    if (is_as_good(fit, found, least)) return;
    for (size_t tile = CF_LARGEST_TILE; tile >= CF_SMALLEST_TILE; tile /= 2) {
        *end = CF_MIN((fitted + tile / 2) / tile * tile, count);
        if (set->span.first < set->span.end && is_as_good(fit, found, least)) return;
    }
    *end = fitted;
}

static void propose(cf_inference *inference, const cf_term_fit *fit, cf_reweighing found) {
    cf_guess guess = {.predict = reweigh};
    for (cf_term_set *set = found.sets; set < found.sets + found.count; set++) {
        const size_t length = set->span.end - set->span.first;
        const bool is_part = length < fit->model->series[set->series].count;
        if (is_part && !set->period && length > 1) {
            round_end(fit, &found, set, &set->span.end);
            round_end(fit, &found, set, &set->span.first);
        }
        round_weight(fit, &found, set);
        // All the values times one weight is a factor of the output, which is guessed elsewhere.
        if (found.count == 1 && !is_part && (set->values_only || fit->model->series_count == 1)) return;
        const char *id;
        cf_append(&guess.text, "%s%s", guess.id ? "; and " : "", cf_term_set_text(fit, set, &id).text);
        guess.id = guess.id ? "wrong_weights" : id;
        guess.parameters += is_part ? 3 : 2;
    }
    guess.evidence = cf_add_evidence(inference, (cf_text){0});
    cf_show_weights(guess.evidence, (cf_text){0}, fit, found.sets, found.count);
    guess.data = cf_keep(inference, &found, sizeof found);
    if (guess.data) cf_propose(inference, &guess);
}

void cf_guess_weights(cf_inference *inference) {
    // A set has three parameters, and needs several elements for each.
    enum { MOST_SETS = 3, ELEMENTS_PER_FURTHER_SET = 8 };
    const cf_term_fit *fit =
        cf_has_sums(inference) && !inference->is_one_group ? cf_fit_terms(inference, inference->fitted) : NULL;
    cf_reweighing found = {0};
    if (!fit) return;
    // Errors that have fallen to a hundredth of their size are those of rounding.
    const double at_first = cf_error_left(fit, &found), of_rounding = at_first / (100 * 100);
    // The best of many sets accounts for a share of even random errors: about 2 ln(sets) / elements, with some four
    // sets for each term. That overstates it for a few elements, so at most three quarters are asked.
    const double by_chance = fmin(2 * log(4.0 * (double)fit->model->term_count) / (double)fit->elements, 0.75);
    for (double before = at_first; found.count < MOST_SETS;) {
        const double left = cf_add_term_set(fit, &found, false);
        if (!(left < before * (1 - by_chance))) break;
        propose(inference, fit, found);
        if (fit->elements < (found.count + 1) * ELEMENTS_PER_FURTHER_SET || left < of_rounding) break;
        before = left;
    }
    found.count = 0;
    if (fit->model->group_of && isfinite(cf_add_term_set(fit, &found, true))) propose(inference, fit, found);
}
