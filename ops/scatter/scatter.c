// scatter: the verifier.
#include "ops/scatter/scatter.h"

#include "interp/numbers/real.h"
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

// One axis of indices is index_add's: each addresses a slice across all other axes. Indices of the updates' rank are
// scatter_reduce's, one for each element.
static bool read_dim(cf_call *call, cf_scatter_plan *plan) {
    const cf_shape *updates = &call->in[CF_UPDATES]->shape, *indices = &call->in[CF_INDICES]->shape;
    const cf_shape *original = &call->in[CF_ORIGINAL]->shape;
    if (cf_attribute(call, "dimension_map"))
        return cf_fail_attribute(call, "dim", "give dim or dimension_map, not both");
    if (!original->rank) return cf_fail_operand(call, CF_ORIGINAL, "with dim, 'original' needs an axis");
    if (!cf_attribute_axis(call, "dim", original->rank, &plan->dim)) return false;
    if (updates->rank != original->rank)
        return cf_fail_operand(call, CF_UPDATES, "with dim, 'updates' needs the %zu axes of 'original', but it is %s",
                               original->rank, cf_shape_text(updates).text);
    const bool by_element = indices->rank == updates->rank;
    if (!by_element && (indices->rank != 1 || indices->extent[0] != updates->extent[plan->dim]))
        return cf_fail_operand(call, CF_INDICES,
                               "'indices' is %s, but with dim it must be [%zu] as in index_add, or have the %zu axes "
                               "of 'updates' as in scatter_reduce",
                               cf_shape_text(indices).text, updates->extent[plan->dim], updates->rank);
    plan->depth = by_element ? original->rank : plan->dim + 1;
    for (size_t axis = 0; axis < plan->depth; axis++) {
        const size_t extent = by_element ? indices->extent[axis] : updates->extent[axis];
        const bool fits =
            axis == plan->dim || (by_element ? extent <= original->extent[axis] : extent == original->extent[axis]);
        if (!fits || extent > updates->extent[axis])
            return cf_fail_operand(
                call, CF_UPDATES, "axis %zu does not fit: 'updates' is %s, 'indices' %s and 'original' %s", axis,
                cf_shape_text(updates).text, cf_shape_text(indices).text, cf_shape_text(original).text);
        plan->dimension_map[axis] = axis;
        plan->index_extents[axis] = extent;
        plan->index_strides[axis] = by_element ? cf_shape_span(indices, axis + 1, indices->rank) : axis == plan->dim;
    }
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
    if (!plan->has_dim && !with_depth && !(plan->depth == 1 && cf_shape_equal(&indices->shape, &plan->batch)))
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

// PyTorch's names for the combiners. Unlike max and min, its amax and amin give NaN if any value is one.
static bool read_combiner(cf_call *call, cf_scatter_plan *plan, cf_dtype accumulator) {
    static const char *const variables[] = {"update", "current", NULL};
    enum { SUM, PROD, AMAX, AMIN };
    static const char *const names[] = {"sum add", "prod multiply", "amax", "amin", NULL};
    static const char *const presets[] = {"add", "mul", "max", "min"};
    static const char *const with_nans[] = {
        [AMAX] = "isnan(update) ? update : isnan(current) ? current : max(update, current)",
        [AMIN] = "isnan(update) ? update : isnan(current) ? current : min(update, current)"};
    const cf_region_type type = {"combiner", variables, accumulator, accumulator, cf_combiner_presets};
    int reduce = -1;
    if (!cf_attribute_choice(call, "reduce", names, &reduce)) return false;
    if (reduce < 0) {
        if (!cf_attribute_region(call, &type, "replace", &plan->combiner, NULL)) return false;
        plan->op = cf_combiner_operator(&plan->combiner);
        return true;
    }
    if (cf_attribute(call, "combiner")) return cf_fail_attribute(call, "reduce", "give reduce or combiner, not both");
    static const cf_operator operators[] = {CF_ADD, CF_MULTIPLY, CF_MAXIMUM, CF_MINIMUM};
    plan->op = operators[reduce];
    plan->keeps_nans = reduce >= AMAX && cf_is_float(accumulator);
    const cf_node text = {.where = cf_attribute_location(call, "reduce"),
                          .text = (plan->keeps_nans ? with_nans : presets)[reduce]};
    return cf_expression_parse(&plan->combiner, NULL, &text, &type, call->arena, call->error);
}

uint64_t cf_scatter_identity(cf_operator op, cf_dtype dtype) {
    if (op == CF_ADD) return 0;
    if (op == CF_MULTIPLY) return cf_from_int64(dtype, 1);
    const cf_dtype_info *info = &cf_dtypes[dtype];
    if (cf_is_float(dtype))
        return (info->infinity ? info->infinity : info->max_finite) | (op == CF_MAXIMUM ? cf_sign_bit(dtype) : 0);
    const uint64_t lowest = cf_is_signed(dtype) ? cf_sign_bit(dtype) : 0;
    return op == CF_MAXIMUM ? lowest : lowest ^ cf_all_bits(dtype);
}

static bool read_include_self(cf_call *call, cf_scatter_plan *plan) {
    bool includes = true;
    const bool is_relevant = cf_attribute(call, "include_self") || cf_attribute(call, "reduce");
    if (is_relevant && !cf_attribute_bool(call, "include_self", &includes)) return false;
    plan->omits_original = !includes && plan->op != CF_VARIABLE;
    if (!plan->omits_original) return true;
    if (plan->op != CF_ADD && plan->op != CF_MULTIPLY && plan->op != CF_MAXIMUM && plan->op != CF_MINIMUM)
        return cf_fail_attribute(call, "include_self",
                                 "include_self can be false only for a sum, a product, a maximum or a minimum");

    return true;
}

static bool prepare(cf_call *call) {
    static const char *const policies[] = {"error", "drop", NULL};
    cf_scatter_plan *plan = call->plan;
    const cf_tensor *original = call->in[CF_ORIGINAL];
    cf_dtype accumulator;
    int policy = -1;
    if (!cf_read_accumulator(call, original->dtype, &accumulator) ||
        !cf_attribute_choice(call, "out_of_range", policies, &policy))
        return false;
    plan->drops = policy == 1;
    plan->has_dim = cf_attribute(call, "dim");
    if (!(plan->has_dim ? read_dim : read_dimension_map)(call, plan) || !check_slices(call, plan) ||
        !check_indices(call, plan) || !read_combiner(call, plan, accumulator) || !read_include_self(call, plan))
        return false;
    // PyTorch's indices may repeat.
    plan->unique = !plan->has_dim && !cf_attribute(call, "reduce");
    if (!cf_attribute_bool(call, "unique_indices", &plan->unique)) return false;
    if (accumulator != original->dtype && plan->op == CF_VARIABLE)
        return cf_fail_attribute(call, "accumulator", "the combiner replace has nothing to accumulate");
    call->out[0]->loose_nans = plan->combiner.count > 1 || original->loose_nans || call->in[CF_UPDATES]->loose_nans;
    return cf_call_result(call, 0, original->dtype, &original->shape);
}

bool cf_scatter_order_is_free(const cf_scatter_plan *plan) {
    const cf_operator op = plan->op;
    if (op == CF_ADD || op == CF_MULTIPLY) return !cf_is_float(plan->combiner.dtype);
    return op == CF_MINIMUM || op == CF_MAXIMUM || op == CF_BIT_AND || op == CF_BIT_OR || op == CF_BIT_XOR ||
           op == CF_AND || op == CF_OR;
}

// With dim, the indices reach only into that axis. Where their shape is not the updates', no axis can be cut alike.
static cf_text name_axis_with_dim(const cf_call *call, size_t role, size_t axis) {
    const cf_scatter_plan *plan = call->plan;
    const cf_shape *updates = &call->in[CF_UPDATES]->shape, *indices = &call->in[CF_INDICES]->shape;
    const bool by_element = indices->rank == updates->rank;
    if (role == CF_INDICES && !by_element) axis = plan->dim;
    if (by_element && indices->extent[axis] != updates->extent[axis]) return (cf_text){0};
    if (axis == plan->dim) return role < CF_ORIGINAL ? cf_format("updates") : (cf_text){0};
    if (updates->extent[axis] != call->in[CF_ORIGINAL]->shape.extent[axis]) return (cf_text){0};
    return updates->rank == 2 ? cf_format("%s", axis ? "columns" : "rows") : cf_format("columns on axis %zu", axis);
}

// The indexed axes stay whole, since the indices reach into them. So does the axis of an index's components.
static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    const cf_scatter_plan *plan = call->plan;
    if (plan->has_dim) return name_axis_with_dim(call, role, axis);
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
    .operand_aliases = {"src source", "index idx slot_mapping", "attn_mask attention_mask bias",
                        "dst dest self init input"},
    .may_race = true,
    .attributes = {"dimension_map", "unique_indices", "combiner", "accumulator", "out_of_range", "dim", "reduce",
                   "include_self"},
    .plan_size = sizeof(cf_scatter_plan),
    .prepare = prepare,
    .run = cf_scatter_run,
    .allow = cf_scatter_allow,
    .name_axis = name_axis,
};
