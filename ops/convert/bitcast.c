// bitcast: the same bits as another dtype. Between widths the last axis grows or shrinks, low bits first.
#include "interp/numbers/packing.h"
#include "ops/convert/ops.h"

static bool prepare(cf_call *call) {
    const cf_tensor *value = call->in[0];
    cf_dtype to = CF_NO_DTYPE;
    if (!cf_attribute_required(call, "to") || !cf_attribute_dtype(call, "to", &to)) return false;
    if (to == CF_BOOL && value->dtype != CF_BOOL)
        return cf_fail_attribute(call, "to", "not every pattern is a bool; use convert");
    cf_shape shape = value->shape;
    if (cf_bit_width(to) != cf_bit_width(value->dtype)) {
        if (!shape.rank) cf_shape_append(&shape, 1);
        const size_t bits = shape.extent[shape.rank - 1] * (size_t)cf_bit_width(value->dtype);
        if (bits % (size_t)cf_bit_width(to))
            return cf_fail_operand(call, 0, "the last axis of %s has %zu %s, which do not make whole %s elements",
                                   cf_tensor_text(value).text, bits % 8 ? bits : bits / 8, bits % 8 ? "bits" : "bytes",
                                   cf_dtype_name(to));
        shape.extent[shape.rank - 1] = bits / (size_t)cf_bit_width(to);
    }
    call->out[0]->loose_nans = value->loose_nans;
    return cf_call_result(call, 0, to, &shape);
}

static bool run(cf_call *call) {
    const cf_tensor *value = call->in[0];
    cf_tensor *result = call->out[0];
    const size_t from_bits = (size_t)cf_bit_width(value->dtype), to_bits = (size_t)cf_bit_width(result->dtype);
    void *bytes =
        to_bits < 8 ? cf_alloc_buffer(call->arena, cf_tensor_bytes(value), call->where, call->error) : result->data;
    if (!bytes) return false;
    cf_pack_elements(value->dtype, value->data, value->count, bytes);
    if (to_bits < 8) cf_unpack_elements(result->dtype, bytes, result->count, result->data);
    if (!value->undefined) return true;
    if (!cf_tensor_allocate_undefined(result, call->arena, call->error)) return false;
    for (size_t bit = 0; bit < value->count * from_bits; bit += 2) // Every width is even.
        result->undefined[bit / to_bits] |= value->undefined[bit / from_bits];
    return true;
}

static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    const bool resized = cf_bit_width(call->in[0]->dtype) != cf_bit_width(call->out[0]->dtype);
    return resized && axis + 1 == call->out[0]->shape.rank ? (cf_text){0} : cf_format("places on axis %zu", axis);
}

const cf_op cf_op_bitcast = {
    .name = "bitcast",
    .summary = "reads the same bytes as another dtype",
    .operands = {"value"},
    .results = {"result"},
    .operand_aliases = {"v"},
    .attributes = {"to"},
    .spreads_undefined = true,
    .takes_microscaling = true,
    .prepare = prepare,
    .run = run,
    .name_axis = name_axis,
};
