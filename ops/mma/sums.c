#include "ops/mma/sums.h"

#include "interp/numbers/conversion.h"

#include <math.h>

cf_sum_model cf_sum_model_of(const cf_call *call, const cf_mma_unit *unit) {
    const cf_dtype sum = cf_size(unit->d) < cf_size(unit->accumulator) ? unit->d : unit->accumulator;
    const cf_dtype partial = call->declared.partial_dtype;
    const int input_exponent = CF_MAX(unit->a_min_exponent, unit->b_min_exponent);
    const double smallest = cf_pow2(cf_dtypes[sum].min_exponent);
    // f32 and f64 sums may be truncated; 16-bit ones are always rounded.
    cf_sum_model model = {cf_roundoff(sum) * (cf_size(sum) > 2 ? 4 : 2),
                          sum == CF_F16 ? smallest * 2 * cf_roundoff(sum) : smallest,
                          cf_to_double(sum, cf_dtypes[sum].max_finite),
                          unit->flags & CF_TF32 ? 0x1p-9 : 0,
                          cf_pow2(input_exponent),
                          unit->rule.flushes_inputs || unit->rule.kind == CF_RULE_CDNA2 ||
                              (unit->rule.kind == CF_RULE_RDNA3 && unit->a == CF_BF16),
                          partial ? cf_roundoff(partial) : 0,
                          partial ? cf_pow2(cf_dtypes[partial].min_exponent) : 0,
                          call->declared.accumulator ? cf_roundoff(call->declared.accumulator) : 0};
    // Whichever instruction the case names, the kernel may use the target's coarsest one.
    for (const cf_mma_rule *rule = call->target->rules; rule->covers; rule++)
        if (rule->alignment_bits && (rule->covers & CF_IN_FP8 ? 1U : 2U) == cf_size(unit->a))
            model.step = CF_MAX(model.step, cf_pow2(-rule->alignment_bits));
    return model;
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
    for (size_t i = 0; i < lines; i++)
        load_line(isa, cf_matrix_at(by_k ? matrix : cf_transposed(matrix), i, 0), length, out->value + i * length);
    for (size_t i = 0; copy.flushes && i < count * depth; i++) out->value[i] = cf_factor_value(&copy, out->value[i]);
    for (size_t i = 0; i < count * depth; i++) out->magnitude[i] = cf_factor_magnitude(&copy, out->value[i]);
}

static void define_terms(const cf_lane_factors *own, const cf_shared_factors *shared, bool squares, cf_sums *sums) {
    for (size_t i = 0; i < shared->count; i++, sums++) {
        for (size_t k = 0; k < shared->depth; k++) {
            const size_t at = i * shared->sum_stride + k * shared->k_stride;
            const double y = shared->value[at];
            for (size_t lane = 0; lane < CF_SUM_LANES; lane++) {
                const double total = sums->total[lane] = fma(own[k].value[lane], y, sums->total[lane]);
                sums->magnitude[lane] = fma(own[k].magnitude[lane], shared->magnitude[at], sums->magnitude[lane]);
                sums->highest[lane] = CF_MAX(total, sums->highest[lane]);
                sums->lowest[lane] = CF_MIN(total, sums->lowest[lane]);
                if (squares) sums->squares[lane] = fma(own[k].weight[lane], y * y, sums->squares[lane]);
            }
        }
    }
}

void cf_add_terms(cf_isa isa, const cf_lane_factors *own, const cf_shared_factors *shared, bool squares,
                  cf_sums *sums) {
    cf_sums_kernel *const kernel = CF_SIMD_PICK(isa, cf_add_terms_avx2, cf_add_terms_avx512);
    (kernel ? kernel : define_terms)(own, shared, squares, sums);
}
