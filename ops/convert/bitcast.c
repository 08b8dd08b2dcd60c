// bitcast: the same bytes as another dtype. Between widths the last axis grows or shrinks, low bits first.
#include "ops/convert/ops.h"

static bool prepare(cf_call *call) {
    const cf_tensor *value = call->in[0];
    cf_dtype to = CF_NO_DTYPE;
    if (!cf_attribute_required(call, "to") || !cf_attribute_dtype(call, "to", &to)) return false;
    if (to == CF_BOOL && value->dtype != CF_BOOL)
        return cf_fail_attribute(call, "to", "not every pattern is a bool; use convert");
    cf_shape shape = value->shape;
    if (cf_size(to) != cf_size(value->dtype)) {
        if (!shape.rank) cf_shape_append(&shape, 1);
        const size_t bytes = shape.extent[shape.rank - 1] * cf_size(value->dtype);
        if (bytes % cf_size(to))
            return cf_fail_operand(call, 0, "the last axis of %s has %zu bytes, which do not make whole %s elements",
                                   cf_tensor_text(value).text, bytes, cf_dtype_name(to));
        shape.extent[shape.rank - 1] = bytes / cf_size(to);
    }
    call->out[0]->loose_nans = value->loose_nans;
    return cf_call_result(call, 0, to, &shape);
}

static bool run(cf_call *call) {
    const cf_tensor *value = call->in[0];
    cf_tensor *result = call->out[0];
    memcpy(result->data, value->data, cf_tensor_bytes(value));
    if (!value->undefined) return true;
    if (!cf_tensor_allocate_undefined(result, call->arena, call->error)) return false;
    for (size_t byte = 0; byte < cf_tensor_bytes(value); byte++)
        result->undefined[byte / cf_size(result->dtype)] |= value->undefined[byte / cf_size(value->dtype)];
    return true;
}

const cf_op cf_op_bitcast = {
    .name = "bitcast",
    .summary = "reads the same bytes as another dtype",
    .operands = {"value"},
    .results = {"result"},
    .operand_aliases = {"v"},
    .attributes = {"to"},
    .spreads_undefined = true,
    .prepare = prepare,
    .run = run,
};
