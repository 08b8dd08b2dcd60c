// matmul: d = a * b + c on whole matrices, with numpy's broadcasting.
#include "ops/mma/matmul.h"
#include "ops/mma/unit_choice.h"

#include "interp/units/matrix/sparsity.h"
#include "ops/mma/fragment.h"
#include "ops/mma/ops.h"
#include "ops/mma/sums.h"

enum { A = CF_MATMUL_A, B = CF_MATMUL_B, C = CF_MATMUL_C, METADATA = CF_MATMUL_METADATA };
enum { SAMPLED_ROWS = 16 };

static cf_matrix matrix_of(const cf_tensor *tensor, size_t batch, bool transposed) {
    const size_t rows = cf_extent_from_end(tensor, 2), columns = cf_extent_from_end(tensor, 1);
    const cf_matrix matrix = {tensor->dtype, cf_element(tensor, batch * rows * columns), columns, 1};
    return transposed ? cf_transposed(matrix) : matrix;
}

static cf_product product_of(const void *context, size_t batch) {
    const cf_call *call = context;
    const cf_matmul_plan *plan = call->plan;
    cf_matrix in[3] = {{0}};
    size_t index[3] = {0};
    for (size_t i = A; i <= C && call->in[i]; i++) {
        index[i] = cf_broadcast_index(&plan->batch, batch, &plan->operand_batch[i]);
        in[i] = matrix_of(call->in[i], index[i], i != C && plan->transposed[i]);
    }
    if (call->in[C] && cf_extent_from_end(call->in[C], 2) == 1) in[C].row_stride = 0;
    if (call->in[C] && cf_extent_from_end(call->in[C], 1) == 1) in[C].column_stride = 0;
    cf_product product = {in[A],
                          in[B],
                          in[C],
                          matrix_of(call->out[0], batch, false),
                          cf_scales_of(call, A, index[A]),
                          cf_scales_of(call, B, index[B])};
    if (call->in[METADATA]) product.metadata = matrix_of(call->in[METADATA], index[A], plan->transposed[A]);
    if (call->in[CF_MATMUL_ALPHA]) product.alpha = matrix_of(call->in[CF_MATMUL_ALPHA], 0, false);
    return product;
}

static bool prepare_shapes(cf_call *call, cf_shape *out_shape) {
    cf_matmul_plan *plan = call->plan;
    const cf_tensor *a = call->in[A], *b = call->in[B], *c = call->in[C];
    for (size_t i = A; i <= (c ? C : B); i++) {
        const cf_shape *shape = &call->in[i]->shape;
        if (i != C && shape->rank < 2)
            return cf_fail_operand(call, i, "'%s' must have at least two axes, but its shape is %s",
                                   call->op->operands[i], cf_shape_text(shape).text);
        plan->operand_batch[i] = cf_shape_slice(shape, 0, CF_MAX(shape->rank, 2U) - 2);
        if (!cf_shape_broadcast(&plan->batch, &plan->operand_batch[i]))
            return cf_fail_operand(call, i, "the batch axes %s of '%s' do not broadcast with %s",
                                   cf_shape_text(&plan->operand_batch[i]).text, call->op->operands[i],
                                   cf_shape_text(&plan->batch).text);
    }
    cf_gemm *gemm = &plan->gemm;
    gemm->m = cf_extent_from_end(a, plan->transposed[A] ? 1 : 2);
    gemm->k = cf_extent_from_end(a, plan->transposed[A] ? 2 : 1);
    gemm->n = cf_extent_from_end(b, plan->transposed[B] ? 2 : 1);
    const size_t b_depth = cf_extent_from_end(b, plan->transposed[B] ? 1 : 2);
    if (call->in[METADATA] && b_depth != 2 * gemm->k)
        return cf_fail_operand(call, B, "a sparse 'a' %s stores half of K, so K is %zu, but it is %zu in 'b' %s",
                               cf_shape_text(&a->shape).text, 2 * gemm->k, b_depth, cf_shape_text(&b->shape).text);
    if (!call->in[METADATA] && b_depth != gemm->k) {
        cf_error_set(call->error, b->where, "K is %zu in 'a' %s but %zu in 'b' %s", gemm->k,
                     cf_shape_text(&a->shape).text, b_depth, cf_shape_text(&b->shape).text);
        return gemm->n == gemm->k && cf_hint(call->error, "is 'b' transposed? See the attribute transpose_b");
    }
    *out_shape = plan->batch;
    cf_shape_append(out_shape, gemm->m);
    cf_shape_append(out_shape, gemm->n);
    if (c && ((cf_extent_from_end(c, 2) != gemm->m && cf_extent_from_end(c, 2) != 1) ||
              (cf_extent_from_end(c, 1) != gemm->n && cf_extent_from_end(c, 1) != 1)))
        return cf_fail_operand(call, C, "'c' is %s, but the product is %s", cf_shape_text(&c->shape).text,
                               cf_shape_text(out_shape).text);
    return true;
}

