#include "interp/numbers/exp2.h"

#include "interp/numbers/mufu.h"

#include <math.h>
#include <sleef.h>

enum { FRACTION = 1 << 23 };

static float exact_exp2(float x) {
    const float narrowed = (float)Sleef_exp2_u10(x);
    return x == cf_exp2_near_ties[0] || x == cf_exp2_near_ties[1] ? cf_f32_from_bits(cf_f32_bits(narrowed) + 1)
                                                                  : narrowed;
}

static float portable_exp2(float x) {
    if (isnan(x)) return x;
    if (x < -126 || x >= 128) return x < 0 ? 0 : INFINITY;
    const float n = rintf(x), f = x - n;
    float power = cf_exp2_polynomial[0];
    for (size_t i = 1; i < CF_COUNT(cf_exp2_polynomial); i++) power = power * f + cf_exp2_polynomial[i];
    return cf_f32_from_bits(cf_f32_bits(power) + ((uint32_t)(int32_t)n << 23));
}

// value / 2^shift, to nearest even.
static int64_t rounded(int64_t value, int shift) {
    return (value + (INT64_C(1) << (shift - 1)) - 1 + (value >> shift & 1)) >> shift;
}

// v_exp_f32, as ROCm's rocjitsu describes it: a cubic in each of 32 rows, on a fixed-point input with 29 fraction bits.
// A product of 2^47 or more keeps a bit less than a smaller one.
static float amd_exp(float x) {
    if (isnan(x)) return cf_f32_from_bits(cf_f32_bits(x) | 0x400000);
    if (x < -126 || x >= 128) return x < 0 ? 0 : INFINITY;
    if (fabsf(x) < 0x1p-24F) return 1;
    const int64_t magnitude = (int64_t)(fabsf(x) * 0x1p29F), fixed = x < 0 ? -magnitude - 1 : magnitude;
    const int32_t *c = cf_amd_exp_table[fixed >> 24 & 31];
    const int64_t u = fixed & 0xffffff, w = u >> 6, wide = INT64_C(1) << 47;
    const int64_t p = c[1] * u, linear = p < wide ? rounded(p, 23) >> 1 : rounded(p, 24);
    const int64_t q = rounded(INT64_C(128) * c[2] + c[3] * w, 7) * (w * w >> 12);
    const int64_t quadratic = q < wide ? rounded(q, 23) : 2 * rounded(q, 24);
    return cf_f32_from_bits(
        (uint32_t)(((fixed >> 29) + 126) * FRACTION + rounded(256 * (c[0] + linear) + quadratic, 13)));
}

// The unit always flushes. So where the result would be subnormal, ptxas halves the input and squares the result.
static float nvidia_subnormal_ex2(float x) {
    if (!(x < -126)) return cf_nvidia_ex2(x);
    const float root = cf_nvidia_ex2(x / 2);
    return root * root;
}

float cf_exp2(cf_exp2_kind kind, float x) {
    static float (*const functions[])(float) = {exact_exp2, portable_exp2, cf_nvidia_ex2, amd_exp,
                                                nvidia_subnormal_ex2};
    return functions[kind](x);
}

void cf_exp2_run(cf_isa isa, cf_exp2_kind kind, float *values, size_t count) {
    cf_exp2_kernel *const kernel = CF_SIMD_PICK(isa, cf_exp2);
    const size_t whole = kernel ? count - count % 16 : 0;
    if (kernel) kernel(kind, values, whole);
    for (size_t i = whole; i < count; i++) values[i] = cf_exp2(kind, values[i]);
}
