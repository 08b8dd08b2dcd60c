// The plans of scatter and map_scatter.
#pragma once

#include "interp/attributes/expression.h"
#include "interp/program/op.h"

enum { CF_UPDATES, CF_INDICES, CF_UPDATE_MASK, CF_ORIGINAL };

#define CF_MASKED SIZE_MAX

// The original is `slots` slices, and each update is one.
typedef struct {
    size_t depth, dimension_map[CF_MAX_RANK];
    cf_shape batch;
    size_t updates, slots, slice;
    bool unique, drops;
    cf_expression combiner;
    size_t *destinations; // Per update: its slot, or CF_MASKED.
} cf_scatter_plan;

typedef struct {
    cf_expression mapping[CF_MAX_RANK], mask;
} cf_map_scatter_plan;

bool cf_scatter_run(cf_call *call);
bool cf_scatter_allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected);
