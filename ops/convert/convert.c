// convert: each value, rounded once to another dtype.
#include "interp/numbers/conversion.h"
#include "ops/convert/ops.h"

static bool prepare(cf_call *call) {
    static const char *const modes[] = {
        [CF_NEAREST_EVEN] = "nearest_even nearest-even nearest rn rne rte to_nearest_even",
        [CF_TOWARD_ZERO] = "toward_zero toward-zero towards_zero zero truncate rz rtz",
        [CF_UP] = "up upward rp rtp ru",
        [CF_DOWN] = "down downward rm rtn rd",
        [CF_NEAREST_AWAY] = "nearest_away rna to_nearest_away",
        NULL,
    };
    cf_conversion *conversion = call->plan;
    conversion->from = call->in[0]->dtype;
    if (!cf_attribute_required(call, "to") || !cf_attribute_dtype(call, "to", &conversion->to)) return false;
    const bool to_float = cf_is_float(conversion->to);
    int mode = cf_is_float(conversion->from) && cf_is_integer(conversion->to) ? CF_TOWARD_ZERO : CF_NEAREST_EVEN;
    bool flush = false;
    if (!cf_attribute_choice(call, "rounding", modes, &mode) ||
        !cf_attribute_bool(call, "saturate", &conversion->rounding.saturate) ||
        !cf_attribute_bool(call, "flush", &flush))
        return false;
    if (flush && !(to_float && cf_has_zero(conversion->to)))
        return cf_fail_attribute(call, "flush", "%s has no subnormals to flush", cf_dtype_name(conversion->to));
    conversion->rounding.mode = (cf_rounding_mode)mode;
    conversion->rounding.flush = flush ? CF_FLUSH_AFTER_ROUNDING : CF_KEEP_SUBNORMALS;
    conversion->nan = to_float ? cf_target_nan(call->target, conversion->to) : 0;
    call->out[0]->loose_nans = true;
    return cf_call_result(call, 0, conversion->to, &call->in[0]->shape);
}

static void convert_elements(void *context, size_t begin, size_t end, size_t worker) {
    const cf_call *call = context;
    cf_convert_run(call->isa, call->plan, cf_element(call->in[0], begin), cf_element(call->out[0], begin), end - begin);
}

// The formats without a NaN leave its conversion to the implementation, and only PTX says what it does.
static bool mark_nans_undefined(cf_call *call) {
    const cf_tensor *value = call->in[0];
    cf_tensor *result = call->out[0];
    for (size_t i = 0; i < value->count; i++) {
        if (!cf_is_nan(value->dtype, cf_get(value, i))) continue;
        if (result->undefined == value->undefined) {
            if (!cf_tensor_allocate_undefined(result, call->arena, call->error)) return false;
            if (value->undefined) memcpy(result->undefined, value->undefined, value->count);
        }
        result->undefined[i] = 1;
    }
    return true;
}

static bool run(cf_call *call) {
    const cf_dtype to = call->out[0]->dtype;
    call->out[0]->undefined = call->in[0]->undefined;
    cf_parallel_for(call->in[0]->count, 1 << 16, convert_elements, call, call->progress);
    return !cf_is_float(to) || cf_has_nan(to) || call->target->sm || mark_nans_undefined(call);
}

static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    return cf_format("places on axis %zu", axis);
}

const cf_op cf_op_convert = {
    .name = "convert",
    .summary = "rounds each value once to another dtype",
    .operands = {"value"},
    .results = {"result"},
    .operand_aliases = {"v"},
    .attributes = {"to", "rounding", "saturate", "flush"},
    .spreads_undefined = true,
    .takes_microscaling = true,
    .plan_size = sizeof(cf_conversion),
    .prepare = prepare,
    .run = run,
    .name_axis = name_axis,
};
