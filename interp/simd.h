// Vectors of the ISA that this file is being compiled for. Only *_simd.c files include it.
#pragma once

#include "interp/numbers/dtype.h"

#if defined(__AVX512F__)
#define CF_THIS_ISA CF_ISA_AVX512
#define CF_OF_THIS_ISA(name) name##_avx512
#define VECTOR_BYTES ((size_t)64)
#define VECTOR_REGISTERS 32
#elif defined(__AVX2__)
#define CF_THIS_ISA CF_ISA_AVX2
#define CF_OF_THIS_ISA(name) name##_avx2
#define VECTOR_BYTES ((size_t)32)
#define VECTOR_REGISTERS 16
#else
#define CF_THIS_ISA CF_ISA_NEON
#define CF_OF_THIS_ISA(name) name##_neon
#define VECTOR_BYTES ((size_t)16)
#define VECTOR_REGISTERS 32
#endif

#define LANES (VECTOR_BYTES / 4)
#define WIDE_LANES (VECTOR_BYTES / 8)
#define UNROLLED _Pragma("GCC unroll 32")

// Unaligned, so `*(const vf32 *)pointer` loads from anywhere. A comparison gives all ones or zero in each lane.
#define VECTOR(bytes) __attribute__((vector_size(bytes), aligned(1)))
typedef float vf32 VECTOR(VECTOR_BYTES);
typedef double vf64 VECTOR(VECTOR_BYTES);
typedef int16_t vi16 VECTOR(VECTOR_BYTES);
typedef int32_t vi32 VECTOR(VECTOR_BYTES);
typedef int64_t vi64 VECTOR(VECTOR_BYTES);
typedef uint8_t vu8 VECTOR(VECTOR_BYTES);
typedef uint16_t vu16 VECTOR(VECTOR_BYTES);
typedef uint32_t vu32 VECTOR(VECTOR_BYTES);
typedef uint64_t vu64 VECTOR(VECTOR_BYTES);
typedef float half_vf32 VECTOR(VECTOR_BYTES / 2);

typedef enum { V_NEAREST, V_TOWARD_ZERO, V_DOWNWARD } v_rounding;

// Both headers have the same functions, and the first one explains them.
#ifdef __x86_64__
#include "interp/simd_x86.h"
#else
#include "interp/simd_neon.h"
#endif

CF_INLINE vi32 v_lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return *(const vi32 *)numbers;
}

CF_INLINE vi32 v_select_i32(vi32 mask, vi32 yes, vi32 no) { return (mask & yes) | (~mask & no); }
CF_INLINE vf32 v_select_f32(vi32 mask, vf32 yes, vf32 no) { return (vf32)v_select_i32(mask, (vi32)yes, (vi32)no); }
CF_INLINE vf64 v_select_f64(vi64 mask, vf64 yes, vf64 no) { return (vf64)((mask & (vi64)yes) | (~mask & (vi64)no)); }
CF_INLINE vf32 v_abs_f32(vf32 x) { return (vf32)((vi32)x & INT32_MAX); }
CF_INLINE vf64 v_abs_f64(vf64 x) { return (vf64)((vi64)x & INT64_MAX); }
CF_INLINE vi32 v_is_nan_f32(vf32 x) { return (vi32)v_abs_f32(x) > 0x7f800000; }
CF_INLINE vi64 v_is_nan_f64(vf64 x) { return (vi64)v_abs_f64(x) > 0x7ff0000000000000; }
// LANES elements of f32, f16 or bf16. Exact, but for NaN patterns.
CF_INLINE vf32 v_load_float(cf_dtype dtype, const void *from) {
    if (dtype == CF_F16) return v_load_f16(from);
    return dtype == CF_BF16 ? (vf32)((vu32)v_load_bits(2, from) << 16) : *(const vf32 *)from;
}

// The nearest f32, f16 or bf16, ties to even. A NaN stays a NaN.
CF_INLINE vf32 v_round_float(cf_dtype dtype, vf32 x) {
    if (dtype == CF_F16) return v_round_to_f16(x);
    if (dtype != CF_BF16) return x;
    const vu32 bits = (vu32)x, rounded = (bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000;
    return (vf32)v_select_i32(v_is_nan_f32(x), v_i32(0x7fc00000), (vi32)rounded);
}

// Rounds to f32, f16 or bf16, and stores every NaN as the pattern `nan`.
CF_INLINE void v_store_float(cf_dtype dtype, void *to, vf32 x, uint32_t nan) {
    if (dtype == CF_F32) {
        *(vi32 *)to = v_select_i32(v_is_nan_f32(x), v_i32((int32_t)nan), (vi32)x);
    } else if (dtype == CF_F16) {
        const vi32 wide_nan = v_i32((int32_t)((nan & 0x8000) << 16 | 0x7f800000 | (nan & 0x3ff) << 13));
        v_store_f16(to, v_select_f32(v_is_nan_f32(x), (vf32)wide_nan, x));
    } else {
        const vu32 bits = (vu32)x, rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
        v_store_halves(to, v_select_i32(v_is_nan_f32(x), v_i32((int32_t)nan), (vi32)rounded));
    }
}
