// Hands each event to the checks that it concerns. The folder has:
//   order.c, releases.c     What each lane is ordered after: vector clocks in a cluster, a graph of releases between.
//   history.c, conflicts.c  Who has touched each byte. within.c judges a cluster's accesses as they come, and between.c
//                           as its journal is applied.
//   undefined*.c            Masks of undefined bits, from the first such read on. If a write races with an earlier
//                           read, the cluster runs again to follow that value.
//   traits.c, pointers.c    What each statement needs watched, and which arguments can be written.
#include "interp/checks/state.h"
#include "interp/machine/cluster.h"

#include <stdlib.h>

// Swizzles scatter shared memory in chunks, and a warp takes global memory in whole lines of a cache.
enum { SHARED_LINE_SHIFT = 4, GLOBAL_LINE_SHIFT = 6 };
_Static_assert(1 << SHARED_LINE_SHIFT == CF_CHUNK, "within.c takes a chunk for a line");

static void free_cluster(void *state) {
    cf_watched *watched = state;
    cf_order_free(&watched->order);
    cf_history_free(&watched->shared);
    cf_history_free(&watched->global);
    cf_free_undefined(&watched->undefined);
    cf_clock_free(&watched->of_shared.common);
    cf_map_free(&watched->wraps);
    cf_map_free(&watched->visit_numbers);
    free(watched->visits.items);
    free(watched->causes.items);
    free(watched->suspects.items);
    free(watched->barrier_arrivals);
    free(watched->in_flight);
    free(watched->wrapped.items);
    free(watched);
}

static bool make_state(cf_cluster *cluster) {
    const cf_grid *grid = cluster->grid;
    cf_checker *checker = (cf_checker *)grid->watcher;
    cf_watched *watched = cluster->watched = calloc(1, sizeof *watched);
    if (!watched) return false;
    watched->checker = checker;
    watched->shared = (cf_history){.line_shift = SHARED_LINE_SHIFT, .is_dense = true};
    watched->global = (cf_history){.line_shift = GLOBAL_LINE_SHIFT};
    watched->barrier_arrivals = calloc((size_t)grid->blocks * CF_BARRIERS, sizeof *watched->barrier_arrivals);
    if (checker->traits->has_products)
        watched->in_flight = calloc(cf_cluster_warps(grid) * grid->kernel->row_count, sizeof *watched->in_flight);
    return watched->barrier_arrivals && (watched->in_flight || !checker->traits->has_products);
}

static bool start(cf_cluster *cluster) {
    const cf_grid *grid = cluster->grid;
    if (!cluster->watched && !make_state(cluster)) return cf_out_of_memory(cluster);
    cf_watched *watched = cluster->watched;
    cluster->marks = watched->checker->traits->marks;
    watched->is_second_run = watched->must_rerun;
    watched->must_rerun = watched->undefined.is_following = false;
    if (!watched->is_second_run) watched->causes.count = watched->suspects.count = 0;
    watched->next_suspect = watched->wrapped.count = watched->wrap_used_at = 0;
    watched->of_shared.made_for.time = watched->of_global.made_for.time = 0;
    watched->mismatch.fault = watched->undefined.decided.fault = CF_PTX_NO_FAULT;
    for (size_t i = 0; i < (size_t)grid->blocks * CF_BARRIERS; i++) watched->barrier_arrivals[i].statement = NULL;
    if (watched->in_flight)
        memset(watched->in_flight, 0, cf_cluster_warps(grid) * grid->kernel->row_count * sizeof *watched->in_flight);
    cf_map_clear(&watched->wraps);
    cf_map_clear(&watched->visit_numbers);
    watched->visits.count = watched->open_sums.count = watched->tensor_breaches = 0;
    watched->has_multiplied = watched->has_relaxed_arrival = false;
    cf_drop_accesses(cluster->journal);
    return (cf_order_reset(&watched->order, (uint32_t)cf_cluster_warps(grid)) &&
            cf_history_reset(&watched->shared, grid->on_chip_bytes) && cf_history_reset(&watched->global, 0)) ||
           cf_out_of_memory(cluster);
}

