#include "conformance/explain/inference/infer.h"

#include "conformance/explain/inference/clues.h"

typedef void method(cf_inference *inference);

// A stage is reached only if the earlier ones confirm nothing. They are cheaper, or say more.
static method *const stages[][5] = {{cf_guess_choices, cf_guess_constants, cf_guess_moves},
                                    {cf_guess_factors, cf_guess_weights, cf_guess_knobs, cf_guess_narrow_sums},
                                    {cf_guess_lines}};

cf_cause cf_infer(const cf_region *region, bool seeks_cause, json_t *clues) {
    cf_inference inference;
    cf_cause cause = {0};
    if (cf_inference_open(&inference, region)) {
        for (size_t i = 0; seeks_cause && inference.held.count && i < CF_COUNT(stages) && !cause.id; i++) {
            for (method *const *guess = stages[i]; *guess; guess++) (*guess)(&inference);
            cause = cf_confirm(&inference);
        }
        cf_add_clues(&inference, cause.id, clues);
    }
    cf_arena_release(&inference.arena);
    return cause;
}
