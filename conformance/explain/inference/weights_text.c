// What a set of terms with another weight means, in words.
#include "conformance/explain/inference/weights.h"

typedef struct {
    cf_text text;
    bool is_plural;
} subject;

static subject counted(const char *before, size_t count, const cf_series *series, const char *after) {
    // The name is a plural, which loses its last letter.
    if (count == 1)
        return (subject){cf_format("%s %.*s%s", before, (int)strlen(series->name) - 1, series->name, after)};
    return (subject){cf_format("%s %zu %s%s", before, count, series->name, after), true};
}

// "keys 128 to 191", or "the products at k = 64 to 95".
static subject range_subject(const cf_model *model, const cf_series *series, const cf_term_set *set) {
    const size_t count = set->high - set->low;
    if (!series->prefix) return (subject){cf_format("%s", series->name), series->count > 1};
    if (count == series->count) return (subject){cf_format("all the %s", series->name), true};
    subject who = {.is_plural = count > 1 || set->shape == CF_PERIODIC};
    const cf_text noun = cf_format("%.*s", (int)strlen(series->name) - !who.is_plural, series->name);
    if (strstr(series->name, series->prefix))
        who.text = cf_format("%s %zu", noun.text, set->low);
    else
        who.text = cf_format("the %s at %s %zu", noun.text, series->prefix, set->low);
    if (set->shape == CF_PERIODIC && set->period == 2)
        return (subject){cf_format("half of the %s, those at %s places,", series->name, set->low ? "odd" : "even"),
                         true};
    if (count > 1) cf_append(&who.text, " to %zu", set->high - 1);
    if (set->shape == CF_PERIODIC)
        cf_append(&who.text, " of every %zu", set->period);
    else if (count == 1 && (!set->low || set->high == series->count))
        cf_append(&who.text, ", the %s,", set->low ? "last" : "first");
    else if (count && count == model->page && set->low % count == 0)
        cf_append(&who.text, ", which fill page %zu,", set->low / count);
    return who;
}

static subject subject_of(const cf_model *model, const cf_series *series, const cf_term_set *set) {
    if (set->shape <= CF_PERIODIC) return range_subject(model, series, set);
    const char *end = set->shape == CF_AT_START || set->shape == CF_TILE_AT_START ? "first" : "last";
    const char *unit = model->unit, *tile = set->low == model->page ? "page" : "tile";
    const cf_text of_each = cf_format(" of each %s", unit);
    switch (set->shape) {
    case CF_AT_START:
    case CF_AT_END:
        if (!series->hidden) return counted(cf_format("the %s", end).text, set->low, series, of_each.text);
        return counted("the", set->low, series,
                       set->shape == CF_AT_START ? " just before those that count" : " just after those that count");
    case CF_TILE_AT_START:
    case CF_TILE_AT_END:
        return (subject){
            cf_format("the %s in each %s's %s, partial %s of %zu", series->name, unit, end, tile, set->low), true};
    case CF_ALL_BUT_LAST: return (subject){counted("all but the last", set->low, series, of_each.text).text, true};
    default:
        return (subject){cf_format("the %s in each sequence's last%s %s of %zu", series->name,
                                   set->shape == CF_LAST_TILE ? "" : ", partial", tile, set->low),
                         true};
    }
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
static void append_remainder(cf_text *text, const cf_series *series, size_t first_kept) {
    const size_t kept = series->count - first_kept;
    if (kept > first_kept) return;
    cf_append(text, ", so only %s %zu to %zu count", series->prefix, first_kept, series->count - 1);
    if (first_kept % kept == 0 && kept > 1)
        cf_append(text, ", as if each of %zu splits overwrote the one before", series->count / kept);
}

cf_text cf_term_set_text(const cf_term_fit *fit, const cf_term_set *set, const char **out_id) {
    const cf_model *model = fit->model;
    const cf_series *series = &model->series[set->series];
    const double weight = !series->hidden + set->change;
    const bool is_range = set->shape == CF_RANGE, is_whole = is_range && set->high - set->low == series->count;
    const bool is_dropped = weight == 0 && !series->hidden, is_toggled = is_dropped || (series->hidden && weight == 1);
    *out_id = is_dropped ? "missing_terms" : "wrong_weights";
    if (is_dropped && model->lost_id) *out_id = model->lost_id;
    if (series->hidden) *out_id = "extra_terms";
    if (is_whole && series->describe && !set->values_only) return series->describe(model, weight, out_id);

    const subject who = subject_of(model, series, set);
    cf_text text = {0};
    const bool is_tail = is_range
                             ? !is_whole && set->high == series->count
                             : set->shape == CF_AT_END || set->shape == CF_TILE_AT_END || set->shape >= CF_LAST_TILE;
    if (model->edge && is_toggled && set->low == 1 && (set->shape == CF_AT_START || set->shape == CF_AT_END)) {
        *out_id = model->edge_id;
        text = cf_format("%s: ", model->edge);
    } else if (is_dropped && is_tail) {
        *out_id = "dropped_tail";
        text = cf_format("a dropped tail%s%s: ", model->tail ? " of " : "", model->tail ? model->tail : "");
    }
    cf_append(&text, "%s %s", who.text.text, predicate_of(series, weight, who.is_plural).text);
    if (set->values_only && !is_whole) cf_append(&text, ", but the divisor is as it should be");
    if (set->values_only && is_whole) text = cf_format("the result is multiplied by %.4g", weight);
    if (is_dropped && is_range && !is_whole && set->low == 0) append_remainder(&text, series, set->high);
    return text;
}
