// The definition of one output element: d = sum(a[k] * b[k]) + c, as a matrix unit computes it.
#pragma once

#include "interp/units/matrix/unit.h"

// Strides count elements. The dtype may be any that holds the operand's values exactly.
typedef struct {
    cf_dtype dtype;
    void *data;
    size_t row_stride, column_stride;
} cf_matrix;

static inline cf_matrix cf_matrix_at(cf_matrix matrix, size_t row, size_t column) {
    matrix.data =
        (char *)matrix.data + (row * matrix.row_stride + column * matrix.column_stride) * cf_size(matrix.dtype);
    return matrix;
}
static inline cf_matrix cf_transposed(cf_matrix matrix) {
    return (cf_matrix){matrix.dtype, matrix.data, matrix.column_stride, matrix.row_stride};
}
static inline uint64_t cf_matrix_get(cf_matrix matrix, size_t row, size_t column) {
    return cf_load(cf_size(matrix.dtype), matrix.data, row * matrix.row_stride + column * matrix.column_stride);
}

// The first row of `a` times the first column of `b`. c and the result have the accumulator's dtype.
uint64_t cf_dot(const cf_mma_unit *unit, cf_matrix a, cf_matrix b, size_t depth, uint64_t c);
// The same, with c and the result in the instruction's own dtypes. `nan` is what a NaN becomes if it is narrowed.
uint64_t cf_mma_element(const cf_mma_unit *unit, cf_matrix a, cf_matrix b, size_t depth, uint64_t c, uint64_t nan);

// NVIDIA's step on exact terms, the largest of whose exponents is given.
double cf_aligned_sum(const cf_mma_unit *unit, const double *terms, size_t count, int largest_exponent, double c);

// As cf_dot, for a unit that has scales. There is one of each operand for every CF_SCALE_GROUP products.
uint64_t cf_scaled_dot(const cf_mma_unit *unit, cf_matrix a, cf_matrix b, size_t depth, const double *a_scales,
                       const double *b_scales, uint64_t c);
