// A matrix unit: one target's arithmetic for one instruction and its dtypes.
#pragma once

#include "interp/base/isa.h"
#include "interp/base/parallel.h"
#include "interp/tensors/tensor.h"
#include "interp/units/matrix/intrinsic.h"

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
// Completes a unit that has its flags and the dtypes of a, b, c and d.
cf_mma_unit cf_mma_unit_complete(cf_mma_unit unit, const cf_target *target, size_t k);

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

// What a unit's NaN becomes in a result of this dtype; says in the tensor whether the target fixes that.
uint64_t cf_gemm_nan(const cf_target *target, const cf_mma_unit *unit, cf_tensor *result);
