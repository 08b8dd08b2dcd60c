// matmul: its operands, the pieces into which it cuts K, and the steps around the instruction.
#include "conformance/families/mma/mma.h"
#include "conformance/families/mma/product_plan.h"
#include "ops/mma/matmul.h"

// A side of one element broadcasts.
static cf_matrices matrices_of(cf_job *job, const cf_tensor *tensor, bool transposed) {
    if (!tensor) return (cf_matrices){0};
    const size_t rows = cf_extent_from_end(tensor, 2), columns = cf_extent_from_end(tensor, 1);
    const size_t strides[] = {rows == 1 ? 0 : columns, columns != 1};
    return (cf_matrices){cf_address_of(job, tensor),
                         tensor->dtype,
                         cf_shape_slice(&tensor->shape, 0, CF_MAX(tensor->shape.rank, 2U) - 2),
                         rows * columns,
                         strides[transposed],
                         strides[!transposed]};
}

static void pass_matrices(cf_job *job, const char *name, const cf_matrices *matrices, const cf_shape *batch) {
    cf_pass(job, name, matrices->address);
    cf_pass(job, cf_format("%s_BATCHES", name).text, cf_add_broadcast(job, batch, &matrices->batch));
    cf_pass(job, cf_format("%s_ELEMENTS", name).text, matrices->elements);
    cf_pass(job, cf_format("%s_ROW_STRIDE", name).text, matrices->row_stride);
    cf_pass(job, cf_format("%s_COLUMN_STRIDE", name).text, matrices->column_stride);
}

// A table of [batch][line][block]. The blocks begin at `cuts`, or without those, are the instruction's.
typedef struct {
    const cf_matmul_plan *plan;
    size_t operand, lines, blocks;
    const size_t *cuts;
} scale_table;

static size_t place_of_scale(const void *context, size_t i) {
    const scale_table *table = context;
    const cf_matmul_plan *plan = table->plan;
    const cf_scales *scales = &plan->scales[table->operand];
    const size_t block = i % table->blocks, line = i / table->blocks % table->lines;
    const size_t k = table->cuts ? table->cuts[block] : block * plan->gemm.unit.scale_block;
    const size_t matrix =
        cf_broadcast_index(&plan->batch, i / table->blocks / table->lines, &plan->operand_batch[table->operand]);
    return cf_first_scale(plan, table->operand, matrix) +
           cf_scale_offset(scales, line / scales->line_block, k / scales->k_block);
}

static void place_scales(cf_job *job, size_t blocks, const size_t *cuts, cf_scale_places out[2]) {
    const cf_matmul_plan *plan = job->call->plan;
    const cf_gemm *gemm = &plan->gemm;
    for (size_t operand = CF_MATMUL_A; operand <= CF_MATMUL_B; operand++) {
        const cf_tensor *tensor = job->call->in[CF_MATMUL_A_SCALE + operand];
        const scale_table table = {plan, operand, operand == CF_MATMUL_A ? gemm->m : gemm->n, blocks, cuts};
        out[operand] = (cf_scale_places){0};
        if (!tensor || !tensor->count) continue;
        out[operand].address = cf_address_of(job, tensor);
        out[operand].places = cf_add_table(job, gemm->batches * table.lines * blocks, place_of_scale, &table);
    }
}

static void pass_scales(cf_job *job, size_t blocks, const cf_scale_places scales[2]) {
    cf_pass(job, "BLOCKS", blocks);
    cf_pass(job, "A_SCALE", scales[CF_MATMUL_A].address);
    cf_pass(job, "A_SCALE_PLACES", scales[CF_MATMUL_A].places);
    cf_pass(job, "B_SCALE", scales[CF_MATMUL_B].address);
    cf_pass(job, "B_SCALE_PLACES", scales[CF_MATMUL_B].places);
}

