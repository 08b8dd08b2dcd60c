// Faults of scatters, searches and lane exchanges.
#include "conformance/explain/faults/fault.h"
#include "ops/arg_compare/arg_compare.h"
#include "ops/lanes/lanes.h"
#include "ops/orders/combiner.h"
#include "ops/scatter/scatter.h"

static bool scatter_otherwise(cf_suspect *suspect, cf_combine *combine) {
    cf_call *call = suspect->call;
    const cf_scatter_plan *plan = call->plan;
    const cf_operator op = cf_combiner_operator(&plan->combiner);
    const cf_tensor *result = call->out[0];
    if (op == CF_CONSTANT || op == CF_VARIABLE) return false;
    memcpy(result->data, call->in[CF_ORIGINAL]->data, cf_tensor_bytes(result));
    for (size_t i = 0; i < call->in[CF_UPDATES]->count; i++) {
        const size_t slot = plan->destinations[i / plan->slice], place = slot * plan->slice + i % plan->slice;
        if (slot != CF_MASKED)
            cf_set(
                result, place,
                combine(suspect->parameter, op, result->dtype, cf_get(call->in[CF_UPDATES], i), cf_get(result, place)));
    }
    return true;
}

// Steps wider than `reach` lanes come back to the lane itself.
static bool reduce_otherwise(cf_suspect *suspect, cf_combine *combine, size_t reach) {
    const cf_call *call = suspect->call;
    const cf_reduce_plan *plan = call->plan;
    const cf_tensor *result = call->out[0];
    if (call->in[CF_ACTIVE] || plan->sequential) return false;
    memcpy(result->data, call->in[CF_LANE_VALUE]->data, cf_tensor_bytes(result));
    for (size_t step = 0; step < plan->steps; step++) {
        for (size_t i = 0; i < result->count; i++) {
            const size_t lane = i / plan->lanes.inner,
                         partner = i + ((lane ^ plan->masks[step] % reach) - lane) * plan->lanes.inner;
            if (partner < i) continue;
            cf_set(result, i,
                   combine(suspect->parameter, plan->op, result->dtype, cf_get(result, i), cf_get(result, partner)));
            cf_set(result, partner, cf_get(result, i));
        }
    }
    return true;
}

bool cf_combine_otherwise(cf_suspect *suspect, cf_combine *combine) {
    return cf_attempt_run(suspect->attempt, suspect->call) &&
           (cf_spelled("scatter", suspect->call->op->name) ? scatter_otherwise(suspect, combine)
                                                           : reduce_otherwise(suspect, combine, CF_MAX_SUBGROUP));
}

static uint64_t as_defined(int parameter, cf_operator op, cf_dtype dtype, uint64_t a, uint64_t b) {
    return cf_apply(op, dtype, a, b);
}

// The parameter says whether the wider steps are left out, rather than taken with the lane itself.
static bool assume_fewer_lanes(cf_suspect *suspect) {
    const size_t reach = (size_t)8 << suspect->variant;
    const size_t cluster =
        (size_t)cf_call_setting(cf_original_call(suspect->attempt, suspect->call), "cluster")->integer;
    cf_append(&suspect->text, ": values travel only within %zu lanes, not %zu", reach, cluster);
    if (reach >= cluster) return false;
    if (suspect->parameter) return cf_attempt_set(suspect->call, "cluster: %zu, order: ~", reach);
    return cf_attempt_run(suspect->attempt, suspect->call) && reduce_otherwise(suspect, as_defined, reach);
}

// The parameter says whether a NaN's sign decides.
static uint64_t let_nan_win(int by_bits, cf_operator op, cf_dtype dtype, uint64_t a, uint64_t b) {
    if ((op != CF_MINIMUM && op != CF_MAXIMUM) || !(cf_is_nan(dtype, a) || cf_is_nan(dtype, b)))
        return cf_apply(op, dtype, a, b);
    if (!by_bits) return cf_is_nan(dtype, a) ? a : b;
    return (cf_rank(dtype, a) > cf_rank(dtype, b)) == (op == CF_MAXIMUM) ? a : b;
}

