// How a case fails, and how reliably.
#include "conformance/shrink/shrinker.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

// So many failures in a row make a runner count as steady. One that is not gets the rest of the runs, to find its rate.
enum { STEADY_RUNS = 3, LEARNING_RUNS = 12, MOST_TRIES = 12 };

// Numbers change as a case shrinks, so only the letters of a complaint count.
static void append_letters(cf_text *kind, const char *text) {
    for (; *text; text++)
        if (isalpha((unsigned char)*text)) cf_append(kind, "%c", *text);
}

static const char *last_line(char *text) {
    size_t length = text ? strlen(text) : 0;
    while (length && isspace((unsigned char)text[length - 1])) text[--length] = '\0';
    if (!length) return "";
    const char *start = strrchr(text, '\n') ? strrchr(text, '\n') : text;
    return start + strspn(start, "\n |"); // A report indents the runner's lines behind a bar.
}

static void describe_values(const json_t *explanation, cf_failure_way *out) {
    const char *finding = json_string_value(json_object_get(explanation, "finding"));
    const json_t *fault = json_array_get(json_object_get(explanation, "faults"), 0);
    out->text = cf_format("%s", json_string_value(json_object_get(explanation, "summary")));
    if (cf_spelled("identical allowed", finding)) {
        out->kind = cf_format("legal");
        return;
    }
    out->kind = cf_format(json_is_true(json_object_get(explanation, "non_finite")) ? "non-finite" : "wrong");
    if (fault) out->cause = cf_format("%s", json_string_value(json_object_get(fault, "id")));
}

bool cf_observe_failure(cf_shrinker *state, cf_case *test, cf_failure_way *out) {
    state->result->is_out_of_budget |= state->result->calls >= state->budget;
    if (!cf_shrinker_goes_on(state)) return false;
    cf_entry entry = *state->entry;
    cf_trial trial;
    entry.document = test->document;
    entry.sweep = (cf_sweep){0};
    state->result->calls++;
    cf_try_runners(&state->settings->trials, &entry, test, &trial);
    *out = (cf_failure_way){trial.verdict.status, .text = cf_format("%s", trial.message)};
    if (trial.verdict.mismatches && trial.explanation) {
        describe_values(trial.explanation, out);
    } else if (out->status != CF_TIMEOUT && cf_is_failure(out->status)) {
        const char *complaint = last_line(trial.report);
        append_letters(&out->kind, trial.message);
        append_letters(&out->kind, complaint);
        if (*complaint) cf_append(&out->text, ": %s", complaint);
    }
    if (trial.cannot_write) state->has_failed = !cf_fail(state->error, CF_NOWHERE, "%s", trial.message);
    free(trial.report);
    json_decref(trial.explanation);
    return !state->has_failed;
}

bool cf_fails_alike(const cf_failure_way *wanted, const cf_failure_way *seen) {
    return wanted->status == seen->status && strcmp(wanted->kind.text, seen->kind.text) == 0 &&
           (!wanted->cause.text[0] || strcmp(wanted->cause.text, seen->cause.text) == 0);
}

static size_t count_alike(const cf_failure_way *wanted, const cf_failure_way *runs, size_t count) {
    size_t alike = 0;
    for (size_t i = 0; i < count; i++) alike += cf_fails_alike(wanted, &runs[i]);
    return alike;
}

// Wrong values come before other failures, which in a runner that does both are more likely the machine's. Then the
// commonest counts. A cause that comes and goes is no part of the way.
static cf_failure_way choose_way(const cf_failure_way *runs, size_t count) {
    cf_failure_way best = runs[0];
    size_t most = 0;
    for (size_t i = 0; i < count; i++) {
        cf_failure_way way = runs[i];
        way.cause = (cf_text){0};
        const size_t alike = count_alike(&way, runs, count), merit = alike + (way.status == CF_FAIL ? count : 0);
        if (!cf_is_failure(way.status) || merit <= most) continue;
        most = merit;
        best = count_alike(&runs[i], runs, count) == alike ? runs[i] : way;
    }
    return best;
}

bool cf_learn_failure(cf_shrinker *state, cf_case *test) {
    cf_failure_way runs[LEARNING_RUNS];
    const size_t given = state->settings->tries;
    size_t count = 0, alike = 0;
    while (count < LEARNING_RUNS && cf_observe_failure(state, test, &runs[count])) {
        state->way = choose_way(runs, ++count);
        alike = count_alike(&state->way, runs, count);
        // A hang is costly to repeat, and a skip will not change.
        const bool is_settled = cf_is_failure(state->way.status)
                                    ? alike == count && (count == STEADY_RUNS || state->way.status == CF_TIMEOUT)
                                    : state->way.status == CF_SKIP || state->result->calls == given;
        if (is_settled) break;
        // A rare failure gets as many runs as were asked for; the passes among them need no record.
        if (count == LEARNING_RUNS && state->result->calls < given && !cf_is_failure(state->way.status)) count--;
    }
    state->result->status = state->way.status;
    state->result->way = state->way.text;
    if (!cf_is_failure(state->way.status)) return false;
    state->result->is_flaky = alike < count;
    // Enough tries that a case which fails at this rate is missed one time in ten.
    const double needed = alike < count ? ceil(log(0.1) / log(1 - (double)alike / (double)count)) : 1;
    state->tries = given ? given : (size_t)fmin(fmax(needed, 1 + state->result->is_flaky), MOST_TRIES);
    return true;
}
