// Reads off each row one span of its terms: the only ones that it used, or those that it left out or counted twice.
#include "conformance/explain/inference/rows.h"

typedef enum { ONLY, LEFT_OUT, TWICE, KINDS } kind;
enum { FIRST, END, ENDS };

// Hidden terms within the due span stay hidden: they are the holes of a mask.
static cf_reweighing reweighing_of(const cf_model *model, kind what, cf_span span, cf_span due) {
    const size_t hidden = cf_hidden_series(model);
    span.end = CF_MAX(span.first, span.end);
    if (what != ONLY) return (cf_reweighing){{{0, span, what == TWICE ? 1 : -1}}, 1};
    const size_t before = CF_MAX(span.first, CF_MIN(span.end, due.first)),
                 after = CF_MIN(span.end, CF_MAX(span.first, due.end));
    return (cf_reweighing){{{0, {CF_MIN(due.first, span.first), CF_MIN(due.end, span.first)}, -1},
                            {0, {CF_MAX(due.first, span.end), CF_MAX(due.end, span.end)}, -1},
                            {hidden, {span.first, before}, 1},
                            {hidden, {after, span.end}, 1}},
                           hidden ? 4 : 2};
}

typedef struct {
    const cf_term_fit *fit;
    kind what;
    size_t hidden_start;
    cf_span best;
    double least;
} row_search;

// The table's entry for all the terms before a place that the span may hold.
static double before(const row_search *state, const double *table, size_t place, size_t element) {
    const cf_term_fit *fit = state->fit;
    const double *column = table + element, *hidden = column + state->hidden_start * fit->elements;
    if (!state->hidden_start) return column[place * fit->elements];
    return column[place * fit->elements] + hidden[CF_MIN(place, fit->due.first) * fit->elements] +
           hidden[CF_MAX(place, fit->due.end) * fit->elements];
}

static double change_in(const row_search *state, const double *table, cf_span span, size_t element) {
    const double within = before(state, table, span.end, element) - before(state, table, span.first, element);
    if (state->what == ONLY) return within - table[state->fit->model->series->count * state->fit->elements + element];
    return state->what == TWICE ? within : -within;
}

// The mean misfit, or Inf once it is sure to pass the limit.
static double misfit_of(const row_search *state, cf_span span, double limit) {
    const cf_term_fit *fit = state->fit;
    const double divisor = 1 + (fit->shares ? change_in(state, fit->shares, span, 0) : 0);
    const double unit = divisor * divisor * (double)fit->elements;
    double squares = 0;
    if (span.first >= span.end || divisor < sqrt(CF_NEGLIGIBLE)) return INFINITY;
    for (size_t e = 0; e < fit->elements; e++) {
        const double left = fit->errors[e] - change_in(state, fit->effects, span, e);
        squares += left * left;
        if (!(squares <= limit * unit)) return INFINITY;
    }
    return squares / unit;
}

static void try_span(row_search *state, size_t first, size_t end) {
    const double misfit = misfit_of(state, (cf_span){first, end}, state->least);
    if (!(misfit < state->least)) return;
    state->best = (cf_span){first, end};
    state->least = misfit;
}

// Most faults move one end, or both alike. Other pairs are tried on a grid, if none of those fits.
static bool search_row(row_search *state) {
    enum { GRID_POINTS = 256 };
    const size_t count = state->fit->model->series->count;
    const cf_span due = state->fit->due;
    size_t step = 1;
    for (size_t place = 0; place <= count; place++) {
        try_span(state, due.first, place);
        try_span(state, place, due.end);
        try_span(state, place, CF_MIN(place + due.end - due.first, count));
        try_span(state, 0, place);
        try_span(state, place, state->fit->longest);
    }
    while (step * GRID_POINTS < count) step *= 2;
    const bool needs_grid = !state->best.end;
    for (size_t first = 0; needs_grid && first < count; first += step)
        for (size_t end = first + step; end <= count; end += step) try_span(state, first, end);
    return state->best.end;
}

