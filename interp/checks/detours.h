// A detour is what lies between a branch and the statement at which its two ways meet again, if all of that only
// computes registers. Compilers make such branches of a mere choice between values.
#pragma once

#include "interp/base/list.h"
#include "interp/ptx/kernel.h"

enum { CF_LONGEST_DETOUR = 256 };

typedef struct {
    uint32_t branch, end; // `end` is 0 if the branch starts no detour.
    uint32_t statements[CF_LONGEST_DETOUR];
    size_t count;
} cf_detour;

void cf_find_detour(const cf_kernel *kernel, uint32_t branch, cf_detour *out);
