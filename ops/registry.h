// Every op. To add one, declare it here and list it in registry.c.
#pragma once

#include "interp/program/op.h"

extern const cf_op cf_op_matmul, cf_op_mma, cf_op_fragment_load, cf_op_fragment_store;
extern const cf_op cf_op_convert, cf_op_bitcast, cf_op_alu;
extern const cf_op cf_op_scatter, cf_op_map_scatter, cf_op_arg_compare;
extern const cf_op cf_op_quad_swap, cf_op_quad_broadcast, cf_op_shuffle_xor, cf_op_quad_reduce, cf_op_subgroup_reduce;

extern const cf_op cf_op_attention, cf_op_online_attention, cf_op_attention_merge, cf_op_attention_finish;

// Ends with NULL.
extern const cf_op *const cf_ops[];

const cf_op *cf_op_find(const char *name, cf_location where, cf_error *error);
