// Whole matrix products, spread over threads.
#pragma once

#include "interp/program/op.h"
#include "interp/units/matrix/product.h"

// The plans of matmul and mma begin with theirs.
typedef struct {
    cf_mma_unit unit;
    size_t batches, m, n, k; // Of a sparse product, k counts the stored values.
    uint64_t nan;            // Of d's dtype.
    cf_product (*product)(const void *context, size_t batch);
    const void *context;
    cf_stages stages;
} cf_gemm;

// For an op whose plan begins with its cf_gemm.
const cf_mma_unit *cf_gemm_unit(const cf_call *call);

// Computes each d by the definition on the scalar ISA, and by the tuned path otherwise.
bool cf_gemm_run(const cf_gemm *gemm, cf_call *call);

// Another implementation's d, laid out as the interpreter's own, in which the gemm's d matrices lie.
typedef struct {
    cf_dtype dtype;
    const void *own, *theirs;
    uint8_t *rejected; // As for an op's `allow`.
    size_t count;
} cf_product_answer;

bool cf_gemm_allow(const cf_gemm *gemm, cf_call *call, const cf_product_answer *answer);
