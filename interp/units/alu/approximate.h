// The .approx and .full instructions: NVIDIA's function unit, with the steps that ptxas puts around it.
#pragma once

#include "interp/ptx/syntax/form.h"

// Who evaluates the function. ptxas does so itself for a constant f32, and rounds correctly.
typedef enum { CF_BY_UNIT, CF_BY_PTXAS } cf_evaluator;

// One element. Only div has a second source.
uint64_t cf_approximate(const cf_form *instruction, uint64_t a, uint64_t b, cf_evaluator evaluator);

// ptxas ends div.full, div.approx and rcp.approx.f32 without .ftz in a multiplication, which may fuse as a mul does.
bool cf_ends_in_product(const cf_form *instruction);
// The factors of that multiplication.
void cf_find_factors(const cf_form *instruction, uint64_t a, uint64_t b, cf_evaluator evaluator, float out[2]);

// The exact a * b * scale, rounded once, under the instruction's .ftz and .sat. The scale is a power of two.
uint64_t cf_scaled_product(const cf_form *instruction, float a, float b, float scale);
