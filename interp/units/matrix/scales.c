#include "interp/units/matrix/scales.h"

const char *const cf_scale_layout_names[] = {"plain", "128x4 cublas swizzle_32_4_4", "32x8 gfx950", "gfx1250", NULL};

// gfx1250 keeps together the scales of one line and one instruction.
static size_t blocks_together(const cf_scales *scales) { return cf_ceil_div(CF_MAX_K, scales->k_block); }

size_t cf_scales_size(const cf_scales *scales) {
    switch (scales->layout) {
    case CF_SCALES_128X4: return cf_round_up(scales->lines, 128) * cf_round_up(scales->blocks, 4);
    case CF_SCALES_32X8: return cf_round_up(scales->lines, 32) * cf_round_up(scales->blocks, 8);
    case CF_SCALES_GFX1250: return scales->lines * cf_round_up(scales->blocks, blocks_together(scales));
    default: return scales->lines * scales->blocks;
    }
}

// A swizzled layout is a row-major grid of tiles. Within a tile, the axes below run from the slowest to the fastest.
size_t cf_scale_offset(const cf_scales *scales, size_t line, size_t block) {
    switch (scales->layout) {
    case CF_SCALES_128X4: { // [line % 32][line / 32][block]
        const size_t tile = line / 128 * cf_ceil_div(scales->blocks, 4) + block / 4;
        return ((tile * 32 + line % 32) * 4 + line / 32 % 4) * 4 + block % 4;
    }
    case CF_SCALES_32X8: { // [block % 4][line % 16][block / 4][line / 16]
        const size_t tile = line / 32 * cf_ceil_div(scales->blocks, 8) + block / 8;
        return (((tile * 4 + block % 4) * 16 + line % 16) * 2 + block / 4 % 2) * 2 + line / 16 % 2;
    }
    case CF_SCALES_GFX1250: {
        const size_t together = blocks_together(scales);
        return (block / together * scales->lines + line) * together + block % together;
    }
    default: return line * scales->values.row_stride + block * scales->values.column_stride;
    }
}
