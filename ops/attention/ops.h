// The ops of this family.
#pragma once

#include "interp/program/op.h"

extern const cf_op cf_op_attention, cf_op_online_attention, cf_op_attention_merge, cf_op_attention_finish,
    cf_op_attention_backward, cf_op_lse_merge, cf_op_softmax;
