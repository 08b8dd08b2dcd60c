// Float arithmetic. The op alu defines most of it. The rest is here, as ptxas expands it.
#include "interp/machine/machine.h"
#include "interp/ptx/float_forms.h"

#include "interp/numbers/mufu.h"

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
    if (!statement->negates_product && !statement->negates_sum) return cf_ptx_execute(&statement->form->alu, in);
    const cf_word_type *type = statement->form->types[0];
    const uint64_t signs = cf_sign_bit(type->dtype) | UINT64_C(1) << (type->bits - 1);
    return cf_ptx_execute(&statement->form->alu, (uint64_t[]){in[0] ^ (statement->negates_product ? signs : 0), in[1],
                                                              in[2] ^ (statement->negates_sum ? signs : 0)});
}

bool cf_take_from_alu(cf_form *form, const char *mnemonic, const cf_decoder *decoder) {
    if (!cf_ptx_parse(mnemonic, &form->alu, CF_NOWHERE, &(cf_error){0})) {
        form->alu = (cf_ptx_instruction){0};
        return false;
    }
    form->define = cf_define_by_alu;
    form->evidence = cf_ptx_evidence(decoder->target, &form->alu);
    if (form->alu.opcode == CF_PTX_EX2 && dtype_of(form) != CF_F32) form->doubt = "has no exact model";
    return true;
}

static bool prepare_by_alu(cf_form *form, const cf_decoder *decoder) {
    return cf_take_from_alu(form, form->text, decoder);
}

// Early PTX left its rounding out.
static bool prepare_mad(cf_form *form, const cf_decoder *decoder) {
    const bool has_rounding = form->rounding || cf_has(form, CF_M_RN);
    return cf_take_from_alu(form, cf_format("fma%s%s", has_rounding ? "" : ".rn", form->text + 3).text, decoder);
}

static uint64_t extreme(const cf_statement *statement, const uint64_t *in) {
    const uint64_t first = cf_ptx_execute(&statement->form->alu, in);
    return statement->count == 3 ? first : cf_ptx_execute(&statement->form->alu, (uint64_t[]){first, in[2], 0});
}
static bool prepare_extreme(cf_form *form, const cf_decoder *decoder) {
    const bool is_known = prepare_by_alu(form, decoder);
    form->define = extreme;
    return is_known;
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
    return form->rounding != CF_NEAREST_EVEN && isfinite(a) && isfinite(b) && a != 0 && b != 0;
}
static uint64_t rounded(const cf_form *form, cf_real value) {
    return result(form, cf_round(dtype_of(form), value, (cf_rounding){form->rounding}));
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
    const bool is_full = cf_has(form, CF_M_FULL) || cf_is_opcode(form, "rcp");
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
           (cf_is_opcode(form, "rcp") && cf_has(form, CF_M_APPROX) && !cf_has(form, CF_M_FTZ));
}

