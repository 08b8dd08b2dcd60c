// Races between the threads of one cluster, in shared and in global memory.
//
// A read that races is no fault yet: its value is undefined, and compilers do let spare threads load what they then
// throw away. That holds whichever of the two accesses the schedule puts first.
#include "interp/checks/state.h"
#include "interp/machine/tensor_memory.h"

static cf_use use_of(const cf_access *access) {
    const cf_form *form = access->statement->form;
    const bool is_volatile = form->semantics == CF_M_VOLATILE;
    if (access->kind == CF_UPDATES) return CF_USE_STRONG_WRITE;
    if (access->kind == CF_PEEKS) return CF_USE_STRONG_READ;
    if (access->kind == CF_WRITES) {
        if (form->opcode != CF_OP_ST || !cf_is_strong(form)) return CF_USE_WRITE;
        return is_volatile ? CF_USE_VOLATILE_WRITE : CF_USE_STRONG_WRITE;
    }
    if (cf_traits_of(access->warp, access->statement) & CF_POLLS) return CF_USE_STRONG_READ;
    if (!access->observes) return CF_USE_READ;
    return is_volatile ? CF_USE_VOLATILE_READ : CF_USE_STRONG_READ;
}

bool cf_record_access(const cf_access *access, cf_recorded *out) {
    const cf_warp *warp = access->warp;
    cf_order *order = &cf_watched_of(warp)->order;
    const bool is_tracked = access->channel == CF_VIA_MBARRIER;
    const uint32_t agent =
        is_tracked ? cf_mbarrier_agent(order, access->mbarrier) : cf_agent_of(order, warp, access->channel);
    if (is_tracked && !agent) return cf_out_of_memory(warp->cluster);
    out->use = use_of(access);
    out->pattern = NULL;
    out->record = (cf_record){.cluster = warp->cluster->number,
                              .by = {agent, access->lanes, (uint32_t)warp->cluster->now},
                              .statement = (uint32_t)cf_statement_number(warp, access->statement),
                              .observes = access->observes};
    if (access->owner != CF_EACH_ITS_OWN) return true;
    out->record.size = access->size;
    out->record.start = (uint32_t)access->runs->address - access->runs->offset;
    if (access->run_count == 1 && !access->is_broadcast) return true;
    for (size_t lane = 0; lane < CF_LANES; lane++) out->room.addresses[lane] = (uint32_t)access->addresses[lane];
    out->pattern = &out->room;
    return true;
}

static uint32_t unordered_in_warp(const cf_warp *warp, uint32_t lanes, const cf_record *earlier, uint32_t earlier_lanes,
                                  cf_plane plane) {
    const cf_order *order = &cf_watched_of(warp)->order;
    const cf_warp_order *own = &order->warps[warp->index];
    uint32_t unordered = 0;
    for (const cf_lane_group *group = own->groups; group < own->groups + own->group_count; group++)
        if (group->lanes & lanes)
            unordered |= cf_uncovered(&group->knows.planes[plane],
                                      (cf_lane_time){earlier->by.agent, earlier_lanes, earlier->by.time});
    // The order may also have gone by way of another cluster.
    return unordered && order->latest_reading && plane == CF_KNOWN ? cf_unacquired_by(warp, lanes, earlier, unordered)
                                                                   : unordered;
}

static uint32_t unordered_for(const cf_access *access, uint32_t lanes, const cf_record *earlier, uint32_t earlier_lanes,
                              cf_plane plane) {
    uint32_t unordered = unordered_in_warp(access->warp, lanes, earlier, earlier_lanes, plane);
    for (size_t i = 1; access->owner >= CF_EVERY_WARP && i < CF_WARPGROUP; i++) {
        const uint32_t other = unordered_in_warp(access->warp + i, lanes, earlier, earlier_lanes, plane);
        unordered = access->owner == CF_EVERY_WARP ? unordered | other : unordered & other;
    }
    return unordered;
}

