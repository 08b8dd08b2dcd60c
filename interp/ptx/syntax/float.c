// The float instructions and conversions that only kernels have.
#include "interp/ptx/syntax/rows.h"

// clang-format off
#define CONVERTS   {OUT_AS(D, CF_FIRST_TYPE, CF_MAY_BE_WIDER), IN_AS(A, CF_SECOND_TYPE, CF_MAY_BE_WIDER)}
#define TO_INTEGER ".rni|rzi|rpi|rmi"
#define WHOLE      INTEGERS "|u8|s8"

const cf_syntax cf_float_syntax[] = {
    {{CF_OP_MAD},      ROUNDING "{.ftz}{.sat}",       ".f32",     {D, A, B, C}},
    {{CF_OP_MAD},      ROUNDING,                      ".f64",     {D, A, B, C}},
    {{CF_OP_DIV},      ROUNDING "|approx|full{.ftz}", ".f32",     {D, A, B}},
    {{CF_OP_DIV},      ROUNDING,                      ".f64",     {D, A, B}},
    {{CF_OP_RCP},      ROUNDING,                      ".f64",     {D, A}},
    {{CF_OP_RCP},      ".approx.ftz",                 ".f64",     {D, A}},
    {{CF_OP_SQRT},     ROUNDING "|approx{.ftz}",      ".f32",     {D, A}},
    {{CF_OP_SQRT},     ROUNDING,                      ".f64",     {D, A}},
    {{CF_OP_RSQRT},    ".approx{.ftz}",               ".f32|f64", {D, A}},
    {{CF_OP_LG2, CF_OP_SIN, CF_OP_COS}, ".approx{.ftz}", ".f32",  {D, A}},
    {{CF_OP_TANH},     ".approx",                     HALVES "|f32|bf16@90|bf16x2@90", {D, A}, 75},
    {{CF_OP_COPYSIGN}, "",                            ".f32|f64", {D, A, B}},
    {{CF_OP_TESTP},    ".finite|infinite|number|notanumber|normal|subnormal", ".f32|f64", {OUT(D, CF_T_PRED), A}},

    {{CF_OP_CVT}, "{.sat}",                  WHOLE WHOLE,      CONVERTS},
    {{CF_OP_CVT}, TO_INTEGER "{.ftz}{.sat}", WHOLE ".f32",     CONVERTS},
    {{CF_OP_CVT}, TO_INTEGER "{.sat}",       WHOLE ".f16|f64", CONVERTS},
    {{CF_OP_CVT}, TO_INTEGER,                WHOLE ".bf16",    CONVERTS, 90},
    {{CF_OP_CVT}, ROUNDING "{.ftz}{.sat}",   ".f32" WHOLE,     CONVERTS},
    {{CF_OP_CVT}, ROUNDING "{.sat}",         ".f16|f64" WHOLE, CONVERTS},
    {{CF_OP_CVT}, ROUNDING,                  ".bf16" WHOLE,    CONVERTS, 90},
    {{CF_OP_CVT}, TO_INTEGER "{.ftz}{.sat}", ".f32.f32",       CONVERTS},
    {{CF_OP_CVT}, MAYBE(TO_INTEGER) "{.sat}", ".f16.f16",      CONVERTS},
    {{CF_OP_CVT}, MAYBE(TO_INTEGER) "{.sat}", ".f64.f64",      CONVERTS},
    {{CF_OP_CVT}, MAYBE(TO_INTEGER),         ".bf16.bf16",     CONVERTS, 90},
    {{CF_OP_CVT_PACK}, ".sat", ".u16|s16.s32",                 {OUT(D, CF_T_U32), IN(A, CF_T_S32), IN(B, CF_T_S32)}, 72},
    {{CF_OP_CVT_PACK}, ".sat", ".u8|s8|u4@75|s4@75|u2@75|s2@75.s32.b32", {OUT(D, CF_T_U32), IN(A, CF_T_S32), IN(B, CF_T_S32), IN(C, CF_T_B32)}, 72},
    {0},
};
// clang-format on
