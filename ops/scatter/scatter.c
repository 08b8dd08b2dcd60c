// scatter: the verifier.
#include "ops/scatter/scatter.h"

#include "ops/judging/executions.h"
#include "ops/scatter/ops.h"

static bool read_dimension_map(cf_call *call, cf_scatter_plan *plan) {
    const cf_node *map = cf_attribute(call, "dimension_map");
    const size_t rank = call->in[CF_ORIGINAL]->shape.rank;
    if (!cf_attribute_required(call, "dimension_map") || !cf_node_expect(map, CF_LIST, "dimension_map", call->error))
        return false;
    plan->depth = map->count;
    if (!plan->depth) return cf_fail(call->error, map->where, "dimension_map is empty");
    if (plan->depth > rank)
        return cf_fail(call->error, map->where, "dimension_map has %zu entries, but 'original' has only %zu axes",
                       plan->depth, rank);
    unsigned seen = 0;
    for (size_t i = 0; i < plan->depth; i++) {
        int64_t axis;
        if (!cf_node_int(&map->items[i], "dimension_map", INT64_MIN, INT64_MAX, &axis, call->error)) return false;
        if (axis < 0 || (size_t)axis >= plan->depth || seen >> axis & 1)
            return cf_fail(call->error, map->items[i].where,
                           "dimension_map must be a permutation of 0 to %zu, but entry %zu is %" PRId64,
                           plan->depth - 1, i, axis);
        seen |= 1U << axis;
        plan->dimension_map[i] = (size_t)axis;
    }
    cf_call_note(call, (cf_setting){"dimension_map", CF_SETTING_INTS, .ints = {plan->dimension_map, plan->depth}});
    return true;
}

static bool check_slices(cf_call *call, cf_scatter_plan *plan) {
    const cf_tensor *updates = call->in[CF_UPDATES], *original = call->in[CF_ORIGINAL];
    const cf_shape slice = cf_shape_slice(&original->shape, plan->depth, original->shape.rank);
    if (updates->dtype != original->dtype)
        return cf_fail_dtype(call, CF_UPDATES, "'updates' is %s, but 'original' is %s", cf_dtype_name(updates->dtype),
                             cf_dtype_name(original->dtype));
    if (updates->shape.rank < slice.rank)
        return cf_fail_operand(call, CF_UPDATES, "'updates' has %zu axes, but a slice of 'original' alone has %zu",
                               updates->shape.rank, slice.rank);
    plan->batch = cf_shape_slice(&updates->shape, 0, updates->shape.rank - slice.rank);
    const cf_shape given = cf_shape_slice(&updates->shape, plan->batch.rank, updates->shape.rank);
    plan->updates = cf_shape_span(&plan->batch, 0, plan->batch.rank);
    plan->slots = cf_shape_span(&original->shape, 0, plan->depth);
    plan->slice = cf_shape_span(&slice, 0, slice.rank);
    return cf_shape_equal(&given, &slice) ||
           cf_fail_operand(call, CF_UPDATES, "the slices of 'updates' are %s, but those of 'original' are %s",
                           cf_shape_text(&given).text, cf_shape_text(&slice).text);
}

static bool check_indices(cf_call *call, const cf_scatter_plan *plan) {
    const cf_tensor *indices = call->in[CF_INDICES], *mask = call->in[CF_UPDATE_MASK];
    if (!cf_is_integer(indices->dtype) || !indices->shape.rank)
        return cf_fail_operand(call, CF_INDICES, "'indices' must be integers with at least one axis, not %s",
                               cf_tensor_text(indices).text);
    const cf_shape leading = cf_shape_slice(&indices->shape, 0, indices->shape.rank - 1);
    const bool with_depth =
        cf_shape_equal(&leading, &plan->batch) && indices->shape.extent[leading.rank] == plan->depth;
    if (!with_depth && !(plan->depth == 1 && cf_shape_equal(&indices->shape, &plan->batch)))
        return cf_fail_operand(call, CF_INDICES,
                               "'indices' is %s, but it must be the batch %s of 'updates', then the index depth %zu",
                               cf_shape_text(&indices->shape).text, cf_shape_text(&plan->batch).text, plan->depth);
    if (!mask) return true;
    if (cf_is_float(mask->dtype) || cf_size(mask->dtype) != 1)
        return cf_fail_operand(call, CF_UPDATE_MASK, "'mask' must be bool or an 8-bit integer, not %s",
                               cf_dtype_name(mask->dtype));
    return cf_shape_equal(&mask->shape, &plan->batch) ||
           cf_fail_operand(call, CF_UPDATE_MASK, "'mask' is %s, but the batch of 'updates' is %s",
                           cf_shape_text(&mask->shape).text, cf_shape_text(&plan->batch).text);
}

static bool prepare(cf_call *call) {
    static const char *const variables[] = {"update", "current", NULL};
    cf_scatter_plan *plan = call->plan;
    const cf_tensor *original = call->in[CF_ORIGINAL];
    cf_dtype accumulator;
    if (!cf_read_accumulator(call, original->dtype, &accumulator)) return false;
    const cf_region_type type = {"combiner", variables, accumulator, accumulator, cf_combiner_presets};
    static const char *const policies[] = {"error", "drop", NULL};
    int policy = -1;
    if (!cf_attribute_choice(call, "out_of_range", policies, &policy)) return false;
    plan->drops = policy == 1;
    plan->unique = true;
    if (!read_dimension_map(call, plan) || !check_slices(call, plan) || !check_indices(call, plan) ||
        !cf_attribute_bool(call, "unique_indices", &plan->unique) ||
        !cf_attribute_region(call, &type, "replace", &plan->combiner, NULL))
        return false;
    if (accumulator != original->dtype && cf_combiner_operator(&plan->combiner) == CF_VARIABLE)
        return cf_fail_attribute(call, "accumulator", "the combiner replace has nothing to accumulate");
    call->out[0]->loose_nans = plan->combiner.count > 1 || original->loose_nans || call->in[CF_UPDATES]->loose_nans;
    return cf_call_result(call, 0, original->dtype, &original->shape);
}

// The indexed axes stay whole, since the indices reach into them. So does the axis of an index's components.
static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    const cf_scatter_plan *plan = call->plan;
    const bool has_batch = role == CF_UPDATES || role == CF_INDICES || role == CF_UPDATE_MASK;
    const size_t leading = has_batch ? plan->batch.rank : plan->depth;
    if (axis < leading && has_batch)
        return leading == 1 ? cf_format("updates") : cf_format("updates on axis %zu", axis);
    if (axis < leading || role == CF_INDICES) return (cf_text){0};
    const size_t slice_rank = call->in[CF_ORIGINAL]->shape.rank - plan->depth;
    return slice_rank == 1 ? cf_format("columns") : cf_format("columns on axis %zu of a slice", axis - leading);
}

const cf_op cf_op_scatter = {
    .name = "scatter",
    .summary = "combines slices into the places that their indices name",
    .operands = {"updates", "indices", "mask", "original"},
    .optional_operands = 1 << CF_UPDATE_MASK,
    .results = {"result"},
    .operand_aliases = {"src source", "index idx slot_mapping", "attn_mask attention_mask bias", "dst dest self init"},
    .may_race = true,
    .attributes = {"dimension_map", "unique_indices", "combiner", "accumulator", "out_of_range"},
    .plan_size = sizeof(cf_scatter_plan),
    .prepare = prepare,
    .run = cf_scatter_run,
    .allow = cf_scatter_allow,
    .name_axis = name_axis,
};
