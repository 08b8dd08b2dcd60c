#include "conformance/explain/inference/infer.h"

#include "conformance/explain/inference/clues.h"

typedef void method(cf_inference *inference);

// The methods of a stage compete. A stage is reached only if the earlier ones confirm nothing: they are cheaper, or say
// more. For long sums every method is costly, so the stages are shorter.
static const struct {
    method *guess;
    enum { WITHIN, ENDS_IF_LONG, ENDS } stage;
} methods[] = {{cf_guess_choices},
               {cf_guess_constants},
               {cf_guess_moves, ENDS},
               {cf_guess_factors},
               {cf_guess_narrow_sums},
               {cf_guess_weights, ENDS_IF_LONG},
               {cf_guess_spans, ENDS_IF_LONG},
               {cf_guess_tables, ENDS_IF_LONG},
               {cf_guess_knobs, ENDS_IF_LONG},
               {cf_guess_sources, ENDS_IF_LONG},
               {cf_guess_splits, ENDS},
               {cf_guess_lines, ENDS},
               {cf_read_single_terms}};

// The first of those that have the most rows.
static json_t *best_evidence(const json_t *all) {
    json_t *best = NULL;
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *next = json_array_get(all, i);
        if (json_string_length(json_object_get(next, "summary")) &&
            json_array_size(json_object_get(next, "rows")) > json_array_size(json_object_get(best, "rows")))
            best = next;
    }
    return best;
}

static cf_cause find_cause(cf_inference *inference) {
    cf_cause cause = cf_find_leak(inference);
    const bool is_long = inference->affordable < CF_LARGEST_FIT;
    for (size_t i = 0; inference->held.count && i < CF_COUNT(methods) && !cause.id; i++) {
        methods[i].guess(inference);
        if (methods[i].stage >= (is_long ? ENDS_IF_LONG : ENDS)) cause = cf_confirm(inference);
    }
    if (!cause.id) cause.evidence = best_evidence(inference->evidence);
    return cause.id || cause.evidence ? cause : cf_find_unordered_roundings(inference);
}

cf_cause cf_infer(const cf_region *region, bool seeks_cause, json_t *clues) {
    cf_inference inference;
    cf_cause cause = {0};
    if (cf_inference_open(&inference, region)) {
        if (seeks_cause) cause = find_cause(&inference);
        cf_add_clues(&inference, cause.id || cause.evidence || !seeks_cause, clues);
    }
    json_incref(cause.evidence);
    json_decref(inference.evidence);
    cf_arena_release(&inference.arena);
    return cause;
}
