// Tensors that stress alignment, rounding and the limits of the tuned kernels.
#pragma once

#include "interp/numbers/real.h"
#include "tests/support/support.h"

#include <math.h>

typedef enum { ORDINARY, SPARSE, FEW_BITS, WIDE, LOW, TINY, LARGE, NEAR_TWO, SPECIAL, ANY_BITS, FAMILY_COUNT } family;

static inline uint64_t hard_value(stream *random, cf_dtype dtype, family kind, bool is_product) {
    const uint64_t word = next_word(random);
    if (!cf_is_float(dtype) || kind == ANY_BITS) return word & cf_all_bits(dtype);
    const cf_dtype_info *info = &cf_dtypes[dtype];
    const uint64_t sign = word & 1 && cf_has_negative_zero(dtype) ? cf_sign_bit(dtype) : 0;
    if (kind == SPARSE && next_below(random, 4)) return sign;
    if (kind == SPECIAL && !next_below(random, 100))
        return sign | (word & 2 ? info->quiet_nan | (word >> 8 & 1 & !!info->infinity) : info->infinity);

    // A factor gets half the exponent, so that products and c meet.
    const int lowest = CF_MAX(info->min_exponent, -126), scale = is_product ? 2 : 1;
    const int centres[FAMILY_COUNT] = {
        [LOW] = -51 * scale, [TINY] = lowest < -100 ? -66 * scale : lowest - 3, [LARGE] = -lowest / 2 * scale};
    const int spread = kind == WIDE ? 36 * scale : kind == NEAR_TWO ? 0 : 5;
    const int exponent = centres[kind] + (int)next_below(random, 2 * (size_t)spread + 1) - spread;
    double significand = 1 + (double)(word >> 12) * 0x1p-52;
    if (kind == FEW_BITS) significand = floor(significand * 2) / 2;
    if (kind == NEAR_TWO) significand = 2 - significand / 128;
    const double value = ldexp(word & 1 && kind != NEAR_TWO ? -significand : significand, exponent);
    return cf_round(dtype, cf_real_from_double(value), (cf_rounding){.mode = CF_TOWARD_ZERO});
}

static inline void fill_hard(stream *random, const cf_tensor *tensor, family kind, bool is_product) {
    for (size_t i = 0; i < tensor->count; i++) cf_set(tensor, i, hard_value(random, tensor->dtype, kind, is_product));
}
