// fragment_load and fragment_store: between a fragment and a matrix, or flat memory that holds one.
#include "ops/mma/fragment.h"
#include "ops/mma/ops.h"

enum { SOURCE, INIT_MATRIX };

typedef struct {
    cf_instruction instruction;
    cf_operand operand;
    cf_layout layout;
    bool flat;
    size_t tiles;
    size_t offset, row_stride, column_stride;
    size_t end, whole_lines_end; // Of the flat memory that the tile needs, without and with its last line's padding.
} memory_plan;

static bool prepare_addressing(cf_call *call) {
    static const char *const layouts[] = {"row row_major", "col column col_major column_major", NULL};
    memory_plan *plan = call->plan;
    const unsigned by_columns_flags[CF_OPERAND_COUNT] = {CF_A_BY_COLUMNS, CF_B_BY_COLUMNS};
    int by_columns = (plan->instruction.flags & by_columns_flags[plan->operand]) != 0;
    if (!cf_attribute_choice(call, "layout", layouts, &by_columns)) return false;
    const size_t rows = plan->layout.blocks * plan->layout.rows, columns = plan->layout.columns;
    const size_t line = by_columns ? rows : columns, lines = by_columns ? columns : rows;
    int64_t stride = (int64_t)line, offset = 0;
    if (!cf_attribute_int(call, "stride", 0, CF_MAX_ELEMENTS, &stride) ||
        !cf_attribute_int(call, "offset", 0, CF_MAX_ELEMENTS, &offset))
        return false;
    if ((size_t)stride < line)
        return cf_fail_attribute(call, "stride", "stride is %" PRId64 ", but a %s of the tile has %zu elements", stride,
                                 by_columns ? "column" : "row", line);
    plan->offset = (size_t)offset;
    plan->row_stride = by_columns ? 1 : (size_t)stride;
    plan->column_stride = by_columns ? (size_t)stride : 1;
    plan->whole_lines_end = plan->offset + lines * (size_t)stride;
    plan->end = plan->whole_lines_end - (size_t)stride + line;
    plan->tiles = 1;
    return true;
}

// `memory` may be NULL. Where C and D differ in dtype, the source says which of them `c` means.
static bool prepare_tile(cf_call *call, const cf_tensor *memory, int operand) {
    memory_plan *plan = call->plan;
    if (!cf_fragment_instruction(call, &plan->instruction) ||
        !cf_attribute_choice(call, "operand", cf_operand_names, &operand))
        return false;
    if (operand == CF_OPERAND_C && call->in[SOURCE]->dtype == plan->instruction.row->d) operand = CF_OPERAND_D;
    plan->operand = (cf_operand)operand;
    plan->layout = cf_layout_of(&plan->instruction, plan->operand);
    if (!cf_layout_elements(&plan->layout))
        return cf_fail_attribute(call, "operand", "this intrinsic has no %s", cf_operand_names[operand]);
    if (!plan->layout.slots) {
        cf_error_set(call->error, cf_attribute_location(call, "operand"), "wgmma has no fragment for b");
        return cf_hint(call->error, "it reads b from shared memory: give the matrix itself to mma");
    }
    call->out[0]->loose_nans = call->in[SOURCE]->loose_nans;
    plan->row_stride = plan->layout.columns;
    plan->column_stride = 1;
    plan->flat = (memory && memory->shape.rank == 1) || cf_attribute(call, "layout") || cf_attribute(call, "stride") ||
                 cf_attribute(call, "offset");
    return !plan->flat || prepare_addressing(call);
}

static bool check_memory(cf_call *call, size_t operand, cf_shape *out_batch) {
    memory_plan *plan = call->plan;
    const cf_tensor *memory = call->in[operand];
    const char *name = call->op->operands[operand];
    *out_batch = (cf_shape){0};
    if (!plan->flat) return cf_check_matrix(call, operand, &plan->layout, out_batch);
    if (memory->dtype != plan->layout.dtype)
        return cf_fail_dtype(call, operand, "'%s' must be %s, not %s", name, cf_dtype_name(plan->layout.dtype),
                             cf_dtype_name(memory->dtype));
    return plan->end <= memory->count ||
           cf_fail_operand(call, operand, "with this stride and offset the tile needs %zu elements, but '%s' has %zu",
                           plan->end, name, memory->count);
}

static cf_matrix matrix_in(const memory_plan *plan, const cf_tensor *memory) {
    return (cf_matrix){memory->dtype, cf_element(memory, plan->offset), plan->row_stride, plan->column_stride};
}

static bool prepare_load(cf_call *call) {
    memory_plan *plan = call->plan;
    cf_shape batch;
    if (!cf_attribute_required(call, "operand") || !prepare_tile(call, call->in[SOURCE], CF_OPERAND_A) ||
        !check_memory(call, SOURCE, &batch))
        return false;
    plan->tiles = cf_shape_span(&batch, 0, batch.rank);
    return cf_fragment_result(call, &plan->instruction, &plan->layout, batch);
}

