// Branches, calls, the stack, and what else steers a thread.
#include "interp/ptx/syntax/rows.h"

// clang-format off
#define LABEL OPERAND(CF_O_LABEL, CF_ANY_TYPE, CF_IS_LABEL)

const cf_syntax cf_control_syntax[] = {
    {{CF_OP_BRA},            "{.uni}",   "",         {LABEL}},
    {{CF_OP_BRX_IDX},        "{.uni}",   "",         {IN(A, CF_T_U32), LABEL}},
    {{CF_OP_CALL},           "{.uni}",   "",         {OUT_AS(D, CF_ANY_TYPE, CF_IS_LIST), IN(CALLEE, CF_ANY_TYPE), IN_AS(ARGUMENTS, CF_ANY_TYPE, CF_IS_LIST)}},
    {{CF_OP_RET},            "{.uni}",   ""},
    {{CF_OP_EXIT, CF_OP_TRAP, CF_OP_BRKPT}, "", ""},
    {{CF_OP_ALLOCA},         "",         ".u32|u64", {D, IN(SIZE, CF_FIRST_TYPE), IN_AS(ALIGNMENT, CF_T_U32, CF_IS_LITERAL | CF_IS_OPTIONAL)}},
    {{CF_OP_STACKSAVE},      "",         ".u32|u64", {D}},
    {{CF_OP_STACKRESTORE},   "",         ".u32|u64", {A}},
    {{CF_OP_NANOSLEEP},      "",         ".u32",     {IN(TIME, CF_T_U32)}},
    {{CF_OP_GRIDDEPCONTROL}, ".wait|launch_dependents", "", {0}, 90},
    {{CF_OP_SETMAXNREG},     ".inc|dec.sync.aligned", ".u32", {LITERAL(COUNT)}, 90, HOPPER_AND_BLACKWELL},
    {{CF_OP_PMEVENT},        "{.mask}",  "",         {LITERAL(A)}},
    {0},
};
// clang-format on
