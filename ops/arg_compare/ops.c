#include "ops/arg_compare/ops.h"

#include "ops/registry.h"

const cf_op *const cf_arg_compare_ops[] = {&cf_op_arg_compare, NULL};
