// Integer arithmetic, logic, shifts and bit fields.
#include "interp/ptx/syntax/rows.h"

// clang-format off
#define SIGNED     ".s16|s32|s64"
#define WORDS      ".u32|s32"
#define LONG_ONES  ".u32|s32|u64|s64"
#define PAIRS      "|u16x2@90|s16x2@90"
#define WIDE_D     OUT(D, CF_TWICE_FIRST_TYPE)
#define COUNTED    OUT(D, CF_T_U32)
#define CARRY_IN   IN_AS(CARRY_IN, CF_T_PRED, CF_IS_CARRY)
#define CARRY_OUT  {CF_O_CARRY_OUT, CF_T_PRED, CF_IS_WRITTEN | CF_IS_CARRY, .with = CF_M_CC}
#define DOT        {COUNTED, A, IN(B, CF_SECOND_TYPE), IN(C, CF_T_U32)}
#define VIDEO      D, IN(A, CF_SECOND_TYPE), IN(B, CF_THIRD_TYPE)
#define ON_WORDS   {CF_OP_VADD, CF_OP_VSUB, CF_OP_VABSDIFF, CF_OP_VMIN, CF_OP_VMAX}
#define ON_HALVES  {CF_OP_VADD2, CF_OP_VSUB2, CF_OP_VABSDIFF2, CF_OP_VMIN2, CF_OP_VMAX2}
#define ON_BYTES   {CF_OP_VADD4, CF_OP_VSUB4, CF_OP_VABSDIFF4, CF_OP_VMIN4, CF_OP_VMAX4}

const cf_syntax cf_integer_syntax[] = {
    {{CF_OP_ADD},              "",                 INTEGERS PAIRS,     {D, A, B}},
    {{CF_OP_SUB},              "",                 INTEGERS,           {D, A, B}},
    {{CF_OP_ADD, CF_OP_SUB},   ".sat",             ".s32",             {D, A, B}},
    {{CF_OP_MUL},              ".lo|hi",           INTEGERS,           {D, A, B}},
    {{CF_OP_MUL},              ".wide",            ".u16|u32|s16|s32", {WIDE_D, A, B}},
    {{CF_OP_MAD},              ".lo|hi",           INTEGERS,           {D, A, B, C}},
    {{CF_OP_MAD},              ".wide",            ".u16|u32|s16|s32", {WIDE_D, A, B, IN(C, CF_TWICE_FIRST_TYPE)}},
    {{CF_OP_MAD, CF_OP_MAD24}, ".hi.sat",          ".s32",             {D, A, B, C}},
    {{CF_OP_MUL24},            ".lo|hi",           WORDS,              {D, A, B}},
    {{CF_OP_MAD24},            ".lo|hi",           WORDS,              {D, A, B, C}},
    {{CF_OP_SAD},              "",                 INTEGERS,           {D, A, B, C}},
    {{CF_OP_DIV, CF_OP_REM},   "",                 INTEGERS,           {D, A, B}},
    {{CF_OP_ABS, CF_OP_NEG},   "",                 SIGNED,             {D, A}},
    {{CF_OP_MIN, CF_OP_MAX},   "",                 INTEGERS PAIRS,     {D, A, B}},
    {{CF_OP_MIN, CF_OP_MAX},   ".relu",            ".s32|s16x2",       {D, A, B}, 90},
    {{CF_OP_DP4A},             "",                 WORDS WORDS,        DOT},
    {{CF_OP_DP2A},             ".lo|hi",           WORDS WORDS,        DOT},
    {{CF_OP_ADD, CF_OP_SUB},   ".cc",              LONG_ONES,          {D, A, B, CARRY_OUT}},
    {{CF_OP_ADDC, CF_OP_SUBC}, "{.cc}",            LONG_ONES,          {D, A, B, CARRY_IN, CARRY_OUT}},
    {{CF_OP_MAD},              ".lo|hi.cc",        LONG_ONES,          {D, A, B, C, CARRY_OUT}},
    {{CF_OP_MADC},             ".lo|hi{.cc}",      LONG_ONES,          {D, A, B, C, CARRY_IN, CARRY_OUT}},

    // The executor has no selectors of bytes or halves.
    {ON_WORDS,                 "{.sat}",                        WORDS WORDS WORDS,  {VIDEO, OPTIONAL(C, CF_T_U32)}},
    {ON_WORDS,                 "{.sat}.add|min|max",            WORDS WORDS WORDS,  {VIDEO, IN(C, CF_T_U32)}},
    {{CF_OP_VSHL, CF_OP_VSHR}, "{.sat}.clamp|wrap",             WORDS WORDS ".u32", {VIDEO, OPTIONAL(C, CF_T_U32)}},
    {{CF_OP_VSHL, CF_OP_VSHR}, "{.sat}.clamp|wrap.add|min|max", WORDS WORDS ".u32", {VIDEO, IN(C, CF_T_U32)}},
    {ON_HALVES,                "{.sat|add}",                    WORDS WORDS WORDS,  {VIDEO, IN(C, CF_T_U32)}},
    {ON_BYTES,                 "{.sat|add}",                    WORDS WORDS WORDS,  {VIDEO, IN(C, CF_T_U32)}},

    {{CF_OP_AND, CF_OP_OR, CF_OP_XOR}, "",         BITS "|pred",       {D, A, B}},
    {{CF_OP_NOT},              "",                 BITS "|pred",       {D, A}},
    {{CF_OP_CNOT},             "",                 BITS,               {D, A}},
    {{CF_OP_LOP3},             "",                 ".b32",             {D, A, B, C, LITERAL(E)}},
    {{CF_OP_SHL},              "",                 BITS,               {D, A, IN(B, CF_T_U32)}},
    {{CF_OP_SHR},              "",                 INTEGERS "|b16|b32|b64", {D, A, IN(B, CF_T_U32)}},
    {{CF_OP_SHF},              ".l|r.clamp|wrap",  ".b32",             {D, A, B, IN(C, CF_T_U32)}},
    {{CF_OP_BMSK},             ".clamp|wrap",      ".b32",             {OUT(D, CF_T_U32), IN(A, CF_T_U32), IN(B, CF_T_U32)}},
    {{CF_OP_SZEXT},            ".clamp|wrap",      WORDS,              {D, A, IN(B, CF_T_U32)}},
    {{CF_OP_POPC, CF_OP_CLZ},  "",                 ".b32|b64",         {COUNTED, A}},
    {{CF_OP_BFIND},            "{.shiftamt}",      LONG_ONES,          {COUNTED, A}},
    {{CF_OP_FNS},              "",                 ".b32",             {D, A, B, C}},
    {{CF_OP_BREV},             "",                 ".b32|b64",         {D, A}},
    {{CF_OP_BFE},              "",                 LONG_ONES,          {D, A, IN(B, CF_T_U32), IN(C, CF_T_U32)}},
    {{CF_OP_BFI},              "",                 ".b32|b64",         {D, A, B, IN(C, CF_T_U32), IN(E, CF_T_U32)}},
    {{CF_OP_PRMT},             "{.f4e|b4e|rc8|ecl|ecr|rc16}", ".b32",  {D, A, B, C}},
    {0},
};
// clang-format on
