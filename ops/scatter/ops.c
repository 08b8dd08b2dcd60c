#include "ops/scatter/ops.h"

#include "ops/registry.h"

const cf_op *const cf_scatter_ops[] = {&cf_op_scatter, &cf_op_map_scatter, NULL};
