// Float arithmetic. The op alu defines most of it. The rest is here, as ptxas expands it.
#include "interp/machine/machine.h"
#include "interp/ptx/float_forms.h"

#include "interp/numbers/mufu.h"
#include "interp/ptx/instructions/handlers.h"
#include "interp/units/alu/instruction.h"

#include <math.h>
#include <sleef.h>

static cf_dtype dtype_of(const cf_form *form) { return form->types[0]->dtype; }

static uint64_t flushed(const cf_form *form, uint64_t bits) {
    return cf_has(form, CF_M_FTZ) ? cf_flush_subnormal(dtype_of(form), bits) : bits;
}
static float source(const cf_form *form, uint64_t bits) { return cf_f32_from_bits((uint32_t)flushed(form, bits)); }
static uint64_t result(const cf_form *form, uint64_t bits) {
    return cf_is_nan(dtype_of(form), bits) ? cf_ptx_nan(dtype_of(form)) : flushed(form, bits);
}
static uint64_t f32_result(const cf_form *form, float value) { return result(form, cf_f32_bits(value)); }
static bool is_tiny(float x) { return fabsf(x) < 0x1p-126F; }

uint64_t cf_define_by_alu(const cf_statement *statement, const uint64_t *in) {
    if (!statement->negates_product && !statement->negates_sum) return cf_ptx_execute(statement->form, in);
    const cf_word_type *type = statement->form->types[0];
    const uint64_t signs = cf_sign_bit(type->dtype) | UINT64_C(1) << (type->bits - 1);
    return cf_ptx_execute(statement->form, (uint64_t[]){in[0] ^ (statement->negates_product ? signs : 0), in[1],
                                                        in[2] ^ (statement->negates_sum ? signs : 0)});
}

void cf_take_from_alu(cf_form *form, const cf_decoder *decoder) {
    form->define = cf_define_by_alu;
    form->evidence = cf_ptx_evidence(decoder->target, form);
    if (form->opcode == CF_OP_EX2 && dtype_of(form) != CF_F32) form->doubt = "has no exact model";
}

static bool prepare_by_alu(cf_form *form, const cf_decoder *decoder) {
    cf_take_from_alu(form, decoder);
    return true;
}

static uint64_t extreme(const cf_statement *statement, const uint64_t *in) {
    const uint64_t first = cf_ptx_execute(statement->form, in);
    return statement->count == 3 ? first : cf_ptx_execute(statement->form, (uint64_t[]){first, in[2], 0});
}
static bool prepare_extreme(cf_form *form, const cf_decoder *decoder) {
    cf_take_from_alu(form, decoder);
    form->define = extreme;
    return true;
}

// With its top bit at that place.
static cf_real normalised(cf_real value, int top) {
    const int shift = top - (63 - __builtin_clzll((uint64_t)value.significand));
    value.significand <<= shift;
    value.exponent -= shift;
    return value;
}

// The host's arithmetic settles zeros, Inf and NaN, and the rounding to nearest.
static bool needs_exact(const cf_form *form, double a, double b) {
    return form->mode != CF_NEAREST_EVEN && isfinite(a) && isfinite(b) && a != 0 && b != 0;
}
static uint64_t rounded(const cf_form *form, cf_real value) {
    return result(form, cf_round(dtype_of(form), value, (cf_rounding){form->mode}));
}

// An f64 quotient or root of f32 values is never so near an f32 tie that rounding twice matters.
static uint64_t divide_exactly(const cf_statement *statement, const uint64_t *in) {
    const cf_form *form = statement->form;
    const double a = cf_to_double(dtype_of(form), flushed(form, in[0])),
                 b = cf_to_double(dtype_of(form), flushed(form, in[1]));
    if (!needs_exact(form, a, b)) return rounded(form, cf_real_from_double(a / b));
    const cf_real top = normalised(cf_real_from_double(a), 126), bottom = normalised(cf_real_from_double(b), 52);
    return rounded(form, (cf_real){top.significand / bottom.significand | (top.significand % bottom.significand != 0),
                                   top.exponent - bottom.exponent, top.negative != bottom.negative});
}

static uint64_t invert_exactly(const cf_statement *statement, const uint64_t *in) {
    return divide_exactly(statement, (uint64_t[]){cf_from_int64(dtype_of(statement->form), 1), in[0]});
}

