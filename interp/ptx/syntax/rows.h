// The notation of the syntax tables. They hold what ptxas accepts, as far as the executor runs it.
#pragma once

#include "interp/ptx/syntax/form.h"

extern const cf_syntax cf_alu_syntax[], cf_float_syntax[], cf_integer_syntax[], cf_move_syntax[], cf_control_syntax[],
    cf_memory_syntax[], cf_thread_syntax[], cf_copy_syntax[], cf_matrix_syntax[], cf_cluster_syntax[],
    cf_tcgen05_syntax[];

// clang-format off
// An operand has a name, a type, and traits. These macros take the names without their prefixes.
#define OPERAND(name, type, traits)    {name, type, traits}
#define OUT(name, type)                OPERAND(CF_O_##name, type, CF_IS_WRITTEN)
#define IN(name, type)                 OPERAND(CF_O_##name, type, CF_IS_READ)
#define OUT_AS(name, type, traits)     OPERAND(CF_O_##name, type, CF_IS_WRITTEN | (traits))
#define IN_AS(name, type, traits)      OPERAND(CF_O_##name, type, CF_IS_READ | (traits))
#define OPTIONAL(name, type)           OPERAND(CF_O_##name, type, CF_IS_READ | CF_IS_OPTIONAL)
#define LITERAL(name)                  OPERAND(CF_O_##name, CF_T_U32, CF_IS_READ | CF_IS_LITERAL)
#define AT(name)                       OPERAND(CF_O_##name, CF_ANY_TYPE, CF_IS_READ | CF_IS_ADDRESS)
#define IN_WITH(modifier, name, type)  {CF_O_##name, type, CF_IS_READ, .with = (modifier)}
#define OR_PREDICATE                   OUT_AS(P, CF_T_PRED, CF_FOLLOWS_BAR | CF_IS_OPTIONAL | CF_MAY_BE_DISCARDED)
#define CACHE_POLICY                   IN_WITH(CF_M_CACHE_HINT, CACHE_POLICY, CF_T_U64)

// The usual ones, of the mnemonic's first type.
#define D OUT(D, CF_FIRST_TYPE)
#define A IN(A, CF_FIRST_TYPE)
#define B IN(B, CF_FIRST_TYPE)
#define C IN(C, CF_FIRST_TYPE)
// clang-format on

#define MAYBE(slot) "{" slot "}"

#define ROUNDING ".rn|rz|rp|rm"
#define HALVES ".f16|f16x2"
#define BRAIN_HALVES ".bf16|bf16x2"
#define BITS ".b16|b32|b64"
#define INTEGERS ".u16|u32|u64|s16|s32|s64"
#define SCOPE ".cta|gpu|sys|cluster@90"
#define OWN_SHARED ".shared|shared::cta"
#define ANY_SHARED "shared|shared::cta|shared::cluster@90"
#define CACHE_HINT "{.L2::cache_hint@80}"

#define FP8S ".e4m3x2|e5m2x2"
#define FP4_FP6 ".e2m1x2|e2m3x2|e3m2x2"
#define BLACKWELL (CF_SM100 | CF_SM120 | CF_SM121)
#define HOPPER_AND_BLACKWELL (CF_SM90 | BLACKWELL)
