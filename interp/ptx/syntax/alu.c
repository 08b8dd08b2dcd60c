// The float arithmetic and conversions that the op alu defines, for itself and for kernels.
#include "interp/ptx/syntax/rows.h"

// clang-format off
#define ARITHMETIC {CF_OP_ADD, CF_OP_SUB, CF_OP_MUL}
#define SIGNS      {CF_OP_NEG, CF_OP_ABS}
#define EXTREMES   {CF_OP_MIN, CF_OP_MAX}
#define THIRD      {CF_O_C, CF_FIRST_TYPE, CF_IS_READ | CF_IS_OPTIONAL, .min_sm = 100}
#define CONVERTS   {OUT_AS(D, CF_FIRST_TYPE, CF_MAY_BE_WIDER), IN_AS(A, CF_SECOND_TYPE, CF_MAY_BE_WIDER)}
#define PACKS      {OUT_AS(D, CF_FIRST_TYPE, CF_MAY_BE_WIDER), IN_AS(A, CF_SECOND_TYPE, CF_MAY_BE_WIDER), IN_AS(B, CF_SECOND_TYPE, CF_MAY_BE_WIDER)}

const cf_syntax cf_alu_syntax[] = {
    {ARITHMETIC,  MAYBE(ROUNDING),                ".f64",       {D, A, B}},
    {ARITHMETIC,  MAYBE(ROUNDING) "{.ftz}{.sat}", ".f32",       {D, A, B}},
    {ARITHMETIC,  MAYBE(ROUNDING) "{.ftz}",       ".f32x2",     {D, A, B}, 100},
    {ARITHMETIC,  "{.rn}{.ftz}{.sat}",            HALVES,       {D, A, B}, 53},
    {ARITHMETIC,  "{.rn}",                        BRAIN_HALVES, {D, A, B}, 90},
    {{CF_OP_FMA}, ROUNDING,                       ".f64",       {D, A, B, C}},
    {{CF_OP_FMA}, ROUNDING "{.ftz}{.sat}",        ".f32",       {D, A, B, C}},
    {{CF_OP_FMA}, ROUNDING "{.ftz}",              ".f32x2",     {D, A, B, C}, 100},
    {{CF_OP_FMA}, ".rn{.ftz}{.sat|relu@80}",      HALVES,       {D, A, B, C}, 53},
    {{CF_OP_FMA}, ".rn{.relu}",                   BRAIN_HALVES, {D, A, B, C}, 80},
    {SIGNS,       "",                             ".f64",       {D, A}},
    {SIGNS,       "{.ftz}",                       ".f32",       {D, A}},
    {SIGNS,       "{.ftz}",                       HALVES,       {D, A}, 53},
    {SIGNS,       "",                             BRAIN_HALVES, {D, A}, 80},
    {EXTREMES,    "",                             ".f64",       {D, A, B}},
    {EXTREMES,    "{.ftz}{.NaN@80}",              ".f32",       {D, A, B, THIRD}},
    {EXTREMES,    "{.ftz}{.NaN}",                 HALVES,       {D, A, B}, 80},
    {EXTREMES,    "{.ftz}{.NaN}.xorsign.abs",     HALVES "|f32", {D, A, B}, 86},
    {EXTREMES,    "{.NaN}",                       BRAIN_HALVES, {D, A, B}, 80},
    {EXTREMES,    "{.NaN}.xorsign.abs",           BRAIN_HALVES, {D, A, B}, 86},
    {{CF_OP_EX2}, ".approx{.ftz}",                ".f32",       {D, A}},
    {{CF_OP_EX2}, ".approx",                      HALVES,       {D, A}, 75},
    {{CF_OP_EX2}, ".approx.ftz",                  BRAIN_HALVES, {D, A}, 90},
    {{CF_OP_RCP}, ROUNDING "|approx{.ftz}",       ".f32",       {D, A}},
    {{CF_OP_RCP}, ROUNDING,                       ".f64",       {D, A}},
    {{CF_OP_RCP}, ".approx.ftz",                  ".f64",       {D, A}},
    {{CF_OP_SQRT}, ROUNDING "|approx{.ftz}",      ".f32",       {D, A}},
    {{CF_OP_SQRT}, ROUNDING,                      ".f64",       {D, A}},
    {{CF_OP_RSQRT}, ".approx{.ftz}",              ".f32|f64",   {D, A}},
    {{CF_OP_LG2, CF_OP_SIN, CF_OP_COS}, ".approx{.ftz}", ".f32", {D, A}},
    {{CF_OP_TANH}, ".approx",  HALVES "|f32|bf16@90|bf16x2@90", {D, A}, 75},

    {{CF_OP_CVT}, ROUNDING "{.ftz}{.sat}",         ".f16.f32",           CONVERTS},
    {{CF_OP_CVT}, ROUNDING "{.ftz}{.sat}",         ".f32.f64",           CONVERTS},
    {{CF_OP_CVT}, ROUNDING "{.sat}",               ".f16.f64",           CONVERTS},
    {{CF_OP_CVT}, ".rn|rz.satfinite",              ".f16|bf16@80.f32",   CONVERTS, 75},
    {{CF_OP_CVT}, ".rn|rz.relu{.satfinite}",       ".f16|bf16.f32",      CONVERTS, 80},
    {{CF_OP_CVT}, ".rn|rz{.relu}{.satfinite}",     ".f16x2|bf16x2.f32",  PACKS,    80},
    {{CF_OP_CVT}, ROUNDING "{.ftz}",               ".bf16.f32",          CONVERTS, 80},
    {{CF_OP_CVT}, ROUNDING,                        ".bf16.f64",          CONVERTS, 90},
    {{CF_OP_CVT}, "{.ftz}{.sat}",                  ".f32.f16|f32",       CONVERTS},
    {{CF_OP_CVT}, "{.ftz}{.sat}",                  ".f64.f32",           CONVERTS},
    {{CF_OP_CVT}, "{.sat}",                        ".f64.f16",           CONVERTS},
    {{CF_OP_CVT}, "{.ftz@90}",                     ".f32.bf16",          CONVERTS, 80},
    {{CF_OP_CVT}, "",                              ".f64.bf16",          CONVERTS, 90},
    {{CF_OP_CVT}, MAYBE(ROUNDING),                 ".f16.bf16",          CONVERTS, 90},
    {{CF_OP_CVT}, MAYBE(ROUNDING),                 ".bf16.f16",          CONVERTS, 90},
    {{CF_OP_CVT}, ".rna{.satfinite}",              ".tf32.f32",          CONVERTS, 80},
    {{CF_OP_CVT}, ".rn|rz{.relu}{.satfinite@100}", ".tf32.f32",          CONVERTS, 90},
    {{CF_OP_CVT}, ".rn{.relu}.satfinite",          FP8S ".f32",          PACKS,    89},
    {{CF_OP_CVT}, ".rn{.relu}.satfinite",          FP8S ".f16x2",        CONVERTS, 89},
    {{CF_OP_CVT}, ".rn{.relu}",                    ".f16x2" FP8S,        CONVERTS, 89},
    {{CF_OP_CVT}, ".rn{.relu}.satfinite",          FP4_FP6 ".f32",       PACKS,    100, BLACKWELL},
    {{CF_OP_CVT}, ".rn{.relu}",                    ".f16x2" FP4_FP6,     CONVERTS, 100, BLACKWELL},
    {{CF_OP_CVT}, ".rz|rp{.satfinite}",            ".ue8m0x2.f32",       PACKS,    100, BLACKWELL},
    {{CF_OP_CVT}, ".rz|rp{.satfinite}",            ".ue8m0x2.bf16x2",    CONVERTS, 100, BLACKWELL},
    {{CF_OP_CVT}, ".rn",                           ".bf16x2.ue8m0x2",    CONVERTS, 100, BLACKWELL},
    {0},
};
// clang-format on