static uint64_t root_exactly(const cf_statement *statement, const uint64_t *in) {
    const cf_form *form = statement->form;
    const double a = cf_to_double(dtype_of(form), flushed(form, in[0]));
    if (!needs_exact(form, a, a) || a < 0) return rounded(form, cf_real_from_double(sqrt(a)));
    cf_real square = normalised(cf_real_from_double(a), 124);
    if (square.exponent % 2) square = normalised(cf_real_from_double(a), 125);
    cf_u128 root = 0;
    for (cf_u128 bit = (cf_u128)1 << 62; bit; bit >>= 1)
        if ((root | bit) * (root | bit) <= square.significand) root |= bit;
    return rounded(form, (cf_real){root << 2 | (root * root != square.significand), square.exponent / 2 - 2});
}

// The unit flushes, so ptxas scales a divisor whose reciprocal would be out of its range.
static void factors_of_quotient(const cf_form *form, float a, float b, float out[2]) {
    const bool is_full = cf_has(form, CF_M_FULL) || form->opcode == CF_OP_RCP;
    float scale = is_full && fabsf(b) > 0x1p126F ? 0.25F : 1;
    if (is_tiny(b) && !cf_has(form, CF_M_FTZ)) scale = 0x1p24F;
    out[0] = source(form, cf_f32_bits(a * scale));
    out[1] = cf_nvidia_rcp(b * scale);
}

static uint64_t divide_roughly(const cf_statement *statement, const uint64_t *in) {
    const cf_form *form = statement->form;
    float factors[2];
    factors_of_quotient(form, source(form, in[0]), source(form, in[1]), factors);
    const double product = (double)factors[0] * factors[1];
    return f32_result(form, cf_has(form, CF_M_FTZ) && fabs(product) < 0x1p-126 ? (float)(product * 0) : (float)product);
}

bool cf_ends_in_product(const cf_form *form) {
    if (!form->type_count || dtype_of(form) != CF_F32) return false;
    return form->define == divide_roughly ||
           (form->opcode == CF_OP_RCP && cf_has(form, CF_M_APPROX) && !cf_has(form, CF_M_FTZ));
}

bool cf_run_keeping_factors(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_form *form = statement->form;
    const cf_register *kept = statement->operands + statement->count - 2;
    const bool is_quotient = cf_ends_in_product(form), is_reciprocal = statement->count == 4;
    CF_EACH_LANE(lane, lanes) {
        uint64_t in[3] = {cf_lane_value(warp, &statement->operands[1], lane), cf_lane_value(warp, kept - 1, lane)};
        cf_assign(warp, statement->operands, lane, form->define(statement, in));
        if (is_quotient) {
            float factors[2];
            factors_of_quotient(form, is_reciprocal ? 1 : source(form, in[0]), source(form, in[1]), factors);
            for (size_t i = 0; i < 2; i++) in[i] = cf_f32_bits(factors[i]);
        }
        for (size_t i = 0; i < 2; i++) cf_assign(warp, &kept[i], lane, in[i]);
    }
    return true;
}

// Without .ftz, ptxas scales a subnormal input by 2^24 and corrects the result.
static uint64_t logarithm(const cf_statement *s, const uint64_t *in) {
    const float x = source(s->form, in[0]);
    return f32_result(s->form, is_tiny(x) ? cf_nvidia_lg2(x * 0x1p24F) - 24 : cf_nvidia_lg2(x));
}
static uint64_t inverse_root(const cf_statement *s, const uint64_t *in) {
    const float x = source(s->form, in[0]);
    return f32_result(s->form, is_tiny(x) ? cf_nvidia_rsqrt(x * 0x1p24F) * 0x1p12F : cf_nvidia_rsqrt(x));
}
static uint64_t sine(const cf_statement *s, const uint64_t *in) {
    return f32_result(s->form, cf_nvidia_sin(source(s->form, in[0])));
}
static uint64_t cosine(const cf_statement *s, const uint64_t *in) {
    return f32_result(s->form, cf_nvidia_cos(source(s->form, in[0])));
}

static uint64_t hyperbolic_tangent(const cf_statement *s, const uint64_t *in) {
    const cf_dtype dtype = dtype_of(s->form);
    uint64_t all = 0;
    for (unsigned shift = 0; shift < s->form->types[0]->bits; shift += (unsigned)cf_bit_width(dtype)) {
        const double x = cf_to_double(dtype, in[0] >> shift & cf_all_bits(dtype));
        all |= result(s->form, cf_from_double(dtype, Sleef_tanh_u10(x))) << shift;
    }
    return all;
}

