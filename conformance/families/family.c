#include "conformance/families/family.h"

// Each is in the family.c of its folder.
extern const cf_family cf_attention_family, cf_mma_family, cf_arg_compare_family, cf_scatter_family, cf_lanes_family,
    cf_convert_family, cf_alu_family, cf_launch_family;

const cf_family *const cf_families[] = {
    &cf_attention_family, &cf_mma_family,    &cf_arg_compare_family,
    &cf_scatter_family,   &cf_lanes_family,  &cf_convert_family,
    &cf_alu_family,       &cf_launch_family, NULL,
};

static const cf_planner *planner_in(const cf_family *family, const cf_op *op) {
    for (const cf_planner *row = family->planners; row->op; row++)
        if (row->op == op) return row;
    return NULL;
}

const cf_family *cf_family_of(const cf_op *op) {
    const cf_family *const *family = cf_families;
    while (*family && !planner_in(*family, op)) family++;
    return *family;
}

const cf_planner *cf_planner_of(const cf_op *op) {
    const cf_family *family = cf_family_of(op);
    return family ? planner_in(family, op) : NULL;
}
