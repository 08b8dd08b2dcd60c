// What the bulk copies of plain memory and of tensors share.
#pragma once

#include "interp/ptx/instructions/mbarrier.h"

// One lane's bulk copy. Its bytes pass through the cluster's scratch memory.
typedef struct {
    cf_warp *warp;
    const cf_statement *statement;
    uint32_t lane;
    cf_reducer reducer; // If it has an operation.

    bool loads; // It goes to shared memory, and then has the rest.
    bool is_multicast;
    uint32_t ranks, to; // A bit for each block that gets the data, and the address there.
    cf_mbarrier mbarrier;
    uint32_t reader; // The place of the mbarrier that tracks the reads.
} cf_bulk_copy;

bool cf_begin_bulk_copy(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_bulk_copy *out);
// Gives the copy its operation, on elements of the dtype, if the form has one.
void cf_reduce_in_bulk(cf_bulk_copy *copy, cf_dtype dtype);
// The copy's access to its source, or with CF_WRITES to its destination. The caller adds the pieces.
cf_access cf_bulk_access(const cf_bulk_copy *copy, cf_access_kind kind);

// A load as it concerns one of its blocks. The caller writes the data, and then lets it land.
cf_bulk_copy cf_bulk_copy_to(const cf_bulk_copy *copy, uint32_t rank);
bool cf_land_bulk_copy(const cf_bulk_copy *copy, uint32_t bytes);
// Does all that in each block, for the first bytes of the scratch memory.
bool cf_deliver_bulk_copy(const cf_bulk_copy *copy, uint32_t bytes);
