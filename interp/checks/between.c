// Races between clusters, and with the previous launch. What clusters do side by side waits in their journals, and is
// judged as those are published. None of it can follow another cluster's access, since a cluster must have the turn to
// see a flag.
#include "interp/checks/state.h"

#include <stdlib.h>

typedef struct {
    cf_record record; // Its pattern is one of the waiting ones.
    cf_use use;
    uint32_t piece_size, span_count;
    bool is_early; // It came before griddepcontrol.wait.
} waiting_access;

typedef struct {
    uint64_t address;
    const uint8_t *bytes;
    uint32_t size, data; // Among the journal's.
    bool starts_unwritten;
} waiting_span;

typedef struct {
    CF_LIST_OF(waiting_access) accesses;
    CF_LIST_OF(waiting_span) spans;
    CF_LIST_OF(cf_pattern) patterns;
} waiting_lists;

typedef struct {
    cf_visitor visitor; // First, so that a visitor leads to its hearing.
    cf_checker *checker;
    const cf_warp *warp; // NULL unless its cluster has the turn.
    cf_journal *journal;
    cf_finding *finding;
} hearing;

uint32_t cf_unacquired_by(const cf_warp *warp, uint32_t lanes, const cf_record *earlier, uint32_t earlier_lanes) {
    const cf_watched *watched = cf_watched_of(warp);
    const cf_warp_order *own = &watched->order.warps[warp->index];
    uint32_t unacquired = 0;
    for (const cf_lane_group *group = own->groups; group < own->groups + own->group_count; group++) {
        if (!(group->lanes & lanes)) continue;
        const cf_acquirer thread = {.latest_reading = watched->order.latest_reading,
                                    .self = {warp->index, group->lanes & lanes},
                                    .known = &group->knows.planes[CF_KNOWN],
                                    .past_fence = &group->knows.planes[CF_PAST_WIDE_FENCE]};
        unacquired |= cf_unacquired(&watched->checker->releases, &thread, earlier->cluster,
                                    (cf_lane_time){earlier->by.agent, earlier_lanes, earlier->by.time});
    }
    return unacquired;
}

static const cf_record *later_of(const cf_visitor *visitor) { return cf_record_at(visitor->history, visitor->record); }

static uint32_t unordered(const cf_visitor *visitor, const cf_record *earlier, cf_use earlier_use,
                          uint32_t earlier_lanes, uint32_t lanes, bool took_part) {
    const hearing *heard = (const hearing *)visitor;
    if (earlier->cluster == later_of(visitor)->cluster) return 0;
    return heard->warp ? cf_unacquired_by(heard->warp, lanes, earlier, earlier_lanes) : earlier_lanes;
}

static bool supersedes(const cf_visitor *visitor, const cf_record *earlier, bool repeats) {
    return repeats && earlier->by.lanes == later_of(visitor)->by.lanes;
}

static cf_lack find_lack(const hearing *heard, const cf_conflict *conflict) {
    if (heard->visitor.leaves_no_record) return CF_LACKS_LAUNCH_ORDER;
    if (!heard->warp) return CF_LACKS_ALL_ORDER;
    const cf_checker *checker = heard->checker;
    const cf_cluster *cluster = heard->warp->cluster;
    const cf_order *order = &cf_watched_of(heard->warp)->order;
    uint64_t flags_read = 0;
    for (uint32_t index = 0; index < order->warp_count; index++) {
        flags_read |= order->warps[index].flags.read;
        CF_EACH_LANE(lane, CF_ALL_LANES) {
            if (!cf_unacquired_by(&cluster->warps[index], 1U << lane, conflict->earlier, conflict->earlier_lanes))
                return CF_LACKS_BARRIER;
        }
    }
    const uint32_t number = cf_map_get(&checker->flag_numbers, conflict->earlier->cluster);
    const cf_flag_uses *theirs = number ? &checker->flags.items[number - 1] : NULL;
    if (!theirs || !(theirs->written & flags_read)) return CF_LACKS_ALL_ORDER;
    if (conflict->earlier->by.agent >= order->warp_count) return CF_LACKS_WAIT;
    return theirs->latest_write > conflict->earlier->by.time ? CF_LACKS_FENCE : CF_LACKS_ALL_ORDER;
}

