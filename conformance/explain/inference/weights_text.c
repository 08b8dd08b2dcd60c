// What a set of terms with another weight means, in words.
#include "conformance/explain/inference/weights.h"

// "keys 128 to 191", or "the products at k = 64 to 95".
static cf_text subject_of(const cf_term_fit *fit, const cf_series *series, cf_span span, size_t period) {
    const size_t count = span.end - span.first, page = fit->model->page;
    if (!series->prefix) return cf_format("%s", series->name);
    if (count == series->count) return cf_format("all the %s", series->name);
    if (period == 2) return cf_format("half of the %s, those at %s places,", series->name, span.first ? "odd" : "even");
    const cf_text noun = count > 1 || period ? cf_format("%s", series->name) : cf_singular(series->name);
    cf_text text = strstr(cf_singular(series->name).text, series->prefix)
                       ? cf_format("%s %zu", noun.text, span.first)
                       : cf_format("the %s at %s %zu", noun.text, series->prefix, span.first);
    if (count > 1) cf_append(&text, " to %zu", span.end - 1);
    if (period)
        cf_append(&text, " of every %s%zu", period == page ? "page of " : "", period);
    else if (count == 1 && (!span.first || span.end == fit->longest))
        cf_append(&text, ", the %s,", span.first ? "last" : "first");
    else if (count <= page && span.first % page == 0 && span.end == fit->longest)
        cf_append(&text, ", which are the sequence's last page,");
    else if (count == page && span.first % page == 0)
        cf_append(&text, ", which fill page %zu,", span.first / page);
    return text;
}

static cf_text predicate_of(const cf_series *series, double weight, bool is_plural) {
    const char *be = is_plural ? "are" : "is", *have = is_plural ? "have" : "has", *its = is_plural ? "their" : "its";
    if (series->hidden && weight == 1) return cf_format("%s part", is_plural ? "take" : "takes");
    if (series->hidden) return cf_format("%s part, with the weight %.4g", is_plural ? "take" : "takes", weight);
    if (weight == 0) return cf_format("%s left out", be);
    if (weight == 2) return cf_format("%s counted twice", be);
    if (weight == -1) return cf_format("%s the wrong sign", have);
    if (weight == 0.5) return cf_format("%s half %s weight", have, its);
    if (weight == trunc(weight) && weight > 0) return cf_format("%s counted %.0f times", be, weight);
    return cf_format("%s %.4g times %s weight", have, weight, its);
}

// What is left if a head is left out: often the last of several splits, each of which overwrites the one before.
static void append_remainder(cf_text *text, const cf_series *series, size_t first_kept, size_t length) {
    const size_t kept = length - first_kept;
    if (!kept || kept > first_kept) return;
    cf_append(text, ", so only %s %zu to %zu count", series->prefix, first_kept, length - 1);
    if (first_kept % kept == 0 && kept > 1)
        cf_append(text, ", as if each of %zu splits overwrote the one before", length / kept);
}

cf_text cf_term_set_text(const cf_term_fit *fit, const cf_term_set *set, const char **out_id) {
    const cf_model *model = fit->model;
    const cf_series *series = &model->series[set->series];
    const double weight = !series->hidden + set->change;
    const bool is_whole = set->span.end - set->span.first == series->count, is_dropped = weight == 0 && !series->hidden;
    const bool is_range = !is_whole && !set->period;
    *out_id = is_dropped ? "missing_terms" : "wrong_weights";
    if (is_dropped && model->lost_id) *out_id = model->lost_id;
    if (series->hidden) *out_id = "extra_terms";
    if (is_whole && set->values_only) return cf_format("the result is multiplied by %.4g", weight);
    if (is_whole && series->describe) return series->describe(model, weight, out_id);

    cf_span span = set->span;
    if (is_range && !series->hidden && span.first < fit->longest) span.end = CF_MIN(span.end, fit->longest);
    cf_text text = {0};
    if (is_dropped && is_range && span.end == fit->longest) {
        *out_id = "dropped_tail";
        text = cf_format("a dropped tail%s%s: ", model->tail ? " of " : "", model->tail ? model->tail : "");
    }
    cf_append(&text, "%s %s", subject_of(fit, series, span, set->period).text,
              predicate_of(series, weight, set->period || span.end - span.first > 1).text);
    if (set->values_only) cf_append(&text, ", but the divisor is as it should be");
    if (is_dropped && is_range && span.first == 0) append_remainder(&text, series, span.end, fit->longest);
    return text;
}

void cf_show_weights(json_t *evidence, cf_text text, const cf_term_fit *fit, const cf_term_set *sets, size_t count) {
    json_t *row = cf_show_row(evidence, text), *changes = json_array();
    const cf_span due = text.text[0] ? fit->due : (cf_span){fit->earliest, fit->longest};
    for (const cf_term_set *set = sets; set < sets + count; set++)
        if (fit->model->series[set->series].prefix && set->span.first < set->span.end)
            json_array_append_new(changes,
                                  json_pack("{s:I, s:I, s:I, s:f, s:b}", "first", (json_int_t)set->span.first, "end",
                                            (json_int_t)set->span.end, "period", (json_int_t)set->period, "change",
                                            set->change, "hidden", fit->model->series[set->series].hidden));
    json_object_update_new(row, json_pack("{s:s, s:I, s:[I, I], s:o}", "terms", fit->model->series->name, "count",
                                          (json_int_t)fit->model->series->count, "due", (json_int_t)due.first,
                                          (json_int_t)due.end, "changes", changes));
}
