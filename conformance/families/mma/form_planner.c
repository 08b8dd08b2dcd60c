// matmul and mma on one instruction with scales, sparsity or elements of less than a byte.
#include "conformance/families/mma/product_plan.h"

static const char *const names[CF_OPERAND_COUNT] = {"A", "B", "C", "D", "A_SCALE", "B_SCALE", "METADATA"};

static void define_form(cf_job *job, const cf_tiling *tiling) {
    cf_define_form(job, tiling);
    for (cf_operand operand = CF_OPERAND_A; operand < CF_OPERAND_COUNT; operand++) {
        const cf_layout layout = cf_layout_of(&tiling->instruction, operand);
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

void cf_launch_form_matmul(cf_job *job, cf_matmul matmul) {
    cf_tiling *tiling = &matmul.tiling;
    for (cf_operand operand = CF_OPERAND_A; operand < CF_OPERAND_COUNT; operand++) {
        const cf_layout layout = cf_layout_of(&tiling->instruction, operand);
        if (layout.slots) cf_pass_layout(job, cf_format("%s_", names[operand]).text, &layout);
    }
    tiling->rows = tiling->instruction.tile.m;
    tiling->columns = tiling->instruction.tile.n;
    tiling->group_size = tiling->instruction.tile.lanes;
    define_form(job, tiling);
    cf_launch_tiles(job, "form_matmul", &matmul);
}

void cf_launch_form_mma(cf_job *job, const cf_tiling *tiling) {
    const cf_call *call = job->call;
    const cf_shape batch = cf_shape_slice(&call->out[0]->shape, 0, call->out[0]->shape.rank - 2);
    for (cf_operand operand = CF_OPERAND_A; operand < CF_OPERAND_COUNT; operand++) {
        const cf_tensor *tensor = operand == CF_OPERAND_D ? call->out[0] : call->in[cf_mma_input(operand)];
        if (!tensor) continue;
        const cf_shape own_batch = cf_shape_slice(&tensor->shape, 0, tensor->shape.rank - 2);
        cf_pass_tensor(job, names[operand], tensor);
        cf_pass(job, cf_format("%s_TILES", names[operand]).text, cf_add_broadcast(job, &batch, &own_batch));
    }
    define_form(job, tiling);
    cf_launch_groups(job, "form_mma", cf_shape_span(&batch, 0, batch.rank), tiling->instruction.tile.lanes);
}
