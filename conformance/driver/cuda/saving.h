// --save: launches as cases of the op `launch`.
#pragma once

#include "conformance/driver/cuda/modules.h"

// All that a launch can reach, before it runs.
typedef struct cf_snapshot cf_snapshot;

// Lets a snapshot leave out the variables that still have their first values.
int cf_remember_variables(cf_loaded_module *module);

// NULL if the launch is too large to save. It lives in the arena, and borrows the launch.
cf_snapshot *cf_snapshot_take(const cf_loaded_function *function, const cf_ptx_launch *launch, cf_arena *arena);
// After the launch. Gives the path of its case, or NULL if it has none.
const char *cf_snapshot_save(cf_snapshot *snapshot, cf_ptx_fault fault);
