// What the bulk copies of plain memory and of tensors share.
#pragma once

#include "interp/ptx/instructions/mbarrier.h"

// One lane's bulk copy. Its bytes pass through the cluster's scratch memory.
typedef struct {
    cf_warp *warp;
    const cf_statement *statement;
    uint32_t lane;
    bool loads;           // From global memory into shared memory.
    cf_mbarrier mbarrier; // That tracks a load.
    cf_reducer reducer;   // If a store has an operation.
} cf_bulk_copy;

bool cf_begin_bulk_copy(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_bulk_copy *out);
// Gives the copy its operation, on elements of the dtype, if the form has one.
void cf_reduce_in_bulk(cf_bulk_copy *copy, cf_dtype dtype);
// The copy's access to one of its two spaces. The caller adds the pieces.
cf_access cf_bulk_access(const cf_bulk_copy *copy, cf_space space);