static bool is_own_and_done(const cf_access *access, const cf_record *earlier, uint32_t lanes) {
    const cf_order *order = &cf_watched_of(access->warp)->order;
    const cf_channel channel = cf_channel_of(earlier->by.agent, order->warp_count);
    if (channel == CF_VIA_MBARRIER || earlier->by.agent != cf_agent_of(order, access->warp, channel)) return false;
    // A thread's bulk stores to one place are taken to land in their order, and so are its stores to tensor memory.
    const bool keeps_order = channel == CF_VIA_BULK_WRITE || channel == CF_VIA_TENSOR_STORE;
    if (channel == CF_VIA_THREAD || (keeps_order && access->channel == channel)) return true;
    return !cf_uncovered(&order->warps[access->warp->index].awaited, (cf_lane_time){channel, lanes, earlier->by.time});
}

static cf_plane plane_for(const cf_inquiry *inquiry, const cf_record *earlier, cf_use earlier_use) {
    const bool is_by_thread = earlier->by.agent < cf_watched_of(inquiry->access->warp)->order.warp_count;
    return is_by_thread && cf_use_writes(earlier_use) ? inquiry->plane : CF_KNOWN;
}

// The tensor core works in the order of issue, so it is enough that the earlier thread had issued its instruction.
static bool is_pipelined(const cf_access *access, const cf_record *earlier) {
    const uint32_t warps = cf_watched_of(access->warp)->order.warp_count;
    if (access->channel != CF_VIA_TENSOR_CORE || cf_channel_of(earlier->by.agent, warps) != CF_VIA_TENSOR_CORE)
        return false;
    cf_record issued = *earlier;
    issued.by.agent %= warps;
    const bool is_own = issued.by.agent == access->warp->index && issued.by.lanes == access->lanes;
    return is_own || !unordered_in_warp(access->warp, access->lanes, &issued, issued.by.lanes, CF_KNOWN);
}

static bool has_ascending_addresses(const cf_access *access) {
    uint64_t least = 0;
    CF_EACH_LANE(lane, access->lanes) {
        if (access->addresses[lane] < least) return false;
        least = access->addresses[lane] + 1;
    }
    return true;
}

// The other lanes of a store that write where any of these do.
static uint32_t fellow_writers(const cf_access *access, uint32_t lanes) {
    uint32_t fellows = 0;
    if (access->owner != CF_EACH_ITS_OWN || access->run_count == 1 || has_ascending_addresses(access)) return 0;
    CF_EACH_LANE(lane, lanes) {
        CF_EACH_LANE(other, access->lanes & ~(1U << lane)) {
            fellows |= (uint32_t)(access->addresses[other] == access->addresses[lane]) << other;
        }
    }
    return fellows;
}

static uint32_t unordered(const cf_visitor *visitor, const cf_record *earlier, cf_use earlier_use,
                          uint32_t earlier_lanes, uint32_t lanes, bool took_part) {
    const cf_inquiry *inquiry = (const cf_inquiry *)visitor;
    const cf_plane plane = plane_for(inquiry, earlier, earlier_use);
    if (is_pipelined(inquiry->access, earlier)) return 0;
    if (earlier_use == CF_USE_WRITE && cf_is_unreleased(inquiry->access, earlier)) return earlier_lanes;
    if (took_part && plane == CF_KNOWN && is_own_and_done(inquiry->access, earlier, lanes)) {
        // One lane may change what it read together with others. Several that do so lose each other's updates.
        if (earlier_use != CF_USE_READ || visitor->use != CF_USE_WRITE) return 0;
        earlier_lanes &= fellow_writers(inquiry->access, lanes);
    }
    return earlier_lanes ? unordered_for(inquiry->access, lanes, earlier, earlier_lanes, plane) : 0;
}

static bool supersedes(const cf_visitor *visitor, const cf_record *earlier, bool repeats) {
    const cf_access *access = ((const cf_inquiry *)visitor)->access;
    const cf_record *later = cf_record_at(visitor->history, visitor->record);
    if (repeats && earlier->by.lanes == later->by.lanes) return true;
    return !unordered_in_warp(access->warp, access->lanes, earlier, earlier->by.lanes, CF_KNOWN);
}

