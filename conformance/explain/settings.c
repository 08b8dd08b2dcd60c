// One dimension after another is varied on a sample of rows, and only the nearest candidates go on.
#include "conformance/explain/settings.h"

#include "conformance/explain/dimensions.h"
#include "conformance/files/json.h"

#include <stdlib.h>
#include <xxhash.h>

enum { MAX_CANDIDATES = 8192, NEAR_KEPT = 6, TIED_KEPT = 24, EXACT_KEPT = 128, WIDE_SAMPLE_STEP = 2049, LISTED = 256 };

typedef struct {
    uint16_t choices[CF_MAX_DIMENSIONS]; // 0: as the case has it. Otherwise the value's number plus one.
    uint64_t arithmetic, distance;
    size_t rank; // Among equals, the earlier one is named first.
} candidate;

typedef struct {
    cf_inquiry *inquiry;
    cf_dimensions dimensions;
    candidate *beam, *next;
    size_t count;
    json_t *distances; // By arithmetic and sample.
    bool thorough;
    bool is_hasty;  // It stops at the first match.
    bool cut_short; // Exact candidates were left out.
} search;

static const cf_call *first_call(const search *state, const cf_dimension *dimension) {
    const cf_program *program = &state->inquiry->test->program;
    for (size_t i = 0; i < program->step_count; i++)
        if (cf_dimension_for(dimension, program->steps[i])) return program->steps[i];
    return NULL;
}

static bool has_target(const search *state) { return state->dimensions.target < state->dimensions.count; }

static const cf_target *target_of(const search *state, const candidate *settings) {
    const size_t choice = has_target(state) ? settings->choices[state->dimensions.target] : 0;
    return choice ? &cf_targets[choice - 1] : state->inquiry->test->program.target;
}

// False past the last value.
static bool value_of(const cf_dimension *dimension, const cf_call *given, const cf_target *target, size_t number,
                     cf_text *out) {
    *out = (cf_text){0};
    if (dimension->value) return dimension->value(given, target, number, out);
    if (dimension->attribute) {
        if (dimension->values[number]) *out = cf_format("%s", dimension->values[number]);
        return dimension->values[number];
    }
    *out = cf_format("%s", dimension->values[0]);
    return cf_targets[number].name;
}

// Opens the attempt and prepares its steps.
static bool set_up(const search *state, candidate *settings, size_t sample_step, cf_attempt *attempt) {
    const cf_program *program = &state->inquiry->test->program;
    if (!cf_attempt_open(attempt, state->inquiry, target_of(state, settings), sample_step)) return false;
    settings->arithmetic = 0;
    for (size_t step = 0; step < program->step_count; step++) {
        cf_call *call = cf_attempt_step(attempt, step);
        if (!call) return false;
        for (size_t i = 0; i < state->dimensions.count; i++) {
            const cf_dimension *row = cf_dimension_for(state->dimensions.rows[i], call);
            if (!settings->choices[i] || !row) continue;
            cf_text value;
            if (!value_of(row, program->steps[step], attempt->target, settings->choices[i] - 1U, &value) ||
                !cf_attempt_set(call, "%s", value.text))
                return false;
        }
        if (!cf_attempt_prepare(call) || (attempt->target != program->target && !cf_has_own_rule(call))) return false;
        const cf_text arithmetic = cf_arithmetic_of(call);
        settings->arithmetic = XXH3_64bits_withSeed(arithmetic.text, strlen(arithmetic.text), settings->arithmetic);
    }
    return true;
}

static bool is_valid(const search *state, candidate *settings) {
    cf_attempt attempt;
    const bool valid = set_up(state, settings, 0, &attempt);
    cf_attempt_close(&attempt);
    return valid;
}

enum { MOST_AT_ONCE = 8 };

// Candidates that are measured at once. A sample keeps only one thread busy.
typedef struct {
    const search *state;
    size_t sample_step, count;
    candidate candidates[MOST_AT_ONCE];
} batch;

static void measure(void *context, size_t begin, size_t end, size_t worker) {
    batch *work = context;
    for (size_t i = begin; i < end; i++) {
        cf_attempt attempt;
        bool ran = set_up(work->state, &work->candidates[i], work->sample_step, &attempt);
        attempt.worker = i;
        for (size_t step = 0; ran && step < attempt.inquiry->test->program.step_count; step++)
            ran = cf_attempt_run(&attempt, &attempt.calls[step]);
        work->candidates[i].distance = ran ? cf_attempt_distance(&attempt) : CF_FAR;
        cf_attempt_close(&attempt);
    }
}

