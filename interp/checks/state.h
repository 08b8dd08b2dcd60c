// What the checks keep, and how their files call each other. A function that returns false has stopped the cluster.
#pragma once

#include "interp/checks/checks.h"
#include "interp/checks/conflicts.h"
#include "interp/checks/detours.h"
#include "interp/checks/order.h"
#include "interp/machine/fault.h"

typedef struct {
    uint64_t start, end;
} cf_address_range;

// For a launch.
typedef struct {
    cf_watcher watcher; // First, so that a watcher leads to its checker.
    const cf_grid *grid;
    const cf_traits *traits;

    // Reads can race only where the kernel writes, so only those get a history.
    CF_LIST_OF(cf_address_range) writable;
    bool may_write_anywhere;
    const cf_ptx_view *views[CF_MOST_POINTER_SOURCES]; // For each source of pointers that is one.
    uint64_t spans[CF_MOST_POINTER_SOURCES];
    uint64_t viewed_sources, dense_views;
    uint64_t viewless_sources; // Those that may point into memory, but are no view.

    cf_history history; // Of global memory, between clusters.
    cf_releases releases;
    cf_map flag_numbers; // For each cluster that has had the turn.
    CF_LIST_OF(cf_flag_uses) flags;
    cf_past_launch *past;
} cf_checker;

// A read that a later write has raced with. Its cluster runs again, to see whether the value was of any use.
typedef struct {
    uint32_t time, size;
    uint64_t address;
    cf_space space;
    uint8_t cause;
} cf_suspect;

// Why values are undefined. They are numbered from 1.
typedef struct {
    cf_finding finding;
    uint32_t statements[2];
} cf_cause;

typedef struct {
    uint32_t warp, lanes, detour;
    uint8_t cause;
} cf_stray_lanes;

// The masks of a cluster's undefined bits, which lie as the values do. There are none before the first such read.
typedef struct {
    bool is_following;
    uint32_t (*rows)[CF_LANES]; // Of each warp in turn.
    uint8_t *shared, *local, *scratch;
    uint8_t *row_causes, *shared_causes, *local_causes; // For each row or chunk. A row without one is all defined.
    uint8_t scratch_cause;
    size_t scratch_end;    // Of the masks that the statement in hand has set.
    uint32_t spoilt_lanes; // Whose result the statement in hand has made undefined.
    cf_finding decided;    // The first use that an undefined value decided, if it has a fault.
    uint64_t decided_at;

    // Lanes that took an undefined branch into a detour. At its end, all that it may have written is undefined.
    CF_LIST_OF(cf_detour) detours;
    CF_LIST_OF(cf_stray_lanes) strays;
} cf_undefined;

// An access that is being held against its cluster's history.
typedef struct {
    cf_visitor visitor; // First, so that a visitor leads to its inquiry.
    const cf_access *access;
    const cf_run *run;
    cf_plane plane;  // What an earlier write by a thread must be in.
    cf_clock common; // What all four warps of a wgmma cover.
    struct {
        uint64_t time;
        uint32_t lanes, agent;
        cf_access_kind kind;
        cf_access_owner owner;
    } made_for;
} cf_inquiry;

// The latest access by some lanes to the shared memory of another block.
typedef struct {
    cf_lane_time by;
    uint32_t rank;
    uint64_t address;
    cf_site site;
} cf_peer_visit;

enum { CF_MOST_OPEN_SUMS = 32 }; // The accesses in which a pair of blocks writes its largest product.

// For a cluster.
typedef struct {
    cf_checker *checker;
    cf_order order;
    cf_history shared, global;
    cf_inquiry of_shared, of_global;

    CF_LIST_OF(cf_cause) causes;
    CF_LIST_OF(cf_suspect) suspects; // On the second run, by time.
    size_t next_suspect;
    bool is_second_run, must_rerun;
    cf_undefined undefined;

    cf_site *barrier_arrivals; // The first at each barrier of each block.
    cf_finding mismatch;       // The first two that did not match, if it has a fault.

    CF_LIST_OF(cf_peer_visit) visits;
    cf_map visit_numbers;
    bool has_relaxed_arrival; // At the cluster's barrier.
    bool has_multiplied;      // In tensor memory.
    // What one thread's products have written since it last told another thread of them.
    struct {
        cf_lane_time by;
        struct cf_open_sums {
            uint64_t address;
            uint32_t size, pieces;
        } items[CF_MOST_OPEN_SUMS];
        size_t count;
    } open_sums;
    unsigned tensor_breaches; // That have been noted.

    struct cf_product_times {
        uint32_t sums, factor; // When the latest wgmma to write the row was issued, and the latest to read it.
    } * in_flight;             // For each row of each warp.
    uint32_t finite_lanes;     // Whose sources were finite before the statement in hand.
    cf_map wraps;              // For a row of a warp, one more than its place in this list.
    CF_LIST_OF(struct cf_wrap {
        uint32_t lanes;
        const cf_statement *statement;
    })
    wrapped;
    const cf_statement *wrap_in_address; // It wrapped, and the statement of this time used that.
    uint64_t wrap_used_at;
} cf_watched;

static inline cf_watched *cf_watched_of(const cf_warp *warp) { return warp->cluster->watched; }
static inline unsigned cf_traits_of(const cf_warp *warp, const cf_statement *statement) {
    return cf_watched_of(warp)->checker->traits->of[cf_statement_number(warp, statement)];
}
static inline bool cf_is_of_triton(const cf_kernel *kernel) {
    return cf_module_declaration(kernel->module, "global_smem");
}
static inline void cf_watch_everything(cf_cluster *cluster) {
    cluster->marks = ((const cf_watched *)cluster->watched)->checker->traits->all_marks;
}

