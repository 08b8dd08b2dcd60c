// matmul and mma on one instruction with scales, sparsity or elements of less than a byte.
#include "conformance/families/mma/product_plan.h"
#include "ops/mma/matmul.h"

static const char *const names[CF_OPERAND_COUNT] = {"A", "B", "C", "D", "A_SCALE", "B_SCALE", "METADATA"};

static void define_form(cf_job *job, const cf_instruction *instruction) {
    cf_define_flag(job, "SPARSE", instruction->flags & CF_SPARSE);
    cf_define_flag(job, "SCALED", instruction->row->scale);
    for (cf_operand operand = CF_OPERAND_A; operand < CF_OPERAND_COUNT; operand++) {
        const cf_layout layout = cf_layout_of(instruction, operand);
        const char *name = names[operand];
        if (!cf_layout_elements(&layout)) continue;
        cf_define_dtype(job, cf_format("%s_T", name).text, cf_moved_dtype(layout.dtype));
        cf_define(job, cf_format("%s_SLOTS", name).text, "%zuu", layout.slots);
        cf_define(job, cf_format("%s_BITS", name).text, "%uu", layout.slot_bits);
        cf_define(job, cf_format("%s_SHIFT", name).text, "%uu", layout.shift);
        cf_define(job, cf_format("%s_COLUMNS", name).text, "%zuu", layout.columns);
    }
    cf_include(job, "form");
}

typedef struct {
    const cf_matmul_plan *plan;
    size_t operand, lines, blocks;
} scale_table;

// The table is [batch][line][the instruction's blocks].
static size_t place_of_scale(const void *context, size_t i) {
    const scale_table *table = context;
    const cf_matmul_plan *plan = table->plan;
    const cf_scales *scales = &plan->scales[table->operand];
    const size_t k = i % table->blocks * plan->gemm.unit.scale_block, line = i / table->blocks % table->lines;
    const size_t matrix =
        cf_broadcast_index(&plan->batch, i / table->blocks / table->lines, &plan->operand_batch[table->operand]);
    return cf_first_scale(plan, table->operand, matrix) +
           cf_scale_offset(scales, line / scales->line_block, k / scales->k_block);
}

static void pass_scales(cf_job *job) {
    const cf_matmul_plan *plan = job->call->plan;
    const cf_gemm *gemm = &plan->gemm;
    const size_t blocks = cf_ceil_div(gemm->k, gemm->unit.scale_block);
    cf_define(job, "SCALE_OF_ONE", "%" PRIu64 "u", cf_from_double(gemm->unit.scale, 1));
    cf_pass(job, "BLOCKS", blocks);
    for (size_t operand = CF_MATMUL_A; operand <= CF_MATMUL_B; operand++) {
        const cf_tensor *tensor = job->call->in[CF_MATMUL_A_SCALE + operand];
        const scale_table table = {plan, operand, operand == CF_MATMUL_A ? gemm->m : gemm->n, blocks};
        const char *name = names[CF_OPERAND_A_SCALE + operand];
        cf_pass_tensor(job, name, tensor);
        cf_pass(job, cf_format("%s_PLACES", name).text,
                tensor ? cf_add_table(job, gemm->batches * table.lines * blocks, place_of_scale, &table) : 0);
    }
}

void cf_launch_form_matmul(cf_job *job, const cf_instruction *instruction) {
    const cf_matmul_plan *plan = job->call->plan;
    const cf_matmul matmul = cf_matmul_of(job);
    const cf_matrices metadata = cf_matrices_of(job, job->call->in[CF_MATMUL_METADATA], plan->transposed[CF_MATMUL_A]);
    const cf_matrices *const all[CF_OPERAND_COUNT] = {&matmul.a, &matmul.b,
                                                      &matmul.c, [CF_OPERAND_METADATA] = &metadata};
    const size_t row_tiles = cf_ceil_div(matmul.m, instruction->tile.m),
                 column_tiles = cf_ceil_div(matmul.n, instruction->tile.n);
    if (matmul.tiling.d != matmul.out_dtype && !(cf_is_float(matmul.tiling.d) || cf_is_integer(matmul.out_dtype)))
        cf_job_skip(job, "the runner has no conversion from %s to %s", cf_dtype_name(matmul.tiling.d),
                    cf_dtype_name(matmul.out_dtype));
    for (cf_operand operand = CF_OPERAND_A; operand < CF_OPERAND_COUNT; operand++) {
        const cf_layout layout = cf_layout_of(instruction, operand);
        if (layout.slots) cf_pass_layout(job, cf_format("%s_", names[operand]).text, &layout);
        if (all[operand]) cf_pass_matrices(job, names[operand], all[operand], &plan->batch);
    }
    if (instruction->row->scale) pass_scales(job);
    cf_define_dtype(job, "OUT_T", matmul.out_dtype);
    cf_pass(job, "D", matmul.d.address);
    cf_pass(job, "M", matmul.m);
    cf_pass(job, "N", matmul.n);
    cf_pass(job, "K", matmul.k);
    cf_pass(job, "ROW_TILES", row_tiles);
    cf_pass(job, "COLUMN_TILES", column_tiles);
    define_form(job, instruction);
    job->work += (double)(plan->gemm.batches * matmul.m * matmul.n) * (double)matmul.k;
    cf_launch_groups(job, "form_matmul", plan->gemm.batches * row_tiles * column_tiles, instruction->tile.lanes);
}

void cf_launch_form_mma(cf_job *job, const cf_instruction *instruction) {
    const cf_call *call = job->call;
    const cf_shape batch = cf_shape_slice(&call->out[0]->shape, 0, call->out[0]->shape.rank - 2);
    for (cf_operand operand = CF_OPERAND_A; operand < CF_OPERAND_COUNT; operand++) {
        const cf_tensor *tensor = operand == CF_OPERAND_D ? call->out[0] : call->in[cf_mma_input(operand)];
        if (!tensor) continue;
        const cf_shape own_batch = cf_shape_slice(&tensor->shape, 0, tensor->shape.rank - 2);
        cf_pass_tensor(job, names[operand], tensor);
        cf_pass(job, cf_format("%s_TILES", names[operand]).text, cf_add_broadcast(job, &batch, &own_batch));
    }
    define_form(job, instruction);
    cf_launch_groups(job, "form_mma", cf_shape_span(&batch, 0, batch.rank), instruction->tile.lanes);
}
