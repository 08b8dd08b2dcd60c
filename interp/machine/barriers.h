// The barriers of a block and of a cluster. Each function returns false with the cluster stopped.
#pragma once

#include "interp/machine/machine.h"

// `count` is of threads, or 0 for all that have not ended.
bool cf_arrive_at_barrier(cf_warp *warp, const cf_statement *statement, uint32_t number, uint32_t count, bool waits);
bool cf_arrive_at_cluster_barrier(cf_warp *warp, const cf_statement *statement);
// Lets warps go on from each barrier at which all that it expects have come, now that this one has come or ended.
bool cf_complete_barriers(cf_warp *warp);

// A statement that may have to wait has the flow CF_JUMP. Its lanes either stay, to try again after the other warps,
static inline bool cf_try_again_later(cf_warp *warp, uint32_t lanes) {
    warp->has_polled = true;
    warp->yielded |= lanes;
    return true;
}
// or go to the next statement.
static inline void cf_move_on(cf_warp *warp, uint32_t lanes) { CF_EACH_LANE(lane, lanes) warp->next[lane]++; }
