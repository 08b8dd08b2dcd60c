// A block's sixteen barriers, and the one of its cluster.
#include "interp/machine/machine.h"
#include "interp/ptx/instructions/handlers.h"

// The warp stands just after its barrier.
static void give_votes(cf_warp *warp, const cf_barrier *barrier) {
    CF_EACH_LANE(lane, warp->live) {
        const cf_statement *own = &warp->block->grid->kernel->code[warp->next[lane] - 1];
        if (!cf_has(own->form, CF_M_RED)) continue;
        uint32_t outcome = barrier->true_votes;
        if (own->form->operation == CF_M_AND) outcome = outcome == barrier->votes;
        if (own->form->operation == CF_M_OR) outcome = outcome != 0;
        cf_assign(warp, cf_items(own, CF_O_D), lane, outcome);
    }
}

void cf_complete_barriers(cf_thread_block *block) {
    uint32_t live = 0;
    for (size_t i = 0; i < block->grid->warps; i++) live += block->warps[i].live ? CF_LANES : 0;
    for (size_t number = 0; number < CF_BARRIERS; number++) {
        cf_barrier *barrier = &block->barriers[number];
        if (!barrier->arrived) continue;
        // A barrier for the whole block does not wait for warps that have ended.
        const bool is_for_all = barrier->expected == block->grid->warps * CF_LANES;
        if (barrier->arrived < (is_for_all ? live : barrier->expected)) continue;
        uint32_t *clock = cf_clock(block, CF_BARRIER_CLOCKS + number);
        if (is_for_all) cf_join_clocks(block, clock, cf_clock(block, CF_EXIT_CLOCK));
        CF_EACH_LANE(waiter, barrier->waiting) {
            cf_warp *warp = &block->warps[waiter];
            cf_acquire(warp, clock);
            if (barrier->votes) give_votes(warp, barrier);
            warp->is_blocked = false;
        }
        memset(clock, 0, block->grid->agents * sizeof *clock);
        *barrier = (cf_barrier){0};
    }
}

static bool arrive(cf_warp *warp, const cf_statement *statement, uint32_t number, uint32_t expected, bool waits) {
    cf_thread_block *block = warp->block;
    cf_barrier *barrier = &block->barriers[number];
    if (barrier->arrived && barrier->expected != expected)
        return cf_fault(warp, statement, (uint32_t)__builtin_ctz(warp->live), CF_PTX_DEADLOCK,
                        "barrier %" PRIu32 " expects %" PRIu32 " threads, but this thread says %" PRIu32, number,
                        barrier->expected, expected);
    barrier->expected = expected;
    barrier->arrived += CF_LANES;
    barrier->waiting |= (uint32_t)waits << warp->number;
    warp->is_blocked = waits;
    cf_release(warp, cf_clock(block, CF_BARRIER_CLOCKS + number));
    if (!waits) cf_complete_barriers(block); // For a warp that waits, the block does this once its lanes have moved on.
    return true;
}

static bool run_barrier(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const uint32_t first = (uint32_t)__builtin_ctz(lanes), all_threads = warp->block->grid->warps * CF_LANES;
    const bool votes = cf_has(statement->form, CF_M_RED), has_count = cf_item_count(statement, CF_O_COUNT);
    const uint64_t number = cf_lane_value(warp, cf_items(statement, CF_O_BARRIER), first);
    const uint64_t count = has_count ? cf_lane_value(warp, cf_items(statement, CF_O_COUNT), first) : all_threads;
    if (number >= CF_BARRIERS || !count || count % CF_LANES || count > CF_MAX_THREADS)
        return cf_fault(warp, statement, first, CF_PTX_ILLEGAL,
                        "there is no barrier %" PRIu64 " for %" PRIu64 " threads: it must be below 16, for whole warps",
                        number, count);
    CF_EACH_LANE(lane, votes || warp->is_mixed ? lanes : 0) {
        const cf_statement *own = cf_own_statement(warp, statement, lane);
        if (cf_has(own->form, CF_M_RED) != votes || cf_lane_value(warp, cf_items(own, CF_O_BARRIER), lane) != number)
            return cf_fault(warp, own, lane, CF_PTX_DEADLOCK,
                            "a deadlock: lanes of one warp wait at different barriers");
        warp->block->barriers[number].votes += votes;
        warp->block->barriers[number].true_votes += votes && cf_lane_value(warp, cf_items(own, CF_O_C), lane);
    }
    return arrive(warp, statement, (uint32_t)number, (uint32_t)count, !cf_has(statement->form, CF_M_ARRIVE));
}

// A cluster has one block. Arrivals are counted for each warp, and a wait polls until all warps have caught up.
static bool run_cluster_arrival(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    warp->cluster_arrivals++;
    cf_release(warp, cf_clock(warp->block, CF_CLUSTER_CLOCK));
    return true;
}

static bool run_cluster_wait(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    bool have_all_come = true;
    for (const cf_warp *other = warp->block->warps; other < warp->block->warps + warp->block->grid->warps; other++)
        have_all_come &= !other->live || other->cluster_arrivals >= warp->cluster_arrivals;
    if (have_all_come) cf_acquire(warp, cf_clock(warp->block, CF_CLUSTER_CLOCK));
    CF_EACH_LANE(lane, lanes) warp->next[lane] += have_all_come;
    warp->has_polled |= !have_all_come;
    warp->yielded |= have_all_come ? 0 : lanes;
    return true;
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
