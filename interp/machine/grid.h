#pragma once

#include "interp/machine/machine.h"

// Needs the default floating-point mode. Sets the report's fault and its count of instructions.
bool cf_run_grid(const cf_grid *grid, cf_arena *arena, cf_ptx_report *report, cf_error *error);
