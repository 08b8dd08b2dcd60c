// Tiles, as matrices and as the registers of a subgroup hold them.
#pragma once

#include "interp/units/matrix/dot.h"
#include "interp/units/matrix/layout.h"

// Move `count` tiles between fragments and matrices. A block is as many rows further down the matrix.
void cf_fragments_load(const cf_layout *layout, size_t count, cf_matrix from, void *fragments);
void cf_fragments_store(const cf_layout *layout, size_t count, const void *fragments, cf_matrix to);