static cf_lack find_lack(const cf_inquiry *inquiry, const cf_conflict *conflict) {
    const cf_access *access = inquiry->access;
    const cf_order *order = &cf_watched_of(access->warp)->order;
    const cf_record *earlier = conflict->earlier;
    if (earlier->by.agent >= order->warp_count) return CF_LACKS_WAIT;
    if (cf_is_unreleased(access, earlier)) return CF_LACKS_RELEASE;
    const bool is_own = earlier->by.agent == access->warp->index && !(conflict->earlier_lanes & ~conflict->lanes);
    if (is_own || !unordered_for(access, conflict->lanes, earlier, conflict->earlier_lanes, CF_KNOWN))
        return CF_LACKS_PROXY_FENCE;
    const cf_flag_uses *theirs = &order->warps[earlier->by.agent].flags;
    const bool has_flag =
        theirs->latest_write > earlier->by.time && theirs->written & order->warps[access->warp->index].flags.read;
    return has_flag && earlier->by.agent != access->warp->index ? CF_LACKS_FENCE : CF_LACKS_BARRIER;
}

#define WHICH_LANE_WINS "stores sums that differ between lanes to one address, and PTX does not say whose stays"

// Triton gives spare warps the same data, and lets all lanes store their own rounding of one sum.
static bool repeats_a_sum(const cf_inquiry *inquiry, const cf_conflict *conflict) {
    const cf_access *access = inquiry->access;
    if (!(cf_traits_of(access->warp, access->statement) & CF_STORES_BUTTERFLY) ||
        !cf_use_writes(conflict->earlier_use) ||
        conflict->earlier->statement != cf_statement_number(access->warp, access->statement))
        return false;
    uint8_t held[CF_LINE_BYTES];
    const uint8_t *bytes = inquiry->run->bytes + (conflict->address - inquiry->run->address);
    memcpy(held, bytes, conflict->size);
    if (access->space == CF_GLOBAL && !cf_journal_overlay(access->warp->cluster->journal, bytes, held, conflict->size))
        return false;
    CF_EACH_LANE(piece, access->pieces) {
        const uint64_t offset = conflict->address - access->addresses[piece];
        if (offset < access->size &&
            memcmp(held, access->data + (size_t)piece * access->size + offset, conflict->size) == 0)
            return true;
    }
    return false;
}

// Before PTX had a memory model, a look-back stored its flag and value in one word, past the first cache.
static bool is_flag_and_poll(const cf_checker *checker, uint32_t store, uint32_t load) {
    const cf_form *of_store = checker->grid->kernel->code[store].form,
                  *of_load = checker->grid->kernel->code[load].form;
    return of_store->opcode == CF_OP_ST && (cf_has(of_store, CF_M_CG) || cf_has(of_store, CF_M_WT)) &&
           checker->traits->of[load] & CF_POLLS && cf_is_strong(of_load);
}

bool cf_is_meant(const cf_checker *checker, const cf_visitor *visitor, const cf_conflict *conflict) {
    const uint32_t earlier = conflict->earlier->statement,
                   later = cf_record_at(visitor->history, visitor->record)->statement;
    const bool are_volatile = visitor->use >= CF_USE_VOLATILE_READ && conflict->earlier_use >= CF_USE_VOLATILE_READ;
    return are_volatile || is_flag_and_poll(checker, earlier, later) || is_flag_and_poll(checker, later, earlier);
}

// CUTLASS prefetches by bulk loads that all land in one spare tile, which nothing reads.
static bool are_bulk_loads(const cf_access *access, const cf_conflict *conflict) {
    const uint32_t warps = cf_watched_of(access->warp)->order.warp_count;
    return access->space == CF_SHARED && access->kind == CF_WRITES && access->channel == CF_VIA_MBARRIER &&
           cf_use_writes(conflict->earlier_use) && cf_channel_of(conflict->earlier->by.agent, warps) == CF_VIA_MBARRIER;
}

