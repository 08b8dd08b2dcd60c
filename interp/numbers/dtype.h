// Element types. An element travels as its bit pattern, zero-extended to 64 bits.
#pragma once

#include "interp/base/base.h"

typedef enum {
    CF_NO_DTYPE,
    CF_F64,
    CF_F32,
    CF_F16,
    CF_BF16,
    CF_E4M3FN,
    CF_E5M2,
    CF_E4M3FNUZ,
    CF_E5M2FNUZ,
    CF_I8,
    CF_I16,
    CF_I32,
    CF_I64,
    CF_U8,
    CF_U16,
    CF_U32,
    CF_U64,
    CF_BOOL,
    // The microscaling formats. An element has a byte to itself, and lies in its low bits.
    CF_E2M1,
    CF_E2M3,
    CF_E3M2,
    CF_E8M0,
    CF_E2M1_PAIRS, // No tensor has this. It says that a file keeps two CF_E2M1 in each byte, the earlier in bits 3:0.
    CF_DTYPE_COUNT
} cf_dtype;

typedef enum { CF_NO_KIND, CF_FLOAT, CF_SIGNED, CF_UNSIGNED, CF_BOOLEAN } cf_kind;

// What a float format does without. Whether it has Inf and NaN shows in their patterns.
enum {
    CF_NO_NEGATIVE_ZERO = 1 << 0,
    CF_NO_SIGN = 1 << 1,
    CF_NO_ZERO = 1 << 2, // Nor subnormals: the pattern 0 is the smallest normal number.
};

typedef struct {
    const char *name;
    const char *aliases;
    int bits;
    unsigned size; // Bytes in memory.
    cf_kind kind;
    // Floats only.
    int fraction_bits;
    int min_exponent; // Of the smallest normal number.
    uint64_t max_finite;
    uint64_t infinity;  // 0: there is none.
    uint64_t quiet_nan; // 0: there is none. In the fnuz formats this is the pattern of -0.
    unsigned lacks;
    bool microscaling; // For storage and matrix units: only some ops take it.
} cf_dtype_info;

extern const cf_dtype_info cf_dtypes[CF_DTYPE_COUNT];

cf_dtype cf_dtype_find(const char *name);

static inline const char *cf_dtype_name(cf_dtype dtype) { return cf_dtypes[dtype].name; }
static inline size_t cf_size(cf_dtype dtype) { return cf_dtypes[dtype].size; }
static inline bool cf_is_float(cf_dtype dtype) { return cf_dtypes[dtype].kind == CF_FLOAT; }
static inline bool cf_is_signed(cf_dtype dtype) { return cf_dtypes[dtype].kind == CF_SIGNED; }
static inline bool cf_is_integer(cf_dtype dtype) { return cf_is_signed(dtype) || cf_dtypes[dtype].kind == CF_UNSIGNED; }
static inline int cf_bit_width(cf_dtype dtype) { return cf_dtypes[dtype].bits; }
static inline bool cf_is_microscaling(cf_dtype dtype) { return cf_dtypes[dtype].microscaling; }
static inline bool cf_is_fp8(cf_dtype dtype) {
    return cf_is_float(dtype) && cf_bit_width(dtype) == 8 && !cf_is_microscaling(dtype);
}
// f16 or bf16.
static inline bool cf_is_16_bit_float(cf_dtype dtype) { return cf_is_float(dtype) && cf_bit_width(dtype) == 16; }

// Any float with fewer bits than f32.
static inline bool cf_is_narrow_float(cf_dtype dtype) { return cf_is_float(dtype) && cf_bit_width(dtype) < 32; }
// The unsigned integer of 1, 2, 4 or 8 bytes.
static inline cf_dtype cf_unsigned_of_size(size_t size) {
    if (size <= 2) return size == 1 ? CF_U8 : CF_U16;
    return size == 4 ? CF_U32 : CF_U64;
}
// What products of this dtype are summed in, unless an instruction says otherwise.
static inline cf_dtype cf_usual_accumulator(cf_dtype dtype) {
    if (cf_is_integer(dtype)) return CF_I32;
    return dtype == CF_F64 ? CF_F64 : CF_F32;
}

static inline bool cf_has_sign(cf_dtype dtype) { return !(cf_dtypes[dtype].lacks & CF_NO_SIGN); }
static inline bool cf_has_zero(cf_dtype dtype) { return !(cf_dtypes[dtype].lacks & CF_NO_ZERO); }
static inline bool cf_has_negative_zero(cf_dtype dtype) { return !(cf_dtypes[dtype].lacks & CF_NO_NEGATIVE_ZERO); }
static inline bool cf_has_nan(cf_dtype dtype) { return cf_dtypes[dtype].quiet_nan; }

static inline uint64_t cf_all_bits(cf_dtype dtype) { return UINT64_MAX >> ((64 - cf_bit_width(dtype)) & 63); }
// The top bit. A float without a sign gets the bit above that, which no element has.
static inline uint64_t cf_sign_bit(cf_dtype dtype) {
    return UINT64_C(1) << ((cf_bit_width(dtype) - cf_has_sign(dtype)) & 63);
}
static inline uint64_t cf_magnitude(cf_dtype dtype, uint64_t bits) { return bits & (cf_sign_bit(dtype) - 1); }

static inline bool cf_is_nan(cf_dtype dtype, uint64_t bits) {
    const cf_dtype_info *info = &cf_dtypes[dtype];
    return cf_has_nan(dtype) &&
           (bits == info->quiet_nan || cf_magnitude(dtype, bits) > CF_MAX(info->max_finite, info->infinity));
}

// The value of an integer element. A u64 above 2^63 wraps.
static inline int64_t cf_to_int64(cf_dtype dtype, uint64_t bits) {
    return (int64_t)(cf_is_signed(dtype) ? (bits ^ cf_sign_bit(dtype)) - cf_sign_bit(dtype) : bits);
}

// Orders the elements of a type, NaN aside, as unsigned numbers. -0 ranks just below +0.
static inline uint64_t cf_rank(cf_dtype dtype, uint64_t bits) {
    if (cf_is_float(dtype) && (bits & cf_sign_bit(dtype))) return bits ^ cf_all_bits(dtype);
    return cf_is_float(dtype) || cf_is_signed(dtype) ? bits ^ cf_sign_bit(dtype) : bits;
}

static inline uint64_t cf_load(size_t size, const void *data, size_t index) {
    switch (size) {
    case 1: return ((const uint8_t *)data)[index];
    case 2: return ((const uint16_t *)data)[index];
    case 4: return ((const uint32_t *)data)[index];
    default: return ((const uint64_t *)data)[index];
    }
}

static inline void cf_store(size_t size, void *data, size_t index, uint64_t bits) {
    switch (size) {
    case 1: ((uint8_t *)data)[index] = (uint8_t)bits; break;
    case 2: ((uint16_t *)data)[index] = (uint16_t)bits; break;
    case 4: ((uint32_t *)data)[index] = (uint32_t)bits; break;
    default: ((uint64_t *)data)[index] = bits;
    }
}
