// Reads off each row the few single terms that it left out, counted twice or should not have taken.
#include "conformance/explain/inference/rows.h"

static size_t place_of(const cf_reweighing *found, size_t series, size_t term) {
    size_t place = 0;
    while (place < found->count && (found->sets[place].series != series || found->sets[place].span.first != term))
        place++;
    return place;
}

// The one change of a weight by 1 that leaves the least error, or a set without a change.
static cf_term_set best_change(const cf_term_fit *fit, const cf_reweighing *found, const double *left) {
    cf_term_set best = {0};
    double most = 0;
    for (size_t series = 0; series < fit->model->series_count; series++) {
        const cf_series *terms = &fit->model->series[series];
        const double *sums = fit->effects + cf_series_start(fit->model, series) * fit->elements;
        for (size_t j = 0; terms->prefix && j < terms->count; j++, sums += fit->elements) {
            double along = 0, squares = 0;
            for (size_t e = 0; e < fit->elements; e++) {
                const double effect = sums[fit->elements + e] - sums[e];
                along += effect * left[e];
                squares += effect * effect;
            }
            const double change = along > 0 ? 1 : -1, gain = 2 * change * along - squares;
            // A term may be put back as it is due, but no hidden one can be left out.
            const size_t known = place_of(found, series, j);
            if (gain <= most ||
                (known < found->count ? found->sets[known].change == change : terms->hidden && change < 0))
                continue;
            best = (cf_term_set){series, {j, j + 1}, change};
            most = gain;
        }
    }
    return best;
}

static bool read_row(const cf_row_walk *walk, const cf_term_fit *fit, json_t *evidence) {
    static const char *const verbs[] = {"left out", "counted twice", "also took"};
    cf_reweighing found = {0};
    double left[CF_LARGEST_FIT];
    for (size_t step = 0; cf_leave_errors(fit, &found, left) > walk->limit * (double)fit->elements; step++) {
        const cf_term_set next = best_change(fit, &found, left);
        const size_t place = place_of(&found, next.series, next.span.first);
        if (next.change == 0 || step == (size_t)2 * CF_MAX_TERM_SETS || place == CF_MAX_TERM_SETS ||
            !cf_can_solve(fit->elements, place + 1))
            return false;
        if (place < found.count)
            found.sets[place] = found.sets[--found.count];
        else
            found.sets[found.count++] = next;
    }
    cf_text text = cf_row_name(&walk->at);
    for (const cf_term_set *set = found.sets; set < found.sets + found.count; set++)
        cf_append(&text, "%s %s %s %zu", set == found.sets ? "" : ",",
                  verbs[fit->model->series[set->series].hidden ? 2 : set->change > 0],
                  cf_singular(fit->model->series->name).text, set->span.first);
    cf_show_weights(evidence, text, fit, found.sets, found.count);
    return true;
}

void cf_read_single_terms(cf_inference *inference) {
    if (!cf_has_sums(inference)) return;
    cf_row_walk walk = {inference, inference->own->shape.rank - 1};
    json_t *evidence = cf_add_evidence(
        inference, cf_format("the wrong rows lack some %s, or have others too", inference->model->series->name));
    for (size_t read = 0;
         read < CF_SHOWN_ROWS && !cf_is_unreadable(read, walk.wrong_count) && cf_next_row(&walk) && walk.is_wrong;) {
        const cf_term_fit *fit = cf_fit_terms(inference, walk.sample);
        read += fit && read_row(&walk, fit, evidence);
    }
}