// Triton loads a scalar in every lane, and stores it from one. That lane then reads its own value, whatever the others
// see.
static bool spoil_read(const cf_inquiry *inquiry, const cf_conflict *conflict, uint8_t cause) {
    const cf_access *access = inquiry->access;
    const cf_form *form = access->statement->form;
    const cf_history *history = inquiry->visitor.history;
    const bool is_of_own_warp = conflict->earlier->by.agent == access->warp->index && conflict->earlier->size;
    if (form->opcode == CF_OP_LD && form->vector == 1 && is_of_own_warp) {
        const uint32_t writers = conflict->earlier_lanes;
        const uint32_t readers =
            cf_lanes_at(history, cf_record_at(history, inquiry->visitor.record), conflict->address, conflict->size);
        if (readers & writers) return cf_spoil_lanes(access->warp, readers & ~writers, cause);
    }
    return cf_spoil(access, inquiry->run, conflict->address, conflict->size, cause);
}

static bool on_conflict(cf_visitor *visitor, const cf_conflict *conflict) {
    const cf_inquiry *inquiry = (const cf_inquiry *)visitor;
    const cf_access *access = inquiry->access;
    cf_cluster *cluster = access->warp->cluster;
    cf_watched *watched = cluster->watched;
    const cf_record *earlier = conflict->earlier, *later = cf_record_at(visitor->history, visitor->record);
    const cf_lack lack = find_lack(inquiry, conflict);
    const bool reads = access->kind == CF_READS, is_meant = cf_is_meant(watched->checker, visitor, conflict);
    // GPUs are known to need the proxy fence only for shared memory.
    const bool is_borne = lack == CF_LACKS_PROXY_FENCE && access->space == CF_GLOBAL;
    cf_ptx_fault kind = is_borne ? CF_PTX_CONTRACT : cf_fault_for(lack);
    if (is_meant) kind = CF_PTX_RACE;
    if (cf_is_ignored(cluster->grid, kind) || (!reads && repeats_a_sum(inquiry, conflict))) return true;

    bool is_new;
    const uint8_t cause = cf_cause_for(watched, earlier->statement, later->statement, kind, &is_new);
    if (!cause) return cf_out_of_memory(cluster);
    cf_finding *finding = cf_finding_of(watched, cause);
    if (is_new) cf_describe_conflict(finding, watched->checker, access->space, later, visitor->use, conflict, lack);
    finding->fault = kind;
    if (is_meant || is_borne)
        return cf_add_note(cluster->grid, cluster->journal, finding) || cf_stop_with(cluster, finding);
    if (reads) return spoil_read(inquiry, conflict, cause);
    if (are_bulk_loads(access, conflict)) return cf_spoil_shared(cluster, conflict->address, conflict->size, cause);

    const bool was_loaded = !cf_use_writes(conflict->earlier_use) && lack != CF_LACKS_WAIT;
    if (!was_loaded || !cluster->is_private) return cf_stop_with(cluster, finding);
    if (watched->is_second_run) return true;
    watched->must_rerun = true;
    return CF_PUSH(watched->suspects,
                   (cf_suspect){earlier->by.time, conflict->size, conflict->address, access->space, cause}) ||
           cf_out_of_memory(cluster);
}