static bool spoil_suspects(const cf_access *access) {
    cf_watched *watched = cf_watched_of(access->warp);
    const cf_suspect *all = watched->suspects.items;
    const uint64_t now = access->warp->cluster->now;
    while (watched->next_suspect < watched->suspects.count && all[watched->next_suspect].time < now)
        watched->next_suspect++;
    for (size_t i = watched->next_suspect; i < watched->suspects.count && all[i].time == now; i++) {
        for (const cf_run *run = access->runs; all[i].space == access->space && run < access->runs + access->run_count;
             run++)
            if (all[i].address - run->address < run->size &&
                !cf_spoil(access, run, all[i].address, all[i].size, all[i].cause))
                return false;
    }
    return true;
}

static bool has_unwritten(const cf_run *run) {
    if (!run->allocation || !run->allocation->written) return false;
    const size_t offset = run->address - run->region->address;
    return !cf_is_written(run->allocation, offset) || cf_bytes_alike(run->allocation, offset, run->size) < run->size;
}

// A mask of the runs that need a history.
static uint32_t runs_of_interest(const cf_checker *checker, const cf_access *access) {
    const uint32_t all = CF_ALL_LANES >> (CF_LANES - access->run_count);
    if (access->space == CF_LOCAL) return 0;
    if (access->space == CF_SHARED || access->kind != CF_READS) return all;
    uint32_t runs = 0;
    bool may_be_written = false;
    for (size_t i = 0; i < access->run_count; i++) {
        const cf_run *run = &access->runs[i];
        if (i == 0 || run->region != run[-1].region)
            may_be_written = !run->region->read_only && cf_may_be_written(checker, run->address);
        runs |= (uint32_t)(may_be_written || has_unwritten(run)) << i;
    }
    return runs;
}

static bool check_order(const cf_access *access, uint32_t runs) {
    cf_cluster *cluster = access->warp->cluster;
    cf_watched *watched = cluster->watched;
    const bool is_global = access->space == CF_GLOBAL;
    const bool has_flags = access->channel == CF_VIA_THREAD && access->owner == CF_EACH_ITS_OWN &&
                           (is_global ? cluster->grid->plan->observes_global : cluster->grid->plan->observes_shared);
    cf_releases *releases = is_global && cluster->has_turn ? &watched->checker->releases : NULL;
    cf_recorded recorded;
    if (!cf_record_access(access, &recorded)) return false;
    if (has_flags && access->observes && !cf_order_acquire(&watched->order, releases, access))
        return cf_out_of_memory(cluster);
    if (!is_global && access->reaches_peers && cluster->grid->blocks > 1 &&
        !cf_check_peer_access(access, &recorded.record))
        return false;
    if (!cf_check_within_cluster(access, &recorded, runs)) return false;
    if (is_global && !cf_check_between_clusters(access, &recorded, runs)) return false;
    if (!has_flags || (recorded.use != CF_USE_STRONG_WRITE && recorded.use != CF_USE_VOLATILE_WRITE)) return true;
    return (cf_order_release(&watched->order, releases, access) && (!releases || cf_share_flags(access->warp))) ||
           cf_out_of_memory(cluster);
}

static bool on_access(const cf_access *access) {
    cf_watched *watched = cf_watched_of(access->warp);
    if (access->channel == CF_VIA_TENSOR_CORE && cf_repeats_sums(access)) return true;
    if (watched->undefined.is_following) cf_begin_following_access(access);
    if (access->space == CF_GLOBAL && !cf_check_views(access)) return false;
    if (access->overhanging && !cf_check_overhangs(access)) return false;
    if (access->channel == CF_VIA_BULK_READ) {
        cf_warp_order *own = &watched->order.warps[access->warp->index];
        own->bulk_readers = access->lanes;
        own->bulk_read_at = (uint32_t)access->warp->cluster->now;
    }
    const uint32_t runs = runs_of_interest(watched->checker, access);
    // A store that faults must leave nothing for the journal, so its masks are looked at first.
    const bool stores = access->kind == CF_WRITES || (access->kind == CF_UPDATES && access->space == CF_GLOBAL);
    if (stores && watched->undefined.is_following && !cf_follow_access(access)) return false;
    if (runs && !check_order(access, runs)) return false;
    // This comes last, since a race is the better account of a value that is also unwritten.
    if (watched->is_second_run && access->kind == CF_READS && !spoil_suspects(access)) return false;
    return stores || !watched->undefined.is_following || cf_follow_access(access);
}

