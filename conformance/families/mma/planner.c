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

// The matrices behind a fragment or an operand in memory, which have no address yet.
static cf_matrices matrices_behind(const cf_tensor *tensor, const cf_layout *layout) {
    cf_shape batch = cf_shape_slice(&tensor->shape, 0, tensor->shape.rank - 2);
    cf_shape_append(&batch, layout->blocks);
    return (cf_matrices){0, layout->dtype, batch, layout->rows * layout->columns, layout->columns, 1};
}

static size_t matrix_count(const cf_matrices *matrices) {
    return cf_shape_span(&matrices->batch, 0, matrices->batch.rank);
}

typedef struct {
    cf_layout layout;
    uint16_t owners[CF_MAX_LANES * CF_MAX_SLOTS];
} fragment_places;

static size_t place_in_fragment(const void *context, size_t i) {
    const fragment_places *places = context;
    const size_t elements = cf_layout_elements(&places->layout);
    return i / elements * places->layout.lanes * places->layout.slots + places->owners[i % elements];
}

// An operand that the instruction lacks has no address.
static cf_matrices plan_unpacking(cf_job *job, const cf_instruction *instruction, cf_operand operand) {
    const cf_tensor *tensor = job->call->in[cf_mma_input(operand)];
    if (!tensor) return (cf_matrices){0};
    fragment_places places = {cf_layout_of(instruction, operand)};
    cf_matrices matrices = matrices_behind(tensor, &places.layout);
    const cf_dtype dtype = cf_moved_dtype(matrices.dtype);
    const size_t count = matrix_count(&matrices) * matrices.elements;
    const uint32_t given = cf_address_of(job, tensor);
    matrices.address = places.layout.slots ? cf_add_scratch(job, count * cf_size(dtype)) : given;
    if (!places.layout.slots) return matrices;
    cf_layout_owners(&places.layout, places.owners);
    cf_plan_copy(job, (cf_copy){dtype, dtype, given, matrices.address, count,
                                cf_add_table(job, count, place_in_fragment, &places)});
    return matrices;
}

typedef struct {
    cf_matrices scales;
    const cf_shape *batch;
    size_t blocks, line_stride, block_stride;
} unpacked_scales;

static size_t place_of_scale(const void *context, size_t i) {
    const unpacked_scales *of = context;
    const size_t elements = of->scales.elements,
                 matrix = cf_broadcast_index(of->batch, i / elements, &of->scales.batch);
    return matrix * elements + i % elements / of->blocks * of->line_stride + i % of->blocks * of->block_stride;
}

// Those of a are [line][block], and those of b [block][line].
static cf_scale_places plan_scales(cf_job *job, const cf_matmul *matmul, cf_operand operand) {
    const size_t blocks = matmul->k / matmul->tiling.scale_block;
    const bool of_a = operand == CF_OPERAND_A_SCALE;
    const unpacked_scales of = {plan_unpacking(job, &matmul->tiling.instruction, operand), &matmul->d.batch, blocks,
                                of_a ? blocks : 1, of_a ? 1 : matmul->n};
    return (cf_scale_places){of.scales.address,
                             cf_add_table(job, matrix_count(&matmul->d) * of.scales.elements, place_of_scale, &of)};
}

// Without a matrix unit: the fragments are unpacked, multiplied as matrices, and loaded again.
void cf_plan_mma(cf_job *job) {
    const cf_tensor *result = job->call->out[0];
    if (cf_call_unit(job->call)->k_order) cf_job_skip(job, "the runner has no virtual intrinsics");
    cf_matmul matmul = {cf_tiling_of(job, CF_NO_DTYPE, CF_NO_DTYPE, CF_NO_DTYPE)};
    const cf_instruction *instruction = &matmul.tiling.instruction;
    const cf_layout layout = cf_layout_of(instruction, CF_OPERAND_D);
    matmul.m = instruction->tile.m;
    matmul.n = instruction->tile.n;
    matmul.k = cf_stored_depth(instruction);
    matmul.a = plan_unpacking(job, instruction, CF_OPERAND_A);
    matmul.b = plan_unpacking(job, instruction, CF_OPERAND_B);
    matmul.c = plan_unpacking(job, instruction, CF_OPERAND_C);
    matmul.metadata = plan_unpacking(job, instruction, CF_OPERAND_METADATA);
    matmul.d = matrices_behind(result, &layout);
    matmul.d.address = cf_add_scratch(job, matrix_count(&matmul.d) * matmul.d.elements * cf_size(layout.dtype));
    for (size_t i = 0; matmul.tiling.scale && i < 2; i++)
        matmul.scales[i] = plan_scales(job, &matmul, CF_OPERAND_A_SCALE + i);
    cf_launch_matmul(job, matmul);
    launch_move(job, &(cf_fragment_move){.layout = layout,
                                         .loads = true,
                                         .fragment = cf_address_of(job, result),
                                         .matrix = matmul.d.address,
                                         .tiles = matrix_count(&matmul.d) / layout.blocks,
                                         .row_stride = layout.columns,
                                         .column_stride = 1});
}
