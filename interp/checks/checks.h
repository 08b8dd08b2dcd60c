// The checks: a watcher that finds races, missing waits and fences, and uses of undefined values, and that makes notes.
#pragma once

#include "interp/checks/history.h"
#include "interp/checks/traits.h"
#include "interp/machine/machine.h"

// What a launch did to global memory. A dependent launch that follows it is held against that. A zeroed one is empty.
typedef struct {
    cf_history history;
    const cf_kernel *kernel; // NULL if it is empty.
} cf_past_launch;

void cf_forget_launch(cf_past_launch *past);

// NULL if memory ran out.
cf_watcher *cf_checks_begin(const cf_grid *grid, const cf_traits *traits, cf_past_launch *past);
// Frees the watcher, and makes its launch the past one.
void cf_checks_end(cf_watcher *watcher);
