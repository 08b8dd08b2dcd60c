#include "conformance/shrink/shrink.h"

#include "conformance/case/digest.h"
#include "conformance/files/json.h"
#include "conformance/shrink/shrinker.h"

#include <stdlib.h>
#include <unistd.h>

// The default budget is this many calls for each try that a case gets.
enum { CALLS_PER_TRY = 300, TRIES_ONCE_FLAKY = 4 };

static size_t count_inputs(const cf_case *test) {
    size_t count = 0;
    for (size_t i = 0; i < test->input_count; i++) count += test->program.values[i]->tensor.count;
    return count;
}

bool cf_shrinker_draft(cf_shrinker *state, cf_draft *draft) {
    if (cf_draft_from(draft, state->best)) return true;
    *state->error = draft->error;
    state->has_failed = true;
    cf_draft_release(draft);
    return false;
}

static void write_best(cf_shrinker *state) {
    const cf_case *best = state->best;
    const cf_target *target = best->program.target;
    cf_draft draft;
    cf_data_file data;
    if (!cf_shrinker_draft(state, &draft)) return;
    json_t *header = json_pack("{s:o}", "about", json_sprintf("Shrunk from %s.", state->entry->name));
    json_object_update_missing_new(header, draft.header);
    draft.header = header;
    if (state->settings->trials.has_target && target == cf_built_in_target(target))
        json_object_set_new(draft.header, "target", json_string(target->name));
    if (cf_draft_write(&draft, state->settings->path, &data)) {
        const bool is_same = strcmp(data.path, state->data.path) == 0;
        if (state->data.is_new && !is_same) unlink(state->data.path);
        if (!is_same) state->data = data;
        state->result->is_written = true;
        state->result->elements_after = count_inputs(best);
        state->result->steps_after = best->program.step_count;
    } else {
        *state->error = draft.error;
        state->has_failed = true;
    }
    cf_draft_release(&draft);
}

static void release(cf_candidate *candidate) {
    if (!candidate) return;
    cf_case_close(&candidate->test);
    cf_arena_release(&candidate->arena);
    free(candidate);
}

static bool is_new(const cf_shrinker *state, const cf_case *test) {
    const cf_text digest = cf_case_digest(test);
    return !json_object_get(state->tried, digest.text) &&
           json_object_set_new(state->tried, digest.text, json_true()) == 0;
}

static bool still_fails(cf_shrinker *state, cf_case *test) {
    cf_failure_way seen;
    for (size_t i = 0; i < state->tries && cf_observe_failure(state, test, &seen); i++) {
        if (seen.status == CF_SKIP) return false;
        if (!cf_fails_alike(&state->way, &seen)) continue;
        state->result->way = seen.text;
        return true;
    }
    return false;
}

static void adopt(cf_shrinker *state, cf_candidate *candidate, const char *change) {
    release(state->owned);
    state->owned = candidate;
    state->best = &candidate->test;
    state->gains++;
    write_best(state);
    FILE *progress = state->settings->progress;
    if (!progress || !*change) return;
    fprintf(progress, "call %zu of %zu: %zu elements left; ", state->result->calls, state->budget,
            count_inputs(state->best));
    cf_print_text(change, progress);
    fputc('\n', progress);
}

// Releases the draft. NULL if it is no valid case.
static cf_candidate *run_draft(const cf_shrinker *state, cf_draft *draft) {
    cf_candidate *candidate = calloc(1, sizeof *candidate);
    const bool is_case = candidate &&
                         cf_draft_open(draft, state->best->program.isa, &candidate->test, &candidate->arena) &&
                         cf_program_run(&candidate->test.program, NULL);
    cf_draft_release(draft);
    if (!is_case) release(candidate);
    return is_case ? candidate : NULL;
}

cf_offer_outcome cf_shrinker_offer(cf_shrinker *state, cf_draft *draft, cf_text change) {
    cf_candidate *candidate = run_draft(state, draft);
    if (!candidate) return CF_NOT_A_CASE;
    if (is_new(state, &candidate->test) && still_fails(state, &candidate->test)) {
        adopt(state, candidate, change.text);
        return CF_KEPT;
    }
    release(candidate);
    return CF_REJECTED;
}

// A draft orders its inputs, may rename them, and has no expectations to make outputs of values in between. The passes
// rely on that form. If it has lost the failure, dropping the later steps brings it back.
static void adopt_first_draft(cf_shrinker *state) {
    const cf_case *given = state->best;
    cf_draft draft;
    cf_candidate *candidate = cf_shrinker_draft(state, &draft) ? run_draft(state, &draft) : NULL;
    if (!candidate) return;
    const bool is_same = given->program.step_count == 1 &&
                         strcmp(cf_case_digest(given).text, cf_case_digest(&candidate->test).text) == 0;
    if (is_new(state, &candidate->test) && (is_same || still_fails(state, &candidate->test))) {
        adopt(state, candidate, "");
        return;
    }
    release(candidate);
    cf_drop_steps(state);
}

// A runner may seem steady on the large case, and be flaky on a small one. Then what passed once deserves more tries.
static bool turns_out_flaky(cf_shrinker *state, cf_case *best) {
    enum { CONFIRMATIONS = 2 };
    cf_failure_way seen;
    for (size_t i = 0; state->tries == 1 && !state->settings->tries && i < CONFIRMATIONS; i++) {
        if (!cf_observe_failure(state, best, &seen) || cf_fails_alike(&state->way, &seen)) continue;
        state->result->is_flaky = true;
        state->tries = TRIES_ONCE_FLAKY;
        json_object_clear(state->tried);
        is_new(state, best);
        return true;
    }
    return false;
}

static void set_budget(cf_shrinker *state) {
    state->budget = state->settings->budget ? state->settings->budget : CALLS_PER_TRY * CF_MAX(state->tries, 1U);
}

static void run_passes(cf_shrinker *state) {
    for (bool goes_on = true; goes_on && cf_shrinker_goes_on(state);) {
        set_budget(state);
        const size_t gains = state->gains;
        cf_drop_steps(state);
        cf_cut_axes(state);
        cf_drop_options(state);
        // Values are simplified last: fewer of them cost fewer calls, and plain ones tell `explain` less.
        if (state->gains == gains) cf_simplify_values(state);
        goes_on = state->gains > gains || turns_out_flaky(state, &state->owned->test);
    }
}

bool cf_shrink(const cf_shrink_settings *settings, const cf_entry *entry, cf_case *test, cf_shrink_result *out) {
    *out = (cf_shrink_result){.elements_before = count_inputs(test), .steps_before = test->program.step_count};
    cf_shrinker state = {settings, entry, out, .best = test, .tried = json_object(), .error = &test->error};
    set_budget(&state);
    if (cf_learn_failure(&state, test)) adopt_first_draft(&state);
    if (state.owned) run_passes(&state);
    release(state.owned);
    json_decref(state.tried);
    return !state.has_failed;
}
