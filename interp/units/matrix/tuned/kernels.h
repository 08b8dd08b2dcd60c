// The vector kernels behind tile.h.
#pragma once

#include "interp/units/matrix/tuned/tile.h"

// The narrow kernels take factors below 2^(CF_NARROW_CEILING + 1). A strip holds, in each byte of a word, how far an
// exponent lies below the ceiling, and a panel holds biased exponents plus the ceiling. A saturating subtraction then
// gives 64 biased product exponents at once, and 0 wherever a factor is zero.
enum { CF_NARROW_CEILING = 40 };
// A product is below 4 times its block's largest power of two, so 16 of them on such a grid fill an i32: 4 + 2 + 25
// = 31.
enum { CF_MOST_ALIGNMENT_BITS = 25 };

struct cf_pack_kernels {
    // 32-bit elements: to[column][row] = from[row][column].
    void (*transpose)(const void *from, size_t from_stride, size_t rows, size_t columns, void *to, size_t to_stride);
    // Fill in `exponents`, `lowest` and `highest`.
    void (*index_strip)(cf_packed *strip, int min_exponent);
    void (*index_panel)(cf_packed *panel, int min_exponent);
};
extern const struct cf_pack_kernels CF_OF_EACH_ISA(cf_pack, );

// Each returns false, with the tile untouched, if the unit or the data is not for it.
typedef bool cf_tile_kernel(const cf_mma_engine *engine, const cf_packed *strip, const cf_packed *panel, void *tile);

// One product at a time, in the accumulator's own arithmetic. Any data.
cf_tile_kernel CF_OF_EACH_ISA(cf_chain, );
// Most GPUs' rules, for finite data of moderate range.
cf_tile_kernel CF_OF_EACH_ISA(cf_narrow, );
// For each stored value of a sparse strip, padding included, the panel's row that it meets.
typedef struct {
    const uint8_t *rows;
    size_t stride; // From one of the strip's rows to the next.
} cf_picked_rows;
// The same for a sparse strip, under gfx942's rules.
typedef bool cf_picked_kernel(const cf_mma_engine *engine, const cf_packed *strip, cf_picked_rows picks,
                              const cf_packed *panel, void *tile);
cf_picked_kernel CF_OF_EACH_ISA(cf_picked_narrow, );
// Every other rule in f64 lanes. It leaves NaN wherever the definition must decide.
cf_tile_kernel CF_OF_EACH_ISA(cf_wide, );