bool cf_run_keeping_factors(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_form *form = statement->form;
    const cf_register *kept = statement->operands + statement->count - 2;
    const bool is_quotient = cf_ends_in_product(form), is_reciprocal = statement->count == 4;
    CF_EACH_LANE(lane, lanes) {
        uint64_t in[3] = {cf_value(warp, &statement->operands[1], lane), cf_value(warp, kept - 1, lane)};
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
                 y = 1 / (cf_is_opcode(s->form, "rcp") ? x : sqrt(x));
    return isnan(y) && cf_has(s->form, CF_M_FTZ) ? 0x7fffffff00000000 : result(s->form, cf_f64_bits(y)) & kept;
}

bool cf_fold_function(const cf_form *form, uint64_t bits, uint64_t *out) {
    if (!cf_is_opcode(form, "ex2 lg2 rcp rsqrt") || dtype_of(form) != CF_F32 || !cf_has(form, CF_M_APPROX))
        return false;
    const double x = source(form, bits);
    double y = 1 / (cf_is_opcode(form, "rcp") ? x : sqrt(x));
    if (cf_is_opcode(form, "ex2")) y = Sleef_exp2_u10(x);
    if (cf_is_opcode(form, "lg2")) y = Sleef_log2_u10(x);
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
    for (cf_modifier kind = CF_M_FINITE; kind <= CF_M_SUBNORMAL; kind++)
        if (cf_has(s->form, kind)) return kinds[kind - CF_M_FINITE];
    return false;
}

static bool is_modelled(cf_form *form, const cf_decoder *decoder) {
    form->evidence = CF_PUBLISHED;
    return cf_has(form, CF_M_APPROX) || cf_has(form, CF_M_FULL);
}
static bool is_not_modelled(cf_form *form, const cf_decoder *decoder) {
    form->doubt = "has no exact model";
    return cf_has(form, CF_M_APPROX);
}

#define ALL "f32 f64 f16 f16x2 bf16 bf16x2 f32x2"
#define ROUNDINGS "rn rz rp rm "
#define ARITHMETIC ROUNDINGS "ftz sat relu"

// clang-format off
const cf_opcode cf_float_opcodes[] = {
    {"add",      ALL,       ARITHMETIC,             "daa",   .prepare = prepare_by_alu},
    {"sub",      ALL,       ARITHMETIC,             "daa",   .prepare = prepare_by_alu},
    {"mul",      ALL,       ARITHMETIC,             "daa",   .prepare = prepare_by_alu},
    {"fma",      ALL,       ARITHMETIC,             "daaa",  .prepare = prepare_by_alu},
    {"mad",      "f32 f64", ARITHMETIC,             "daaa",  .prepare = prepare_mad},
    {"neg",      ALL,       "ftz",                  "da",    .prepare = prepare_by_alu},
    {"abs",      ALL,       "ftz",                  "da",    .prepare = prepare_by_alu},
    {"min",      ALL,       "ftz NaN xorsign abs",  "daaa?", .prepare = prepare_extreme},
    {"max",      ALL,       "ftz NaN xorsign abs",  "daaa?", .prepare = prepare_extreme},
    {"ex2",      ALL,       "approx ftz",           "da",    .prepare = prepare_by_alu},
    {"rcp",      "f32",     ROUNDINGS "approx ftz", "da",    .prepare = prepare_by_alu},
    {"rcp",      "f64",     ROUNDINGS,              "da",    invert_exactly},
    {"rcp",      "f64",     "approx ftz",           "da",    rough_f64, .prepare = is_not_modelled},
    {"div",      "f32 f64", ROUNDINGS "ftz",        "daa",   divide_exactly},
    {"div",      "f32",     "approx full ftz",      "daa",   divide_roughly, .prepare = is_modelled},
    {"sqrt",     "f32 f64", ROUNDINGS "ftz",        "da",    root_exactly},
    {"sqrt",     "f32",     "approx ftz",           "da",    root_exactly, .prepare = is_not_modelled},
    {"rsqrt",    "f32",     "approx ftz",           "da",    inverse_root, .prepare = is_modelled},
    {"rsqrt",    "f64",     "approx ftz",           "da",    rough_f64, .prepare = is_not_modelled},
    {"lg2",      "f32",     "approx ftz",           "da",    logarithm, .prepare = is_modelled},
    {"sin",      "f32",     "approx ftz",           "da",    sine, .prepare = is_modelled},
    {"cos",      "f32",     "approx ftz",           "da",    cosine, .prepare = is_modelled},
    {"tanh",     "f32 f16 f16x2 bf16 bf16x2", "approx", "da", hyperbolic_tangent, .prepare = is_not_modelled},
    {"copysign", "f32 f64", "",                     "daa",   copy_sign},
    {"testp",    "f32 f64", "finite infinite number notanumber normal subnormal", "pa", test_kind},
    {0},
};
// clang-format on
