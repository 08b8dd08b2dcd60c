// What an asynchronous copy needs of the mbarrier that tracks it. False means that the cluster has stopped.
#pragma once

#include "interp/machine/access.h"

// An mbarrier's address, with its block's rank, and its place in the cluster's shared memory.
typedef struct {
    uint32_t address, place;
} cf_mbarrier;

// That of the statement's operand.
bool cf_find_mbarrier(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_mbarrier *out);
// Its like in another block.
cf_mbarrier cf_mbarrier_in(const cf_grid *grid, uint32_t rank, cf_mbarrier mbarrier);
// It must lie in the block that gets the data, or with .cta_group::2 in that block's pair.
bool cf_check_mbarrier_is_in(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_mbarrier mbarrier,
                             uint32_t rank);
// The mask of the statement's operand.
bool cf_find_multicast(cf_warp *warp, const cf_statement *statement, uint32_t lane, uint32_t *out_ranks);

// `reader` is as in a signal.
bool cf_complete_transaction(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_mbarrier mbarrier,
                             uint32_t bytes, uint32_t reader);
// For st.async and red.async: the access, whose bytes each lane's mbarrier counts.
bool cf_transfer_tracked(const cf_access *access);

#define CF_LACKS_PAIRS ".cta_group::2 needs a cluster with an even number of blocks"
