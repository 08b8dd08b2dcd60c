// Where attention's operands keep each of its five kinds of axis, whether `maps` or `layout` says so.
#pragma once

#include "interp/program/op.h"

// The operands of all the family's ops that attend. The inits have the shapes of the results, and share their numbers.
typedef enum {
    CF_QUERY,
    CF_KEY,
    CF_VALUE,
    CF_MASK,
    CF_KV_LENGTH,
    CF_OUTPUT,
    CF_ROW_MAX,
    CF_ROW_SUM,
    // The rest have no strides of their own.
    CF_SINKS,
    CF_ALIBI_SLOPES,
    CF_QUERY_SCALE,
    CF_KEY_SCALE,
    CF_VALUE_SCALE,
    CF_QUERY_OFFSETS,
    CF_KEY_OFFSETS,
    CF_PAGE_TABLE,
    CF_LAST_PAGE_LENGTH,
    CF_FORWARD_OUTPUT,
    CF_FORWARD_LSE,
    CF_GRAD_OUTPUT,
    CF_ATTENTION_INPUTS,
    CF_ATTENTION_TENSORS = CF_SINKS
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

// Packed tokens are one long sequence here, and a paged cache has the strides of its first page.
typedef struct {
    size_t operands[CF_ATTENTION_INPUTS]; // As cf_operand_number gives them.
    struct {
        size_t count;
        cf_axis axes[2 * CF_MAX_RANK];
    } roles[CF_ROLES];
    size_t size[CF_ROLES];
    size_t queries, group;                 // The extents of the last row axis, and of those before it together.
    size_t sequences, key_heads;           // Their product is the number of batches.
    size_t page_size, page_strides[2];     // The strides are the key's and the value's.
    cf_shape shapes[CF_ATTENTION_TENSORS]; // Of the results.
    cf_axis_label labels[CF_ATTENTION_TENSORS][CF_MAX_RANK];
} cf_geometry;

// Its place among the op's operands. For one that the op lacks, that is a place that is always empty.
size_t cf_operand_number(const cf_op *op, cf_attention_tensor input);
// These are for a call whose plan begins with its geometry.
static inline size_t cf_operand_of(const cf_call *call, cf_attention_tensor input) {
    return ((const cf_geometry *)call->plan)->operands[input];
}
static inline const cf_tensor *cf_input(const cf_call *call, cf_attention_tensor input) {
    return call->in[cf_operand_of(call, input)];
}
static inline const char *cf_input_name(const cf_call *call, cf_attention_tensor input) {
    return call->op->operands[cf_operand_of(call, input)];
}
#define cf_fail_input(call, input, ...) cf_fail_operand(call, cf_operand_of(call, input), __VA_ARGS__)

// Packed or paged.
static inline bool cf_is_ragged(const cf_call *call) {
    return cf_input(call, CF_QUERY_OFFSETS) || cf_input(call, CF_KEY_OFFSETS) || cf_input(call, CF_PAGE_TABLE);
}

// Fills in the geometry that the call's plan begins with. `online` gives the row statistics the output's order of axes,
// as attention_finish takes them.
bool cf_geometry_read(cf_call *call, bool online);

typedef enum { CF_NO_LAYOUT = -1, CF_BHSD, CF_BSHD, CF_HSD, CF_SHD } cf_attention_layout;
bool cf_read_attention_layout(cf_call *call, cf_attention_layout *out);
// ragged.c: the axes of packed and paged tensors.
bool cf_read_ragged_axes(cf_call *call, cf_geometry *geometry);
// Verifies the offsets, lengths and page numbers, once they have data. Gives the length of the longest sequence.
bool cf_check_lengths(cf_call *call, size_t *out_most_keys);

// Where a sequence's keys begin among the packed tokens, and where its pages begin in the table.
typedef struct {
    size_t count, first_token, first_page;
} cf_sequence_keys;
cf_sequence_keys cf_keys_of(const cf_call *call, size_t batch);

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
