#include "interp/machine/cluster.h"

#include "interp/machine/barriers.h"
#include "interp/machine/fault.h"
#include "interp/ptx/special.h"
#include "interp/tensors/random.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
    SLICE = 4096,           // Instructions in a warp's turn.
    ROUNDS_PER_DIGEST = 64, // Of polling.
    DIGESTS_BEFORE_YIELDING = 64,
    // A cluster pauses so that its journal, and what the watcher keeps with it, stays near a few MiB.
    MOST_JOURNAL_RUNS = 1 << 16,
    MOST_JOURNAL_BYTES = 1 << 20,
};

static size_t register_bytes(const cf_grid *grid) { return grid->kernel->row_count * sizeof(uint32_t[CF_LANES]); }

// The checks keep about as much again for shared memory.
size_t cf_cluster_bytes(const cf_grid *grid) {
    return cf_cluster_warps(grid) * (register_bytes(grid) + (size_t)CF_LANES * grid->local_bytes + sizeof(cf_warp)) +
           2 * (size_t)grid->on_chip_bytes + sizeof(cf_cluster);
}

void cf_block_coordinates(const cf_grid *grid, uint64_t cluster, uint32_t rank, uint32_t out[3]) {
    for (size_t axis = 0; axis < 3; axis++) {
        const uint32_t extent = grid->cluster_extents[axis], clusters = grid->launch->grid[axis] / extent;
        out[axis] = (uint32_t)(cluster % clusters) * extent + rank % extent;
        cluster /= clusters;
        rank /= extent;
    }
}

static void fill_row(cf_warp *warp, uint32_t number, bool is_uniform) {
    const cf_grid *grid = warp->cluster->grid;
    const cf_register_row *row = &grid->kernel->rows[number];
    cf_thread_place place = {.kernel = grid->kernel,
                             .grid = grid->launch->grid,
                             .cluster = grid->cluster_extents,
                             .threads = grid->launch->block,
                             .has_explicit_cluster = grid->launch->cluster[0],
                             .rank = warp->block->rank,
                             .dynamic_shared_bytes = grid->launch->shared,
                             .is_cooperative = grid->launch->is_cooperative};
    memcpy(place.block, warp->block->coordinates, sizeof place.block);
    uint64_t value = row->value;
    for (uint32_t lane = 0; lane < CF_LANES; lane++) {
        place.thread = warp->number * CF_LANES + lane;
        if (row->kind == CF_SPECIAL_ROW && (!lane || !is_uniform)) value = cf_special_value(row->value, &place);
        cf_store(row->bits / 8, warp->rows[number], lane, value);
    }
}

static bool allocate(cf_cluster *cluster, cf_error *error) {
    const cf_grid *grid = cluster->grid;
    cf_arena *arena = &cluster->arena;
    cluster->blocks = cf_alloc(arena, grid->blocks, sizeof *cluster->blocks, error);
    cluster->warps = cf_alloc(arena, cf_cluster_warps(grid), sizeof *cluster->warps, error);
    // Most of a stack is never touched, and each frame is cleared as it is made.
    cluster->local = malloc(cf_cluster_warps(grid) * CF_LANES * grid->local_bytes + 1);
    cluster->shared = cf_alloc_buffer(arena, grid->on_chip_bytes, CF_NOWHERE, error);
    cluster->scratch =
        aligned_alloc(CF_LINE_BYTES, grid->plan->moves_tiles ? CF_SCRATCH_BYTES : CF_SMALL_SCRATCH_BYTES);
    if (!cluster->blocks || !cluster->warps || !cluster->local || !cluster->shared || !cluster->scratch) return false;
    for (uint32_t rank = 0; rank < grid->blocks; rank++)
        cluster->blocks[rank] = (cf_thread_block){.warps = &cluster->warps[(size_t)rank * grid->warps], .rank = rank};
    for (uint32_t index = 0; index < cf_cluster_warps(grid); index++) {
        cf_warp *warp = &cluster->warps[index];
        *warp = (cf_warp){.rows = cf_alloc_buffer(arena, register_bytes(grid), CF_NOWHERE, error),
                          .block = &cluster->blocks[index / grid->warps],
                          .cluster = cluster,
                          .number = index % grid->warps,
                          .index = index};
        if (!warp->rows) return false;
        for (size_t i = 0; i < grid->plan->fixed_rows.count; i++)
            fill_row(warp, grid->plan->fixed_rows.items[i], false);
    }
    return true;
}

