#include "interp/checks/clock.h"

#include <stdlib.h>

static void drop_needless_parts(cf_clock *clock) {
    size_t kept = 0;
    for (size_t i = 0; i < clock->parts.count; i++) {
        const cf_lane_time part = clock->parts.items[i];
        if (part.lanes && part.time > cf_clock_time(clock, part.agent)) clock->parts.items[kept++] = part;
    }
    clock->parts.count = kept;
}

bool cf_clock_cover(cf_clock *clock, cf_lane_time access) {
    if (access.lanes == UINT32_MAX) {
        if (!CF_LENGTHEN(clock->whole, access.agent + (size_t)1)) return false;
        clock->whole.items[access.agent] = CF_MAX(clock->whole.items[access.agent], access.time);
    } else {
        access.lanes = cf_uncovered(clock, access);
        if (!access.lanes) return true;
        for (size_t i = 0; i < clock->parts.count; i++)
            if (clock->parts.items[i].agent == access.agent) clock->parts.items[i].lanes &= ~access.lanes;
        if (!CF_PUSH(clock->parts, access)) return false;
    }
    drop_needless_parts(clock);
    return true;
}

bool cf_clock_join(cf_clock *into, const cf_clock *from) {
    if (cf_clock_is_empty(from)) return true;
    if (!CF_LENGTHEN(into->whole, from->whole.count)) return false;
    for (size_t i = 0; i < from->whole.count; i++)
        into->whole.items[i] = CF_MAX(into->whole.items[i], from->whole.items[i]);
    drop_needless_parts(into);
    for (size_t i = 0; i < from->parts.count; i++)
        if (!cf_clock_cover(into, from->parts.items[i])) return false;
    return true;
}

void cf_clock_free(cf_clock *clock) {
    free(clock->whole.items);
    free(clock->parts.items);
    *clock = (cf_clock){0};
}