static cf_text span_text(const cf_series *series, cf_span span) {
    if (span.end - span.first == 1) return cf_format("%s %zu", cf_singular(series->name).text, span.first);
    return cf_format("%s %zu to %zu", series->name, span.first, span.end - 1);
}

typedef struct {
    cf_readouts ends[ENDS];
    size_t read;
    json_t *evidence;
} reading;

static void show_row(const cf_row_walk *walk, const row_search *state, reading *found) {
    static const char *const verbs[] = {"used", "left out", "counted twice"};
    const cf_term_fit *fit = state->fit;
    const cf_series *series = fit->model->series;
    const cf_reweighing changes = reweighing_of(fit->model, state->what, state->best, fit->due);
    if (!found->evidence)
        found->evidence =
            cf_add_evidence(walk->inference, cf_format("the wrong rows use other %s than they should", series->name));
    cf_show_weights(found->evidence,
                    cf_format("%s %s %s, and should use %zu to %zu", cf_row_name(&walk->at).text, verbs[state->what],
                              span_text(series, state->best).text, fit->due.first, fit->due.end - 1),
                    fit, changes.sets, changes.count);
}

static void read_row(const cf_row_walk *walk, const cf_term_fit *fit, kind what, reading *found) {
    const size_t hidden = what == ONLY ? cf_hidden_series(fit->model) : 0;
    row_search state = {fit, what, cf_series_start(fit->model, hidden), .least = walk->limit};
    if (walk->is_wrong ? !search_row(&state) : what != ONLY) return;
    if (walk->is_wrong) {
        found->read++;
        show_row(walk, &state, found);
    } else {
        state.best = fit->due;
        state.least = walk->misfit;
    }
    const double tolerance = cf_row_tolerance(walk, state.least);
    cf_readout *first =
        cf_add_readout(walk->inference, &found->ends[FIRST], walk->at, fit->due.first, state.best.first);
    cf_readout *end = cf_add_readout(walk->inference, &found->ends[END], walk->at, fit->due.end, state.best.end);
    for (size_t place = 0; first && end && place < found->ends->range; place++) {
        first->fits[place] = isfinite(misfit_of(&state, (cf_span){place, state.best.end}, tolerance));
        end->fits[place] = isfinite(misfit_of(&state, (cf_span){state.best.first, place}, tolerance));
    }
}

typedef struct {
    kind what;
    cf_index_rule ends[ENDS];
} span_rule;

static cf_prediction follow(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    const span_rule *rule = guess->data;
    cf_model *model = inference->model;
    const cf_position at = cf_position_of(model, witness->index);
    model->wants_hidden = true;
    cf_model_list(model, witness->index);
    model->wants_hidden = false;
    const cf_span due = cf_span_of(model);
    const cf_span span = {cf_follow_rule(&rule->ends[FIRST], &at, due.first),
                          cf_follow_rule(&rule->ends[END], &at, due.end)};
    const cf_reweighing changes = reweighing_of(model, rule->what, span, due);
    return cf_reweighed(model, changes.sets, changes.count, witness);
}

// For a rule that moves one end by a constant.
static cf_text shift_text(const cf_model *model, const char *row, bool is_end, int64_t shift, const char **out_id) {
    const int64_t count = imaxabs(shift);
    const bool is_dropped = is_end == (shift < 0), is_edge = count == 1 && model->edge;
    const cf_text number = count > 1 ? cf_format("%" PRId64 " ", count) : (cf_text){0};
    const cf_text noun = count > 1 ? cf_format("%s", model->series->name) : cf_singular(model->series->name);
    cf_text text = cf_format("%s%s", is_edge ? model->edge : "", is_edge ? ": " : "");
    *out_id = is_dropped ? (is_end ? "dropped_tail" : "missing_terms") : "extra_terms";
    if (is_edge) *out_id = model->edge_id;
    if (is_dropped)
        cf_append(&text, "the %s %s%s of each %s %s left out", is_end ? "last" : "first", number.text, noun.text, row,
                  count > 1 ? "are" : "is");
    else
        cf_append(&text, "the %shidden %s just %s those that count %s part", number.text, noun.text,
                  is_end ? "after" : "before", count > 1 ? "take" : "takes");
    return text;
}

