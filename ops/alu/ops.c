#include "ops/alu/ops.h"

#include "ops/registry.h"

const cf_op *const cf_alu_ops[] = {&cf_op_alu, NULL};
