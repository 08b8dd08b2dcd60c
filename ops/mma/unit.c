#include "ops/mma/unit.h"

// The bit by which rules cover inputs of this dtype; 0 if none can.
static unsigned input_class(cf_dtype dtype) {
    if (dtype == CF_F32) return CF_IN_TF32;
    if (dtype == CF_F16) return CF_IN_F16;
    if (dtype == CF_BF16) return CF_IN_BF16;
    return cf_is_fp8(dtype) ? CF_IN_FP8 : 0;
}

static unsigned family_of(unsigned flags) {
    if (flags & CF_WGMMA) return CF_BY_WGMMA;
    return flags & CF_QUAD_PAIR ? CF_BY_QUAD_PAIRS : CF_BY_OTHERS;
}

static cf_mma_rule find_rule(const cf_target *target, const cf_mma_unit *unit) {
    if (cf_is_integer(unit->accumulator)) return (cf_mma_rule){.kind = CF_RULE_INTEGER, .block = CF_MAX_BLOCK};
    if (!target->architecture) return (cf_mma_rule){.kind = CF_RULE_IEEE, .block = 1};
    if ((unit->a == CF_F32 || unit->a == CF_F64) && !(unit->flags & CF_TF32))
        return (cf_mma_rule){.kind = CF_RULE_FMA, .evidence = CF_PUBLISHED, .block = 1};

    const unsigned form =
        input_class(unit->a) | (unit->accumulator == CF_F32 ? CF_TO_F32 : CF_TO_16_BITS) | family_of(unit->flags);
    for (const cf_mma_rule *rule = target->rules; rule->covers; rule++)
        if ((rule->covers & form) == form) return *rule;
    return (cf_mma_rule){.kind = CF_RULE_IEEE, .evidence = CF_ASSUMED, .block = 1};
}

// Completes a unit that has its flags and the dtypes of a, b, c and d.
static cf_mma_unit complete(cf_mma_unit unit, const cf_target *target, size_t k) {
    unit.accumulator = unit.c == unit.d ? unit.c : CF_F32;
    unit.rule = find_rule(target, &unit);
    const cf_rule_kind kind = unit.rule.kind;
    if (unit.rule.evidence) unit.rule.evidence = CF_MAX(unit.rule.evidence, target->evidence_at_best);
    // No recording covers wmma with mixed C and D, or the short fp8 forms that run on the f16 unit.
    if (target->sm && (unit.c != unit.d || (kind == CF_RULE_NVIDIA_FP8_AS_F16 && k < 32)))
        unit.rule.evidence = CF_ASSUMED;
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
    unit.fixes_nan =
        !target->like && (negative_nan || kind == CF_RULE_NVIDIA || as_f16 || kind == CF_RULE_SCALAR_QUAD_PAIR);
    return unit;
}

cf_mma_unit cf_mma_unit_of(const cf_target *target, const cf_instruction *instruction) {
    const cf_intrinsic *row = instruction->row;
    return complete((cf_mma_unit){.flags = instruction->flags, .a = row->a, .b = row->b, .c = row->c, .d = row->d},
                    target, instruction->tile.k);
}

// Without an instruction: `ieee`, and the f32 and f64 products that any GPU does by FMA.
static bool choose_plain(cf_call *call, cf_dtype a, cf_dtype b, cf_dtype c, cf_mma_unit *out) {
    const bool floats = cf_is_float(a) && cf_is_float(b) && (a == b || (cf_is_fp8(a) && cf_is_fp8(b)));
    if (!floats && !(cf_is_integer(a) && cf_is_integer(b)))
        return cf_fail_dtype(call, cf_is_float(a), "%s cannot multiply %s by %s", call->op->name, cf_dtype_name(a),
                             cf_dtype_name(b));
    if (call->target->architecture && !((a == CF_F32 || a == CF_F64) && a == b && c == a)) {
        cf_error_set(call->error, call->where, "%s has no matrix instruction for %s * %s + %s", call->target->name,
                     cf_dtype_name(a), cf_dtype_name(b), cf_dtype_name(c));
        return cf_hint(call->error, "'conform list intrinsics --target %s' shows those it has", call->target->name);
    }
    const bool accumulates =
        floats ? cf_is_float(c) && cf_bit_width(c) >= (a == CF_F64 ? 64 : 16) : c == CF_I32 || c == CF_I64;
    if (!accumulates)
        return cf_fail(call->error, call->where, "products of %s cannot accumulate in %s", cf_dtype_name(a),
                       cf_dtype_name(c));
    *out = complete((cf_mma_unit){.a = a, .b = b, .c = c, .d = c}, call->target, CF_MAX_BLOCK);
    return true;
}

