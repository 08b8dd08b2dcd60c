#include "interp/numbers/exp2.h"

#include <math.h>
#include <sleef.h>

enum { FRACTION = 1 << 23, NVIDIA_NAN = 0x7fffffff };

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

// The unit's truncated square of a 17-bit number.
static int64_t squarer(int64_t u) {
    int64_t sum = 0;
    for (int i = 0; i < 17; i++)
        if (u >> i & 1) sum += u >> (18 - i);
    return sum >> 1;
}

static int64_t interpolate(const int32_t c[3], int64_t u, int64_t square, int64_t bias) {
    return (c[0] * INT64_C(8192) + c[1] * u + c[2] * square + bias) >> 15;
}

// An exponent field of 0 or less gives zero.
static float from_word(int64_t word) { return word < FRACTION ? 0 : cf_f32_from_bits((uint32_t)word); }

static float nvidia_ex2(float x) {
    if (isnan(x)) return cf_f32_from_bits(NVIDIA_NAN);
    if (fabsf(x) >= 128) return x < 0 ? 0 : INFINITY;
    const int64_t k = (int64_t)(fabsf(x) * 0x1p23F), fixed = x > 0 ? k : -k - (k % FRACTION != 0);
    const int64_t j = fixed & (FRACTION - 1), u = j & 0x1ffff;
    return from_word(126 * FRACTION + interpolate(cf_nvidia_ex2_table[j >> 17], u, squarer(u), 0x77e2) + (fixed - j));
}

float cf_nvidia_rcp(float x) {
    if (isnan(x)) return cf_f32_from_bits(NVIDIA_NAN);
    if (isinf(x) || fabsf(x) < 0x1p-126F) return copysignf(isinf(x) ? 0 : INFINITY, x);
    const int64_t bits = cf_f32_bits(fabsf(x)), m = bits % FRACTION, u = m & 0xffff, exponent = bits / FRACTION - 127;
    const int64_t word = 125 * FRACTION + interpolate(cf_nvidia_rcp_table[m >> 16], u, squarer(2 * u), 0x47e7);
    return copysignf(from_word(word - exponent * FRACTION), x);
}

// value / 2^shift, to nearest even.
static int64_t rounded(int64_t value, int shift) {
    return (value + (INT64_C(1) << (shift - 1)) - 1 + (value >> shift & 1)) >> shift;
}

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

float cf_exp2(cf_exp2_kind kind, float x) {
    static float (*const functions[])(float) = {exact_exp2, portable_exp2, nvidia_ex2, amd_exp};
    return functions[kind](x);
}
