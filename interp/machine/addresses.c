#include "interp/machine/addresses.h"

#include "interp/ptx/readable.h"

#include <stdlib.h>

static int by_address(const void *left, const void *right) {
    const cf_ptx_region *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

void cf_order_regions(cf_grid *grid) {
    qsort(grid->regions, grid->region_count, sizeof *grid->regions, by_address);
    uint64_t reach = 0;
    for (size_t i = 0; i < grid->region_count; i++)
        grid->reach[i] = reach = CF_MAX(reach, grid->regions[i].address + grid->regions[i].size);
}

static bool holds(const cf_ptx_region *region, uint64_t address, size_t size, bool writes) {
    const uint64_t offset = address - region->address;
    return offset < region->size && size <= region->size - offset && !(writes && region->read_only);
}

const cf_ptx_region *cf_region_at(const cf_grid *grid, uint64_t address, size_t size, bool writes,
                                  cf_allocation **out_allocation) {
    *out_allocation = cf_memory_find(grid->memory, address, 1);
    if (*out_allocation && holds(&(*out_allocation)->region, address, size, writes)) return &(*out_allocation)->region;
    *out_allocation = NULL;
    size_t starting_before = 0;
    for (size_t end = grid->region_count; starting_before < end;) {
        const size_t middle = (starting_before + end) / 2;
        if (grid->regions[middle].address <= address)
            starting_before = middle + 1;
        else
            end = middle;
    }
    for (size_t i = starting_before; i > 0 && grid->reach[i - 1] > address; i--)
        if (holds(&grid->regions[i - 1], address, size, writes)) return &grid->regions[i - 1];
    return NULL;
}

cf_text cf_region_name(const cf_grid *grid, const cf_ptx_region *region) {
    const cf_ptx_launch *launch = grid->launch;
    const bool is_allocation = (const void *)cf_memory_find(grid->memory, region->address, 1) == region;
    if (region->name && !is_allocation) return cf_readable_name(region->name);
    for (const cf_ptx_view *view = launch->views; view < launch->views + launch->view_count; view++)
        if (view->name && !cf_distance_to(region, view->address)) return cf_format("the memory of %.100s", view->name);
    for (size_t i = 0; i < launch->argument_count; i++) {
        uint64_t pointer = 0;
        if (launch->arguments[i].size == sizeof pointer) memcpy(&pointer, launch->arguments[i].data, sizeof pointer);
        if (pointer && !cf_distance_to(region, pointer)) return cf_format("the memory of argument %zu", i);
    }
    if (region->name) return cf_readable_name(region->name);
    return cf_format("the memory at %#" PRIx64, region->address);
}

static cf_text why_outside(const cf_grid *grid, uint64_t address, size_t size) {
    const cf_ptx_region *nearest = cf_memory_nearest(grid->memory, address);
    for (const cf_ptx_region *region = grid->regions; region < grid->regions + grid->region_count; region++)
        if (!nearest || cf_distance_to(region, address) < cf_distance_to(nearest, address)) nearest = region;
    const cf_ptx_region *freed = cf_memory_freed(grid->memory, address);
    if (freed && (!nearest || cf_distance_to(nearest, address)))
        return cf_format("is a use after free: it is at offset %" PRIu64 " of %s, which had %zu bytes",
                         address - freed->address, cf_region_name(grid, freed).text, freed->size);
    // An index of 32 bits, times the size of any row, does not lead further than this.
    if (!nearest || cf_distance_to(nearest, address) >> 40) return cf_format("is out of bounds: it is in no tensor");
    if (holds(nearest, address, size, false))
        return cf_format("is in %s, which is read-only", cf_region_name(grid, nearest).text);
    return cf_format("is out of bounds: it is at offset %" PRId64 " of %s, which has %zu bytes",
                     (int64_t)(address - nearest->address), cf_region_name(grid, nearest).text, nearest->size);
}

cf_text cf_outside_text(const cf_grid *grid, cf_space space, uint64_t address, size_t size, bool writes) {
    if (space == CF_SHARED)
        return cf_format("%zu bytes at the shared address %#" PRIx64 " are outside every shared variable, and outside "
                         "the %zu dynamic bytes at %#" PRIx32,
                         size, address, grid->launch->shared, grid->kernel->dynamic_shared_start);
    return cf_format("a %s of %zu bytes at 0x%" PRIx64 " %s", writes ? "write" : "read", size, address,
                     why_outside(grid, address, size).text);
}

uint64_t cf_view_span(const cf_ptx_view *view) {
    uint64_t last = 0;
    for (size_t axis = 0; axis < view->rank; axis++) {
        if (!view->extents[axis]) return 0;
        last += (view->extents[axis] - 1) * view->strides[axis];
    }
    return (last + 1) * view->element_size;
}

// Takes the axes from the widest stride down. Where they interleave, a smaller index on one may leave room for the
// rest.
static bool find_index(const cf_ptx_view *view, uint64_t element, unsigned axes_left, uint64_t reach, uint64_t *index) {
    if (!axes_left) return element == 0;
    size_t widest = cf_first_lane(axes_left);
    CF_EACH_LANE(axis, axes_left) widest = view->strides[axis] > view->strides[widest] ? axis : widest;
    const uint64_t stride = view->strides[widest], last = view->extents[widest] - 1;
    reach -= last * stride;
    index[widest] = stride ? CF_MIN(element / stride, last) : 0;
    for (; element - index[widest] * stride <= reach; index[widest]--) {
        if (find_index(view, element - index[widest] * stride, axes_left & ~(1U << widest), reach, index)) return true;
        if (!index[widest]) break;
    }
    return false;
}

bool cf_index_in_view(const cf_ptx_view *view, uint64_t address, uint64_t out_index[CF_MAX_VIEW_RANK]) {
    const uint64_t span = cf_view_span(view), offset = address - view->address;
    return offset < span && find_index(view, offset / view->element_size, (1U << view->rank) - 1,
                                       span / view->element_size - 1, out_index);
}
