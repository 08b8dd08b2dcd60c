// Running one thread block: its memory, and its warps in turn.
#include "interp/machine/machine.h"
#include "interp/ptx/special.h"
#include "interp/tensors/random.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
    SLICE = 4096,           // Instructions in a warp's turn.
    ROUNDS_PER_DIGEST = 64, // Of polling.
    DIGESTS_BEFORE_YIELDING = 64,
};

static size_t clock_count(const cf_grid *grid) { return grid->kernel->has_mbarriers ? CF_CLOCKS : CF_ARRIVAL_CLOCKS; }
static size_t register_bytes(const cf_grid *grid) { return grid->kernel->row_count * sizeof(uint32_t[CF_LANES]); }
static size_t chunk_count(const cf_grid *grid) { return grid->shared.size / CF_CHUNK; }

// A chunk of shared memory is typically split into four cells.
size_t cf_block_bytes(const cf_grid *grid) {
    return grid->warps * register_bytes(grid) + (size_t)grid->threads * grid->local_bytes +
           chunk_count(grid) * (CF_CHUNK + 5 * sizeof(cf_cell)) + sizeof(cf_thread_block);
}

static bool allocate(cf_thread_block *block, cf_error *error) {
    const cf_grid *grid = block->grid;
    cf_arena *arena = &block->arena;
    cf_shared_memory *shared = &block->shared;
    block->warps = cf_alloc(arena, grid->warps, sizeof *block->warps, error);
    block->clocks = cf_alloc(arena, (clock_count(grid) + grid->warps) * grid->agents, sizeof *block->clocks, error);
    block->local = cf_alloc(arena, grid->threads, grid->local_bytes, error);
    shared->bytes = cf_alloc_buffer(arena, grid->shared.size, CF_NOWHERE, error);
    shared->chunks = cf_alloc(arena, chunk_count(grid), sizeof *shared->chunks, error);
    shared->cell_capacity = chunk_count(grid);
    shared->cells = malloc(shared->cell_capacity * sizeof *shared->cells);
    shared->is_checked = grid->launch->ignored != CF_PTX_HAZARDS;
    block->scratch = aligned_alloc(64, CF_SCRATCH_BYTES);
    if (!block->warps || !block->clocks || !block->local || !shared->bytes || !shared->chunks) return false;
    if (!shared->cells || !block->scratch) return cf_fail(error, CF_NOWHERE, "out of memory");
    for (cf_warp *warp = block->warps; warp < block->warps + grid->warps; warp++) {
        warp->rows = cf_alloc_buffer(arena, register_bytes(grid), CF_NOWHERE, error);
        warp->in_flight = cf_alloc(arena, grid->kernel->row_count, sizeof *warp->in_flight, error);
        if (!warp->rows || !warp->in_flight) return false;
    }
    return true;
}

cf_thread_block *cf_block_make(const cf_grid *grid, cf_error *error) {
    cf_thread_block *block = calloc(1, sizeof *block);
    if (!block) cf_error_set(error, CF_NOWHERE, "out of memory");
    if (block) block->grid = grid;
    if (!block || allocate(block, error)) return block;
    cf_block_free(block);
    return NULL;
}

void cf_block_free(cf_thread_block *block) {
    if (!block) return;
    free(block->shared.cells);
    free(block->scratch);
    cf_arena_release(&block->arena);
    free(block);
}

static void fill_rows(cf_warp *warp) {
    const cf_grid *grid = warp->block->grid;
    cf_thread_place place = {grid->kernel, grid->launch->grid, grid->launch->block, grid->launch->shared};
    memcpy(place.block, warp->block->coordinates, sizeof place.block);
    memset(warp->rows, 0, register_bytes(grid));
    for (uint32_t number = 0; number < grid->kernel->row_count; number++) {
        const cf_register_row *row = &grid->kernel->rows[number];
        if (row->kind != CF_CONSTANT_ROW && row->kind != CF_SPECIAL_ROW) continue;
        for (uint32_t lane = 0; lane < CF_LANES; lane++) {
            place.thread = warp->number * CF_LANES + lane;
            const uint64_t value = row->kind == CF_SPECIAL_ROW ? cf_special_value(row->value, &place) : row->value;
            cf_store(row->bits / 8, warp->rows[number], lane, value);
        }
    }
}