static bool on_conflict(cf_visitor *visitor, const cf_conflict *conflict) {
    const hearing *heard = (const hearing *)visitor;
    const cf_grid *grid = heard->checker->grid;
    const cf_record *later = later_of(visitor);
    const bool is_note = !visitor->leaves_no_record && cf_is_meant(heard->checker, visitor, conflict);
    if (is_note && !cf_wants_note(grid, heard->journal, CF_PTX_RACE, grid->kernel->code[later->statement].line))
        return true;
    const cf_lack lack = is_note ? CF_LACKS_ALL_ORDER : find_lack(heard, conflict);
    if (cf_is_ignored(grid, cf_fault_for(lack))) return true;
    cf_describe_conflict(heard->finding, heard->checker, CF_GLOBAL, later, visitor->use, conflict, lack);
    return is_note && cf_add_note(grid, heard->journal, heard->finding);
}

static uint32_t never_ordered(const cf_visitor *visitor, const cf_record *earlier, cf_use earlier_use,
                              uint32_t earlier_lanes, uint32_t lanes, bool took_part) {
    return earlier_lanes;
}

static const cf_judge of_clusters = {unordered, supersedes, on_conflict};
static const cf_judge of_launches = {never_ordered, supersedes, on_conflict};

// To other clusters, an atomic of a narrow scope is a plain access.
static cf_use use_between(const cf_access *access, cf_use use) {
    if (!cf_has_narrow_scope(access->statement->form)) return use;
    return cf_use_writes(use) ? CF_USE_WRITE : CF_USE_READ;
}

static bool is_early(const cf_access *access) {
    const cf_watched *watched = cf_watched_of(access->warp);
    if (!watched->checker->past->kernel) return false;
    const cf_lane_group *group = cf_group_of(&watched->order.warps[access->warp->index], cf_first_lane(access->lanes));
    return !cf_clock_time(&group->knows.planes[CF_KNOWN], cf_predecessor_agent(&watched->order));
}

static bool begin(hearing *heard, const waiting_access *access, const cf_pattern *pattern, bool is_of_past) {
    heard->visitor.judge = is_of_past ? &of_launches : &of_clusters;
    heard->visitor.history = is_of_past ? &heard->checker->past->history : &heard->checker->history;
    heard->visitor.use = access->use;
    heard->visitor.piece_size = access->piece_size;
    heard->visitor.leaves_no_record = is_of_past;
    return cf_begin_visit(&heard->visitor, access->record, pattern);
}

static bool visit(hearing *heard, const waiting_span *spans, size_t count, const uint8_t *data) {
    for (const waiting_span *at = spans; at < spans + count; at++) {
        const bool stores = heard->visitor.use == CF_USE_WRITE && at->bytes;
        const cf_span span = {at->address, at->size, stores ? at->bytes : NULL, stores ? data + at->data : NULL,
                              at->starts_unwritten};
        if (!cf_visit(&heard->visitor, &span)) return false;
    }
    return true;
}

static bool hear(hearing *heard, const waiting_access *access, const cf_pattern *pattern, const waiting_span *spans,
                 const uint8_t *data) {
    if (access->is_early && !(begin(heard, access, pattern, true) && visit(heard, spans, access->span_count, data)))
        return false;
    return begin(heard, access, pattern, false) && visit(heard, spans, access->span_count, data);
}

static bool fail(hearing *heard) {
    if (!heard->visitor.has_run_out) return false;
    heard->finding->fault = CF_PTX_NO_FAULT;
    return cf_fail(&heard->finding->error, CF_NOWHERE, "out of memory");
}

bool cf_share_flags(const cf_warp *warp) {
    cf_checker *checker = cf_watched_of(warp)->checker;
    uint32_t number = cf_map_get(&checker->flag_numbers, warp->cluster->number);
    if (!number) {
        number = (uint32_t)checker->flags.count + 1;
        if (!CF_LENGTHEN(checker->flags, number) || !cf_map_set(&checker->flag_numbers, warp->cluster->number, number))
            return false;
    }
    const cf_flag_uses *own = &cf_watched_of(warp)->order.warps[warp->index].flags;
    checker->flags.items[number - 1].written |= own->written;
    checker->flags.items[number - 1].latest_write =
        CF_MAX(checker->flags.items[number - 1].latest_write, own->latest_write);
    return true;
}

// A store that no pointer was seen to lead to still makes its memory worth a history.
static void note_written(cf_checker *checker, const waiting_access *access, uint64_t address) {
    if (cf_use_writes(access->use) && !cf_may_be_written(checker, address)) checker->may_write_anywhere = true;
}

static bool put_off(cf_journal *journal, waiting_access access, const cf_pattern *pattern, const waiting_span *spans) {
    if (!journal->watched) journal->watched = calloc(1, sizeof(waiting_lists));
    waiting_lists *lists = journal->watched;
    if (!lists || !CF_RESERVE(lists->spans, access.span_count)) return false;
    if (pattern && !CF_PUSH(lists->patterns, *pattern)) return false;
    access.record.pattern = pattern ? (uint32_t)lists->patterns.count : 0;
    memcpy(lists->spans.items + lists->spans.count, spans, access.span_count * sizeof *spans);
    lists->spans.count += access.span_count;
    return CF_PUSH(lists->accesses, access);
}

