#include "conformance/families/attention/attention.h"
#include "ops/attention/ops.h"

static const cf_planner planners[] = {
    {&cf_op_attention, cf_plan_attention},
    {&cf_op_online_attention, cf_plan_attention},
    {&cf_op_attention_merge, cf_plan_attention_state},
    {&cf_op_attention_finish, cf_plan_attention_state},
    {&cf_op_attention_backward, cf_plan_attention_backward},
    {&cf_op_lse_merge, cf_plan_lse_merge},
    {&cf_op_softmax, cf_plan_softmax},
    {0},
};

const cf_family cf_attention_family = {
    .planners = planners,
    .faults = {cf_attention_faults, cf_attention_operand_faults, cf_backward_faults},
    .terms = cf_attention_term_table,
    .dimensions = cf_attention_dimensions,
    .arithmetic = cf_attention_arithmetic,
    .axis_noun = cf_attention_axis_noun,
    .dumps = {.adapt = cf_adapt_attention_dump,
              .premise = cf_attention_premise,
              .fill_premise = cf_fill_forward_pass,
              .assumption = cf_assumed_attention_layout,
              .arguments = cf_attention_arguments,
              .free_attributes = "recipe q_tile kv_tile kv_splits exp2 fuse_scale scale_dtype empty_row"},
};