static cf_text key_of(const candidate *settings, size_t sample_step) {
    return cf_format("%" PRIx64 " %zu", settings->arithmetic, sample_step);
}

static bool has_arithmetic(const candidate *list, size_t count, uint64_t arithmetic) {
    for (size_t i = 0; i < count; i++)
        if (list[i].arithmetic == arithmetic) return true;
    return false;
}

// Gives each candidate of the beam its distance. A hasty search leaves those after the first match unmeasured, and far.
static void measure_beam(search *state, size_t sample_step) {
    size_t width =
        sample_step && sample_step == state->inquiry->rows ? CF_MIN(cf_worker_count(), (size_t)MOST_AT_ONCE) : 1;
    if (!cf_inquiry_copy_outputs(state->inquiry, width)) width = 1;
    batch work = {state, sample_step};
    bool has_match = false;
    for (size_t i = 0; i < state->count && !(has_match && state->is_hasty); i++) {
        const json_t *known = json_object_get(state->distances, key_of(&state->beam[i], sample_step).text);
        has_match |= known && !json_integer_value(known);
        if (!known && !has_arithmetic(work.candidates, work.count, state->beam[i].arithmetic))
            work.candidates[work.count++] = state->beam[i];
        if (work.count < width && i + 1 < state->count) continue;
        if (work.count > 1)
            cf_parallel_for(work.count, 1, measure, &work, NULL);
        else
            measure(&work, 0, work.count, 0);
        for (; work.count; work.count--) {
            const candidate *measured = &work.candidates[work.count - 1];
            json_object_set_new(state->distances, key_of(measured, sample_step).text,
                                json_integer((json_int_t)measured->distance));
            has_match |= !measured->distance;
        }
    }
    for (candidate *next = state->beam; next < state->beam + state->count; next++) {
        const json_t *known = json_object_get(state->distances, key_of(next, sample_step).text);
        next->distance = known ? (uint64_t)json_integer_value(known) : CF_FAR;
        next->rank = (size_t)(next - state->beam);
    }
}

static void vary(search *state, size_t index) {
    const cf_dimension *dimension = state->dimensions.rows[index];
    const cf_call *given = first_call(state, dimension);
    size_t count = 0;
    for (size_t i = 0; i < state->count && count < MAX_CANDIDATES; i++) {
        candidate varied = state->beam[i], *family = &state->next[count];
        state->next[count++] = varied;
        cf_text value;
        for (size_t number = 0;
             count < MAX_CANDIDATES && value_of(dimension, given, target_of(state, &state->beam[i]), number, &value);
             number++) {
            varied.choices[index] = (uint16_t)(number + 1);
            if (!value.text[0] || !is_valid(state, &varied)) continue;
            if (!dimension->only_distinct ||
                !has_arithmetic(family, (size_t)(state->next + count - family), varied.arithmetic))
                state->next[count++] = varied;
        }
    }
    state->cut_short |= count == MAX_CANDIDATES;
    memcpy(state->beam, state->next, count * sizeof *state->beam);
    state->count = count;
}

