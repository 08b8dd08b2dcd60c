// Maps from a place in the output to the place whose value it holds.
#pragma once

#include "conformance/explain/inference/rule.h"

typedef struct cf_move cf_move;

struct cf_move {
    // SIZE_MAX if the map has no source for the element.
    size_t (*source)(const cf_move *move, size_t index);
    size_t stride, extent; // Of the axis that the map acts on; for a map of two axes, of the outer one.
    size_t numbers[2];
    const size_t *table;
    const cf_index_rule *rule;
};

// Proposes the move with this text.
void cf_propose_move(cf_inference *inference, const cf_move *move, const char *id, cf_text text, size_t parameters);
// Whether an element holds zero or poison. A move leaves such elements aside, as never written.
bool cf_is_blank(const cf_inference *inference, size_t index);

// The moves along one axis.
void cf_guess_axis_moves(cf_inference *inference, size_t axis);
