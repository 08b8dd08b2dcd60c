#include "interp/machine/barriers.h"

#include "interp/machine/cluster.h"
#include "interp/machine/fault.h"

// The warp stands just after its barrier.
static void give_votes(cf_warp *warp, const cf_barrier *barrier) {
    CF_EACH_LANE(lane, warp->live) {
        const cf_statement *own = &warp->cluster->grid->kernel->code[warp->next[lane] - 1];
        if (own->form->action != CF_M_RED) continue;
        uint32_t outcome = barrier->true_votes;
        if (own->form->operation == CF_M_AND) outcome = outcome == barrier->votes;
        if (own->form->operation == CF_M_OR) outcome = outcome != 0;
        cf_assign(warp, cf_items(own, CF_O_D), lane, outcome);
    }
}

static bool complete(cf_warp *last, uint32_t number, uint32_t ended) {
    cf_thread_block *block = last->block;
    cf_barrier *barrier = &block->barriers[number];
    const uint32_t excused = barrier->has_count ? 0 : ended & ~barrier->arrived;
    const uint32_t excused_threads = excused ? CF_LANES * (uint32_t)__builtin_popcount(excused) : 0;
    if (barrier->arrivals + excused_threads < barrier->expected) return true;
    const uint32_t object = cf_barrier_object(block, number);
    if (!cf_tell((cf_signal){last, .lanes = excused, .kind = barrier->has_count ? CF_COMPLETES : CF_COMPLETES_BY_EXITS,
                             .object = object}))
        return false;
    CF_EACH_LANE(waiter, barrier->waiting) {
        cf_warp *warp = &block->warps[waiter];
        if (barrier->votes) give_votes(warp, barrier);
        warp->is_blocked = false;
        if (!cf_tell((cf_signal){warp, .lanes = warp->live, .kind = CF_PASSES, .object = object})) return false;
    }
    *barrier = (cf_barrier){0};
    return true;
}

// A warp counts its arrivals, so a phase is complete when none that lives lags behind.
static bool complete_cluster_barrier(cf_warp *last) {
    cf_cluster *cluster = last->cluster;
    bool has_any_arrived = false;
    for (const cf_warp *warp = cluster->warps; warp < cluster->warps + cf_cluster_warps(cluster->grid); warp++) {
        const bool has_arrived = warp->cluster_arrivals > cluster->completed_barriers;
        if (warp->live && !has_arrived) return true;
        has_any_arrived |= has_arrived;
    }
    cluster->completed_barriers += has_any_arrived;
    return !has_any_arrived || cf_tell((cf_signal){last, .kind = CF_COMPLETES_BY_EXITS, .object = CF_CLUSTER_BARRIER});
}

bool cf_complete_barriers(cf_warp *warp) {
    const cf_thread_block *block = warp->block;
    uint32_t ended = 0;
    for (uint32_t i = 0; i < warp->cluster->grid->warps; i++) ended |= (uint32_t)!block->warps[i].live << i;
    for (uint32_t number = 0; number < CF_BARRIERS; number++)
        if (block->barriers[number].arrivals && !complete(warp, number, ended)) return false;
    return warp->live || complete_cluster_barrier(warp);
}

bool cf_arrive_at_barrier(cf_warp *warp, const cf_statement *statement, uint32_t number, uint32_t count, bool waits) {
    cf_barrier *barrier = &warp->block->barriers[number];
    const uint32_t expected = count ? count : warp->cluster->grid->warps * CF_LANES;
    if (barrier->arrivals && barrier->expected != expected)
        return cf_fault(warp, statement, cf_first_lane(warp->live), CF_PTX_DIVERGENT,
                        "barrier %" PRIu32 " expects %" PRIu32 " threads, but this thread says %" PRIu32, number,
                        barrier->expected, expected);
    barrier->expected = expected;
    barrier->has_count |= count != 0;
    barrier->arrivals += CF_LANES;
    barrier->arrived |= 1U << warp->number;
    barrier->waiting |= (uint32_t)waits << warp->number;
    warp->is_blocked = waits;
    // For a warp that waits, the cluster completes the barrier once its lanes have moved on.
    return cf_tell((cf_signal){warp, statement, warp->live, CF_ARRIVES, cf_barrier_object(warp->block, number)}) &&
           (waits || cf_complete_barriers(warp));
}

bool cf_arrive_at_cluster_barrier(cf_warp *warp, const cf_statement *statement) {
    warp->cluster_arrivals++;
    return cf_tell((cf_signal){warp, statement, warp->live, CF_ARRIVES, CF_CLUSTER_BARRIER}) &&
           complete_cluster_barrier(warp);
}
