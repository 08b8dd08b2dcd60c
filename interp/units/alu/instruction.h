// One PTX arithmetic or conversion instruction.
#pragma once

#include "interp/ptx/syntax/form.h"

// Only the forms of cf_alu_syntax, in either letter case.
bool cf_ptx_parse(const char *text, cf_form *out, cf_location where, cf_error *error);
// How many sources it must have.
size_t cf_ptx_source_count(const cf_form *instruction);

// The definition, on whole registers. It also has mad and div, and cvt between any two floats of one element.
uint64_t cf_ptx_execute(const cf_form *instruction, const uint64_t registers[3]);
// cvt.rs. The sources are an f32 for each element, the highest first, and then the random bits.
uint64_t cf_convert_stochastically(const cf_form *instruction, const uint64_t *sources);

cf_evidence cf_ptx_evidence(const cf_target *target, const cf_form *instruction);
// A few forms have rare operands for which the result is a guess.
bool cf_ptx_has_open_cases(const cf_form *instruction);
// NULL, or what is not known about this result.
const char *cf_ptx_open_case(const cf_form *instruction, const uint64_t registers[3], uint64_t result);

// PTX's canonical NaN.
static inline uint64_t cf_ptx_nan(cf_dtype dtype) {
    return dtype == CF_F64 ? 0xfff8000000000000 : cf_sign_bit(dtype) - 1;
}
static inline uint64_t cf_quieted_f64(uint64_t nan) { return nan | UINT64_C(1) << 51; }
