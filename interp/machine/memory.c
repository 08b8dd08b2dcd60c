#include "interp/machine/memory.h"

#include <search.h>
#include <stdlib.h>

// Regions that overlap are equal. An empty one still has its address.
static int compare(const void *left, const void *right) {
    const cf_ptx_region *a = left, *b = right;
    if (a->address < b->address) return b->address - a->address < CF_MAX(a->size, 1U) ? 0 : -1;
    return a->address - b->address < CF_MAX(b->size, 1U) ? 0 : 1;
}

static void free_allocation(void *allocation) {
    if (allocation) free(((cf_allocation *)allocation)->unwritten);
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
    if (!is_written) cf_mark_bytes(allocation, 0, region.size, false);
    if (tsearch(allocation, &memory->tree, compare)) return true;
    free_allocation(allocation);
    return cf_fail(error, CF_NOWHERE, "out of memory");
}

bool cf_memory_unmap(cf_memory *memory, uint64_t address) {
    cf_allocation *allocation = cf_memory_find(memory, address, 1);
    if (!allocation || allocation->region.address != address) return false;
    tdelete(allocation, &memory->tree, compare);
    cf_mark_bytes(allocation, 0, allocation->region.size, true);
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

void cf_mark_bytes(cf_allocation *allocation, size_t offset, size_t size, bool is_written) {
    if (is_written && size == allocation->region.size) {
        free(allocation->unwritten);
        allocation->unwritten = NULL;
    }
}
