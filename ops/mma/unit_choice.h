// The matrix unit that an op's call asks for.
#pragma once

#include "interp/program/op.h"
#include "interp/units/matrix/unit.h"

// The unit that the call's `intrinsic` attribute names, else the target's default for the dtypes, which is of this
// kind, such as CF_WGMMA, if the target has one. `c` may be CF_NO_DTYPE. Notes the intrinsic and the evidence in the
// call.
bool cf_mma_unit_prefer(cf_call *call, unsigned kind, cf_dtype a, cf_dtype b, cf_dtype c, cf_mma_unit *out);

// The same for an op that takes every form. If no instruction applies such scales, the unit has none.
bool cf_mma_unit_for(cf_call *call, const cf_operand_types *types, cf_mma_unit *out);

// Passes an operand that is absent.
bool cf_check_metadata(cf_call *call, size_t operand, const cf_mma_unit *unit);
