// NVIDIA's special function unit, which SASS calls MUFU. Each function but tanh takes a subnormal input for zero,
// and all give 0x7fffffff for NaN. cf_nvidia_rcp is declared in exp2.h.
//
// Measured: ex2, rcp, rsqrt, sqrt and tanh hash to whole dumps of sm_89 GPUs. lg2, sin and cos equal the 40 results of
// each that SFU-Sim recorded on an A100, most of them special values.
#pragma once

#include "interp/numbers/exp2.h"

float cf_nvidia_ex2(float x);   // ex2.approx.ftz.f32
float cf_nvidia_lg2(float x);   // lg2.approx.ftz.f32
float cf_nvidia_rsqrt(float x); // rsqrt.approx.ftz.f32
float cf_nvidia_sqrt(float x);  // sqrt.approx.ftz.f32
float cf_nvidia_tanh(float x);  // tanh.approx.f32
// sin.approx.f32 and cos.approx.f32, on which .ftz has no effect. They take radians: ptxas's scaling is included.
float cf_nvidia_sin(float x);
float cf_nvidia_cos(float x);

// A table by column, for vector code: c0, and c1 and c2 as the halves of one word.
typedef struct {
    _Alignas(64) int32_t constants[64], slopes[64];
} cf_nvidia_columns;

extern const cf_nvidia_columns cf_nvidia_ex2_columns;
extern const int32_t cf_nvidia_lg2_table[64][3], cf_nvidia_rsqrt_table[128][3], cf_nvidia_sin_table[64][3];
extern const int32_t cf_nvidia_sqrt_table[128][3], cf_nvidia_tanh_table[51][3];
