// Fragments: tensors [..., lanes, slots] that hold a tile as a subgroup's registers do.
#pragma once

#include "interp/program/op.h"
#include "interp/units/matrix/fragments.h"

// The instruction that the call's `intrinsic` attribute names. Where that leaves the dtypes open, the tensors say them.
bool cf_fragment_instruction(cf_call *call, cf_instruction *out);

// Verifies an operand as a fragment, or as the matrix [..., blocks?, rows, columns], and gives its leading axes.
bool cf_check_fragment(cf_call *call, size_t operand, const cf_layout *layout, cf_shape *out_batch);
bool cf_check_matrix(cf_call *call, size_t operand, const cf_layout *layout, cf_shape *out_batch);
// Lanes that hold copies of one element must agree: hardware does not say which it reads.
bool cf_check_copies(cf_call *call, size_t operand, const cf_layout *layout);

bool cf_fragment_result(cf_call *call, const cf_instruction *instruction, const cf_layout *layout, cf_shape batch);

// Leading axes line up from the last, as they broadcast. That one is 1.
cf_text cf_batch_axis_name(size_t from_last);
// For a tensor whose last `tile_rank` axes are one tile, which must stay whole.
cf_text cf_tile_axis_name(const cf_tensor *tensor, size_t axis, size_t tile_rank);

// For an index into a fragment tensor.
cf_place cf_fragment_place(const cf_layout *layout, size_t index);
