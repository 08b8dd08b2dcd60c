// What FlashAttention, FlashInfer and PyTorch call attention's arguments.
#include "conformance/check/dump.h"
#include "conformance/families/attention/attention.h"
#include "ops/attention/geometry.h"
#include "ops/attention/ops.h"

#include <stdlib.h>

static bool take_scale(cf_dump *dump, const char *value) { return cf_dump_set_attribute(dump, "scale", value); }
static bool take_softcap(cf_dump *dump, const char *value) { return cf_dump_set_attribute(dump, "softcap", value); }

static bool take_is_causal(cf_dump *dump, const char *value) {
    if (!cf_spelled("true 1 false 0", value))
        return cf_fail(&dump->test.error, CF_NOWHERE, "is_causal must be true or false, not '%.40s'", value);
    return cf_dump_set_attribute(dump, "causal", cf_spelled("true 1", value) ? "top_left" : "none");
}

// These two libraries lay a window around the bottom-right diagonal, causal or not.
static bool take_window_size(cf_dump *dump, const char *value) {
    return cf_dump_set_attribute(dump, "window", value) &&
           (cf_node_get(&dump->attributes, "diagonal") || cf_dump_assume(dump, "diagonal", "bottom_right"));
}

static bool take_window_left(cf_dump *dump, const char *value) {
    return take_window_size(dump, cf_format("[%.100s, -1]", value).text);
}

static bool take_kv_layout(cf_dump *dump, const char *value) { return cf_dump_set_attribute(dump, "layout", value); }

static bool take_dropout(cf_dump *dump, const char *value) {
    char *end;
    return (strtod(value, &end) == 0 && end != value && !*end) ||
           cf_fail(&dump->test.error, CF_NOWHERE, "dropout_p is %.40s, but only a call without dropout can be judged",
                   value);
}

const cf_foreign_argument cf_attention_arguments[] = {
    {"softmax_scale sm_scale scaling", take_scale},
    {"logits_soft_cap logit_cap attn_logit_softcapping", take_softcap},
    {"is_causal", take_is_causal},
    {"window_size", take_window_size},
    {"window_left", take_window_left},
    {"kv_layout", take_kv_layout},
    {"dropout_p", take_dropout},
    {"max_seqlen max_seqlen_q max_seqlen_k max_seq_len max_query_len num_splits deterministic enable_gqa "
     "return_softmax_lse return_lse return_attn_probs"},
    {0}};

static bool is_given(const cf_dump *dump, cf_attention_tensor input) {
    return dump->tensors[cf_operand_number(dump->op, input)].name;
}

// Whether that argument of another library gave the attribute this value.
static bool has_set(const cf_dump *dump, const char *argument, const char *attribute, const char *value) {
    const cf_node *node = cf_node_get(&dump->attributes, attribute);
    return cf_spelled(dump->foreign.text, argument) && node->kind == CF_SCALAR && cf_spelled(value, node->text);
}

static void change(cf_dump *dump, const char *attribute, const char *value) {
    dump->pairs[cf_node_get(&dump->attributes, attribute) - dump->pairs].text = value;
}

// From [heads, tokens, size] to [tokens, heads, size].
static bool put_tokens_first(cf_dump *dump, cf_tensor *tensor) {
    const cf_tensor given = *tensor;
    const size_t heads = given.shape.extent[0], tokens = given.shape.extent[1], size = given.shape.extent[2];
    tensor->shape = (cf_shape){3, {tokens, heads, size}};
    if (!cf_tensor_allocate(tensor, &dump->test.arena, &dump->test.error)) return false;
    for (size_t line = 0; size && line < heads * tokens; line++)
        memcpy(cf_element(tensor, (line % tokens * heads + line / tokens) * size), cf_element(&given, line * size),
               size * cf_size(given.dtype));
    return true;
}

bool cf_adapt_attention_dump(cf_dump *dump) {
    if (!cf_op_has_attribute(dump->op, "causal")) return true;
    const bool is_packed = is_given(dump, CF_QUERY_OFFSETS) || is_given(dump, CF_KEY_OFFSETS);
    // PyTorch hands packed sequences to FlashAttention, with its diagonal.
    if (is_packed && has_set(dump, "is_causal", "causal", "top_left")) {
        change(dump, "causal", "bottom_right");
        cf_dump_note(dump, "is_causal on packed sequences is causal=bottom_right");
    }
    // FlashInfer's query is [tokens, heads, size] whatever kv_layout is. Packed and paged calls read it so already.
    cf_tensor *key = &dump->tensors[CF_KEY], *value = &dump->tensors[CF_VALUE];
    if (dump->op != &cf_op_attention || is_packed || is_given(dump, CF_PAGE_TABLE) || key->shape.rank != 3 ||
        value->shape.rank != 3 || !has_set(dump, "kv_layout", "layout", "hnd"))
        return true;
    change(dump, "layout", "shd");
    cf_dump_note(dump, "kv_layout is HND, so 'key' and 'value' are shown with their first two axes exchanged");
    return put_tokens_first(dump, key) && put_tokens_first(dump, value);
}

const cf_op *cf_attention_premise(const cf_dump *dump) {
    return dump->op == &cf_op_attention_backward ? &cf_op_attention : NULL;
}

bool cf_fill_forward_pass(const cf_dump *dump, cf_dump *forward) {
    for (size_t i = 0; i < dump->attributes.count; i++) {
        const cf_node *pair = cf_node_key(&dump->attributes, i);
        if (cf_spelled("q_tile kv_tile kv_splits out_dtype", pair->text)) continue; // Those are the backward kernel's.
        memcpy(&forward->pairs[(size_t)2 * forward->attributes.count++], pair, 2 * sizeof *pair);
    }
    for (const cf_tensor *given = dump->tensors; given < dump->tensors + CF_MAX_OPERANDS; given++) {
        const size_t role = given->name ? cf_dump_role(forward, given->name) : CF_NO_ROLE;
        if (role != CF_NO_ROLE) forward->tensors[role] = *given;
    }
    // An output that was widened to be saved has had the last rounding of the inputs' dtype.
    cf_tensor *output = &forward->tensors[CF_FIRST_RESULT];
    const cf_dtype input = dump->tensors[CF_QUERY].dtype;
    return output->dtype == input || !cf_tensor_fits(output, input) ||
           cf_tensor_convert(output, input, CF_NEAREST, &forward->test.arena, &forward->test.error);
}

const char *cf_assumed_attention_layout(const cf_call *call, const char **out_name) {
    *out_name = "layout";
    if (!cf_op_has_attribute(call->op, "causal") || cf_attribute(call, "maps") || cf_call_setting(call, "layout"))
        return NULL;
    if (call->in[0]->shape.rank == 3) return "hsd";
    return call->in[0]->shape.rank == 4 ? "bhsd" : "[..., sequence, head size]";
}
