#include "interp/units/alu/approximate.h"

#include "interp/numbers/mufu.h"
#include "interp/units/alu/instruction.h"

#include <math.h>
#include <sleef.h>

static bool is_tiny(float x) { return fabsf(x) < 0x1p-126F; }
static float flushed(float x) { return is_tiny(x) ? copysignf(0, x) : x; }
static float source(const cf_form *instruction, uint64_t bits) {
    const float x = cf_f32_from_bits((uint32_t)bits);
    return cf_has(instruction, CF_M_FTZ) ? flushed(x) : x;
}

static float by_unit(cf_opcode function, float x) {
    switch (function) {
    case CF_OP_EX2: return cf_nvidia_ex2(x);
    case CF_OP_LG2: return cf_nvidia_lg2(x);
    case CF_OP_SQRT: return cf_nvidia_sqrt(x);
    case CF_OP_RSQRT: return cf_nvidia_rsqrt(x);
    case CF_OP_SIN: return cf_nvidia_sin(x);
    case CF_OP_COS: return cf_nvidia_cos(x);
    case CF_OP_TANH: return cf_nvidia_tanh(x);
    default: return cf_nvidia_rcp(x);
    }
}

static double accurately(cf_opcode function, double x) {
    switch (function) {
    case CF_OP_EX2: return Sleef_exp2_u10(x);
    case CF_OP_LG2: return Sleef_log2_u10(x);
    case CF_OP_SQRT: return sqrt(x);
    case CF_OP_RSQRT: return 1 / sqrt(x);
    case CF_OP_SIN: return Sleef_sin_u10(x);
    case CF_OP_COS: return Sleef_cos_u10(x);
    default: return 1 / x;
    }
}

// ptxas flushes as the unit does, and leaves tanh to the unit.
static float evaluate(cf_opcode function, float x, cf_evaluator evaluator) {
    if (evaluator == CF_BY_UNIT || function == CF_OP_TANH) return by_unit(function, x);
    return flushed((float)accurately(function, flushed(x)));
}

bool cf_ends_in_product(const cf_form *instruction) {
    if (!instruction->accuracy || instruction->to->dtype != CF_F32) return false;
    return instruction->opcode == CF_OP_DIV || (instruction->opcode == CF_OP_RCP && !cf_has(instruction, CF_M_FTZ));
}

// The unit flushes, so ptxas scales a divisor whose reciprocal would be out of its range.
void cf_find_factors(const cf_form *instruction, uint64_t a, uint64_t b, cf_evaluator evaluator, float out[2]) {
    const bool is_reciprocal = instruction->opcode == CF_OP_RCP;
    const float dividend = is_reciprocal ? 1 : source(instruction, a);
    const float divisor = source(instruction, is_reciprocal ? a : b);
    float scale = 1;
    if (fabsf(divisor) > 0x1p126F && (is_reciprocal || instruction->accuracy == CF_M_FULL)) scale = 0.25F;
    if (is_tiny(divisor) && !cf_has(instruction, CF_M_FTZ)) scale = 0x1p24F;
    out[0] = dividend * scale;
    if (cf_has(instruction, CF_M_FTZ))
        out[0] = cf_f32_from_bits((uint32_t)cf_scaled_product(instruction, dividend, scale, 1));
    out[1] = evaluate(CF_OP_RCP, divisor * scale, evaluator);
}

// f64 holds the product of two f32 exactly.
uint64_t cf_scaled_product(const cf_form *instruction, float a, float b, float scale) {
    const bool flushes = cf_has(instruction, CF_M_FTZ);
    const double exact = flushes ? (double)flushed(a) * flushed(b) * scale : (double)a * b * scale;
    if (cf_has(instruction, CF_M_SAT) && !(exact > 0 && exact < 1)) return cf_f32_bits(exact >= 1 ? 1 : 0);
    if (isnan(exact)) return cf_ptx_nan(CF_F32);
    // Twice the product has all 24 bits wherever it matters for CF_FLUSH_UNBOUNDED.
    return cf_f32_bits(flushes && fabsf((float)(2 * exact)) < 0x1p-125F ? (float)(exact * 0) : (float)exact);
}

