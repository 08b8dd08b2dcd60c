// The f32 exp2 functions and reciprocals that kernels use. docs/recipes.md describes each.
#pragma once

#include "interp/base/isa.h"

typedef enum {
    CF_EXP2_EXACT,
    CF_EXP2_PORTABLE,
    CF_EXP2_NVIDIA, // ex2.approx.ftz.f32
    CF_EXP2_AMD,
    CF_EXP2_NVIDIA_SUBNORMAL, // ex2.approx.f32
    CF_EXP2_KINDS
} cf_exp2_kind;

float cf_exp2(cf_exp2_kind kind, float x);
float cf_nvidia_rcp(float x); // rcp.approx.ftz.f32

// In place, for a multiple of 16 values, and equal to cf_exp2 but for NaN patterns.
typedef void cf_exp2_kernel(cf_exp2_kind kind, float *values, size_t count);
cf_exp2_kernel CF_OF_EACH_ISA(cf_exp2, );

// The same for any count and any ISA.
void cf_exp2_run(cf_isa isa, cf_exp2_kind kind, float *values, size_t count);

// The constants that the kernels share with the definitions.
extern const int32_t cf_nvidia_ex2_table[64][3], cf_nvidia_rcp_table[128][3], cf_amd_exp_table[32][4];
// The portable polynomial for 2^f on [-1/2, 1/2], highest power first: a least-squares fit of the relative error.
static const float cf_exp2_polynomial[] = {
    0x1.4258d8p-13F, 0x1.5f44dcp-10F, 0x1.3b2cc4p-7F, 0x1.c6aed6p-5F, 0x1.ebfbdcp-3F, 0x1.62e43p-1F, 1};
// The only inputs for which f64 exp2, narrowed, is not the correctly rounded f32; both round up.
static const float cf_exp2_near_ties[] = {0x1.853a6ep-9F, -0x1.e7526ep-6F};