cf_matmul cf_matmul_of(cf_job *job) {
    const cf_call *call = job->call;
    const cf_matmul_plan *plan = call->plan;
    const cf_gemm *gemm = &plan->gemm;
    cf_matmul matmul = {cf_tiling_of(job, gemm->unit.a, gemm->unit.b, gemm->unit.c),
                        matrices_of(job, call->in[CF_MATMUL_A], plan->transposed[CF_MATMUL_A]),
                        matrices_of(job, call->in[CF_MATMUL_B], plan->transposed[CF_MATMUL_B]),
                        matrices_of(job, call->in[CF_MATMUL_C], false),
                        matrices_of(job, call->out[0], false),
                        gemm->m,
                        gemm->n,
                        gemm->k,
                        matrices_of(job, call->in[CF_MATMUL_METADATA], plan->transposed[CF_MATMUL_A])};
    if (gemm->unit.scale) place_scales(job, cf_ceil_div(gemm->k, gemm->unit.scale_block), NULL, matmul.scales);
    return matmul;
}

void cf_launch_tiles(cf_job *job, const char *file, const cf_matmul *matmul) {
    const cf_tiling *tiling = &matmul->tiling;
    const cf_shape *batch = &matmul->d.batch;
    const size_t row_tiles = cf_ceil_div(matmul->m, tiling->rows), batches = cf_shape_span(batch, 0, batch->rank),
                 column_tiles = cf_ceil_div(matmul->n, tiling->columns);
    if (!cf_is_float(tiling->d) && !cf_is_integer(matmul->d.dtype))
        cf_job_skip(job, "the runner has no conversion from %s to %s", cf_dtype_name(tiling->d),
                    cf_dtype_name(matmul->d.dtype));
    cf_define_readable(job, "STORED_A_T", matmul->a.dtype);
    cf_define_readable(job, "STORED_B_T", matmul->b.dtype);
    cf_define_dtype(job, "OUT_T", matmul->d.dtype);
    pass_matrices(job, "A", &matmul->a, batch);
    pass_matrices(job, "B", &matmul->b, batch);
    pass_matrices(job, "C", &matmul->c, batch);
    if (tiling->kept) pass_matrices(job, "METADATA", &matmul->metadata, batch);
    if (tiling->scale) {
        cf_define(job, "SCALE_OF_ONE", "%" PRIu64 "u", cf_from_double(tiling->scale, 1));
        pass_scales(job, cf_ceil_div(matmul->k, tiling->scale_block), matmul->scales);
    }
    cf_pass(job, "D", matmul->d.address);
    cf_pass(job, "M", matmul->m);
    cf_pass(job, "N", matmul->n);
    cf_pass(job, "K", matmul->k);
    cf_pass(job, "BATCHES", batches);
    cf_pass(job, "ROW_TILES", row_tiles);
    cf_pass(job, "COLUMN_TILES", column_tiles);
    cf_define_flag(job, "HAS_CUTS", matmul->cuts);
    cf_pass(job, "CUTS", matmul->cuts);
    cf_include(job, "matmul_operands");
    job->work += (double)(batches * matmul->m * matmul->n) * (double)matmul->k;
    cf_launch_groups(job, file, (matmul->cuts ? matmul->pieces : 1) * batches * row_tiles * column_tiles,
                     tiling->group_size);
}

void cf_launch_matmul(cf_job *job, cf_matmul matmul) {
    matmul.tiling.depth = matmul.k;
    cf_define_product(job, &matmul.tiling);
    cf_launch_tiles(job, "matmul", &matmul);
}

// Writes where each piece begins, and then K. Returns the number of pieces.
static size_t find_cuts(const cf_stages *stages, size_t depth, size_t *out_cuts) {
    size_t pieces = 0;
    out_cuts[0] = 0;
    for (size_t k = 1; k <= depth; k++)
        if (k == depth || (stages->run && k % stages->run == 0) || (stages->block && k % stages->block == 0) ||
            k - out_cuts[pieces] == stages->promotion)
            out_cuts[++pieces] = k;
    return pieces;
}

