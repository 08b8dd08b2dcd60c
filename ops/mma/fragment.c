#include "ops/mma/fragment.h"

#include "ops/mma/ops.h"

static cf_operand_types types_of(const cf_call *call) {
    const cf_dtype first = call->in[0]->dtype;
    const char *operand = "";
    if (call->op == &cf_op_mma) return (cf_operand_types){first, call->in[CF_OPERAND_B]->dtype};
    (void)cf_node_text(cf_attribute(call, "operand"), "operand", &operand, &(cf_error){0});
    if (cf_spelled(cf_operand_names[CF_OPERAND_A], operand)) return (cf_operand_types){.a = first};
    return (cf_operand_types){.b = cf_spelled(cf_operand_names[CF_OPERAND_B], operand) ? first : CF_NO_DTYPE};
}

bool cf_fragment_instruction(cf_call *call, cf_instruction *out) {
    const char *name = NULL;
    const cf_location where = cf_attribute_location(call, "intrinsic");
    const cf_operand_types types = types_of(call);
    if (!cf_attribute_required(call, "intrinsic") || !cf_attribute_text(call, "intrinsic", &name) ||
        !cf_instruction_match(name, call->target, true, &types, out, where, call->error))
        return false;
    if (out->tile.c) return true;
    cf_error_set(call->error, where, "conform has no fragments for %.120s", name);
    return cf_hint(call->error, "give plain matrices to matmul, with this intrinsic");
}

static bool ends_with(const cf_tensor *tensor, cf_dtype dtype, const cf_shape *tail, cf_shape *out_batch) {
    const cf_shape *shape = &tensor->shape;
    if (tensor->dtype != dtype || shape->rank < tail->rank) return false;
    const cf_shape last = cf_shape_slice(shape, shape->rank - tail->rank, shape->rank);
    *out_batch = cf_shape_slice(shape, 0, shape->rank - tail->rank);
    return cf_shape_equal(&last, tail);
}

bool cf_check_fragment(cf_call *call, size_t operand, const cf_layout *layout, cf_shape *out_batch) {
    const cf_shape tail = {2, {layout->lanes, layout->slots}};
    return ends_with(call->in[operand], layout->dtype, &tail, out_batch) ||
           cf_fail_dtype(call, operand, "'%s' must be a fragment of %s per lane, that is %s [..., %zu, %zu], not %s",
                         call->op->operands[operand], cf_layout_registers(layout).text, cf_dtype_name(layout->dtype),
                         layout->lanes, layout->slots, cf_tensor_text(call->in[operand]).text);
}

bool cf_check_matrix(cf_call *call, size_t operand, const cf_layout *layout, cf_shape *out_batch) {
    const cf_shape whole = {3, {layout->blocks, layout->rows, layout->columns}};
    const cf_shape tail = cf_shape_slice(&whole, layout->blocks == 1, 3);
    return ends_with(call->in[operand], layout->dtype, &tail, out_batch) ||
           cf_fail_dtype(call, operand, "'%s' must be %s [..., %s, not %s", call->op->operands[operand],
                         cf_dtype_name(layout->dtype), cf_shape_text(&tail).text + 1,
                         cf_tensor_text(call->in[operand]).text);
}

bool cf_check_copies(cf_call *call, size_t operand, const cf_layout *layout) {
    const cf_tensor *fragment = call->in[operand];
    const size_t places = layout->lanes * layout->slots;
    if (places <= cf_layout_elements(layout)) return true;
    uint16_t owners[CF_MAX_LANES * CF_MAX_SLOTS];
    cf_layout_owners(layout, owners);
    for (size_t i = 0; i < fragment->count; i++) {
        const size_t first =
            i - i % places + owners[cf_layout_position(layout, i % places / layout->slots, i % layout->slots)];
        if (cf_get(fragment, i) == cf_get(fragment, first)) continue;
        cf_error_set(call->error, fragment->where, "%s%s and %s%s are copies of one matrix element, but they differ",
                     fragment->name, cf_coordinates_text(&fragment->shape, first).text, fragment->name,
                     cf_coordinates_text(&fragment->shape, i).text);
        return cf_hint(call->error, "make the fragment from a matrix with fragment_load");
    }
    return true;
}

bool cf_fragment_result(cf_call *call, const cf_instruction *instruction, const cf_layout *layout, cf_shape batch) {
    cf_shape_append(&batch, layout->lanes);
    cf_shape_append(&batch, layout->slots);
    call->out[0]->opaque = instruction->flags & CF_OPAQUE;
    return cf_call_result(call, 0, layout->dtype, &batch);
}

cf_place cf_fragment_place(const cf_layout *layout, size_t index) {
    const size_t lane = index / layout->slots % layout->lanes, slot = index % layout->slots;
    const size_t position = cf_layout_position(layout, lane, slot), row = position / layout->columns;
    cf_text text = cf_format("lane %zu, slot %zu: ", lane, slot);
    if (layout->blocks > 1) cf_append(&text, "block %zu, ", row / layout->rows);
    cf_append(&text, "row %zu, column %zu", row % layout->rows, position % layout->columns);
    return (cf_place){true, lane, slot, text};
}

cf_text cf_batch_axis_name(size_t from_last) {
    return from_last == 1 ? cf_format("batches") : cf_format("batches on axis -%zu", from_last + 2);
}

cf_text cf_tile_axis_name(const cf_tensor *tensor, size_t axis, size_t tile_rank) {
    const size_t from_end = tensor->shape.rank - axis;
    return from_end > tile_rank ? cf_batch_axis_name(from_end - tile_rank) : (cf_text){0};
}
