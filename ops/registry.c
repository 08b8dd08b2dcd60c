#include "ops/registry.h"

const cf_op *const cf_ops[] = {
    &cf_op_matmul,
    &cf_op_mma,
    &cf_op_fragment_load,
    &cf_op_fragment_store,
    &cf_op_convert,
    &cf_op_bitcast,
    &cf_op_alu,
    &cf_op_scatter,
    &cf_op_map_scatter,
    &cf_op_arg_compare,
    &cf_op_quad_swap,
    &cf_op_quad_broadcast,
    &cf_op_shuffle_xor,
    &cf_op_quad_reduce,
    &cf_op_subgroup_reduce,
    &cf_op_attention,
    &cf_op_online_attention,
    &cf_op_attention_merge,
    &cf_op_attention_finish,
    NULL,
};

const cf_op *cf_op_find(const char *name, cf_location where, cf_error *error) {
    for (const cf_op *const *op = cf_ops; *op; op++)
        if (cf_spelled((*op)->name, name) || ((*op)->alias && cf_spelled((*op)->alias, name))) return *op;
    cf_error_set(error, where, "unknown op '%.80s'", name);
    cf_suggestion suggestion = {.typed = name};
    for (const cf_op *const *op = cf_ops; *op; op++) cf_suggestion_offer(&suggestion, (*op)->name);
    cf_suggestion_hint(&suggestion, error);
    return NULL;
}
