// Running a grid. Clusters run side by side until they end or must see each other. Then they take turns, in order.
#include "interp/machine/grid.h"

#include "interp/machine/cluster.h"
#include "interp/machine/fault.h"
#include "interp/tensors/random.h"

#include <stdlib.h>

// How many clusters start together is part of the schedule, so it depends neither on the threads nor on the checks. A
// wave is as large as its clusters' memory allows, and as keeps their journals near a cache's size.
enum {
    WAVE_BYTES = 48 << 20,
    WAVE_JOURNAL_BYTES = 4 << 20,
    BYTES_PER_RUN = 64,
    SMALLEST_WAVE = 16,
    LARGEST_WAVE = 256
};
#define MOST_RUNNING_BYTES ((size_t)2 << 30)

typedef struct {
    uint64_t number;
    cf_cluster *cluster; // NULL before it starts, and once it has ended.
    cf_cluster *spare;   // Clusters that take turns all end in one worker, so their places keep them.
    cf_journal journal;
    bool has_ended;
    uint64_t instructions, cancelled;
    uint64_t changes_seen; // By a cluster that spins.
} resident;

typedef struct {
    const cf_grid *grid;
    CF_LIST_OF(resident) residents; // Places past the count keep their journals' memory.
    size_t places;                  // That have ever been used.
    size_t most_resident, smallest_wave, largest_wave, wave;
    size_t running;      // The first residents. Under a seed, the others start later and so see more.
    cf_cluster **spares; // One for each worker.
    size_t workers;
    uint64_t total, admitted, ended, rounds;
    uint64_t first_fault; // A place among the residents.
    uint64_t changes, idle_instructions;
    size_t journal_bytes; // Of this round.
    cf_ptx_report *report;
    cf_error *error;
} schedule;

static void retire(schedule *run, resident *place, size_t worker) {
    place->has_ended = true;
    place->instructions = place->cluster->now;
    place->cancelled = place->cluster->cancelled;
    cf_cluster **shelf = run->spares[worker] ? &place->spare : &run->spares[worker];
    cf_cluster_free(*shelf);
    *shelf = place->cluster;
    place->cluster = NULL;
}

// The worker's own spare is still in its cache.
static cf_cluster *take_cluster(schedule *run, resident *place, size_t worker) {
    cf_cluster **shelf = run->spares[worker] ? &run->spares[worker] : &place->spare, *taken = *shelf;
    *shelf = NULL;
    return taken ? taken : cf_cluster_make(run->grid);
}

