// Faults of searches.
#include "conformance/explain/faults/fault.h"
#include "conformance/families/arg_compare/arg_compare.h"
#include "ops/arg_compare/arg_compare.h"

static bool other_nan_rule(cf_suspect *suspect) {
    const cf_arg_plan *plan = cf_original_call(suspect->attempt, suspect->call)->plan;
    const cf_text preset = cf_format("%s%s", plan->nan_wins ? "" : "numpy_", plan->prefers_low ? "min" : "max");
    cf_append(&suspect->text, ": the kernel acts as comparator=%s", preset.text);
    return plan->is_preset && cf_attempt_set(suspect->call, "comparator: %s", preset.text);
}

static bool let_last_tie_win(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    if (!cf_attempt_run(suspect->attempt, call)) return false;
    const cf_arg_plan *plan = call->plan;
    for (size_t output = 0; output < call->out[0]->count; output++) {
        size_t best = call->in[CF_INIT_VALUE] ? CF_FROM_INIT : 0;
        for (size_t position = best + 1; position < plan->length; position++) {
            uint64_t stays = 0;
            cf_expression_evaluate(
                &plan->comparator,
                (const uint64_t[]){cf_arg_value(call, output, best), cf_arg_value(call, output, position)}, &stays);
            if (!stays) best = position;
        }
        cf_set(call->out[0], output, cf_arg_value(call, output, best));
        cf_set(call->out[1], output, cf_arg_index(call, output, best));
    }
    return true;
}

// The parameter says whether the tail is padded.
static bool mishandle_search_tail(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    const size_t axis = (size_t)cf_call_setting(cf_original_call(suspect->attempt, call), "dimension")->integer;
    const size_t given = call->in[CF_VALUES]->shape.extent[axis];
    size_t length, tile;
    if (!cf_tail_variant(given, suspect->variant, suspect->parameter, &length, &tile)) return false;
    if (!suspect->parameter)
        cf_append(&suspect->text, ": the last %zu of the %zu values are left out", given - length, given);
    return cf_tensor_resize(cf_attempt_operand(call, CF_VALUES), axis, length, 0, call) &&
           (!call->in[CF_EXPLICIT_INDICES] ||
            cf_tensor_resize(cf_attempt_operand(call, CF_EXPLICIT_INDICES), axis, length, 0, call));
}

static bool ignore_index_base(cf_suspect *suspect) {
    return cf_attribute(suspect->call, "index_base") && cf_attempt_set(suspect->call, "index_base: ~");
}

const cf_known_fault cf_arg_compare_faults[] = {
    {"tie_rule", "arg_compare", "the other tie rule: the last of equal values wins", let_last_tie_win, 1,
     .flags = CF_EXACT_ONLY | CF_LEGAL},
    {"nan_rule", "arg_compare", "the other rule for NaN", other_nan_rule, 1, .flags = CF_OF_NANS},
    {"dropped_tail", "arg_compare", "a dropped tail", mishandle_search_tail, CF_TAIL_VARIANTS, false},
    {"unmasked_tail", "arg_compare", "an unmasked tail: zeros of padding take part", mishandle_search_tail,
     CF_TAIL_VARIANTS, true},
    {"ignored_index_base", "arg_compare", "index_base is ignored", ignore_index_base, 1},
    CF_NOT_CONTIGUOUS_FAULT("arg_compare"),
    {0}};
