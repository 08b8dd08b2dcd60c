#include "interp/checks/order.h"

#include <stdlib.h>

// The keys of meetings: a signal's object, or an address in one of these ranges.
#define SHARED_FLAGS (UINT64_C(1) << 32)
#define GLOBAL_FLAGS (UINT64_C(1) << 63)
#define EXITS (UINT64_C(1) << 33)

static bool join(cf_knowledge *into, const cf_knowledge *from) {
    for (size_t i = 0; i < CF_PLANES; i++)
        if (!cf_clock_is_empty(&from->planes[i]) && !cf_clock_join(&into->planes[i], &from->planes[i])) return false;
    return true;
}

static void clear(cf_knowledge *knowledge) {
    for (size_t i = 0; i < CF_PLANES; i++) cf_clock_clear(&knowledge->planes[i]);
}

static void release_memory(cf_knowledge *knowledge) {
    for (size_t i = 0; i < CF_PLANES; i++)
        if (knowledge->planes[i].whole.items || knowledge->planes[i].parts.items) cf_clock_free(&knowledge->planes[i]);
}

bool cf_order_reset(cf_order *order, uint32_t warps) {
    if (!order->warps) order->warps = calloc(warps, sizeof *order->warps);
    if (!order->warps) return false;
    order->warp_count = warps;
    order->agent_count = cf_predecessor_agent(order) + 1;
    order->meetings_in_use = order->latest_reading = 0;
    cf_map_clear(&order->meeting_numbers);
    for (cf_warp_order *warp = order->warps; warp < order->warps + warps; warp++) {
        warp->group_count = 1;
        warp->groups->lanes = CF_ALL_LANES;
        clear(&warp->groups->knows);
        cf_clock_clear(&warp->awaited);
        warp->commits.count = 0;
        warp->bulk_readers = 0;
        warp->flags = (cf_flag_uses){0};
        warp->relaxed_at = warp->latest_release = 0;
    }
    return true;
}

void cf_order_free(cf_order *order) {
    for (size_t i = 0; order->warps && i < order->warp_count; i++) {
        cf_warp_order *warp = &order->warps[i];
        for (size_t group = 0; group < CF_LANES; group++) release_memory(&warp->groups[group].knows);
        cf_clock_free(&warp->awaited);
        free(warp->commits.items);
    }
    for (size_t i = 0; i < order->meetings.count; i++) {
        release_memory(&order->meetings.items[i].arriving);
        release_memory(&order->meetings.items[i].completed);
    }
    free(order->warps);
    free(order->meetings.items);
    cf_map_free(&order->meeting_numbers);
}

static cf_meeting *find_meeting(const cf_order *order, uint64_t key) {
    const uint32_t number = cf_map_get(&order->meeting_numbers, key);
    return number ? &order->meetings.items[number - 1] : NULL;
}

// It moves when another is made.
static cf_meeting *meeting_for(cf_order *order, uint64_t key) {
    cf_meeting *meeting = find_meeting(order, key);
    if (meeting) return meeting;
    const size_t number = order->meetings_in_use + 1;
    if (!CF_LENGTHEN(order->meetings, number) || !cf_map_set(&order->meeting_numbers, key, (uint32_t)number))
        return NULL;
    meeting = &order->meetings.items[order->meetings_in_use++];
    clear(&meeting->arriving);
    clear(&meeting->completed);
    meeting->agent = 0;
    return meeting;
}

const cf_clock *cf_known_at_exit(const cf_order *order, uint32_t rank) {
    return &find_meeting(order, EXITS + rank)->arriving.planes[CF_KNOWN];
}