static void note_fault(schedule *run, uint64_t rank) {
    uint64_t first = __atomic_load_n(&run->first_fault, __ATOMIC_RELAXED);
    while (rank < first &&
           !__atomic_compare_exchange_n(&run->first_fault, &first, rank, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}

static void run_side_by_side(void *context, size_t begin, size_t end, size_t worker) {
    schedule *run = context;
    for (size_t rank = begin; rank < end && rank < __atomic_load_n(&run->first_fault, __ATOMIC_RELAXED); rank++) {
        resident *place = &run->residents.items[rank];
        const cf_standing standing = {&run->first_fault, rank};
        if (!place->cluster) {
            place->cluster = take_cluster(run, place, worker);
            if (place->cluster) cf_cluster_start(place->cluster, place->number, &place->journal, standing);
        } else if (place->cluster->stop == CF_JOURNAL_IS_FULL) {
            cf_cluster_resume(place->cluster, &place->journal, standing);
        }
        if (!place->cluster || place->cluster->stop == CF_FAULTED || place->cluster->stop == CF_CANCELLED)
            note_fault(run, rank);
        else if (place->cluster->stop == CF_ENDED)
            retire(run, place, worker);
    }
}

static bool is_stuck(const schedule *run, const resident *place) {
    return place->cluster && place->cluster->stop == CF_IS_SPINNING && place->changes_seen == run->changes;
}

static bool fail_with(schedule *run, const cf_finding *finding) {
    run->report->fault = finding->fault;
    *run->error = finding->error;
    return false;
}

static bool publish(schedule *run, cf_journal *journal) {
    cf_watcher *watcher = run->grid->watcher;
    cf_ptx_report *report = run->report;
    cf_finding finding;
    const bool is_clean = !watcher || watcher->publish(watcher, journal, &finding);
    for (size_t i = 0; i < journal->notes.count; i++) {
        const cf_ptx_note *note = &journal->notes.items[i];
        if (!cf_has_note(report->notes, report->note_count, note->kind, note->line))
            report->notes[report->note_count++] = *note;
    }
    run->changes += journal->entries.count;
    run->journal_bytes += journal->data.count + journal->runs * BYTES_PER_RUN;
    cf_journal_apply(journal, run->grid->launch->output);
    return is_clean || fail_with(run, &finding);
}

static bool give_turn(schedule *run, resident *place) {
    cf_cluster *cluster = place->cluster;
    const uint64_t changes = cluster->changes, before = cluster->now;
    cluster->has_turn = true;
    cf_cluster_resume(cluster, &place->journal, (cf_standing){&(uint64_t){UINT64_MAX}});
    run->changes += cluster->changes - changes;
    run->idle_instructions = cluster->changes == changes ? run->idle_instructions + cluster->now - before : 0;
    place->changes_seen = run->changes;
    if (cluster->stop == CF_IS_POLLING && run->idle_instructions > run->grid->budget) cf_report_deadlock(cluster);
    if (cluster->stop == CF_ENDED) retire(run, place, 0);
    return publish(run, &place->journal);
}

static bool wants_turn(const schedule *run, const resident *place) {
    const cf_stop stop = place->cluster->stop;
    return stop == CF_WANTS_TURN || stop == CF_IS_POLLING || (stop == CF_IS_SPINNING && !is_stuck(run, place));
}

static bool settle(schedule *run, resident *place) {
    if (!place->cluster && !place->has_ended) return cf_fail(run->error, CF_NOWHERE, "out of memory");
    if (!publish(run, &place->journal)) return false;
    if (place->cluster) place->cluster->is_private = false;
    if (place->cluster && wants_turn(run, place) && !give_turn(run, place)) return false;
    if (!place->cluster) return true;
    if (place->cluster->stop == CF_FAULTED) return fail_with(run, &place->cluster->finding);
    run->report->was_interrupted = place->cluster->stop == CF_CANCELLED;
    return !run->report->was_interrupted || cf_fail(run->error, CF_NOWHERE, "the launch was interrupted");
}

// Keeps the order of those that stay.
static void remove_ended(schedule *run) {
    resident *all = run->residents.items;
    size_t kept = 0;
    for (size_t i = 0; i < run->residents.count; i++) {
        if (all[i].has_ended) {
            run->report->instructions += all[i].instructions;
            run->ended += 1 + all[i].cancelled;
            run->idle_instructions = 0;
            all[i].number += (1 + all[i].cancelled) * run->grid->starting_clusters;
            if (all[i].number >= run->total) continue;
            all[i].has_ended = false;
        }
        const resident stays = all[i];
        all[i] = all[kept];
        all[kept++] = stays;
    }
    run->residents.count = kept;
}

// Under a seed, each takes a random place among those that came with it.
static bool admit(schedule *run) {
    size_t waiting = 0;
    for (size_t i = 0; i < run->residents.count; i++)
        waiting += run->residents.items[i].cluster && run->residents.items[i].cluster->has_turn;
    const size_t first = run->residents.count, wanted = CF_MIN(waiting + run->wave, run->most_resident);
    const uint64_t seed = run->grid->launch->seed;
    for (; run->residents.count < wanted && run->admitted < run->grid->starting_clusters;
         run->residents.count++, run->admitted++) {
        if (!CF_RESERVE(run->residents, 1)) return cf_fail(run->error, CF_NOWHERE, "out of memory");
        resident *all = run->residents.items, *added = &all[run->residents.count];
        if (run->residents.count == run->places) all[run->places++] = (resident){0};
        const size_t place = run->residents.count;
        const size_t other = seed ? first + cf_random_word(~seed, run->admitted, 0) % (place - first + 1) : place;
        added->number = all[other].number;
        added->has_ended = false;
        all[other].number = run->admitted;
    }
    return true;
}

// On a GPU, some blocks see each other's writes and some do not. A seed starts a random share of those that wait.
static void choose_running(schedule *run) {
    const uint64_t seed = run->grid->launch->seed;
    size_t started = 0;
    while (started < run->residents.count && run->residents.items[started].cluster) started++;
    const size_t waiting = run->residents.count - started;
    run->running = run->residents.count;
    if (seed && waiting) run->running = started + 1 + cf_random_word(~seed, run->rounds++, 1) % waiting;
}

static bool check_progress(schedule *run) {
    cf_cluster *first = NULL;
    for (size_t i = 0; i < run->residents.count; i++) {
        if (!is_stuck(run, &run->residents.items[i])) return true;
        if (!first) first = run->residents.items[i].cluster;
    }
    if (!first) return true;
    cf_report_deadlock(first);
    return fail_with(run, &first->finding);
}

static bool run_waves(schedule *run) {
    const cf_progress *progress = run->grid->launch->progress;
    while (run->ended < run->total) {
        if (!admit(run) || !check_progress(run)) return false;
        choose_running(run);
        cf_parallel_for(run->running, 1, run_side_by_side, run, NULL);
        run->journal_bytes = 1;
        for (size_t i = 0; i < run->running; i++)
            if (!settle(run, &run->residents.items[i])) return false;
        const size_t fitting = WAVE_JOURNAL_BYTES * run->running / run->journal_bytes;
        run->wave = CF_MAX(CF_MIN(fitting, run->largest_wave), run->smallest_wave);
        remove_ended(run);
        if (progress) progress->report(progress->context, (double)run->ended / (double)run->total);
    }
    return true;
}

// Clusters that wait for later ones stay, up to what the GPU holds at once. Their stacks are mostly never touched.
static size_t most_resident(const cf_grid *grid) {
    const cf_gpu_limits *limits = &grid->launch->target->limits;
    const size_t by_threads = limits->threads_per_multiprocessor / (grid->warps * CF_LANES);
    return limits->multiprocessors * CF_MIN(by_threads, (size_t)limits->blocks_per_multiprocessor) / grid->blocks;
}

bool cf_run_grid(const cf_grid *grid, cf_arena *arena, cf_ptx_report *report, cf_error *error) {
    const size_t cluster_bytes = cf_cluster_bytes(grid);
    const size_t smallest_wave = CF_MIN(MOST_RUNNING_BYTES / cluster_bytes, (size_t)SMALLEST_WAVE);
    schedule run = {.grid = grid,
                    .most_resident = most_resident(grid),
                    .smallest_wave = smallest_wave,
                    .largest_wave = CF_MIN(WAVE_BYTES / cluster_bytes, (size_t)LARGEST_WAVE),
                    .wave = smallest_wave,
                    .workers = cf_worker_count(),
                    .total = grid->clusters,
                    .first_fault = UINT64_MAX,
                    .report = report,
                    .error = error};
    if (!smallest_wave)
        return cf_fail(error, CF_NOWHERE, "one block's registers and local memory need more than 2 GiB");
    run.spares = cf_alloc(arena, run.workers, sizeof(void *), error);
    if (!run.spares) return false;
    const bool ran = run_waves(&run);
    for (resident *place = run.residents.items; run.places && place < run.residents.items + run.places; place++) {
        cf_cluster_free(place->cluster);
        cf_cluster_free(place->spare);
        if (place->journal.watched) grid->watcher->free_journal(place->journal.watched);
        cf_journal_free(&place->journal);
    }
    free(run.residents.items);
    for (size_t i = 0; i < run.workers; i++) cf_cluster_free(run.spares[i]);
    return ran;
}
