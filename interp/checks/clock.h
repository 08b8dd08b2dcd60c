// Vector clocks. An agent is a warp, one kind of a warp's asynchronous work, or the copies that one mbarrier tracks.
// A clock says up to which time it covers the accesses of each agent, or of some of an agent's lanes.
#pragma once

#include "interp/base/list.h"

typedef struct {
    uint32_t agent, lanes, time;
} cf_lane_time;

// A zeroed one covers nothing. A function that returns false has run out of memory.
typedef struct {
    CF_LIST_OF(uint32_t) whole;     // By agent, for all of its lanes.
    CF_LIST_OF(cf_lane_time) parts; // Lanes that are covered for longer. No lane is in two.
} cf_clock;

static inline uint32_t cf_clock_time(const cf_clock *clock, uint32_t agent) {
    return agent < clock->whole.count ? clock->whole.items[agent] : 0;
}
static inline bool cf_clock_is_empty(const cf_clock *clock) { return !clock->whole.count && !clock->parts.count; }
static inline void cf_clock_clear(cf_clock *clock) { clock->whole.count = clock->parts.count = 0; }

// Those of the lanes that the clock does not cover at that time.
static inline uint32_t cf_uncovered(const cf_clock *clock, cf_lane_time access) {
    if (access.time <= cf_clock_time(clock, access.agent)) return 0;
    for (size_t i = 0; i < clock->parts.count; i++) {
        const cf_lane_time *part = &clock->parts.items[i];
        if (part->agent == access.agent && part->time >= access.time) access.lanes &= ~part->lanes;
    }
    return access.lanes;
}

bool cf_clock_cover(cf_clock *clock, cf_lane_time access);
bool cf_clock_join(cf_clock *into, const cf_clock *from);
void cf_clock_free(cf_clock *clock);
