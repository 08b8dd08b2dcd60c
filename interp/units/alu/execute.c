// The definition of each PTX instruction.
#include "interp/attributes/expression.h"
#include "interp/units/alu/approximate.h"
#include "interp/units/alu/instruction.h"

#include <math.h>

// In cvt, .ftz touches only an f32 side.
static bool flushes(const cf_form *instruction, cf_dtype dtype) {
    return cf_has(instruction, CF_M_FTZ) && (instruction->opcode != CF_OP_CVT || dtype == CF_F32);
}

static uint64_t round_result(const cf_form *instruction, cf_real exact) {
    const cf_dtype dtype = instruction->to->dtype;
    cf_rounding rounding = {instruction->mode, .saturate = cf_has(instruction, CF_M_SATFINITE),
                            .dropped_bits = instruction->to->dropped_bits};
    if (flushes(instruction, dtype)) rounding.flush = CF_FLUSH_UNBOUNDED;
    return cf_round(dtype, exact, rounding);
}

static uint64_t min_or_max(const cf_form *instruction, uint64_t a, uint64_t b) {
    const cf_dtype dtype = instruction->to->dtype;
    const cf_operator op = instruction->opcode == CF_OP_MIN ? CF_MINIMUM : CF_MAXIMUM;
    if (cf_has(instruction, CF_M_KEEP_NAN) && (cf_is_nan(dtype, a) || cf_is_nan(dtype, b))) return cf_ptx_nan(dtype);
    if (!cf_has(instruction, CF_M_XORSIGN)) return cf_apply(op, dtype, a, b);
    return cf_apply(op, dtype, cf_magnitude(dtype, a), cf_magnitude(dtype, b)) | ((a ^ b) & cf_sign_bit(dtype));
}

// With its top bit at that place.
static cf_real normalised(double number, int top) {
    cf_real value = cf_real_from_double(number);
    const int shift = top - (63 - __builtin_clzll((uint64_t)value.significand));
    value.significand <<= shift;
    value.exponent -= shift;
    return value;
}

// The host's f64 arithmetic settles zeros, Inf and NaN, and the rounding to nearest. An f64 quotient or root of f32
// values is never so near an f32 tie that rounding twice matters.
static bool host_suffices(cf_rounding_mode mode, double a, double b) {
    return mode == CF_NEAREST_EVEN || !isfinite(a) || !isfinite(b) || a == 0 || b == 0;
}

static cf_real quotient(double a, double b, cf_rounding_mode mode) {
    if (host_suffices(mode, a, b)) return cf_real_from_double(a / b);
    const cf_real top = normalised(a, 126), bottom = normalised(b, 52);
    const bool is_inexact = top.significand % bottom.significand != 0;
    return (cf_real){.significand = top.significand / bottom.significand | is_inexact,
                     .exponent = top.exponent - bottom.exponent,
                     .negative = top.negative != bottom.negative};
}

static cf_real square_root(double a, cf_rounding_mode mode) {
    if (host_suffices(mode, a, a) || a < 0) return cf_real_from_double(sqrt(a));
    cf_real square = normalised(a, 124);
    if (square.exponent % 2) square = normalised(a, 125);
    cf_u128 root = 0;
    for (cf_u128 bit = (cf_u128)1 << 62; bit; bit >>= 1)
        if ((root | bit) * (root | bit) <= square.significand) root |= bit;
    const bool is_inexact = root * root != square.significand;
    return (cf_real){.significand = root << 2 | is_inexact, .exponent = square.exponent / 2 - 2};
}

// cvt.rni and its kin round to an integer first.
static cf_real converted(const cf_form *instruction, uint64_t a) {
    const cf_dtype dtype = instruction->from->dtype;
    switch (instruction->rounding) {
    case CF_M_RNI: return cf_real_from_double(nearbyint(cf_to_double(dtype, a)));
    case CF_M_RZI: return cf_real_from_double(trunc(cf_to_double(dtype, a)));
    case CF_M_RPI: return cf_real_from_double(ceil(cf_to_double(dtype, a)));
    case CF_M_RMI: return cf_real_from_double(floor(cf_to_double(dtype, a)));
    default: return cf_decode(dtype, a);
    }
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
    case CF_OP_DIV:
        return round_result(instruction, quotient(cf_to_double(dtype, in[0]), cf_to_double(dtype, in[1]), mode));
    case CF_OP_RCP: return round_result(instruction, quotient(1, cf_to_double(dtype, in[0]), mode));
    case CF_OP_SQRT: return round_result(instruction, square_root(cf_to_double(dtype, in[0]), mode));
    case CF_OP_CVT: return round_result(instruction, converted(instruction, in[0]));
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

// A NaN keeps its sign and the top bits of its payload, and becomes quiet.
static uint64_t convert_nan(cf_dtype from, cf_dtype to, uint64_t nan) {
    const uint64_t fraction = nan << (64 - cf_dtypes[from].fraction_bits) | UINT64_C(1) << 63;
    const uint64_t sign = nan & cf_sign_bit(from) ? cf_sign_bit(to) : 0;
    return sign | cf_dtypes[to].infinity | fraction >> (64 - cf_dtypes[to].fraction_bits);
}

// Only the f64 unit passes an operand's NaN on.
static uint64_t nan_result(const cf_form *instruction, const uint64_t in[3]) {
    const cf_dtype from = instruction->from->dtype, to = instruction->to->dtype;
    if (from != CF_F64 && to != CF_F64) return cf_ptx_nan(to);
    // ptxas flushes an f32 by multiplying it by 1, which makes a NaN canonical.
    if (flushes(instruction, from)) return convert_nan(from, to, cf_ptx_nan(from));
    for (size_t i = 0; i < cf_ptx_source_count(instruction); i++)
        if (cf_is_nan(from, in[i])) return convert_nan(from, to, in[i]);
    return cf_ptx_nan(to);
}

// ptxas makes a copy or a shift of these conversions, so a NaN keeps all its bits.
static bool only_moves_bits(const cf_form *instruction) {
    const cf_dtype from = instruction->from->dtype, to = instruction->to->dtype;
    if (instruction->opcode != CF_OP_CVT || instruction->rounding) return false;
    if (cf_has(instruction, CF_M_FTZ) || cf_has(instruction, CF_M_SAT)) return false;
    return (to == CF_F64 && from == CF_F64) || (to == CF_F32 && (from == CF_F32 || from == CF_BF16));
}

static uint64_t execute_element(const cf_form *instruction, uint64_t in[3]) {
    if (instruction->accuracy) return cf_approximate(instruction, in[0], in[1], CF_BY_UNIT);
    if (only_moves_bits(instruction)) return in[0] << (instruction->to->bits - instruction->from->bits);
    if (cf_has(instruction, CF_M_RNA)) return tf32_ties_away(instruction, in[0]);
    const cf_dtype from = instruction->from->dtype, to = instruction->to->dtype;
    // cvt.ftz.f16.f32 does not flush its input, as ptx_tests observed.
    if (flushes(instruction, from) && !(instruction->opcode == CF_OP_CVT && to == CF_F16))
        for (size_t i = 0; i < 3; i++) in[i] = cf_flush_subnormal(from, in[i]);
    // ue8m0 has no sign and no zero. As in CUDA's host code, it takes the magnitude, and at least its smallest value.
    if (to == CF_E8M0) in[0] = CF_MAX(cf_magnitude(from, in[0]), cf_from_double(from, cf_to_double(to, 0)));
    const uint64_t result = compute(instruction, in);
    if (cf_is_nan(to, result)) return cf_has(instruction, CF_M_SAT) ? 0 : nan_result(instruction, in);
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
