// The product that kernels share, mma and fragments.
#include "conformance/families/mma/mma.h"
#include "conformance/families/mma/product_plan.h"
#include "interp/units/matrix/unit.h"

enum { SCALAR_ROWS = 8, SCALAR_COLUMNS = CF_USUAL_GROUP / SCALAR_ROWS };

cf_tiling cf_tiling_of(cf_job *job, cf_dtype a, cf_dtype b, cf_dtype c) {
    const char *name = cf_setting_of(job->call, "intrinsic").text;
    const cf_mma_unit *own = cf_call_unit(job->call), unit = own ? *own : (cf_mma_unit){0};
    const cf_operand_types types = {unit.a, unit.b, unit.c, unit.scale};
    cf_tiling tiling = {.a = a, .b = b, .c = c, .d = c, .scale = unit.scale, .scale_block = unit.scale_block};
    if (unit.flags & CF_SPARSE) tiling.kept = cf_kept_per_group(unit.flags);
    if (!name || !cf_instruction_match(name, job->program.target, false, &types, &tiling.instruction, CF_NOWHERE,
                                       &(cf_error){0}))
        return tiling;
    const cf_intrinsic *row = tiling.instruction.row;
    return (cf_tiling){tiling.instruction, row->a, row->b, row->c, row->d, unit.scale, unit.scale_block, tiling.kept};
}

void cf_define_readable(cf_job *job, const char *name, cf_dtype dtype) {
    const cf_dtype_info *row = &cf_dtypes[dtype];
    if (row->microscaling)
        cf_define(job, name, "(FLOAT_FORMAT(1, %d, %d) | MICROSCALING)", row->fraction_bits, 1 - row->min_exponent);
    else
        cf_define_dtype(job, name, dtype);
}

void cf_define_form(cf_job *job, const cf_tiling *tiling) {
    cf_define_flag(job, "SPARSE", tiling->kept);
    cf_define_flag(job, "SCALED", tiling->scale);
    cf_define(job, "KEPT", "%zuu", tiling->kept);
    cf_define(job, "B_ROWS_PER_K", "%du", tiling->kept ? 2 : 1);
    cf_define(job, "SCALE_BLOCK", "%zuu", tiling->scale_block);
    cf_include(job, "microscaling");
}

// Scalar code takes fp4 and fp6 widened.
static cf_dtype factor_dtype(cf_dtype dtype, bool on_gpu) {
    return cf_is_microscaling(dtype) && !on_gpu ? CF_F32 : cf_moved_dtype(dtype);
}

void cf_define_product(cf_job *job, cf_tiling *tiling) {
    const bool on_gpu = job->program.target != cf_targets;
    cf_define_dtype(job, "A_T", factor_dtype(tiling->a, on_gpu));
    cf_define_dtype(job, "B_T", factor_dtype(tiling->b, on_gpu));
    cf_define_dtype(job, "C_T", tiling->c);
    cf_define_dtype(job, "D_T", tiling->d);
    cf_define_form(job, tiling);
    cf_include(job, "product");
    if (on_gpu) job->device->backend->define_product(job, tiling);
    if (tiling->group_size) return;
    if (tiling->instruction.flags & CF_SATURATING)
        cf_job_skip(job, "only a tensor core has the runner's saturating product");
    tiling->rows = SCALAR_ROWS;
    tiling->columns = SCALAR_COLUMNS;
    tiling->group_size = CF_USUAL_GROUP;
    cf_define(job, "TILE_M", "%du", SCALAR_ROWS);
    cf_define(job, "TILE_N", "%du", SCALAR_COLUMNS);
    cf_define_dtype(job, "SUM_T", tiling->c == tiling->d ? tiling->c : CF_F32);
    cf_define_flag(job, "TF32", tiling->instruction.flags & CF_TF32);
    cf_define_flag(job, "FUSES", on_gpu);
    cf_define_flag(job, "UNSIGNED_SCALES", tiling->instruction.flags & CF_PACKED_FP4);
    if (tiling->scale) cf_define_readable(job, "SCALE_FORMAT", tiling->scale);
    cf_include(job, "product_scalar");
}

static size_t part_at(const void *parts, size_t i) { return ((const uint16_t *)parts)[i]; }

void cf_pass_layout(cf_job *job, const char *prefix, const cf_layout *layout) {
    cf_pass(job, cf_format("%sLANE_PARTS", prefix).text, cf_add_table(job, layout->lanes, part_at, layout->lane_part));
    cf_pass(job, cf_format("%sSLOT_PARTS", prefix).text, cf_add_table(job, layout->slots, part_at, layout->slot_part));
}

