// Where attention's operands keep each of its five kinds of axis, whether `maps` or `layout` says so.
#pragma once

#include "interp/program/op.h"

// The operands, in order. The inits have the shapes of the results.
typedef enum {
    CF_QUERY,
    CF_KEY,
    CF_VALUE,
    CF_MASK,
    CF_KV_LENGTH,
    CF_OUTPUT,
    CF_ROW_MAX,
    CF_ROW_SUM,
    CF_ATTENTION_TENSORS
} cf_attention_tensor;

// Query heads that share a key head count as further rows.
typedef enum { CF_BATCH, CF_ROWS, CF_KEYS, CF_HEAD, CF_VALUE_HEAD, CF_ROLES } cf_role;

typedef struct {
    size_t extent;
    size_t strides[CF_ATTENTION_TENSORS]; // In elements; 0 in a tensor that lacks the axis.
} cf_axis;

// Which of a role's axes a tensor's axis is.
typedef struct {
    cf_role role;
    size_t number; // From 1. It is 0 for an axis that is no one of them, as query heads that share key heads are not.
} cf_axis_label;

typedef struct {
    struct {
        size_t count;
        cf_axis axes[2 * CF_MAX_RANK];
    } roles[CF_ROLES];
    size_t size[CF_ROLES];
    size_t queries;                        // The last row axis: a row's position in its sequence is row % queries.
    cf_shape shapes[CF_ATTENTION_TENSORS]; // Of the results.
    cf_axis_label labels[CF_ATTENTION_TENSORS][CF_MAX_RANK];
} cf_geometry;

// `online` gives the row statistics the output's order of axes, as attention_finish takes them.
bool cf_geometry_read(cf_call *call, bool online, cf_geometry *geometry);

// The offset, in a tensor, of a flat index over a role's axes.
static inline size_t cf_offset(const cf_geometry *geometry, cf_role role, cf_attention_tensor tensor, size_t index) {
    const cf_axis *axes = geometry->roles[role].axes;
    size_t offset = 0;
    for (size_t i = geometry->roles[role].count; i-- > 1; index /= axes[i].extent)
        offset += index % axes[i].extent * axes[i].strides[tensor];
    return offset + index * axes[0].strides[tensor];
}

// As `cf_op.name_axis` gives it.
cf_text cf_axis_label_text(const cf_geometry *geometry, cf_axis_label label);

// Whether one stride, that of the last axis, walks all of a role's axes.
bool cf_role_is_linear(const cf_geometry *geometry, cf_role role, cf_attention_tensor tensor);

// Whether the row statistics have the output's leading axes, in its order.
bool cf_statistics_lead_output(const cf_geometry *geometry);
