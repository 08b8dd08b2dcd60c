// What a kernel can do wrong with an operand that it should multiply by, in any op.
#pragma once

#include "interp/program/op.h"

enum { CF_SCALE_IGNORED, CF_SCALE_INVERTED, CF_SCALE_SQUARED, CF_SCALE_MISUSES };
// Each completes "the scale is".
extern const char *const cf_scale_misuses[CF_SCALE_MISUSES];

// Gives the call a misused copy of the operand. False if it is absent, or if that changes nothing.
bool cf_misuse_scale(cf_call *call, size_t operand, int misuse);