static void launch_move(cf_job *job, const cf_fragment_move *move) {
    const cf_layout *layout = &move->layout;
    const size_t count = move->tiles * layout->lanes * layout->slots;
    cf_define_dtype(job, "T", cf_moved_dtype(layout->dtype));
    cf_pass_layout(job, "", layout);
    cf_pass(job, "LOADS", move->loads);
    cf_pass(job, "FRAGMENT", move->fragment);
    cf_pass(job, "MATRIX", move->matrix);
    cf_pass(job, "LANES", layout->lanes);
    cf_pass(job, "SLOTS", layout->slots);
    cf_pass(job, "COLUMNS", layout->columns);
    cf_pass(job, "OFFSET", move->offset);
    cf_pass(job, "TILE_STRIDE", cf_layout_elements(layout));
    cf_pass(job, "ROW_STRIDE", move->row_stride);
    cf_pass(job, "COLUMN_STRIDE", move->column_stride);
    cf_pass(job, "COUNT", count);
    cf_launch_invocations(job, "fragment", count);
}

cf_fragment_move cf_fragment_move_of(cf_job *job) {
    const cf_call *call = job->call;
    cf_fragment_move move = {cf_tiling_of(job, CF_NO_DTYPE, CF_NO_DTYPE, CF_NO_DTYPE).instruction,
                             .loads = cf_spelled("fragment_load", call->op->name)};
    const cf_tensor *fragment = move.loads ? call->out[0] : call->in[0],
                    *matrix = move.loads ? call->in[0] : call->out[0];
    while (!cf_spelled(cf_operand_names[move.operand], cf_setting_of(call, "operand").text)) move.operand++;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the verifier requires an intrinsic.
    if (move.operand == CF_OPERAND_C && fragment->dtype != move.instruction.row->c) move.operand = CF_OPERAND_D;
    move.layout = cf_layout_of(&move.instruction, move.operand);
    move.fragment = cf_address_of(job, fragment);
    move.matrix = cf_address_of(job, matrix);
    move.tiles = fragment->count / (move.layout.lanes * move.layout.slots);
    move.offset = (size_t)cf_setting_of(call, "offset").integer;
    const size_t stride = (size_t)cf_setting_of(call, "stride").integer;
    const bool by_columns = cf_setting_is(call, "layout", "col");
    const size_t row_length = stride ? stride : move.layout.columns;
    move.row_stride = by_columns ? 1 : row_length;
    move.column_stride = by_columns ? stride : 1;
    if (!move.loads && (stride || call->in[1])) cf_plan_fill(job, matrix, call->in[1]);
    return move;
}

void cf_plan_fragment(cf_job *job) {
    const cf_fragment_move move = cf_fragment_move_of(job);
    launch_move(job, &move);
}

// Without a matrix unit: the fragments are stored, multiplied as matrices, and loaded again.
void cf_plan_mma(cf_job *job) {
    const cf_call *call = job->call;
    if (!cf_is_plain_unit(cf_call_unit(call))) {
        cf_job_skip(job, "only a tensor core takes the runner's scaled and sparse fragments, and none virtual ones");
        return;
    }
    cf_matmul matmul = {cf_tiling_of(job, CF_NO_DTYPE, CF_NO_DTYPE, CF_NO_DTYPE)};
    const cf_instruction *instruction = &matmul.tiling.instruction;
    cf_matrices *const all[] = {&matmul.a, &matmul.b, &matmul.c, &matmul.d};
    matmul.m = instruction->tile.m;
    matmul.n = instruction->tile.n;
    matmul.k = instruction->tile.k;
    for (cf_operand operand = CF_OPERAND_A; operand <= CF_OPERAND_D; operand++) {
        const cf_tensor *tensor = operand == CF_OPERAND_D ? call->out[0] : call->in[operand];
        cf_fragment_move move = {
            .layout = cf_layout_of(instruction, operand), operand == CF_OPERAND_D, cf_address_of(job, tensor)};
        const cf_layout *layout = &move.layout;
        cf_shape batch = cf_shape_slice(&tensor->shape, 0, tensor->shape.rank - 2);
        move.tiles = cf_shape_span(&batch, 0, batch.rank);
        move.matrix = layout->slots
                          ? cf_add_scratch(job, move.tiles * cf_layout_elements(layout) * cf_size(layout->dtype))
                          : move.fragment;
        move.row_stride = layout->columns;
        move.column_stride = 1;
        cf_shape_append(&batch, layout->blocks);
        *all[operand] =
            (cf_matrices){move.matrix, layout->dtype, batch, layout->rows * layout->columns, layout->columns, 1};
        if (move.loads) cf_launch_matmul(job, matmul);
        if (layout->slots) launch_move(job, &move);
    }
}
