#include "interp/numbers/real.h"

#include <math.h>

static int bit_length(cf_u128 x) {
    const uint64_t high = (uint64_t)(x >> 64), low = (uint64_t)x;
    if (high) return 128 - __builtin_clzll(high);
    return low ? 64 - __builtin_clzll(low) : 0;
}

static bool is_zero(cf_real x) { return !x.significand && !x.infinite && !x.nan; }
static int leading_exponent(cf_real x) { return x.exponent + bit_length(x.significand) - 1; }

// Shifts right, and sets the lowest bit if any set bit was lost.
static cf_u128 shift_sticky(cf_u128 x, int shift) {
    if (shift >= 128) return x != 0;
    return x >> shift | ((x >> shift << shift) != x);
}

cf_real cf_decode(cf_dtype dtype, uint64_t bits) {
    const cf_dtype_info *info = &cf_dtypes[dtype];
    if (info->kind == CF_BOOLEAN) return (cf_real){.significand = bits != 0};
    if (info->kind != CF_FLOAT) {
        const bool negative = info->kind == CF_SIGNED && (bits & cf_sign_bit(dtype));
        return (cf_real){.significand = negative ? -bits & cf_all_bits(dtype) : bits, .negative = negative};
    }
    const uint64_t magnitude = cf_magnitude(dtype, bits), hidden_bit = UINT64_C(1) << info->fraction_bits;
    const bool negative = magnitude != bits;
    if (cf_is_nan(dtype, bits)) return (cf_real){.nan = true};
    if (magnitude > info->max_finite) return (cf_real){.infinite = true, .negative = negative};
    const int field = (int)(magnitude >> info->fraction_bits) + !cf_has_zero(dtype); // 0 for a subnormal.
    return (cf_real){.significand = field ? hidden_bit | (magnitude & (hidden_bit - 1)) : magnitude,
                     .exponent = info->min_exponent + CF_MAX(field, 1) - 1 - info->fraction_bits,
                     .negative = negative};
}

static bool rounds_outward(cf_rounding_mode mode, bool negative) { return mode == (negative ? CF_DOWN : CF_UP); }

// The magnitude, in whole units of 2^grid.
static cf_u128 round_to_grid(cf_real x, int grid, cf_rounding_mode mode) {
    const int shift = grid - x.exponent;
    if (shift <= 0) return x.significand << -shift;
    const cf_u128 quarters = shift == 1 ? x.significand << 1 : shift_sticky(x.significand, shift - 2);
    const cf_u128 units = quarters >> 2;
    const unsigned rest = (unsigned)quarters & 3U;
    if (mode == CF_NEAREST_EVEN) return units + (rest + (units & 1) > 2);
    if (mode == CF_NEAREST_AWAY) return units + (rest >= 2);
    return units + (rest && rounds_outward(mode, x.negative));
}

static uint64_t round_to_integer(cf_dtype dtype, cf_real x, cf_rounding_mode mode) {
    if (x.nan || is_zero(x)) return 0;
    const uint64_t highest = cf_all_bits(dtype) >> cf_is_signed(dtype);
    const uint64_t limit = x.negative ? (cf_is_signed(dtype) ? highest + 1 : 0) : highest;
    const cf_u128 units = x.infinite || leading_exponent(x) >= 64 ? limit : round_to_grid(x, 0, mode);
    const uint64_t magnitude = (uint64_t)CF_MIN(units, limit);
    return (x.negative ? -magnitude : magnitude) & cf_all_bits(dtype);
}

// The pattern of a finite, nonzero magnitude. It may lie beyond the format's largest.
static cf_u128 round_magnitude(const cf_dtype_info *info, cf_real x, cf_rounding rounding) {
    const int lead = leading_exponent(x), precision = info->fraction_bits - rounding.dropped_bits;
    if (lead < info->min_exponent && rounding.flush == CF_FLUSH_BEFORE_ROUNDING) return 0;
    if (lead < info->min_exponent && rounding.flush == CF_FLUSH_UNBOUNDED &&
        lead - precision + bit_length(round_to_grid(x, lead - precision, rounding.mode)) <= info->min_exponent)
        return 0;
    const int binade = CF_MAX(lead, info->min_exponent);
    // The leading bit, and any carry out of it, add themselves to the exponent field.
    const cf_u128 pattern = ((cf_u128)(binade - info->min_exponent) << info->fraction_bits) +
                            (round_to_grid(x, binade - precision, rounding.mode) << rounding.dropped_bits);
    return rounding.flush && !(pattern >> info->fraction_bits) ? 0 : pattern;
}

// To a format of positive powers of two. A tie goes up, since the significand 2 is even and 1 is not.
static uint64_t round_to_power(const cf_dtype_info *info, cf_real x, cf_rounding rounding) {
    if (x.negative || is_zero(x)) return rounding.saturate ? 0 : info->quiet_nan;
    if (x.infinite) return rounding.saturate ? info->max_finite : info->quiet_nan;
    const int lead = leading_exponent(x), carries = round_to_grid(x, lead, rounding.mode) == 2;
    const uint64_t pattern = (uint64_t)CF_MAX(lead + carries - info->min_exponent, 0);
    if (pattern <= info->max_finite) return pattern;
    const bool inward = rounding.mode == CF_TOWARD_ZERO || rounding.mode == CF_DOWN;
    return rounding.saturate || inward ? info->max_finite : info->quiet_nan;
}