uint32_t cf_mbarrier_agent(cf_order *order, uint32_t mbarrier) {
    cf_meeting *meeting = meeting_for(order, mbarrier);
    if (meeting && !meeting->agent) meeting->agent = order->agent_count++;
    return meeting ? meeting->agent : 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `group` is being declared.
#define EACH_GROUP(group, warp, of_lanes)                                                                              \
    for (cf_lane_group *group = (warp)->groups; group < (warp)->groups + (warp)->group_count; group++)                 \
        if (group->lanes & (of_lanes))
// NOLINTEND(bugprone-macro-parentheses)

// Lanes that have ended go along with any.
static uint32_t widened(const cf_warp *warp, uint32_t lanes) { return warp->live & ~lanes ? lanes : CF_ALL_LANES; }

// Afterwards each group lies inside the lanes or outside them.
static bool set_apart(cf_warp_order *own, uint32_t lanes) {
    for (size_t i = 0, count = own->group_count; i < count; i++) {
        cf_lane_group *group = &own->groups[i];
        if (!(group->lanes & lanes) || !(group->lanes & ~lanes)) continue;
        cf_lane_group *added = &own->groups[own->group_count++];
        added->lanes = group->lanes & lanes;
        group->lanes &= ~lanes;
        clear(&added->knows);
        if (!join(&added->knows, &group->knows)) return false;
    }
    return true;
}

// What the lanes know only of themselves.
static bool cover_own(const cf_order *order, const cf_warp *warp, uint32_t lanes, cf_clock *clock) {
    const cf_clock *awaited = &order->warps[warp->index].awaited;
    lanes = widened(warp, lanes);
    bool has_room = cf_clock_cover(clock, (cf_lane_time){warp->index, lanes, (uint32_t)warp->cluster->now});
    for (uint32_t channel = 0; channel < awaited->whole.count; channel++)
        if (awaited->whole.items[channel])
            has_room &= cf_clock_cover(
                clock, (cf_lane_time){cf_agent_of(order, warp, channel), lanes, awaited->whole.items[channel]});
    for (size_t i = 0; i < awaited->parts.count; i++) {
        const cf_lane_time part = awaited->parts.items[i];
        has_room &=
            cf_clock_cover(clock, (cf_lane_time){cf_agent_of(order, warp, part.agent), part.lanes & lanes, part.time});
    }
    return has_room;
}

static bool meet(cf_order *order, const cf_warp *warp, uint32_t lanes) {
    cf_warp_order *own = &order->warps[warp->index];
    lanes = widened(warp, lanes);
    if (!set_apart(own, lanes)) return false;
    cf_lane_group *first = own->groups;
    while (!(first->lanes & lanes)) first++;
    for (cf_lane_group *group = own->groups + own->group_count - 1; group > first; group--) {
        if (!(group->lanes & lanes)) continue;
        if (!join(&first->knows, &group->knows)) return false;
        first->lanes |= group->lanes;
        const cf_lane_group spare = *group;
        *group = own->groups[--own->group_count];
        own->groups[own->group_count] = spare;
    }
    const bool has_room = cover_own(order, warp, lanes, &first->knows.planes[CF_KNOWN]);
    if (lanes == CF_ALL_LANES) cf_clock_clear(&own->awaited);
    return has_room;
}

static bool give(cf_order *order, const cf_warp *warp, uint32_t lanes, cf_knowledge *to) {
    bool has_room = cover_own(order, warp, lanes, &to->planes[CF_KNOWN]);
    EACH_GROUP(group, &order->warps[warp->index], lanes) has_room &= join(to, &group->knows);
    return has_room;
}

static bool take(cf_order *order, const cf_warp *warp, uint32_t lanes, const cf_knowledge *from) {
    cf_warp_order *own = &order->warps[warp->index];
    bool has_room = set_apart(own, widened(warp, lanes));
    EACH_GROUP(group, own, lanes) has_room &= join(&group->knows, from);
    return has_room;
}

bool cf_order_learn(cf_order *order, const cf_warp *warp, uint32_t lanes, cf_lane_time accesses) {
    cf_warp_order *own = &order->warps[warp->index];
    bool has_room = set_apart(own, widened(warp, lanes));
    EACH_GROUP(group, own, lanes) has_room &= cf_clock_cover(&group->knows.planes[CF_KNOWN], accesses);
    return has_room;
}

static bool fence_group(const cf_order *order, const cf_signal *signal, cf_lane_group *group, cf_plane plane) {
    cf_clock *planes = group->knows.planes;
    return cf_clock_join(&planes[plane], &planes[CF_KNOWN]) &&
           cover_own(order, signal->warp, signal->lanes, &planes[plane]);
}

static bool fence(cf_order *order, const cf_signal *signal) {
    const cf_form *form = signal->statement->form;
    cf_warp_order *own = &order->warps[signal->warp->index];
    bool has_room = set_apart(own, widened(signal->warp, signal->lanes));
    EACH_GROUP(group, own, signal->lanes) {
        cf_clock *planes = group->knows.planes;
        if (form->proxy == CF_M_ASYNC || form->proxy == CF_M_ASYNC_GENERIC)
            has_room &= fence_group(order, signal, group, CF_PAST_PROXY_FENCE);
        if (form->proxy) continue;
        if (form->semantics != CF_M_RELEASE) has_room &= cf_clock_join(&planes[CF_KNOWN], &planes[CF_OBSERVED]);
        if (form->semantics != CF_M_ACQUIRE) has_room &= fence_group(order, signal, group, CF_PAST_FENCE);
        if (!cf_has_narrow_scope(form)) has_room &= fence_group(order, signal, group, CF_PAST_WIDE_FENCE);
    }
    return has_room;
}

// A lane's groups are those that it committed itself, so lanes that committed apart are counted apart.
static bool await(cf_order *order, const cf_signal *signal) {
    const cf_warp *warp = signal->warp;
    cf_warp_order *own = &order->warps[warp->index];
    bool has_room = true;
    for (uint32_t left = signal->lanes; left;) {
        const uint32_t lane = cf_first_lane(left);
        uint32_t alike = left, time = 0;
        uint64_t newer = 0;
        for (size_t i = own->commits.count; i > 0; i--) {
            cf_lane_time *commit = &own->commits.items[i - 1];
            if (commit->agent != signal->channel) continue;
            const bool is_own = commit->lanes >> lane & 1;
            if (!time) alike &= is_own ? commit->lanes : ~commit->lanes;
            if (!time && is_own && newer++ == signal->pending) time = commit->time;
            if (time) commit->lanes &= ~alike;
        }
        left &= ~alike;
        if (signal->channel == CF_VIA_BULK_READ && time >= own->bulk_read_at) own->bulk_readers &= ~alike;
        if (time && signal->channel == CF_VIA_WGMMA)
            has_room &= cf_order_learn(order, warp, alike,
                                       (cf_lane_time){cf_agent_of(order, warp, CF_VIA_WGMMA), CF_ALL_LANES, time});
        else if (time)
            has_room &= cf_clock_cover(&own->awaited, (cf_lane_time){signal->channel, widened(warp, alike), time});
    }
    size_t kept = 0;
    for (size_t i = 0; i < own->commits.count; i++)
        if (own->commits.items[i].lanes & warp->live) own->commits.items[kept++] = own->commits.items[i];
    own->commits.count = kept;
    return has_room;
}

static bool complete(cf_order *order, const cf_signal *signal, cf_meeting *meeting) {
    const cf_grid *grid = signal->warp->cluster->grid;
    // A barrier's waiters all pass at once. A thread may look at an mbarrier only several phases later.
    if (signal->object >= CF_FIRST_BARRIER) clear(&meeting->completed);
    bool has_room = join(&meeting->completed, &meeting->arriving);
    clear(&meeting->arriving);
    for (uint32_t rank = 0; signal->kind == CF_COMPLETES_BY_EXITS && rank < grid->blocks; rank++) {
        const cf_meeting *exits = find_meeting(order, EXITS + rank);
        if (exits && (signal->object == CF_CLUSTER_BARRIER || rank == signal->warp->block->rank))
            has_room &= join(&meeting->completed, &exits->arriving);
    }
    return has_room;
}

static bool signal_meeting(cf_order *order, const cf_signal *signal, uint64_t key) {
    const cf_warp *warp = signal->warp;
    const uint32_t now = (uint32_t)warp->cluster->now;
    const uint32_t reader = signal->reader ? cf_mbarrier_agent(order, signal->reader) : 0;
    cf_meeting *meeting = meeting_for(order, key);
    if (!meeting) return false;
    cf_clock *arriving = &meeting->arriving.planes[CF_KNOWN];
    switch (signal->kind) {
    case CF_COPIES_ARRIVE:
        return cf_clock_cover(
            arriving, (cf_lane_time){cf_agent_of(order, warp, signal->channel), widened(warp, signal->lanes), now});
    case CF_COPY_LANDS:
        if (reader && !cf_clock_cover(arriving, (cf_lane_time){reader, CF_ALL_LANES, now})) return false;
        return !meeting->agent || cf_clock_cover(arriving, (cf_lane_time){meeting->agent, CF_ALL_LANES, now});
    case CF_COMPLETES:
    case CF_COMPLETES_BY_EXITS: return complete(order, signal, meeting);
    case CF_PASSES: return take(order, warp, signal->lanes, &meeting->completed);
    default: return give(order, warp, signal->lanes, &meeting->arriving);
    }
}

bool cf_order_signal(cf_order *order, const cf_signal *signal) {
    const cf_warp *warp = signal->warp;
    const uint32_t now = (uint32_t)warp->cluster->now;
    switch (signal->kind) {
    case CF_MEETS: return meet(order, warp, signal->lanes);
    case CF_EXITS: return signal_meeting(order, signal, EXITS + warp->block->rank);
    case CF_FENCES: return fence(order, signal);
    case CF_COMMITS:
        return CF_PUSH(order->warps[warp->index].commits, (cf_lane_time){signal->channel, signal->lanes, now});
    case CF_AWAITS: return await(order, signal);
    case CF_AWAITS_PREDECESSOR:
        return cf_order_learn(order, warp, signal->lanes, (cf_lane_time){cf_predecessor_agent(order), CF_ALL_LANES, 1});
    case CF_EXCHANGES:
    case CF_MULTIPLIES: return true;
    default: return signal_meeting(order, signal, signal->object);
    }
}

static uint64_t flag_key(const cf_access *access, uint32_t lane) {
    return access->addresses[lane] + (access->space == CF_SHARED ? SHARED_FLAGS : GLOBAL_FLAGS);
}

// The factor is 2^64 over the golden ratio.
static uint64_t flag_bit(uint64_t key) { return UINT64_C(1) << (key * UINT64_C(0x9e3779b97f4a7c15) >> 58); }

// The first of the lanes, and those after it that have its address.
static uint32_t lanes_alike(const cf_access *access, uint32_t lanes) {
    uint32_t alike = 0;
    CF_EACH_LANE(lane, lanes) {
        if (access->addresses[lane] != access->addresses[cf_first_lane(lanes)]) break;
        alike |= 1U << lane;
    }
    return alike;
}

static bool observe(cf_order *order, const cf_warp *warp, uint32_t lanes, const cf_knowledge *from) {
    cf_warp_order *own = &order->warps[warp->index];
    bool has_room = set_apart(own, widened(warp, lanes));
    EACH_GROUP(group, own, lanes) {
        has_room &= cf_clock_join(&group->knows.planes[CF_OBSERVED], &from->planes[CF_KNOWN]) &&
                    cf_clock_join(&group->knows.planes[CF_PAST_PROXY_FENCE], &from->planes[CF_PAST_PROXY_FENCE]);
    }
    return has_room;
}

bool cf_order_acquire(cf_order *order, cf_releases *releases, const cf_access *access) {
    const cf_warp *warp = access->warp;
    const cf_form *form = access->statement->form;
    const bool acquires = form->semantics == CF_M_ACQUIRE || form->semantics == CF_M_ACQ_REL;
    bool has_room = true;
    for (uint32_t left = access->lanes, lanes; left; left &= ~lanes) {
        const uint32_t lane = cf_first_lane(left);
        const cf_meeting *flag = find_meeting(order, flag_key(access, lane));
        lanes = lanes_alike(access, left);
        order->warps[warp->index].flags.read |= flag_bit(flag_key(access, lane));
        if (flag) has_room &= (acquires ? take : observe)(order, warp, lanes, &flag->completed);
        if (releases && !cf_has_narrow_scope(form))
            has_room &= cf_read_release(releases, access->addresses[lane],
                                        (cf_lane_time){warp->index, lanes, (uint32_t)warp->cluster->now}, acquires,
                                        &order->latest_reading);
    }
    return has_room;
}

// What a strong write hands on: all that its lanes know, or without .release only what a fence has covered.
static bool gather_released(cf_order *order, const cf_access *access, cf_knowledge *near, cf_clock *far) {
    const cf_form *form = access->statement->form;
    if (form->semantics == CF_M_RELEASE || form->semantics == CF_M_ACQ_REL)
        return give(order, access->warp, access->lanes, near) && cf_clock_join(far, &near->planes[CF_KNOWN]);
    bool has_room = true;
    EACH_GROUP(group, &order->warps[access->warp->index], access->lanes) {
        const cf_clock *planes = group->knows.planes;
        has_room &= cf_clock_join(&near->planes[CF_KNOWN], &planes[CF_PAST_FENCE]) &&
                    cf_clock_join(&near->planes[CF_PAST_PROXY_FENCE], &planes[CF_PAST_PROXY_FENCE]) &&
                    cf_clock_join(far, &planes[CF_PAST_WIDE_FENCE]);
    }
    return has_room;
}

static bool release_at(cf_order *order, uint64_t key, const cf_knowledge *released, bool is_atomic) {
    const bool is_empty = cf_clock_is_empty(&released->planes[CF_KNOWN]);
    cf_meeting *flag = is_empty ? find_meeting(order, key) : meeting_for(order, key);
    if (!flag) return is_empty;
    if (!is_atomic) clear(&flag->completed);
    return join(&flag->completed, released);
}

bool cf_order_release(cf_order *order, cf_releases *releases, const cf_access *access) {
    const cf_warp *warp = access->warp;
    cf_flag_uses *flags = &order->warps[warp->index].flags;
    const bool is_atomic = access->kind == CF_UPDATES;
    cf_knowledge near = {0};
    cf_clock far = {0};
    uint32_t snapshot = 0;
    bool has_room = gather_released(order, access, &near, &far);
    if (releases && !cf_clock_is_empty(&far) && !cf_has_narrow_scope(access->statement->form))
        has_room &= cf_take_snapshot(releases, warp->cluster->number, &far, order->latest_reading, &snapshot);
    flags->latest_write = (uint32_t)warp->cluster->now;
    for (uint32_t left = access->lanes; left; left &= ~lanes_alike(access, left)) {
        const uint32_t lane = cf_first_lane(left);
        flags->written |= flag_bit(flag_key(access, lane));
        has_room &= release_at(order, flag_key(access, lane), &near, is_atomic);
        if (releases) has_room &= cf_release_at(releases, access->addresses[lane], snapshot, is_atomic);
    }
    release_memory(&near);
    cf_clock_free(&far);
    return has_room;
}
