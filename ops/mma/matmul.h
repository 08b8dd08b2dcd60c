// The operands and the plan of matmul, which its files and its family's tools share.
#pragma once

#include "ops/mma/gemm.h"

enum {
    CF_MATMUL_A,
    CF_MATMUL_B,
    CF_MATMUL_C,
    CF_MATMUL_A_SCALE,
    CF_MATMUL_B_SCALE,
    CF_MATMUL_ALPHA,
    CF_MATMUL_METADATA
};

typedef struct {
    cf_gemm gemm;
    bool transposed[2];
    cf_shape batch, operand_batch[3];
    // Of a and b. The scales have no data here.
    cf_scales scales[2];
    cf_shape scale_batch[2];
} cf_matmul_plan;

// The last two extents; an operand of lower rank broadcasts.
static inline size_t cf_extent_from_end(const cf_tensor *tensor, size_t from_end) {
    return from_end <= tensor->shape.rank ? tensor->shape.extent[tensor->shape.rank - from_end] : 1;
}

// These follow the shapes, in this order. The unit is chosen between them, with the types that the first completes.
bool cf_prepare_scales(cf_call *call, cf_operand_types *types);
bool cf_prepare_stages(cf_call *call);

// The scales of a or b for one of that operand's own matrices.
cf_scales cf_scales_of(const cf_call *call, size_t operand, size_t matrix);
// Where in their tensor those begin.
size_t cf_first_scale(const cf_matmul_plan *plan, size_t operand, size_t matrix);
