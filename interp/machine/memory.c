#include "interp/machine/memory.h"

#include <search.h>
#include <stdlib.h>

// Regions that overlap are equal. An empty one still has its address.
static int compare(const void *left, const void *right) {
    const cf_ptx_region *a = left, *b = right;
    if (a->address < b->address) return b->address - a->address < CF_MAX(a->size, 1U) ? 0 : -1;
    return a->address - b->address < CF_MAX(b->size, 1U) ? 0 : 1;
}

static void drop_contents(cf_allocation *allocation) {
    if (allocation->is_of_heap) free(allocation->region.data);
    free(allocation->written);
    allocation->region.data = allocation->written = NULL;
}

static void free_allocation(void *allocation) {
    if (allocation) drop_contents(allocation);
    free(allocation);
}

cf_allocation *cf_memory_find(const cf_memory *memory, uint64_t address, size_t size) {
    cf_allocation *const *found = tfind(&(cf_ptx_region){.address = address, .size = size}, &memory->tree, compare);
    return found ? *found : NULL;
}

bool cf_memory_map(cf_memory *memory, cf_ptx_region region, bool is_written, cf_error *error) {
    if (cf_memory_find(memory, region.address, region.size))
        return cf_fail(error, CF_NOWHERE, "the memory at %#" PRIx64 " overlaps memory that is mapped", region.address);
    const size_t name_size = region.name ? strlen(region.name) + 1 : 0;
    cf_allocation *allocation = calloc(1, sizeof *allocation + name_size);
    if (!allocation) return cf_fail(error, CF_NOWHERE, "out of memory");
    allocation->region = region;
    if (region.name) allocation->region.name = memcpy(allocation->name, region.name, name_size);
    if (!is_written) cf_mark_unwritten(allocation, 0, region.size);
    if (tsearch(allocation, &memory->tree, compare)) return true;
    free_allocation(allocation);
    return cf_fail(error, CF_NOWHERE, "out of memory");
}

bool cf_memory_unmap(cf_memory *memory, uint64_t address) {
    cf_allocation *allocation = cf_memory_find(memory, address, 1);
    if (!allocation || allocation->region.address != address) return false;
    tdelete(allocation, &memory->tree, compare);
    if (allocation->is_of_heap) memory->heap_bytes -= allocation->region.size;
    drop_contents(allocation);
    cf_allocation **place = &memory->freed[memory->frees++ % CF_REMEMBERED_FREES];
    free_allocation(*place);
    *place = allocation;
    return true;
}

void cf_memory_release(cf_memory *memory) {
    tdestroy(memory->tree, free_allocation);
    for (size_t i = 0; i < CF_REMEMBERED_FREES; i++) free_allocation(memory->freed[i]);
    *memory = (cf_memory){0};
}

// The heap lies above any host's addresses, with a gap after each allocation.
uint64_t cf_heap_allocate(cf_memory *memory, size_t size, size_t limit) {
    enum { GAP = 4096 };
    if (!size || size > limit || memory->heap_bytes > limit - size) return 0;
    const cf_ptx_region region = {"memory from malloc", CF_PTX_ADDRESS_LIMIT / 2 + memory->heap_reach, calloc(size, 1),
                                  size};
    if (!region.data || !cf_memory_map(memory, region, false, &(cf_error){0})) {
        free(region.data);
        return 0;
    }
    cf_memory_find(memory, region.address, size)->is_of_heap = true;
    memory->heap_bytes += size;
    memory->heap_reach += cf_round_up(size, GAP) + GAP;
    return region.address;
}

typedef struct {
    uint64_t address;
    const cf_ptx_region *nearest;
} search;

static void keep_nearer(const void *node, VISIT visit, void *context) {
    search *best = context;
    const cf_ptx_region *region = *(const cf_ptx_region *const *)node;
    if (!best->nearest || cf_distance_to(region, best->address) < cf_distance_to(best->nearest, best->address))
        best->nearest = region;
}

const cf_ptx_region *cf_memory_nearest(const cf_memory *memory, uint64_t address) {
    search best = {address};
    twalk_r(memory->tree, keep_nearer, &best);
    return best.nearest;
}

const cf_ptx_region *cf_memory_freed(const cf_memory *memory, uint64_t address) {
    for (size_t age = 1; age <= CF_MIN(memory->frees, (size_t)CF_REMEMBERED_FREES); age++) {
        const cf_ptx_region *region = &memory->freed[(memory->frees - age) % CF_REMEMBERED_FREES]->region;
        if (!cf_distance_to(region, address)) return region;
    }
    return NULL;
}

// The bits of a word of the bitmap, from `offset` up to `end`.
static uint64_t bits_from(size_t offset, size_t end) {
    const size_t count = CF_MIN(end - offset, 64 - offset % 64);
    return UINT64_MAX >> (64 - count) << offset % 64;
}

static size_t next_word(size_t offset) { return offset - offset % 64 + 64; }

size_t cf_bytes_alike(const cf_allocation *allocation, size_t offset, size_t size) {
    if (!allocation->written) return size;
    const uint64_t first = cf_is_written(allocation, offset) ? UINT64_MAX : 0;
    for (size_t at = offset; at < offset + size; at = next_word(at)) {
        const uint64_t others = (allocation->written[at / 64] ^ first) & bits_from(at, offset + size);
        if (others) return at - at % 64 + (size_t)__builtin_ctzll(others) - offset;
    }
    return size;
}

void cf_mark_written(cf_allocation *allocation, size_t offset, size_t size) {
    if (!allocation->written) return;
    if (size == allocation->region.size) allocation->unwritten_bytes = 0;
    for (size_t at = offset; allocation->unwritten_bytes && at < offset + size; at = next_word(at)) {
        const uint64_t added = bits_from(at, offset + size) & ~allocation->written[at / 64];
        allocation->written[at / 64] |= added;
        allocation->unwritten_bytes -= added == UINT64_MAX ? 64 : (size_t)__builtin_popcountll(added);
    }
    if (allocation->unwritten_bytes) return;
    free(allocation->written);
    allocation->written = NULL;
}

// A fresh bitmap is all zeros, and takes no memory until it is touched.
void cf_mark_unwritten(cf_allocation *allocation, size_t offset, size_t size) {
    const size_t end = offset + size, whole = allocation->region.size;
    if (!size) return;
    if (!allocation->written) {
        allocation->written = calloc(cf_ceil_div(whole, 64), sizeof *allocation->written);
        allocation->unwritten_bytes = whole;
        cf_mark_written(allocation, 0, offset);
        cf_mark_written(allocation, end, whole - end);
        return;
    }
    for (size_t at = offset; at < end; at = next_word(at)) {
        const uint64_t removed = bits_from(at, end) & allocation->written[at / 64];
        if (removed) allocation->written[at / 64] &= ~removed;
        allocation->unwritten_bytes += (size_t)__builtin_popcountll(removed);
    }
}