cf_cluster *cf_cluster_make(const cf_grid *grid) {
    cf_cluster *cluster = calloc(1, sizeof *cluster);
    if (cluster) cluster->grid = grid;
    if (!cluster || allocate(cluster, &(cf_error){0})) return cluster;
    cf_cluster_free(cluster);
    return NULL;
}

void cf_cluster_free(cf_cluster *cluster) {
    if (!cluster) return;
    if (cluster->watched) cluster->grid->watcher->free_cluster(cluster->watched);
    free(cluster->scratch);
    free(cluster->local);
    cf_arena_release(&cluster->arena);
    free(cluster);
}

static void reset_warp(cf_warp *warp) {
    const cf_grid *grid = warp->cluster->grid;
    const cf_plan *plan = grid->plan;
    const uint32_t lanes = CF_MIN(grid->threads - warp->number * CF_LANES, (uint32_t)CF_LANES);
    const uint32_t frame_bytes = grid->kernel->routines->frame_bytes;
    *warp = (cf_warp){.rows = warp->rows,
                      .block = warp->block,
                      .cluster = warp->cluster,
                      .number = warp->number,
                      .index = warp->index,
                      .live = CF_ALL_LANES >> (CF_LANES - lanes)};
    for (uint32_t lane = 0; frame_bytes && lane < CF_LANES; lane++) {
        warp->stack_top[lane] = frame_bytes;
        memset(warp->cluster->local + cf_local_start(warp, lane), 0, frame_bytes);
    }
    for (size_t i = 0; i < plan->cleared_rows.count; i++)
        memset(warp->rows[plan->cleared_rows.items[i]], 0, sizeof *warp->rows);
    for (size_t i = 0; i < plan->block_rows.count; i++) fill_row(warp, plan->block_rows.items[i], true);
}

static bool reset(cf_cluster *cluster) {
    const cf_grid *grid = cluster->grid;
    cluster->now = cluster->turns = cluster->changes = cluster->next_warp = cluster->completed_barriers = 0;
    cluster->cancelled = 0;
    cluster->has_turn = false;
    cluster->is_private = true;
    cluster->marks = grid->plan->marks;
    cf_journal_clear(cluster->journal);
    memset(cluster->shared, 0, grid->on_chip_bytes);
    for (cf_thread_block *block = cluster->blocks; block < cluster->blocks + grid->blocks; block++) {
        cf_block_coordinates(grid, cluster->number, block->rank, block->coordinates);
        memset(block->barriers, 0, sizeof block->barriers);
        block->tensor = (cf_tensor_holding){0};
    }
    for (size_t i = 0; i < cf_cluster_warps(grid); i++) reset_warp(&cluster->warps[i]);
    return !grid->watcher || grid->watcher->start(cluster);
}

bool cf_take_turn(cf_warp *warp) {
    if (warp->cluster->has_turn) return true;
    warp->cluster->stop = CF_WANTS_TURN;
    warp->cluster->now--; // The instruction comes again.
    return false;
}

static uint64_t draw(cf_cluster *cluster, uint64_t choices) {
    return cf_random_word(cluster->grid->launch->seed, cluster->number, cluster->turns++) % choices;
}

uint32_t cf_lane_order(cf_warp *warp) {
    cf_cluster *cluster = warp->cluster;
    return cluster->grid->launch->seed && !cluster->on_masks ? (uint32_t)draw(cluster, CF_LANES) : 0;
}

static bool is_called_off(const cf_cluster *cluster, cf_standing standing) {
    const int *interrupt = cluster->grid->launch->interrupt;
    return __atomic_load_n(standing.first_fault, __ATOMIC_RELAXED) < standing.rank ||
           (interrupt && __atomic_load_n(interrupt, __ATOMIC_RELAXED));
}

static bool check_budget(cf_warp *warp) {
    const cf_grid *grid = warp->cluster->grid;
    if (warp->cluster->now <= grid->budget || !warp->live) return true;
    const uint32_t lane = cf_first_lane(warp->live);
    return cf_fault(warp, &grid->kernel->code[warp->next[lane]], lane, CF_PTX_OVER_BUDGET,
                    "the %s has run %" PRIu64 " instructions, which is its budget; raise that if it is not endless",
                    grid->blocks > 1 ? "cluster" : "block", grid->budget);
}