static cf_dtype dtype_or_f32(const cf_tensor *tensor) { return tensor ? tensor->dtype : CF_F32; }

static void launch_stages(cf_job *job, const cf_matmul *whole, const cf_matmul *pieces, const size_t *cuts) {
    const cf_call *call = job->call;
    const cf_stages *stages = &((const cf_gemm *)call->plan)->stages;
    const size_t count = call->out[0]->count, blocks = stages->block ? pieces->pieces : stages->scales_total;
    cf_scale_places scales[2];
    cf_include(job, "microscaling");
    cf_define_dtype(job, "SUM_T", pieces->d.dtype);
    cf_define_dtype(job, "PARTIAL_T", stages->partial ? stages->partial : CF_F32);
    cf_define_dtype(job, "C_T", dtype_or_f32(call->in[CF_MATMUL_C]));
    cf_define_dtype(job, "OUT_T", whole->d.dtype);
    cf_define_readable(job, "A_SCALE_T", dtype_or_f32(call->in[CF_MATMUL_A_SCALE]));
    cf_define_readable(job, "B_SCALE_T", dtype_or_f32(call->in[CF_MATMUL_B_SCALE]));
    cf_define_readable(job, "ALPHA_T", dtype_or_f32(call->in[CF_MATMUL_ALPHA]));
    if (!cf_is_float(whole->d.dtype))
        cf_job_skip(job, "the runner has no conversion from f32 to %s", cf_dtype_name(whole->d.dtype));
    place_scales(job, blocks, cuts, scales);
    pass_scales(job, blocks, scales);
    pass_matrices(job, "C", &whole->c, &whole->d.batch);
    cf_pass_tensor(job, "ALPHA", call->in[CF_MATMUL_ALPHA]);
    cf_pass(job, "SCALES_PIECES", stages->block != 0);
    cf_pass(job, "SCALES_TOTAL", stages->scales_total);
    cf_pass(job, "ORDER", stages->order);
    cf_pass(job, "SUMS", pieces->d.address);
    cf_pass(job, "PIECES", pieces->pieces);
    cf_pass(job, "CUTS", pieces->cuts);
    cf_pass(job, "RUN", stages->run ? stages->run : whole->k);
    cf_pass(job, "D", whole->d.address);
    cf_pass(job, "M", whole->m);
    cf_pass(job, "N", whole->n);
    cf_pass(job, "COUNT", count);
    job->work += (double)count * (double)pieces->pieces;
    cf_launch_invocations(job, "stages", count);
}

void cf_plan_matmul_by(cf_job *job, void (*launch)(cf_job *job, cf_matmul matmul)) {
    const cf_gemm *gemm = job->call->plan;
    const cf_matmul whole = cf_matmul_of(job);
    if (!gemm->stages.any) {
        launch(job, whole);
        return;
    }
    size_t *cuts = cf_alloc(&job->arena, gemm->k + 1, sizeof *cuts, &job->error);
    if (!cuts) {
        job->status = CF_ERROR;
        return;
    }
    cf_matmul pieces = whole;
    pieces.pieces = find_cuts(&gemm->stages, gemm->k, cuts);
    pieces.cuts = cf_add_sizes(job, cuts, pieces.pieces + 1);
    pieces.c = (cf_matrices){0};
    pieces.d.dtype = whole.tiling.d;
    pieces.d.address = cf_add_scratch(job, pieces.pieces * job->call->out[0]->count * cf_size(pieces.d.dtype));
    launch(job, pieces);
    launch_stages(job, &whole, &pieces, cuts);
}

void cf_plan_matmul(cf_job *job) {
    if (cf_call_unit(job->call)->k_order) cf_job_skip(job, "the runner has no virtual intrinsics");
    cf_plan_matmul_by(job, cf_launch_matmul);
}
