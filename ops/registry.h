// Every op, by family.
#pragma once

#include "interp/program/op.h"

// Each is in its family's ops.c, and ends with NULL.
extern const cf_op *const cf_mma_ops[];
extern const cf_op *const cf_convert_ops[];
extern const cf_op *const cf_alu_ops[];
extern const cf_op *const cf_scatter_ops[];
extern const cf_op *const cf_arg_compare_ops[];
extern const cf_op *const cf_lanes_ops[];
extern const cf_op *const cf_attention_ops[];
extern const cf_op *const cf_launch_ops[];

// The ops of all families in turn; NULL past the last.
const cf_op *cf_op_at(size_t number);
const cf_op *cf_op_find(const char *name, cf_location where, cf_error *error);
