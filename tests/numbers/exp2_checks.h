// The exp2 functions on a stretch of inputs: quick tests take a sample of the stretches, and the slow one all.
#pragma once

#include "interp/numbers/exp2.h"
#include "tests/support/oracle.h"

#include <math.h>
#include <stdlib.h>

enum { STRETCH = 1024 };

static inline bool same_float(float a, float b) { return cf_f32_bits(a) == cf_f32_bits(b) || (isnan(a) && isnan(b)); }

// The C library's exp2 is within an ULP of f64, so it settles every input but the near-ties, which MPFR takes.
static inline float correctly_rounded_exp2(float x) {
    const double near = exp2((double)x);
    if (same_float((float)(near * (1 - 0x1p-44)), (float)(near * (1 + 0x1p-44)))) return (float)near;
    MPFR_DECL_INIT(exact, 200);
    mpfr_set_flt(exact, x, MPFR_RNDN);
    mpfr_exp2(exact, exact, MPFR_RNDN);
    return mpfr_get_flt(exact, MPFR_RNDN);
}

static inline size_t count_exp2_errors(uint32_t first) {
    float in[STRETCH], want[CF_EXP2_KINDS][STRETCH], got[STRETCH];
    size_t errors = 0;
    for (uint32_t i = 0; i < STRETCH; i++) {
        const float x = in[i] = cf_f32_from_bits(first + i), right = correctly_rounded_exp2(x);
        for (cf_exp2_kind kind = CF_EXP2_EXACT; kind < CF_EXP2_KINDS; kind++) {
            const float y = want[kind][i] = cf_exp2(kind, x);
            if (kind == CF_EXP2_EXACT || isnan(x))
                errors += !same_float(y, right);
            else if (x < -126 && kind != CF_EXP2_NVIDIA_SUBNORMAL)
                errors += cf_f32_bits(y) != 0;
            else
                errors += labs((long)cf_f32_bits(y) - (long)cf_f32_bits(right)) > 2;
        }
    }
    for (cf_isa isa = CF_ISA_SCALAR + 1; isa <= cf_isa_best(); isa++) {
        cf_exp2_kernel *const kernel = CF_SIMD_PICK(isa, cf_exp2);
        for (cf_exp2_kind kind = CF_EXP2_EXACT; kernel && kind < CF_EXP2_KINDS; kind++) {
            kernel(kind, memcpy(got, in, sizeof got), STRETCH);
            for (size_t i = 0; i < STRETCH; i++) errors += !same_float(got[i], want[kind][i]);
        }
    }
    return errors;
}
