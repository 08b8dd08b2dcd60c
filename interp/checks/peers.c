// A block's shared memory ends with it. So every access to it by another block must come before its exit, in the order
// of the memory model and not only on this schedule.
#include "interp/checks/state.h"
#include "interp/machine/tensor_memory.h"

#define REMEDY "keep each block alive until its peers are done with it, as a cluster barrier before the exit does"

static uint32_t live_lanes_beside(const cf_thread_block *block, const cf_warp *warp) {
    uint32_t live = 0;
    for (const cf_warp *other = block->warps; other < block->warps + block->warps->cluster->grid->warps; other++)
        live |= other == warp ? 0 : other->live;
    return live;
}

bool cf_ends_block(const cf_signal *signal) {
    return signal->lanes == signal->warp->live && !live_lanes_beside(signal->warp->block, signal->warp);
}

// Triton ends a kernel without a barrier after it has loaded from a peer to share a result or to change a layout.
static bool report(cf_cluster *cluster, cf_site site, uint64_t address, const char *what, const char *why) {
    const cf_grid *grid = cluster->grid;
    const bool is_borne = site.statement->form->opcode == CF_OP_LD && cf_is_of_triton(grid->kernel);
    cf_finding finding;
    cf_describe(&finding, grid, site, is_borne ? CF_PTX_CONTRACT : CF_PTX_RACE, "%s: the access goes to %s, %s", what,
                cf_address_name(grid, CF_SHARED, address).text, why);
    cf_error_hint(&finding.error, REMEDY);
    return (is_borne && cf_add_note(grid, cluster->journal, &finding)) || cf_stop_with(cluster, &finding);
}

static bool note_visit(const cf_access *access, cf_lane_time by, uint32_t rank, uint64_t address) {
    cf_cluster *cluster = access->warp->cluster;
    cf_watched *watched = cluster->watched;
    const uint32_t lane = cf_first_lane(access->lanes);
    if (!live_lanes_beside(&cluster->blocks[rank], NULL))
        return report(cluster, cf_site_of(access->warp, access->statement, lane), address, "a peer has exited",
                      "but that block has ended");
    // The arrival of a copy is tracked with its data.
    if (access->kind == CF_PEEKS && access->statement->form->completion == CF_M_BY_MBARRIER) return true;
    const cf_peer_visit visit = {by, rank, address, cf_site_of(access->warp, access->statement, lane)};
    const uint64_t key = (uint64_t)rank << 56 | (uint64_t)by.agent << 32 | by.lanes;
    const uint32_t number = cf_map_get(&watched->visit_numbers, key);
    if (number) watched->visits.items[number - 1] = visit;
    return number ||
           (CF_PUSH(watched->visits, visit) &&
            cf_map_set(&watched->visit_numbers, key, (uint32_t)watched->visits.count)) ||
           cf_out_of_memory(cluster);
}

bool cf_check_peer_access(const cf_access *access, const cf_record *record) {
    const cf_grid *grid = access->warp->cluster->grid;
    if (cf_is_in_tensor_memory(grid, access->space, access->runs->address) || cf_is_ignored(grid, CF_PTX_RACE))
        return true;
    const uint32_t own = access->warp->block->rank;
    uint32_t rank = own;
    for (const cf_run *run = access->runs; run < access->runs + access->run_count; run++) {
        if (run->address - (uint64_t)rank * grid->shared_bytes < grid->shared_bytes) continue;
        rank = (uint32_t)run->address / grid->shared_bytes;
        if (rank == own) continue;
        cf_lane_time by = record->by;
        CF_EACH_LANE(lane, access->owner == CF_EACH_ITS_OWN ? access->lanes : 0) {
            if (access->addresses[lane] - (uint64_t)rank * grid->shared_bytes >= grid->shared_bytes)
                by.lanes &= ~(1U << lane);
        }
        if (!note_visit(access, by, rank, run->address)) return false;
    }
    return true;
}

bool cf_check_visits_are_over(const cf_signal *signal) {
    cf_cluster *cluster = signal->warp->cluster;
    const cf_watched *watched = cluster->watched;
    const uint32_t rank = signal->warp->block->rank;
    for (size_t i = 0; i < watched->visits.count; i++) {
        const cf_peer_visit *visit = &watched->visits.items[i];
        if (visit->rank != rank || !cf_uncovered(cf_known_at_exit(&watched->order, rank), visit->by)) continue;
        if (!report(cluster, visit->site, visit->address, "a peer may have exited",
                    "and that block ends without having waited for it"))
            return false;
    }
    return true;
}

// The clocks take every arrival for a release, which is right for all but a read of another block's write.
void cf_note_arrival_in_cluster(const cf_signal *signal) {
    const cf_warp *warp = signal->warp;
    cf_warp_order *own = &cf_watched_of(warp)->order.warps[warp->index];
    if (signal->object != CF_CLUSTER_BARRIER || signal->statement->form->semantics != CF_M_RELAXED) {
        if (signal->object < CF_FIRST_BARRIER) own->latest_release = (uint32_t)warp->cluster->now;
        return;
    }
    cf_watched_of(warp)->has_relaxed_arrival = true;
    own->relaxed_at = (uint32_t)warp->cluster->now;
    own->released_at = 0;
    for (const cf_warp_order *other = own - warp->number; other < own - warp->number + warp->cluster->grid->warps;
         other++)
        own->released_at = CF_MAX(own->released_at, CF_MAX(other->latest_release, other->flags.latest_write));
}

bool cf_is_unreleased(const cf_access *access, const cf_record *write) {
    const cf_warp *warp = access->warp;
    const cf_order *order = &cf_watched_of(warp)->order;
    if (access->kind != CF_READS || access->channel != CF_VIA_THREAD || write->by.agent >= order->warp_count)
        return false;
    const cf_warp_order *theirs = &order->warps[write->by.agent];
    if (write->by.time > theirs->relaxed_at || write->by.time < theirs->released_at ||
        write->by.agent / warp->cluster->grid->warps == warp->block->rank)
        return false;
    const cf_clock *planes = cf_group_of(&order->warps[warp->index], cf_first_lane(access->lanes))->knows.planes;
    const cf_lane_time afterwards = {write->by.agent, write->by.lanes, theirs->relaxed_at + 1};
    return cf_uncovered(&planes[CF_PAST_FENCE], write->by) && cf_uncovered(&planes[CF_PAST_PROXY_FENCE], write->by) &&
           cf_uncovered(&planes[CF_KNOWN], afterwards);
}
