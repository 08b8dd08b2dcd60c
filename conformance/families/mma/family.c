#include "conformance/families/mma/mma.h"
#include "ops/mma/ops.h"

static const cf_planner planners[] = {
    {&cf_op_matmul, cf_plan_matmul},
    {&cf_op_mma, cf_plan_mma},
    {&cf_op_fragment_load, cf_plan_fragment},
    {&cf_op_fragment_store, cf_plan_fragment},
    {0},
};

const cf_family cf_mma_family = {
    .planners = planners,
    .faults = {cf_mma_faults, cf_scale_faults},
    .terms = cf_mma_term_table,
    .dimensions = cf_mma_dimensions,
    .arithmetic = cf_product_arithmetic,
    .dumps = {.adapt = cf_adapt_product_dump,
              .reconsider = cf_reconsider_product_dump,
              .advise = cf_advise_product_dump,
              .arguments = cf_product_arguments},
};
