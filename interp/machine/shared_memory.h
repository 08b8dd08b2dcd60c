// A block's shared memory, with a record of who last wrote and read each byte.
//
// An agent is a warp, one kind of a warp's asynchronous work, or the copies that one mbarrier tracks. Each warp keeps a
// vector clock over the agents. Two accesses conflict if one writes, and the later one's clock does not cover the
// earlier. Asynchronous work is done at once, in its agent's name, and a wait only advances the clock.
#pragma once

#include "interp/ptx/kernel.h"

typedef enum { CF_WARP_AGENT, CF_COPY_AGENT, CF_WGMMA_AGENT, CF_BULK_AGENT, CF_AGENT_KINDS } cf_agent_kind;

// More mbarriers than this share agents, and more warps than CF_READERS a reader's place. Either can only hide a race.
enum { CF_MBARRIER_AGENTS = 64, CF_READERS = 7, CF_CHUNK = 16 };

// `who` has the agent in its low byte, then the lane, whether the access is atomic or volatile, and the statement.
typedef struct {
    uint32_t time, who;
} cf_stamp;
enum {
    CF_AGENT_MASK = 0xff,
    CF_LANE_SHIFT = 8,
    CF_WHOLE_WARP = 32, // As a lane.
    CF_THREAD_MASK = 0x3fff,
    CF_STRONG = 1 << 14,
    CF_STATEMENT_SHIFT = 15,
    CF_UNKNOWN_STATEMENT = (1 << 17) - 1,
};

typedef struct {
    cf_stamp write, reads[CF_READERS];
} cf_cell;

// A chunk starts with one cell, and is split when a narrower access comes.
typedef struct {
    uint32_t first_cell;
    uint8_t shift; // A cell covers 2^shift bytes.
    uint8_t valid; // Bytes, from its start, that belong to a variable.
} cf_chunk;

typedef struct {
    cf_chunk *chunks; // As they start.
    uint32_t size;    // Up to the last valid address.
} cf_shared_layout;

typedef struct {
    uint8_t *bytes;
    cf_chunk *chunks;
    cf_cell *cells;
    size_t cell_count, cell_capacity;
    bool is_checked;
    // A correct kernel may load unwritten memory and mask the values away. So the first such read is only noted, for as
    // long as the block can be run again on other contents.
    bool forgives_unwritten, has_read_unwritten;
    cf_error unwritten;
} cf_shared_memory;

bool cf_shared_layout_make(const cf_kernel *kernel, size_t dynamic_bytes, cf_arena *arena, cf_shared_layout *out,
                           cf_error *error);
void cf_shared_reset(cf_shared_memory *memory, const cf_shared_layout *layout, uint8_t filling);

// TMA and wgmma move each chunk within its `width` bytes, by the number of its 128-byte line.
static inline uint32_t cf_swizzled(uint32_t address, uint32_t width) {
    return address ^ (address >> 7 & (width / CF_CHUNK - 1)) * CF_CHUNK;
}

// One statement's accesses.
typedef struct {
    cf_warp *warp;
    const cf_statement *statement;
    cf_shared_memory *memory;
    const uint32_t *known;
    uint32_t size;   // Of the memory.
    uint32_t self;   // The `who` that they are checked as, without a lane.
    cf_stamp stamp;  // What they leave, without a lane.
    uint32_t reader; // The place of their reads.
    bool is_of_whole_warp;
} cf_accessor;

// They are recorded as `agent`'s.
cf_accessor cf_accessor_of(cf_warp *warp, const cf_statement *statement, uint32_t agent);

// `size` is a power of two up to CF_CHUNK. Both check everything, and return NULL or false with the block stopped.
const uint8_t *cf_read_shared_slowly(const cf_accessor *by, uint32_t lane, uint32_t address, uint32_t size);
bool cf_write_shared_slowly(const cf_accessor *by, uint32_t lane, uint32_t address, uint32_t size, const void *from);

static inline bool cf_is_before(const cf_accessor *by, cf_stamp stamp) {
    return stamp.time <= by->known[stamp.who & CF_AGENT_MASK];
}
static inline cf_stamp cf_stamp_of(const cf_accessor *by, uint32_t lane) {
    return (cf_stamp){by->stamp.time, by->stamp.who | (by->is_of_whole_warp ? CF_WHOLE_WARP : lane) << CF_LANE_SHIFT};
}

// The one cell that an access covers, if it is aligned and inside; else NULL.
static inline cf_cell *cf_only_cell(const cf_accessor *by, uint32_t address, uint32_t size) {
    if (address >= by->size || address % size) return NULL;
    const cf_chunk chunk = by->memory->chunks[address / CF_CHUNK];
    if (1U << chunk.shift != size || address % CF_CHUNK + size > chunk.valid) return NULL;
    return &by->memory->cells[chunk.first_cell + (address % CF_CHUNK >> chunk.shift)];
}

CF_INLINE const uint8_t *cf_read_shared(const cf_accessor *by, uint32_t lane, uint32_t address, uint32_t size) {
    cf_cell *cell = cf_only_cell(by, address, size);
    if (!cell || !cell->write.time || !cf_is_before(by, cell->write))
        return cf_read_shared_slowly(by, lane, address, size);
    cell->reads[by->reader] = cf_stamp_of(by, lane);
    return by->memory->bytes + address;
}

CF_INLINE bool cf_write_shared(const cf_accessor *by, uint32_t lane, uint32_t address, uint32_t size,
                               const void *from) {
    cf_cell *cell = cf_only_cell(by, address, size);
    bool is_ordered = cell && cf_is_before(by, cell->write);
    for (size_t i = 0; cell && i < CF_READERS; i++) is_ordered &= cf_is_before(by, cell->reads[i]);
    if (!is_ordered) return cf_write_shared_slowly(by, lane, address, size, from);
    cell->write = cf_stamp_of(by, lane);
    memcpy(by->memory->bytes + address, from, size);
    return true;
}
