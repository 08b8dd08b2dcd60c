// What the fast paths share. Only *_simd.c files include it.
#pragma once

#include "interp/machine/machine.h"
#include "interp/ptx/instructions/handlers.h"
#include "interp/simd.h"

#include <math.h>

typedef uint32_t u32;
typedef int32_t s32;
typedef uint64_t u64;
typedef int64_t s64;
typedef float f32;

#define EACH(lane) for (size_t lane = 0; (lane) < CF_LANES; (lane)++)
// An operand that the statement lacks stands for its last.
#define ROW(type, item) ((type *)warp->rows[statement->operands[CF_MIN(item, statement->count - 1)].row])

#define DEFINE_STORE(type)                                                                                             \
    CF_INLINE void store_##type(void *row, const type *values, uint32_t lanes) {                                       \
        type blended[CF_LANES];                                                                                        \
        if (lanes != CF_ALL_LANES) {                                                                                   \
            memcpy(blended, row, sizeof blended);                                                                      \
            EACH(i) blended[i] = lanes >> i & 1 ? values[i] : blended[i];                                              \
            values = blended;                                                                                          \
        }                                                                                                              \
        memcpy(row, values, sizeof blended);                                                                           \
    }
DEFINE_STORE(u32)
DEFINE_STORE(u64)

// The result has type D. The expression sees the sources as a and b of type A, and c of type C.
#define LANEWISE(name, D, A, C, expression)                                                                            \
    static bool name(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {                                   \
        const A *all_a = ROW(A, 1U), *all_b = ROW(A, 2U);                                                              \
        const C *all_c = ROW(C, 3U);                                                                                   \
        const unsigned accepted __attribute__((unused)) = statement->form->comparison;                                 \
        const u32 product_sign __attribute__((unused)) = (u32)statement->negates_product << 31;                        \
        const u32 sum_sign __attribute__((unused)) = (u32)statement->negates_sum << 31;                                \
        D results[CF_LANES];                                                                                           \
        EACH(i) {                                                                                                      \
            const A a = all_a[i], b __attribute__((unused)) = all_b[i];                                                \
            const C c __attribute__((unused)) = all_c[i];                                                              \
            results[i] = (D)(expression);                                                                              \
        }                                                                                                              \
        store_##D(ROW(D, 0U), results, lanes);                                                                         \
        return true;                                                                                                   \
    }
#define ON_32(name, expression) LANEWISE(name, u32, u32, u32, expression)
#define ON_64(name, expression) LANEWISE(name, u64, u64, u64, expression)

enum { MAGNITUDE = INT32_MAX, INFINITY_BITS = 0x7f800000 };

CF_INLINE bool is_nan(u32 x) { return (s32)(x & MAGNITUDE) > INFINITY_BITS; }
CF_INLINE u32 canonical(u32 x) { return is_nan(x) ? MAGNITUDE : x; }
CF_INLINE u32 flush(u32 x) { return x & INFINITY_BITS ? x : x & ~(u32)MAGNITUDE; }
CF_INLINE f32 real(u32 x) { return cf_f32_from_bits(x); }
CF_INLINE f32 normal(u32 x) { return real(flush(x)); }
CF_INLINE u32 kept(f32 x) { return canonical(cf_f32_bits(x)); }
CF_INLINE u32 flushed(f32 x) { return flush(kept(x)); }

// As CF_FLUSH_UNBOUNDED. Twice the result has all 24 bits wherever that matters.
CF_INLINE u32 flushed_by(f32 x, f32 doubled) {
    return fabsf(doubled) < 0x1p-125F ? cf_f32_bits(x) & ~(u32)MAGNITUDE : kept(x);
}
CF_INLINE u32 flushed_product(f32 a, f32 b) { return flushed_by(a * b, (a + a) * b); }
CF_INLINE u32 flushed_fma(f32 a, f32 b, f32 c) { return flushed_by(fmaf(a, b, c), fmaf(a + a, b, c + c)); }

CF_INLINE u32 to_bf16(u32 x) { return is_nan(x) ? 0x7fff : (x + 0x7fff + (x >> 16 & 1)) >> 16; }

// Those of floats_simd.c.
cf_handler CF_OF_THIS_ISA(cf_divide_approximately), CF_OF_THIS_ISA(cf_fuse_halves), CF_OF_THIS_ISA(cf_fuse_directed),
    CF_OF_THIS_ISA(cf_compute_doubles);
