#include "conformance/families/arg_compare/arg_compare.h"
#include "ops/arg_compare/ops.h"

static const cf_planner planners[] = {
    {&cf_op_arg_compare, cf_plan_arg_compare},
    {0},
};

const cf_family cf_arg_compare_family = {
    .planners = planners,
    .faults = {cf_arg_compare_faults},
};