static void reset(cf_thread_block *block, uint8_t filling) {
    const cf_grid *grid = block->grid;
    const uint32_t frame_bytes = grid->kernel->routines->frame_bytes;
    block->now = block->turns = block->changes = block->next_warp = block->mbarrier_count = 0;
    block->has_turn = false;
    block->last_region = grid->regions;
    memset(block->barriers, 0, sizeof block->barriers);
    memset(block->clocks, 0, (clock_count(grid) + grid->warps) * grid->agents * sizeof *block->clocks);
    cf_shared_reset(&block->shared, &grid->shared, filling);
    for (size_t thread = 0; frame_bytes && thread < grid->threads; thread++)
        memset(block->local + thread * grid->local_bytes, 0, frame_bytes);
    for (uint32_t number = 0; number < grid->warps; number++) {
        cf_warp *warp = &block->warps[number];
        const uint32_t lanes = CF_MIN(grid->threads - number * CF_LANES, (uint32_t)CF_LANES);
        *warp = (cf_warp){block,           warp->rows, cf_clock(block, clock_count(grid) + number),
                          warp->in_flight, number,     (uint32_t)(((uint64_t)1 << lanes) - 1)};
        for (size_t lane = 0; lane < CF_LANES; lane++) warp->stack_top[lane] = frame_bytes;
        if (grid->kernel->has_wgmma) memset(warp->in_flight, 0, grid->kernel->row_count * sizeof *warp->in_flight);
        fill_rows(warp);
    }
}

bool cf_take_turn(cf_warp *warp) {
    if (warp->block->has_turn) return true;
    warp->block->stop = CF_WANTS_TURN;
    warp->block->now--; // The instruction comes again.
    return false;
}

uint32_t cf_lane_order(cf_warp *warp) {
    const uint64_t seed = warp->block->grid->launch->seed;
    return seed ? (uint32_t)(cf_random_word(seed, warp->block->number, warp->block->turns++) % CF_LANES) : 0;
}

static bool can_run(const cf_warp *warp) { return !warp->is_blocked && warp->live & ~warp->waiting; }

// Gives each warp a turn. Under a seed, it is a random warp's first, and of a random length.
static bool run_round(cf_thread_block *block, bool *out_polled) {
    const cf_grid *grid = block->grid;
    const uint64_t seed = grid->launch->seed;
    if (seed) block->next_warp = (uint32_t)(cf_random_word(seed, block->number, block->turns++) % grid->warps);
    for (size_t i = 0; i < grid->warps; i++, block->next_warp = (block->next_warp + 1) % grid->warps) {
        cf_warp *warp = &block->warps[block->next_warp];
        if (!can_run(warp)) continue;
        const uint64_t slice = seed ? 1 + cf_random_word(seed, block->number, block->turns++) % SLICE : SLICE;
        if (!cf_run_warp(warp, block->now + slice)) return false;
        if (warp->is_blocked) cf_complete_barriers(block);
        *out_polled |= warp->has_polled;
        if (block->now <= grid->budget || !warp->live) continue;
        const uint32_t lane = (uint32_t)__builtin_ctz(warp->live);
        return cf_fault(warp, &grid->kernel->code[warp->next[lane]], lane, CF_PTX_OVER_BUDGET,
                        "the block has run %" PRIu64
                        " instructions, which is its budget; raise that if it is not endless",
                        grid->budget);
    }
    return true;
}

static uint64_t digest_state(const cf_thread_block *block) {
    const cf_grid *grid = block->grid;
    uint64_t digest = XXH3_64bits(block->shared.bytes, grid->shared.size);
    for (const cf_warp *warp = block->warps; warp < block->warps + grid->warps; warp++) {
        digest = XXH3_64bits_withSeed(warp->rows, register_bytes(grid), digest);
        digest = XXH3_64bits_withSeed(warp->next, sizeof warp->next, digest);
        CF_EACH_LANE(lane, warp->live) {
            const uint8_t *stack = block->local + (size_t)(warp->number * CF_LANES + lane) * grid->local_bytes;
            digest = XXH3_64bits_withSeed(stack, warp->stack_top[lane], digest);
        }
    }
    return digest;
}

