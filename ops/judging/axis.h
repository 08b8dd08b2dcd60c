// For ops that work along one axis of a tensor. The elements that differ only on that axis make a row.
#pragma once

#include "interp/program/op.h"

// The name of another axis than the one that the op works along, for `cf_op.name_axis`.
static inline cf_text cf_row_axis_name(size_t rank, size_t axis) {
    return rank == 2 ? cf_format("rows") : cf_format("rows on axis %zu", axis);
}

// The rows of the first operand. A row's elements lie `inner` apart.
typedef struct {
    size_t axis, count, length, inner;
} cf_rows_along;

// Reads the attribute `axis`, which is the last by default.
static inline bool cf_read_row_axis(cf_call *call, cf_rows_along *rows) {
    const cf_shape *shape = &call->in[0]->shape;
    if (!shape->rank) return cf_fail_operand(call, 0, "'%s' needs an axis", call->op->operands[0]);
    rows->axis = shape->rank - 1;
    if (!cf_attribute_axis(call, "axis", shape->rank, &rows->axis)) return false;
    rows->length = shape->extent[rows->axis];
    rows->inner = cf_shape_span(shape, rows->axis + 1, shape->rank);
    rows->count = cf_shape_span(shape, 0, rows->axis) * rows->inner;
    return true;
}

static inline size_t cf_element_of_row(const cf_rows_along *rows, size_t row, size_t place) {
    return (row / rows->inner * rows->length + place) * rows->inner + row % rows->inner;
}

// An axis of the first operand, for an op whose plan begins with its rows.
static inline cf_text cf_name_axis_along(const cf_call *call, size_t axis) {
    const bool is_along = axis == ((const cf_rows_along *)call->plan)->axis;
    return is_along ? cf_format("terms") : cf_row_axis_name(call->in[0]->shape.rank, axis);
}
