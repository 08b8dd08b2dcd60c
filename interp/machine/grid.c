// Running a grid. Blocks run side by side until they end or must see each other. Then they take turns, in order.
#include "interp/machine/grid.h"

#include "interp/tensors/random.h"

#include <stdlib.h>

enum {
    // How many blocks start together is part of the schedule, so it depends on the kernel alone.
    WAVE_BYTES = 48 << 20,
    SMALLEST_WAVE = 16,
    LARGEST_WAVE = 256,
    // Blocks that wait for later ones stay, up to what an H100 holds at once: 32 on each of 132 multiprocessors.
    MOST_RESIDENT = 132 * 32,
};
#define MOST_RESIDENT_BYTES ((size_t)2 << 30)

typedef struct {
    uint64_t number;
    cf_thread_block *block; // NULL before it starts, and once it has ended.
    cf_write_log log;
    bool has_ended;
    uint64_t instructions;
    uint64_t changes_seen; // By a block that spins.
} resident;

typedef struct {
    const cf_grid *grid;
    resident *residents;
    size_t count, capacity, wave;
    cf_thread_block **spares; // One for each worker.
    size_t workers;
    uint64_t total, started, ended;
    uint64_t first_fault; // A place among the residents.
    uint64_t changes, idle_instructions;
    cf_ptx_report *report;
    cf_error *error;
} schedule;

static void retire(schedule *run, resident *place, size_t worker) {
    place->has_ended = true;
    place->instructions = place->block->now;
    cf_block_free(run->spares[worker]);
    run->spares[worker] = place->block;
    place->block = NULL;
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
        resident *place = &run->residents[rank];
        if (!place->block) {
            place->block = run->spares[worker] ? run->spares[worker] : cf_block_make(run->grid, &(cf_error){0});
            run->spares[worker] = NULL;
            if (place->block) cf_block_start(place->block, place->number, &place->log, &run->first_fault, rank);
        } else if (place->block->stop == CF_LOG_IS_FULL) {
            place->block->log = &place->log;
            cf_block_resume(place->block, &run->first_fault, rank);
        }
        if (!place->block || place->block->stop == CF_FAULTED)
            note_fault(run, rank);
        else if (place->block->stop == CF_ENDED)
            retire(run, place, worker);
    }
}

static void give_turn(resident *place) {
    place->block->has_turn = true;
    place->block->log = &place->log;
    cf_block_resume(place->block, &(uint64_t){UINT64_MAX}, 0);
}

static bool is_stuck(const schedule *run, const resident *place) {
    return place->block && place->block->stop == CF_IS_SPINNING && place->changes_seen == run->changes;
}

static bool fail_with(schedule *run, const cf_thread_block *block) {
    run->report->fault = block->fault;
    *run->error = block->error;
    return false;
}

static bool settle(schedule *run, resident *place) {
    FILE *output = run->grid->launch->output;
    cf_thread_block *block = place->block;
    if (!block && !place->has_ended) return cf_fail(run->error, CF_NOWHERE, "out of memory");
    run->changes += place->log.count;
    cf_log_apply(&place->log, output);
    if (block && block->stop != CF_FAULTED && block->stop != CF_LOG_IS_FULL && !is_stuck(run, place)) {
        const uint64_t changes = block->changes, before = block->now;
        give_turn(place);
        cf_log_apply(&place->log, output);
        run->changes += block->changes - changes;
        run->idle_instructions = block->changes == changes ? run->idle_instructions + block->now - before : 0;
        place->changes_seen = run->changes;
        if (block->stop == CF_IS_POLLING && run->idle_instructions > run->grid->budget) cf_report_deadlock(block);
        if (block->stop == CF_ENDED) retire(run, place, 0);
    }
    return !place->block || place->block->stop != CF_FAULTED || fail_with(run, place->block);
}

// Keeps the order of those that stay. The places of the others keep their logs' memory.
static void remove_ended(schedule *run) {
    size_t kept = 0;
    for (size_t i = 0; i < run->count; i++) {
        const resident place = run->residents[i];
        run->report->instructions += place.instructions;
        run->ended += place.has_ended;
        if (place.has_ended) {
            run->idle_instructions = 0;
            continue;
        }
        run->residents[i] = run->residents[kept];
        run->residents[kept++] = place;
    }
    run->count = kept;
}

// Returns whether any block can run.
static bool admit(schedule *run) {
    size_t waiting = 0, stuck = 0;
    for (size_t i = 0; i < run->count; i++) {
        waiting += run->residents[i].block->has_turn;
        stuck += is_stuck(run, &run->residents[i]);
    }
    const size_t first = run->count, wanted = CF_MIN(waiting + run->wave, run->capacity);
    const uint64_t seed = run->grid->launch->seed;
    for (; run->count < wanted && run->started < run->total; run->count++, run->started++) {
        resident *added = &run->residents[run->count];
        const size_t other =
            seed ? first + cf_random_word(~seed, run->started, 0) % (run->count - first + 1) : run->count;
        *added = (resident){run->residents[other].number, .log = added->log};
        run->residents[other].number = run->started;
    }
    return stuck < run->count;
}

static bool run_waves(schedule *run) {
    const cf_progress *progress = run->grid->launch->progress;
    while (run->ended < run->total) {
        if (!admit(run)) {
            cf_report_deadlock(run->residents->block);
            return fail_with(run, run->residents->block);
        }
        cf_parallel_for(run->count, 1, run_side_by_side, run, NULL);
        for (size_t i = 0; i < run->count; i++)
            if (!settle(run, &run->residents[i])) return false;
        remove_ended(run);
        if (progress) progress->report(progress->context, (double)run->ended / (double)run->total);
    }
    return true;
}

bool cf_run_grid(const cf_grid *grid, cf_arena *arena, cf_ptx_report *report, cf_error *error) {
    const uint32_t *extents = grid->launch->grid;
    const size_t block_bytes = cf_block_bytes(grid);
    schedule run = {grid,
                    .workers = cf_worker_count(),
                    .total = (uint64_t)extents[0] * extents[1] * extents[2],
                    .first_fault = UINT64_MAX,
                    .report = report,
                    .error = error};
    const size_t affordable = CF_MIN(MOST_RESIDENT_BYTES / block_bytes, (size_t)MOST_RESIDENT);
    if (!affordable) return cf_fail(error, CF_NOWHERE, "one block's registers and local memory need more than 2 GiB");
    run.capacity = CF_MIN(affordable, run.total);
    run.wave = CF_MAX(CF_MIN(WAVE_BYTES / block_bytes, (size_t)LARGEST_WAVE), (size_t)SMALLEST_WAVE);
    run.residents = cf_alloc(arena, run.capacity, sizeof *run.residents, error);
    run.spares = cf_alloc(arena, run.workers, sizeof(void *), error);
    if (!run.residents || !run.spares) return false;
    const bool ran = run_waves(&run);
    for (size_t i = 0; i < run.capacity; i++) {
        cf_block_free(run.residents[i].block);
        cf_log_free(&run.residents[i].log);
    }
    for (size_t i = 0; i < run.workers; i++) cf_block_free(run.spares[i]);
    return ran;
}
