#include "ops/convert/ops.h"

#include "ops/registry.h"

const cf_op *const cf_convert_ops[] = {&cf_op_convert, &cf_op_bitcast, NULL};
