#include "ops/launch/ops.h"

#include "ops/registry.h"

const cf_op *const cf_launch_ops[] = {&cf_op_launch, NULL};
