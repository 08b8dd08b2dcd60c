// What an asynchronous copy needs of the mbarrier that tracks it. False means that the cluster has stopped.
#pragma once

#include "interp/machine/access.h"

// An mbarrier as the kernel names it, and its place in the cluster's shared memory.
typedef struct {
    uint64_t address;
    uint32_t place;
} cf_mbarrier;

// That of the statement's operand.
bool cf_find_mbarrier(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_mbarrier *out);
bool cf_complete_transaction(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_mbarrier mbarrier,
                             uint32_t bytes);
