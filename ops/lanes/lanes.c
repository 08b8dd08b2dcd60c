#include "ops/lanes/lanes.h"

#include "ops/judging/axis.h"

const char *const cf_quad_directions[] = {"horizontal 0", "vertical 1", "diagonal 2", NULL};

// `active` has a flag per lane, or the value's axes up to the lane axis, or any shape that broadcasts to the value's.
static bool prepare_active(cf_call *call, size_t axis, cf_lanes *lanes) {
    const cf_tensor *active = call->in[CF_ACTIVE], *value = call->in[CF_LANE_VALUE];
    if (cf_is_float(active->dtype))
        return cf_fail_operand(call, CF_ACTIVE, "'active' must be bool or an integer, not %s",
                               cf_dtype_name(active->dtype));
    lanes->active_shape = active->shape;
    if (active->shape.rank == 1 || active->shape.rank == axis + 1)
        for (size_t i = axis + 1; i < value->shape.rank; i++) cf_shape_append(&lanes->active_shape, 1);
    cf_shape both = value->shape;
    return (cf_shape_broadcast(&both, &lanes->active_shape) && cf_shape_equal(&both, &value->shape)) ||
           cf_fail_operand(call, CF_ACTIVE,
                           "'active' is %s, but it must be [%zu], a flag per lane, or broadcast to 'value' %s",
                           cf_shape_text(&active->shape).text, lanes->lanes, cf_shape_text(&value->shape).text);
}

bool cf_lanes_prepare(cf_call *call, bool quads, cf_lanes *lanes) {
    static const char *const scopes[] = {"subgroup 3", NULL};
    const cf_tensor *value = call->in[CF_LANE_VALUE];
    if (!value->shape.rank) return cf_fail_operand(call, CF_LANE_VALUE, "'value' needs an axis of lanes");
    size_t axis = value->shape.rank - 1;
    if (!cf_attribute_choice(call, "scope", scopes, &(int){0}) ||
        !cf_attribute_axis(call, "axis", value->shape.rank, &axis))
        return false;
    const size_t count = value->shape.extent[axis];
    *lanes = (cf_lanes){cf_shape_span(&value->shape, 0, axis), count,
                        cf_shape_span(&value->shape, axis + 1, value->shape.rank)};
    if (!count || count % 4 || (!quads && (count > CF_MAX_SUBGROUP || count & (count - 1))))
        return cf_fail_operand(call, CF_LANE_VALUE, "'value' has %zu lanes on axis %zu, but the lane count must be %s",
                               count, axis, quads ? "a multiple of 4" : "a power of two from 4 to 128");
    call->out[0]->loose_nans = value->loose_nans;
    return (!call->in[CF_ACTIVE] || prepare_active(call, axis, lanes)) &&
           cf_call_result(call, 0, value->dtype, &value->shape);
}

bool cf_lanes_begin(cf_call *call) {
    if (!call->in[CF_ACTIVE] && !call->in[CF_LANE_VALUE]->undefined) return true;
    return cf_call_check_defined(call, CF_ACTIVE) &&
           cf_tensor_allocate_undefined(call->out[0], call->arena, call->error);
}

bool cf_lane_active(const cf_call *call, const cf_lanes *lanes, size_t element) {
    const cf_tensor *active = call->in[CF_ACTIVE];
    return !active || cf_get(active, cf_broadcast_index(&call->out[0]->shape, element, &lanes->active_shape));
}

cf_place cf_lanes_locate(const cf_call *call, size_t index) {
    const cf_lanes *lanes = call->plan;
    const size_t lane = index / lanes->inner % lanes->lanes;
    return (cf_place){true, lane, .text = cf_format("lane %zu", lane)};
}

// The lane axis stays whole, since the attributes count lanes.
cf_text cf_lanes_name_axis(const cf_call *call, size_t role, size_t axis) {
    const cf_lanes *lanes = call->plan;
    const size_t rank = call->in[CF_LANE_VALUE]->shape.rank;
    if (role == CF_ACTIVE) axis += rank - lanes->active_shape.rank;
    return axis == (size_t)cf_call_setting(call, "axis")->integer ? (cf_text){0} : cf_row_axis_name(rank, axis);
}
