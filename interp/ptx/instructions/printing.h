// A kernel's printf and assert. The addresses are generic ones, and false means that the block has stopped.
#pragma once

#include "interp/machine/access.h"

bool cf_print(cf_warp *warp, const cf_statement *call, uint32_t lane, uint64_t format, uint64_t arguments);
bool cf_fail_assertion(cf_warp *warp, const cf_statement *call, uint32_t lane, uint64_t message, uint64_t file,
                       uint32_t line);
