#include "ops/registry.h"

static const cf_op *const *const families[] = {
    cf_mma_ops,         cf_convert_ops, cf_alu_ops,       cf_scatter_ops,
    cf_arg_compare_ops, cf_lanes_ops,   cf_attention_ops, cf_launch_ops,
};

const cf_op *cf_op_at(size_t number) {
    for (size_t family = 0; family < CF_COUNT(families); family++)
        for (const cf_op *const *op = families[family]; *op; op++)
            if (number-- == 0) return *op;
    return NULL;
}

const cf_op *cf_op_find(const char *name, cf_location where, cf_error *error) {
    const cf_op *op;
    for (size_t i = 0; (op = cf_op_at(i)); i++)
        if (cf_spelled(op->name, name) || (op->alias && cf_spelled(op->alias, name))) return op;
    cf_error_set(error, where, "unknown op '%.80s'", name);
    cf_suggestion suggestion = {.typed = name};
    for (size_t i = 0; (op = cf_op_at(i)); i++) cf_suggestion_offer(&suggestion, op->name);
    cf_suggestion_hint(&suggestion, error);
    return NULL;
}