// Libraries wait so that the source outlives the store, but kernels that do not are reported to work.
static bool check_bulk_store_is_awaited(const cf_signal *exit) {
    const cf_warp_order *own = &cf_watched_of(exit->warp)->order.warps[exit->warp->index];
    const uint32_t hasty = exit->lanes & own->bulk_readers;
    return !hasty || cf_note(exit->warp, exit->statement, cf_first_lane(hasty), CF_PTX_CONTRACT,
                             "it ends before cp.async.bulk.wait_group.read has covered its store from shared memory");
}

static bool on_signal(const cf_signal *signal) {
    cf_watched *watched = cf_watched_of(signal->warp);
    if (signal->kind != CF_REWORKS && signal->kind != CF_MEETS && signal->kind != CF_EXCHANGES &&
        signal->warp->index == watched->open_sums.by.agent)
        watched->open_sums.count = 0;
    switch (signal->kind) {
    case CF_EXCHANGES: return (!signal->absent && !watched->undefined.is_following) || cf_follow_exchange(signal);
    case CF_MULTIPLIES: cf_note_product(signal); return !watched->undefined.is_following || cf_follow_product(signal);
    case CF_EXITS:
        if (!check_bulk_store_is_awaited(signal)) return false;
        break;
    case CF_FREES_COLUMNS: cf_forget_columns(signal); return true;
    case CF_REWORKS:
        if (watched->undefined.is_following && watched->undefined.scratch_end)
            signal->rework(signal->work, &(cf_masks){watched->undefined.scratch, &watched->undefined.scratch_end});
        return signal->statement->form->opcode != CF_OP_TCGEN05_MMA || cf_check_tensor_product(signal);
    case CF_ARRIVES:
    case CF_COMPLETES:
    case CF_COMPLETES_BY_EXITS:
        if (!cf_check_barrier(signal)) return false;
        if (signal->kind == CF_ARRIVES) cf_note_arrival_in_cluster(signal);
        break;
    default: break;
    }
    if (!cf_order_signal(&watched->order, signal)) return cf_out_of_memory(signal->warp->cluster);
    if (signal->kind == CF_COMMITS && signal->channel == CF_VIA_TENSOR_LOAD) return cf_check_tensor_load(signal);
    const bool may_leave_any = signal->kind == CF_EXITS && (watched->visits.count || signal->warp->block->tensor.units);
    return !may_leave_any || !cf_ends_block(signal) ||
           (cf_check_columns_are_freed(signal) && cf_check_visits_are_over(signal));
}

static bool before(cf_warp *warp, const cf_statement *statement, uint32_t lanes, uint32_t active) {
    // Time enough for every other warp to get to its write, and little beside a launch's budget.
    enum { PATIENCE = 1 << 20 };
    cf_watched *watched = cf_watched_of(warp);
    const cf_undefined *undefined = &watched->undefined;
    const unsigned traits = cf_traits_of(warp, statement);
    if (undefined->is_following) {
        if (undefined->decided.fault && warp->cluster->now > undefined->decided_at + PATIENCE)
            return cf_stop_with(warp->cluster, &undefined->decided);
        if (!cf_follow_before(warp, statement, lanes, active)) return false;
    }
    if (!active) return true;
    if (traits & CF_OVERWRITES_SOURCE) watched->finite_lanes = cf_finite_sources(warp, statement);
    if (traits & CF_TOUCHES_PRODUCT && !cf_check_product_registers(warp, statement, active)) return false;
    return !(traits & CF_MAY_WRAP || watched->wrapped.count) || cf_check_wraps(warp, statement, active, traits);
}

