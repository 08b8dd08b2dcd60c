// Matrix instructions, by IREE's enum name or the vendor's mnemonic.
#pragma once

#include "interp/base/text.h"
#include "interp/targets/target.h"

// One instruction computes `blocks` independent products D[m, n] = A[m, k] * B[k, n] + C[m, n].
typedef struct {
    size_t m, n, k, blocks, lanes;
    const char *a, *b, *c; // Layouts; NULL for an operand that is not in registers.
    // In these layouts, k counts the groups of a sparse row, or the blocks that have a scale each.
    const char *metadata, *a_scale, *b_scale;
    size_t scale_block; // Stored values under one scale.
    // For one of IREE's virtual intrinsics. Products are added in the order of a count, and digit i says which bit of k
    // is bit i of that count.
    const char *k_order;
} cf_tile;

enum {
    CF_TF32 = 1 << 0,           // The low 13 bits of each f32 input are ignored.
    CF_OPAQUE = 1 << 1,         // The layouts are conform's own.
    CF_WGMMA = 1 << 2,          // Runs on a warpgroup.
    CF_QUAD_PAIR = 1 << 3,      // Volta's m8n8k4, of which a warp runs four.
    CF_BLOCKS_OF_TWO = 1 << 4,  // CDNA's older bf16 forms add two products at a time.
    CF_INTERLEAVED_K = 1 << 5,  // Groups of four k run in the order 0, 2, 1, 3.
    CF_BLOCKS_OF_FOUR = 1 << 6, // ptxas makes tf32 wmma of two instructions with K = 4.
    // From the mnemonic's qualifiers, not from the table.
    CF_SATURATING = 1 << 7,
    CF_A_BY_COLUMNS = 1 << 8,
    CF_B_BY_COLUMNS = 1 << 9,
    CF_UNORDERED_METADATA = 1 << 10, // A group's two indices may also descend.
    // From the table again.
    CF_SPARSE = 1 << 11,     // A holds half of the K values of each row, and metadata says which.
    CF_TCGEN05 = 1 << 12,    // Blackwell's unit on tensor memory.
    CF_PACKED_FP4 = 1 << 13, // Eight values in a register. Otherwise fp4 takes bits 5:2 of a byte.
    CF_TWO_SUMS = 1 << 14,   // Each half of the order has a sum of its own, and the two are added last.
    CF_ANY_TYPES = 1 << 15,  // The name leaves the dtypes open, so several rows have it.
};

typedef struct {
    const char *name;
    const cf_tile *tile;
    cf_dtype a, b, c, d;
    unsigned architectures;
    unsigned flags;
    cf_dtype scale; // Of its block scales, if it takes them.
} cf_intrinsic;

// Ends with a zeroed row.
extern const cf_intrinsic cf_intrinsics[];

// A row of the table, with what the mnemonic's qualifiers add to it.
typedef struct {
    const cf_intrinsic *row;
    cf_tile tile;
    unsigned flags;
} cf_instruction;

// What a caller has. A zero stands for anything.
typedef struct {
    cf_dtype a, b, c, scale;
    size_t scale_block;
    unsigned kind; // Of CF_TF32, CF_WGMMA, CF_TCGEN05 and CF_SPARSE.
} cf_operand_types;

// `ieee` has every intrinsic. There, a mnemonic that two architectures lay out differently is refused if the caller
// needs its layout.
bool cf_instruction_find(const char *name, const cf_target *target, bool needs_layout, cf_instruction *out,
                         cf_location where, cf_error *error);

// The same. Where the name leaves the dtypes open, it prefers the row that has these.
bool cf_instruction_match(const char *name, const cf_target *target, bool needs_layout, const cf_operand_types *types,
                          cf_instruction *out, cf_location where, cf_error *error);

// The target's intrinsic with the largest K for the dtypes, wgmma and tf32 aside. NULL if there is none.
const cf_intrinsic *cf_default_intrinsic(const cf_target *target, cf_dtype a, cf_dtype b, cf_dtype accumulator);

// The same among those with the flag CF_TF32 or CF_WGMMA.
const cf_intrinsic *cf_intrinsic_of_kind(const cf_target *target, cf_dtype a, cf_dtype b, cf_dtype accumulator,
                                         unsigned kind);

// The same with exactly this dtype of scales, or none, and a block that divides the given one.
const cf_intrinsic *cf_intrinsic_for(const cf_target *target, const cf_operand_types *types);

// How many of a row's K values A holds.
static inline size_t cf_stored_depth(const cf_instruction *instruction) {
    return instruction->tile.k / (instruction->flags & CF_SPARSE ? 2 : 1);
}
// How many stored values one nibble of metadata places: two, but one tf32, or two pairs of packed fp4.
static inline size_t cf_kept_per_group(unsigned flags) {
    if (flags & CF_TF32) return 1;
    return flags & CF_PACKED_FP4 ? 4 : 2;
}

static inline bool cf_target_has(const cf_target *target, const cf_intrinsic *intrinsic) {
    return !target->architecture || (intrinsic->architectures & target->architecture);
}
cf_text cf_intrinsic_targets(const cf_intrinsic *intrinsic);
// The generation whose tables describe the intrinsic on this target: "cdna3", "sm_80".
const char *cf_intrinsic_architecture(const cf_intrinsic *intrinsic, const cf_target *target);