static bool run_load(cf_call *call) {
    const memory_plan *plan = call->plan;
    cf_fragments_load(&plan->layout, plan->tiles, matrix_in(plan, call->in[SOURCE]), call->out[0]->data);
    return true;
}

static cf_place locate_load(const cf_call *call, size_t index) {
    return cf_fragment_place(&((const memory_plan *)call->plan)->layout, index);
}

static bool prepare_store(cf_call *call) {
    memory_plan *plan = call->plan;
    const cf_layout *layout = &plan->layout;
    const cf_tensor *init = call->in[INIT_MATRIX];
    cf_shape batch, init_batch;
    if (!prepare_tile(call, init, CF_OPERAND_C) || !cf_check_fragment(call, SOURCE, layout, &batch) ||
        (init && !check_memory(call, INIT_MATRIX, &init_batch)))
        return false;
    plan->tiles = cf_shape_span(&batch, 0, batch.rank);
    if (plan->flat && plan->tiles != 1)
        return cf_fail_operand(call, SOURCE, "flat memory takes one fragment, but 'fragment' holds %zu", plan->tiles);
    if (init && !plan->flat && !cf_shape_equal(&batch, &init_batch))
        return cf_fail_operand(call, INIT_MATRIX, "the leading axes are %s in 'fragment' but %s in 'init_matrix'",
                               cf_shape_text(&batch).text, cf_shape_text(&init_batch).text);
    if (init) {
        call->out[0]->loose_nans |= init->loose_nans;
        return cf_call_result(call, 0, layout->dtype, &init->shape);
    }
    if (plan->flat) return cf_call_result(call, 0, layout->dtype, &(cf_shape){1, {plan->whole_lines_end}});
    if (layout->blocks > 1) cf_shape_append(&batch, layout->blocks);
    cf_shape_append(&batch, layout->rows);
    cf_shape_append(&batch, layout->columns);
    return cf_call_result(call, 0, layout->dtype, &batch);
}

static bool run_store(cf_call *call) {
    const memory_plan *plan = call->plan;
    const cf_tensor *result = call->out[0];
    if (!cf_check_copies(call, SOURCE, &plan->layout)) return false;
    if (call->in[INIT_MATRIX])
        memcpy(result->data, call->in[INIT_MATRIX]->data, cf_tensor_bytes(result));
    else if (plan->flat)
        memset(result->data, 0, cf_tensor_bytes(result));
    cf_fragments_store(&plan->layout, plan->tiles, call->in[SOURCE]->data, matrix_in(plan, result));
    return true;
}

static cf_place locate_store(const cf_call *call, size_t index) {
    const memory_plan *plan = call->plan;
    const cf_layout *layout = &plan->layout;
    if (plan->instruction.flags & CF_OPAQUE) return (cf_place){0};
    if (!plan->flat) index %= cf_layout_elements(layout);
    for (size_t place = 0; place < layout->lanes * layout->slots; place++) {
        const size_t position = cf_layout_position(layout, place / layout->slots, place % layout->slots);
        const size_t row = position / layout->columns, column = position % layout->columns;
        if (plan->offset + row * plan->row_stride + column * plan->column_stride == index)
            return cf_fragment_place(layout, place);
    }
    return (cf_place){.text = cf_format("outside the tile")};
}

static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    const memory_plan *plan = call->plan;
    const bool is_fragment = role == (call->op == &cf_op_fragment_load ? CF_FIRST_RESULT : SOURCE);
    if (plan->flat) return (cf_text){0};
    return cf_tile_axis_name(cf_role_tensor(call, role), axis, is_fragment || plan->layout.blocks == 1 ? 2 : 3);
}

const cf_op cf_op_fragment_load = {
    .name = "fragment_load",
    .summary = "deals a tile out to the lanes of a subgroup",
    .operands = {"matrix"},
    .results = {"fragment"},
    .takes_microscaling = true,
    .attributes = {"intrinsic", "operand", "layout", "stride", "offset"},
    .plan_size = sizeof(memory_plan),
    .prepare = prepare_load,
    .run = run_load,
    .name_axis = name_axis,
    .locate = locate_load,
};

const cf_op cf_op_fragment_store = {
    .name = "fragment_store",
    .summary = "collects a tile from the lanes of a subgroup",
    .operands = {"fragment", "init_matrix"},
    .optional_operands = 1 << INIT_MATRIX,
    .results = {"matrix"},
    .takes_microscaling = true,
    .attributes = {"intrinsic", "operand", "layout", "stride", "offset"},
    .plan_size = sizeof(memory_plan),
    .prepare = prepare_store,
    .run = run_store,
    .name_axis = name_axis,
    .locate = locate_store,
};
