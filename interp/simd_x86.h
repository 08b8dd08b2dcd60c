// The primitives of simd.h for AVX2 and AVX-512. Only that header includes this one.
#pragma once

#include <immintrin.h>

#ifdef __AVX512F__
#define CF_PER_ISA(avx2, avx512) avx512
#else
#define CF_PER_ISA(avx2, avx512) avx2
#endif

// SLEEF's functions on vf64. Its tanh agrees with the scalar one at every width.
#define V_EXP2_F64 CF_PER_ISA(Sleef_finz_exp2d4_u10avx2, Sleef_finz_exp2d8_u10avx512f)
#define V_TANH_F64 CF_PER_ISA(Sleef_cinz_tanhd4_u10avx, Sleef_cinz_tanhd8_u10avx512fnofma)

typedef CF_PER_ISA(__m256i, __m512i) native_int;

// The name of an intrinsic that differs only in its width.
#define X86(name) CF_PER_ISA(_mm256_##name, _mm512_##name)

CF_INLINE vf32 v_f32(float x) { return X86(set1_ps)(x); }
CF_INLINE vf64 v_f64(double x) { return X86(set1_pd)(x); }
CF_INLINE vi32 v_i32(int32_t x) { return (vi32)X86(set1_epi32)(x); }
CF_INLINE bool v_any(vi32 bits) {
    return CF_PER_ISA(!_mm256_testz_si256((__m256i)bits, (__m256i)bits),
                      _mm512_test_epi32_mask((__m512i)bits, (__m512i)bits) != 0);
}

CF_INLINE vi32 v_max_i32(vi32 a, vi32 b) { return (vi32)X86(max_epi32)((native_int)a, (native_int)b); }
CF_INLINE vi32 v_min_i32(vi32 a, vi32 b) { return (vi32)X86(min_epi32)((native_int)a, (native_int)b); }
CF_INLINE vu32 v_min_u32(vu32 a, vu32 b) { return (vu32)X86(min_epu32)((native_int)a, (native_int)b); }
CF_INLINE vu8 v_max_u8(vu8 a, vu8 b) { return (vu8)X86(max_epu8)((native_int)a, (native_int)b); }
CF_INLINE vu8 v_subtract_or_zero_u8(vu8 a, vu8 b) { return (vu8)X86(subs_epu8)((native_int)a, (native_int)b); }
CF_INLINE vf64 v_min_f64(vf64 a, vf64 b) { return X86(min_pd)(a, b); }
// `a > b ? a : b`, so a NaN in `a` gives `b`.
CF_INLINE vf32 v_max_f32(vf32 a, vf32 b) { return X86(max_ps)(a, b); }
CF_INLINE vf64 v_max_f64(vf64 a, vf64 b) { return X86(max_pd)(a, b); }

CF_INLINE vf32 v_fma_f32(vf32 a, vf32 b, vf32 c) { return X86(fmadd_ps)(a, b, c); }
CF_INLINE vf64 v_fma_f64(vf64 a, vf64 b, vf64 c) { return X86(fmadd_pd)(a, b, c); }

#define V_ROUND_F64(x, mode) CF_PER_ISA(_mm256_round_pd, _mm512_roundscale_pd)(x, (mode) | _MM_FROUND_NO_EXC)
CF_INLINE vf64 v_trunc_f64(vf64 x) { return V_ROUND_F64(x, _MM_FROUND_TO_ZERO); }
CF_INLINE vf64 v_floor_f64(vf64 x) { return V_ROUND_F64(x, _MM_FROUND_TO_NEG_INF); }
CF_INLINE vf64 v_nearest_f64(vf64 x) { return V_ROUND_F64(x, _MM_FROUND_TO_NEAREST_INT); }

// What these two give for a value out of range depends on the ISA.
CF_INLINE vi32 v_nearest_to_i32(vf32 x) { return (vi32)X86(cvtps_epi32)(x); }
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

// Each lane has an f16 in its low half, and zeros above.
CF_INLINE vf32 v_widen_f16(vu32 bits) {
#ifdef __AVX512F__
    return _mm512_cvtph_ps(_mm512_cvtepi32_epi16((__m512i)bits));
#else
    return _mm256_cvtph_ps(
        _mm_packus_epi32(_mm256_castsi256_si128((__m256i)bits), _mm256_extracti128_si256((__m256i)bits, 1)));
#endif
}

CF_INLINE vf32 v_load_f16(const void *from) {
    return X86(cvtph_ps)(CF_PER_ISA(_mm_loadu_si128, _mm256_loadu_si256)(from));
}
// These three round to nearest even, and need the default mode.
CF_INLINE vf32 v_round_to_f16(vf32 x) { return X86(cvtph_ps)(X86(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT)); }
CF_INLINE void v_store_f16(void *to, vf32 x) {
    CF_PER_ISA(_mm_storeu_si128, _mm256_storeu_si256)(to, X86(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT));
}
CF_INLINE vf64 v_nearest_f32(vf64 x) { return X86(cvtps_pd)(X86(cvtpd_ps)(x)); }

