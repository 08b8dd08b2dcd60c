// A running thread block and its warps, as the instructions' handlers see them.
#pragma once

#include "interp/machine/global_memory.h"
#include "interp/machine/launch.h"
#include "interp/machine/memory.h"
#include "interp/machine/shared_memory.h"
#include "interp/ptx/kernel.h"

#define CF_ALL_LANES UINT32_MAX
// NOLINTBEGIN(bugprone-macro-parentheses): `lane` is being declared.
#define CF_EACH_LANE(lane, mask)                                                                                       \
    for (uint32_t lane##s_left = (mask), lane = 0;                                                                     \
         lane##s_left && ((lane) = (uint32_t)__builtin_ctz(lane##s_left), true); lane##s_left &= lane##s_left - 1)
// NOLINTEND(bugprone-macro-parentheses)

enum { CF_MAX_THREADS = 1024, CF_BARRIERS = 16, CF_GROUP_HISTORY = 64, CF_WARPGROUP = 4, CF_SCRATCH_BYTES = 256 << 10 };

typedef struct cf_thread_block cf_thread_block;

// When a warp committed its latest groups of one kind of asynchronous work.
typedef struct {
    uint32_t times[CF_GROUP_HISTORY];
    uint64_t count;
} cf_commits;

struct cf_warp {
    cf_thread_block *block;
    uint32_t (*rows)[CF_LANES];
    uint32_t *known;     // For each agent, the time up to which its accesses are ordered before this warp's.
    uint32_t *in_flight; // For each row, when the wgmma that writes it was issued.
    uint32_t number;
    uint32_t live, waiting, yielded; // Lanes: not ended; waiting for other lanes; letting other lanes go first.
    bool is_blocked;                 // Waiting for other warps.
    bool has_polled;                 // It has looked at something that only another thread can change.
    bool is_mixed;                   // The lanes of the statement in hand stand at different statements.
    const cf_statement *product;     // The wgmma at which it waits for the rest of its warpgroup.
    uint32_t cluster_arrivals;
    uint32_t next[CF_LANES];      // Each lane's statement.
    uint32_t stack_top[CF_LANES]; // The end of its local memory.
    cf_commits commits[CF_AGENT_KINDS];
};

typedef struct {
    uint32_t arrived, expected; // Threads.
    uint32_t waiting;           // Warps.
    uint32_t votes, true_votes; // For bar.red.
} cf_barrier;

// What all blocks of a launch share. Only `doubts` and `ran` change.
typedef struct {
    const cf_kernel *kernel;
    const cf_ptx_launch *launch;
    cf_memory *memory;
    cf_ptx_region *regions; // The caller's, the module's, and the kernel's parameters.
    size_t region_count;
    uint32_t threads, warps, agents, local_bytes;
    uint64_t budget;
    cf_shared_layout shared;
    const char **doubts; // For each statement, one that arose as it ran.
    bool *ran;           // For each statement that is watched.
} cf_grid;

// Why a block is not running.
typedef enum {
    CF_ENDED,
    CF_FAULTED,
    CF_WANTS_TURN, // Its next instruction must see, or be seen by, other blocks.
    CF_LOG_IS_FULL,
    CF_IS_POLLING,  // It has long been waiting for something in global memory,
    CF_IS_SPINNING, // and its state repeats.
    CF_CANCELLED,
} cf_stop;

struct cf_thread_block {
    const cf_grid *grid;
    cf_warp *warps;
    uint32_t coordinates[3];
    uint64_t number;
    uint64_t now; // Instructions so far, which are also the clock of the checks.
    uint64_t turns;
    uint32_t next_warp;
    cf_stop stop;
    cf_ptx_fault fault;
    cf_error error;

    bool has_turn;    // It is the only block that runs, and writes global memory directly.
    uint64_t changes; // Writes that may have changed global memory.
    cf_write_log *log;
    const cf_ptx_region *last_region;
    cf_shared_memory shared;
    uint8_t *local;
    void *scratch; // For the handler in hand.

    cf_barrier barriers[CF_BARRIERS];
    uint32_t mbarrier_addresses[CF_MBARRIER_AGENTS], mbarrier_count;
    uint32_t *clocks; // Of CF_CLOCKS things, each like a warp's `known`.
    cf_arena arena;
};

// What accesses are released into, and acquired from.
enum {
    CF_EXIT_CLOCK,
    CF_ATOMIC_CLOCK,
    CF_CLUSTER_CLOCK,
    CF_BARRIER_CLOCKS,
    CF_ARRIVAL_CLOCKS = CF_BARRIER_CLOCKS + CF_BARRIERS,      // An mbarrier's current phase.
    CF_PHASE_CLOCKS = CF_ARRIVAL_CLOCKS + CF_MBARRIER_AGENTS, // Its completed ones.
    CF_CLOCKS = CF_PHASE_CLOCKS + CF_MBARRIER_AGENTS,
};

static inline uint32_t *cf_clock(const cf_thread_block *block, size_t number) {
    return block->clocks + number * block->grid->agents;
}
static inline uint32_t cf_agent(const cf_warp *warp, cf_agent_kind kind) {
    return kind * warp->block->grid->warps + (kind == CF_WGMMA_AGENT ? warp->number / CF_WARPGROUP : warp->number);
}
void cf_join_clocks(const cf_thread_block *block, uint32_t *into, const uint32_t *from);
void cf_release(cf_warp *warp, uint32_t *into);
static inline void cf_acquire(cf_warp *warp, const uint32_t *from) { cf_join_clocks(warp->block, warp->known, from); }
void cf_commit_group(cf_warp *warp, cf_agent_kind kind);
// Waits for all committed groups but the latest `pending`.
void cf_wait_for_groups(cf_warp *warp, cf_agent_kind kind, uint64_t pending);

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

// The statement at which a lane met the others, which may be another of the same form.
static inline const cf_statement *cf_own_statement(const cf_warp *warp, const cf_statement *statement, uint32_t lane) {
    return warp->is_mixed ? &warp->block->grid->kernel->code[warp->next[lane]] : statement;
}

// Stops the block, and returns false. The message goes on to name the instruction and the thread.
bool cf_fault(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_ptx_fault fault, const char *format, ...)
    CF_PRINTF(5);
bool cf_out_of_memory(cf_thread_block *block);
// Such as "thread 37", or "thread (5, 1, 0)".
cf_text cf_thread_name(const cf_grid *grid, uint32_t thread);
// Such as "st.shared.b32 at line 40 (kernels.py:12)".
cf_text cf_statement_name(const cf_kernel *kernel, const cf_statement *statement);
// The reason must be a literal.
void cf_doubt(cf_warp *warp, const cf_statement *statement, const char *reason);
// Lanes take their turns at memory in the order of their numbers, each with these bits flipped.
uint32_t cf_lane_order(cf_warp *warp);
// False, with the block stopped, until it has the turn. The handler must have changed nothing yet.
bool cf_take_turn(cf_warp *warp);

// Runs the warp until it must wait, or until the block's clock reaches `until`. False if the block stopped.
bool cf_run_warp(cf_warp *warp, uint64_t until);
// Lets warps go on from each barrier at which all that it expects have come.
void cf_complete_barriers(cf_thread_block *block);

cf_thread_block *cf_block_make(const cf_grid *grid, cf_error *error);
size_t cf_block_bytes(const cf_grid *grid);
void cf_block_free(cf_thread_block *block);
// Runs the block of that number from its start, and sets `stop`. `rank` is its place among the running blocks. It gives
// up once `first_fault`, which other threads may lower, is below that.
void cf_block_start(cf_thread_block *block, uint64_t number, cf_write_log *log, const uint64_t *first_fault,
                    uint64_t rank);
void cf_block_resume(cf_thread_block *block, const uint64_t *first_fault, uint64_t rank);
// Gives the block the fault of a deadlock, which says what each warp waits for.
void cf_report_deadlock(cf_thread_block *block);