// Without .ftz, ptxas moves a subnormal input or result into the unit's range, and corrects the result.
static float with_subnormals(cf_opcode function, float x, cf_evaluator evaluator) {
    if (function == CF_OP_EX2 && x < -126) {
        const float root = evaluate(function, x / 2, evaluator);
        return root * root;
    }
    if (!is_tiny(x)) return evaluate(function, x, evaluator);
    switch (function) {
    case CF_OP_LG2: return evaluate(function, x * 0x1p24F, evaluator) - 24;
    case CF_OP_SQRT: return evaluate(function, x * 0x1p24F, evaluator) * 0x1p-12F;
    case CF_OP_RSQRT: return evaluate(function, x * 0x1p24F, evaluator) * 0x1p12F;
    default: return evaluate(function, x, evaluator);
    }
}

static uint64_t in_f32(const cf_form *instruction, uint64_t a, uint64_t b, cf_evaluator evaluator) {
    if (cf_ends_in_product(instruction)) {
        float factors[2];
        cf_find_factors(instruction, a, b, evaluator, factors);
        return cf_scaled_product(instruction, factors[0], factors[1], 1);
    }
    const float x = source(instruction, a);
    const float y = cf_has(instruction, CF_M_FTZ) ? evaluate(instruction->opcode, x, evaluator)
                                                  : with_subnormals(instruction->opcode, x, evaluator);
    return isnan(y) ? cf_ptx_nan(CF_F32) : cf_f32_bits(y);
}

// The unit works in f32, and cuts its result toward zero. Yet f16 overflows to Inf.
static uint64_t in_16_bits(cf_opcode function, cf_dtype dtype, uint64_t a) {
    const float y = by_unit(function, (float)cf_to_double(dtype, a));
    if (isnan(y)) return cf_ptx_nan(dtype);
    if (dtype == CF_F16 && y >= 0x1p16F) return cf_dtypes[CF_F16].infinity;
    return cf_round(dtype, cf_real_from_double(y), (cf_rounding){CF_TOWARD_ZERO});
}

static double upper_word(double x) { return cf_f64_from_bits(cf_f64_bits(x) >> 32 << 32); }
static double flushed_f64(double x) { return fabs(x) < 0x1p-1022 ? copysign(0, x) : x; }

// The unit reads and writes only the upper word of an f64. Its 20 fraction bits go through the table for f32.
static double on_upper_word(cf_opcode function, double whole) {
    const double x = flushed_f64(upper_word(whole));
    int exponent = 0;
    if (isnormal(x)) exponent = ilogb(x) & ~1; // Even, so that a root can halve it.
    const double y = by_unit(function, (float)ldexp(x, -exponent));
    if (isnan(y)) return cf_f64_from_bits(UINT64_C(0x7fffffff00000000));
    return flushed_f64(ldexp(upper_word(y), function == CF_OP_RCP ? -exponent : -exponent / 2));
}

// ptxas refines the unit's y by the series y * (1 + e / 2 + 3 e^2 / 8), where e is 1 - x * y^2.
static double refined_inverse_root(double x) {
    const double y = on_upper_word(CF_OP_RSQRT, x), e = fma(x, -(y * y), 1);
    return fma(fma(e, 0.375, 0.5), y * e, y);
}

static uint64_t in_f64(const cf_form *instruction, uint64_t a) {
    const double x = cf_f64_from_bits(a);
    if (cf_has(instruction, CF_M_FTZ)) return cf_f64_bits(on_upper_word(instruction->opcode, x));
    if (isnan(x)) return cf_quieted_f64(a);
    if (x < 0) return cf_ptx_nan(CF_F64);
    if (x == 0 || isinf(x)) return cf_f64_bits(1 / x);
    return cf_f64_bits(isnormal(x) ? refined_inverse_root(x) : refined_inverse_root(x * 0x1p54) * 0x1p27);
}

uint64_t cf_approximate(const cf_form *instruction, uint64_t a, uint64_t b, cf_evaluator evaluator) {
    const cf_dtype dtype = instruction->to->dtype;
    if (dtype == CF_F32) return in_f32(instruction, a, b, evaluator);
    return dtype == CF_F64 ? in_f64(instruction, a) : in_16_bits(instruction->opcode, dtype, a);
}