static bool after(cf_warp *warp, const cf_statement *statement, uint32_t active) {
    const unsigned traits = cf_traits_of(warp, statement);
    if (cf_watched_of(warp)->undefined.is_following && !cf_follow_after(warp, statement, active)) return false;
    return !(traits & CF_MAY_MAKE_INFINITY) || cf_check_finite(warp, statement, active, traits);
}

static int by_time(const void *left, const void *right) {
    const cf_suspect *a = left, *b = right;
    if (a->time != b->time) return a->time < b->time ? -1 : 1;
    return (a->address > b->address) - (a->address < b->address);
}

static bool is_of_order(cf_ptx_fault fault) {
    return fault == CF_PTX_RACE || fault == CF_PTX_MISSING_WAIT || fault == CF_PTX_MISSING_FENCE;
}

// A fault is told by its cause: an undefined value, barriers that did not match, or an offset that wrapped.
static void blame_the_cause(cf_cluster *cluster) {
    const cf_watched *watched = cluster->watched;
    const cf_finding *finding = &cluster->finding;
    if (watched->undefined.decided.fault && !(cluster->stop == CF_FAULTED && is_of_order(finding->fault)))
        cf_stop_with(cluster, &watched->undefined.decided);
    if (cluster->stop != CF_FAULTED) return;
    const cf_error effect = finding->error;
    if (watched->mismatch.fault && (finding->fault == CF_PTX_RACE || finding->fault == CF_PTX_UNWRITTEN_SHARED)) {
        cf_stop_with(cluster, &watched->mismatch);
        cf_error_hint(&cluster->finding.error, "%s; what follows from it: %s", watched->mismatch.error.hint,
                      effect.message);
    } else if (finding->fault == CF_PTX_OUT_OF_BOUNDS && watched->wrap_used_at == cluster->now) {
        cf_error_set(&cluster->finding.error, effect.where, "%s; the cause is a 32-bit overflow in %s", effect.message,
                     cf_statement_name(cluster->grid->kernel, watched->wrap_in_address).text);
        cf_error_classify(&cluster->finding.error, CF_KERNEL_FAULT, NULL);
        cf_error_hint(&cluster->finding.error, "compute the offset in 64 bits");
    }
}

static bool wants_rerun(cf_cluster *cluster) {
    cf_watched *watched = cluster->watched;
    if (cluster->stop == CF_CANCELLED) watched->must_rerun = false;
    if (watched->must_rerun)
        qsort(watched->suspects.items, watched->suspects.count, sizeof *watched->suspects.items, by_time);
    else if (cluster->stop != CF_CANCELLED)
        blame_the_cause(cluster);
    return watched->must_rerun;
}

void cf_forget_launch(cf_past_launch *past) {
    if (past->kernel) cf_history_free(&past->history);
    past->kernel = NULL;
}

cf_watcher *cf_checks_begin(const cf_grid *grid, const cf_traits *traits, cf_past_launch *past) {
    cf_checker *checker = calloc(1, sizeof *checker);
    if (!checker) return NULL;
    checker->watcher = (cf_watcher){.start = start,
                                    .access = on_access,
                                    .signal = on_signal,
                                    .before = before,
                                    .after = after,
                                    .wants_rerun = wants_rerun,
                                    .publish = cf_publish_accesses,
                                    .free_cluster = free_cluster,
                                    .free_journal = cf_free_accesses};
    checker->grid = grid;
    checker->traits = traits;
    checker->past = past;
    checker->history.line_shift = GLOBAL_LINE_SHIFT;
    if (cf_history_reset(&checker->history, 0) && cf_find_arguments(checker)) return &checker->watcher;
    cf_checks_end(&checker->watcher);
    return NULL;
}

void cf_checks_end(cf_watcher *watcher) {
    cf_checker *checker = (cf_checker *)watcher;
    cf_forget_launch(checker->past);
    // Unless a kernel lets the next one start early, that starts after its end. CUB's merge sort relies on it.
    if (checker->traits->starts_dependents)
        *checker->past = (cf_past_launch){checker->history, checker->grid->kernel};
    else
        cf_history_free(&checker->history);
    cf_releases_free(&checker->releases);
    cf_map_free(&checker->flag_numbers);
    free(checker->flags.items);
    free(checker->writable.items);
    free(checker);
}