static int by_distance(const void *first, const void *second) {
    const candidate *a = first, *b = second;
    if (a->distance != b->distance) return a->distance < b->distance ? -1 : 1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

// Candidates of one arithmetic count once. A thorough search keeps more of those that the data cannot rank.
static void keep_nearest(search *state, size_t sample_step, size_t near_kept) {
    measure_beam(state, sample_step);
    qsort(state->beam, state->count, sizeof *state->beam, by_distance);
    // A candidate that is half as far again as the best has a wrong setting. Some bits more spare a few odd elements.
    enum { SPARED_BITS = 16 };
    const double nearest = (double)state->beam[0].distance, limit = nearest + nearest / 2 + SPARED_BITS;
    size_t kept = 0, near = 0, ties = 0, exact = 0;
    for (size_t i = 0; i < state->count; i++) {
        const candidate *next = &state->beam[i];
        const bool is_new = !has_arithmetic(state->beam, kept, next->arithmetic);
        const bool is_tied = state->thorough && near_kept && kept && state->beam[kept - 1].distance == next->distance;
        if (is_new && !next->distance && ++exact > (state->is_hasty ? 1 : EXACT_KEPT)) continue;
        if (is_new && next->distance) {
            if ((double)next->distance > limit || (state->is_hasty && exact)) continue;
            if (is_tied ? ++ties > TIED_KEPT : ++near > near_kept) continue;
        }
        state->beam[kept++] = *next;
    }
    state->cut_short |= exact > EXACT_KEPT;
    state->count = kept;
}

static size_t usual_dimensions(const search *state) {
    size_t count = 0;
    for (size_t i = 0; i < state->dimensions.count; i++) count += !state->dimensions.rows[i]->last_resort;
    return count;
}

// `resort` may be NULL.
static void run_search(search *state, bool thorough, const cf_dimension *resort) {
    const size_t rows = state->inquiry->rows;
    const size_t near_kept = (size_t)(state->inquiry->has_long_rows ? 1 : NEAR_KEPT) * (thorough ? 2 : 1);
    state->thorough = thorough;
    state->beam[0] = (candidate){0};
    state->count = is_valid(state, state->beam);
    for (size_t i = 0; i < state->dimensions.count && state->count; i++) {
        if (state->dimensions.rows[i]->last_resort && state->dimensions.rows[i] != resort) continue;
        vary(state, i);
        // A target says little about a product before its instruction is chosen.
        const bool is_tied = resort || state->dimensions.rows[i]->tie >= (thorough ? CF_WEAKLY_TIED : CF_TIED);
        const bool waits = is_tied || (i == state->dimensions.target && i + 2 == usual_dimensions(state));
        if (!waits && state->count > 1) keep_nearest(state, rows, near_kept);
    }
    keep_nearest(state, rows, 0);
    if (rows > 2 * (size_t)WIDE_SAMPLE_STEP) keep_nearest(state, WIDE_SAMPLE_STEP, 0);
    keep_nearest(state, 0, 0);
}

// For large inputs: one dimension at a time, from the nearest candidate alone.
// Returns whether it came much nearer than the case's own settings are.
static bool run_hasty_search(search *state) {
    const size_t rows = state->inquiry->rows, count = state->dimensions.count;
    state->is_hasty = true;
    state->beam[0] = (candidate){0};
    state->count = is_valid(state, state->beam);
    if (state->count) keep_nearest(state, rows, 1);
    const uint64_t at_first = state->beam->distance;
    for (int turn = 1; turn <= CF_MAX_DIMENSIONS; turn++) {
        for (size_t i = 0; i < count && state->count; i++) {
            if (state->dimensions.rows[i]->turn != turn) continue;
            vary(state, i);
            keep_nearest(state, rows, 1);
        }
    }
    const bool is_promising = state->count && state->beam->distance < at_first / 4;
    keep_nearest(state, rows, 0);
    keep_nearest(state, 0, 0);
    state->is_hasty = state->count;
    return is_promising;
}

// They move only the last bits, so they are for outputs that are near already.
static void try_last_resorts(search *state) {
    const cf_expectation *output = state->inquiry->outputs;
    if (state->count || usual_dimensions(state) == state->dimensions.count ||
        state->inquiry->test->program.step_count > 1)
        return;
    const cf_residual residual = cf_residual_of(&output->value->tensor, &output->tensor);
    // Sixteen splits that are each rounded to bf16 leave errors well under 1/32 of the values.
    if (!(residual.squares <= residual.size_squares / (32 * 32))) return;
    for (size_t i = 0; i < state->dimensions.count && !state->count; i++)
        if (state->dimensions.rows[i]->last_resort) run_search(state, false, state->dimensions.rows[i]);
}

// {"target": name, "attrs": {name: text}}, with every attribute that the search varies.
static json_t *describe(const search *state, candidate *settings) {
    const cf_program *program = &state->inquiry->test->program;
    json_t *attributes = json_object();
    cf_attempt attempt;
    const bool ready = set_up(state, settings, 0, &attempt);
    for (const cf_call *call = attempt.calls; ready && call < attempt.calls + program->step_count; call++) {
        const char *companion = NULL;
        for (size_t i = 0; i < state->dimensions.count; i++) {
            const cf_dimension *row = cf_dimension_for(state->dimensions.rows[i], call);
            if (!row || !row->attribute) continue;
            if (row->companion) companion = row->companion;
            const cf_text value = cf_attribute_value_text(call, row->attribute);
            if (value.text[0] && (row->always_named || cf_attribute(call, row->attribute)))
                json_object_set_new(attributes, row->attribute, cf_json_text(value.text));
        }
        if (companion && cf_attribute(call, companion))
            json_object_set_new(attributes, companion, json_string(cf_call_setting(call, companion)->text));
    }
    cf_attempt_close(&attempt);
    return json_pack("{s:o, s:o}", "target", cf_json_text(target_of(state, settings)->name), "attrs", attributes);
}

static bool lists(const json_t *array, const json_t *value) {
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), value)) return true;
    return false;
}

