// What FlashAttention, FlashInfer and PyTorch call attention's arguments.
#include "conformance/check/dump.h"
#include "conformance/families/attention/attention.h"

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
    {"logits_soft_cap logit_cap", take_softcap},
    {"is_causal", take_is_causal},
    {"window_size", take_window_size},
    {"window_left", take_window_left},
    {"kv_layout", take_kv_layout},
    {"dropout_p", take_dropout},
    {"max_seqlen max_seqlen_q max_seqlen_k max_seq_len max_query_len num_splits deterministic enable_gqa "
     "return_softmax_lse return_lse return_attn_probs"},
    {0}};

const char *cf_assumed_attention_layout(const cf_call *call, const char **out_name) {
    *out_name = "layout";
    if (!cf_op_has_attribute(call->op, "causal") || cf_attribute(call, "maps") || cf_call_setting(call, "layout"))
        return NULL;
    if (call->in[0]->shape.rank == 3) return "hsd";
    return call->in[0]->shape.rank == 4 ? "bhsd" : "[..., sequence, head size]";
}
