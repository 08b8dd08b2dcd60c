// quad_swap, quad_broadcast and shuffle_xor: each lane reads the bits of another.
#include "interp/units/shuffle.h"

#include "ops/lanes/lanes.h"
#include "ops/lanes/ops.h"

typedef struct {
    cf_lanes lanes;
    cf_shuffle shuffle;
} shuffle_plan;

static bool prepare_swap(cf_call *call) {
    shuffle_plan *plan = call->plan;
    int direction = 0;
    if (!cf_attribute_required(call, "direction")) return false;
    if (!cf_attribute_choice(call, "direction", cf_quad_directions, &direction))
        return cf_hint(call->error, "or their numbers: 0, 1 or 2");
    plan->shuffle = cf_shuffle_xor((size_t)direction + 1);
    return cf_lanes_prepare(call, true, &plan->lanes);
}

static bool prepare_by_number(cf_call *call, const char *name, bool quads) {
    shuffle_plan *plan = call->plan;
    int64_t number = 0;
    if (!cf_lanes_prepare(call, quads, &plan->lanes) || !cf_attribute_required(call, name) ||
        !cf_attribute_int(call, name, 0, quads ? 3 : (int64_t)plan->lanes.lanes - 1, &number))
        return false;
    plan->shuffle = quads ? cf_shuffle_broadcast(4, (size_t)number) : cf_shuffle_xor((size_t)number);
    return true;
}

static bool prepare_broadcast(cf_call *call) { return prepare_by_number(call, "index", true); }
static bool prepare_xor(cf_call *call) { return prepare_by_number(call, "mask", false); }

static void shuffle_lanes(void *context, size_t begin, size_t end, size_t worker) {
    const cf_call *call = context;
    const shuffle_plan *plan = call->plan;
    const cf_lanes *lanes = &plan->lanes;
    const cf_tensor *result = call->out[0];
    // The lane count is a multiple of whatever the shuffle reaches, so lanes may be counted straight through.
    for (size_t lane = begin; lane < end; lane++) {
        for (size_t i = 0; i < lanes->inner; i++) {
            const size_t own = lane * lanes->inner + i,
                         source = cf_shuffle_source(plan->shuffle, lane) * lanes->inner + i;
            cf_set(result, own, cf_get(call->in[CF_LANE_VALUE], source));
            if (result->undefined)
                result->undefined[own] = cf_lane_undefined(call, source) || !cf_lane_active(call, lanes, source) ||
                                         !cf_lane_active(call, lanes, own);
        }
    }
}

static bool run(cf_call *call) {
    const cf_lanes *lanes = call->plan;
    if (!call->out[0]->count) return true;
    if (!cf_lanes_begin(call)) return false;
    cf_parallel_for(lanes->outer * lanes->lanes, cf_ceil_div(1 << 16, lanes->inner), shuffle_lanes, call,
                    call->progress);
    return true;
}

#define SHUFFLE_OP                                                                                                     \
    .operands = {"value", "active"}, .operand_aliases = {"v"}, .optional_operands = 1 << CF_ACTIVE,                    \
    .results = {"result"}, .spreads_undefined = true, .plan_size = sizeof(shuffle_plan), .run = run,                   \
    .locate = cf_lanes_locate, .name_axis = cf_lanes_name_axis

const cf_op cf_op_quad_swap = {
    .name = "quad_swap",
    .summary = "exchanges values within each quad of lanes",
    .attributes = {"direction", "scope", "axis"},
    .prepare = prepare_swap,
    SHUFFLE_OP,
};

const cf_op cf_op_quad_broadcast = {
    .name = "quad_broadcast",
    .summary = "gives each quad the value of one of its lanes",
    .attributes = {"index", "scope", "axis"},
    .prepare = prepare_broadcast,
    SHUFFLE_OP,
};

const cf_op cf_op_shuffle_xor = {
    .name = "shuffle_xor",
    .summary = "gives each lane the value of lane XOR mask",
    .attributes = {"mask", "scope", "axis"},
    .prepare = prepare_xor,
    SHUFFLE_OP,
};
