// 2:4 sparsity. A nibble of metadata holds two indices of two bits, the first in its low half, which say where in a
// group of four places the stored values lie. A place is one k, a pair of packed fp4, or half of a tf32.
#pragma once

#include "interp/units/matrix/dot.h"

// The row of B that meets a stored value of this row of A.
static inline size_t cf_sparse_k(const cf_mma_unit *unit, cf_matrix metadata, size_t row, size_t stored) {
    const int shift = __builtin_ctzll(cf_kept_per_group(unit->flags));
    const size_t group = stored >> shift, within = stored - (group << shift), half = 2 * within >> shift;
    const size_t place = 4 * group + (cf_matrix_get(metadata, row, group) >> 2 * half & 3);
    return (place << shift) / 2 + within - (half << shift) / 2;
}

bool cf_is_valid_metadata(const cf_mma_unit *unit, uint64_t nibble);
// A kernel's metadata is not valid where a copy has filled it and A with zeros, nor where CUTLASS has compressed a
// group of zeros. Nothing depends on such a nibble, so this makes it valid. False if it is not valid and the group has
// a value.
bool cf_settle_metadata(const cf_mma_unit *unit, cf_matrix row_of_a, size_t group, uint8_t *nibble);
// "4, 8, 9, 12, 13 or 14"
cf_text cf_valid_metadata_text(const cf_mma_unit *unit);
