// The unit interpolates quadratically, as the envytools project worked out. The top bits of a 23-bit fraction choose a
// row (c0, c1, c2), the other bits are u, and the result is c0 + c1 * u + c2 * u^2 plus a bias, cut toward zero. Each
// function scales the three terms in its own way. The scales and biases are constants of the hardware.
#include "interp/numbers/mufu.h"

#include <math.h>

enum { FRACTION = 1 << 23, EXPONENT_BIAS = 127, U_BITS = 17, U_MASK = (1 << U_BITS) - 1 };

static float nvidia_nan(void) { return cf_f32_from_bits(0x7fffffff); }
static bool is_flushed(float x) { return fabsf(x) < 0x1p-126F; }
static int64_t fraction_of(float x) { return cf_f32_bits(x) % FRACTION; }
static int64_t exponent_of(float x) { return (int64_t)(cf_f32_bits(fabsf(x)) / FRACTION) - EXPONENT_BIAS; }

// About u^2 / 2^19 for a 17-bit u: each partial product loses its low 18 bits before the sum.
static int64_t squarer(int64_t u) {
    int64_t sum = 0;
    for (int i = 0; i < U_BITS; i++) sum += (u >> (18 - i)) * (u >> i & 1);
    return sum >> 1;
}

static int64_t interpolate(const int32_t row[3], int c0_shift, int64_t u, int64_t square) {
    return ((int64_t)row[0] << c0_shift) + row[1] * u + row[2] * square;
}

// significand * 2^(exponent - 23) for a significand of 2^23 to 2^24, or zero where that is subnormal.
static float assemble(int64_t significand, int64_t exponent) {
    const int64_t word = (exponent + EXPONENT_BIAS - 1) * FRACTION + significand;
    return word < FRACTION ? 0 : cf_f32_from_bits((uint32_t)word);
}

// Toward zero, for a value in f32's normal range: f64's fraction has 29 bits more.
static float cut_to_f32(double value) { return (float)cf_f64_from_bits(cf_f64_bits(value) >> 29 << 29); }

float cf_nvidia_ex2(float x) {
    if (isnan(x)) return nvidia_nan();
    if (fabsf(x) >= 128) return x < 0 ? 0 : INFINITY;
    // Fixed point with 23 fraction bits. The unit negates a fraction by inverting its bits.
    const int64_t magnitude = (int64_t)(fabsf(x) * 0x1p23F);
    const int64_t fixed = x > 0 ? magnitude : -magnitude - (magnitude % FRACTION != 0);
    const int64_t fraction = fixed & (FRACTION - 1), u = fraction & U_MASK;
    const int64_t sum = interpolate(cf_nvidia_ex2_table[fraction >> U_BITS], 13, u, squarer(u)) + 0x77e2;
    return assemble(sum >> 15, (fixed - fraction) / FRACTION);
}

float cf_nvidia_rcp(float x) {
    if (isnan(x)) return nvidia_nan();
    if (isinf(x) || is_flushed(x)) return copysignf(isinf(x) ? 0 : INFINITY, x);
    const int64_t fraction = fraction_of(x), u = fraction & 0xffff; // There are 128 rows, so u has a bit less.
    const int64_t sum = interpolate(cf_nvidia_rcp_table[fraction >> 16], 13, u, squarer(2 * u)) + 0x47e7;
    return copysignf(assemble(sum >> 15, -exponent_of(x) - 1), x);
}

float cf_nvidia_rsqrt(float x) {
    if (is_flushed(x)) return copysignf(INFINITY, x);
    if (isnan(x) || x < 0) return nvidia_nan();
    if (isinf(x)) return 0;
    // x is m * 4^half, with m in [1, 4). The second 64 rows are for m from 2 on.
    const int64_t odd = exponent_of(x) & 1, half = (exponent_of(x) - odd) / 2;
    const int64_t place = odd * FRACTION + fraction_of(x), u = place & U_MASK;
    if (place == 0) return assemble(FRACTION, -half);
    const int64_t sum = interpolate(cf_nvidia_rsqrt_table[place >> U_BITS], 14, u, 4 * squarer(u)) + 0x7fff;
    return assemble(sum >> 16, -half - 1);
}

