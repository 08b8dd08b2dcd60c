// For ops that work along one axis of a tensor. The elements that differ only on that axis make a row.
#pragma once

#include "interp/tensors/tensor.h"

// The name of another axis than the one that the op works along, for `cf_op.name_axis`.
static inline cf_text cf_row_axis_name(size_t rank, size_t axis) {
    return rank == 2 ? cf_format("rows") : cf_format("rows on axis %zu", axis);
}
