// Which matrix element each slot of each lane holds.
//
// In every layout, each bit of the slot and lane numbers is one bit of a coordinate. A layout lists those bits from
// the lowest up: the slot's, then '|', then the lane's. In "k0 m3 | k1-2 m0-2", slot bit 0 is bit 0 of k, slot bit 1
// is bit 3 of m, lane bits 0 and 1 are bits 1 and 2 of k, and so on. 'b' is the block, and 'x' a bit that picks
// between copies of one element.
#pragma once

#include "interp/units/matrix/intrinsic.h"

typedef enum {
    CF_OPERAND_A,
    CF_OPERAND_B,
    CF_OPERAND_C,
    CF_OPERAND_D,
    CF_OPERAND_A_SCALE,
    CF_OPERAND_B_SCALE,
    CF_OPERAND_METADATA,
    CF_OPERAND_COUNT
} cf_operand;

// The spellings of each, then NULL.
extern const char *const cf_operand_names[];

// The operands of the op mma are these in order, without D.
static inline size_t cf_mma_input(cf_operand operand) { return operand - (operand > CF_OPERAND_D); }

enum { CF_MAX_LANES = 128, CF_MAX_SLOTS = 128 };

typedef struct {
    cf_dtype dtype;
    size_t blocks, rows, columns;
    size_t lanes, slots; // No slots: the operand is not in registers.
    // Their sum is an index into [blocks, rows, columns].
    uint16_t lane_part[CF_MAX_LANES], slot_part[CF_MAX_SLOTS];
    unsigned slot_bits, shift; // A slot's width in a register, and where in it the element begins.
} cf_layout;

// An operand that the instruction does not take has no elements.
cf_layout cf_layout_of(const cf_instruction *instruction, cf_operand operand);

static inline size_t cf_layout_elements(const cf_layout *layout) {
    return layout->blocks * layout->rows * layout->columns;
}
static inline size_t cf_layout_position(const cf_layout *layout, size_t lane, size_t slot) {
    return (size_t)layout->lane_part[lane] + layout->slot_part[slot];
}

// Which of the lanes that hold the same elements this one is. PTX's selectors pick among them.
size_t cf_layout_copy(const cf_layout *layout, size_t lane);

// For each element, the first place that holds it, as lane * slots + slot.
void cf_layout_owners(const cf_layout *layout, uint16_t *out_owners);

// A lane's share in the vendor's words: "8 x f16x2".
cf_text cf_layout_registers(const cf_layout *layout);
