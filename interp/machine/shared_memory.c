#include "interp/machine/machine.h"

#include <stdlib.h>

static void mark_valid(cf_chunk *chunks, size_t address, size_t size) {
    for (size_t done = 0; done < size; done += CF_CHUNK)
        chunks[(address + done) / CF_CHUNK].valid = (uint8_t)CF_MIN(size - done, (size_t)CF_CHUNK);
}

bool cf_shared_layout_make(const cf_kernel *kernel, size_t dynamic_bytes, cf_arena *arena, cf_shared_layout *out,
                           cf_error *error) {
    out->size = (uint32_t)cf_round_up(kernel->dynamic_shared_start + dynamic_bytes, CF_CHUNK);
    out->chunks = cf_alloc(arena, out->size / CF_CHUNK, sizeof *out->chunks, error);
    if (!out->chunks) return false;
    for (uint32_t i = 0; i < out->size / CF_CHUNK; i++) out->chunks[i] = (cf_chunk){i, __builtin_ctz(CF_CHUNK)};
    for (size_t i = 0; i < kernel->shared_count; i++)
        mark_valid(out->chunks, kernel->shared[i].address, kernel->shared[i].size);
    if (kernel->has_reserved_shared) mark_valid(out->chunks, CF_RESERVED_SHARED, CF_SHARED_START - CF_RESERVED_SHARED);
    mark_valid(out->chunks, kernel->dynamic_shared_start, dynamic_bytes);
    return true;
}

void cf_shared_reset(cf_shared_memory *memory, const cf_shared_layout *layout, uint8_t filling) {
    memory->cell_count = layout->size / CF_CHUNK;
    memory->has_read_unwritten = false;
    memset(memory->bytes, filling, layout->size);
    memcpy(memory->chunks, layout->chunks, memory->cell_count * sizeof *memory->chunks);
    memset(memory->cells, 0, memory->cell_count * sizeof *memory->cells);
}

void cf_join_clocks(const cf_thread_block *block, uint32_t *into, const uint32_t *from) {
    for (size_t i = 0, agents = block->grid->agents; i < agents; i++) into[i] = CF_MAX(into[i], from[i]);
}

void cf_release(cf_warp *warp, uint32_t *into) {
    warp->known[warp->number] = (uint32_t)warp->block->now;
    cf_join_clocks(warp->block, into, warp->known);
}

void cf_commit_group(cf_warp *warp, cf_agent_kind kind) {
    cf_commits *commits = &warp->commits[kind];
    commits->times[commits->count++ % CF_GROUP_HISTORY] = (uint32_t)warp->block->now;
}

void cf_wait_for_groups(cf_warp *warp, cf_agent_kind kind, uint64_t pending) {
    const cf_commits *commits = &warp->commits[kind];
    if (commits->count <= pending) return;
    const uint64_t latest_done = commits->count - 1 - CF_MIN(pending, CF_GROUP_HISTORY - 1U);
    uint32_t *known = &warp->known[cf_agent(warp, kind)];
    *known = CF_MAX(*known, commits->times[latest_done % CF_GROUP_HISTORY]);
}

cf_accessor cf_accessor_of(cf_warp *warp, const cf_statement *statement, uint32_t agent) {
    cf_thread_block *block = warp->block;
    const size_t number = (size_t)(statement - block->grid->kernel->code);
    const uint32_t named = (uint32_t)CF_MIN(number, (size_t)CF_UNKNOWN_STATEMENT) << CF_STATEMENT_SHIFT;
    return (cf_accessor){warp,
                         statement,
                         &block->shared,
                         warp->known,
                         block->grid->shared.size,
                         warp->number,
                         {(uint32_t)block->now, agent | named},
                         warp->number % CF_READERS};
}

static bool split(cf_shared_memory *memory, cf_chunk *chunk, unsigned shift) {
    const size_t count = CF_CHUNK >> shift;
    if (memory->cell_count + count > memory->cell_capacity) {
        cf_cell *cells = realloc(memory->cells, 2 * memory->cell_capacity * sizeof *cells);
        if (!cells) return false;
        memory->cells = cells;
        memory->cell_capacity *= 2;
    }
    for (size_t i = 0; i < count; i++)
        memory->cells[memory->cell_count + i] = memory->cells[chunk->first_cell + (i >> (chunk->shift - shift))];
    *chunk = (cf_chunk){(uint32_t)memory->cell_count, (uint8_t)shift, chunk->valid};
    memory->cell_count += count;
    return true;
}

// The first of the access's cells, and their number.
static cf_cell *cells_of(const cf_accessor *by, uint32_t lane, uint32_t address, uint32_t size, size_t *out_count) {
    const cf_grid *grid = by->warp->block->grid;
    cf_chunk *chunk = address < by->size ? &by->memory->chunks[address / CF_CHUNK] : NULL;
    if (address % size) {
        cf_fault(by->warp, by->statement, lane, CF_PTX_MISALIGNED,
                 "%" PRIu32 " bytes at the shared address %#" PRIx32 " are misaligned", size, address);
    } else if (!chunk || address % CF_CHUNK + size > chunk->valid) {
        cf_fault(by->warp, by->statement, lane, CF_PTX_OUT_OF_BOUNDS,
                 "%" PRIu32 " bytes at the shared address %#" PRIx32 " are outside every shared variable, and outside "
                 "the %zu dynamic bytes at %#" PRIx32,
                 size, address, grid->launch->shared, grid->kernel->dynamic_shared_start);
    } else if (size < 1U << chunk->shift && !split(by->memory, chunk, (unsigned)__builtin_ctz(size))) {
        cf_out_of_memory(by->warp->block);
    } else {
        *out_count = size >> chunk->shift;
        return &by->memory->cells[chunk->first_cell + (address % CF_CHUNK >> chunk->shift)];
    }
    return NULL;
}

