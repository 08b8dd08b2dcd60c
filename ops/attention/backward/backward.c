// attention_backward: the verifier, and where its operands' lines lie.
#include "ops/attention/backward/backward.h"

#include "interp/numbers/conversion.h"
#include "ops/attention/ops.h"

static const cf_recipe flash2 = {.spellings = "flash2",
                                 .traits = CF_REPLACES_MASKED | CF_FLUSHES_SUBNORMALS,
                                 .offers = CF_OFFERS_SPLITS,
                                 .kv_tiles = {128, 128, 64},
                                 .native_exp2 = true,
                                 .fuse_scale = true};

static bool check_saved(cf_call *call, cf_attention_tensor input, cf_attention_tensor like) {
    const cf_tensor *tensor = cf_input(call, input);
    const cf_shape *shape = &((const cf_geometry *)call->plan)->shapes[like];
    const cf_dtype dtype = call->in[CF_QUERY]->dtype;
    const bool takes_f32 = input != CF_GRAD_OUTPUT, takes_own = input != CF_FORWARD_LSE;
    if (!(takes_f32 && tensor->dtype == CF_F32) && !(takes_own && tensor->dtype == dtype))
        return cf_fail_dtype(call, cf_operand_of(call, input), "'%s' is %s, but it must be %s",
                             cf_input_name(call, input), cf_dtype_name(tensor->dtype),
                             cf_dtype_name(takes_own ? dtype : CF_F32));
    return cf_shape_equal(&tensor->shape, shape) ||
           cf_fail_input(call, input, "'%s' is %s, but attention gives %s here", cf_input_name(call, input),
                         cf_shape_text(&tensor->shape).text, cf_shape_text(shape).text);
}

static bool check_dtypes(cf_call *call) {
    const cf_dtype dtype = call->in[CF_QUERY]->dtype;
    if (!cf_is_16_bit_float(dtype) && dtype != CF_F32)
        return cf_fail_dtype(call, CF_QUERY, "'query' is %s, but attention_backward takes f16, bf16 and f32",
                             cf_dtype_name(dtype));
    for (size_t operand = CF_KEY; operand <= CF_VALUE; operand++)
        if (call->in[operand]->dtype != dtype)
            return cf_fail_dtype(call, operand, "'%s' is %s, but 'query' is %s", call->op->operands[operand],
                                 cf_dtype_name(call->in[operand]->dtype), cf_dtype_name(dtype));
    return true;
}

static bool prepare(cf_call *call) {
    cf_backward_plan *plan = call->plan;
    cf_attention_plan *attention = &plan->attention;
    cf_dtype dtype = call->in[CF_QUERY]->dtype;
    attention->recipe = &flash2;
    if (!check_dtypes(call) || !cf_prepare_attending(call) || !check_saved(call, CF_FORWARD_OUTPUT, CF_OUTPUT) ||
        !check_saved(call, CF_GRAD_OUTPUT, CF_OUTPUT) || !check_saved(call, CF_FORWARD_LSE, CF_ROW_MAX))
        return false;
    const size_t head = attention->geometry.size[CF_HEAD];
    int64_t q_tile = head <= 64 ? 128 : 64;
    if (!cf_attribute_int(call, "q_tile", 1, CF_MAX_BACKWARD_TILE, &q_tile) || !cf_read_out_dtype(call, &dtype))
        return false;
    if (attention->kv_tile > CF_MAX_BACKWARD_TILE)
        return cf_fail_attribute(call, "kv_tile", "kv_tile must be at most %d here", CF_MAX_BACKWARD_TILE);
    plan->q_tile = (size_t)q_tile;
    const bool has_own_tiles =
        (head == 64 || head == 128) && attention->kv_tile == 128 && plan->q_tile * head == (size_t)128 * 64;
    // The sum over a group of heads is PyTorch's, whose order was not examined.
    const bool was_executed = has_own_tiles && cf_attention_is_plain(call) && attention->geometry.group <= 2;
    if (call->target->architecture) cf_call_rests_on(call, was_executed ? CF_EXECUTED : CF_ASSUMED);
    for (size_t result = CF_GRAD_QUERY; result <= CF_GRAD_VALUE; result++)
        if (!cf_call_result(call, result, dtype, &call->in[result]->shape)) return false;
    return true;
}

static cf_attention_tensor layout_of(cf_attention_tensor input) {
    if (input == CF_FORWARD_LSE) return CF_ROW_MAX;
    return input == CF_FORWARD_OUTPUT || input == CF_GRAD_OUTPUT ? CF_OUTPUT : input;
}

size_t cf_line_offset(const cf_call *call, cf_attention_tensor input, const cf_batch *batch, size_t line) {
    if (input != CF_KEY && input != CF_VALUE) return cf_row_offset(call->plan, layout_of(input), batch, line);
    return cf_offset(call->plan, CF_BATCH, input, batch->index) +
           cf_offset(call->plan, CF_KEYS, input, batch->first_key + line);
}

void cf_read_line(const cf_call *call, cf_attention_tensor input, const cf_batch *batch, size_t line, float *out) {
    const cf_tensor *tensor = cf_input(call, input);
    cf_cast_run(call->isa, tensor->dtype, cf_element(tensor, cf_line_offset(call, input, batch, line)), CF_F32, out,
                cf_line_width(call, input));
}

float cf_forward_lse(const cf_call *call, const cf_batch *batch, size_t row) {
    return *(const float *)cf_element(cf_input(call, CF_FORWARD_LSE), cf_line_offset(call, CF_FORWARD_LSE, batch, row));
}

static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    cf_attention_tensor input = CF_QUERY;
    while (cf_operand_of(call, input) != role % CF_FIRST_RESULT) input++;
    return cf_attention_name_axis(call, layout_of(input), axis);
}

const cf_op cf_op_attention_backward = {
    .name = "attention_backward",
    .summary = "the gradients of attention, rounded as FlashAttention-2 rounds them",
    .operands = {"query", "key", "value", "output", "lse", "grad_output", "mask", "kv_length", "sinks", "alibi_slopes",
                 "cu_seqlens_q", "cu_seqlens_k"},
    .optional_operands = ~0U << 6,
    .results = {"grad_query", "grad_key", "grad_value"},
    .operand_aliases = {"q", "k", "v", "out o", "softmax_lse logsumexp", "dout do grad_out doutput", CF_MASK_NAMES,
                        CF_LENGTH_NAMES, CF_SINK_NAMES, CF_SLOPE_NAMES, CF_QUERY_OFFSET_NAMES, CF_KEY_OFFSET_NAMES},
    .result_aliases = {"dq grad_q dquery", "dk grad_k dkey", "dv grad_v dvalue"},
    .may_race = true,
    .attributes = {"layout", "scale", "softcap", "causal", "window", "diagonal", "mask_mod", "alibi_form", "q_tile",
                   "kv_tile", "kv_splits", "intrinsic", "exp2", "score_dtype", "partial_dtype", "out_dtype"},
    .plan_size = sizeof(cf_backward_plan),
    .prepare = prepare,
    .run = cf_backward_run,
    .allow = cf_backward_allow,
    .matrix_unit = cf_attention_unit,
    .name_axis = name_axis,
};