// Brent's search for a cycle, among the states of a block that polls and changes nothing in global memory.
typedef struct {
    uint64_t changes, rounds, digests, kept;
} idleness;

static bool keeps_running(cf_thread_block *block, idleness *idle) {
    if (block->changes != idle->changes) *idle = (idleness){block->changes};
    if (++idle->rounds % ROUNDS_PER_DIGEST) return true;
    const uint64_t digest = digest_state(block);
    if (idle->digests++ && digest == idle->kept) {
        block->stop = CF_IS_SPINNING;
        if (!block->has_turn) cf_report_deadlock(block);
        return false;
    }
    if (!(idle->digests & (idle->digests - 1))) idle->kept = digest;
    block->stop = CF_IS_POLLING;
    return !block->has_turn || idle->digests < DIGESTS_BEFORE_YIELDING;
}

void cf_block_resume(cf_thread_block *block, const uint64_t *first_fault, uint64_t rank) {
    enum { LOG_LINES = 4096 };
    idleness idle = {block->changes};
    for (bool polled = false; run_round(block, &polled); polled = false) {
        bool is_live = false, is_runnable = false;
        for (const cf_warp *warp = block->warps; warp < block->warps + block->grid->warps; warp++) {
            is_live |= warp->live != 0;
            is_runnable |= can_run(warp);
        }
        if (!is_live)
            block->stop = CF_ENDED;
        else if (!is_runnable)
            cf_report_deadlock(block);
        else if (__atomic_load_n(first_fault, __ATOMIC_RELAXED) < rank)
            block->stop = CF_CANCELLED;
        else if (block->log->count > LOG_LINES)
            block->stop = CF_LOG_IS_FULL;
        else if (!polled || keeps_running(block, &idle))
            continue;
        return;
    }
}

// The results must not depend on unwritten memory. As floats of any width, these fillings are NaN, large and positive,
// and large and negative, so that neither a minimum nor a maximum hides them all.
static bool ignores_unwritten(cf_thread_block *block, const uint64_t *first_fault, uint64_t rank) {
    static const uint8_t fillings[] = {0xff, 0x7b, 0xfb};
    const uint64_t digest = cf_log_digest(block->log);
    for (size_t i = 0; i < CF_COUNT(fillings) && block->stop == CF_ENDED; i++) {
        cf_log_clear(block->log);
        reset(block, fillings[i]);
        cf_block_resume(block, first_fault, rank);
        if (cf_log_digest(block->log) != digest) return false;
    }
    return block->stop == CF_ENDED;
}

void cf_block_start(cf_thread_block *block, uint64_t number, cf_write_log *log, const uint64_t *first_fault,
                    uint64_t rank) {
    block->number = number;
    block->log = log;
    for (size_t axis = 0; axis < 3; number /= block->grid->launch->grid[axis++])
        block->coordinates[axis] = (uint32_t)(number % block->grid->launch->grid[axis]);
    reset(block, 0);
    block->shared.forgives_unwritten = true;
    cf_block_resume(block, first_fault, rank);
    // A read that comes too early is also one of unwritten memory, and the race is the better account of it.
    const bool is_told =
        block->stop == CF_FAULTED && (block->fault == CF_PTX_RACE || block->fault == CF_PTX_MISSING_WAIT);
    if (block->shared.has_read_unwritten && !is_told) {
        const cf_error unwritten = block->shared.unwritten;
        if (!ignores_unwritten(block, first_fault, rank)) {
            block->stop = CF_FAULTED;
            block->fault = CF_PTX_UNWRITTEN_SHARED;
            block->error = unwritten;
            cf_error_hint(&block->error, "that is the block's first such read, and its results may depend on one");
        }
    }
    block->shared.forgives_unwritten = false;
}
