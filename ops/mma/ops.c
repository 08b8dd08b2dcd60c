#include "ops/mma/ops.h"

#include "ops/registry.h"

const cf_op *const cf_mma_ops[] = {&cf_op_matmul, &cf_op_mma, &cf_op_fragment_load, &cf_op_fragment_store, NULL};
