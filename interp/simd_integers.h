// Sums of products of bytes, for *_simd.c files.
#pragma once

#include "interp/simd.h"

// Each 16-bit lane gets the two products of its bytes, added. The bytes of `b` are signed, and the sum must fit.
CF_INLINE vi16 v_multiply_byte_pairs(vu8 a, vu8 b) {
#ifdef __AVX2__
    return (vi16)X86(maddubs_epi16)((native_int)a, (native_int)b);
#else
    const vi16 low = (vi16)((vu16)b << 8) >> 8, high = (vi16)b >> 8;
    return (vi16)((vu16)a & 0xff) * low + (vi16)((vu16)a >> 8) * high;
#endif
}

// Each 32-bit lane gets the sum of its two halves.
CF_INLINE vi32 v_add_halves(vi16 x) {
#ifdef __AVX2__
    return (vi32)X86(madd_epi16)((native_int)x, X86(set1_epi16)(1));
#else
    return ((vi32)((vu32)x << 16) >> 16) + ((vi32)x >> 16);
#endif
}
