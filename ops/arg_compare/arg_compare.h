// arg_compare's plan and its search kernels.
#pragma once

#include "interp/attributes/expression.h"
#include "interp/program/op.h"

enum { CF_VALUES, CF_EXPLICIT_INDICES, CF_INIT_VALUE, CF_INIT_INDEX };

// The position of an init that nothing beat.
#define CF_FROM_INIT SIZE_MAX

// The values are [outer, length, inner], and the results [outer, inner].
typedef struct {
    size_t outer, length, inner;
    int64_t index_base;
    cf_expression comparator;
    bool is_preset, prefers_low, nan_wins;
} cf_arg_plan;

static inline size_t cf_arg_element(const cf_arg_plan *plan, size_t output, size_t position) {
    return (output / plan->inner * plan->length + position) * plan->inner + output % plan->inner;
}

// The value and the index that a position stands for.
uint64_t cf_arg_value(const cf_call *call, size_t output, size_t position);
uint64_t cf_arg_index(const cf_call *call, size_t output, size_t position);

bool cf_arg_compare_run(cf_call *call);

enum { CF_MAX_ARG_COLUMNS = 2048 };

// Under a preset: the first best position in each of `columns` neighbouring columns of [length, stride] values.
typedef void cf_arg_kernel(const cf_arg_plan *plan, const void *values, size_t length, size_t stride, size_t columns,
                           size_t *out_positions);
cf_arg_kernel CF_OF_EACH_ISA(cf_arg_search, );
