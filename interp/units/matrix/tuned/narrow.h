// The steps of an aligned sum in 32-bit lanes, which the kernels for tiles and for fragments share.
#pragma once

#include "interp/simd.h"
#include "interp/units/matrix/tuned/kernels.h"

enum {
    CF_NARROW_VECTORS = 4, // As many as a word has bytes: one vector of exponents serves them all.
    // From this exponent up, every grid and scale is a normal f32 and whatever underflows is cut off anyway.
    CF_LOWEST = -100,
    CF_LOWEST_BITS = (CF_LOWEST + 127) << 23,
    CF_LARGEST_SUM_BITS = (126 + 127) << 23,
    CF_EXPONENT_FIELD = 0x7f800000,
    // With at most 25 bits of alignment, c is below 2^26 steps of the grid. Adding it to a sum that fits can only wrap
    // to within that distance of the ends of i32, and subtracting it again gathers both ends at the top.
    CF_LARGEST_ADDEND = 2 << CF_MOST_ALIGNMENT_BITS,
    CF_MAY_HAVE_WRAPPED = INT32_MAX - 2 * CF_LARGEST_ADDEND,
};

// Of magnitudes as f32 patterns. `lowest` holds them less one, so that a zero wraps to the top.
typedef struct {
    vu32 lowest;
    vi32 highest;
} cf_exponent_range;

CF_INLINE cf_exponent_range cf_empty_range(void) { return (cf_exponent_range){.lowest = (vu32)v_i32(-1)}; }

// Biased exponents plus `offset`, and 0 for a zero.
CF_INLINE vi32 cf_exponents_of(const float *values, int min_exponent, int offset, cf_exponent_range *seen) {
    const vi32 magnitude = *(const vi32 *)values & INT32_MAX;
    seen->lowest = v_min_u32(seen->lowest, (vu32)magnitude - 1);
    seen->highest = v_max_i32(seen->highest, magnitude);
    return (v_max_i32(magnitude >> 23, v_i32(min_exponent + 127)) + offset) & (magnitude > 0);
}

// Byte v of each word, a biased exponent, as an f32 power of two.
CF_INLINE vi32 cf_power_in_byte(vu8 exponents, size_t v) {
    const vu32 bytes = (vu32)exponents;
    return (vi32)(v < 3 ? bytes << (23 - 8 * v) : bytes >> 1) & CF_EXPONENT_FIELD;
}

// 2^(bits - E), from 2^E.
CF_INLINE vf32 cf_scale_to_grid(vi32 power, int bits) { return (vf32)(((254U + (unsigned)bits) << 23) - (vu32)power); }

// What makes results unusable.
typedef struct {
    vi32 overflow;       // Above CF_MAY_HAVE_WRAPPED.
    vi32 smallest_power; // No more than CF_LOWEST, unless all terms were zero.
} cf_hazards;

CF_INLINE bool cf_is_unusable(const cf_hazards *seen, bool has_tiny_terms) {
    return v_any(seen->overflow > CF_MAY_HAVE_WRAPPED) ||
           (has_tiny_terms && v_any(seen->smallest_power <= CF_LOWEST_BITS));
}

CF_INLINE vi32 cf_add_watching(vi32 sum, vi32 addend, cf_hazards *seen) {
    const vu32 total = (vu32)sum + (vu32)addend;
    seen->overflow = v_max_i32(seen->overflow, (vi32)(total - CF_LARGEST_ADDEND));
    return (vi32)total;
}

// `largest` has the exponents of the largest products.
CF_INLINE void cf_nvidia_scales(vu8 largest, const vf32 *c, int bits, vf32 scale[CF_NARROW_VECTORS], cf_hazards *seen) {
    largest = v_max_u8(largest, (vu8){0} + (CF_LOWEST + 127));
    UNROLLED for (size_t v = 0; v < CF_NARROW_VECTORS; v++) {
        const vi32 power = v_max_i32(cf_power_in_byte(largest, v), (vi32)c[v] & CF_EXPONENT_FIELD);
        seen->smallest_power = v_min_i32(seen->smallest_power, power);
        scale[v] = cf_scale_to_grid(power, bits);
    }
}

