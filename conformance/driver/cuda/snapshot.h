// All that a launch can reach, as it is before the launch runs.
//
// A word of an argument or of memory counts as a pointer if it is an address of the GPU's. Those are sparse and large,
// so a number is hardly ever mistaken for one.
#pragma once

#include "conformance/driver/cuda/modules.h"
#include "conformance/families/launch/saving.h"

// Lets a snapshot leave out the variables that still have their first values.
int cf_remember_variables(cf_loaded_module *module);

// It lives in the arena, and borrows the rest. NULL, and counted as unsaved, if it cannot be taken.
cf_snapshot *cf_snapshot_take(const cf_loaded_function *function, const cf_ptx_launch *launch, cf_offered_views offered,
                              cf_arena *arena);

// After the launch. Gives the path of its case, which lives in the snapshot's arena, or NULL if it has none.
const char *cf_snapshot_save(cf_snapshot *snapshot, cf_ptx_fault fault);
