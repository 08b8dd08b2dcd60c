// What clusters have released to each other through global memory.
//
// A clock over all clusters would make a launch's cost the square of its grid. So each release only points to what
// came before it, and that graph is searched when two clusters have really touched the same bytes.
#pragma once

#include "interp/checks/clock.h"

// All of these are numbered from 1, and 0 is none.
typedef struct {
    uint32_t snapshot;
    uint32_t previous; // What the address held, if an atomic made this release.
    uint32_t visit;
} cf_release;

// What a thread covered as it released.
typedef struct {
    uint64_t cluster;
    cf_clock clock;
    uint32_t latest_reading; // Of its cluster.
    uint32_t visit, next_found;
} cf_snapshot;

// Lanes read an address that held a release.
typedef struct {
    cf_lane_time by;
    bool acquires; // Else it counts only after a fence.
    uint32_t release, previous;
    uint32_t finished_visit; // The search that has taken this one and all before it.
} cf_reading;

// A zeroed one is empty. A function that returns false has run out of memory.
typedef struct {
    CF_LIST_OF(cf_release) releases;
    CF_LIST_OF(cf_snapshot) snapshots;
    CF_LIST_OF(cf_reading) readings;
    cf_map held; // For each address, its latest release.

    // A search goes only as far as it must, and goes on from there while its roots stay the same.
    CF_LIST_OF(uint32_t) roots;
    CF_LIST_OF(uint32_t) queue;
    size_t taken;
    uint32_t visit;
    cf_map found; // For each cluster, its latest snapshot that the search has reached.
} cf_releases;

bool cf_take_snapshot(cf_releases *all, uint64_t cluster, const cf_clock *clock, uint32_t latest_reading,
                      uint32_t *out_snapshot);
// Without a snapshot, a store only ends what the address held.
bool cf_release_at(cf_releases *all, uint64_t address, uint32_t snapshot, bool is_atomic);
bool cf_read_release(cf_releases *all, uint64_t address, cf_lane_time by, bool acquires, uint32_t *latest_reading);

// A thread, as far as other clusters matter to it.
typedef struct {
    uint32_t latest_reading; // Of its cluster.
    cf_lane_time self;
    const cf_clock *known, *past_fence;
} cf_acquirer;

// Those lanes of a cluster's access that the thread has not acquired.
uint32_t cf_unacquired(cf_releases *all, const cf_acquirer *thread, uint64_t cluster, cf_lane_time access);
void cf_releases_free(cf_releases *all);