// An access as a history keeps it. `pattern` is NULL or points at `room`.
typedef struct {
    cf_record record;
    cf_use use;
    const cf_pattern *pattern;
    cf_pattern room;
} cf_recorded;

// within.c
bool cf_record_access(const cf_access *access, cf_recorded *out);
bool cf_check_within_cluster(const cf_access *access, const cf_recorded *recorded, uint32_t runs);
// Whether a race is between accesses that their author meant to be unordered, and so is only a note.
bool cf_is_meant(const cf_checker *checker, const cf_visitor *visitor, const cf_conflict *conflict);
// between.c
bool cf_check_between_clusters(const cf_access *access, const cf_recorded *recorded, uint32_t runs);
bool cf_publish_accesses(cf_watcher *watcher, cf_journal *journal, cf_finding *out);
// Lets other clusters know which flags the warp has written. False if memory ran out.
bool cf_share_flags(const cf_warp *warp);
void cf_drop_accesses(cf_journal *journal);
void cf_free_accesses(void *watched);
uint32_t cf_unacquired_by(const cf_warp *warp, uint32_t lanes, const cf_record *earlier, uint32_t earlier_lanes);

// race_text.c
typedef enum {
    CF_LACKS_BARRIER,
    CF_LACKS_WAIT,
    CF_LACKS_PROXY_FENCE,
    CF_LACKS_FENCE,        // A flag orders the two, without a release or an acquire.
    CF_LACKS_RELEASE,      // A relaxed arrival at the cluster's barrier does.
    CF_LACKS_ALL_ORDER,    // Between clusters.
    CF_LACKS_LAUNCH_ORDER, // The earlier access is the previous launch's.
} cf_lack;
cf_ptx_fault cf_fault_for(cf_lack lack);
void cf_describe_conflict(cf_finding *out, const cf_checker *checker, cf_space space, const cf_record *later,
                          cf_use use, const cf_conflict *conflict, cf_lack lack);

// arguments.c
bool cf_find_arguments(cf_checker *checker);
bool cf_may_be_written(const cf_checker *checker, uint64_t address);
bool cf_check_views(const cf_access *access);
bool cf_check_overhangs(const cf_access *access);

// undefined.c
// The cause for these two statements and this kind. If it `is_new`, the caller describes it. 0 if memory ran out.
uint8_t cf_cause_for(cf_watched *watched, uint32_t first, uint32_t second, cf_ptx_fault kind, bool *out_is_new);
static inline cf_finding *cf_finding_of(cf_watched *watched, uint8_t cause) {
    return &watched->causes.items[cause - 1].finding;
}
bool cf_start_following(cf_cluster *cluster);
// Makes bytes that the access reads undefined.
bool cf_spoil(const cf_access *access, const cf_run *run, uint64_t address, uint32_t size, uint8_t cause);
// The same for the whole result of these lanes, and for bytes of shared memory.
bool cf_spoil_lanes(cf_warp *warp, uint32_t lanes, uint8_t cause);
bool cf_spoil_shared(cf_cluster *cluster, uint64_t address, uint32_t size, uint8_t cause);
// `what` is "a result", "an address" or the like.
bool cf_decide(cf_warp *warp, const cf_statement *statement, uint8_t cause, const char *what);
void cf_begin_following_access(const cf_access *access);
bool cf_follow_access(const cf_access *access);
void cf_free_undefined(cf_undefined *undefined);
// undefined_registers.c
enum { CF_SPARE_ROWS = 32 };
bool cf_follow_before(cf_warp *warp, const cf_statement *statement, uint32_t lanes, uint32_t active);
bool cf_follow_after(cf_warp *warp, const cf_statement *statement, uint32_t active);
bool cf_follow_exchange(const cf_signal *signal);
bool cf_follow_product(const cf_signal *signal);

// peers.c
// Whether the last lanes of a block exit.
bool cf_ends_block(const cf_signal *signal);
bool cf_check_peer_access(const cf_access *access, const cf_record *record);
void cf_note_arrival_in_cluster(const cf_signal *signal);
// Whether a read follows another block's write only through a relaxed arrival at the cluster's barrier.
bool cf_is_unreleased(const cf_access *access, const cf_record *write);
bool cf_check_visits_are_over(const cf_signal *signal);
// tensor_memory.c
// Whether a product's access would add nothing to the history.
bool cf_repeats_sums(const cf_access *access);
void cf_forget_columns(const cf_signal *signal);
bool cf_check_columns_are_freed(const cf_signal *signal);
bool cf_check_tensor_product(const cf_signal *signal);
bool cf_check_tensor_load(const cf_signal *signal);
// divergence.c
bool cf_check_barrier(const cf_signal *signal);
// products.c
void cf_note_product(const cf_signal *signal);
bool cf_check_product_registers(cf_warp *warp, const cf_statement *statement, uint32_t active);
// notes.c
uint32_t cf_finite_sources(const cf_warp *warp, const cf_statement *statement);
bool cf_check_finite(cf_warp *warp, const cf_statement *statement, uint32_t active, unsigned traits);
bool cf_check_wraps(cf_warp *warp, const cf_statement *statement, uint32_t active, unsigned traits);
