// The tuned paths of sparse, scaled and staged products. Each gives the bits of cf_chain_element, or leaves NaN where
// that must decide.
#pragma once

#include "interp/units/matrix/product.h"
#include "interp/units/matrix/tuned/tile.h"

// So many rows of B at most are packed at once. A sparse A has half as many values for them.
enum { CF_SLAB = 256 };

// A stretch of a product's stored k.
typedef struct {
    const cf_mma_engine *engine;
    const cf_product *product;
    size_t first, depth;
} cf_slab;

// How many rows of B there are for each stored k.
static inline size_t cf_spread(const cf_mma_unit *unit) { return unit->flags & CF_SPARSE ? 2 : 1; }

// Strips, panels and tiles have the sizes of tile.h. What a strip or a panel holds is the method's own affair.
typedef struct {
    size_t strip_bytes, panel_bytes;
    void (*pack_strip)(const cf_slab *slab, size_t row, size_t rows, void *strip);
    void (*pack_panel)(const cf_slab *slab, size_t column, size_t columns, void *panel);
    void (*multiply)(const cf_slab *slab, const void *strip, void *panel, void *tile);
} cf_tile_method;

// By the kernels of tile.h.
extern const cf_tile_method cf_engine_method;
// NVIDIA's aligned sums into f32: sparse, with MX scales, or with blocks too long for those kernels.
extern const cf_tile_method CF_OF_EACH_ISA(cf_aligned_method, );
// NVIDIA's groups of packed fp4.
extern const cf_tile_method CF_OF_EACH_ISA(cf_fp4_method, );

// The best of those for the unit, or NULL if only the definition serves.
const cf_tile_method *cf_method_for(const cf_mma_unit *unit, cf_isa isa);

// The slab's part of some rows of A or columns of B, in the lane dtype. The rest becomes zero, up to a multiple of
// CF_MAX_K.
void cf_gather_rows(const cf_slab *slab, size_t row, size_t rows, float to[CF_TILE_ROWS][CF_SLAB]);
void cf_gather_columns(const cf_slab *slab, size_t column, size_t columns, float to[CF_SLAB][CF_TILE_COLUMNS]);
// For each stored k of a sparse row, the row of B that it meets, counted from the slab's first. Padding meets row 0.
typedef uint8_t cf_picks[CF_SLAB / 2];
void cf_gather_picks(const cf_slab *slab, size_t row, cf_picks to);
// A line's scale for each `step` stored k of the slab, `stride` floats apart.
void cf_gather_scales(const cf_slab *slab, const cf_scales *scales, size_t line, size_t step, float *to, size_t stride);

// A sparse strip, for a unit that adds one product at a time in f32 or i32. False for any other.
typedef bool cf_picked_chain_kernel(const cf_mma_unit *unit, const cf_packed *strip, const cf_picks *picks,
                                    size_t depth, const cf_packed *panel, void *tile);
cf_picked_chain_kernel CF_OF_EACH_ISA(cf_picked_chain, );

// Adds a tile, times the scales of its rows and columns, to `total`, as a stage does.
typedef void cf_piece_adder(cf_scale_order order, const float *piece, const float *a_scales, const float *b_scales,
                            float *total);
cf_piece_adder CF_OF_EACH_ISA(cf_add_piece, );
