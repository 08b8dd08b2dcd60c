// The definition of each PTX instruction.
#include "interp/attributes/expression.h"
#include "interp/numbers/exp2.h"
#include "interp/units/alu/instruction.h"

#include <math.h>

// In cvt, .ftz touches only an f32 side.
static bool flushes(const cf_form *instruction, cf_dtype dtype) {
    return cf_has(instruction, CF_M_FTZ) && (instruction->opcode != CF_OP_CVT || dtype == CF_F32);
}

// Two sources say that mul.rn.ftz.f32 judges its exact product. Nothing says so of the other forms.
static bool flushes_before_rounding(const cf_form *instruction) {
    return instruction->opcode == CF_OP_MUL && instruction->to->dtype == CF_F32 && instruction->mode == CF_NEAREST_EVEN;
}

static uint64_t round_result(const cf_form *instruction, cf_real exact) {
    const cf_dtype dtype = instruction->to->dtype;
    cf_rounding rounding = {instruction->mode, .saturate = cf_has(instruction, CF_M_SATFINITE),
                            .dropped_bits = instruction->to->dropped_bits};
    if (flushes(instruction, dtype))
        rounding.flush = flushes_before_rounding(instruction) ? CF_FLUSH_BEFORE_ROUNDING : CF_FLUSH_AFTER_ROUNDING;
    return cf_round(dtype, exact, rounding);
}

static uint64_t min_or_max(const cf_form *instruction, uint64_t a, uint64_t b) {
    const cf_dtype dtype = instruction->to->dtype;
    const cf_operator op = instruction->opcode == CF_OP_MIN ? CF_MINIMUM : CF_MAXIMUM;
    if (cf_has(instruction, CF_M_KEEP_NAN) && (cf_is_nan(dtype, a) || cf_is_nan(dtype, b))) return cf_ptx_nan(dtype);
    if (!cf_has(instruction, CF_M_XORSIGN)) return cf_apply(op, dtype, a, b);
    return cf_apply(op, dtype, cf_magnitude(dtype, a), cf_magnitude(dtype, b)) | ((a ^ b) & cf_sign_bit(dtype));
}

static uint64_t ex2(const cf_form *instruction, uint64_t a) {
    const cf_dtype dtype = instruction->to->dtype;
    if (dtype != CF_F32) { // No exact model is known: this is the nearest value, and `allowed` applies the bounds.
        const uint64_t nearest = cf_apply(CF_EXP2, dtype, a, 0);
        return cf_has(instruction, CF_M_FTZ) ? cf_flush_subnormal(dtype, nearest) : nearest;
    }
    const cf_exp2_kind kind = cf_has(instruction, CF_M_FTZ) ? CF_EXP2_NVIDIA : CF_EXP2_NVIDIA_SUBNORMAL;
    return cf_f32_bits(cf_exp2(kind, cf_f32_from_bits((uint32_t)a)));
}

static uint64_t rcp(const cf_form *instruction, uint64_t a) {
    const float x = cf_f32_from_bits((uint32_t)a);
    // An f64 quotient is never so near an f32 value or tie that it rounds differently from the exact one.
    if (!cf_has(instruction, CF_M_APPROX)) return round_result(instruction, cf_real_from_double(1 / (double)x));
    if (cf_has(instruction, CF_M_FTZ)) return cf_f32_bits(cf_nvidia_rcp(x));
    // The unit always flushes, so ptxas scales where the input or the result would be subnormal.
    float scale = 1;
    if (fabsf(x) > 0x1p126F) scale = 0.25F;
    if (fabsf(x) < 0x1p-126F) scale = 0x1p24F;
    return cf_f32_bits(cf_nvidia_rcp(x * scale) * scale);
}

