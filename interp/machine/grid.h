#pragma once

#include "interp/machine/machine.h"

// Runs every cluster to its end. The report gets the count of instructions, the notes, and the fault if there is one.
bool cf_run_grid(const cf_grid *grid, cf_arena *arena, cf_ptx_report *report, cf_error *error);
