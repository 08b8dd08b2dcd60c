// The ops of this family.
#pragma once

#include "interp/program/op.h"

extern const cf_op cf_op_matmul, cf_op_mma, cf_op_fragment_load, cf_op_fragment_store;
