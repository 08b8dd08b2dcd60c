// Facts about the wrong values that fall short of a cause, because nothing is left to confirm them on.
#include "conformance/explain/inference/clues.h"

#include "conformance/files/json.h"

// So few wrong elements are each worth a line.
enum { FEW = 3 };

static void add_line(json_t *lines, cf_text text) {
    if (text.text[0]) json_array_append_new(lines, cf_json_text(text.text));
}

static void describe_choices(const cf_inference *inference, json_t *lines) {
    const cf_model *model = inference->model;
    const cf_series *series = model->series;
    const cf_sample samples[] = {inference->fitted, inference->held};
    bool *lost = cf_alloc(model->arena, series->count, sizeof *lost, model->error);
    size_t most_lost = 0, count;
    for (size_t which = 0; lost && which < CF_COUNT(samples); which++) {
        for (size_t i = 0; i < samples[which].count; i++) {
            if (!cf_mark_lost_terms(model, &samples[which].items[i], lost, &count)) return;
            most_lost = CF_MAX(most_lost, count);
        }
    }
    if (!most_lost) return;
    add_line(lines, cf_format("each wrong element takes %s of its %s: the best one loses or is overwritten",
                              most_lost == 1 ? "the second best" : "a worse one", series->name));
    if (memchr(lost, 0, series->count))
        add_line(lines, cf_format("the %s that should have won are at %s %s", series->name, series->prefix,
                                  cf_positions_text(lost, series->count).text));
}

// Near means nothing unless y is well above the tolerance.
static bool is_near(double x, double y, double tolerance) {
    return fabs(x - y) <= tolerance && fabs(y) > 2 * CF_SIGMAS * tolerance;
}

// Lanes past the end of a tile add the same constant each. It shows if that constant is a short binary fraction.
static void append_padding(cf_text *text, const cf_series *series, double excess, double tolerance) {
    // The excess must be known to ten bits, or some short fraction would fit it by chance.
    enum { SHORT_BITS = 3, KNOWN_BITS = 10, LARGEST_BLOCK = 1024 };
    for (size_t tile = CF_SMALLEST_TILE; tile <= LARGEST_BLOCK; tile *= 2) {
        const size_t padding = cf_round_up(series->count, tile) - series->count;
        int exponent;
        if (padding < 2) continue;
        const double fraction = frexp(excess / (double)padding, &exponent);
        const double each = ldexp(round(ldexp(fraction, SHORT_BITS)), exponent - SHORT_BITS);
        if (!is_near(each * (double)padding, excess, tolerance) || tolerance > ldexp(fabs(excess), -KNOWN_BITS))
            continue;
        cf_append(text,
                  ", which is %zu times %g: as if each lane that pads the %zu %s to a multiple of %zu were unmasked "
                  "and added that",
                  padding, each, series->count, series->name, tile);
        return;
    }
}

static void describe_excess(const cf_inference *inference, const cf_witness *witness, json_t *lines) {
    const cf_model *model = inference->model;
    const double excess = witness->theirs - witness->due;
    const double tolerance = 2 * CF_SIGMAS * cf_rounding_slack(inference, witness->size);
    if (!isfinite(excess)) return;
    cf_text text = cf_format("%s%s is too %s by %.6g", inference->own->name,
                             cf_coordinates_text(&inference->own->shape, witness->index).text,
                             excess > 0 ? "high" : "low", fabs(excess));
    size_t matches = 0, match = 0;
    cf_model_list(model, witness->index);
    for (size_t i = 0; i < model->series[0].count; i++) {
        if (!is_near(fabs(model->terms.values[i]), fabs(excess), tolerance)) continue;
        match = i;
        matches++;
    }
    if (matches == 1)
        cf_append(&text, ", as if the one of the %s at %s %zu were %s", model->series->name, model->series->prefix,
                  match, model->terms.values[match] * excess > 0 ? "counted twice" : "left out");
    else
        append_padding(&text, model->series, excess, tolerance);
    add_line(lines, text);
}

// Errors that are a hundred times those of their neighbours, in a few elements that lie in no pattern. A wrong index or
// mask can look the same, but mostly spoils a larger share.
static bool looks_like_race(const cf_inference *inference) {
    enum { TIMES_LARGER = 100, RARER_THAN_ONE_IN = 12 };
    const cf_region *region = inference->region;
    return region->wrong_count > 1 && region->wrong_count * RARER_THAN_ONE_IN < region->defined_count &&
           inference->inside.count &&
           cf_mean_misfit(inference, NULL, inference->fitted, SIZE_MAX) >
               TIMES_LARGER * TIMES_LARGER * cf_mean_misfit(inference, NULL, inference->inside, SIZE_MAX);
}

// Flags the hidden terms that are not finite. False unless those alone can have made the element NaN.
static bool mark_leaks(cf_model *model, const cf_witness *witness, bool *leaks, bool *out_in_scores) {
    const size_t hidden = cf_hidden_series(model), start = cf_series_start(model, hidden);
    bool has_leak = false;
    model->wants_hidden = true;
    cf_model_list(model, witness->index);
    model->wants_hidden = false;
    for (size_t i = 0; hidden && i < model->series->count; i++) {
        if (isfinite(model->terms.values[start + i])) continue;
        has_leak = leaks[i] = true;
        *out_in_scores |= isnan(model->terms.shares[start + i]);
    }
    const cf_term_sum due = cf_sum_due_terms(model);
    return has_leak && isnan(witness->theirs) && isfinite(due.values + due.shares);
}

cf_cause cf_find_leak(const cf_inference *inference) {
    cf_model *model = inference->model;
    const cf_sample samples[] = {inference->fitted, inference->held};
    bool *leaks =
        cf_has_sums(inference) ? cf_alloc(model->arena, model->series->count, sizeof *leaks, model->error) : NULL;
    bool in_scores = false;
    if (!leaks) return (cf_cause){0};
    for (size_t which = 0; which < CF_COUNT(samples); which++)
        for (size_t i = 0; i < samples[which].count; i++)
            if (!mark_leaks(model, &samples[which].items[i], leaks, &in_scores)) return (cf_cause){0};
    const char *name = model->series->name;
    return (cf_cause){
        "leak",
        cf_format("NaN leaks from hidden %s: %s %s hold NaN or Inf%s, and the kernel multiplies them by a weight of "
                  "zero%s, where it must skip them or select zero",
                  name, name, cf_positions_text(leaks, model->series->count).text, in_scores ? "" : " in their values",
                  in_scores ? " or adds -Inf to their scores" : ""),
        cf_region_text(inference->region),
        .basis = "each sampled wrong element is NaN, and has such a term, while all its other terms are finite"};
}

void cf_add_clues(const cf_inference *inference, bool has_cause, json_t *lines) {
    const cf_model *model = inference->model;
    const cf_text circumstances = cf_circumstances(inference);
    if (circumstances.text[0]) add_line(lines, cf_format("they are those for which %s", circumstances.text));
    if (has_cause) return;
    if (model && model->kind == CF_BEST) describe_choices(inference, lines);
    if (model && model->kind == CF_SUM && inference->region->wrong_count <= FEW) {
        for (size_t i = 0; i < inference->fitted.count; i++)
            describe_excess(inference, &inference->fitted.items[i], lines);
        for (size_t i = 0; i < inference->held.count; i++) describe_excess(inference, &inference->held.items[i], lines);
    }
    if (!circumstances.text[0] && looks_like_race(inference))
        add_line(lines, cf_format("a few scattered errors may come from a race, such as a missing barrier; it is one "
                                  "only if a second run gets other elements wrong"));
}
