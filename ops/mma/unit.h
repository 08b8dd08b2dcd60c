// A matrix unit: one target's arithmetic for one instruction and its dtypes.
#pragma once

#include "interp/program/op.h"
#include "ops/mma/intrinsic.h"

// No instruction has a K above CF_MAX_K, or a scale for fewer products than CF_SCALE_GROUP.
enum { CF_MAX_BLOCK = 32, CF_MAX_K = 128, CF_SCALE_GROUP = 16 };

typedef struct cf_mma_unit {
    cf_mma_rule rule; // Its block is cut to the instruction's K.
    unsigned flags;   // The instruction's.
    cf_dtype c, d;    // As the instruction takes and gives them.
    cf_dtype a, b, accumulator;
    int a_min_exponent, b_min_exponent;
    size_t period; // K is padded with zeros to a multiple of this.
    uint64_t nan;
    bool fixes_nan;
    size_t k;            // The products of one instruction; for a sparse one, those that are stored.
    cf_dtype scale;      // Of the block scales that the instruction applies, if it does,
    size_t scale_block;  // and how many products share one.
    const char *k_order; // As in a tile.
} cf_mma_unit;

cf_mma_unit cf_mma_unit_of(const cf_target *target, const cf_instruction *instruction);

// The unit that the call's `intrinsic` attribute names, else the target's default for the dtypes. `c` may be
// CF_NO_DTYPE. Notes the intrinsic and the evidence in the call.
bool cf_mma_unit_choose(cf_call *call, cf_dtype a, cf_dtype b, cf_dtype c, cf_mma_unit *out);
// The same, but the default is an instruction of this kind, such as CF_WGMMA, if the target has one.
bool cf_mma_unit_prefer(cf_call *call, unsigned kind, cf_dtype a, cf_dtype b, cf_dtype c, cf_mma_unit *out);

// The same for an op that takes every form. If no instruction applies such scales, the unit has none.
bool cf_mma_unit_for(cf_call *call, const cf_operand_types *types, cf_mma_unit *out);

// Whether cf_dot alone defines it.
static inline bool cf_is_plain_unit(const cf_mma_unit *unit) {
    return !unit->scale && !unit->k_order && !(unit->flags & CF_SPARSE);
}

// The k that comes at this place in the unit's order.
static inline size_t cf_mma_k(const cf_mma_unit *unit, size_t place) {
    if (!(unit->flags & CF_INTERLEAVED_K)) return place;
    return (place & ~(size_t)12) | (place & 4) << 1 | (place & 8) >> 1;
}

static inline int cf_mma_floor(const cf_mma_unit *unit) {
    return unit->accumulator == CF_F16 ? unit->rule.floor_f16 : unit->rule.floor_f32;
}

// The same unit, for computing the transposed product B^T * A^T. Every rule treats its two factors alike.
cf_mma_unit cf_mma_unit_swapped(const cf_mma_unit *unit);

// Units of the same dtypes and with the same text give the same bits.
cf_text cf_mma_unit_key(const cf_mma_unit *unit);
