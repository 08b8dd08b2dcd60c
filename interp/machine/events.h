// What the machine tells a watcher: one event for each thing that a warp's instruction does. Without a watcher, a
// kernel runs to the same bits.
#pragma once

#include "interp/machine/journal.h"
#include "interp/ptx/kernel.h"

typedef struct cf_cluster cf_cluster;

// Asynchronous work is done at once. Its channel says what a thread must wait for before it may rely on that.
typedef enum {
    CF_VIA_THREAD,
    CF_VIA_COPY,       // cp.async.
    CF_VIA_BULK_READ,  // A bulk store's reads of shared memory,
    CF_VIA_BULK_WRITE, // and its writes.
    CF_VIA_WGMMA,
    CF_VIA_TENSOR_CORE,  // tcgen05's mma, cp and shift,
    CF_VIA_TENSOR_LOAD,  // and its ld
    CF_VIA_TENSOR_STORE, // and st.
    CF_VIA_MBARRIER,     // A copy that an mbarrier tracks. It alone is no warp's own.
} cf_channel;

typedef enum {
    CF_READS,
    CF_WRITES,
    CF_UPDATES, // An atomic.
    CF_PEEKS,   // A use of an mbarrier, which must only come after its initialisation.
} cf_access_kind;

// Whose access it is.
typedef enum {
    CF_EACH_ITS_OWN, // Piece i is lane i's.
    CF_ALL_TOGETHER, // All pieces are those of all the lanes.
    CF_EVERY_WARP,   // They are read by each of the four warps of a warpgroup, which starts at this one,
    CF_SOME_WARP,    // or each by one of them.
} cf_access_owner;

// Pieces that lie side by side.
typedef struct {
    uint64_t address;
    uint32_t size;
    uint32_t offset;             // In the access's data.
    uint8_t *bytes;              // In the host's memory. The cluster's journal may have newer ones.
    const cf_ptx_region *region; // In global memory,
    cf_allocation *allocation;   // and this if it is the device's own.
} cf_run;

// Up to 32 pieces of one size.
typedef struct {
    cf_warp *warp;
    const cf_statement *statement;
    uint32_t lanes;
    cf_access_kind kind;
    cf_space space;     // A watcher sees CF_GLOBAL, CF_SHARED or CF_LOCAL, with addresses as cf_transfer gives them.
    bool reaches_peers; // A shared address says which block of the cluster has it.
    cf_access_owner owner;
    cf_channel channel;
    uint32_t mbarrier;

    uint32_t pieces;           // A mask. Unless the owner is CF_EACH_ITS_OWN, it is not that of the lanes.
    uint32_t size, alignment;  // An alignment of 0 stands for the size.
    const uint64_t *addresses; // Of each piece.
    uint8_t *data;             // Piece i is at i * size. Undefined bytes may pass only through the cluster's scratch.
    uint32_t order;            // Pieces take their turns in the order of their numbers, each with these bits flipped.

    // An update combines the data into the memory. If it `observes`, the data then becomes what was there.
    const cf_reducer *reducer;
    const uint8_t *compared; // For a compare and swap, laid out as the data.
    bool observes;

    // The machine fills these in.
    const cf_run *runs;
    size_t run_count;
    bool is_broadcast;    // All pieces read the same bytes, so only the first has a run.
    uint32_t overhanging; // A mask of the runs that are only the start of a piece, whose memory ends there.
} cf_access;

// The things that threads meet at are numbered within a cluster. An mbarrier's number is its address in the cluster's
// shared memory, and the barriers come above those.
enum { CF_BARRIERS = 16, CF_FIRST_BARRIER = 1 << 30, CF_CLUSTER_BARRIER = CF_FIRST_BARRIER - 1 };

typedef enum {
    CF_MEETS,              // The lanes run a statement together.
    CF_EXITS,              // They end.
    CF_ARRIVES,            // They arrive at the object,
    CF_COPIES_ARRIVE,      // or their earlier work on the channel does,
    CF_COPY_LANDS,         // or the copy that this statement made.
    CF_COMPLETES,          // All have arrived at the object.
    CF_COMPLETES_BY_EXITS, // The same, but warps that have ended need not. `lanes` are those of a block.
    CF_PASSES,             // The lanes have seen that.
    CF_FENCES,             // As the statement says.
    CF_COMMITS,            // They close a group of the channel's work.
    CF_AWAITS,             // They wait for all of its groups but the latest `pending`.
    CF_AWAITS_PREDECESSOR, // griddepcontrol.wait.
    CF_EXCHANGES,          // Each lane's result comes from the source operand of its `sources`.
    CF_MULTIPLIES,         // The warpgroup that starts at this warp has done a wgmma, which `repeat` would do again.
    CF_REWORKS, // The handler has worked on what it read into the scratch memory, and `rework` does so to the masks.
    CF_FREES_COLUMNS, // Its block's tensor memory has lost the units of `object`.
} cf_signal_kind;

typedef struct cf_masks cf_masks;

typedef struct {
    cf_warp *warp;
    const cf_statement *statement;
    uint32_t lanes;
    cf_signal_kind kind;
    uint32_t object;
    cf_channel channel;
    uint64_t pending;
    const uint32_t *sources; // A mask of lanes for each lane. It may name lanes that take no part.
    uint32_t absent;         // The lanes whose source takes none.
    cf_handler *repeat;
    uint32_t reader; // If not 0, the `mbarrier` under which a copy that lands in several blocks has read its source.
    void (*rework)(const void *work, const cf_masks *masks);
    const void *work;
} cf_signal;

typedef struct {
    cf_ptx_fault fault; // None, if memory ran out.
    cf_error error;
} cf_finding;

// Each returns false with the cluster stopped. Only `publish` and the events of a cluster that has the turn come one at
// a time. Others come from several threads at once.
typedef struct cf_watcher {
    bool (*start)(cf_cluster *cluster);
    bool (*access)(const cf_access *access);
    bool (*signal)(const cf_signal *signal);
    // Around a statement that the cluster's `marks` name. `lanes` are those before the guard, and `active` those after.
    bool (*before)(cf_warp *warp, const cf_statement *statement, uint32_t lanes, uint32_t active);
    bool (*after)(cf_warp *warp, const cf_statement *statement, uint32_t active);
    // The cluster has stopped for now. This may give it a fault, or return true to have it run again from its start.
    bool (*wants_rerun)(cf_cluster *cluster);
    // The journal is about to be applied.
    bool (*publish)(struct cf_watcher *self, cf_journal *journal, cf_finding *out);
    void (*free_cluster)(void *watched);
    void (*free_journal)(void *watched);
} cf_watcher;