uint64_t cf_round(cf_dtype dtype, cf_real value, cf_rounding rounding) {
    const cf_dtype_info *info = &cf_dtypes[dtype];
    if (info->kind == CF_BOOLEAN) return !is_zero(value);
    if (info->kind != CF_FLOAT) return round_to_integer(dtype, value, rounding.mode);
    if (value.nan) return cf_has_nan(dtype) ? info->quiet_nan : info->max_finite;
    if (!cf_has_zero(dtype)) return round_to_power(info, value, rounding);

    const uint64_t sign = value.negative ? cf_sign_bit(dtype) : 0;
    const cf_u128 pattern = value.significand && !value.infinite ? round_magnitude(info, value, rounding) : 0;
    if (!value.infinite && pattern <= info->max_finite)
        return pattern || cf_has_negative_zero(dtype) ? sign | (uint64_t)pattern : 0;

    const bool nearest = rounding.mode == CF_NEAREST_EVEN || rounding.mode == CF_NEAREST_AWAY;
    const bool overflows = value.infinite || nearest || rounds_outward(rounding.mode, value.negative);
    if (rounding.saturate || !overflows || !cf_has_nan(dtype))
        return sign | (info->max_finite >> rounding.dropped_bits << rounding.dropped_bits);
    return sign | (info->infinity ? info->infinity : info->quiet_nan);
}

cf_real cf_real_multiply(cf_real a, cf_real b) {
    if (a.nan || b.nan || (a.infinite && is_zero(b)) || (b.infinite && is_zero(a))) return (cf_real){.nan = true};
    return (cf_real){.significand = a.significand * b.significand,
                     .exponent = a.exponent + b.exponent,
                     .negative = a.negative != b.negative,
                     .infinite = a.infinite || b.infinite};
}

static cf_u128 significand_at(cf_real x, int exponent) {
    return x.exponent >= exponent ? x.significand << (x.exponent - exponent)
                                  : shift_sticky(x.significand, exponent - x.exponent);
}

cf_real cf_real_add(cf_real a, cf_real b, cf_rounding_mode mode) {
    const bool opposed = a.negative != b.negative;
    if (a.nan || b.nan || (a.infinite && b.infinite && opposed)) return (cf_real){.nan = true};
    if (a.infinite || b.infinite) return a.infinite ? a : b;
    if (is_zero(a) && is_zero(b)) return (cf_real){.negative = opposed ? mode == CF_DOWN : a.negative};
    if (is_zero(a) || is_zero(b)) return is_zero(a) ? b : a;

    const int exponent = CF_MAX(leading_exponent(a), leading_exponent(b)) - 125;
    const cf_u128 x = significand_at(a, exponent), y = significand_at(b, exponent);
    if (!opposed) return (cf_real){.significand = x + y, .exponent = exponent, .negative = a.negative};
    if (x == y) return (cf_real){.negative = mode == CF_DOWN};
    return (cf_real){
        .significand = x > y ? x - y : y - x, .exponent = exponent, .negative = x > y ? a.negative : b.negative};
}

// A fixed-point number in 32-bit digits, each with room for carries.
enum { DIGITS = 28, LOWEST_EXPONENT = -448 };

// Leaves every digit but the last in [0, 2^32).
static void carry(int64_t digits[DIGITS]) {
    for (int i = 0; i + 1 < DIGITS; i++) {
        digits[i + 1] += digits[i] >> 32;
        digits[i] &= UINT32_MAX;
    }
}

cf_real cf_real_sum(const double *terms, size_t count) {
    int64_t digits[DIGITS] = {0};
    bool all_negative = true;
    for (size_t i = 0; i < count; i++) {
        const cf_real term = cf_real_from_double(terms[i]);
        all_negative &= term.negative;
        if (is_zero(term)) continue;
        const int position = term.exponent - LOWEST_EXPONENT;
        cf_u128 rest = term.significand << (position % 32);
        for (int digit = position / 32; rest; digit++, rest >>= 32)
            digits[digit] += term.negative ? -(int64_t)(uint32_t)rest : (int64_t)(uint32_t)rest;
    }
    carry(digits);
    cf_real sum = {.negative = digits[DIGITS - 1] < 0};
    if (sum.negative) {
        for (int i = 0; i < DIGITS; i++) digits[i] = -digits[i];
        carry(digits);
    }
    for (int i = DIGITS - 1; i >= 0; i--) {
        if (sum.significand >> 64) {
            sum.significand |= digits[i] != 0;
        } else {
            sum.significand = sum.significand << 32 | (uint64_t)digits[i];
            sum.exponent = LOWEST_EXPONENT + 32 * i;
        }
    }
    if (!sum.significand) sum.negative = all_negative;
    return sum;
}

double cf_to_double(cf_dtype dtype, uint64_t bits) {
    if (dtype == CF_F64) return cf_f64_from_bits(bits);
    if (dtype == CF_F32) return cf_f32_from_bits((uint32_t)bits);
    const cf_real x = cf_decode(dtype, bits);
    if (x.nan) return NAN;
    const double magnitude = x.infinite ? INFINITY : (double)(uint64_t)x.significand * cf_pow2(x.exponent);
    return x.negative ? -magnitude : magnitude;
}
