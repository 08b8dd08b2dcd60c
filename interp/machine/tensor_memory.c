#include "interp/machine/tensor_memory.h"

cf_text cf_cell_name(const cf_grid *grid, uint64_t place) {
    const uint64_t offset = place - cf_place_of_cell(grid, (cf_cell){0});
    cf_text name =
        cf_format("lane %" PRIu64 ", column %" PRIu64 " of tensor memory",
                  offset % CF_TENSOR_BYTES / CF_TENSOR_LANE_BYTES, offset % CF_TENSOR_LANE_BYTES / CF_CELL_BYTES);
    if (grid->blocks > 1) cf_append(&name, " in the cluster's block %" PRIu64, offset / CF_TENSOR_BYTES);
    return name;
}

bool cf_move_cells(cf_access access, cf_cell corner, uint32_t rows, uint32_t columns, void *data) {
    const cf_cluster *cluster = access.warp->cluster;
    const uint32_t held = cluster->blocks[corner.rank].tensor.units;
    if (corner.column + columns > CF_TENSOR_COLUMNS || cf_units_of(corner.column, columns) & ~held)
        return cf_fault(access.warp, access.statement, cf_first_lane(access.lanes), CF_PTX_OUT_OF_BOUNDS,
                        "the columns %" PRIu32 " to %" PRIu32
                        " of tensor memory are out of bounds: %s has not allocated "
                        "them all, or has freed them",
                        corner.column, corner.column + columns - 1,
                        corner.rank == access.warp->block->rank ? "the block" : "the other block of the pair");
    uint64_t places[CF_LANES];
    const size_t first = cf_place_of_cell(cluster->grid, corner);
    for (size_t i = 0; i < CF_LANES; i++) places[i] = first + i * CF_TENSOR_LANE_BYTES;
    access.space = CF_TENSOR;
    access.pieces = rows;
    access.size = columns * CF_CELL_BYTES;
    access.addresses = places;
    access.data = data;
    return cf_transfer(&access);
}
