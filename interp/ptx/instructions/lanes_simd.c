// The commonest instructions, for a whole warp at once. The compiler vectorises each loop over the lanes.
#include "interp/numbers/exp2.h"
#include "interp/ptx/instructions/lanes.h"

// Orders floats as signed integers, with -0 below +0.
CF_INLINE s32 rank(u32 x) { return (s32)(x ^ (u32)((s32)x >> 31) >> 1); }
CF_INLINE u32 choose(u32 a, u32 b, bool prefers_a) {
    const bool a_is_nan = is_nan(a), b_is_nan = is_nan(b);
    return canonical((b_is_nan | (!a_is_nan & prefers_a)) ? a : b);
}
CF_INLINE u32 maximum(u32 a, u32 b) { return choose(a, b, rank(a) > rank(b)); }
CF_INLINE u32 minimum(u32 a, u32 b) { return choose(a, b, rank(a) < rank(b)); }

#define RELATION(a, b) (((a) < (b)) * CF_IS_LESS | ((a) == (b)) * CF_IS_EQUAL | ((a) > (b)) * CF_IS_GREATER)
CF_INLINE unsigned float_relation(u32 a, u32 b) {
    return isunordered(real(a), real(b)) ? CF_IS_UNORDERED : RELATION(real(a), real(b));
}

CF_INLINE bool either_is_nan(u32 a, u32 b) { return is_nan(CF_MAX(a & MAGNITUDE, b & MAGNITUDE)); }

// As patterns, NaNs and all that is negative lie above Inf.
CF_INLINE u32 saturated(u32 x) { return x > INFINITY_BITS ? 0 : CF_MIN(x, cf_f32_bits(1)); }

// Toward zero, with 0 for NaN, and the nearest end of the range for what lies beyond.
CF_INLINE u32 integer_of(f32 x) {
    const u32 bits = cf_f32_bits(x), limit = cf_f32_bits(0x1p31F);
    const bool fits = (bits & MAGNITUDE) < limit;
    const u32 whole = (u32)(s32)real(fits ? bits : 0), end = (u32)INT32_MAX + (bits >> 31);
    return fits || is_nan(bits) ? whole : end;
}

CF_INLINE u32 picked_byte(u32 a, u32 b, u32 digit) {
    const u32 byte = (digit & 4 ? b : a) >> 8 * (digit & 3) & 0xff;
    return digit & 8 ? (byte >> 7) * 0xff : byte;
}

CF_INLINE u32 signed_quotient(u32 a, u32 b) {
    return b == UINT32_MAX ? -a : (u32)(s32)((double)(s32)a / (b + 1 > 1 ? (s32)b : 1));
}

CF_INLINE u32 field(u32 a, u32 place, u32 length) {
    return place < 32 ? a >> (place & 31) & (length < 32 ? (1U << (length & 31)) - 1 : ~0U) : 0;
}

ON_32(copy_32, a)
ON_32(add_32, a + b)
ON_32(subtract_32, a - b)
ON_32(multiply_32, a *b)
ON_32(multiply_add_32, a *b + c)
ON_32(and_32, a &b)
ON_32(or_32, a | b)
ON_32(xor_32, a ^ b)
ON_32(not_predicate, a ^ 1)
ON_32(shift_left_32, b < 32 ? a << (b & 31) : 0)
ON_32(shift_right_32, b < 32 ? a >> (b & 31) : 0)
ON_32(shift_signed_32, (s32)a >> CF_MIN(b, 31U))
ON_32(extract_32, field(a, b & 0xff, c & 0xff))
ON_32(permute, picked_byte(a, b, c) | picked_byte(a, b, c >> 4) << 8 | picked_byte(a, b, c >> 8) << 16 |
                   picked_byte(a, b, c >> 12) << 24)