// Each lane is below 2^16.
CF_INLINE void v_store_halves(void *to, vi32 x) {
#ifdef __AVX512F__
    _mm256_storeu_si256(to, _mm512_cvtepi32_epi16((__m512i)x));
#else
    _mm_storeu_si128(to, _mm_packus_epi32(_mm256_castsi256_si128((__m256i)x), _mm256_extracti128_si256((__m256i)x, 1)));
#endif
}

// The products of the lanes' low halves.
CF_INLINE vi64 v_multiply_u32(vi64 a, vi64 b) { return (vi64)X86(mul_epu32)((native_int)a, (native_int)b); }

// The table is aligned for any vector.
CF_INLINE vi32 v_look_up_64(const int32_t table[64], vi32 row) {
#ifdef __AVX512F__
    const __m512i *part = (const __m512i *)table;
    return (vi32)_mm512_mask_blend_epi32(_mm512_test_epi32_mask((__m512i)row, _mm512_set1_epi32(32)),
                                         _mm512_permutex2var_epi32(part[0], (__m512i)row, part[1]),
                                         _mm512_permutex2var_epi32(part[2], (__m512i)row, part[3]));
#else
    return (vi32)_mm256_i32gather_epi32(table, (__m256i)row, 4);
#endif
}
CF_INLINE vi64 v_gather_i64(const long long *table, vi64 row) {
    return (vi64)CF_PER_ISA(_mm256_i64gather_epi64(table, (__m256i)row, 8),
                            _mm512_i64gather_epi64((__m512i)row, table, 8));
}

// A quad is four neighbouring lanes.
CF_INLINE vf32 v_from_own_quad(const void *lanes, size_t member) {
    return X86(permutevar_ps)(*(const vf32 *)lanes, (native_int)v_i32((int32_t)member));
}
CF_INLINE vf32 v_in_every_quad(const void *four) {
    return CF_PER_ISA(_mm256_broadcast_ps(four), _mm512_broadcast_f32x4(_mm_loadu_ps(four)));
}

CF_INLINE void v_transpose_4x4(const float *from, size_t from_stride, float *to, size_t to_stride) {
    __m128 rows[4];
    UNROLLED for (size_t i = 0; i < 4; i++) rows[i] = _mm_loadu_ps(from + i * from_stride);
    _MM_TRANSPOSE4_PS(rows[0], rows[1], rows[2], rows[3]);
    UNROLLED for (size_t i = 0; i < 4; i++) _mm_storeu_ps(to + i * to_stride, rows[i]);
}

CF_INLINE void v_transpose_8x8(const float *from, size_t from_stride, float *to, size_t to_stride) {
    UNROLLED for (size_t half = 0; half < 8; half += 4) {
        __m256 rows[4], pairs[4];
        UNROLLED for (size_t i = 0; i < 4; i++) {
            rows[i] = _mm256_loadu2_m128(from + (i + 4) * from_stride + half, from + i * from_stride + half);
        }
        UNROLLED for (size_t i = 0; i < 2; i++) {
            pairs[i] = _mm256_unpacklo_ps(rows[2 * i], rows[2 * i + 1]);
            pairs[i + 2] = _mm256_unpackhi_ps(rows[2 * i], rows[2 * i + 1]);
        }
        UNROLLED for (size_t i = 0; i < 4; i += 2) {
            _mm256_storeu_ps(to + (half + i) * to_stride, _mm256_shuffle_ps(pairs[i], pairs[i + 1], 0x44));
            _mm256_storeu_ps(to + (half + i + 1) * to_stride, _mm256_shuffle_ps(pairs[i], pairs[i + 1], 0xee));
        }
    }
}

// Sets the mode, with no inexact result so far, and returns the old one. Subnormal results may be flushed, for speed.
// Arithmetic can move across these calls, unless it is in a function that is not inlined.
CF_INLINE uint64_t v_enter_mode(v_rounding rounding) {
    static const unsigned modes[] = {_MM_ROUND_NEAREST, _MM_ROUND_TOWARD_ZERO, _MM_ROUND_DOWN};
    const unsigned old = _mm_getcsr();
    _mm_setcsr((old & ~(unsigned)_MM_EXCEPT_INEXACT) | _MM_FLUSH_ZERO_ON | modes[rounding]);
    return old;
}
CF_INLINE bool v_was_inexact(void) { return _mm_getcsr() & _MM_EXCEPT_INEXACT; }
CF_INLINE void v_leave_mode(uint64_t old) { _mm_setcsr((unsigned)old); }