static cf_text rule_text(const cf_model *model, const span_rule *rule, const cf_position *at, const char **out_id) {
    static const char *const verbs[] = {"uses only", "leaves out", "counts twice"};
    static const char *const ids[] = {"wrong_limit", "missing_terms", "wrong_weights"};
    const char *row = at->indices->name;
    cf_index_rule first = rule->ends[FIRST], end = rule->ends[END];
    const bool keeps_first = cf_is_shift(&first) && !first.offset, keeps_end = cf_is_shift(&end) && !end.offset;
    if (rule->what == ONLY && keeps_first && cf_is_shift(&end)) return shift_text(model, row, true, end.offset, out_id);
    if (rule->what == ONLY && keeps_end && cf_is_shift(&first))
        return shift_text(model, row, false, first.offset, out_id);
    cf_text text = cf_format("%seach %s %s the %s", rule->what == ONLY ? "a wrong limit: " : "", row, verbs[rule->what],
                             model->series->name);
    *out_id = ids[rule->what];
    if (!keeps_first) cf_append(&text, " from number %s on", cf_formula_of(&first, at, "the due start").text);
    // "Up to i" is plainer than "before i + 1".
    const bool names_last = end.offset > 0 && end.parts->index != CF_DUE;
    end.offset -= names_last;
    if (!keeps_end)
        cf_append(&text, " %s number %s", names_last ? "up to" : "before", cf_formula_of(&end, at, "the due end").text);
    const bool drops_tile =
        end.parts->index == CF_DUE && !end.parts[1].shape &&
        (end.parts->shape == CF_DOWN_TO ? !end.offset
                                        : end.parts->shape == CF_UP_TO && end.offset == -end.parts->number);
    if (rule->what != ONLY || !keeps_first || !drops_tile) return text;
    *out_id = "dropped_tail";
    return cf_format("a dropped tail: each %s leaves out the %s in its last%s %s of %" PRId64, row, model->series->name,
                     end.offset ? "" : ", partial", end.parts->number == (int64_t)model->page ? "page" : "tile",
                     end.parts->number);
}

void cf_guess_spans(cf_inference *inference) {
    // A span that is the same in all rows is a range, which has 3. That guess has the plainer words, and should win.
    enum { PARAMETERS = 4 };
    cf_row_walk walk = {inference, inference->own->shape.rank - 1};
    if (!cf_has_sums(inference) || !inference->model->series->prefix) return;
    reading *found = cf_alloc(&inference->arena, KINDS, sizeof *found, &inference->error);
    for (size_t i = 0; found && i < (size_t)KINDS * ENDS; i++)
        found[i / ENDS].ends[i % ENDS] = (cf_readouts){inference->model->series->count + 1, true};
    for (size_t most_read = 0; found && !cf_is_unreadable(most_read, walk.wrong_count) && cf_next_row(&walk);) {
        const cf_term_fit *fit = cf_fit_terms(inference, walk.sample);
        for (kind what = 0; fit && fit->elements >= CF_SHORTEST_ROW && what < KINDS; what++) {
            if (!cf_is_unreadable(found[what].read, walk.wrong_count - 1)) read_row(&walk, fit, what, &found[what]);
            most_read = CF_MAX(most_read, found[what].read);
        }
    }
    for (kind what = 0; found && what < KINDS; what++) {
        span_rule rule = {what};
        if (!found[what].read || !cf_find_rule(&found[what].ends[FIRST], &rule.ends[FIRST]) ||
            !cf_find_rule(&found[what].ends[END], &rule.ends[END]))
            continue;
        const bool is_shift = cf_is_shift(&rule.ends[FIRST]) && cf_is_shift(&rule.ends[END]);
        cf_guess guess = {.predict = follow,
                          .parameters = PARAMETERS - is_shift,
                          .evidence = found[what].evidence,
                          .data = cf_keep(inference, &rule, sizeof rule)};
        guess.text = rule_text(inference->model, &rule, &found[what].ends->items->at, &guess.id);
        if (guess.data) cf_propose(inference, &guess);
        return;
    }
}
