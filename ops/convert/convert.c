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
    if (flush && !to_float)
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

static bool run(cf_call *call) {
    call->out[0]->undefined = call->in[0]->undefined;
    cf_parallel_for(call->in[0]->count, 1 << 16, convert_elements, call, call->progress);
    return true;
}

const cf_op cf_op_convert = {
    .name = "convert",
    .summary = "rounds each value once to another dtype",
    .operands = {"value"},
    .results = {"result"},
    .operand_aliases = {"v"},
    .attributes = {"to", "rounding", "saturate", "flush"},
    .spreads_undefined = true,
    .plan_size = sizeof(cf_conversion),
    .prepare = prepare,
    .run = run,
};
