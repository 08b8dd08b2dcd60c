// A block's sixteen barriers, and the one of its cluster.
#include "interp/machine/barriers.h"
#include "interp/machine/fault.h"
#include "interp/ptx/instructions/handlers.h"

static bool run_barrier(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const uint32_t first = cf_first_lane(lanes);
    const bool votes = statement->form->action == CF_M_RED, has_count = cf_item_count(statement, CF_O_COUNT);
    const uint64_t number = cf_lane_value(warp, cf_items(statement, CF_O_BARRIER), first);
    const uint64_t count = has_count ? cf_lane_value(warp, cf_items(statement, CF_O_COUNT), first) : 0;
    if (number >= CF_BARRIERS || (has_count && !count) || count % CF_LANES || count > CF_MAX_THREADS)
        return cf_fault(warp, statement, first, CF_PTX_ILLEGAL,
                        "there is no barrier %" PRIu64 " for %" PRIu64 " threads: it must be below 16, for whole warps",
                        number, count);
    CF_EACH_LANE(lane, votes || warp->is_mixed ? lanes : 0) {
        const cf_statement *own = cf_own_statement(warp, statement, lane);
        if ((own->form->action == CF_M_RED) != votes ||
            cf_lane_value(warp, cf_items(own, CF_O_BARRIER), lane) != number)
            return cf_fault(warp, own, lane, CF_PTX_DIVERGENT, "lanes of one warp wait at barriers that do not match");
        warp->block->barriers[number].votes += votes;
        warp->block->barriers[number].true_votes += votes && cf_lane_value(warp, cf_items(own, CF_O_C), lane);
    }
    return cf_arrive_at_barrier(warp, statement, (uint32_t)number, (uint32_t)count,
                                statement->form->action != CF_M_ARRIVE);
}

static bool run_cluster_arrival(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    return cf_arrive_at_cluster_barrier(warp, statement);
}

static bool run_cluster_wait(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    if (warp->cluster->completed_barriers < warp->cluster_arrivals) return cf_try_again_later(warp, lanes);
    cf_move_on(warp, lanes);
    return cf_tell((cf_signal){warp, statement, lanes, CF_PASSES, CF_CLUSTER_BARRIER});
}

// clang-format off
const cf_binding cf_barrier_bindings[] = {
    {CF_OP_BAR, .run = run_barrier, .flow = CF_OF_WARP},
    {CF_OP_BARRIER, .run = run_barrier, .flow = CF_OF_WARP},
    {CF_OP_BARRIER_CLUSTER_ARRIVE, .run = run_cluster_arrival, .flow = CF_OF_WARP},
    {CF_OP_BARRIER_CLUSTER_WAIT, .run = run_cluster_wait, .flow = CF_JUMP},
    {0},
};
// clang-format on