bool cf_check_between_clusters(const cf_access *access, const cf_recorded *recorded, uint32_t runs) {
    cf_cluster *cluster = access->warp->cluster;
    cf_checker *checker = cf_watched_of(access->warp)->checker;
    waiting_access made = {recorded->record, use_between(access, recorded->use), access->size & -access->size,
                           .is_early = is_early(access)};
    const cf_pattern *pattern = recorded->pattern;
    if (!cluster->grid->plan->observes_global) {
        // Only the block and the statement will ever be asked for.
        made.record = (cf_record){.cluster = cluster->number,
                                  .by = {access->warp->block->rank * cluster->grid->warps, CF_ALL_LANES},
                                  .statement = made.record.statement,
                                  .is_hidden = true};
        pattern = NULL;
    }
    waiting_span spans[CF_LANES];
    uint32_t journaled = (uint32_t)cluster->journal->data.count;
    CF_EACH_LANE(i, runs) {
        const cf_run *run = &access->runs[i];
        spans[made.span_count++] = (waiting_span){.address = run->address,
                                                  .bytes = access->kind == CF_WRITES ? run->bytes : NULL,
                                                  .size = run->size,
                                                  .data = cluster->has_turn ? run->offset : journaled,
                                                  .starts_unwritten = run->allocation && run->allocation->written};
        journaled += run->size;
    }
    if (!cluster->has_turn) return put_off(cluster->journal, made, pattern, spans) || cf_out_of_memory(cluster);
    cf_finding finding;
    hearing heard = {.checker = checker, .warp = access->warp, .journal = cluster->journal, .finding = &finding};
    note_written(checker, &made, access->runs[cf_first_lane(runs)].address);
    if (hear(&heard, &made, pattern, spans, access->data)) return true;
    fail(&heard);
    return cf_stop_with(cluster, &finding);
}

// The warps of a block share the record of a statement, while it is among the latest few.
static bool reuse_record(hearing *heard, const waiting_access *access) {
    enum { LATEST = 16 };
    cf_history *history = &heard->checker->history;
    if (!access->record.is_hidden || access->is_early) return false;
    for (size_t age = 1; age <= LATEST && age < history->records.count; age++) {
        const uint32_t number = (uint32_t)(history->records.count - age);
        const cf_record *record = cf_record_at(history, number);
        if (record->cluster != access->record.cluster) return false;
        if (record->statement != access->record.statement || record->by.agent != access->record.by.agent) continue;
        if (number != heard->visitor.record || heard->visitor.use != access->use) cf_forget_steps(&heard->visitor);
        heard->visitor.judge = &of_clusters;
        heard->visitor.history = history;
        heard->visitor.record = number;
        heard->visitor.use = access->use;
        heard->visitor.piece_size = access->piece_size;
        return true;
    }
    return false;
}

bool cf_publish_accesses(cf_watcher *watcher, cf_journal *journal, cf_finding *out) {
    const waiting_lists *lists = journal->watched;
    if (!lists) return true;
    hearing heard = {.checker = (cf_checker *)watcher, .journal = journal, .finding = out};
    const waiting_span *spans = lists->spans.items;
    bool is_clean = true;
    for (size_t i = 0; is_clean && i < lists->accesses.count; i++) {
        const waiting_access *access = &lists->accesses.items[i];
        const cf_pattern *pattern = access->record.pattern ? &lists->patterns.items[access->record.pattern - 1] : NULL;
        const waiting_span *last = &spans[access->span_count - 1];
        // If memory ran out, the last store is not in the journal.
        if (last->bytes && last->data + last->size > journal->data.count) break;
        note_written(heard.checker, access, spans->address);
        is_clean = reuse_record(&heard, access) ? visit(&heard, spans, access->span_count, journal->data.items)
                                                : hear(&heard, access, pattern, spans, journal->data.items);
        spans += access->span_count;
    }
    cf_drop_accesses(journal);
    return is_clean || fail(&heard);
}

void cf_drop_accesses(cf_journal *journal) {
    waiting_lists *lists = journal->watched;
    if (lists) lists->accesses.count = lists->spans.count = lists->patterns.count = 0;
}

void cf_free_accesses(void *watched) {
    waiting_lists *lists = watched;
    free(lists->accesses.items);
    free(lists->spans.items);
    free(lists->patterns.items);
    free(lists);
}
