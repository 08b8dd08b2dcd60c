#include "interp/checks/releases.h"

#include <stdlib.h>

#define NUMBERED(list, number) (&(list).items[(number)-1])

// A map holds no zeros, so this stands for an address whose release a store has ended.
#define ENDED UINT32_MAX

static uint32_t held_at(const cf_releases *all, uint64_t address) {
    const uint32_t release = cf_map_get(&all->held, address);
    return release == ENDED ? 0 : release;
}

bool cf_take_snapshot(cf_releases *all, uint64_t cluster, const cf_clock *clock, uint32_t latest_reading,
                      uint32_t *out_snapshot) {
    if (!CF_PUSH(all->snapshots, (cf_snapshot){.cluster = cluster, .latest_reading = latest_reading})) return false;
    *out_snapshot = (uint32_t)all->snapshots.count;
    return cf_clock_join(&CF_LAST(all->snapshots).clock, clock);
}

bool cf_release_at(cf_releases *all, uint64_t address, uint32_t snapshot, bool is_atomic) {
    const uint32_t held = held_at(all, address);
    if (!snapshot) return is_atomic || !held || cf_map_set(&all->held, address, ENDED);
    if (held && NUMBERED(all->releases, held)->snapshot == snapshot) return true;
    // A search queues each release once, and so can never run out of memory.
    return CF_PUSH(all->releases, (cf_release){snapshot, is_atomic ? held : 0}) &&
           (all->releases.count <= all->queue.count ||
            CF_RESERVE(all->queue, all->releases.count - all->queue.count)) &&
           cf_map_set(&all->held, address, (uint32_t)all->releases.count);
}

bool cf_read_release(cf_releases *all, uint64_t address, cf_lane_time by, bool acquires, uint32_t *latest_reading) {
    const uint32_t release = held_at(all, address);
    if (!release) return true;
    // Lanes that poll read the same releases again and again.
    uint32_t number = *latest_reading;
    for (size_t age = 0; number && age < 32; age++, number = NUMBERED(all->readings, number)->previous) {
        cf_reading *earlier = NUMBERED(all->readings, number);
        if (earlier->release != release || earlier->by.agent != by.agent || earlier->acquires != acquires) continue;
        if (earlier->by.time == by.time) earlier->by.lanes |= by.lanes;
        if (!(by.lanes & ~earlier->by.lanes)) return true;
    }
    if (!CF_PUSH(all->readings, (cf_reading){by, acquires, release, *latest_reading})) return false;
    *latest_reading = (uint32_t)all->readings.count;
    return all->readings.count <= all->roots.count || CF_RESERVE(all->roots, all->readings.count - all->roots.count);
}

static bool covers_any(const cf_clock *clock, cf_lane_time access) {
    return cf_uncovered(clock, access) != access.lanes;
}

static bool counts_for(const cf_acquirer *thread, const cf_reading *reading) {
    if (!reading->acquires) return covers_any(thread->past_fence, reading->by);
    const bool is_own = reading->by.agent == thread->self.agent && !(thread->self.lanes & ~reading->by.lanes);
    return is_own || covers_any(thread->known, reading->by);
}

static void enqueue(cf_releases *all, uint32_t release) {
    if (!release || NUMBERED(all->releases, release)->visit == all->visit) return;
    NUMBERED(all->releases, release)->visit = all->visit;
    all->queue.items[all->queue.count++] = release;
}

static void start_from(cf_releases *all, const cf_acquirer *thread) {
    size_t count = 0;
    bool is_same = true;
    for (uint32_t number = thread->latest_reading; number; number = NUMBERED(all->readings, number)->previous) {
        const cf_reading *reading = NUMBERED(all->readings, number);
        if (!counts_for(thread, reading)) continue;
        is_same &= count < all->roots.count && all->roots.items[count] == reading->release;
        all->roots.items[count++] = reading->release;
    }
    if (is_same && count == all->roots.count) return;
    all->roots.count = count;
    all->visit++;
    all->queue.count = all->taken = 0;
    cf_map_free(&all->found);
    for (size_t i = 0; i < count; i++) enqueue(all, all->roots.items[i]);
}

// A release passes on what its thread had read.
static void enqueue_readings(cf_releases *all, const cf_snapshot *snapshot) {
    uint32_t without_gap = snapshot->latest_reading, number = snapshot->latest_reading;
    while (number && NUMBERED(all->readings, number)->finished_visit != all->visit) {
        const cf_reading *reading = NUMBERED(all->readings, number);
        if (covers_any(&snapshot->clock, reading->by))
            enqueue(all, reading->release);
        else
            without_gap = reading->previous;
        number = reading->previous;
    }
    for (; without_gap != number; without_gap = NUMBERED(all->readings, without_gap)->previous)
        NUMBERED(all->readings, without_gap)->finished_visit = all->visit;
}

// Gives the next release's snapshot, or NULL if the search has seen that one.
static const cf_snapshot *advance(cf_releases *all) {
    const cf_release *release = NUMBERED(all->releases, all->queue.items[all->taken++]);
    cf_snapshot *snapshot = NUMBERED(all->snapshots, release->snapshot);
    enqueue(all, release->previous);
    if (snapshot->visit == all->visit) return NULL;
    snapshot->visit = all->visit;
    snapshot->next_found = cf_map_get(&all->found, snapshot->cluster);
    // Without memory for this, the next question starts a new search.
    if (!cf_map_set(&all->found, snapshot->cluster, release->snapshot)) all->roots.count = 0;
    enqueue_readings(all, snapshot);
    return snapshot;
}

uint32_t cf_unacquired(cf_releases *all, const cf_acquirer *thread, uint64_t cluster, cf_lane_time access) {
    if (!thread->latest_reading) return access.lanes;
    start_from(all, thread);
    if (!all->queue.count) return access.lanes;
    for (uint32_t number = cf_map_get(&all->found, cluster); number && access.lanes;) {
        const cf_snapshot *snapshot = NUMBERED(all->snapshots, number);
        access.lanes = cf_uncovered(&snapshot->clock, access);
        number = snapshot->next_found;
    }
    while (access.lanes && all->taken < all->queue.count) {
        const cf_snapshot *snapshot = advance(all);
        if (snapshot && snapshot->cluster == cluster) access.lanes = cf_uncovered(&snapshot->clock, access);
    }
    return access.lanes;
}

void cf_releases_free(cf_releases *all) {
    for (size_t i = 0; i < all->snapshots.count; i++) cf_clock_free(&all->snapshots.items[i].clock);
    free(all->releases.items);
    free(all->snapshots.items);
    free(all->readings.items);
    free(all->roots.items);
    free(all->queue.items);
    cf_map_free(&all->held);
    cf_map_free(&all->found);
    *all = (cf_releases){0};
}
