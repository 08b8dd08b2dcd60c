// The float instructions and conversions that only kernels have.
#include "interp/ptx/syntax/rows.h"

// clang-format off
#define CONVERTS   {OUT_AS(D, CF_FIRST_TYPE, CF_MAY_BE_WIDER), IN_AS(A, CF_SECOND_TYPE, CF_MAY_BE_WIDER)}
#define PACKED     OUT_AS(D, CF_T_U32, CF_MAY_BE_WIDER), IN_AS(A, CF_T_S32, CF_MAY_BE_WIDER), IN_AS(B, CF_T_S32, CF_MAY_BE_WIDER)
#define TO_INTEGER ".rni|rzi|rpi|rmi"
#define WHOLE      INTEGERS "|u8|s8"
#define RANDOM_BITS IN(C, CF_T_B32)

const cf_syntax cf_float_syntax[] = {
    {{CF_OP_MAD},      ROUNDING "{.ftz}{.sat}",       ".f32",     {D, A, B, C}},
    {{CF_OP_MAD},      ROUNDING,                      ".f64",     {D, A, B, C}},
    {{CF_OP_MAD},      "{.ftz}{.sat}",                ".f32",     {D, A, B, C}, .removed = {32, 20}},
    {{CF_OP_MAD},      "",                            ".f64",     {D, A, B, C}, .removed = {14, 0}},
    {{CF_OP_DIV},      ROUNDING "|approx|full{.ftz}", ".f32",     {D, A, B}},
    {{CF_OP_DIV},      ROUNDING,                      ".f64",     {D, A, B}},
    {{CF_OP_ADD, CF_OP_SUB}, MAYBE(ROUNDING) "{.sat}", ".f32.f16|bf16", {D, IN(A, CF_SECOND_TYPE), C}, 100},
    {{CF_OP_FMA},      ROUNDING "{.sat}", ".f32.f16|bf16", {D, IN(A, CF_SECOND_TYPE), IN(B, CF_SECOND_TYPE), C}, 100},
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
    {{CF_OP_CVT}, ".rs{.relu}{.satfinite}", ".f16x2|bf16x2.f32", {D, IN(A, CF_T_F32), IN(B, CF_T_F32), RANDOM_BITS}, 100, CF_SM100},
    {{CF_OP_CVT}, ".rs{.relu}.satfinite", ".e4m3x4|e5m2x4|e2m1x4|e2m3x4|e3m2x4.f32", {D, IN_AS(A, CF_T_F32, CF_IS_LIST), RANDOM_BITS}, 100, CF_SM100},
    {{CF_OP_CVT}, ".rn{.relu}.satfinite",    FP8S ".bf16x2",          CONVERTS, 100, BLACKWELL, .since = 91},
    {{CF_OP_CVT}, ".rn{.relu}.satfinite",    FP4_FP6 ".bf16x2",       CONVERTS, 100, BLACKWELL, .since = 91},
    {{CF_OP_CVT}, ".rn{.relu}.satfinite",    ".e2m3x2|e3m2x2.f16x2",  CONVERTS, 100, BLACKWELL, .since = 91},
    {{CF_OP_CVT}, ".rn{.relu}.satfinite",    ".e2m1x2.f16x2",         CONVERTS, 100, BLACKWELL, .since = 86},
    {{CF_OP_CVT}, ".rn{.relu}{.satfinite}",  ".bf16x2" FP8S,          CONVERTS, 100, BLACKWELL, .since = 92},
    {{CF_OP_CVT}, ".rn{.relu}{.satfinite}",  ".bf16x2" FP4_FP6,       CONVERTS, 100, BLACKWELL, .since = 92},
    {{CF_OP_CVT}, ROUNDING "{.ftz@90}",      ".f32.bf16",      CONVERTS, 80},
    {{CF_OP_CVT}, ROUNDING,                  ".f64.bf16",      CONVERTS, 90},
    {{CF_OP_CVT_PACK}, ".sat", ".u16|s16.s32",                 {PACKED}, 72},
    {{CF_OP_CVT_PACK}, ".sat", ".u8|s8|u4@75|s4@75|u2@75|s2@75.s32.b32", {PACKED, IN_AS(C, CF_T_B32, CF_MAY_BE_WIDER)}, 72},
    {0},
};
// clang-format on