// Gives each warp a turn. Under a seed, it is a random warp's first, and of a random length.
static bool run_round(cf_cluster *cluster, cf_standing standing, bool *out_polled) {
    const uint32_t warps = (uint32_t)cf_cluster_warps(cluster->grid);
    const bool is_seeded = cluster->grid->launch->seed;
    if (is_seeded) cluster->next_warp = (uint32_t)draw(cluster, warps);
    for (size_t i = 0; i < warps; i++) {
        cf_warp *warp = &cluster->warps[cluster->next_warp];
        if (cf_can_run(warp)) {
            if (is_called_off(cluster, standing)) {
                cluster->stop = CF_CANCELLED;
                return false;
            }
            const uint64_t slice = is_seeded ? 1 + draw(cluster, SLICE) : SLICE;
            if (!cf_run_warp(warp, cluster->now + slice) || (warp->is_blocked && !cf_complete_barriers(warp)) ||
                !check_budget(warp))
                return false;
            *out_polled |= warp->has_polled;
        }
        cluster->next_warp = cluster->next_warp + 1 < warps ? cluster->next_warp + 1 : 0;
    }
    return true;
}

static uint64_t digest_state(const cf_cluster *cluster) {
    const cf_grid *grid = cluster->grid;
    uint64_t digest = XXH3_64bits(cluster->shared, grid->on_chip_bytes);
    for (const cf_warp *warp = cluster->warps; warp < cluster->warps + cf_cluster_warps(grid); warp++) {
        digest = XXH3_64bits_withSeed(warp->rows, register_bytes(grid), digest);
        digest = XXH3_64bits_withSeed(warp->next, sizeof warp->next, digest);
        CF_EACH_LANE(lane, warp->live) {
            digest = XXH3_64bits_withSeed(cluster->local + cf_local_start(warp, lane), warp->stack_top[lane], digest);
        }
    }
    return digest;
}

// Brent's search for a cycle, among the states of a cluster that polls and changes nothing in global memory.
typedef struct {
    uint64_t changes, rounds, digests, kept;
} idleness;

static bool keeps_running(cf_cluster *cluster, idleness *idle) {
    if (cluster->changes != idle->changes) *idle = (idleness){cluster->changes};
    if (++idle->rounds % ROUNDS_PER_DIGEST) return true;
    const uint64_t digest = digest_state(cluster);
    if (idle->digests++ && digest == idle->kept) {
        cluster->stop = CF_IS_SPINNING;
        if (!cluster->has_turn) cf_report_deadlock(cluster);
        return false;
    }
    const bool is_power_of_two = !(idle->digests & (idle->digests - 1));
    if (is_power_of_two) idle->kept = digest;
    cluster->stop = CF_IS_POLLING;
    return !cluster->has_turn || idle->digests < DIGESTS_BEFORE_YIELDING;
}

static bool is_full(const cf_cluster *cluster) {
    const cf_journal *journal = cluster->journal;
    return !cluster->has_turn && (journal->runs > MOST_JOURNAL_RUNS || journal->data.count > MOST_JOURNAL_BYTES);
}

void cf_forget_regions(cf_cluster *cluster) {
    for (size_t i = 0; i < CF_RECENT_REGIONS; i++) {
        cluster->recent[i].region = cluster->grid->parameters;
        cluster->recent[i].allocation = NULL;
    }
}

static void run_until_stop(cf_cluster *cluster, cf_standing standing) {
    idleness idle = {cluster->changes};
    cf_forget_regions(cluster);
    for (bool polled = false; run_round(cluster, standing, &polled); polled = false) {
        bool is_live = false, is_runnable = false;
        for (const cf_warp *warp = cluster->warps; warp < cluster->warps + cf_cluster_warps(cluster->grid); warp++) {
            is_live |= warp->live != 0;
            is_runnable |= cf_can_run(warp);
        }
        if (!is_live)
            cluster->stop = CF_ENDED;
        else if (!is_runnable)
            cf_report_deadlock(cluster);
        else if (is_full(cluster))
            cluster->stop = CF_JOURNAL_IS_FULL;
        else if (!polled || keeps_running(cluster, &idle))
            continue;
        return;
    }
}

void cf_cluster_resume(cf_cluster *cluster, cf_journal *journal, cf_standing standing) {
    const cf_watcher *watcher = cluster->grid->watcher;
    cluster->journal = journal;
    do {
        run_until_stop(cluster, standing);
    } while (watcher && watcher->wants_rerun(cluster) && reset(cluster));
}

void cf_cluster_start(cf_cluster *cluster, uint64_t number, cf_journal *journal, cf_standing standing) {
    cluster->number = number;
    cluster->journal = journal;
    if (reset(cluster)) cf_cluster_resume(cluster, journal, standing);
}