static bool conflicts(const cf_accessor *by, uint32_t lane, cf_stamp earlier) {
    const uint32_t thread = earlier.who & CF_THREAD_MASK;
    const bool is_own =
        thread == (by->self | lane << CF_LANE_SHIFT) || thread == (by->self | CF_WHOLE_WARP << CF_LANE_SHIFT);
    return by->memory->is_checked && !cf_is_before(by, earlier) && !is_own &&
           !(earlier.who & by->stamp.who & CF_STRONG);
}

static bool report(const cf_accessor *by, uint32_t lane, uint32_t address, const char *now, const char *before,
                   cf_stamp earlier) {
    const cf_grid *grid = by->warp->block->grid;
    const uint32_t agent = earlier.who & CF_AGENT_MASK, number = earlier.who >> CF_STATEMENT_SHIFT;
    const uint32_t kind = agent / grid->warps, other_lane = (earlier.who & CF_THREAD_MASK) >> CF_LANE_SHIFT;
    const cf_text statement = number == CF_UNKNOWN_STATEMENT
                                  ? cf_format("an earlier instruction")
                                  : cf_statement_name(grid->kernel, &grid->kernel->code[number]);
    cf_text other = cf_thread_name(grid, agent % grid->warps * CF_LANES + other_lane);
    if (other_lane == CF_WHOLE_WARP) other = cf_format("warp %" PRIu32, agent % grid->warps);
    if (kind == CF_WGMMA_AGENT) other = cf_format("warpgroup %" PRIu32, agent % grid->warps);
    if (kind >= CF_AGENT_KINDS) other = cf_format("a copy that an mbarrier tracks");
    if (kind == CF_WARP_AGENT)
        return cf_fault(by->warp, by->statement, lane, CF_PTX_RACE,
                        "a race on shared memory: the address %#" PRIx32 " is %s, and %s %s it in %s, with no barrier "
                        "between the two",
                        address, now, other.text, before, statement.text);
    return cf_fault(by->warp, by->statement, lane, CF_PTX_MISSING_WAIT,
                    "a missing wait: the shared address %#" PRIx32 " is %s, and %s %s it asynchronously in %s; this "
                    "thread has not waited for that, nor passed a barrier with one that has",
                    address, now, other.text, before, statement.text);
}

static bool note_unwritten(const cf_accessor *by, uint32_t lane, uint32_t address) {
    cf_shared_memory *memory = by->memory;
    if (!memory->is_checked || (memory->forgives_unwritten && memory->has_read_unwritten)) return true;
    cf_fault(by->warp, by->statement, lane, CF_PTX_UNWRITTEN_SHARED,
             "the shared address %#" PRIx32 " is read, but is unwritten", address);
    memory->unwritten = by->warp->block->error;
    memory->has_read_unwritten = true;
    return memory->forgives_unwritten;
}

const uint8_t *cf_read_shared_slowly(const cf_accessor *by, uint32_t lane, uint32_t address, uint32_t size) {
    size_t count;
    cf_cell *cells = cells_of(by, lane, address, size, &count);
    for (size_t i = 0; cells && i < count; i++) {
        const uint32_t at = address + (uint32_t)(i * size / count);
        if (!cells[i].write.time && !note_unwritten(by, lane, at)) return NULL;
        if (conflicts(by, lane, cells[i].write) && !report(by, lane, at, "read", "wrote", cells[i].write)) return NULL;
        cells[i].reads[by->reader] = cf_stamp_of(by, lane);
    }
    return cells ? by->memory->bytes + address : NULL;
}

bool cf_write_shared_slowly(const cf_accessor *by, uint32_t lane, uint32_t address, uint32_t size, const void *from) {
    size_t count;
    cf_cell *cells = cells_of(by, lane, address, size, &count);
    for (size_t i = 0; cells && i < count; i++) {
        const uint32_t width = size / (uint32_t)count, at = address + (uint32_t)i * width;
        cf_cell *cell = &cells[i];
        const bool clashes = conflicts(by, lane, cell->write);
        // A write of what is there already changes nothing that any thread can see.
        const bool changes =
            !cell->write.time || memcmp(by->memory->bytes + at, (const uint8_t *)from + i * width, width) != 0;
        if (changes && clashes) return report(by, lane, at, "written", "wrote", cell->write);
        for (size_t reader = 0; changes && reader < CF_READERS; reader++)
            if (conflicts(by, lane, cell->reads[reader]))
                return report(by, lane, at, "written", "read", cell->reads[reader]);
        const bool is_shared = clashes || (!changes && !cf_is_before(by, cell->write));
        cell->write = cf_stamp_of(by, is_shared ? CF_WHOLE_WARP : lane);
    }
    if (cells) memcpy(by->memory->bytes + address, from, size);
    return cells;
}
