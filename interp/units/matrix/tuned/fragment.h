// The tuned path for one mma.sync of 16 x 8 f32 sums, on the registers of a warp as they lie.
#pragma once

#include "interp/units/matrix/tuned/kernels.h"
#include "interp/units/matrix/tuned/tile.h"

// Each pointer is to one register of all 32 lanes. A has twice as many as B. d may be any of the others.
typedef struct {
    const uint32_t *a[4], *b[2];
    const float *c[4];
    float *d[4];
    size_t b_count;
} cf_fragments;

// Returns false, with d untouched, for data that is not of moderate range.
typedef bool cf_fragment_kernel(const cf_mma_unit *unit, const cf_fragments *fragments);
cf_fragment_kernel CF_OF_EACH_ISA(cf_fragment, );

// Between a tile and the registers in which a warp holds 16 rows of wgmma's f32 sums, four for each 8 columns.
typedef void cf_sums_mover(float *const *registers, size_t count, float *tile);
cf_sums_mover CF_OF_EACH_ISA(cf_sums_to_tile, ), CF_OF_EACH_ISA(cf_sums_from_tile, );

// NULL if none serves the instruction.
static inline cf_fragment_kernel *cf_fragment_kernel_for(const cf_instruction *instruction, const cf_mma_unit *unit,
                                                         cf_isa isa) {
    const cf_mma_rule *rule = &unit->rule;
    const size_t block_bytes = (size_t)rule->block * cf_size(unit->a); // A register of B has 16 bytes of K.
    const bool serves = rule->kind == CF_RULE_NVIDIA && !cf_rule_is_unusual(rule) && !rule->dropped_bits &&
                        rule->alignment_bits <= CF_MOST_ALIGNMENT_BITS && instruction->tile.m == 16 &&
                        instruction->tile.n == 8 && unit->c == CF_F32 && unit->d == CF_F32 && cf_size(unit->a) > 1 &&
                        (block_bytes == 16 || block_bytes == 32);
    return serves ? CF_SIMD_PICK(isa, cf_fragment) : NULL;
}
