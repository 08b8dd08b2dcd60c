#include "interp/units/matrix/fragments.h"

static size_t offset_in(cf_matrix matrix, const cf_layout *layout, size_t position) {
    return position / layout->columns * matrix.row_stride + position % layout->columns * matrix.column_stride;
}

CF_INLINE void move(const cf_layout *layout, size_t count, cf_matrix matrix, void *fragments, bool load) {
    const size_t size = cf_size(layout->dtype), tile_stride = layout->blocks * layout->rows * matrix.row_stride;
    size_t lane_offsets[CF_MAX_LANES], slot_offsets[CF_MAX_SLOTS], i = 0;
    for (size_t lane = 0; lane < layout->lanes; lane++)
        lane_offsets[lane] = offset_in(matrix, layout, layout->lane_part[lane]);
    for (size_t slot = 0; slot < layout->slots; slot++)
        slot_offsets[slot] = offset_in(matrix, layout, layout->slot_part[slot]);
    for (size_t tile = 0; tile < count; tile++) {
        for (size_t lane = 0; lane < layout->lanes; lane++) {
            for (size_t slot = 0; slot < layout->slots; slot++, i++) {
                const size_t element = tile * tile_stride + lane_offsets[lane] + slot_offsets[slot];
                if (load)
                    cf_store(size, fragments, i, cf_load(size, matrix.data, element));
                else
                    cf_store(size, matrix.data, element, cf_load(size, fragments, i));
            }
        }
    }
}

void cf_fragments_load(const cf_layout *layout, size_t count, cf_matrix from, void *fragments) {
    move(layout, count, from, fragments, true);
}

void cf_fragments_store(const cf_layout *layout, size_t count, const void *fragments, cf_matrix to) {
    move(layout, count, to, (void *)fragments, false);
}
