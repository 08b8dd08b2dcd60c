// The two products of a brief block in f32, which is twice as fast as f64. Beside the rounding of narrow weights, the
// errors of f32 are nothing.
#pragma once

#include "ops/attention/row_judge.h"

// Whether the inputs are narrow, and plain enough: finite, far from overflow, and neither scaled nor flushed.
bool cf_suits_quick_sums(const cf_call *call);
size_t cf_quick_sums_bytes(const cf_call *call);

// Each does what its namesake in row_judge.c does for a brief block.
void cf_quick_products(cf_reference *block, double unit);
void cf_quick_outputs(cf_reference *block);

// out[row][n] += a[row][k] * b[k][n], in ascending k. All three are dense.
enum { CF_QUICK_ROWS = 4, CF_QUICK_WIDTH = 32 }; // What the rows and the width are multiples of.
typedef void cf_quick_kernel(const float *a, const float *b, size_t rows, size_t depth, size_t width, float *out);
cf_quick_kernel cf_define_quick_product, CF_OF_EACH_ISA(cf_quick_product, );
