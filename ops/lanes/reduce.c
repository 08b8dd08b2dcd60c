// quad_reduce and subgroup_reduce: every lane of a cluster gets the cluster's total, in a stated order.
#include "interp/numbers/conversion.h"
#include "ops/judging/executions.h"
#include "ops/lanes/lanes.h"
#include "ops/lanes/ops.h"

#include <math.h>

static bool read_step(cf_call *call, const cf_node *node, cf_reduce_plan *plan) {
    int direction = 0;
    int64_t mask = 0;
    if (!cf_node_expect(node, CF_SCALAR, "a step of order", call->error)) return false;
    if ((node->text[0] | ' ') >= 'a') {
        if (!cf_node_choice(node, "a step of order", cf_quad_directions, &direction, call->error)) return false;
        mask = direction + 1;
    } else if (!cf_node_int(node, "an XOR mask in order", 1, INT64_MAX, &mask, call->error)) {
        return false;
    }
    if ((size_t)mask >= plan->cluster)
        return cf_fail(call->error, node->where, "order: the XOR mask %" PRId64 " leaves the cluster of %zu lanes",
                       mask, plan->cluster);
    plan->masks[plan->steps++] = (size_t)mask;
    return true;
}

static bool read_order(cf_call *call, cf_reduce_plan *plan) {
    const cf_node *order = cf_attribute(call, "order");
    plan->ordered = order;
    if (!order) {
        for (size_t mask = 1; mask < plan->cluster; mask *= 2) plan->masks[plan->steps++] = mask;
        return true;
    }
    plan->sequential = order->kind == CF_SCALAR && cf_spelled("sequential", order->text);
    if (plan->sequential) return true;
    if (order->kind != CF_LIST || order->count > CF_MAX_REDUCE_STEPS)
        return cf_fail(call->error, order->where,
                       "order must be 'sequential' or a list of at most %d steps, such as [vertical, horizontal]",
                       CF_MAX_REDUCE_STEPS);
    for (size_t i = 0; i < order->count; i++)
        if (!read_step(call, &order->items[i], plan)) return false;
    cf_call_note(call, (cf_setting){"order", CF_SETTING_INTS, .ints = {plan->masks, plan->steps}});
    return true;
}

bool cf_read_lane_combiner(cf_call *call, cf_operator *out) {
    static const char *const names[] = {"add sum", "mul prod", "min", "max", NULL};
    static const cf_operator operators[] = {CF_ADD, CF_MULTIPLY, CF_MINIMUM, CF_MAXIMUM};
    int combiner = 0;
    if (!cf_attribute_choice(call, "combiner", names, &combiner)) return false;
    *out = operators[combiner];
    return true;
}

static bool prepare(cf_call *call) {
    cf_reduce_plan *plan = call->plan;
    const bool quads = call->op == &cf_op_quad_reduce;
    if (!cf_lanes_prepare(call, quads, &plan->lanes) || !cf_read_lane_combiner(call, &plan->op)) return false;
    const int64_t widest = quads ? 4 : (int64_t)plan->lanes.lanes;
    int64_t cluster = widest;
    if (!cf_attribute_int(call, "cluster", 1, widest, &cluster)) return false;
    if (cluster & (cluster - 1))
        return cf_fail_attribute(call, "cluster", "cluster must be a power of two, not %" PRId64, cluster);
    plan->cluster = (size_t)cluster;
    call->out[0]->loose_nans = true;
    return cf_read_accumulator(call, call->out[0]->dtype, &plan->accumulator) && read_order(call, plan);
}

typedef struct {
    uint64_t bits;
    bool absent, undefined;
} lane_value;

// The element of a cluster's first lane; the next lanes follow `inner` apart.
static size_t first_element(const cf_reduce_plan *plan, size_t cluster) {
    return cluster / plan->lanes.inner * plan->cluster * plan->lanes.inner + cluster % plan->lanes.inner;
}

static uint64_t widened(const cf_call *call, size_t element) {
    const cf_tensor *value = call->in[CF_LANE_VALUE];
    const cf_conversion widen = {.from = value->dtype, .to = ((const cf_reduce_plan *)call->plan)->accumulator};
    return widen.from == widen.to ? cf_get(value, element) : cf_convert_one(&widen, cf_get(value, element));
}

static lane_value combine(cf_operator op, cf_dtype dtype, lane_value a, lane_value b) {
    if (a.absent || b.absent) return a.absent ? b : a;
    return (lane_value){cf_apply(op, dtype, a.bits, b.bits), .undefined = a.undefined || b.undefined};
}

