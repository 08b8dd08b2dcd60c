#include "conformance/families/attention/attention.h"
#include "ops/attention/ops.h"

static const cf_planner planners[] = {
    {&cf_op_attention, cf_plan_attention},
    {&cf_op_online_attention, cf_plan_attention},
    {&cf_op_attention_merge, cf_plan_attention_state},
    {&cf_op_attention_finish, cf_plan_attention_state},
    {0},
};

static const char *assumed_layout(const cf_call *call, const char **out_name) {
    *out_name = "layout";
    if (!cf_op_has_attribute(call->op, "maps") || cf_attribute(call, "maps") || cf_attribute(call, "layout"))
        return NULL;
    if (call->in[0]->shape.rank == 3) return "hsd";
    return call->in[0]->shape.rank == 4 ? "bhsd" : "[..., sequence, head size]";
}

const cf_family cf_attention_family = {
    .planners = planners,
    .faults = {cf_attention_faults},
    .dimensions = cf_attention_dimensions,
    .arithmetic = cf_attention_arithmetic,
    .dumps = {.assumption = assumed_layout,
              .free_attributes = "recipe kv_tile kv_splits exp2 fuse_scale scale_dtype empty_row"},
};
