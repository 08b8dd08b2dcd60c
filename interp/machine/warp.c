// Running one warp. The lanes at the earliest statement go first, which brings the two sides of a branch back together.
#include "interp/machine/barriers.h"
#include "interp/machine/cluster.h"

static uint32_t true_lanes(const cf_warp *warp, const cf_register *predicate) {
    const uint64_t *pairs = (const uint64_t *)warp->rows[predicate->row];
    uint64_t gathered = 0; // Even lanes in the low half, and odd lanes in the high one.
    for (size_t i = 0; i < CF_LANES / 2; i++) gathered |= pairs[i] << 2 * i;
    const uint32_t mask = (uint32_t)(gathered | gathered >> 31);
    return predicate->negated ? ~mask : mask;
}

static void park(cf_warp *warp, uint32_t lanes, uint32_t next) {
    if (lanes == warp->live)
        for (size_t lane = 0; lane < CF_LANES; lane++) warp->next[lane] = next;
    else
        CF_EACH_LANE(lane, lanes) warp->next[lane] = next;
}

static bool begin(cf_warp *warp, const cf_statement *statement, uint32_t lanes, uint32_t active, uint8_t marks) {
    const cf_grid *grid = warp->cluster->grid;
    bool *ran = &grid->ran[cf_statement_number(warp, statement)];
    if (marks & CF_HAS_EVIDENCE && active && !__atomic_load_n(ran, __ATOMIC_RELAXED))
        __atomic_store_n(ran, true, __ATOMIC_RELAXED);
    return !(marks & CF_WATCHED_BEFORE) || grid->watcher->before(warp, statement, lanes, active);
}

// The marks are read anew, since a watcher may change them in the midst of a statement.
static inline bool run(cf_warp *warp, const cf_statement *statement, size_t at, uint32_t lanes) {
    const cf_cluster *cluster = warp->cluster;
    return statement->run(warp, statement, lanes) &&
           (!(cluster->marks[at] & CF_WATCHED_AFTER) || cluster->grid->watcher->after(warp, statement, lanes));
}

static bool run_together(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    return cf_tell((cf_signal){warp, statement, lanes, CF_MEETS}) &&
           run(warp, statement, cf_statement_number(warp, statement), lanes);
}

// Lanes may meet at different statements of one form, unless it computes on the whole warp's registers.
static bool can_meet(const cf_statement *a, const cf_statement *b) {
    if (cf_item_count(a, CF_O_BARRIER)) return cf_item_count(b, CF_O_BARRIER);
    return a == b || (a->flow == CF_OF_MEMBERS && a->form == b->form);
}

static bool meet(cf_warp *warp, const cf_statement *statement, uint32_t arriving) {
    const cf_statement *code = warp->cluster->grid->kernel->code;
    uint32_t present = arriving, ready = 0;
    CF_EACH_LANE(lane, warp->waiting) present |= (uint32_t)can_meet(statement, &code[warp->next[lane]]) << lane;
    CF_EACH_LANE(lane, present) {
        const cf_statement *own = &code[warp->next[lane]];
        const uint32_t members =
            own->flow == CF_OF_WARP ? CF_ALL_LANES : (uint32_t)cf_lane_value(warp, cf_items(own, CF_O_MEMBERS), lane);
        ready |= (uint32_t) !(members & warp->live & ~present) << lane;
    }
    warp->waiting = (warp->waiting | arriving) & ~ready;
    if (!ready) return true;
    warp->is_mixed = true;
    const bool ran = run_together(warp, &code[warp->next[__builtin_ctz(ready)]], ready);
    warp->is_mixed = false;
    CF_EACH_LANE(lane, ready) warp->next[lane]++;
    return ran;
}

static bool end_lanes(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    if (!cf_tell((cf_signal){warp, statement, lanes, CF_EXITS})) return false;
    warp->live &= ~lanes;
    warp->waiting = 0; // They may have waited for these, so they try again.
    return warp->live || cf_complete_barriers(warp);
}

// The lanes are parked at the statement.
static bool part_ways(cf_warp *warp, const cf_statement *statement, uint32_t lanes, uint32_t at) {
    switch (statement->flow) {
    case CF_BRANCH:
        park(warp, lanes, statement->target);
        if (statement->target <= at && warp->has_polled) warp->yielded |= lanes;
        return true;
    case CF_JUMP: return run(warp, statement, at, lanes);
    case CF_EXIT: return end_lanes(warp, statement, lanes);
    default: return meet(warp, statement, lanes);
    }
}

// Runs lanes that stand together at `at`, until they part, wait, or catch up with others at `join`.
static bool run_lanes(cf_warp *warp, uint32_t lanes, uint32_t at, uint32_t join, uint64_t until) {
    cf_cluster *cluster = warp->cluster;
    const cf_statement *code = cluster->grid->kernel->code;
    while (at < join && !warp->is_blocked) {
        const cf_statement *statement = &code[at];
        const uint32_t active = statement->guard.bits ? lanes & true_lanes(warp, &statement->guard) : lanes;
        cluster->now++;
        if (cluster->marks[at] && !begin(warp, statement, lanes, active, cluster->marks[at])) return false;
        if (!active) {
            at++;
            continue;
        }
        if (statement->flow == CF_STRAIGHT) {
            if (!run(warp, statement, at, active)) {
                park(warp, lanes, at);
                return false;
            }
            at++;
        } else if (statement->flow == CF_BRANCH && active == lanes) {
            const bool yields = statement->target <= at && (warp->has_polled || cluster->now >= until);
            at = statement->target;
            if (!yields) continue;
            warp->yielded |= lanes;
            break;
        } else if (statement->flow >= CF_OF_MEMBERS && active == warp->live) {
            if (!run_together(warp, statement, active)) return false;
            at++;
        } else {
            park(warp, lanes & ~active, at + 1);
            park(warp, active, at);
            return part_ways(warp, statement, active, at);
        }
    }
    park(warp, lanes, at);
    return true;
}

bool cf_run_warp(cf_warp *warp, uint64_t until) {
    // Lanes that yielded get their next turn only when no others can run.
    if (!(warp->live & ~warp->waiting & ~warp->yielded)) warp->yielded = 0;
    warp->has_polled = false;
    for (uint32_t runnable; !warp->is_blocked && (runnable = warp->live & ~warp->waiting & ~warp->yielded);) {
        uint32_t first = UINT32_MAX, join = UINT32_MAX, lanes = 0;
        CF_EACH_LANE(lane, runnable) first = CF_MIN(first, warp->next[lane]);
        CF_EACH_LANE(lane, runnable) {
            if (warp->next[lane] == first)
                lanes |= 1U << lane;
            else
                join = CF_MIN(join, warp->next[lane]);
        }
        if (!run_lanes(warp, lanes, first, join, until)) return false;
        if (warp->cluster->now >= until) break;
    }
    return true;
}
