// Faults of lane exchanges and of reductions.
#include "conformance/explain/faults/fault.h"
#include "conformance/families/lanes/lanes.h"
#include "ops/lanes/axis_reduce.h"
#include "ops/lanes/lanes.h"

// Steps wider than `reach` lanes come back to the lane itself.
static bool reduce_otherwise(cf_suspect *suspect, cf_combine *combine, size_t reach) {
    const cf_call *call = suspect->call;
    const cf_reduce_plan *plan = call->plan;
    const cf_tensor *result = call->out[0];
    if (call->in[CF_ACTIVE] || plan->sequential || plan->accumulator != result->dtype) return false;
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

static bool round_each_step(cf_suspect *suspect) {
    return cf_is_float(suspect->call->in[0]->dtype) && cf_attempt_run(suspect->attempt, suspect->call) &&
           reduce_otherwise(suspect, cf_combine_wrongly, CF_MAX_SUBGROUP);
}

static bool combine_nans(cf_suspect *suspect) {
    suspect->parameter = (int)suspect->variant;
    return cf_is_float(suspect->call->in[0]->dtype) && cf_attempt_run(suspect->attempt, suspect->call) &&
           reduce_otherwise(suspect, cf_let_nan_win, CF_MAX_SUBGROUP);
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

static bool drop_terms(cf_suspect *suspect) {
    const cf_rows_along *rows = cf_original_call(suspect->attempt, suspect->call)->plan;
    size_t kept, tile;
    if (!cf_tail_variant(rows->length, suspect->variant, false, &kept, &tile) || !kept) return false;
    cf_append(&suspect->text, ": the last %zu of the %zu terms are left out", rows->length - kept, rows->length);
    return cf_tensor_resize(cf_attempt_operand(suspect->call, 0), rows->axis, kept, 0, suspect->call);
}

#define REDUCTIONS "quad_reduce subgroup_reduce"
const cf_known_fault cf_lanes_faults[] = {
    {"nan_rule", REDUCTIONS, "a NaN wins a minimum or maximum", combine_nans, 2, .flags = CF_EXACT_ONLY | CF_OF_NANS},
    {"quad_direction", "quad_swap", "another quad direction", other_direction, 3},
    {"other_lane", "quad_broadcast shuffle_xor", "another lane is read", other_partner, 64},
    {"inactive_lanes", REDUCTIONS, "inactive lanes take part", cf_ignore_operand, 1, CF_ACTIVE},
    {"subgroup_size", "subgroup_reduce", "a smaller subgroup is assumed", assume_fewer_lanes, 4, false, CF_EXACT_ONLY},
    {"subgroup_size", "subgroup_reduce", "a smaller subgroup is assumed", assume_fewer_lanes, 4, true},
    {"truncation", REDUCTIONS, CF_STEP_TRUNCATION_TEXT, round_each_step, 1, CF_TRUNCATES, CF_EXACT_ONLY},
    {"ties_away", REDUCTIONS, CF_TIES_AWAY_TEXT, round_each_step, 1, CF_TIES_AWAY, CF_EXACT_ONLY},
    {"flushed_subnormals", REDUCTIONS, CF_FLUSH_TEXT ", at each step", round_each_step, 1, CF_FLUSHES, CF_EXACT_ONLY},
    {"dropped_tail", "reduce", "a dropped tail", drop_terms, CF_TAIL_VARIANTS},
    {"wide_accumulator", REDUCTIONS " reduce", CF_WIDE_ACCUMULATOR_TEXT, cf_accumulate_widely, 1, .flags = CF_BY_CHECK},
    CF_WIDENED_FAULT(REDUCTIONS " reduce", CF_MAX_OPERANDS),
    {0}};