static bool spoil_unwritten(const cf_access *access, const cf_run *run, uint64_t address, uint32_t size) {
    cf_cluster *cluster = access->warp->cluster;
    const cf_ptx_fault kind = access->space == CF_SHARED ? CF_PTX_UNWRITTEN_SHARED : CF_PTX_UNWRITTEN_GLOBAL;
    if (cf_is_ignored(cluster->grid, kind)) return true;
    bool is_new;
    const uint32_t number = (uint32_t)cf_statement_number(access->warp, access->statement);
    const uint8_t cause = cf_cause_for(cluster->watched, number, number, kind, &is_new);
    if (!cause) return cf_out_of_memory(cluster);
    const uint32_t piece = (uint32_t)(run->offset + (address - run->address)) / access->size;
    const uint32_t lane = access->owner == CF_EACH_ITS_OWN ? piece : CF_LANES;
    if (is_new)
        cf_describe(cf_finding_of(cluster->watched, cause), cluster->grid,
                    cf_site_of(access->warp, access->statement, lane), kind, "%s is read, but is unwritten",
                    cf_address_name(cluster->grid, access->space, address).text);
    if (is_new && access->statement->form->opcode == CF_OP_TCGEN05_MMA &&
        cf_is_in_tensor_memory(cluster->grid, access->space, address))
        cf_error_hint(&cf_finding_of(cluster->watched, cause)->error,
                      "a product that accumulates into unwritten columns needs enable-input-d to be false");
    return cf_spoil(access, run, address, size, cause);
}

// An atomic on 8 or 16 bits is a compare-and-swap loop on their word, which leaves the word's other bytes as they are.
// So is CUTLASS's store of 4 bits, and that may be the word's first.
static bool swaps_part_of_word(const cf_inquiry *inquiry, uint64_t address, uint32_t size) {
    const cf_access *access = inquiry->access;
    const cf_run *run = inquiry->run;
    const bool swaps = access->compared || cf_traits_of(access->warp, access->statement) & CF_POLLS;
    if (swaps && cf_watched_of(access->warp)->checker->traits->stores_bit_fields) return true;
    if (!swaps || access->size != sizeof(uint32_t) || size > access->size) return false;
    const uint64_t word = address - address % access->size;
    if (cf_has_been_written(inquiry->visitor.history, word, access->size)) return true;
    for (uint64_t at = word; run->allocation && at < CF_MIN(word + access->size, run->address + run->size); at++)
        if (cf_is_written(run->allocation, at - run->region->address)) return true;
    return false;
}

static bool on_unwritten(cf_visitor *visitor, uint64_t address, uint32_t size) {
    const cf_inquiry *inquiry = (const cf_inquiry *)visitor;
    const cf_access *access = inquiry->access;
    const cf_run *run = inquiry->run;
    if (access->kind == CF_WRITES || access->kind == CF_PEEKS) return true;
    // Cooperative groups clear their barriers with an `and` for each warp's bit.
    if (access->reducer && access->reducer->operation == CF_M_AND) return true;
    if (swaps_part_of_word(inquiry, address, size)) return true;
    if (access->space == CF_SHARED) return spoil_unwritten(access, run, address, size);
    for (uint32_t done = 0, part; done < size; done += part) {
        const size_t offset = address + done - run->region->address;
        part = (uint32_t)cf_bytes_alike(run->allocation, offset, size - done);
        if (!cf_is_written(run->allocation, offset) && !spoil_unwritten(access, run, address + done, part))
            return false;
    }
    return true;
}

static const cf_judge judge = {unordered, supersedes, on_conflict, on_unwritten};

static bool check_lanes_agree(const cf_access *access) {
    const cf_grid *grid = access->warp->cluster->grid;
    CF_EACH_LANE(piece, access->pieces) {
        uint32_t first = cf_first_lane(access->pieces);
        while (!(access->pieces >> first & 1) || access->addresses[first] != access->addresses[piece]) first++;
        if (first == piece || memcmp(access->data + (size_t)first * access->size,
                                     access->data + (size_t)piece * access->size, access->size) == 0)
            continue;
        if (cf_traits_of(access->warp, access->statement) & CF_STORES_BUTTERFLY) {
            cf_doubt(access->warp, access->statement, WHICH_LANE_WINS);
            return true;
        }
        const cf_text other = cf_thread_name(grid, cf_site_of(access->warp, access->statement, first));
        return cf_is_ignored(grid, CF_PTX_RACE) ||
               cf_fault(access->warp, access->statement, piece, CF_PTX_RACE,
                        "a race: %s is written, and %s writes another value there in the same instruction",
                        cf_address_name(grid, access->space, access->addresses[piece]).text, other.text);
    }
    return true;
}

