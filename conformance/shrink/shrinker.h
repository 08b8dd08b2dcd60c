// What the passes of a shrink share.
#pragma once

#include "conformance/case/draft.h"
#include "conformance/shrink/shrink.h"

// How a case fails. Two fail in the same way if all of this agrees.
typedef struct {
    cf_status status;
    cf_text kind;  // Of wrong values: what sort they are. Otherwise the words of the runner's complaint.
    cf_text cause; // The id that `explain` gives; empty if there is none.
    cf_text text;  // For people, and not compared.
} cf_failure_way;

// A draft that has been opened and run.
typedef struct {
    cf_case test;
    cf_arena arena;
} cf_candidate;

typedef struct {
    const cf_shrink_settings *settings;
    const cf_entry *entry;
    cf_shrink_result *result;
    cf_failure_way way;
    size_t tries, budget;
    const cf_case *best;
    cf_candidate *owned; // What holds `best`; NULL while that is the given case.
    size_t gains;
    json_t *tried; // The digests of all cases so far.
    cf_data_file data;
    cf_error *error;
    bool has_failed;
} cf_shrinker;

static inline bool cf_shrinker_goes_on(const cf_shrinker *state) {
    return !state->has_failed && !state->result->is_out_of_budget;
}

typedef enum { CF_KEPT, CF_REJECTED, CF_NOT_A_CASE } cf_offer_outcome;

// A draft of the best case. Unless this fails, offer it or release it.
bool cf_shrinker_draft(cf_shrinker *state, cf_draft *draft);
// Releases the draft. If it fails in the same way it becomes the best, and pointers into the old best dangle. A draft
// that is no valid case costs no call of the runner.
cf_offer_outcome cf_shrinker_offer(cf_shrinker *state, cf_draft *draft, cf_text change);

// One call of the runner. False if the budget is spent, or conform itself fails.
bool cf_observe_failure(cf_shrinker *state, cf_case *test, cf_failure_way *out);
bool cf_fails_alike(const cf_failure_way *wanted, const cf_failure_way *seen);
// Runs the given case until it is known how it fails, and how reliably. False if it does not.
bool cf_learn_failure(cf_shrinker *state, cf_case *test);

// The passes.
void cf_drop_steps(cf_shrinker *state);
void cf_drop_options(cf_shrinker *state);
void cf_cut_axes(cf_shrinker *state);
void cf_simplify_values(cf_shrinker *state);

// The largest power of two below a count of at least 2.
static inline size_t cf_first_chunk(size_t count) { return (size_t)1 << (63 - __builtin_clzll(count - 1)); }
