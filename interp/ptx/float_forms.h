// What fusion and the conversions need of the float instructions.
#pragma once

#include "interp/ptx/kernel.h"

// Makes the op alu define the form.
void cf_take_from_alu(cf_form *form, const cf_decoder *decoder);
cf_definition cf_define_by_alu;

// ptxas ends div.full, div.approx and rcp.approx without .ftz in a multiplication, which may fuse as a mul does.
bool cf_ends_in_product(const cf_form *form);
// For those and mul. The statement has two more operands, to which it writes the two factors.
cf_handler cf_run_keeping_factors;

// What ptxas makes of an approximate function of a constant. False if it leaves the form alone.
bool cf_fold_function(const cf_form *form, uint64_t bits, uint64_t *out);
