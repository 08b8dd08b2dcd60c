// What lies at an address of global memory.
#pragma once

#include "interp/machine/machine.h"

// Sorts the grid's own regions, and fills in their `reach`.
void cf_order_regions(cf_grid *grid);

// A region that has all the bytes and allows the access, or NULL. `allocation` is NULL unless the device has them.
const cf_ptx_region *cf_region_at(const cf_grid *grid, uint64_t address, size_t size, bool writes,
                                  cf_allocation **out_allocation);
// A device's allocation is named by the argument that points into it, if one does.
cf_text cf_region_name(const cf_grid *grid, const cf_ptx_region *region);
// An access that is in no region, and why: "a read of 4 bytes at 0x100 is out of bounds: it is at offset -4 of x".
cf_text cf_outside_text(const cf_grid *grid, cf_space space, uint64_t address, size_t size, bool writes);

// From its first byte to the end of its last element.
uint64_t cf_view_span(const cf_ptx_view *view);
// False unless the byte is part of an element.
bool cf_index_in_view(const cf_ptx_view *view, uint64_t address, uint64_t out_index[CF_MAX_VIEW_RANK]);