// With .ftz, the unit takes and gives only the upper word of an f64.
static uint64_t rough_f64(const cf_statement *s, const uint64_t *in) {
    const uint64_t kept = cf_has(s->form, CF_M_FTZ) ? ~(uint64_t)UINT32_MAX : UINT64_MAX;
    const double x = cf_f64_from_bits(flushed(s->form, in[0]) & kept),
                 y = 1 / (s->form->opcode == CF_OP_RCP ? x : sqrt(x));
    return isnan(y) && cf_has(s->form, CF_M_FTZ) ? 0x7fffffff00000000 : result(s->form, cf_f64_bits(y)) & kept;
}

bool cf_fold_function(const cf_form *form, uint64_t bits, uint64_t *out) {
    const bool folds = form->opcode == CF_OP_EX2 || form->opcode == CF_OP_LG2 || form->opcode == CF_OP_RCP ||
                       form->opcode == CF_OP_RSQRT;
    if (!folds || dtype_of(form) != CF_F32 || !cf_has(form, CF_M_APPROX)) return false;
    const double x = source(form, bits);
    double y = 1 / (form->opcode == CF_OP_RCP ? x : sqrt(x));
    if (form->opcode == CF_OP_EX2) y = Sleef_exp2_u10(x);
    if (form->opcode == CF_OP_LG2) y = Sleef_log2_u10(x);
    *out = f32_result(form, (float)y);
    return true;
}

static uint64_t copy_sign(const cf_statement *s, const uint64_t *in) {
    return (in[0] & cf_sign_bit(dtype_of(s->form))) | cf_magnitude(dtype_of(s->form), in[1]);
}

// PTX counts zero as normal.
static uint64_t test_kind(const cf_statement *s, const uint64_t *in) {
    const cf_dtype dtype = dtype_of(s->form);
    const double x = cf_to_double(dtype, in[0]);
    const bool is_subnormal = cf_flush_subnormal(dtype, in[0]) != in[0];
    const bool kinds[] = {isfinite(x), isinf(x), !isnan(x), isnan(x), isfinite(x) && !is_subnormal, is_subnormal};
    return kinds[s->form->test - CF_M_FINITE];
}

static bool is_modelled(cf_form *form, const cf_decoder *decoder) {
    form->evidence = CF_PUBLISHED;
    return true;
}
static bool is_not_modelled(cf_form *form, const cf_decoder *decoder) {
    form->doubt = "has no exact model";
    return true;
}

static bool prepare_reciprocal(cf_form *form, const cf_decoder *decoder) {
    if (form->is_of_alu) return prepare_by_alu(form, decoder);
    form->define = form->accuracy ? rough_f64 : invert_exactly;
    return !form->accuracy || is_not_modelled(form, decoder);
}

static bool prepare_division(cf_form *form, const cf_decoder *decoder) {
    form->define = form->accuracy ? divide_roughly : divide_exactly;
    return !form->accuracy || is_modelled(form, decoder);
}

static bool prepare_root(cf_form *form, const cf_decoder *decoder) {
    return !form->accuracy || is_not_modelled(form, decoder);
}

static bool prepare_inverse_root(cf_form *form, const cf_decoder *decoder) {
    form->define = dtype_of(form) == CF_F32 ? inverse_root : rough_f64;
    return dtype_of(form) == CF_F32 ? is_modelled(form, decoder) : is_not_modelled(form, decoder);
}

// clang-format off
const cf_binding cf_float_bindings[] = {
    {CF_OP_ADD, .prepare = prepare_by_alu},
    {CF_OP_SUB, .prepare = prepare_by_alu},
    {CF_OP_MUL, .prepare = prepare_by_alu},
    {CF_OP_FMA, .prepare = prepare_by_alu},
    {CF_OP_MAD, .prepare = prepare_by_alu},
    {CF_OP_NEG, .prepare = prepare_by_alu},
    {CF_OP_ABS, .prepare = prepare_by_alu},
    {CF_OP_EX2, .prepare = prepare_by_alu},
    {CF_OP_MIN, .prepare = prepare_extreme},
    {CF_OP_MAX, .prepare = prepare_extreme},
    {CF_OP_RCP, .prepare = prepare_reciprocal},
    {CF_OP_DIV, .prepare = prepare_division},
    {CF_OP_SQRT, root_exactly, .prepare = prepare_root},
    {CF_OP_RSQRT, .prepare = prepare_inverse_root},
    {CF_OP_LG2, logarithm, .prepare = is_modelled},
    {CF_OP_SIN, sine, .prepare = is_modelled},
    {CF_OP_COS, cosine, .prepare = is_modelled},
    {CF_OP_TANH, hyperbolic_tangent, .prepare = is_not_modelled},
    {CF_OP_COPYSIGN, copy_sign},
    {CF_OP_TESTP, test_kind},
    {0},
};
// clang-format on