ON_32(minimum_signed, CF_MIN((s32)a, (s32)b))
ON_32(maximum_signed, CF_MAX((s32)a, (s32)b))
ON_32(select_32, c ? a : b)
ON_32(low_half, a & 0xffff)
ON_32(compare_unsigned_32, (RELATION(a, b) & accepted) != 0)
ON_32(compare_signed_32, (RELATION((s32)a, (s32)b) & accepted) != 0)
ON_32(minimum_unsigned, CF_MIN(a, b))
ON_32(maximum_unsigned, CF_MAX(a, b))
ON_32(negate_32, -a)
ON_32(invert_32, ~a)
ON_32(multiply_unsigned_high, (u64)a *b >> 32)
ON_32(multiply_signed_high, (u64)((s64)(s32)a *(s32)b) >> 32)
ON_32(compare_signed_16, (RELATION((int16_t)a, (int16_t)b) & accepted) != 0)
ON_32(add_16, (a + b) & 0xffff)
ON_32(subtract_16, (a - b) & 0xffff)
ON_32(multiply_16, a *b & 0xffff)
ON_32(shift_left_16, b < 16 ? a << (b & 15) & 0xffff : 0)
ON_32(extend_signed_16, (int16_t)a)
// f64 holds both operands, and rounds no quotient across an integer.
ON_32(divide_unsigned, b ? (u32)((double)a / (b | !b)) : UINT32_MAX)
ON_32(remainder_unsigned, b ? a - (u32)((double)a / (b | !b)) * b : UINT32_MAX)
ON_32(divide_signed, b ? signed_quotient(a, b) : UINT32_MAX)
ON_32(remainder_signed, b ? a - signed_quotient(a, b) * b : UINT32_MAX)
ON_64(copy_64, a)
ON_64(add_64, a + b)
ON_64(subtract_64, a - b)
ON_64(multiply_64, a *b)
ON_64(multiply_add_64, a *b + c)
ON_64(and_64, a &b)
ON_64(or_64, a | b)
ON_64(xor_64, a ^ b)
ON_64(negate_64, -a)
ON_64(minimum_signed_64, CF_MIN((s64)a, (s64)b))
ON_64(maximum_signed_64, CF_MAX((s64)a, (s64)b))
LANEWISE(select_64, u64, u64, u32, c ? a : b)
LANEWISE(narrow, u32, u64, u32, a)
LANEWISE(widen_unsigned, u64, u32, u32, a)
LANEWISE(widen_signed, u64, s32, u32, (s64)a)
LANEWISE(multiply_unsigned_wide, u64, u32, u32, (u64)a *b)
LANEWISE(multiply_signed_wide, u64, s32, u32, (s64)a *b)
LANEWISE(multiply_add_unsigned_wide, u64, u32, u64, (u64)a *b + c)
LANEWISE(multiply_add_signed_wide, u64, s32, u64, (u64)((s64)a *b) + c)
LANEWISE(compare_unsigned_64, u32, u64, u32, (RELATION(a, b) & accepted) != 0)
LANEWISE(compare_signed_64, u32, s64, u32, (RELATION(a, b) & accepted) != 0)

ON_32(add_floats, kept(real(a) + real(b)))
ON_32(subtract_floats, kept(real(a) - real(b)))
ON_32(multiply_floats, kept(real(a) * real(b)))
ON_32(fuse_floats, kept(fmaf(real(a ^ product_sign), real(b), real(c ^ sum_sign))))
ON_32(add_flushing, flushed(normal(a) + normal(b)))
ON_32(subtract_flushing, flushed(normal(a) - normal(b)))
ON_32(multiply_flushing, flushed_product(normal(a), normal(b)))
ON_32(fuse_flushing, flushed_fma(normal(a ^ product_sign), normal(b), normal(c ^ sum_sign)))
ON_32(divide_floats, kept(real(a) / real(b)))
ON_32(invert_floats, kept(1 / real(a)))
ON_32(root_of_floats, kept(sqrtf(real(a))))
ON_32(negate_floats, canonical(a ^ ~(u32)MAGNITUDE))
ON_32(maximum_floats, maximum(a, b))
ON_32(minimum_floats, minimum(a, b))
ON_32(maximum_flushing, maximum(flush(a), flush(b)))
ON_32(compare_floats, (float_relation(a, b) & accepted) != 0)
ON_32(compare_flushing, (float_relation(flush(a), flush(b)) & accepted) != 0)
ON_32(minimum_flushing, minimum(flush(a), flush(b)))
ON_32(maximum_keeping_nan, either_is_nan(a, b) ? MAGNITUDE : maximum(a, b))
ON_32(minimum_keeping_nan, either_is_nan(a, b) ? MAGNITUDE : minimum(a, b))
ON_32(negate_flushing, canonical(flush(a) ^ ~(u32)MAGNITUDE))
ON_32(magnitude_of_floats, canonical(a &MAGNITUDE))
ON_32(magnitude_flushing, canonical(flush(a) & MAGNITUDE))
ON_32(copy_sign, (a & ~(u32)MAGNITUDE) | (b & MAGNITUDE))
ON_32(saturate_floats, saturated(a))
ON_32(saturate_flushing, saturated(flush(a)))
ON_32(nearest_whole, kept(nearbyintf(real(a))))
ON_32(truncated_integer, integer_of(real(a)))
ON_32(nearest_integer, integer_of(nearbyintf(real(a))))
ON_32(float_of_unsigned, cf_f32_bits((f32)a))
ON_32(float_of_signed, cf_f32_bits((f32)(s32)a))
ON_32(float_of_bf16, a << 16)
ON_32(bf16_of_float, to_bf16(a))
ON_32(bf16_pair, to_bf16(a) << 16 | to_bf16(b))