static void reduce_cluster(const cf_call *call, size_t first) {
    const cf_reduce_plan *plan = call->plan;
    const cf_tensor *result = call->out[0];
    lane_value values[CF_MAX_SUBGROUP] = {{0}};
    bool active[CF_MAX_SUBGROUP];
    for (size_t lane = 0, i = first; lane < plan->cluster; lane++, i += plan->lanes.inner) {
        active[lane] = cf_lane_active(call, &plan->lanes, i);
        values[lane] = (lane_value){widened(call, i), !active[lane] && !plan->ordered,
                                    !active[lane] || cf_lane_undefined(call, i)};
    }
    for (size_t lane = 1; plan->sequential && lane < plan->cluster; lane++)
        values[0] = combine(plan->op, plan->accumulator, values[0], values[lane]);
    // The combiners commute, so both partners of a step get the same value.
    for (size_t step = 0; step < plan->steps; step++)
        for (size_t lane = 0; lane < plan->cluster; lane++)
            if (lane < (lane ^ plan->masks[step]))
                values[lane] = values[lane ^ plan->masks[step]] =
                    combine(plan->op, plan->accumulator, values[lane], values[lane ^ plan->masks[step]]);
    for (size_t lane = 0, i = first; lane < plan->cluster; lane++, i += plan->lanes.inner) {
        const lane_value total = values[plan->sequential ? 0 : lane];
        const cf_conversion narrow = {.from = plan->accumulator, .to = result->dtype};
        cf_set(result, i, narrow.from == narrow.to ? total.bits : cf_convert_one(&narrow, total.bits));
        if (result->undefined) result->undefined[i] = total.undefined || !active[lane];
    }
}

static void reduce_clusters(void *context, size_t begin, size_t end, size_t worker) {
    const cf_call *call = context;
    for (size_t cluster = begin; cluster < end; cluster++) reduce_cluster(call, first_element(call->plan, cluster));
}

static bool run(cf_call *call) {
    const size_t cluster = ((const cf_reduce_plan *)call->plan)->cluster;
    if (!cf_lanes_begin(call)) return false;
    cf_parallel_for(call->out[0]->count / cluster, (1 << 13) / cluster, reduce_clusters, call, call->progress);
    return true;
}

// The values that a lane's result is made of: those of the lanes that the steps reach. 0 if a lane counts twice.
static size_t contributions(const cf_call *call, size_t element, double values[CF_MAX_SUBGROUP]) {
    const cf_reduce_plan *plan = call->plan;
    const size_t inner = plan->lanes.inner, own = element / inner % plan->cluster, first = element - own * inner;
    const size_t reached = plan->sequential ? plan->cluster : (size_t)1 << plan->steps;
    bool seen[CF_MAX_SUBGROUP] = {0};
    size_t count = 0;
    for (size_t choice = 0; choice < reached; choice++) {
        size_t lane = plan->sequential ? choice : own;
        for (size_t step = 0; step < plan->steps; step++) lane ^= choice >> step & 1 ? plan->masks[step] : 0;
        if (seen[lane]) return 0;
        seen[lane] = true;
        if (cf_lane_active(call, &plan->lanes, first + lane * inner))
            values[count++] = cf_to_double(plan->accumulator, widened(call, first + lane * inner));
    }
    return count;
}

// The lanes of a cluster mostly have the same terms and the same total, which is then judged once.
static bool repeats_last_lane(const cf_call *call, const cf_tensor *theirs, size_t element) {
    const cf_reduce_plan *plan = call->plan;
    const cf_tensor *own = call->out[0];
    const bool reaches_all = plan->sequential || !plan->ordered;
    return reaches_all && plan->lanes.inner == 1 && element % plan->cluster && !own->undefined &&
           cf_get(own, element) == cf_get(own, element - 1) && cf_get(theirs, element) == cf_get(theirs, element - 1);
}

static bool allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    const cf_reduce_plan *plan = call->plan;
    const cf_tensor *own = call->out[0];
    const cf_combining how = {.op = plan->op, plan->accumulator, own->dtype, .any_tree = true};
    cf_order_judge judge;
    if (!cf_is_rounded_total(&how) || !cf_call_needs_judge(call, rejected, own->count)) return true;
    if (!cf_order_judge_init(&judge, 1, call->arena, call->error)) return false;
    cf_finding finding = {0};
    for (size_t i = 0; i < own->count; i++) {
        double values[CF_MAX_SUBGROUP];
        if (own->undefined && own->undefined[i]) {
            rejected[i] = false;
            continue;
        }
        if (!repeats_last_lane(call, candidates[0], i)) {
            const size_t count = contributions(call, i, values);
            finding = count
                          ? cf_judge_total(&judge, call, &how, values, count, cf_get(own, i), cf_get(candidates[0], i))
                          : (cf_finding){rejected[i] ? INFINITY : 0};
        }
        rejected[i] = cf_note_finding(call, i, finding);
    }
    cf_order_judges_report(&judge, 1, "use values that do not cancel, or small whole numbers, whose sums are exact",
                           call);
    return true;
}

#define REDUCE_OP                                                                                                      \
    .operands = {"value", "active"}, .operand_aliases = {"v"}, .optional_operands = 1 << CF_ACTIVE,                    \
    .results = {"result"}, .attributes = {"combiner", "order", "cluster", "scope", "axis", "accumulator"},             \
    .spreads_undefined = true, .plan_size = sizeof(cf_reduce_plan), .prepare = prepare, .run = run, .allow = allow,    \
    .locate = cf_lanes_locate, .name_axis = cf_lanes_name_axis

const cf_op cf_op_quad_reduce = {.name = "quad_reduce", .summary = "reduces each quad by swaps", REDUCE_OP};
const cf_op cf_op_subgroup_reduce = {.name = "subgroup_reduce", .summary = "reduces each cluster of lanes", REDUCE_OP};
