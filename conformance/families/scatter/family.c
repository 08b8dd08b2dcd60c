#include "conformance/families/scatter/scatter.h"
#include "ops/scatter/ops.h"
#include "ops/scatter/scatter.h"

static const cf_planner planners[] = {
    {&cf_op_scatter, cf_plan_scatter},
    {&cf_op_map_scatter, cf_plan_map_scatter},
    {0},
};

// A dump need not spell out an index_add: its indices say how many axes they address, and a combiner that they may
// repeat.
static bool adapt(cf_dump *dump) {
    const cf_tensor *given = dump->tensors;
    if (dump->op != &cf_op_scatter || !given[CF_UPDATES].name || !given[CF_INDICES].name || !given[CF_ORIGINAL].name)
        return true;
    const cf_node *combiner = cf_node_get(&dump->attributes, "combiner");
    if (combiner && combiner->kind == CF_SCALAR && !cf_spelled("replace", combiner->text) &&
        !cf_node_get(&dump->attributes, "unique_indices") && !cf_dump_assume(dump, "unique_indices", "false"))
        return false;
    if (cf_node_get(&dump->attributes, "dimension_map") || cf_node_get(&dump->attributes, "dim")) return true;
    // The updates have the batch's axes and a slice's, and the original has the indexed axes and a slice's.
    const cf_shape *indices = &given[CF_INDICES].shape;
    const size_t last = indices->rank > 1 ? indices->extent[indices->rank - 1] : 1;
    const bool is_plain = given[CF_UPDATES].shape.rank + 1 == indices->rank + given[CF_ORIGINAL].shape.rank;
    cf_text map = cf_format("[0");
    for (size_t axis = 1; !is_plain && axis < CF_MIN(last, (size_t)CF_MAX_RANK); axis++) cf_append(&map, ", %zu", axis);
    cf_append(&map, "]");
    return cf_dump_assume(dump, "dimension_map", map.text);
}

static const char *axis_noun(const cf_call *call, size_t result, size_t axis) {
    return call->op == &cf_op_scatter && ((const cf_scatter_plan *)call->plan)->depth == 1 ? "slots" : NULL;
}

const cf_family cf_scatter_family = {
    .planners = planners,
    .faults = {cf_scatter_faults},
    .terms = cf_scatter_term_table,
    .axis_noun = axis_noun,
    .dumps = {.adapt = adapt},
};
