// The ways in which correct reductions differ.
#include "conformance/explain/dimensions.h"
#include "conformance/families/lanes/lanes.h"
#include "ops/lanes/lanes.h"

// One by one, or each of the six orders within a quad, before or after the wider steps.
static bool order(const cf_call *given, const cf_target *target, size_t number, cf_text *out) {
    static const size_t quads[][2] = {{1, 2}, {2, 1}, {1, 3}, {3, 1}, {2, 3}, {3, 2}};
    const cf_reduce_plan *plan = given->plan;
    const size_t cluster = plan->cluster;
    // An order would give inactive lanes a part, or complete a reduction that is meant to be partial.
    if (plan->ordered ? !plan->sequential && (size_t)1 << plan->steps != cluster : given->in[CF_ACTIVE] != NULL)
        return false;
    const bool descending = number > CF_COUNT(quads);
    if (!number) *out = cf_format("order: sequential");
    if (!number || cluster < 4) return !number;
    if (number > (cluster > 4 ? 2 : 1) * CF_COUNT(quads)) return false;
    const size_t *quad = quads[(number - 1) % CF_COUNT(quads)];
    *out = cf_format("order: [");
    for (size_t mask = cluster / 2; descending && mask >= 4; mask /= 2) cf_append(out, "%zu, ", mask);
    if (cluster == 4)
        cf_append(out, "%s, %s", cf_first_spelling(cf_quad_directions[quad[0] - 1]).text,
                  cf_first_spelling(cf_quad_directions[quad[1] - 1]).text);
    else
        cf_append(out, "%zu, %zu", quad[0], quad[1]);
    for (size_t mask = 4; !descending && mask < cluster; mask *= 2) cf_append(out, ", %zu", mask);
    cf_append(out, "]");
    return true;
}

static const char *const axis_orders[] = {"order: pairwise", "order: sequential", NULL};
const cf_dimension cf_lanes_dimensions[] = {
    {"order", "quad_reduce subgroup_reduce", .value = order}, {"order", "reduce", axis_orders}, {0}};

cf_text cf_lanes_arithmetic(const cf_call *call) { return cf_attribute_value_text(call, "order"); }
