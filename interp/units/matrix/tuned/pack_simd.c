#include "interp/units/matrix/tuned/narrow.h"

static void transpose(const void *from, size_t from_stride, size_t rows, size_t columns, void *to, size_t to_stride) {
    const size_t whole_rows = rows - rows % 8, whole_columns = columns - columns % 8;
    for (size_t column = 0; column < whole_columns; column += 8)
        for (size_t row = 0; row < whole_rows; row += 8)
            v_transpose_8x8((const float *)from + row * from_stride + column, from_stride,
                            (float *)to + column * to_stride + row, to_stride);
    for (size_t row = 0; row < rows; row++)
        for (size_t column = row < whole_rows ? whole_columns : 0; column < columns; column++)
            ((uint32_t *)to)[column * to_stride + row] = ((const uint32_t *)from)[row * from_stride + column];
}

CF_INLINE void note_range(cf_packed *packed, cf_exponent_range seen) {
    uint32_t lowest = INT32_MAX;
    int32_t highest = 0;
    for (size_t i = 0; i < LANES; i++) {
        lowest = CF_MIN(lowest, seen.lowest[i]);
        highest = CF_MAX(highest, seen.highest[i]);
    }
    packed->lowest = (int)(lowest >> 23) - 127;
    packed->highest = (highest >> 23) - 127;
}

static void index_strip(cf_packed *strip, int min_exponent) {
    cf_exponent_range seen = cf_empty_range();
    for (size_t i = 0; i < cf_padded_rows(strip) * strip->depth; i += LANES) {
        // 255 - (exponent + 255 - ceiling) is the distance below the ceiling, and 255 for a zero.
        const vi32 raised =
            cf_exponents_of((const float *)strip->values + i, min_exponent, 128 - CF_NARROW_CEILING, &seen);
        *(vu32 *)((uint32_t *)strip->exponents + i) = ~((vu32)raised * 0x01010101);
    }
    note_range(strip, seen);
}

// Byte v of word j belongs to lane j of the v-th of four vectors of columns.
static void index_panel(cf_packed *panel, int min_exponent) {
    cf_exponent_range seen = cf_empty_range();
    for (size_t i = 0; i < CF_TILE_COLUMNS * panel->depth; i += 4 * LANES) {
        vu32 bytes = {0};
        UNROLLED for (size_t v = 0; v < 4; v++) {
            const float *values = (const float *)panel->values + i + v * LANES;
            bytes |= (vu32)cf_exponents_of(values, min_exponent, CF_NARROW_CEILING, &seen) << (8 * v);
        }
        *(vu32 *)((uint8_t *)panel->exponents + i) = bytes;
    }
    note_range(panel, seen);
}

const struct cf_pack_kernels CF_OF_THIS_ISA(cf_pack) = {transpose, index_strip, index_panel};
