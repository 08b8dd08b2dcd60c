// Exact numbers, and the one routine that rounds them to a dtype. Integer arithmetic only.
#pragma once

#include "interp/numbers/dtype.h"

typedef unsigned __int128 cf_u128;

// (-1)^negative * significand * 2^exponent. An inexact value sets the lowest of at least 64 significand bits, which
// is enough to round it correctly in every mode.
typedef struct {
    cf_u128 significand;
    int exponent;
    bool negative, infinite, nan;
} cf_real;

typedef enum { CF_NEAREST_EVEN, CF_TOWARD_ZERO, CF_UP, CF_DOWN, CF_NEAREST_AWAY } cf_rounding_mode;

typedef enum {
    CF_KEEP_SUBNORMALS,
    CF_FLUSH_AFTER_ROUNDING,  // A result that is subnormal becomes a zero of its sign.
    CF_FLUSH_BEFORE_ROUNDING, // So does an exact value below the smallest normal, even if it would round up to it.
    CF_FLUSH_UNBOUNDED,       // The same test, on the value rounded as if exponents had no lower limit.
} cf_flush;

// A zeroed cf_rounding is IEEE 754's default.
typedef struct {
    cf_rounding_mode mode;
    cf_flush flush;
    bool saturate;    // Overflow and Inf give the largest finite value. Otherwise a format with no Inf gives NaN.
    int dropped_bits; // Low fraction bits that stay zero: 13 makes f32 a tf32.
} cf_rounding;

#define CF_NEAREST ((cf_rounding){0})

cf_real cf_decode(cf_dtype dtype, uint64_t bits);

// To a float: NaN gives the dtype's quiet NaN. A format with no NaN always saturates, and gives its largest value for
// one. e8m0 gives NaN for zero and negatives, or its smallest value if it saturates.
// To an integer: clamps, and NaN gives 0. To bool: is it nonzero?
uint64_t cf_round(cf_dtype dtype, cf_real value, cf_rounding rounding);

// Significands of at most 53 bits each.
cf_real cf_real_multiply(cf_real a, cf_real b);
// Significands of at most 106 bits each. The mode gives an exact zero its sign.
cf_real cf_real_add(cf_real a, cf_real b, cf_rounding_mode mode);
// The sum of a few finite doubles with magnitudes between 2^-320 and 2^320, or zero.
cf_real cf_real_sum(const double *terms, size_t count);

// Exact for every float. Needs the default floating-point mode.
double cf_to_double(cf_dtype dtype, uint64_t bits);

static inline cf_real cf_real_from_double(double value) { return cf_decode(CF_F64, cf_f64_bits(value)); }
static inline uint64_t cf_from_double(cf_dtype dtype, double value) {
    return cf_round(dtype, cf_real_from_double(value), CF_NEAREST);
}
static inline uint64_t cf_from_int64(cf_dtype dtype, int64_t value) {
    return cf_round(dtype, cf_decode(CF_I64, (uint64_t)value), CF_NEAREST);
}

// A subnormal becomes a zero of its sign.
static inline uint64_t cf_flush_subnormal(cf_dtype dtype, uint64_t bits) {
    if (cf_magnitude(dtype, bits) >> cf_dtypes[dtype].fraction_bits || cf_is_nan(dtype, bits)) return bits;
    return cf_has_negative_zero(dtype) ? bits & cf_sign_bit(dtype) : 0;
}
