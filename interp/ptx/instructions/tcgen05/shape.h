// What a tcgen05.mma computes, as its form and its instruction descriptor say.
//
// Each lane of tensor memory holds sums of one row of D. A block with 128 rows gives each a lane. One with fewer either
// uses 16 lanes of each quarter, or repeats its rows down the lanes, each time with the next part of the columns.
#pragma once

#include "interp/ptx/syntax/form.h"
#include "interp/units/matrix/unit.h"

typedef struct {
    uint32_t bits, slot_bits; // As in a cf_shared_matrix.
    bool is_k_major, is_negated;
    uint32_t first_scale; // Its byte in a cell.
} cf_factor_shape;

typedef struct {
    cf_mma_unit unit;
    cf_factor_shape a, b;
    uint32_t n, depth; // The depth counts the values that a row of A stores.
    uint32_t rows;     // Of each block.
    uint32_t lanes;    // That it uses: 128 or 64.
    uint32_t width;    // The columns of D in each lane.
    uint32_t scales;   // Of each row of A and each column of B.
    uint32_t selector; // Of the metadata's column.
} cf_mma_shape;

// NULL, or what is wrong with the descriptor.
const char *cf_decode_mma(const cf_form *form, const cf_target *target, uint32_t descriptor, cf_mma_shape *out);
