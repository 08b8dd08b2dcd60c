#include "conformance/families/convert/convert.h"
#include "ops/convert/ops.h"

static const cf_planner planners[] = {
    {&cf_op_convert, cf_plan_convert},
    {&cf_op_bitcast, cf_plan_bitcast},
    {0},
};

const cf_family cf_convert_family = {
    .planners = planners,
    .faults = {cf_convert_faults},
};
