// Vectors of the ISA that this file is being compiled for. Only *_simd.c files include it.
#pragma once

#include "interp/numbers/dtype.h"

#include <immintrin.h>

#ifdef __AVX512F__
#define CF_PER_ISA(avx2, avx512) avx512
#else
#define CF_PER_ISA(avx2, avx512) avx2
#endif

#define VECTOR_BYTES ((size_t)CF_PER_ISA(32, 64))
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
typedef CF_PER_ISA(__m256i, __m512i) native_int;

// The name of an intrinsic that differs only in its width.
#define X86(name) CF_PER_ISA(_mm256_##name, _mm512_##name)

CF_INLINE vf32 v_f32(float x) { return X86(set1_ps)(x); }
CF_INLINE vf64 v_f64(double x) { return X86(set1_pd)(x); }
CF_INLINE vi32 v_i32(int32_t x) { return (vi32)X86(set1_epi32)(x); }
CF_INLINE vi32 v_lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return *(const vi32 *)numbers;
}

CF_INLINE vi32 v_select_i32(vi32 mask, vi32 yes, vi32 no) { return (mask & yes) | (~mask & no); }
CF_INLINE vf32 v_select_f32(vi32 mask, vf32 yes, vf32 no) { return (vf32)v_select_i32(mask, (vi32)yes, (vi32)no); }
CF_INLINE vf64 v_select_f64(vi64 mask, vf64 yes, vf64 no) { return (vf64)((mask & (vi64)yes) | (~mask & (vi64)no)); }
CF_INLINE bool v_any(vi32 bits) {
    return CF_PER_ISA(!_mm256_testz_si256((__m256i)bits, (__m256i)bits),
                      _mm512_test_epi32_mask((__m512i)bits, (__m512i)bits) != 0);
}

CF_INLINE vi32 v_max_i32(vi32 a, vi32 b) { return (vi32)X86(max_epi32)((native_int)a, (native_int)b); }
CF_INLINE vi32 v_min_i32(vi32 a, vi32 b) { return (vi32)X86(min_epi32)((native_int)a, (native_int)b); }
CF_INLINE vu32 v_min_u32(vu32 a, vu32 b) { return (vu32)X86(min_epu32)((native_int)a, (native_int)b); }
CF_INLINE vu8 v_max_u8(vu8 a, vu8 b) { return (vu8)X86(max_epu8)((native_int)a, (native_int)b); }
CF_INLINE vu8 v_subtract_or_zero_u8(vu8 a, vu8 b) { return (vu8)X86(subs_epu8)((native_int)a, (native_int)b); }
// `a > b ? a : b`, so a NaN in `a` gives `b`.
CF_INLINE vf32 v_max_f32(vf32 a, vf32 b) { return X86(max_ps)(a, b); }
CF_INLINE vf64 v_max_f64(vf64 a, vf64 b) { return X86(max_pd)(a, b); }

CF_INLINE vf32 v_abs_f32(vf32 x) { return (vf32)((vi32)x & INT32_MAX); }
CF_INLINE vf64 v_abs_f64(vf64 x) { return (vf64)((vi64)x & INT64_MAX); }
CF_INLINE vi32 v_is_nan_f32(vf32 x) { return (vi32)v_abs_f32(x) > 0x7f800000; }
CF_INLINE vi64 v_is_nan_f64(vf64 x) { return (vi64)v_abs_f64(x) > 0x7ff0000000000000; }
CF_INLINE vf32 v_fma_f32(vf32 a, vf32 b, vf32 c) { return X86(fmadd_ps)(a, b, c); }
CF_INLINE vf64 v_fma_f64(vf64 a, vf64 b, vf64 c) { return X86(fmadd_pd)(a, b, c); }

#define V_ROUND_F64(x, mode) CF_PER_ISA(_mm256_round_pd, _mm512_roundscale_pd)(x, (mode) | _MM_FROUND_NO_EXC)
CF_INLINE vf64 v_trunc_f64(vf64 x) { return V_ROUND_F64(x, _MM_FROUND_TO_ZERO); }
CF_INLINE vf64 v_floor_f64(vf64 x) { return V_ROUND_F64(x, _MM_FROUND_TO_NEG_INF); }
CF_INLINE vf64 v_nearest_f64(vf64 x) { return V_ROUND_F64(x, _MM_FROUND_TO_NEAREST_INT); }

CF_INLINE vi32 v_truncate_to_i32(vf32 x) { return (vi32)X86(cvttps_epi32)(x); }
CF_INLINE vf32 v_i32_to_f32(vi32 x) { return X86(cvtepi32_ps)((native_int)x); }
CF_INLINE vf64 v_load_f32_as_f64(const float *from) { return X86(cvtps_pd)(*(const half_vf32 *)from); }
CF_INLINE vf64 v_load_i32_as_f64(const int32_t *from) {
    return X86(cvtepi32_pd)(CF_PER_ISA(_mm_loadu_si128, _mm256_loadu_si256)((const void *)from));
}
CF_INLINE void v_store_f64_as_f32(float *to, vf64 x) { *(half_vf32 *)to = X86(cvtpd_ps)(x); }

// LANES elements of 1, 2 or 4 bytes, zero-extended.
CF_INLINE vi32 v_load_bits(size_t size, const void *from) {
    if (size == 4) return *(const vi32 *)from;
    if (size == 2) return (vi32)X86(cvtepu16_epi32)(CF_PER_ISA(_mm_loadu_si128, _mm256_loadu_si256)(from));
    return (vi32)X86(cvtepu8_epi32)(CF_PER_ISA(_mm_loadl_epi64, _mm_loadu_si128)(from));
}

// LANES elements of f32, f16 or bf16. Exact, but for NaN patterns.
CF_INLINE vf32 v_load_float(cf_dtype dtype, const void *from) {
    if (dtype == CF_F16) return X86(cvtph_ps)(CF_PER_ISA(_mm_loadu_si128, _mm256_loadu_si256)(from));
    return dtype == CF_BF16 ? (vf32)((vu32)v_load_bits(2, from) << 16) : *(const vf32 *)from;
}

// Each lane has an f16 in its low half, and zeros above.
CF_INLINE vf32 v_widen_f16(vu32 bits) {
#ifdef __AVX512F__
    return _mm512_cvtph_ps(_mm512_cvtepi32_epi16((__m512i)bits));
#else
    return _mm256_cvtph_ps(
        _mm_packus_epi32(_mm256_castsi256_si128((__m256i)bits), _mm256_extracti128_si256((__m256i)bits, 1)));
#endif
}

// The nearest f32, f16 or bf16, ties to even. A NaN stays a NaN.
CF_INLINE vf32 v_round_float(cf_dtype dtype, vf32 x) {
    if (dtype == CF_F16) return X86(cvtph_ps)(X86(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT));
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
        const vf32 value = v_select_f32(v_is_nan_f32(x), (vf32)wide_nan, x);
        CF_PER_ISA(_mm_storeu_si128, _mm256_storeu_si256)(to, X86(cvtps_ph)(value, _MM_FROUND_TO_NEAREST_INT));
    } else {
        const vu32 bits = (vu32)x, rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
        const native_int value = (native_int)v_select_i32(v_is_nan_f32(x), v_i32((int32_t)nan), (vi32)rounded);
#ifdef __AVX512F__
        _mm256_storeu_si256(to, _mm512_cvtepi32_epi16(value));
#else
        _mm_storeu_si128(to, _mm_packus_epi32(_mm256_castsi256_si128(value), _mm256_extracti128_si256(value, 1)));
#endif
    }
}
