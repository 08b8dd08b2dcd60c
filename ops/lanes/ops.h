// The ops of this family.
#pragma once

#include "interp/program/op.h"

extern const cf_op cf_op_quad_swap, cf_op_quad_broadcast, cf_op_shuffle_xor, cf_op_quad_reduce, cf_op_subgroup_reduce,
    cf_op_reduce;