static const char *setting_in(const json_t *match, const char *attribute) {
    const json_t *value =
        attribute ? json_object_get(json_object_get(match, "attrs"), attribute) : json_object_get(match, "target");
    return value ? json_string_value(value) : "the default";
}

// Returns how many values the attribute has among the matches.
static size_t name_alternatives(const json_t *matches, const char *attribute, json_t *details) {
    json_t *seen = json_object();
    cf_text line = cf_format("the data cannot tell these apart: %s", attribute ? attribute : "target");
    for (size_t i = 0; i < json_array_size(matches); i++) {
        const char *value = setting_in(json_array_get(matches, i), attribute);
        if (!json_object_get(seen, value)) cf_append(&line, "%s %s", i ? "," : "", value);
        json_object_set_new(seen, value, json_true());
    }
    const size_t count = json_object_size(seen);
    if (count > 1) json_array_append_new(details, cf_json_text(line.text));
    json_decref(seen);
    return count;
}

static json_t *explanation_of(const search *state, json_t *matches) {
    const bool cut_short = state->cut_short, names_target = has_target(state);
    const json_t *first = json_array_get(matches, 0);
    json_t *attributes = json_object_get(first, "attrs"), *details = json_array();
    const char *leader = NULL;
    for (size_t i = 0; i < state->dimensions.count; i++)
        if (state->dimensions.rows[i]->leads) leader = state->dimensions.rows[i]->attribute;
    cf_text summary = cf_format("identical to %s%s%s", leader ? setting_in(first, leader) : "", leader ? ", " : "",
                                names_target ? setting_in(first, NULL) : "the interpreter");
    cf_text pairs = {0};
    for (void *at = json_object_iter(attributes); at; at = json_object_iter_next(attributes, at)) {
        const char *name = json_object_iter_key(at), *value = json_string_value(json_object_iter_value(at));
        if (!leader || strcmp(leader, name) != 0)
            cf_append(&summary, "%s %s %s", names_target || pairs.text[0] ? "," : " with", name, value);
        cf_append(&pairs, "%s%s: %s", pairs.text[0] ? ", " : "", name, value);
    }
    if (names_target)
        json_array_append_new(details, cf_json_text(cf_format("target: %s", setting_in(first, NULL)).text));
    if (pairs.text[0]) json_array_append_new(details, cf_json_text(cf_format("attrs: {%s}", pairs.text).text));
    size_t combinations = 1;
    for (size_t i = 0; i < state->dimensions.count; i++)
        combinations *= name_alternatives(matches, state->dimensions.rows[i]->attribute, details);
    if (state->is_hasty)
        json_array_append_new(
            details,
            json_string("on inputs this large the search stops at the first match, so other settings may match too"));
    if (cut_short || combinations > json_array_size(matches))
        json_array_append_new(details, json_sprintf("%s %zu combinations of these match, which the JSON form lists",
                                                    cut_short ? "at least" : "only", json_array_size(matches)));
    return json_pack("{s:s, s:o, s:o, s:o}", "finding", "identical", "summary", cf_json_text(summary.text), "details",
                     details, "settings", matches);
}

json_t *cf_explain_by_settings(cf_inquiry *inquiry) {
    cf_arena arena = {0};
    search state = {inquiry, cf_dimensions_of(&inquiry->test->program),
                    cf_alloc(&arena, 2 * (size_t)MAX_CANDIDATES, sizeof(candidate), &inquiry->error),
                    .distances = json_object()};
    json_t *matches = json_array();
    if (state.beam) {
        state.next = state.beam + MAX_CANDIDATES;
        const bool hastens =
            inquiry->is_large && inquiry->rows && state.dimensions.count && state.dimensions.rows[0]->turn;
        const bool goes_on = !hastens || run_hasty_search(&state) || !inquiry->has_long_rows;
        if (!state.count && goes_on) run_search(&state, false, NULL);
        if (!state.count && goes_on) run_search(&state, true, NULL);
        try_last_resorts(&state);
    }
    for (size_t i = 0; i < state.count; i++) {
        json_t *match = describe(&state, &state.beam[i]);
        const bool is_new = !lists(matches, match);
        state.cut_short |= is_new && json_array_size(matches) == LISTED;
        if (is_new && json_array_size(matches) < LISTED) json_array_append(matches, match);
        json_decref(match);
    }
    json_decref(state.distances);
    cf_arena_release(&arena);
    if (json_array_size(matches)) return explanation_of(&state, matches);
    json_decref(matches);
    return NULL;
}
