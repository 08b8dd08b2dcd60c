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
    // PyTorch's forms. The batch has an axis for each indexed one, and is its own index on all but `dim`.
    bool has_dim;
    size_t dim;
    size_t index_extents[CF_MAX_RANK], index_strides[CF_MAX_RANK]; // On the batch's axes. A stride may be 0.
    bool omits_original; // From a slot that gets an update, which then starts from the identity.
    bool keeps_nans;     // The combiner is PyTorch's amax or amin on floats.
    cf_expression combiner;
    cf_operator op;       // As cf_combiner_operator gives it, but for amax and amin too.
    size_t *destinations; // Per update: its slot, or CF_MASKED.
} cf_scatter_plan;

typedef struct {
    cf_expression mapping[CF_MAX_RANK], mask;
} cf_map_scatter_plan;

// Whether every order of the updates gives the same number.
bool cf_scatter_order_is_free(const cf_scatter_plan *plan);
// Gives the result what the updates are combined into, for a call whose destinations are known.
void cf_scatter_begin(const cf_call *call);
// Of a sum, a product, a maximum or a minimum: the value that leaves any other as it is.
uint64_t cf_scatter_identity(cf_operator op, cf_dtype dtype);
bool cf_scatter_run(cf_call *call);
bool cf_scatter_allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected);
