#include "ops/mma/sums.h"

#include "interp/numbers/conversion.h"

#include <math.h>

void cf_declare_partials(cf_sum_model *model, cf_dtype dtype) {
    model->partial_unit = cf_roundoff(dtype);
    model->partial_floor = cf_pow2(cf_dtypes[dtype].min_exponent);
}

cf_sum_model cf_sum_model_of(const cf_call *call, const cf_mma_unit *unit) {
    const cf_dtype sum = cf_bit_width(unit->d) < cf_bit_width(unit->accumulator) ? unit->d : unit->accumulator;
    const double smallest = cf_pow2(cf_dtypes[sum].min_exponent), roundoff = cf_roundoff(sum);
    const cf_rule_kind kind = unit->rule.kind;
    // A 16-bit sum is rounded after each of the unit's blocks, and perhaps the product before it. A wider one, and
    // RDNA4's bf16, may be truncated, which doubles the roundoff, and so may each term. Volta does that to the sum
    // after every fourth term, and loses half a step on average.
    const bool truncates = !cf_is_narrow_float(sum) || (kind == CF_RULE_RDNA4 && sum == CF_BF16);
    cf_sum_model model = {
        .step = roundoff * (truncates ? 4 : 2),
        .unit = roundoff * (truncates ? 2 : 1),
        .block = !truncates && kind == CF_RULE_NVIDIA ? unit->rule.block : 1,
        .drift = truncates ? roundoff / 4 : 0,
        .is_fused = cf_bit_width(unit->a) >= 32 && !(unit->flags & CF_TF32),
        .tiny = sum == CF_F16 ? smallest * 2 * roundoff : smallest,
        .largest = cf_to_double(sum, cf_dtypes[sum].max_finite),
        .factor_error = unit->flags & CF_TF32 ? 0x1p-9 : 0, // Each factor may lose a whole step of 2^-10.
        .smallest_input = cf_pow2(CF_MAX(unit->a_min_exponent, unit->b_min_exponent)),
        .flushes = unit->rule.flushes_inputs || kind == CF_RULE_CDNA2 || (kind == CF_RULE_RDNA3 && unit->a == CF_BF16),
        .narrow_unit = call->declared.accumulator ? cf_roundoff(call->declared.accumulator) : 0};
    if (call->declared.partial_dtype) cf_declare_partials(&model, call->declared.partial_dtype);
    // Some fp8 units cut every term to far fewer bits than their result has.
    const double grid = unit->rule.alignment_bits ? cf_pow2(-unit->rule.alignment_bits) : 0;
    model.step = CF_MAX(model.step, grid);
    if (grid * grid > model.unit * model.unit / model.block) {
        model.unit = CF_MAX(grid, model.unit / sqrt(model.block));
        model.block = 1;
    }
    return model;
}

cf_sum_rates cf_sum_rates_of(const cf_sum_model *model, size_t terms) {
    const double count = (double)CF_MAX(terms, 1U), growth = cf_sum_error(model, terms),
                 roundings = ceil(count / model->block);
    const double usual_unit = model->is_fused ? model->unit / 2 : model->unit;
    return (cf_sum_rates){

        .root = 1 / sqrt(count),
        // The cap keeps the power finite. For small growths, g + g^2 is cheaper than e^g - 1, and no less.
        .compounded = growth < 0.5 ? growth + growth * growth : expm1(CF_MIN(growth, 64)),
        .unit = model->unit,
        .roundings = roundings,
        .random_walk = sqrt(roundings),
        .drift = 2 * model->drift * count,
        .usual_drift = model->is_fused ? 0 : model->drift * count,
        // A rounding errs by 0.42 u of the running sum in the root mean square. That sum is 0.58 H for terms of one
        // sign, and in another order it can climb to the spread however small H is.
        .walk = usual_unit * (sqrt(roundings) + 2) / 3,
        .accumulator = 1.5 * model->narrow_unit * sqrt(count / 2 + 1),
        // A partial result that is subnormal is off by u times the smallest normal. 32 of those cover a random walk
        // of 64.
        .partial_unit = model->partial_unit,
        .partial_floor = count * model->partial_floor,
        .usual_partial_floor = CF_MIN(count, 32) * model->partial_floor,
        .underflow = count * model->tiny};
}

bool cf_read_declared_dtype(cf_call *call, const char *name, cf_dtype *out) {
    return cf_attribute_dtype(call, name, out) &&
           (!*out || *out == CF_F32 || *out == CF_F16 || *out == CF_BF16 ||
            cf_fail_attribute(call, name, "%s must be f16, bf16 or f32, not %s", name, cf_dtype_name(*out)));
}

