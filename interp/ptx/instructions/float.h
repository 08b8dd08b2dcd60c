// What the conversions need of the float instructions.
#pragma once

#include "interp/ptx/kernel.h"

// Makes cf_ptx_execute define the form.
bool cf_take_from_alu(cf_form *form, const cf_decoder *decoder);
