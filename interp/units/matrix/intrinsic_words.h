// An NVIDIA matrix instruction, taken apart. A user's name for one is read into this, and a kernel's decoded form gives
// it directly.
#pragma once

#include "interp/units/matrix/intrinsic.h"

typedef struct {
    enum { CF_NO_FAMILY, CF_OF_MMA, CF_OF_WMMA, CF_OF_WGMMA, CF_OF_TCGEN05 } family;
    size_t m, n, k;
    size_t layout_count;
    bool by_columns[2];
    bool saturating, sparse, ordered, scaled;
    cf_text kind;         // As ".kind::mxf4", or empty.
    cf_text scale_vector; // As "scale_vec::2X", or empty.
    cf_text types;        // As ".f32.f16.f16.f32".
} cf_intrinsic_words;

// As cf_instruction_match. `name` is for messages, and is the row's name if the words have no family.
bool cf_instruction_of_words(const cf_intrinsic_words *words, const char *name, const cf_target *target,
                             bool needs_layout, const cf_operand_types *types, cf_instruction *out, cf_location where,
                             cf_error *error);
