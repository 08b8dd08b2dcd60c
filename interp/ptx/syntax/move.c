// Moves, comparisons and selections, and the conversions of addresses.
#include "interp/ptx/syntax/rows.h"

// clang-format off
#define PLAIN      INTEGERS "|b16|b32|b64|f32|f64"
#define SPACE      ".global|local|const|param|param::entry|" ANY_SHARED
#define EQUALITY   ".eq|ne"
#define ORDER      EQUALITY "|lt|le|gt|ge"
#define UNSIGNED   ORDER "|lo|ls|hi|hs"
#define OF_FLOATS  ORDER "|equ|neu|ltu|leu|gtu|geu|num|nan"
#define PREDICATE  OUT_AS(D, CF_T_PRED, CF_MAY_BE_DISCARDED)
#define SOURCES    IN(A, CF_SECOND_TYPE), IN(B, CF_SECOND_TYPE)
#define WORD_TRUTH ".u32|s32|f32"

// Each comparison has a second row, which combines its outcome with a predicate.
#define COMPARISON(opcode, modifiers, types, sm, ...)                                                                  \
    {{opcode}, modifiers,               types, {__VA_ARGS__},                  sm},                                    \
    {{opcode}, modifiers ".and|or|xor", types, {__VA_ARGS__, IN(C, CF_T_PRED)}, sm}
#define SETP(modifiers, types, sm) COMPARISON(CF_OP_SETP, modifiers, types, sm, PREDICATE, OR_PREDICATE, A, B)
#define SET(modifiers, types, sm)  COMPARISON(CF_OP_SET, modifiers, types, sm, D, SOURCES)

const cf_syntax cf_move_syntax[] = {
    {{CF_OP_MOV}, "{.v2|v4}", PLAIN "|pred|b128",
     {OUT_AS(D, CF_FIRST_TYPE, CF_IS_LIST), IN_AS(A, CF_FIRST_TYPE, CF_IS_LIST)}},
    {{CF_OP_READ_CLOCK}, "", ".u64", {D}},

    SETP(EQUALITY,           BITS,           0),
    SETP(ORDER,              ".s16|s32|s64", 0),
    SETP(UNSIGNED,           ".u16|u32|u64", 0),
    SETP(OF_FLOATS "{.ftz}", ".f16x2|f32",   0),
    SETP(OF_FLOATS,          ".f64|bf16x2@90", 0),
    COMPARISON(CF_OP_SETP, OF_FLOATS "{.ftz}", ".f16",  0,  PREDICATE, A, B),
    COMPARISON(CF_OP_SETP, OF_FLOATS,          ".bf16", 90, PREDICATE, A, B),
    SET(EQUALITY,            WORD_TRUTH "|f16|bf16@90" BITS,           0),
    SET(ORDER,               WORD_TRUTH "|f16|bf16@90.s16|s32|s64",    0),
    SET(UNSIGNED,            WORD_TRUTH "|f16|bf16@90.u16|u32|u64",    0),
    SET(OF_FLOATS "{.ftz}",  WORD_TRUTH "|f16|bf16@90.f32",            0),
    SET(OF_FLOATS,           WORD_TRUTH "|f16|bf16@90.f64",            0),
    SET(OF_FLOATS "{.ftz}",  ".u16|s16|u32|s32|f16|bf16@90.f16",       0),
    SET(OF_FLOATS "{.ftz}",  ".u32|s32|f16x2.f16x2",                   0),
    SET(OF_FLOATS,           ".u16|s16|u32|s32|bf16.bf16",             90),
    SET(OF_FLOATS,           ".u32|s32|bf16x2.bf16x2",                 90),
    {{CF_OP_SELP}, "",       PLAIN,        {D, A, B, IN(C, CF_T_PRED)}},
    {{CF_OP_SLCT}, "",       PLAIN ".s32", {D, A, B, IN(C, CF_SECOND_TYPE)}},
    {{CF_OP_SLCT}, "{.ftz}", PLAIN ".f32", {D, A, B, IN(C, CF_SECOND_TYPE)}},

    {{CF_OP_CVTA},       "{.to}" SPACE,        ".u64",     {D, A}},
    {{CF_OP_ISSPACEP},   SPACE,                "",         {OUT(D, CF_T_PRED), IN(A, CF_ANY_TYPE)}},
    {{CF_OP_MAPA},       "{.shared::cluster}", ".u32|u64", {D, A, IN(B, CF_T_U32)}, 90},
    {{CF_OP_GETCTARANK}, "{.shared::cluster}", ".u32|u64", {OUT(D, CF_T_U32), A}, 90},
    {{CF_OP_CREATEPOLICY}, ".fractional.L2::evict_last|L2::evict_normal|L2::evict_first|L2::evict_unchanged"
                           "{.L2::evict_first|L2::evict_unchanged}", ".b64", {OUT(D, CF_T_U64), OPTIONAL(A, CF_T_F32)}, 80},
    {{CF_OP_CREATEPOLICY}, ".cvt.L2",          ".b64",     {OUT(D, CF_T_U64), IN(A, CF_T_U64)}, 80},
    {0},
};
// clang-format on
