// One PTX arithmetic or conversion instruction.
#pragma once

#include "interp/ptx/syntax/form.h"

// Only the forms of cf_alu_syntax, in either letter case.
bool cf_ptx_parse(const char *text, cf_form *out, cf_location where, cf_error *error);
// How many sources it must have.
size_t cf_ptx_source_count(const cf_form *instruction);

// The definition, on whole registers.
uint64_t cf_ptx_execute(const cf_form *instruction, const uint64_t registers[3]);

cf_evidence cf_ptx_evidence(const cf_target *target, const cf_form *instruction);

// PTX's canonical NaN.
static inline uint64_t cf_ptx_nan(cf_dtype dtype) {
    return dtype == CF_F64 ? 0xfff8000000000000 : cf_sign_bit(dtype) - 1;
}
