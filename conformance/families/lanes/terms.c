// A reduction as a sum or a choice of its terms.
#include "conformance/explain/terms.h"

#include "conformance/families/lanes/lanes.h"
#include "ops/lanes/axis_reduce.h"
#include "ops/lanes/lanes.h"

static bool open_axis(cf_model *model) {
    const cf_axis_reduce_plan *plan = model->call->plan;
    cf_model_add(model, (cf_series){"terms", "position", plan->rows.length});
    return cf_model_combines(model, plan->op, plan->accumulator);
}

static void list_axis(const cf_model *model, size_t element, cf_term_list terms) {
    const cf_axis_reduce_plan *plan = model->call->plan;
    for (size_t i = 0; i < plan->rows.length; i++)
        cf_put_term(model, i, cf_number_at(model->call->in[0], cf_element_of_row(&plan->rows, element, i)), true);
}

// The cluster's first element.
static size_t cluster_of(const cf_model *model, size_t element) {
    const cf_reduce_plan *plan = model->call->plan;
    return element - element / plan->lanes.inner % plan->cluster * plan->lanes.inner;
}

static bool open_lanes(cf_model *model) {
    const cf_reduce_plan *plan = model->call->plan;
    cf_model_add(model, (cf_series){"lanes", "lane", plan->cluster});
    if (model->call->in[CF_ACTIVE]) cf_model_add(model, (cf_series){"inactive lanes", "lane", plan->cluster, true});
    model->group_of = cluster_of;
    return cf_model_combines(model, plan->op, plan->accumulator);
}

static void list_lanes(const cf_model *model, size_t element, cf_term_list terms) {
    const cf_reduce_plan *plan = model->call->plan;
    for (size_t lane = 0; lane < plan->cluster; lane++) {
        const size_t index = cluster_of(model, element) + lane * plan->lanes.inner;
        const double value = cf_number_at(model->call->in[CF_LANE_VALUE], index);
        const bool is_active = cf_lane_active(model->call, &plan->lanes, index);
        cf_put_term(model, lane, value, is_active);
        if (model->series_count > 1) cf_put_term(model, plan->cluster + lane, value, !is_active);
    }
}

const cf_terms cf_lanes_term_table[] = {
    {"reduce", open_axis, list_axis}, {"quad_reduce subgroup_reduce", open_lanes, list_lanes}, {0}};