float cf_nvidia_sqrt(float x) {
    if (is_flushed(x)) return copysignf(0, x);
    if (isnan(x) || x < 0) return nvidia_nan();
    if (isinf(x)) return x;
    // The rows are chosen as for rsqrt.
    const int64_t odd = exponent_of(x) & 1, half = (exponent_of(x) - odd) / 2;
    const int64_t place = odd * FRACTION + fraction_of(x), u = place & U_MASK;
    const int64_t sum = interpolate(cf_nvidia_sqrt_table[place >> U_BITS], 15, u, 2 * squarer(u)) + 0x7fff;
    return assemble(sum >> 17, half);
}

float cf_nvidia_tanh(float x) {
    // Each binade from 2^-8 to 8 has 2^bits rows of its own. The unit reads U_BITS more bits of the fraction.
    static const struct {
        uint8_t first_row, bits;
    } binades[] = {{0, 0}, {1, 0}, {2, 0}, {3, 1}, {5, 1}, {7, 2}, {11, 2}, {15, 2}, {19, 3}, {27, 4}, {43, 3}};
    if (isnan(x)) return nvidia_nan();
    if (fabsf(x) < 0x1p-8F) return x;
    if (fabsf(x) >= 8) return copysignf(1, x);
    const size_t binade = (size_t)(exponent_of(x) + 8);
    const int64_t place = fraction_of(x) >> (23 - U_BITS - binades[binade].bits), u = place & U_MASK;
    const int32_t *row = cf_nvidia_tanh_table[binades[binade].first_row + (place >> U_BITS)];
    // The sum has 40 bits below the binade's first power of two, which is 2^(binade - 8).
    const int64_t sum = interpolate(row, 15, u, 2 * squarer(u));
    return copysignf(cut_to_f32((double)(sum << binade) * 0x1p-48), x);
}

float cf_nvidia_lg2(float x) {
    if (is_flushed(x)) return -INFINITY;
    if (isnan(x) || x < 0) return nvidia_nan();
    if (isinf(x)) return x;
    if (x == 1) return 0;
    const int64_t fraction = fraction_of(x), u = fraction & U_MASK;
    const int64_t sum = interpolate(cf_nvidia_lg2_table[fraction >> U_BITS], 12, u, 2 * squarer(u)) + 0x3345;
    // Fixed point with 36 fraction bits. A negative value's magnitude is its inverted bits, and so one too small.
    const int64_t fixed = exponent_of(x) * (INT64_C(1) << 36) + (sum >> 2);
    return cut_to_f32((double)(fixed < 0 ? fixed + 1 : fixed) * 0x1p-36);
}

// The sine of |x| plus some quarter turns. The table holds the first quadrant.
static float sine_of_magnitude(float x, int64_t quarters) {
    const float turns_per_radian = 0x1.45f306p-3F; // 1 / (2 pi)
    const double turns = (double)fabsf(x) * turns_per_radian;
    // ptxas rounds that product toward zero. The unit keeps 25 bits of its fraction: a quadrant, and a place in it.
    const double kept = turns < 0x1p-25 ? 0 : fmod(cut_to_f32(turns), 1);
    const int64_t fixed = (int64_t)(kept * 0x1p25), quadrant = fixed / FRACTION + quarters;
    const int64_t place = (quadrant & 1 ? ~fixed : fixed) & (FRACTION - 1), u = place & U_MASK;
    const int64_t sum = interpolate(cf_nvidia_sin_table[place >> U_BITS], 11, u, squarer(u));
    const float magnitude = cut_to_f32((double)sum * 0x1p-37);
    return quadrant & 2 ? -magnitude : magnitude;
}

float cf_nvidia_sin(float x) {
    if (!isfinite(x)) return nvidia_nan();
    return signbit(x) ? -sine_of_magnitude(x, 0) : sine_of_magnitude(x, 0);
}

float cf_nvidia_cos(float x) { return isfinite(x) ? sine_of_magnitude(x, 1) : nvidia_nan(); }
