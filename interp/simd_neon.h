// The primitives of simd.h for NEON. simd_x86.h explains them. Only simd.h includes this header.
#pragma once

#include <arm_neon.h>
#include <fenv.h>

#define V_EXP2_F64 Sleef_finz_exp2d2_u10advsimd
#define V_TANH_F64 Sleef_cinz_tanhd2_u10advsimdnofma

CF_INLINE vf32 v_f32(float x) { return vdupq_n_f32(x); }
CF_INLINE vf64 v_f64(double x) { return vdupq_n_f64(x); }
CF_INLINE vi32 v_i32(int32_t x) { return vdupq_n_s32(x); }
CF_INLINE bool v_any(vi32 bits) { return vmaxvq_u32((uint32x4_t)bits) != 0; }

CF_INLINE vi32 v_max_i32(vi32 a, vi32 b) { return vmaxq_s32(a, b); }
CF_INLINE vi32 v_min_i32(vi32 a, vi32 b) { return vminq_s32(a, b); }
CF_INLINE vu32 v_min_u32(vu32 a, vu32 b) { return vminq_u32(a, b); }
CF_INLINE vu8 v_max_u8(vu8 a, vu8 b) { return vmaxq_u8(a, b); }
CF_INLINE vu8 v_subtract_or_zero_u8(vu8 a, vu8 b) { return vqsubq_u8(a, b); }
// NEON's own minimum and maximum treat NaN and zeros otherwise.
CF_INLINE vf64 v_min_f64(vf64 a, vf64 b) { return vbslq_f64(vcltq_f64(a, b), a, b); }
CF_INLINE vf32 v_max_f32(vf32 a, vf32 b) { return vbslq_f32(vcgtq_f32(a, b), a, b); }
CF_INLINE vf64 v_max_f64(vf64 a, vf64 b) { return vbslq_f64(vcgtq_f64(a, b), a, b); }

CF_INLINE vf32 v_fma_f32(vf32 a, vf32 b, vf32 c) { return vfmaq_f32(c, a, b); }
CF_INLINE vf64 v_fma_f64(vf64 a, vf64 b, vf64 c) { return vfmaq_f64(c, a, b); }
CF_INLINE vf64 v_trunc_f64(vf64 x) { return vrndq_f64(x); }
CF_INLINE vf64 v_floor_f64(vf64 x) { return vrndmq_f64(x); }
CF_INLINE vf64 v_nearest_f64(vf64 x) { return vrndnq_f64(x); }

CF_INLINE vi32 v_nearest_to_i32(vf32 x) { return vcvtnq_s32_f32(x); }
CF_INLINE vi32 v_truncate_to_i32(vf32 x) { return vcvtq_s32_f32(x); }
CF_INLINE vf32 v_i32_to_f32(vi32 x) { return vcvtq_f32_s32(x); }
CF_INLINE vf64 v_load_f32_as_f64(const float *from) { return vcvt_f64_f32(*(const half_vf32 *)from); }
CF_INLINE vf64 v_load_i32_as_f64(const int32_t *from) { return vcvtq_f64_s64(vmovl_s32(vld1_s32(from))); }
CF_INLINE void v_store_f64_as_f32(float *to, vf64 x) { *(half_vf32 *)to = vcvt_f32_f64(x); }

CF_INLINE vi32 v_load_bits(size_t size, const void *from) {
    if (size == 4) return *(const vi32 *)from;
    if (size == 2) return (vi32)vmovl_u16(vreinterpret_u16_u8(vld1_u8(from)));
    uint32_t bytes;
    memcpy(&bytes, from, sizeof bytes);
    return (vi32)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes))));
}

CF_INLINE vf32 v_widen_f16(vu32 bits) { return vcvt_f32_f16(vreinterpret_f16_u16(vmovn_u32(bits))); }
CF_INLINE vf32 v_load_f16(const void *from) { return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from))); }
CF_INLINE vf32 v_round_to_f16(vf32 x) { return vcvt_f32_f16(vcvt_f16_f32(x)); }
CF_INLINE void v_store_f16(void *to, vf32 x) { vst1_u8(to, vreinterpret_u8_f16(vcvt_f16_f32(x))); }
CF_INLINE vf64 v_nearest_f32(vf64 x) { return vcvt_f64_f32(vcvt_f32_f64(x)); }
CF_INLINE void v_store_halves(void *to, vi32 x) { vst1_u8(to, vreinterpret_u8_s16(vmovn_s32(x))); }

CF_INLINE vi64 v_multiply_u32(vi64 a, vi64 b) {
    return (vi64)vmull_u32(vmovn_u64((uint64x2_t)a), vmovn_u64((uint64x2_t)b));
}
CF_INLINE vi32 v_look_up_64(const int32_t table[64], vi32 row) {
    return (vi32){table[row[0]], table[row[1]], table[row[2]], table[row[3]]};
}
CF_INLINE vi64 v_gather_i64(const long long *table, vi64 row) { return (vi64){table[row[0]], table[row[1]]}; }

CF_INLINE vf32 v_from_own_quad(const void *lanes, size_t member) {
    return (vf32)v_i32(((const int32_t *)lanes)[member]);
}
CF_INLINE vf32 v_in_every_quad(const void *four) { return *(const vf32 *)four; }

CF_INLINE void v_transpose_4x4(const float *from, size_t from_stride, float *to, size_t to_stride) {
    float32x4_t rows[4], pairs[4];
    UNROLLED for (size_t i = 0; i < 4; i++) rows[i] = vld1q_f32(from + i * from_stride);
    UNROLLED for (size_t i = 0; i < 2; i++) {
        pairs[i] = vzip1q_f32(rows[i], rows[i + 2]);
        pairs[i + 2] = vzip2q_f32(rows[i], rows[i + 2]);
    }
    UNROLLED for (size_t i = 0; i < 4; i += 2) {
        vst1q_f32(to + i * to_stride, vzip1q_f32(pairs[i], pairs[i + 1]));
        vst1q_f32(to + (i + 1) * to_stride, vzip2q_f32(pairs[i], pairs[i + 1]));
    }
}

CF_INLINE void v_transpose_8x8(const float *from, size_t from_stride, float *to, size_t to_stride) {
    UNROLLED for (size_t row = 0; row < 8; row += 4) {
        UNROLLED for (size_t column = 0; column < 8; column += 4)
            v_transpose_4x4(from + row * from_stride + column, from_stride, to + column * to_stride + row, to_stride);
    }
}

// Nothing is flushed here, since Arm's flushing takes subnormal operands too.
CF_INLINE uint64_t v_enter_mode(v_rounding rounding) {
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD};
    const int old = fegetround();
    feclearexcept(FE_INEXACT);
    fesetround(modes[rounding]);
    return (uint64_t)old;
}
CF_INLINE bool v_was_inexact(void) { return fetestexcept(FE_INEXACT); }
CF_INLINE void v_leave_mode(uint64_t old) { fesetround((int)old); }
