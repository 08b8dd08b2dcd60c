#include "conformance/families/scatter/scatter.h"
#include "ops/scatter/ops.h"

static const cf_planner planners[] = {
    {&cf_op_scatter, cf_plan_scatter},
    {&cf_op_map_scatter, cf_plan_map_scatter},
    {0},
};

static void advise(cf_dump *dump) {
    cf_error *error = &dump->test.error;
    if (error->code == CF_MISSING_ATTRIBUTE && strcmp(error->subject, "dimension_map") == 0)
        cf_error_hint(error, "for index_add, set dimension_map=[0], unique_indices=false and combiner=add");
}

const cf_family cf_scatter_family = {
    .planners = planners,
    .faults = {cf_scatter_faults},
    .dumps = {.advise = advise},
};
