// Work spread over threads, always in the default floating-point mode.
#pragma once

#include "interp/base/base.h"

#include <fenv.h>

// Told, on the calling thread, how much of a loop is done.
typedef struct {
    void (*report)(void *context, double fraction);
    void *context;
} cf_progress;

// Handles the items from `begin` up to, but without, `end`. `worker` is below cf_worker_count() and picks the
// thread's own scratch memory.
typedef void cf_task(void *context, size_t begin, size_t end, size_t worker);

// Runs `count` items in pieces of `grain`, in no fixed order. Inside another such loop it stays on one thread.
void cf_parallel_for(size_t count, size_t grain, cf_task *task, void *context, const cf_progress *progress);
size_t cf_worker_count(void);
void cf_parallel_copy(void *to, const void *from, size_t bytes);

// Sets round to nearest even with subnormals kept, and returns the caller's mode for fesetenv.
fenv_t cf_enter_default_mode(void);
