// A running grid, with its clusters, blocks and warps, as the instructions' handlers and the checks see them.
#pragma once

#include "interp/machine/events.h"
#include "interp/machine/plan.h"

#define CF_ALL_LANES UINT32_MAX
// NOLINTBEGIN(bugprone-macro-parentheses): `lane` is being declared.
#define CF_EACH_LANE(lane, mask)                                                                                       \
    for (uint32_t lane##s_left = (mask), lane = 0;                                                                     \
         lane##s_left && ((lane) = (uint32_t)__builtin_ctz(lane##s_left), true); lane##s_left &= lane##s_left - 1)
// NOLINTEND(bugprone-macro-parentheses)

static inline uint32_t cf_first_lane(uint32_t lanes) { return (uint32_t)__builtin_ctz(lanes); }

enum { CF_MAX_THREADS = 1024, CF_WARPGROUP = 4, CF_CHUNK = 16 };
// The scratch memory holds a product or a box of TMA. A kernel with neither needs room only for the arguments of a
// call.
enum { CF_SCRATCH_BYTES = 1 << 20, CF_SMALL_SCRATCH_BYTES = 64 << 10 };

typedef struct cf_thread_block cf_thread_block;

struct cf_warp {
    uint32_t (*rows)[CF_LANES];
    cf_thread_block *block;
    cf_cluster *cluster;
    uint32_t number, index;          // In its block, and in its cluster.
    uint32_t live, waiting, yielded; // Lanes: not ended; waiting for other lanes; letting other lanes go first.
    bool is_blocked;                 // Waiting for other warps.
    bool has_polled;                 // It has looked at something that only another thread can change.
    bool is_mixed;                   // The lanes of the statement in hand stand at different statements.
    const cf_statement *product;     // The wgmma at which it waits for the rest of its warpgroup.
    uint32_t cluster_arrivals;
    uint32_t next[CF_LANES];      // Each lane's statement.
    uint32_t stack_top[CF_LANES]; // The end of its local memory.
};

typedef struct {
    uint32_t arrivals, expected; // Threads.
    uint32_t arrived, waiting;   // Warps.
    uint32_t votes, true_votes;  // For bar.red.
    bool has_count;              // Only without one does it stop waiting for a warp that has ended.
} cf_barrier;

// What a block has of tensor memory.
typedef struct {
    uint32_t units;                 // A bit for each 32 columns.
    const cf_statement *allocation; // The latest.
    bool has_relinquished;
    uint32_t pair_allocations;
    const cf_warp *waiter; // It has allocated, and waits for the other block of the pair to do so.
} cf_tensor_holding;

struct cf_thread_block {
    cf_warp *warps;
    uint32_t rank; // In its cluster.
    uint32_t coordinates[3];
    cf_barrier barriers[CF_BARRIERS];
    cf_tensor_holding tensor;
};

// What all clusters of a launch share. While they run side by side, only `doubts` and `ran` change.
typedef struct {
    const cf_kernel *kernel;
    const cf_plan *plan;
    const cf_ptx_launch *launch;
    const cf_ptx_report *report; // So far.
    cf_watcher *watcher;         // May be NULL.
    cf_memory *memory;
    const cf_ptx_region *parameters;
    // Regions for this launch alone, by address. `reach` is the furthest end of each and those before it.
    cf_ptx_region *regions;
    uint64_t *reach;
    size_t region_count;

    uint32_t cluster_extents[3];
    // So many clusters start. Each may cancel the one that comes so much later, and so on, which otherwise follows it.
    uint64_t clusters, starting_clusters;
    uint32_t on_chip_bytes;          // Of a cluster: its blocks' shared memory, and then their tensor memory.
    uint32_t blocks, warps, threads; // Of a cluster, a block and a block.
    uint32_t local_bytes;            // Of a thread.
    uint32_t shared_bytes;           // Of a block, up to its last address.
    uint32_t *shared_ends;           // For each chunk of those, where its variable ends. 0 if it is in none.
    uint64_t budget;                 // Of a cluster.
    const char **doubts;             // For each statement, one that arose as it ran.
    bool *ran;                       // For each statement that has evidence or a doubt.
} cf_grid;

// Why a cluster is not running.
typedef enum {
    CF_ENDED,
    CF_FAULTED,
    CF_WANTS_TURN, // Its next instruction must see, or be seen by, other clusters.
    CF_JOURNAL_IS_FULL,
    CF_IS_POLLING,  // It has long been waiting for something in global memory,
    CF_IS_SPINNING, // and its state repeats.
    CF_CANCELLED,
} cf_stop;

enum { CF_RECENT_REGIONS = 4 };

// A watcher may run a handler on masks of undefined bits, in place of values. Its transfers then go to and from these
// bytes, which lie as the scratch memory does, and a product only spreads the masks.
struct cf_masks {
    uint8_t *scratch;
    size_t *end; // Of those that have been written.
};

// The unit of scheduling: blocks that run together and can reach each other's shared memory.
struct cf_cluster {
    const cf_grid *grid;
    const uint8_t *marks; // For each statement, what it needs beside being run.
    uint64_t now;         // Instructions so far, which are also the clock of the checks.
    uint64_t number, turns;
    uint64_t cancelled; // Other clusters, whose work it has taken.
    cf_thread_block *blocks;
    cf_warp *warps; // Of all its blocks.
    uint32_t next_warp;
    uint32_t completed_barriers; // Of the whole cluster.
    cf_stop stop;
    cf_finding finding;

    bool has_turn;    // It is the only cluster that runs, and writes global memory directly.
    bool is_private;  // Nothing that it did has been published.
    uint64_t changes; // Writes that may have changed global memory.
    cf_journal *journal;
    struct {
        const cf_ptx_region *region;
        cf_allocation *allocation;
    } recent[CF_RECENT_REGIONS];
    size_t region_misses;

    uint8_t *shared, *local;  // Of each block and each thread in turn. Tensor memory follows the first.
    uint8_t *scratch;         // For the handler in hand.
    const cf_masks *on_masks; // NULL, but while the watcher runs a handler on masks.
    void *watched;            // The watcher's own.
    cf_arena arena;
};

static inline uint64_t cf_raw_value(const cf_warp *warp, const cf_register *item, uint32_t lane) {
    return item->bits > 32 ? ((const uint64_t *)warp->rows[item->row])[lane] : warp->rows[item->row][lane];
}
static inline uint64_t cf_lane_value(const cf_warp *warp, const cf_register *item, uint32_t lane) {
    return cf_extend(cf_raw_value(warp, item, lane) ^ item->negated, item->type_bits, item->is_signed);
}
static inline uint64_t cf_address(const cf_warp *warp, const cf_register *item, uint32_t lane) {
    return cf_raw_value(warp, item, lane) + (uint64_t)item->offset;
}
static inline void cf_assign(cf_warp *warp, const cf_register *item, uint32_t lane, uint64_t value) {
    value = cf_extend(cf_extend(value, item->type_bits, item->is_signed), item->bits, false);
    if (item->bits > 32)
        ((uint64_t *)warp->rows[item->row])[lane] = value;
    else
        warp->rows[item->row][lane] = (uint32_t)value;
}

static inline void cf_assign_to_all(cf_warp *warp, const cf_register *item, uint64_t value) {
    value = cf_extend(cf_extend(value, item->type_bits, item->is_signed), item->bits, false);
    uint32_t *row = warp->rows[item->row];
    for (size_t lane = 0; item->bits > 32 && lane < CF_LANES; lane++) ((uint64_t *)row)[lane] = value;
    for (size_t lane = 0; item->bits <= 32 && lane < CF_LANES; lane++) row[lane] = (uint32_t)value;
}

// The statement at which a lane met the others, which may be another of the same form.
static inline const cf_statement *cf_own_statement(const cf_warp *warp, const cf_statement *statement, uint32_t lane) {
    return warp->is_mixed ? &warp->cluster->grid->kernel->code[warp->next[lane]] : statement;
}

static inline size_t cf_statement_number(const cf_warp *warp, const cf_statement *statement) {
    return (size_t)(statement - warp->cluster->grid->kernel->code);
}

// Where a thread's local memory starts among its cluster's.
static inline size_t cf_local_start(const cf_warp *warp, uint32_t lane) {
    return ((size_t)warp->index * CF_LANES + lane) * warp->cluster->grid->local_bytes;
}

static inline uint32_t cf_barrier_object(const cf_thread_block *block, uint32_t number) {
    return CF_FIRST_BARRIER + block->rank * CF_BARRIERS + number;
}

static inline bool cf_tell(cf_signal signal) {
    const cf_cluster *cluster = signal.warp->cluster;
    return !cluster->grid->watcher || cluster->on_masks || cluster->grid->watcher->signal(&signal);
}

// The reason must be a literal.
void cf_doubt(cf_warp *warp, const cf_statement *statement, const char *reason);
// For an access's `order`.
uint32_t cf_lane_order(cf_warp *warp);
// False, with the cluster stopped, until it has the turn. The handler must have changed nothing yet.
bool cf_take_turn(cf_warp *warp);