// The same on both halves of an f32x2.
#define ON_PAIRS(name, expression)                                                                                     \
    CF_INLINE u64 name##_half(u32 a, u32 b, u32 c, u32 product_sign, u32 sum_sign) { return expression; }              \
    ON_64(name, name##_half((u32)a, (u32)b, (u32)c, product_sign, sum_sign) |                                          \
                    name##_half((u32)(a >> 32), (u32)(b >> 32), (u32)(c >> 32), product_sign, sum_sign) << 32)
ON_PAIRS(add_pairs, kept(real(a) + real(b)))
ON_PAIRS(subtract_pairs, kept(real(a) - real(b)))
ON_PAIRS(multiply_pairs, kept(real(a) * real(b)))
ON_PAIRS(fuse_pairs, kept(fmaf(real(a ^ product_sign), real(b), real(c ^ sum_sign))))

ON_32(join_halves, a | b << 16)
LANEWISE(join_words, u64, u32, u32, a | (u64)b << 32)

#define SPLIT(name, type, bits)                                                                                        \
    static bool name(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {                                   \
        const type *whole = ROW(type, 2U);                                                                             \
        u32 low[CF_LANES], high[CF_LANES];                                                                             \
        EACH(i) low[i] = (u32)(whole[i] << (bits) >> (bits)), high[i] = (u32)(whole[i] >> (bits));                     \
        store_u32(ROW(u32, 0U), low, lanes);                                                                           \
        store_u32(ROW(u32, 1U), high, lanes);                                                                          \
        return true;                                                                                                   \
    }
SPLIT(split_into_halves, u32, 16)
SPLIT(split_into_words, u64, 32)

#define SHIFT_64(name, expression)                                                                                     \
    static bool name(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {                                   \
        const u64 *a = ROW(u64, 1U);                                                                                   \
        const u32 *b = ROW(u32, 2U);                                                                                   \
        u64 results[CF_LANES];                                                                                         \
        EACH(i) results[i] = (u64)(expression);                                                                        \
        store_u64(ROW(u64, 0U), results, lanes);                                                                       \
        return true;                                                                                                   \
    }
SHIFT_64(shift_left_64, b[i] < 64 ? a[i] << (b[i] & 63) : 0)
SHIFT_64(shift_right_64, b[i] < 64 ? a[i] >> (b[i] & 63) : 0)
SHIFT_64(shift_signed_64, (s64)a[i] >> CF_MIN(b[i], 63U))

static bool power_of_two(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    f32 values[CF_LANES];
    u32 results[CF_LANES];
    memcpy(values, ROW(u32, 1U), sizeof values);
    CF_OF_THIS_ISA(cf_exp2)
    (cf_has(statement->form, CF_M_FTZ) ? CF_EXP2_NVIDIA : CF_EXP2_NVIDIA_SUBNORMAL, values, CF_LANES);
    EACH(i) results[i] = kept(values[i]);
    store_u32(ROW(u32, 0U), results, lanes);
    return true;
}

// With two sources, the first goes into the upper half.
static bool f16_of_floats(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    u32 results[CF_LANES] = {0};
    for (uint32_t source = 1; source < statement->count; source++) {
        uint16_t halves[CF_LANES];
        for (size_t i = 0; i < CF_LANES; i += LANES)
            v_store_float(CF_F16, halves + i, *(const vf32 *)(ROW(f32, source) + i), 0x7fff);
        EACH(i) results[i] = results[i] << 16 | halves[i];
    }
    store_u32(ROW(u32, 0U), results, lanes);
    return true;
}

static bool float_of_f16(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    u32 results[CF_LANES];
    for (size_t i = 0; i < CF_LANES; i += LANES)
        *(vf32 *)(results + i) = v_widen_f16(*(const vu32 *)(ROW(u32, 1U) + i));
    EACH(i) results[i] = canonical(results[i]);
    store_u32(ROW(u32, 0U), results, lanes);
    return true;
}

#define ORDER ".eq|ne|lt|le|gt|ge"
#define UNSIGNED ORDER "|lo|ls|hi|hs"
#define OF_FLOATS ORDER "|equ|neu|ltu|leu|gtu|geu|num|nan"

// clang-format off
const cf_fast_path CF_OF_THIS_ISA(cf_fast_paths)[] = {
    {CF_OP_MOV,  "",               ".b32|u32|s32|f32",              "nn",   copy_32},
    {CF_OP_MOV,  "",               ".b32|u32|s32|f32",              "nhh",  join_halves},
    {CF_OP_MOV,  "",               ".b32|u32|s32|f32",              "hhn",  split_into_halves},
    {CF_OP_MOV,  "",               ".b64|u64|s64|f64",              "ww",   copy_64},
    {CF_OP_MOV,  "",               ".b64|u64|s64|f64",              "wvv",  join_words},
    {CF_OP_MOV,  "",               ".b64|u64|s64|f64",              "vvw",  split_into_words},
    {CF_OP_MOV,  "",               ".b16|u16|s16|pred",             "nn",   copy_32},
    {CF_OP_CVT,  "",               ".u32.u16",                      "nn",   copy_32},
    {CF_OP_CVTA, "{.to}.global",   ".u64",                          "ww",   copy_64},
    {CF_OP_ADD,  "",               ".s32|u32",                      "nnn",  add_32},
    {CF_OP_SUB,  "",               ".s32|u32",                      "nnn",  subtract_32},
    {CF_OP_MUL,  ".lo",            ".s32|u32",                      "nnn",  multiply_32},
    {CF_OP_MAD,  ".lo",            ".s32|u32",                      "nnnn", multiply_add_32},
    {CF_OP_AND,  "",               ".b32|b16|pred",                 "nnn",  and_32},
    {CF_OP_OR,   "",               ".b32|b16|pred",                 "nnn",  or_32},
    {CF_OP_XOR,  "",               ".b32|b16|pred",                 "nnn",  xor_32},
    {CF_OP_NOT,  "",               ".pred",                         "nn",   not_predicate},
    {CF_OP_SHL,  "",               ".b32",                          "nnn",  shift_left_32},
    {CF_OP_SHR,  "",               ".b32|u32",                      "nnn",  shift_right_32},
    {CF_OP_SHR,  "",               ".s32",                          "nnn",  shift_signed_32},
    {CF_OP_BFE,  "",               ".u32",                          "nnnn", extract_32},
    {CF_OP_PRMT, "",               ".b32",                          "nnnn", permute},
    {CF_OP_MIN,  "",               ".s32",                          "nnn",  minimum_signed},
    {CF_OP_MAX,  "",               ".s32",                          "nnn",  maximum_signed},
    {CF_OP_SELP, "",               ".b32|u32|s32|f32|b16|u16|s16",  "nnnn", select_32},
    {CF_OP_CVT,  "",               ".u16.u32",                      "nn",   low_half},
    {CF_OP_SETP, UNSIGNED,         ".b32|u32|b16|u16",              "nnn",  compare_unsigned_32},
    {CF_OP_SETP, ORDER,            ".s32",                          "nnn",  compare_signed_32},
    {CF_OP_ADD,  "",               ".s64|u64",                      "www",  add_64},
    {CF_OP_SUB,  "",               ".s64|u64",                      "www",  subtract_64},
    {CF_OP_MUL,  ".lo",            ".s64|u64",                      "www",  multiply_64},
    {CF_OP_MAD,  ".lo",            ".s64|u64",                      "wwww", multiply_add_64},
    {CF_OP_AND,  "",               ".b64",                          "www",  and_64},
    {CF_OP_OR,   "",               ".b64",                          "www",  or_64},
    {CF_OP_XOR,  "",               ".b64",                          "www",  xor_64},
    {CF_OP_SHL,  "",               ".b64",                          "wwn",  shift_left_64},
    {CF_OP_SELP, "",               ".b64|u64|s64|f64",              "wwwn", select_64},
    {CF_OP_CVT,  "",               ".s32|u32.s64|u64",              "nw",   narrow},
    {CF_OP_CVT,  "",               ".s64|u64.u32",                  "wn",   widen_unsigned},
    {CF_OP_CVT,  "",               ".s64|u64.s32",                  "wn",   widen_signed},
    {CF_OP_MUL,  ".wide",          ".u32",                          "wnn",  multiply_unsigned_wide},
    {CF_OP_MUL,  ".wide",          ".s32",                          "wnn",  multiply_signed_wide},
    {CF_OP_MAD,  ".wide",          ".u32",                          "wnnw", multiply_add_unsigned_wide},
    {CF_OP_MAD,  ".wide",          ".s32",                          "wnnw", multiply_add_signed_wide},
    {CF_OP_SETP, UNSIGNED,         ".b64|u64",                      "nww",  compare_unsigned_64},
    {CF_OP_SETP, ORDER,            ".s64",                          "nww",  compare_signed_64},
    {CF_OP_ADD,  "{.rn}",          ".f32",                          "nnn",  add_floats},
    {CF_OP_SUB,  "{.rn}",          ".f32",                          "nnn",  subtract_floats},
    {CF_OP_MUL,  "{.rn}",          ".f32",                          "nnn",  multiply_floats},
    {CF_OP_FMA,  ".rn",            ".f32",                          "nnnn", fuse_floats},
    {CF_OP_ADD,  "{.rn}.ftz",      ".f32",                          "nnn",  add_flushing},
    {CF_OP_SUB,  "{.rn}.ftz",      ".f32",                          "nnn",  subtract_flushing},
    {CF_OP_MUL,  "{.rn}.ftz",      ".f32",                          "nnn",  multiply_flushing},
    {CF_OP_FMA,  ".rn.ftz",        ".f32",                          "nnnn", fuse_flushing},
    {CF_OP_ADD,  "{.rn}",          ".f32x2",                        "www",  add_pairs},
    {CF_OP_SUB,  "{.rn}",          ".f32x2",                        "www",  subtract_pairs},
    {CF_OP_MUL,  "{.rn}",          ".f32x2",                        "www",  multiply_pairs},
    {CF_OP_FMA,  ".rn",            ".f32x2",                        "wwww", fuse_pairs},
    {CF_OP_NEG,  "",               ".f32",                          "nn",   negate_floats},
    {CF_OP_MAX,  "",               ".f32",                          "nnn",  maximum_floats},
    {CF_OP_MIN,  "",               ".f32",                          "nnn",  minimum_floats},
    {CF_OP_MAX,  ".ftz",           ".f32",                          "nnn",  maximum_flushing},
    {CF_OP_SETP, OF_FLOATS,        ".f32",                          "nnn",  compare_floats},
    {CF_OP_SETP, OF_FLOATS ".ftz", ".f32",                          "nnn",  compare_flushing},
    {CF_OP_EX2,  ".approx{.ftz}",  ".f32",                          "nn",   power_of_two},
    {CF_OP_CVT,  ".rn",            ".f32.s32",                      "nn",   float_of_signed},
    {CF_OP_CVT,  "",               ".f32.f16",                      "nn",   float_of_f16},
    {CF_OP_CVT,  "",               ".f32.bf16",                     "nn",   float_of_bf16},
    {CF_OP_CVT,  ".rn",            ".f16.f32",                      "nn",   f16_of_floats},
    {CF_OP_CVT,  ".rn",            ".f16x2.f32",                    "nnn",  f16_of_floats},
    {CF_OP_CVT,  ".rn",            ".bf16.f32",                     "nn",   bf16_of_float},
    {CF_OP_CVT,  ".rn",            ".bf16x2.f32",                   "nnn",  bf16_pair},
    {CF_OP_MIN,  "",               ".u32",                          "nnn",  minimum_unsigned},
    {CF_OP_MAX,  "",               ".u32",                          "nnn",  maximum_unsigned},
    {CF_OP_NEG,  "",               ".s32",                          "nn",   negate_32},
    {CF_OP_NOT,  "",               ".b32",                          "nn",   invert_32},
    {CF_OP_MUL,  ".hi",            ".u32",                          "nnn",  multiply_unsigned_high},
    {CF_OP_MUL,  ".hi",            ".s32",                          "nnn",  multiply_signed_high},
    {CF_OP_SETP, ORDER,            ".s16",                          "nnn",  compare_signed_16},
    {CF_OP_DIV,  "",               ".u32",                          "nnn",  divide_unsigned},
    {CF_OP_DIV,  "",               ".s32",                          "nnn",  divide_signed},
    {CF_OP_REM,  "",               ".u32",                          "nnn",  remainder_unsigned},
    {CF_OP_REM,  "",               ".s32",                          "nnn",  remainder_signed},
    {CF_OP_DIV,  ".rn",            ".f32",                          "nnn",  divide_floats},
    {CF_OP_RCP,  ".rn",            ".f32",                          "nn",   invert_floats},
    {CF_OP_SQRT, ".rn",            ".f32",                          "nn",   root_of_floats},
    {CF_OP_DIV,  ".full|approx{.ftz}", ".f32",                          "nnn",  CF_OF_THIS_ISA(cf_divide_approximately)},
    {CF_OP_RCP,  ".approx{.ftz}",  ".f32",                          "nn",   CF_OF_THIS_ISA(cf_divide_approximately)},
    {CF_OP_ADD,  "{.rn}",          ".f16|f16x2|bf16|bf16x2",        "nnn",  CF_OF_THIS_ISA(cf_fuse_halves)},
    {CF_OP_SUB,  "{.rn}",          ".f16|f16x2|bf16|bf16x2",        "nnn",  CF_OF_THIS_ISA(cf_fuse_halves)},
    {CF_OP_MUL,  "{.rn}",          ".f16|f16x2|bf16|bf16x2",        "nnn",  CF_OF_THIS_ISA(cf_fuse_halves)},
    {CF_OP_FMA,  ".rn",            ".f16|f16x2|bf16|bf16x2",        "nnnn", CF_OF_THIS_ISA(cf_fuse_halves)},
    {CF_OP_ADD,  "",               ".s16|u16",                       "nnn",  add_16},
    {CF_OP_SUB,  "",               ".s16|u16",                       "nnn",  subtract_16},
    {CF_OP_MUL,  ".lo",            ".s16|u16",                       "nnn",  multiply_16},
    {CF_OP_SHL,  "",               ".b16",                           "nnn",  shift_left_16},
    {CF_OP_SHR,  "",               ".b16|u16",                       "nnn",  shift_right_32},
    {CF_OP_CVT,  "",               ".s32|u32.s16",                   "nn",   extend_signed_16},
    {CF_OP_NEG,  "",               ".s64",                           "ww",   negate_64},
    {CF_OP_MIN,  "",               ".s64",                           "www",  minimum_signed_64},
    {CF_OP_MAX,  "",               ".s64",                           "www",  maximum_signed_64},
    {CF_OP_SHR,  "",               ".b64|u64",                       "wwn",  shift_right_64},
    {CF_OP_SHR,  "",               ".s64",                           "wwn",  shift_signed_64},
    {CF_OP_MIN,  ".ftz",           ".f32",                           "nnn",  minimum_flushing},
    {CF_OP_MAX,  ".NaN",           ".f32",                           "nnn",  maximum_keeping_nan},
    {CF_OP_MIN,  ".NaN",           ".f32",                           "nnn",  minimum_keeping_nan},
    {CF_OP_NEG,  ".ftz",           ".f32",                           "nn",   negate_flushing},
    {CF_OP_ABS,  "",               ".f32",                           "nn",   magnitude_of_floats},
    {CF_OP_ABS,  ".ftz",           ".f32",                           "nn",   magnitude_flushing},
    {CF_OP_COPYSIGN, "",               ".f32",                           "nnn",  copy_sign},
    {CF_OP_CVT,  ".sat",           ".f32.f32",                       "nn",   saturate_floats},
    {CF_OP_CVT,  ".ftz.sat",       ".f32.f32",                       "nn",   saturate_flushing},
    {CF_OP_CVT,  ".rni{.ftz}",     ".f32.f32",                       "nn",   nearest_whole},
    {CF_OP_CVT,  ".rzi{.ftz}",     ".s32.f32",                       "nn",   truncated_integer},
    {CF_OP_CVT,  ".rni{.ftz}",     ".s32.f32",                       "nn",   nearest_integer},
    {CF_OP_CVT,  ".rn",            ".f32.u32",                       "nn",   float_of_unsigned},
    {CF_OP_FMA,  ".rm|rz{.ftz}",   ".f32",                           "nnnn", CF_OF_THIS_ISA(cf_fuse_directed)},
    {CF_OP_ADD,  "{.rn}",          ".f64",                           "www",  CF_OF_THIS_ISA(cf_compute_doubles)},
    {CF_OP_SUB,  "{.rn}",          ".f64",                           "www",  CF_OF_THIS_ISA(cf_compute_doubles)},
    {CF_OP_MUL,  "{.rn}",          ".f64",                           "www",  CF_OF_THIS_ISA(cf_compute_doubles)},
    {CF_OP_FMA,  ".rn",            ".f64",                           "wwww", CF_OF_THIS_ISA(cf_compute_doubles)},
    {0},
};
// clang-format on
