#include "conformance/families/alu/alu.h"
#include "ops/alu/ops.h"

static const cf_planner planners[] = {
    {&cf_op_alu, cf_plan_alu},
    {0},
};

const cf_family cf_alu_family = {
    .planners = planners,
    .faults = {cf_alu_faults},
};