static bool check_sparsity(cf_call *call) {
    const cf_matmul_plan *plan = call->plan;
    const cf_tensor *metadata = call->in[METADATA];
    if (!metadata != !(plan->gemm.unit.flags & CF_SPARSE))
        return cf_fail_attribute(call, "intrinsic",
                                 metadata ? "this intrinsic is dense, but there is 'metadata'"
                                          : "this intrinsic is sparse, so it needs 'metadata'");
    if (!metadata) return true;
    const size_t kept = cf_kept_per_group(plan->gemm.unit.flags);
    cf_shape due = call->in[A]->shape;
    due.extent[due.rank - (plan->transposed[A] ? 2 : 1)] /= kept;
    if (plan->gemm.k % kept)
        return cf_fail_operand(call, A, "a sparse row stores groups of %zu values, but 'a' has %zu", kept,
                               plan->gemm.k);
    return (metadata->dtype == CF_U8 && cf_shape_equal(&metadata->shape, &due)) ||
           cf_fail_operand(call, METADATA,
                           "'metadata' must be u8 %s, a nibble for each %zu of the values in 'a', not %s",
                           cf_shape_text(&due).text, kept, cf_tensor_text(metadata).text);
}

// A kernel widens an fp8, fp6 or fp4 operand to meet a 16-bit one, which is exact.
static cf_dtype widened(cf_dtype dtype, cf_dtype other) {
    const bool is_small = cf_is_float(dtype) && cf_bit_width(dtype) <= 8 && dtype != CF_E8M0;
    return is_small && cf_is_16_bit_float(other) ? other : dtype;
}

static bool choose_unit(cf_call *call) {
    cf_gemm *gemm = call->plan;
    const cf_dtype a = call->in[A]->dtype, b = call->in[B]->dtype;
    cf_operand_types types = {widened(a, b), widened(b, a), call->in[C] ? call->in[C]->dtype : CF_NO_DTYPE,
                              .kind = call->in[METADATA] ? CF_SPARSE : 0};
    // Beside scales, a 16-bit c is a bias, and says nothing of the accumulator.
    const bool is_scaled = call->in[CF_MATMUL_A_SCALE] || call->in[CF_MATMUL_B_SCALE] || call->in[CF_MATMUL_ALPHA];
    if (is_scaled && cf_is_16_bit_float(types.c)) types.c = CF_NO_DTYPE;
    if (!cf_prepare_scales(call, &types) || !cf_mma_unit_for(call, &types, &gemm->unit)) return false;
    gemm->stages.block = types.scale_block;
    return check_sparsity(call);
}

static bool prepare(cf_call *call) {
    cf_matmul_plan *plan = call->plan;
    cf_gemm *gemm = &plan->gemm;
    cf_shape shape;
    if (!cf_attribute_bool(call, "transpose_a", &plan->transposed[A]) ||
        !cf_attribute_bool(call, "transpose_b", &plan->transposed[B]) || !prepare_shapes(call, &shape) ||
        !choose_unit(call))
        return false;
    cf_dtype dtype = gemm->unit.d;
    if (!cf_attribute_dtype(call, "out_dtype", &dtype) || !cf_call_result(call, 0, dtype, &shape)) return false;
    if (cf_is_microscaling(dtype)) {
        cf_error_set(call->error, cf_attribute_location(call, "out_dtype"),
                     "'d' is %s, which matmul does not work with", cf_dtype_name(dtype));
        return cf_hint(call->error, "use convert to go from it to a wider float, or back");
    }
    if (cf_is_float(gemm->unit.d) && !cf_is_float(dtype))
        return cf_fail_attribute(call, "out_dtype", "out_dtype must be a float type, as the accumulator is");
    gemm->batches = cf_shape_span(&plan->batch, 0, plan->batch.rank);
    gemm->nan = cf_gemm_nan(call->target, &gemm->unit, call->out[0]);
    gemm->product = product_of;
    gemm->context = call;
    if (!cf_read_declared_dtype(call, "partial_dtype", &call->declared.partial_dtype) ||
        !cf_read_declared_dtype(call, "product_dtype", &call->declared.product_dtype) || !cf_prepare_stages(call))
        return false;
    // NVIDIA's f32 arithmetic makes the same NaN as its matrix units. AMD's keeps payloads.
    call->out[0]->loose_nans |= gemm->stages.any && !call->target->sm;
    return true;
}

