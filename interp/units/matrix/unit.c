#include "interp/units/matrix/unit.h"

// The bit by which rules cover inputs of this unit; 0 if none can.
static unsigned input_class(const cf_mma_unit *unit) {
    const cf_dtype dtype = unit->a;
    if (unit->scale) return unit->flags & CF_PACKED_FP4 ? CF_IN_FP4 : CF_IN_MXFP8;
    if (dtype == CF_F32) return CF_IN_TF32;
    if (dtype == CF_F16) return CF_IN_F16;
    if (dtype == CF_BF16) return CF_IN_BF16;
    return cf_is_fp8(dtype) || cf_is_microscaling(dtype) ? CF_IN_FP8 : 0;
}

static unsigned family_of(unsigned flags) {
    if (flags & CF_WGMMA) return CF_BY_WGMMA;
    if (flags & CF_TCGEN05) return CF_BY_TCGEN05;
    return flags & CF_QUAD_PAIR ? CF_BY_QUAD_PAIRS : CF_BY_OTHERS;
}

static cf_mma_rule find_rule(const cf_target *target, const cf_mma_unit *unit) {
    if (cf_is_integer(unit->accumulator)) return (cf_mma_rule){.kind = CF_RULE_INTEGER, .block = CF_MAX_BLOCK};
    if (!target->architecture) return (cf_mma_rule){.kind = CF_RULE_IEEE, .block = 1};
    if ((unit->a == CF_F32 || unit->a == CF_F64) && !(unit->flags & CF_TF32))
        return (cf_mma_rule){.kind = CF_RULE_FMA, .evidence = CF_PUBLISHED, .block = 1};

    const unsigned form =
        input_class(unit) | (unit->accumulator == CF_F32 ? CF_TO_F32 : CF_TO_16_BITS) | family_of(unit->flags);
    for (const cf_mma_rule *rule = target->rules; rule->covers; rule++)
        if ((rule->covers & form) == form) return *rule;
    return (cf_mma_rule){.kind = CF_RULE_IEEE, .evidence = CF_ASSUMED, .block = 1};
}

// How sure it is that a sparse form is the dense rule on the stored values.
static cf_evidence evidence_of_sparsity(const cf_mma_unit *unit, const cf_target *target) {
    if (unit->accumulator != CF_F32 || target->like) return CF_ASSUMED;
    if (target->architecture == CF_RDNA4 && unit->a == CF_F16) return CF_MEASURED;
    if (target->architecture != CF_SM120) return CF_ASSUMED;
    if (unit->a == CF_E4M3FN && unit->b == CF_E4M3FN) return unit->scale ? CF_MEASURED : CF_PUBLISHED;
    return unit->flags & CF_PACKED_FP4 ? CF_PUBLISHED : CF_ASSUMED;
}

cf_mma_unit cf_mma_unit_complete(cf_mma_unit unit, const cf_target *target, size_t k) {
    unit.accumulator = unit.c == unit.d ? unit.c : CF_F32;
    unit.rule = find_rule(target, &unit);
    const cf_rule_kind kind = unit.rule.kind;
    if (unit.rule.evidence) unit.rule.evidence = CF_MAX(unit.rule.evidence, target->evidence_at_best);
    if (target->sm && target->sm == unit.rule.sibling_recorded && !target->like) unit.rule.evidence = CF_MEASURED;
    // No recording covers wmma with mixed C and D, or the short fp8 forms that run on the f16 unit.
    if (target->sm && (unit.c != unit.d || (kind == CF_RULE_NVIDIA_FP8_AS_F16 && k < 32)))
        unit.rule.evidence = CF_ASSUMED;
    if (unit.rule.evidence && unit.k_order) unit.rule.evidence = CF_ASSUMED;
    if (unit.rule.evidence && unit.flags & CF_SPARSE)
        unit.rule.evidence = CF_MAX(unit.rule.evidence, evidence_of_sparsity(&unit, target));
    if (unit.flags & CF_BLOCKS_OF_TWO) k = 2;
    if (unit.flags & CF_BLOCKS_OF_FOUR) k = 4;
    unit.rule.block = CF_MIN(unit.rule.block, (int)k);
    if (kind != CF_RULE_RDNA4 || cf_is_fp8(unit.a)) unit.flags &= ~(unsigned)CF_INTERLEAVED_K;
    unit.period = unit.flags & CF_INTERLEAVED_K ? 16 : (size_t)unit.rule.block;

    const bool as_f16 = kind == CF_RULE_NVIDIA_FP8_AS_F16;
    unit.a_min_exponent = cf_dtypes[as_f16 ? CF_F16 : unit.a].min_exponent;
    unit.b_min_exponent = cf_dtypes[as_f16 ? CF_F16 : unit.b].min_exponent;

    const bool negative_nan = unit.accumulator == CF_F32 &&
                              (target->architecture == CF_CDNA3 || kind == CF_RULE_RDNA3 || kind == CF_RULE_RDNA4);
    unit.nan = negative_nan ? 0xffc00000 : cf_target_nan(target, unit.accumulator);
    unit.fixes_nan = !target->like && (negative_nan || kind == CF_RULE_NVIDIA || kind == CF_RULE_NVIDIA_FP4 || as_f16 ||
                                       kind == CF_RULE_SCALAR_QUAD_PAIR);
    return unit;
}

cf_mma_unit cf_mma_unit_of(const cf_target *target, const cf_instruction *instruction) {
    const cf_intrinsic *row = instruction->row;
    const cf_mma_unit unit = {.flags = instruction->flags,
                              .a = row->a,
                              .b = row->b,
                              .c = row->c,
                              .d = row->d,
                              .k = cf_stored_depth(instruction),
                              .scale = row->scale,
                              .scale_block = row->scale ? instruction->tile.scale_block : 0,
                              .k_order = instruction->tile.k_order};
    return cf_mma_unit_complete(unit, target, unit.k);
}

cf_mma_unit cf_mma_unit_swapped(const cf_mma_unit *unit) {
    cf_mma_unit swapped = *unit;
    swapped.a = unit->b;
    swapped.b = unit->a;
    swapped.a_min_exponent = unit->b_min_exponent;
    swapped.b_min_exponent = unit->a_min_exponent;
    return swapped;
}

cf_text cf_mma_unit_key(const cf_mma_unit *unit) {
    const cf_mma_rule *rule = &unit->rule;
    return cf_format("%d %d %d %d %d %d %u %" PRIx64 " %d %s", rule->kind, rule->block, rule->alignment_bits,
                     cf_mma_floor(unit), rule->dropped_bits, cf_rule_is_unusual(rule),
                     unit->flags & (CF_TF32 | CF_INTERLEAVED_K | CF_SATURATING), unit->fixes_nan ? unit->nan : 0,
                     unit->scale != CF_NO_DTYPE, unit->k_order ? unit->k_order : "");
}

uint64_t cf_gemm_nan(const cf_target *target, const cf_mma_unit *unit, cf_tensor *result) {
    const bool kept = result->dtype == unit->accumulator;
    result->loose_nans = !unit->fixes_nan || !(kept || (target->sm && cf_is_16_bit_float(result->dtype)));
    return kept ? unit->nan : cf_target_nan(target, result->dtype);
}
