#include "ops/attention/ops.h"

#include "ops/registry.h"

const cf_op *const cf_attention_ops[] = {
    &cf_op_attention,          &cf_op_online_attention, &cf_op_attention_merge, &cf_op_attention_finish,
    &cf_op_attention_backward, &cf_op_lse_merge,        &cf_op_softmax,         NULL};
