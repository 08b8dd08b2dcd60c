#include "ops/lanes/ops.h"

#include "ops/registry.h"

const cf_op *const cf_lanes_ops[] = {&cf_op_quad_swap,
                                     &cf_op_quad_broadcast,
                                     &cf_op_shuffle_xor,
                                     &cf_op_quad_reduce,
                                     &cf_op_subgroup_reduce,
                                     &cf_op_reduce,
                                     NULL};