// Adds c to the products' sums. Only a block of 16 or more can overflow, or keeps fewer bits than f32 has.
CF_INLINE void cf_nvidia_sums(const vi32 *sums, const vf32 *scale, const vf32 *c, bool is_long, int32_t kept, vf32 *d,
                              cf_hazards *seen) {
    UNROLLED for (size_t v = 0; v < CF_NARROW_VECTORS; v++) {
        const vi32 addend = v_truncate_to_i32(c[v] * scale[v]);
        const vi32 total = is_long ? cf_add_watching(sums[v], addend, seen) : sums[v] + addend;
        const vf32 result = v_i32_to_f32(total) * cf_scale_to_grid((vi32)scale[v], 0);
        d[v] = is_long ? (vf32)((vi32)result & kept) : result;
    }
}

// One row's block of products, against CF_NARROW_VECTORS vectors of columns.
typedef struct {
    const float *a, *b;
    const int32_t *a_exponents;
    const uint8_t *b_exponents;
} cf_terms;

CF_INLINE cf_terms cf_terms_at(const cf_packed *strip, const cf_packed *panel, size_t row, size_t k, size_t column) {
    const size_t in_a = row * strip->depth + k, in_b = k * CF_TILE_COLUMNS + column;
    return (cf_terms){(const float *)strip->values + in_a, (const float *)panel->values + in_b,
                      (const int32_t *)strip->exponents + in_a, (const uint8_t *)panel->exponents + in_b};
}

// With a gap, a block takes two values of k, and then leaves out so many.
CF_INLINE size_t cf_k_at(size_t i, size_t gap) { return i + i / 2 * gap; }

CF_INLINE vu8 cf_largest_exponents(cf_terms terms, size_t length, size_t gap) {
    vu8 largest[2] = {{0}, {0}};
    UNROLLED for (size_t i = 0; i < length; i++) {
        const size_t k = cf_k_at(i, gap);
        const vu8 b = *(const vu8 *)(terms.b_exponents + k * CF_TILE_COLUMNS);
        const vu8 sum = v_subtract_or_zero_u8(b, (vu8)v_i32(terms.a_exponents[k]));
        largest[i & 1] = i < 2 ? sum : v_max_u8(largest[i & 1], sum);
    }
    return v_max_u8(largest[0], largest[1]);
}

// At most 16 products below 2^27, or 32 below 2^15: the sums fit.
CF_INLINE void cf_sum_products(cf_terms terms, size_t length, size_t gap, const vf32 scale[CF_NARROW_VECTORS],
                               vi32 out[CF_NARROW_VECTORS]) {
    vi32 sums[CF_NARROW_VECTORS] = {{0}};
    _Pragma("GCC unroll 4") for (size_t i = 0; i < length; i++) {
        const size_t k = cf_k_at(i, gap);
        const vf32 a = v_f32(terms.a[k]), *b = (const vf32 *)(terms.b + k * CF_TILE_COLUMNS);
        UNROLLED for (size_t v = 0; v < CF_NARROW_VECTORS; v++) sums[v] += v_truncate_to_i32(a * b[v] * scale[v]);
    }
    UNROLLED for (size_t v = 0; v < CF_NARROW_VECTORS; v++) out[v] = sums[v];
}

// One tile's work. The factors are below the ceiling, and the sums so far are finite and below 2^127.
typedef struct {
    const cf_mma_unit *unit;
    const cf_packed *strip, *panel;
    const float *before;
    float *after;
    int lowest;           // No product, and no sum so far, is nonzero yet has a lower exponent.
    cf_picked_rows picks; // None for a dense strip.
} cf_narrow_job;

// Each returns false if the rule or the data is not for it.
typedef bool cf_narrow_rule(const cf_narrow_job *job);
cf_narrow_rule CF_OF_THIS_ISA(cf_narrow_nvidia), CF_OF_THIS_ISA(cf_narrow_cdna3), CF_OF_THIS_ISA(cf_narrow_amd);

// A step's c. Its d is in the same place of `after`.
CF_INLINE const vf32 *cf_sums_so_far(const cf_narrow_job *job, size_t k, size_t at) {
    return (const vf32 *)((k ? job->after : job->before) + at);
}
