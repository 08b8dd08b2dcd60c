#include "conformance/families/lanes/lanes.h"
#include "ops/lanes/ops.h"

static const cf_planner planners[] = {
    {&cf_op_quad_swap, cf_plan_lanes},
    {&cf_op_quad_broadcast, cf_plan_lanes},
    {&cf_op_shuffle_xor, cf_plan_lanes},
    {&cf_op_quad_reduce, cf_plan_lanes},
    {&cf_op_subgroup_reduce, cf_plan_lanes},
    {&cf_op_reduce, cf_plan_axis_reduce},
    {0},
};

const cf_family cf_lanes_family = {
    .planners = planners,
    .faults = {cf_lanes_faults},
    .terms = cf_lanes_term_table,
    .dimensions = cf_lanes_dimensions,
    .arithmetic = cf_lanes_arithmetic,
};