// A clock that answers for all of the access's lanes, or NULL.
static const cf_clock *find_sure_clock(cf_inquiry *inquiry) {
    const cf_access *access = inquiry->access;
    const cf_order *order = &cf_watched_of(access->warp)->order;
    const cf_warp_order *warps = &order->warps[access->warp->index];
    if (inquiry->plane == CF_KNOWN) return warps->group_count == 1 ? &warps->groups->knows.planes[CF_KNOWN] : NULL;
    if ((access->owner < CF_EVERY_WARP && access->channel != CF_VIA_TENSOR_CORE) ||
        !warps->groups->knows.planes[CF_KNOWN].whole.count)
        return NULL;
    cf_clock *common = &inquiry->common;
    cf_clock_clear(common);
    if (!CF_LENGTHEN(common->whole, warps->groups->knows.planes[CF_KNOWN].whole.count)) return NULL;
    memset(common->whole.items, UINT8_MAX, common->whole.count * sizeof *common->whole.items);
    for (const cf_warp_order *own = warps; own < warps + (access->owner < CF_EVERY_WARP ? 1 : CF_WARPGROUP); own++) {
        for (const cf_lane_group *group = own->groups; group < own->groups + own->group_count; group++) {
            if (!(group->lanes & access->lanes)) continue;
            for (uint32_t agent = 0; agent < common->whole.count; agent++) {
                const cf_plane plane = agent < order->warp_count ? CF_PAST_PROXY_FENCE : CF_KNOWN;
                common->whole.items[agent] =
                    CF_MIN(common->whole.items[agent], cf_clock_time(&group->knows.planes[plane], agent));
            }
        }
    }
    return common;
}

// The many transfers of one tile share a record, and what has been worked out for it.
static bool begin(cf_inquiry *inquiry, cf_history *history, const cf_access *access, const cf_recorded *recorded) {
    const cf_warp *warp = access->warp;
    inquiry->access = access;
    if (access->owner != CF_EACH_ITS_OWN && inquiry->made_for.time == warp->cluster->now &&
        inquiry->made_for.kind == access->kind && inquiry->made_for.owner == access->owner &&
        inquiry->made_for.lanes == access->lanes && inquiry->made_for.agent == recorded->record.by.agent &&
        inquiry->visitor.piece_size == (access->size & -access->size)) {
        inquiry->visitor.overlaps_itself = false;
        return true;
    }
    inquiry->made_for.time = warp->cluster->now;
    inquiry->made_for.kind = access->kind;
    inquiry->made_for.owner = access->owner;
    inquiry->made_for.lanes = access->lanes;
    inquiry->made_for.agent = recorded->record.by.agent;
    const bool is_of_async_proxy = access->channel != CF_VIA_THREAD && access->channel != CF_VIA_COPY;
    inquiry->plane = is_of_async_proxy && access->kind == CF_READS ? CF_PAST_PROXY_FENCE : CF_KNOWN;
    cf_visitor *visitor = &inquiry->visitor;
    visitor->judge = &judge;
    visitor->history = history;
    visitor->use = recorded->use;
    visitor->piece_size = access->size & -access->size;
    const bool may_be_unreleased =
        access->kind == CF_READS && !is_of_async_proxy && cf_watched_of(warp)->has_relaxed_arrival;
    visitor->sure = may_be_unreleased ? NULL : find_sure_clock(inquiry);
    visitor->leaves_no_record = access->kind == CF_PEEKS;
    return cf_begin_visit(visitor, recorded->record, recorded->pattern);
}

