// What each thread of a cluster is ordered after, as PTX's memory model has it.
#pragma once

#include "interp/checks/releases.h"
#include "interp/machine/machine.h"

// All of these pass from thread to thread at a barrier. So one thread may fence for others that it has met, before or
// after the meeting, as kernels commonly have it.
typedef enum {
    CF_KNOWN,
    CF_PAST_PROXY_FENCE, // What was known at a fence.proxy.async,
    CF_PAST_FENCE,       // at a fence of any scope,
    CF_PAST_WIDE_FENCE,  // and at one that other clusters heed.
    CF_OBSERVED,         // What the next fence will make known.
    CF_PLANES,
} cf_plane;

typedef struct {
    cf_clock planes[CF_PLANES];
} cf_knowledge;

// Lanes that know the same. Each also knows its own accesses.
typedef struct {
    uint32_t lanes;
    cf_knowledge knows;
} cf_lane_group;

// Which addresses threads have used as flags: a bit for each, by a hash. It only chooses the words of a fault.
typedef struct {
    uint64_t written, read;
    uint32_t latest_write;
} cf_flag_uses;

typedef struct {
    cf_lane_group groups[CF_LANES];
    size_t group_count;
    cf_clock awaited;                    // By channel: how far each lane has waited for its own work.
    CF_LIST_OF(cf_lane_time) commits;    // Groups of work that are still open. The agent is the channel.
    uint32_t bulk_readers, bulk_read_at; // The lanes that have not waited for the latest bulk store, and its time.
    cf_flag_uses flags;
    // When it last arrived at the cluster's barrier without a release, and when its block had last released before.
    uint32_t relaxed_at, released_at;
    uint32_t latest_release;
} cf_warp_order;

// A barrier, an mbarrier, or an address through which threads synchronise.
typedef struct {
    cf_knowledge arriving, completed;
    uint32_t agent; // Of the copies that it tracks, or 0.
} cf_meeting;

// A zeroed one is empty. A function that returns false has run out of memory.
typedef struct {
    cf_warp_order *warps;
    uint32_t warp_count, agent_count;
    cf_map meeting_numbers;
    CF_LIST_OF(cf_meeting) meetings;
    size_t meetings_in_use;  // The others keep their memory.
    uint32_t latest_reading; // Among the launch's releases.
} cf_order;

bool cf_order_reset(cf_order *order, uint32_t warps);
void cf_order_free(cf_order *order);

// Agents are numbered by channel and then by warp. One more stands for the previous launch, and the mbarriers follow.
static inline uint32_t cf_agent_of(const cf_order *order, const cf_warp *warp, cf_channel channel) {
    const uint32_t index = channel == CF_VIA_WGMMA ? warp->index - warp->number % CF_WARPGROUP : warp->index;
    return channel * order->warp_count + index;
}
static inline uint32_t cf_predecessor_agent(const cf_order *order) { return CF_VIA_MBARRIER * order->warp_count; }
static inline cf_channel cf_channel_of(uint32_t agent, uint32_t warps) {
    return agent < warps ? CF_VIA_THREAD : (cf_channel)CF_MIN(agent / warps, (uint32_t)CF_VIA_MBARRIER);
}
// 0 if memory ran out.
uint32_t cf_mbarrier_agent(cf_order *order, uint32_t mbarrier);

static inline const cf_lane_group *cf_group_of(const cf_warp_order *warp, uint32_t lane) {
    const cf_lane_group *group = warp->groups;
    while (!(group->lanes >> lane & 1) && group + 1 < warp->groups + warp->group_count) group++;
    return group;
}

// What the lanes of a block knew as they ended. Some must have.
const cf_clock *cf_known_at_exit(const cf_order *order, uint32_t rank);

bool cf_order_signal(cf_order *order, const cf_signal *signal);
// Makes the lanes know an agent's accesses up to a time.
bool cf_order_learn(cf_order *order, const cf_warp *warp, uint32_t lanes, cf_lane_time accesses);
// What a strong access does beside moving bytes. `releases` is NULL unless other clusters can see it.
bool cf_order_acquire(cf_order *order, cf_releases *releases, const cf_access *access);
bool cf_order_release(cf_order *order, cf_releases *releases, const cf_access *access);

static inline bool cf_has_narrow_scope(const cf_form *form) {
    return form->scope == CF_M_CTA || form->scope == CF_M_CLUSTER;
}