void cf_begin_sum(cf_sums *sums, size_t lane, double first_term) {
    sums->total[lane] = first_term;
    sums->magnitude[lane] = fabs(first_term);
    sums->highest[lane] = CF_MAX(first_term, 0);
    sums->lowest[lane] = CF_MIN(first_term, 0);
    sums->squares[lane] = 0;
}

static void load_line(cf_isa isa, cf_matrix matrix, size_t length, double *out) {
    float line[CF_MAX(CF_SUM_COUNT, CF_SUM_DEPTH)];
    if (matrix.column_stride != 1 || matrix.dtype == CF_F64) {
        for (size_t i = 0; i < length; i++) out[i] = cf_to_double(matrix.dtype, cf_matrix_get(matrix, 0, i));
        return;
    }
    cf_cast_run(isa, matrix.dtype, matrix.data, CF_F32, line, length);
    for (size_t i = 0; i < length; i++) out[i] = line[i];
}

void cf_load_shared_factors(cf_isa isa, const cf_sum_model *model, cf_matrix matrix, size_t count, size_t depth,
                            cf_shared_factors *out) {
    const cf_sum_model copy = *model; // So that the last loop can be vectorised.
    const bool by_k = matrix.column_stride == 1;
    const size_t lines = by_k ? count : depth, length = by_k ? depth : count;
    out->count = count;
    out->depth = depth;
    out->sum_stride = by_k ? depth : 1;
    out->k_stride = by_k ? 1 : count;
    out->is_surely_finite = false;
    if (!by_k) matrix = cf_transposed(matrix);
    cf_lines_kernel *const kernel = CF_SIMD_PICK(isa, cf_load_lines);
    if (kernel && !copy.flushes && kernel(matrix, lines, length, copy.smallest_input, out)) return;
    for (size_t i = 0; i < lines; i++) load_line(isa, cf_matrix_at(matrix, i, 0), length, out->value + i * length);
    for (size_t i = 0; copy.flushes && i < count * depth; i++) out->value[i] = cf_factor_value(&copy, out->value[i]);
    for (size_t i = 0; i < count * depth; i++) out->magnitude[i] = cf_factor_magnitude(&copy, out->value[i]);
}

static void define_terms(const cf_lane_factors *own, size_t lanes, const cf_shared_factors *shared, bool squares,
                         cf_sums *sums) {
    for (size_t i = 0; i < shared->count; i++, sums++) {
        for (size_t k = 0; k < shared->depth; k++) {
            const size_t at = i * shared->sum_stride + k * shared->k_stride;
            const double y = shared->value[at];
            for (size_t lane = 0; lane < lanes; lane++) {
                const double total = sums->total[lane] = fma(own[k].value[lane], y, sums->total[lane]);
                sums->magnitude[lane] = fma(own[k].magnitude[lane], shared->magnitude[at], sums->magnitude[lane]);
                sums->highest[lane] = CF_MAX(total, sums->highest[lane]);
                sums->lowest[lane] = CF_MIN(total, sums->lowest[lane]);
                if (squares) sums->squares[lane] = fma(own[k].weight[lane], y * y, sums->squares[lane]);
            }
        }
    }
}

void cf_add_terms(cf_isa isa, const cf_lane_factors *own, size_t lanes, const cf_shared_factors *shared, bool squares,
                  cf_sums *sums) {
    cf_sums_kernel *const kernel = CF_SIMD_PICK(isa, cf_add_terms);
    (kernel ? kernel : define_terms)(own, lanes, shared, squares, sums);
}

static void define_one_sum(const double *own, const double *shared, const cf_shared_factors *layout, double *sums) {
    for (size_t i = 0; i < layout->count; i++, sums += CF_SUMS_STRIDE)
        for (size_t k = 0; k < layout->depth; k++)
            for (size_t lane = 0; lane < CF_SUM_LANES; lane++)
                sums[lane] = fma(own[k * CF_FACTORS_STRIDE + lane],
                                 shared[i * layout->sum_stride + k * layout->k_stride], sums[lane]);
}

void cf_add_one_sum(cf_isa isa, const double *own, const double *shared, const cf_shared_factors *layout,
                    double *sums) {
    cf_one_sum_kernel *const kernel = CF_SIMD_PICK(isa, cf_add_one_sum);
    (kernel ? kernel : define_one_sum)(own, shared, layout, sums);
}
