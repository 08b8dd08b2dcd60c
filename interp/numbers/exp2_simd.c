#include "interp/numbers/mufu.h"
#include "interp/simd.h"

#include <math.h>
#include <sleef.h>

CF_INLINE vf32 with_limits(vf32 x, vi32 result) {
    result = v_select_i32(x >= 128, v_i32(0x7f800000), result & (x >= -126));
    return v_select_f32(v_is_nan_f32(x), x, (vf32)result);
}

static void exact(float *values) {
    const vf32 x = *(const vf32 *)values;
    for (size_t i = 0; i < LANES; i += WIDE_LANES)
        v_store_f64_as_f32(values + i, V_EXP2_F64(v_load_f32_as_f64(values + i)));
    *(vi32 *)values -= (x == cf_exp2_near_ties[0]) | (x == cf_exp2_near_ties[1]);
}

CF_INLINE vf32 portable(vf32 x) {
    const vi32 n = v_nearest_to_i32(x);
    const vf32 f = x - v_i32_to_f32(n);
    vf32 power = v_f32(cf_exp2_polynomial[0]);
    UNROLLED for (size_t i = 1; i < CF_COUNT(cf_exp2_polynomial); i++) power = power * f + cf_exp2_polynomial[i];
    return with_limits(x, (vi32)((vu32)power + ((vu32)n << 23)));
}

// Bits 2 to 16 of u each add u >> (18 - i), a shift of v = u >> 2 by 0 to 14. The sum fits 16 bits, so the two halves
// of a word work on seven and eight of those bits at once.
CF_INLINE vi32 squarer(vi32 u) {
    const vu32 v = (vu32)u >> 2;
    vu16 terms = (vu16)(v | v >> 8 << 16), sum = {0};
    vi16 chosen = (vi16)(v << 1 | v << 25);
    UNROLLED for (int i = 0; i < 8; i++) {
        sum += terms & (vu16)(chosen >> 15);
        terms >>= 1;
        chosen = (vi16)((vu16)chosen << 1);
    }
    return (vi32)((((vu32)sum & 0xffff) + ((vu32)sum >> 16)) >> 1);
}

CF_INLINE vf32 nvidia(const cf_nvidia_columns *table, vf32 x) {
    const vi32 k = v_truncate_to_i32(x * 0x1p23F);
    const vi32 fixed = (vi32)((vu32)k + (vu32)((k < 0) & ((k & 0x7fffff) != 0))), row = fixed >> 17 & 63,
               u = fixed & 0x1ffff;
    const vu32 c0 = (vu32)v_look_up_64(table->constants, row), slopes = (vu32)v_look_up_64(table->slopes, row);
    // The sum has 40 bits. With the lowest bit of u taken apart, half of all but the share of c0 fits in 32.
    const vu32 c1 = slopes & 0xffff, small = (c1 & -((vu32)u & 1)) + (slopes >> 16) * (vu32)squarer(u) + 0x77e2;
    const vu32 fraction = (c0 + ((c1 * ((vu32)u >> 1) + (small >> 1)) >> 12)) >> 2;
    return with_limits(x, (vi32)((126U << 23) + fraction + ((vu32)fixed & 0xff800000)));
}

CF_INLINE vf32 nvidia_subnormal(vf32 x) {
    const vi32 halved = x < -126;
    const vf32 power = nvidia(&cf_nvidia_ex2_columns, v_select_f32(halved, x * 0.5F, x));
    return power * v_select_f32(halved, power, v_f32(1));
}

CF_INLINE vi64 rounded(vi64 value, int shift) {
    return (vi64)((vu64)(value + ((INT64_C(1) << (shift - 1)) - 1) + (vi64)((vu64)value >> shift & 1)) >> shift);
}

// For the even lanes: 64-bit words whose low halves hold 29 fraction bits.
CF_INLINE vi64 amd_fraction(vi64 fixed) {
    const vi64 row = (vi64)((vu64)fixed >> 23 & 62), u = fixed & 0xffffff, w = (vi64)((vu64)u >> 6),
               wide = (vi64){0} + (INT64_C(1) << 47);
    const long long *table = (const long long *)cf_amd_exp_table;
    const vi64 c01 = v_gather_i64(table, row), c23 = v_gather_i64(table + 1, row);
    const vi64 p = v_multiply_u32((vi64)((vu64)c01 >> 32), u);
    const vi64 q = v_multiply_u32(rounded(((c23 & UINT32_MAX) << 7) + v_multiply_u32((vi64)((vu64)c23 >> 32), w), 7),
                                  (vi64)((vu64)v_multiply_u32(w, w) >> 12));
    const vi64 linear = (vi64)v_select_i32((vi32)(p < wide), (vi32)((vu64)rounded(p, 23) >> 1), (vi32)rounded(p, 24));
    const vi64 quadratic = (vi64)v_select_i32((vi32)(q < wide), (vi32)rounded(q, 23), (vi32)(rounded(q, 24) << 1));
    return rounded((((c01 & UINT32_MAX) + linear) << 8) + quadratic, 13);
}

CF_INLINE vf32 amd(vf32 x) {
    const vi32 whole = v_truncate_to_i32(v_abs_f32(x)), negative = x < 0;
    const vu64 fixed = (vu64)(v_truncate_to_i32((v_abs_f32(x) - v_i32_to_f32(whole)) * 0x1p29F) ^ negative);
    const vu32 fraction = (vu32)(amd_fraction((vi64)fixed) | amd_fraction((vi64)(fixed >> 32)) << 32);
    const vi32 result = (vi32)((((vu32)(whole ^ negative) + 126) << 23) + fraction);
    return with_limits(x, v_select_i32(v_abs_f32(x) < 0x1p-24F, (vi32)v_f32(1), result));
}

void CF_OF_THIS_ISA(cf_exp2)(cf_exp2_kind kind, float *values, size_t count) {
    vf32 *x = (vf32 *)values;
    count /= LANES;
    for (size_t i = 0; kind == CF_EXP2_NVIDIA && i < count; i++) x[i] = nvidia(&cf_nvidia_ex2_columns, x[i]);
    for (size_t i = 0; kind == CF_EXP2_NVIDIA_SUBNORMAL && i < count; i++) x[i] = nvidia_subnormal(x[i]);
    for (size_t i = 0; kind == CF_EXP2_EXACT && i < count; i++) exact(values + i * LANES);
    for (size_t i = 0; kind == CF_EXP2_PORTABLE && i < count; i++) x[i] = portable(x[i]);
    for (size_t i = 0; kind == CF_EXP2_AMD && i < count; i++) x[i] = amd(x[i]);
}
