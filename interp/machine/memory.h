// A device's global memory: the caller's bytes, at the addresses where kernels see them.
#pragma once

#include "interp/ptx/ptx.h"

typedef struct {
    cf_ptx_region region; // First, so that a region leads to its allocation.
    uint64_t *written;    // A bit for each byte. NULL if all have been written.
    size_t unwritten_bytes;
    bool is_of_heap; // A kernel allocated it, so the memory owns its bytes.
    char name[];
} cf_allocation;

// So many freed allocations are remembered, to name a later use of one.
enum { CF_REMEMBERED_FREES = 256 };

// A zeroed one is empty.
typedef struct {
    void *tree; // Of allocations, by address.
    cf_allocation *freed[CF_REMEMBERED_FREES];
    size_t frees;
    size_t heap_bytes;   // In use.
    uint64_t heap_reach; // No address of the heap is used twice.
} cf_memory;

bool cf_memory_map(cf_memory *memory, cf_ptx_region region, bool is_written, cf_error *error);
bool cf_memory_unmap(cf_memory *memory, uint64_t address);
void cf_memory_release(cf_memory *memory);
// For a kernel's malloc. 0 if the heap would grow past the limit.
uint64_t cf_heap_allocate(cf_memory *memory, size_t size, size_t limit);

// NULL if no allocation has any of the bytes.
cf_allocation *cf_memory_find(const cf_memory *memory, uint64_t address, size_t size);
// For messages. These look at every allocation, and may give NULL.
const cf_ptx_region *cf_memory_nearest(const cf_memory *memory, uint64_t address);
const cf_ptx_region *cf_memory_freed(const cf_memory *memory, uint64_t address);

// 0 if the region has the address.
static inline uint64_t cf_distance_to(const cf_ptx_region *region, uint64_t address) {
    if (address < region->address) return region->address - address;
    return address - region->address < region->size ? 0 : address - region->address - region->size + 1;
}

static inline bool cf_is_written(const cf_allocation *allocation, size_t offset) {
    return !allocation->written || allocation->written[offset / 64] >> offset % 64 & 1;
}
// How many of the bytes, from the first on, are written if that is, or unwritten if it is not.
size_t cf_bytes_alike(const cf_allocation *allocation, size_t offset, size_t size);
void cf_mark_written(cf_allocation *allocation, size_t offset, size_t size);
// Without memory to say so, the bytes stay written.
void cf_mark_unwritten(cf_allocation *allocation, size_t offset, size_t size);