static bool combine_nans(cf_suspect *suspect) {
    suspect->parameter = (int)suspect->variant;
    return cf_is_float(suspect->call->in[0]->dtype) && cf_combine_otherwise(suspect, let_nan_win);
}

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

static bool drop_updates(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    const cf_scatter_plan *plan = cf_original_call(suspect->attempt, call)->plan;
    size_t kept, tile;
    if (plan->batch.rank != 1 || !cf_tail_variant(plan->updates, suspect->variant, false, &kept, &tile)) return false;
    cf_append(&suspect->text, ": the last %zu of the %zu updates are left out", plan->updates - kept, plan->updates);
    for (size_t operand = CF_UPDATES; operand <= CF_UPDATE_MASK && call->in[operand]; operand++)
        if (!cf_tensor_resize(cf_attempt_operand(call, operand), 0, kept, 0, call)) return false;
    return true;
}

static bool ignore_attribute(cf_suspect *suspect) {
    const char *name = cf_op_has_attribute(suspect->call->op, "mask") ? "mask" : "index_base";
    return cf_attribute(suspect->call, name) && cf_attempt_set(suspect->call, "%s: ~", name);
}

static bool other_direction(cf_suspect *suspect) {
    const cf_text direction = cf_first_spelling(cf_quad_directions[suspect->variant]);
    cf_append(&suspect->text, ": the kernel swaps %sly", direction.text);
    return cf_attempt_set(suspect->call, "direction: %s", direction.text);
}

static bool other_partner(cf_suspect *suspect) {
    const char *name = suspect->call->op->attributes[0];
    cf_append(&suspect->text, ": the kernel acts as %s=%zu", name, suspect->variant);
    return cf_attempt_set(suspect->call, "%s: %zu", name, suspect->variant);
}

const cf_fault cf_indexing_faults[] = {
    {"tie_rule", "arg_compare", "the other tie rule: the last of equal values wins", let_last_tie_win, 1,
     .flags = CF_EXACT_ONLY | CF_LEGAL},
    {"nan_rule", "arg_compare", "the other rule for NaN", other_nan_rule, 1},
    {"nan_rule", "scatter quad_reduce subgroup_reduce", "a NaN wins a minimum or maximum", combine_nans, 2,
     .flags = CF_EXACT_ONLY},
    {"dropped_tail", "arg_compare", "a dropped tail", mishandle_search_tail, CF_TAIL_VARIANTS, false},
    {"unmasked_tail", "arg_compare", "an unmasked tail: zeros of padding take part", mishandle_search_tail,
     CF_TAIL_VARIANTS, true},
    {"dropped_tail", "scatter", "a dropped tail", drop_updates, CF_TAIL_VARIANTS},
    {"ignored_index_base", "arg_compare", "index_base is ignored", ignore_attribute, 1},
    {"ignored_mask", "map_scatter", "the mask is ignored", ignore_attribute, 1},
    {"ignored_mask", "scatter", "the mask is ignored", cf_ignore_operand, 1, CF_UPDATE_MASK},
    {"lost_updates", "scatter", "lost updates", cf_race_in_groups, 20, .flags = CF_EXACT_ONLY},
    {"lost_updates", "scatter",
     "lost updates: each wrong value is what some of its updates give; is the combining atomic?", cf_lose_updates, 1,
     .flags = CF_EXACT_ONLY, .vagueness = 1},
    {"lost_updates", "scatter", "lost updates", cf_lose_whole_updates, 1, .vagueness = 1},
    {"quad_direction", "quad_swap", "another quad direction", other_direction, 3},
    {"other_lane", "quad_broadcast shuffle_xor", "another lane is read", other_partner, 64},
    {"inactive_lanes", "quad_reduce subgroup_reduce", "inactive lanes take part", cf_ignore_operand, 1, CF_ACTIVE},
    {"subgroup_size", "subgroup_reduce", "a smaller subgroup is assumed", assume_fewer_lanes, 4, false, CF_EXACT_ONLY},
    {"subgroup_size", "subgroup_reduce", "a smaller subgroup is assumed", assume_fewer_lanes, 4, true},
    {0}};
