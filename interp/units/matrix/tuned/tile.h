// The tuned path's unit of work: a strip of A times a panel of B, added into a tile of accumulators.
// It needs a vector ISA and the default floating-point mode, and gives the bits of cf_dot on every input.
//
// gemm.c and attention build on it. A tile takes the first of these kernels that fits:
//   chain       ieee into f32 or f64, FMA and integers, on any data.
//   narrow      NVIDIA's aligned sums into f32 or f16, and AMD's into f32, in 32-bit lanes. Factors must be below 2^41,
//               and no block may have terms that are all below 2^-100 yet not all zero.
//   wide        All other rules, in f64 lanes, on finite values.
//   definition  Single elements with Inf, NaN or overflow, and sums too close to a tie for gfx908's wide kernel.
#pragma once

#include "interp/units/matrix/dot.h"

// Any depth works. CF_TILE_DEPTH suits the caches, and is a multiple of every unit's period.
enum { CF_TILE_ROWS = 16, CF_TILE_COLUMNS = 64, CF_TILE_DEPTH = 256, CF_TILE_SIZE = CF_TILE_ROWS * CF_TILE_COLUMNS };

// A strip, [width][depth], or a panel, [depth][CF_TILE_COLUMNS], padded with zeros.
typedef struct {
    size_t width; // Rows of a strip, columns of a panel.
    size_t depth; // A multiple of the unit's period.
    void *values; // In the lane dtype.
    // For the narrow kernels.
    void *exponents;
    int lowest, highest; // The range of the nonzero values' exponents.
} cf_packed;

// Kernels take a strip's rows four at a time. Its size stays a whole number of the widest vectors.
static inline size_t cf_padded_rows(const cf_packed *strip) {
    return strip->depth % 4 ? CF_TILE_ROWS : cf_round_up(strip->width, 4);
}

typedef struct {
    cf_mma_unit unit;
    cf_isa isa;
    cf_dtype lane; // Of packed values and accumulators: f32, f64, i32 or i64.
    bool narrow;   // The narrow kernels serve this unit.
    const struct cf_pack_kernels *pack;
} cf_mma_engine;

// False for the scalar ISA.
bool cf_mma_engine_init(cf_mma_engine *engine, const cf_mma_unit *unit, cf_isa isa);

// Bytes for a strip or a panel of this depth; a multiple of 64.
size_t cf_strip_bytes(const cf_mma_engine *engine, size_t depth);
size_t cf_panel_bytes(const cf_mma_engine *engine, size_t depth);

cf_packed cf_pack_strip(const cf_mma_engine *engine, cf_matrix a, size_t rows, size_t depth, void *memory);
cf_packed cf_pack_panel(const cf_mma_engine *engine, cf_matrix b, size_t depth, size_t columns, void *memory);

// `tile` is [CF_TILE_ROWS][CF_TILE_COLUMNS] in the lane dtype. Outside the strip's rows and the panel's columns its
// contents become arbitrary. Returns how many elements were awkward enough to need the definition.
size_t cf_multiply_tile(const cf_mma_engine *engine, const cf_packed *strip, const cf_packed *panel, void *tile);

// Converts a matrix into rows of `stride` elements of `dtype`, and back.
void cf_gather_matrix(const cf_mma_engine *engine, cf_matrix from, size_t rows, size_t columns, cf_dtype dtype,
                      void *to, size_t stride);
void cf_scatter_matrix(const cf_mma_engine *engine, cf_dtype dtype, const void *from, size_t stride, size_t rows,
                       size_t columns, cf_matrix to, uint64_t nan);