static bool visit_run(cf_inquiry *inquiry, const cf_run *run) {
    const cf_access *access = inquiry->access;
    cf_journal *journal = access->warp->cluster->journal;
    const bool stores = inquiry->visitor.use == CF_USE_WRITE;
    cf_span span = {.address = run->address,
                    .size = run->size,
                    .before = stores ? run->bytes : NULL,
                    .after = access->data + run->offset,
                    .starts_unwritten = access->space == CF_SHARED || (run->allocation && run->allocation->written)};
    inquiry->run = run;
    if (!stores || access->space == CF_SHARED ||
        !cf_has_been_written(inquiry->visitor.history, run->address, run->size))
        return cf_visit(&inquiry->visitor, &span);
    uint8_t held[CF_LANES * CF_CHUNK];
    for (uint32_t done = 0; done < run->size; done += span.size) {
        span.address = run->address + done;
        span.size = CF_MIN(run->size - done, (uint32_t)sizeof held);
        span.before = memcpy(held, run->bytes + done, span.size);
        span.after = access->data + run->offset + done;
        inquiry->visitor.has_run_out = !cf_journal_overlay(journal, run->bytes + done, held, span.size);
        if (inquiry->visitor.has_run_out || !cf_visit(&inquiry->visitor, &span)) return false;
    }
    return true;
}

// Swizzled tiles come as single chunks, each of which is a line, or as pairs of them. Gives the runs that are left.
CF_INLINE uint32_t visit_chunks(cf_visitor *visitor, const cf_access *access, uint32_t size, bool stores) {
    uint32_t *const lines = visitor->history->lines.items, left = 0;
    const cf_run *const runs = access->runs, *const end = runs + access->run_count;
    const uint8_t *const data = access->data;
    struct cf_step step = {0}; // Neighbours mostly take the same one.
    for (const cf_run *run = runs; run < end; run++) {
        uint32_t *first = &lines[run->address / CF_CHUNK], *last = first + size / CF_CHUNK - 1;
        const bool is_whole = run->size == size && run->address % CF_CHUNK == 0 && *first == *last && *first < CF_SPLIT;
        const bool is_equal = stores && is_whole && memcmp(run->bytes, data + run->offset, size) == 0;
        const unsigned circumstances = CF_BYTES_START_UNWRITTEN | (is_equal ? CF_BYTES_ARE_EQUAL : 0);
        if (is_whole && step.key != cf_step_key(*first, circumstances))
            step = *cf_step_from(visitor, *first, circumstances);
        if (is_whole && !step.needs_look)
            *first = *last = step.to;
        else
            left |= 1U << (run - runs);
    }
    return left;
}

static uint32_t visit_tile(cf_visitor *visitor, const cf_access *access, uint32_t runs) {
    if (visitor->use == CF_USE_WRITE)
        return access->size == CF_CHUNK ? visit_chunks(visitor, access, CF_CHUNK, true) : runs;
    if (access->size == 2 * CF_CHUNK) return visit_chunks(visitor, access, 2 * CF_CHUNK, false);
    return access->size == CF_CHUNK ? visit_chunks(visitor, access, CF_CHUNK, false) : runs;
}

bool cf_check_within_cluster(const cf_access *access, const cf_recorded *recorded, uint32_t runs) {
    cf_watched *watched = cf_watched_of(access->warp);
    const bool is_shared = access->space == CF_SHARED;
    cf_inquiry *inquiry = is_shared ? &watched->of_shared : &watched->of_global;
    bool goes_on = begin(inquiry, is_shared ? &watched->shared : &watched->global, access, recorded);
    if (goes_on && is_shared) runs = visit_tile(&inquiry->visitor, access, runs);
    for (const cf_run *previous = NULL; goes_on && runs; runs &= runs - 1) {
        const cf_run *run = &access->runs[cf_first_lane(runs)];
        // One visit judges all the lanes that read those bytes. Only undefined bits must reach each of them.
        const bool is_judged = previous && previous->address == run->address && previous->size == run->size &&
                               access->kind == CF_READS && !watched->undefined.is_following;
        goes_on = is_judged || visit_run(inquiry, run);
        previous = run;
    }
    if (inquiry->visitor.has_run_out) return cf_out_of_memory(access->warp->cluster);
    return goes_on && (!inquiry->visitor.overlaps_itself || recorded->use != CF_USE_WRITE || check_lanes_agree(access));
}
