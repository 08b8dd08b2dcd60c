// matmul: d = a * b + c on whole matrices, with numpy's broadcasting.
#include "ops/mma/fragment.h"
#include "ops/mma/gemm.h"
#include "ops/mma/ops.h"
#include "ops/mma/sums.h"

enum { A, B, C };
enum { SAMPLED_ROWS = 16 };

typedef struct {
    cf_gemm gemm;
    bool transposed[2];
    cf_shape batch, operand_batch[3];
} matmul_plan;

// The last two extents; an operand of lower rank broadcasts.
static size_t extent(const cf_tensor *tensor, size_t from_end) {
    return from_end <= tensor->shape.rank ? tensor->shape.extent[tensor->shape.rank - from_end] : 1;
}

static cf_matrix matrix_of(const cf_tensor *tensor, size_t batch, bool transposed) {
    const size_t rows = extent(tensor, 2), columns = extent(tensor, 1);
    const cf_matrix matrix = {tensor->dtype, cf_element(tensor, batch * rows * columns), columns, 1};
    return transposed ? cf_transposed(matrix) : matrix;
}

static cf_product product_of(const void *context, size_t batch) {
    const cf_call *call = context;
    const matmul_plan *plan = call->plan;
    cf_matrix in[3] = {{0}};
    for (size_t i = A; i <= C && call->in[i]; i++)
        in[i] = matrix_of(call->in[i], cf_broadcast_index(&plan->batch, batch, &plan->operand_batch[i]),
                          i != C && plan->transposed[i]);
    if (call->in[C] && extent(call->in[C], 2) == 1) in[C].row_stride = 0;
    if (call->in[C] && extent(call->in[C], 1) == 1) in[C].column_stride = 0;
    return (cf_product){in[A], in[B], in[C], matrix_of(call->out[0], batch, false)};
}

static bool prepare_shapes(cf_call *call, cf_shape *out_shape) {
    matmul_plan *plan = call->plan;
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
    gemm->m = extent(a, plan->transposed[A] ? 1 : 2);
    gemm->k = extent(a, plan->transposed[A] ? 2 : 1);
    gemm->n = extent(b, plan->transposed[B] ? 2 : 1);
    const size_t b_depth = extent(b, plan->transposed[B] ? 1 : 2);
    if (b_depth != gemm->k) {
        cf_error_set(call->error, b->where, "K is %zu in 'a' %s but %zu in 'b' %s", gemm->k,
                     cf_shape_text(&a->shape).text, b_depth, cf_shape_text(&b->shape).text);
        return gemm->n == gemm->k && cf_hint(call->error, "is 'b' transposed? See the attribute transpose_b");
    }
    *out_shape = plan->batch;
    cf_shape_append(out_shape, gemm->m);
    cf_shape_append(out_shape, gemm->n);
    if (c && ((extent(c, 2) != gemm->m && extent(c, 2) != 1) || (extent(c, 1) != gemm->n && extent(c, 1) != 1)))
        return cf_fail_operand(call, C, "'c' is %s, but the product is %s", cf_shape_text(&c->shape).text,
                               cf_shape_text(out_shape).text);
    return true;
}

static bool prepare(cf_call *call) {
    matmul_plan *plan = call->plan;
    cf_gemm *gemm = &plan->gemm;
    cf_shape shape;
    if (!cf_attribute_bool(call, "transpose_a", &plan->transposed[A]) ||
        !cf_attribute_bool(call, "transpose_b", &plan->transposed[B]) || !prepare_shapes(call, &shape) ||
        !cf_mma_unit_choose(call, call->in[A]->dtype, call->in[B]->dtype,
                            call->in[C] ? call->in[C]->dtype : CF_NO_DTYPE, &gemm->unit))
        return false;
    cf_dtype dtype = gemm->unit.d;
    if (!cf_attribute_dtype(call, "out_dtype", &dtype) || !cf_call_result(call, 0, dtype, &shape)) return false;
    if (cf_is_float(gemm->unit.d) && !cf_is_float(dtype))
        return cf_fail_attribute(call, "out_dtype", "out_dtype must be a float type, as the accumulator is");
    gemm->batches = cf_shape_span(&plan->batch, 0, plan->batch.rank);
    gemm->nan = cf_gemm_nan(call->target, &gemm->unit, call->out[0]);
    gemm->product = product_of;
    gemm->context = call;
    return cf_read_declared_dtype(call, "partial_dtype", &call->declared.partial_dtype) &&
           cf_read_declared_dtype(call, "product_dtype", &call->declared.product_dtype);
}

static cf_product sampled_product(const void *context, size_t unused) {
    const cf_call *call = context;
    const size_t m = ((const matmul_plan *)call->plan)->gemm.m, row = call->sample.row % m;
    const cf_product p = product_of(call, call->sample.row / m);
    return (cf_product){cf_matrix_at(p.a, row, 0), p.b, p.c.data ? cf_matrix_at(p.c, row, 0) : p.c,
                        cf_matrix_at(p.d, row, 0)};
}

static cf_gemm gemm_of(const cf_call *call) {
    cf_gemm gemm = ((const matmul_plan *)call->plan)->gemm;
    if (call->sample.step < gemm.batches * gemm.m || !call->sample.step) return gemm;
    gemm.m = CF_MIN(gemm.m - call->sample.row % gemm.m, (size_t)SAMPLED_ROWS);
    gemm.batches = 1;
    gemm.product = sampled_product;
    return gemm;
}

static bool run(cf_call *call) {
    const cf_gemm gemm = gemm_of(call);
    return cf_gemm_run(&gemm, call);
}

static bool allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    const cf_gemm gemm = gemm_of(call);
    const cf_tensor *d = call->out[0];
    return cf_gemm_allow(&gemm, call, &(cf_product_answer){d->dtype, d->data, candidates[0]->data, rejected, d->count});
}

static size_t row_of(const cf_call *call, size_t index) { return index / extent(call->out[0], 1); }

static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    const matmul_plan *plan = call->plan;
    const size_t from_end = cf_role_tensor(call, role)->shape.rank - axis;
    if (from_end > 2) return cf_batch_axis_name(from_end - 2);
    const bool is_row = (from_end == 2) != (role <= B && plan->transposed[role]);
    if (role == (is_row ? B : A)) return cf_format("terms");
    return cf_format(is_row ? "rows" : "columns");
}

const cf_op cf_op_matmul = {
    .name = "matmul",
    .summary = "a matrix product of any size, by the target's matrix unit",
    .operands = {"a", "b", "c"},
    .optional_operands = 1 << C,
    .results = {"d"},
    .operand_aliases = {"lhs", "rhs", "acc bias"},
    .attributes = {"intrinsic", "transpose_a", "transpose_b", "out_dtype", "partial_dtype", "product_dtype"},
    .plan_size = sizeof(matmul_plan),
    .prepare = prepare,
    .run = run,
    .allow = allow,
    .matrix_unit = cf_gemm_unit,
    .name_axis = name_axis,
    .row_of = row_of,
};