static cf_product sampled_product(const void *context, size_t unused) {
    const cf_call *call = context;
    const size_t m = ((const cf_matmul_plan *)call->plan)->gemm.m, row = call->sample.row % m;
    return cf_product_from_row(product_of(call, call->sample.row / m), row);
}

static cf_gemm gemm_of(const cf_call *call) {
    cf_gemm gemm = ((const cf_matmul_plan *)call->plan)->gemm;
    if (call->sample.step < gemm.batches * gemm.m || !call->sample.step) return gemm;
    gemm.m = CF_MIN(gemm.m - call->sample.row % gemm.m, (size_t)SAMPLED_ROWS);
    gemm.batches = 1;
    gemm.product = sampled_product;
    return gemm;
}

static bool run(cf_call *call) {
    const cf_gemm gemm = gemm_of(call);
    return cf_check_metadata(call, METADATA, &gemm.unit) && cf_gemm_run(&gemm, call);
}

static bool allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    const cf_gemm gemm = gemm_of(call);
    const cf_tensor *d = call->out[0];
    return cf_gemm_allow(&gemm, call, &(cf_product_answer){d->dtype, d->data, candidates[0]->data, rejected, d->count});
}

static size_t row_of(const cf_call *call, size_t index) { return index / cf_extent_from_end(call->out[0], 1); }

// Whether an axis of a or b can be cut with its scales: each element has its own there, or all have the same.
static bool scales_follow(const cf_call *call, size_t operand, size_t from_end) {
    const cf_tensor *scale = call->in[CF_MATMUL_A_SCALE + operand];
    const size_t count = scale ? cf_extent_from_end(scale, from_end) : 1;
    return !((const cf_matmul_plan *)call->plan)->scales[operand].layout &&
           (count == 1 || count == cf_extent_from_end(call->in[operand], from_end));
}

static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    const cf_matmul_plan *plan = call->plan;
    const size_t from_end = cf_role_tensor(call, role)->shape.rank - axis;
    const size_t a_rows = plan->transposed[A] ? 1 : 2, b_rows = plan->transposed[B] ? 1 : 2;
    if (role == CF_MATMUL_ALPHA) return (cf_text){0};
    if (role == CF_MATMUL_A_SCALE || role == METADATA) role = A;
    if (role == CF_MATMUL_B_SCALE) role = B;
    if (from_end > 2)
        return scales_follow(call, A, from_end) && scales_follow(call, B, from_end) ? cf_batch_axis_name(from_end - 2)
                                                                                    : (cf_text){0};
    const bool is_row = (from_end == 2) != (role <= B && plan->transposed[role]);
    if (role == (is_row ? B : A)) {
        const bool is_free = !call->in[METADATA] && !plan->gemm.stages.run && scales_follow(call, A, 3 - a_rows) &&
                             scales_follow(call, B, b_rows);
        return cf_format("%s", is_free ? "terms" : "");
    }
    if (is_row) return cf_format("%s", scales_follow(call, A, a_rows) ? "rows" : "");
    return cf_format("%s", scales_follow(call, B, 3 - b_rows) ? "columns" : "");
}

const cf_op cf_op_matmul = {
    .name = "matmul",
    .summary = "a matrix product of any size, by the target's matrix unit",
    .operands = {"a", "b", "c", "a_scale", "b_scale", "alpha", "metadata"},
    .optional_operands = (2 << METADATA) - (1 << C),
    .takes_microscaling = true,
    .results = {"d"},
    .operand_aliases = {"lhs mat1 mat_a self", "rhs mat2 mat_b", "acc bias", "scale_a", "scale_b",
                        "global_scale scale_result", "meta"},
    .attributes = {"intrinsic", "transpose_a", "transpose_b", "out_dtype", "partial_dtype", "product_dtype", "k_splits",
                   "promote_every", "scale_order", "scale_block", "a_scale_layout", "b_scale_layout"},
    .plan_size = sizeof(cf_matmul_plan),
    .prepare = prepare,
    .run = run,
    .allow = allow,
    .matrix_unit = cf_gemm_unit,
    .name_axis = name_axis,
    .row_of = row_of,
};
