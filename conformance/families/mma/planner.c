// matmul, mma and fragments.
#include "conformance/families/mma/mma.h"
#include "conformance/families/mma/product_plan.h"
#include "ops/mma/matmul.h"

enum { SCALAR_ROWS = 8, SCALAR_COLUMNS = CF_USUAL_GROUP / SCALAR_ROWS };

cf_tiling cf_tiling_of(cf_job *job, cf_dtype a, cf_dtype b, cf_dtype c) {
    const char *name = cf_setting_of(job->call, "intrinsic").text;
    cf_tiling tiling = {.a = a, .b = b, .c = c, .d = c};
    const cf_mma_unit *unit = cf_call_unit(job->call);
    const cf_operand_types types =
        unit ? (cf_operand_types){unit->a, unit->b, unit->c, unit->scale} : (cf_operand_types){0};
    if (!name || !cf_instruction_match(name, job->program.target, false, &types, &tiling.instruction, CF_NOWHERE,
                                       &(cf_error){0}))
        return tiling;
    const cf_intrinsic *row = tiling.instruction.row;
    return (cf_tiling){tiling.instruction, row->a, row->b, row->c, row->d};
}

void cf_define_product(cf_job *job, cf_tiling *tiling) {
    const bool on_gpu = job->program.target != cf_targets;
    cf_define_dtype(job, "A_T", tiling->a);
    cf_define_dtype(job, "B_T", tiling->b);
    cf_define_dtype(job, "C_T", tiling->c);
    cf_define_dtype(job, "D_T", tiling->d);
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
    cf_include(job, "product_scalar");
}

// A side of one element broadcasts.
cf_matrices cf_matrices_of(cf_job *job, const cf_tensor *tensor, bool transposed) {
    if (!tensor) return (cf_matrices){0};
    const size_t rows = cf_extent_from_end(tensor, 2), columns = cf_extent_from_end(tensor, 1);
    const size_t strides[] = {rows == 1 ? 0 : columns, columns != 1};
    return (cf_matrices){cf_address_of(job, tensor),
                         cf_shape_slice(&tensor->shape, 0, CF_MAX(tensor->shape.rank, 2U) - 2), rows * columns,
                         strides[transposed], strides[!transposed]};
}

cf_matmul cf_matmul_of(cf_job *job) {
    const cf_call *call = job->call;
    const cf_tensor *a = call->in[0], *b = call->in[1], *c = call->in[2], *d = call->out[0];
    const bool a_transposed = cf_setting_of(call, "transpose_a").integer;
    const cf_dtype usual = cf_usual_accumulator(a->dtype);
    const cf_gemm *gemm = call->plan;
    if (gemm->stages.any)
        cf_job_skip(job, "the runner's product has no splits, promotion or scales outside the instruction");
    if (a->dtype != gemm->unit.a || b->dtype != gemm->unit.b)
        cf_job_skip(job, "the runner's product does not widen an operand");
    return (cf_matmul){cf_tiling_of(job, a->dtype, b->dtype, c ? c->dtype : usual),
                       cf_matrices_of(job, a, a_transposed),
                       cf_matrices_of(job, b, cf_setting_of(call, "transpose_b").integer),
                       cf_matrices_of(job, c, false),
                       cf_matrices_of(job, d, false),
                       d->dtype,
                       cf_extent_from_end(d, 2),
                       cf_extent_from_end(d, 1),
                       cf_extent_from_end(a, a_transposed ? 2 : 1)};
}

void cf_pass_matrices(cf_job *job, const char *name, const cf_matrices *matrices, const cf_shape *batch) {
    cf_pass(job, name, matrices->address);
    cf_pass(job, cf_format("%s_BATCHES", name).text, cf_add_broadcast(job, batch, &matrices->batch));
    cf_pass(job, cf_format("%s_ELEMENTS", name).text, matrices->elements);
    cf_pass(job, cf_format("%s_ROW_STRIDE", name).text, matrices->row_stride);
    cf_pass(job, cf_format("%s_COLUMN_STRIDE", name).text, matrices->column_stride);
}

static void launch_matmul(cf_job *job, cf_matmul matmul) {
    cf_tiling *tiling = &matmul.tiling;
    const cf_shape *batch = &matmul.d.batch;
    if (tiling->d != matmul.out_dtype && !(cf_is_float(tiling->d) || cf_is_integer(matmul.out_dtype)))
        cf_job_skip(job, "the runner has no conversion from %s to %s", cf_dtype_name(tiling->d),
                    cf_dtype_name(matmul.out_dtype));
    tiling->depth = matmul.k;
    cf_define_product(job, tiling);
    const size_t row_tiles = cf_ceil_div(matmul.m, tiling->rows), column_tiles = cf_ceil_div(matmul.n, tiling->columns);
    const size_t batches = cf_shape_span(batch, 0, batch->rank);
    cf_define_dtype(job, "OUT_T", matmul.out_dtype);
    cf_pass_matrices(job, "A", &matmul.a, batch);
    cf_pass_matrices(job, "B", &matmul.b, batch);
    cf_pass_matrices(job, "C", &matmul.c, batch);
    cf_pass(job, "D", matmul.d.address);
    cf_pass(job, "M", matmul.m);
    cf_pass(job, "N", matmul.n);
    cf_pass(job, "K", matmul.k);
    cf_pass(job, "ROW_TILES", row_tiles);
    cf_pass(job, "COLUMN_TILES", column_tiles);
    job->work += (double)(batches * matmul.m * matmul.n) * (double)matmul.k;
    cf_launch_groups(job, "matmul", batches * row_tiles * column_tiles, tiling->group_size);
}

static bool can_multiply(cf_job *job) {
    const bool is_plain = cf_is_plain_unit(cf_call_unit(job->call));
    if (!is_plain)
        cf_job_skip(job, "only a tensor core has the runner's scaled and sparse products, and none a virtual one");
    return is_plain;
}

void cf_plan_matmul(cf_job *job) {
    if (can_multiply(job)) launch_matmul(job, cf_matmul_of(job));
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
    if (!can_multiply(job)) return;
    cf_matmul matmul = {cf_tiling_of(job, CF_NO_DTYPE, CF_NO_DTYPE, CF_NO_DTYPE), .out_dtype = call->out[0]->dtype};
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
        *all[operand] = (cf_matrices){move.matrix, batch, layout->rows * layout->columns, layout->columns, 1};
        if (move.loads) launch_matmul(job, matmul);
        if (layout->slots) launch_move(job, &move);
    }
}
