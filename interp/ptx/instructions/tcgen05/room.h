// One block's share of a tcgen05.mma, as it lies in the scratch memory. A lane here is one of those that it uses.
#pragma once

#include "interp/machine/tensor_memory.h"
#include "interp/ptx/instructions/tcgen05/shape.h"
#include "interp/units/matrix/method.h"

enum { CF_MOST_N = 256, CF_MOST_SCALES = 6, CF_MOST_GROUPS = 16 };

typedef struct {
    // As they are read. The sums lie in panels of up to CF_TILE_COLUMNS, each as [lanes][its columns].
    _Alignas(64) uint32_t sums[CF_TENSOR_LANES * CF_MOST_N];
    uint8_t packed_a[CF_TENSOR_LANES * 48], packed_b[CF_MOST_N * 64];
    uint32_t metadata_cells[CF_TENSOR_LANES * 2];
    // A line's scales may go on in a second cell. B's lie as [lanes][a cell for each 32 columns].
    uint32_t a_scale_cells[2][CF_TENSOR_LANES], b_scale_cells[2][CF_TENSOR_LANES * CF_MOST_N / CF_LANES];

    // With a byte for each element. Each quarter has its own copy of B's scales.
    uint8_t a[CF_TENSOR_LANES * 96], b[CF_MOST_N * 128];
    uint8_t metadata[CF_TENSOR_LANES][CF_MOST_GROUPS];
    uint8_t a_scales[CF_TENSOR_LANES][CF_MOST_SCALES], b_scales[CF_QUARTERS][CF_MOST_N][CF_MOST_SCALES];

    _Alignas(64) uint8_t method_memory[]; // For a panel and the strips.
} cf_mma_room;

typedef struct {
    cf_mma_shape shape;
    bool has_a_in_tensor_memory; // Each lane then has its own row.
    bool keeps_sums;
    uint32_t shift_of_sums;
    bool has_zero_columns, is_zero_column[CF_MOST_N];
} cf_mma_work;

static inline uint32_t cf_panel_width(const cf_mma_shape *shape, uint32_t column) {
    return CF_MIN(shape->width - column, (uint32_t)CF_TILE_COLUMNS);
}
// The lane's first sum in the panel that starts at this column.
static inline uint32_t *cf_sums_at(cf_mma_room *room, const cf_mma_shape *shape, uint32_t lane, uint32_t column) {
    return room->sums + (size_t)column * shape->lanes + (size_t)lane * cf_panel_width(shape, column);
}
static inline uint32_t cf_metadata_columns(const cf_mma_shape *shape) { return shape->a.slot_bits > 8 ? 1 : 2; }
static inline uint32_t cf_b_scale_columns(const cf_mma_shape *shape) {
    return (uint32_t)cf_ceil_div(shape->width, CF_LANES);
}

// Adds the product of what has been read to the sums. False, with the lane, if its metadata is not valid.
bool cf_multiply_room(const cf_mma_work *work, cf_mma_room *room, cf_isa isa, uint32_t *out_lane);
// Does to the masks of undefined bits what that does to the values. `context` is a cf_mma_work.
void cf_spread_masks_in_room(const void *context, const cf_masks *masks);
