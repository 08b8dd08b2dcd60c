#include "conformance/check/dump.h"
#include "conformance/families/arg_compare/arg_compare.h"
#include "ops/arg_compare/ops.h"

static const cf_planner planners[] = {
    {&cf_op_arg_compare, cf_plan_arg_compare},
    {0},
};

// What a kernel called argmax gives as its `out` is the index.
static bool adapt(cf_dump *dump) {
    cf_tensor *value = &dump->tensors[CF_FIRST_RESULT], *index = value + 1;
    if (!value->name || index->name || !cf_is_integer(value->dtype) || value->dtype == dump->tensors[0].dtype)
        return true;
    cf_dump_note(dump, "the result is %s, so it is taken as the index", cf_dtype_name(value->dtype));
    *index = *value;
    index->name = dump->op->results[1];
    *value = (cf_tensor){0};
    return true;
}

const cf_family cf_arg_compare_family = {
    .planners = planners,
    .faults = {cf_arg_compare_faults},
    .terms = cf_arg_compare_term_table,
    .dumps = {.adapt = adapt},
};