static uint64_t compute(const cf_form *instruction, const uint64_t in[3]) {
    const cf_dtype dtype = instruction->from->dtype;
    const cf_rounding_mode mode = instruction->mode;
    switch (instruction->opcode) {
    case CF_OP_ADD:
        return round_result(instruction, cf_real_add(cf_decode(dtype, in[0]), cf_decode(dtype, in[1]), mode));
    case CF_OP_SUB:
        return round_result(instruction,
                            cf_real_add(cf_decode(dtype, in[0]), cf_decode(dtype, in[1] ^ cf_sign_bit(dtype)), mode));
    case CF_OP_MUL:
        return round_result(instruction, cf_real_multiply(cf_decode(dtype, in[0]), cf_decode(dtype, in[1])));
    case CF_OP_MAD:
    case CF_OP_FMA: {
        const cf_real product = cf_real_multiply(cf_decode(dtype, in[0]), cf_decode(dtype, in[1]));
        return round_result(instruction, cf_real_add(product, cf_decode(dtype, in[2]), mode));
    }
    case CF_OP_NEG: return in[0] ^ cf_sign_bit(dtype);
    case CF_OP_ABS: return cf_magnitude(dtype, in[0]);
    case CF_OP_EX2: return ex2(instruction, in[0]);
    case CF_OP_RCP: return rcp(instruction, in[0]);
    case CF_OP_CVT: return round_result(instruction, cf_decode(dtype, in[0]));
    default: return min_or_max(instruction, in[0], in[1]);
    }
}

// ptxas does this with integers: it adds half a step to a finite value, and clears the low bits. So a NaN whose
// payload lies in those bits becomes Inf.
static uint64_t tf32_ties_away(const cf_form *instruction, uint64_t a) {
    const uint64_t step = 1 << 13, infinity = cf_dtypes[CF_F32].infinity;
    const uint64_t masked = (cf_magnitude(CF_F32, a) < infinity ? a + step / 2 : a) & ~(step - 1);
    return cf_has(instruction, CF_M_SATFINITE) && cf_magnitude(CF_F32, masked) >= infinity ? masked - step : masked;
}

static uint64_t execute_element(const cf_form *instruction, uint64_t in[3]) {
    if (cf_has(instruction, CF_M_RNA)) return tf32_ties_away(instruction, in[0]);
    const cf_dtype from = instruction->from->dtype, to = instruction->to->dtype;
    // cvt.ftz.f16.f32 does not flush its input, as ptx_tests observed.
    if (flushes(instruction, from) && !(instruction->opcode == CF_OP_CVT && to == CF_F16))
        for (size_t i = 0; i < 3; i++) in[i] = cf_flush_subnormal(from, in[i]);
    // ue8m0 has no sign and no zero. As in CUDA's host code, it takes the magnitude, and at least its smallest value.
    if (to == CF_E8M0) in[0] = CF_MAX(cf_magnitude(from, in[0]), cf_from_double(from, cf_to_double(to, 0)));
    const uint64_t result = compute(instruction, in);
    if (cf_is_nan(to, result)) return cf_has(instruction, CF_M_SAT) ? 0 : cf_ptx_nan(to);
    if ((cf_has(instruction, CF_M_SAT) || cf_has(instruction, CF_M_RELU)) && result & cf_sign_bit(to)) return 0;
    return cf_has(instruction, CF_M_SAT) ? CF_MIN(result, cf_from_int64(to, 1)) : result;
}

uint64_t cf_ptx_execute(const cf_form *instruction, const uint64_t registers[3]) {
    const cf_word_type *from = instruction->from, *to = instruction->to;
    uint64_t result = 0;
    for (size_t lane = 0; lane < to->lanes; lane++) {
        uint64_t in[3] = {0};
        if (from->lanes < to->lanes)
            in[0] = registers[1 - lane]; // Packing: the first source lands in the high half.
        else
            for (size_t i = 0; i < 3; i++)
                in[i] = registers[i] >> (cf_element_bits(from) * lane) & cf_all_bits(from->dtype);
        result |= execute_element(instruction, in) << (cf_element_bits(to) * lane);
    }
    return result;
}

cf_evidence cf_ptx_evidence(const cf_target *target, const cf_form *instruction) {
    if (instruction->to->dtype == CF_E8M0) return CF_PUBLISHED;
    if (!cf_has(instruction, CF_M_APPROX))
        return cf_has(instruction, CF_M_FTZ) || cf_has(instruction, CF_M_RELU) ? CF_ASSUMED : CF_DEFINED;
    if (instruction->to->dtype != CF_F32) return CF_ASSUMED;
    // The reciprocal has been dumped on an RTX 4090 only.
    const bool dumped =
        instruction->opcode == CF_OP_EX2 ? cf_native_exp2_evidence(target) == CF_MEASURED : target->sm == 89;
    return dumped && cf_has(instruction, CF_M_FTZ) ? CF_MEASURED : CF_PUBLISHED;
}
