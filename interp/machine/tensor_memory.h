// Blackwell's tensor memory. Each block has 128 lanes of 512 columns of 32-bit cells. They follow the cluster's shared
// memory, lane after lane, and a watcher sees them as more of that.
#pragma once

#include "interp/machine/access.h"

enum {
    CF_TENSOR_LANES = 128,
    CF_TENSOR_COLUMNS = 512,
    CF_CELL_BYTES = 4,
    CF_TENSOR_LANE_BYTES = CF_TENSOR_COLUMNS * CF_CELL_BYTES,
    CF_TENSOR_BYTES = CF_TENSOR_LANES * CF_TENSOR_LANE_BYTES,
    CF_COLUMNS_PER_UNIT = 32,                 // Of allocation.
    CF_QUARTERS = CF_TENSOR_LANES / CF_LANES, // Each warp of a warpgroup reaches one.
};

typedef struct {
    uint32_t rank, lane, column;
} cf_cell;

// CUTLASS keeps the number of a byte in the top bits of an address.
static inline cf_cell cf_cell_at(uint32_t rank, uint64_t address) {
    return (cf_cell){rank, (uint32_t)(address >> 16) % CF_TENSOR_LANES, (uint16_t)address};
}

static inline size_t cf_place_of_cell(const cf_grid *grid, cf_cell cell) {
    return (size_t)grid->blocks * grid->shared_bytes + (size_t)cell.rank * CF_TENSOR_BYTES +
           (size_t)cell.lane * CF_TENSOR_LANE_BYTES + (size_t)cell.column * CF_CELL_BYTES;
}

static inline bool cf_is_in_tensor_memory(const cf_grid *grid, cf_space space, uint64_t address) {
    return space == CF_SHARED && address >= cf_place_of_cell(grid, (cf_cell){0});
}

// Such as "lane 3, column 40 of tensor memory".
cf_text cf_cell_name(const cf_grid *grid, uint64_t place);

// The units that hold any of these columns, which must exist.
static inline uint32_t cf_units_of(uint32_t first, uint32_t columns) {
    return (2U << (first + columns - 1) / CF_COLUMNS_PER_UNIT) - (1U << first / CF_COLUMNS_PER_UNIT);
}

// An access that the lanes make together.
static inline cf_access cf_tensor_access(cf_warp *warp, const cf_statement *statement, uint32_t lanes,
                                         cf_access_kind kind, cf_channel channel) {
    return (cf_access){.warp = warp,
                       .statement = statement,
                       .lanes = lanes,
                       .kind = kind,
                       .owner = CF_ALL_TOGETHER,
                       .channel = channel};
}

// Moves `columns` cells of some of the 32 lanes from the corner on. `rows` has a bit for each of those, and `data`
// their cells lane after lane. The columns must be allocated. False stops the cluster.
bool cf_move_cells(cf_access access, cf_cell corner, uint32_t rows, uint32_t columns, void *data);