// People say "tf32" or "wgmma" for the target's usual instruction of that kind.
static bool read_intrinsic(cf_call *call, unsigned kind, cf_dtype a, cf_dtype b, cf_dtype accumulator,
                           const char **out_name) {
    const cf_intrinsic *row =
        kind && call->target->sm ? cf_intrinsic_of_kind(call->target, a, b, accumulator, kind) : NULL;
    if (!row || row->flags & CF_TF32) row = cf_default_intrinsic(call->target, a, b, accumulator);
    *out_name = row ? row->name : NULL;
    if (!cf_attribute_text(call, "intrinsic", out_name)) return false;
    if (!*out_name || !cf_spelled("tf32 wgmma", *out_name)) return true;
    row = cf_intrinsic_of_kind(call->target, a, b, accumulator, cf_spelled("tf32", *out_name) ? CF_TF32 : CF_WGMMA);
    if (!row)
        return cf_fail_attribute(call, "intrinsic", "%s has no %s instruction for %s * %s + %s", call->target->name,
                                 *out_name, cf_dtype_name(a), cf_dtype_name(b), cf_dtype_name(accumulator));
    *out_name = row->name;
    cf_call_note(call, (cf_setting){"intrinsic", CF_SETTING_TEXT, .text = row->name});
    return true;
}

static bool choose(cf_call *call, unsigned kind, cf_dtype a, cf_dtype b, cf_dtype c, cf_mma_unit *out) {
    const cf_dtype accumulator = c ? c : cf_usual_accumulator(a);
    const char *name;
    if (!read_intrinsic(call, kind, a, b, accumulator, &name)) return false;
    if (!name) return choose_plain(call, a, b, accumulator, out);

    cf_instruction instruction;
    if (!cf_instruction_find(name, call->target, false, &instruction, cf_attribute_location(call, "intrinsic"),
                             call->error))
        return false;
    const cf_intrinsic *row = instruction.row;
    if (row->a != a || row->b != b || (c && row->c != c))
        return cf_fail_attribute(call, "intrinsic", "%s computes %s * %s + %s, but the operands are %s * %s%s%s", name,
                                 cf_dtype_name(row->a), cf_dtype_name(row->b), cf_dtype_name(row->c), cf_dtype_name(a),
                                 cf_dtype_name(b), c ? " + " : "", c ? cf_dtype_name(c) : "");
    // A probed device chose its own instruction, whose K may be any. Only RDNA4's rule heeds the flag.
    if (call->target->like && !cf_attribute(call, "intrinsic"))
        instruction = (cf_instruction){row, {.k = CF_MAX_BLOCK}, CF_INTERLEAVED_K};
    *out = cf_mma_unit_of(call->target, &instruction);
    return true;
}

bool cf_mma_unit_choose(cf_call *call, cf_dtype a, cf_dtype b, cf_dtype c, cf_mma_unit *out) {
    return cf_mma_unit_prefer(call, 0, a, b, c, out);
}

bool cf_mma_unit_prefer(cf_call *call, unsigned kind, cf_dtype a, cf_dtype b, cf_dtype c, cf_mma_unit *out) {
    if (!choose(call, kind, a, b, c, out)) return false;
    cf_call_rests_on(call, out->rule.evidence);
    return true;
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
    return cf_format("%d %d %d %d %d %d %u %" PRIx64, rule->kind, rule->block, rule->alignment_bits, cf_mma_floor(unit),
                     rule->dropped_bits, cf_rule_is_unusual(rule),
                     unit->flags & (CF_TF32 | CF_INTERLEAVED_K | CF_SATURATING), unit->fixes_nan ? unit->nan : 0);
}
