// Grid arithmetic in f64 lanes. An exponent e is held as the number 2^e, and 0 stands for none, so that adding
// exponents is a multiplication. Inf and NaN stay non-finite through all of it.
#pragma once

#include "interp/simd.h"

#include <math.h>

CF_INLINE vf64 v_lead(vf64 x) { return (vf64)((vi64)x & 0x7ff0000000000000); }
CF_INLINE vf64 v_at_least(vf64 power, double lowest) { return v_max_f64(power, v_f64(lowest)); }
CF_INLINE vf64 v_exponent(vf64 x, double min_power) {
    return (vf64)((vi64)v_at_least(v_lead(x), min_power) & (x != 0));
}
CF_INLINE vf64 v_inverse(vf64 power) { return (vf64)(0x7fe0000000000000 - (vu64)power); }

// The grid that lies `fraction` below an exponent, which may be none.
CF_INLINE vf64 v_grid(vf64 power, double fraction) { return v_at_least(power, 0x1p-900) * fraction; }
CF_INLINE vf64 v_truncate_to_grid(vf64 x, vf64 grid) { return v_trunc_f64(x * v_inverse(grid)) * grid; }
CF_INLINE vf64 v_floor_to_grid(vf64 x, vf64 grid) { return v_floor_f64(x * v_inverse(grid)) * grid; }
CF_INLINE vf64 v_nearest_on_grid(vf64 x, vf64 grid) { return v_nearest_f64(x * v_inverse(grid)) * grid; }

// By integer steps, which heed no rounding mode and raise no flag: 29 bits go.
CF_INLINE vf64 v_nearest_normal_f32(vf64 x) {
    return (vf64)(((vu64)x + 0xfffffff + ((vu64)x >> 29 & 1)) & ~UINT64_C(0x1fffffff));
}
