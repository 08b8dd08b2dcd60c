// Faults of scatters.
#include "conformance/explain/faults/fault.h"
#include "conformance/families/scatter/scatter.h"
#include "ops/judging/combiner.h"
#include "ops/scatter/scatter.h"

static bool scatter_otherwise(cf_suspect *suspect, cf_combine *combine) {
    cf_call *call = suspect->call;
    const cf_scatter_plan *plan = call->plan;
    const cf_operator op = cf_combiner_operator(&plan->combiner);
    const cf_tensor *result = call->out[0];
    if (op == CF_CONSTANT || op == CF_VARIABLE || plan->combiner.dtype != result->dtype) return false;
    cf_scatter_begin(call);
    for (size_t i = 0; i < call->in[CF_UPDATES]->count; i++) {
        const size_t slot = plan->destinations[i / plan->slice], place = slot * plan->slice + i % plan->slice;
        if (slot != CF_MASKED)
            cf_set(
                result, place,
                combine(suspect->parameter, op, result->dtype, cf_get(call->in[CF_UPDATES], i), cf_get(result, place)));
    }
    return true;
}

static bool round_each_step(cf_suspect *suspect) {
    return cf_is_float(suspect->call->in[0]->dtype) && cf_attempt_run(suspect->attempt, suspect->call) &&
           scatter_otherwise(suspect, cf_combine_wrongly);
}

static bool combine_nans(cf_suspect *suspect) {
    suspect->parameter = (int)suspect->variant;
    return cf_is_float(suspect->call->in[0]->dtype) && cf_attempt_run(suspect->attempt, suspect->call) &&
           scatter_otherwise(suspect, cf_let_nan_win);
}

// If many updates all go missing, it is likelier that nothing was written.
static bool drop_updates(cf_suspect *suspect) {
    enum { SMALL_TILES = 5 };
    cf_call *call = suspect->call;
    const cf_scatter_plan *plan = cf_original_call(suspect->attempt, call)->plan;
    size_t kept, tile;
    if (plan->batch.rank != 1 || !cf_tail_variant(plan->updates, suspect->variant, false, &kept, &tile)) return false;
    if (!kept && suspect->variant > SMALL_TILES) return false;
    cf_append(&suspect->text, ": the last %zu of the %zu updates are left out", plan->updates - kept, plan->updates);
    for (size_t operand = CF_UPDATES; operand <= CF_UPDATE_MASK && call->in[operand]; operand++)
        if (!cf_tensor_resize(cf_attempt_operand(call, operand), 0, kept, 0, call)) return false;
    return true;
}

static bool keep_out_of_range(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    const cf_scatter_plan *plan = cf_original_call(suspect->attempt, call)->plan;
    cf_tensor *indices = plan->drops ? cf_attempt_operand(call, CF_INDICES) : NULL;
    bool changed = false;
    if (!indices || !cf_tensor_convert(indices, CF_I64, CF_NEAREST, call->arena, call->error)) return false;
    for (size_t i = 0; i < indices->count; i++) {
        const size_t axis = plan->has_dim ? plan->dim : plan->dimension_map[i % plan->depth];
        const int64_t extent = (int64_t)call->in[CF_ORIGINAL]->shape.extent[axis];
        int64_t *index = cf_element(indices, i);
        if (!extent || (*index >= 0 && *index < extent)) continue;
        *index = suspect->variant ? CF_MAX(CF_MIN(*index, extent - 1), 0) : (*index % extent + extent) % extent;
        changed = true;
    }
    cf_append(&suspect->text, ": it %s", suspect->variant ? "is clamped" : "wraps around");
    return changed && cf_attempt_set(call, "unique_indices: false");
}

static bool include_original(cf_suspect *suspect) {
    const cf_scatter_plan *plan = cf_original_call(suspect->attempt, suspect->call)->plan;
    return plan->omits_original && cf_attempt_set(suspect->call, "include_self: true");
}

static bool ignore_mask_region(cf_suspect *suspect) {
    return cf_attribute(suspect->call, "mask") && cf_attempt_set(suspect->call, "mask: ~");
}

const cf_known_fault cf_scatter_faults[] = {
    {"nan_rule", "scatter", "a NaN wins a minimum or maximum", combine_nans, 2, .flags = CF_EXACT_ONLY | CF_OF_NANS},
    {"dropped_tail", "scatter", "a dropped tail", drop_updates, CF_TAIL_VARIANTS},
    {"out_of_range", "scatter", "an index that is out of range is not dropped", keep_out_of_range, 2},
    {"ignored_attribute", "scatter", "include_self=false is ignored: 'original' takes part", include_original, 1},
    {"ignored_mask", "map_scatter", "the mask is ignored", ignore_mask_region, 1},
    {"ignored_mask", "scatter", "the mask is ignored", cf_ignore_operand, 1, CF_UPDATE_MASK},
    {"lost_updates", "scatter", "lost updates", cf_race_in_groups, 20, .flags = CF_EXACT_ONLY},
    {"lost_updates", "scatter",
     "lost updates: each wrong value is what some of its updates give; is the combining atomic?", cf_lose_updates, 1,
     .flags = CF_EXACT_ONLY, .vagueness = 2},
    {"lost_updates", "scatter", "lost updates", cf_lose_whole_updates, 1, .vagueness = 1},
    CF_NOT_CONTIGUOUS_FAULT("scatter"),
    {"truncation", "scatter", CF_STEP_TRUNCATION_TEXT, round_each_step, 1, CF_TRUNCATES, CF_EXACT_ONLY},
    {"ties_away", "scatter", CF_TIES_AWAY_TEXT, round_each_step, 1, CF_TIES_AWAY, CF_EXACT_ONLY},
    {"flushed_subnormals", "scatter", CF_FLUSH_TEXT ", at each step", round_each_step, 1, CF_FLUSHES, CF_EXACT_ONLY},
    {"wide_accumulator", "scatter", CF_WIDE_ACCUMULATOR_TEXT, cf_accumulate_widely, 1, .flags = CF_BY_CHECK},
    CF_WIDENED_FAULT("scatter", CF_MAX_OPERANDS),
    {0}};
