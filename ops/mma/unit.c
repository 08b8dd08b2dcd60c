#include "ops/mma/unit.h"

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

// Whether a sparse form is known to be the dense rule on the stored values. For the others, that is an assumption.
static bool is_known_sparse_form(const cf_mma_unit *unit, const cf_target *target) {
    if (unit->accumulator != CF_F32 || target->like) return false;
    if (target->architecture == CF_RDNA4) return unit->a == CF_F16;
    const bool is_e4m3 = unit->a == CF_E4M3FN && unit->b == CF_E4M3FN && !unit->scale;
    return target->architecture == CF_SM120 && (is_e4m3 || unit->flags & CF_PACKED_FP4);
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
    if (unit.rule.evidence && (unit.k_order || (unit.flags & CF_SPARSE && !is_known_sparse_form(&unit, target))))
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
    return complete(unit, target, unit.k);
}

static bool is_small_float(cf_dtype dtype) {
    return cf_is_float(dtype) && cf_bit_width(dtype) <= 8 && dtype != CF_E8M0;
}

// Without an instruction: `ieee`, and the f32 and f64 products that any GPU does by FMA.
static bool choose_plain(cf_call *call, const cf_operand_types *types, cf_mma_unit *out) {
    const cf_dtype a = types->a, b = types->b, c = types->c;
    const bool small = is_small_float(a) && is_small_float(b), sparse = types->kind & CF_SPARSE;
    const bool floats = small || (cf_is_float(a) && a == b && a != CF_E8M0);
    if (!floats && !(cf_is_integer(a) && cf_is_integer(b)))
        return cf_fail_dtype(call, cf_is_float(a), "%s cannot multiply %s by %s", call->op->name, cf_dtype_name(a),
                             cf_dtype_name(b));
    if (call->target->architecture && (sparse || !((a == CF_F32 || a == CF_F64) && a == b && c == a))) {
        cf_error_set(call->error, call->where, "%s has no %smatrix instruction for %s * %s + %s%s", call->target->name,
                     sparse ? "sparse " : "", cf_dtype_name(a), cf_dtype_name(b), cf_dtype_name(c),
                     types->scale ? " with these scales" : "");
        return cf_hint(call->error, "'conform list intrinsics --target %s' shows those it has", call->target->name);
    }
    const bool accumulates =
        floats ? cf_is_float(c) && cf_bit_width(c) >= (a == CF_F64 ? 64 : 16) : c == CF_I32 || c == CF_I64;
    if (!accumulates)
        return cf_fail(call->error, call->where, "products of %s cannot accumulate in %s", cf_dtype_name(a),
                       cf_dtype_name(c));
    cf_mma_unit unit = {.flags = sparse ? CF_SPARSE : 0, .a = a, .b = b, .c = c, .d = c, .k = 1};
    if (small && c == CF_F32 && types->scale && types->scale_block % CF_SCALE_GROUP == 0) {
        unit.scale = types->scale;
        unit.k = unit.scale_block = CF_SCALE_GROUP;
        if (a == CF_E2M1 && b == CF_E2M1) unit.flags |= CF_PACKED_FP4;
    }
    if (sparse) unit.k = CF_MAX(unit.k, cf_kept_per_group(unit.flags));
    *out = complete(unit, call->target, CF_MAX_BLOCK);
    return true;
}

// An instruction that applies the scales if there is one, else one that leaves them to the kernel.
static const cf_intrinsic *row_of_kind(const cf_target *target, cf_operand_types types, unsigned kind) {
    types.kind = kind | (types.kind & CF_SPARSE);
    const cf_intrinsic *row = cf_intrinsic_for(target, &types);
    if (row || !types.scale) return row;
    types.scale = CF_NO_DTYPE;
    return cf_intrinsic_for(target, &types);
}

// People say "tf32", "wgmma" or "tcgen05" for the target's usual instruction of that kind.
static bool read_intrinsic(cf_call *call, const cf_operand_types *types, const char **out_name) {
    static const struct {
        const char *name;
        unsigned flag;
    } kinds[] = {{"tf32", CF_TF32}, {"wgmma", CF_WGMMA}, {"tcgen05", CF_TCGEN05}};
    const cf_target *target = call->target;
    const cf_intrinsic *row = types->kind && target->sm ? row_of_kind(target, *types, types->kind) : NULL;
    if (!row || row->flags & CF_TF32) row = target->architecture ? row_of_kind(target, *types, 0) : NULL;
    *out_name = row ? row->name : NULL;
    if (!cf_attribute_text(call, "intrinsic", out_name)) return false;
    for (size_t i = 0; *out_name && i < CF_COUNT(kinds); i++) {
        if (!cf_spelled(kinds[i].name, *out_name)) continue;
        row = row_of_kind(target, *types, kinds[i].flag);
        if (!row)
            return cf_fail_attribute(call, "intrinsic", "%s has no %s instruction for %s * %s + %s", target->name,
                                     *out_name, cf_dtype_name(types->a), cf_dtype_name(types->b),
                                     cf_dtype_name(types->c));
        *out_name = row->name;
        cf_call_note(call, (cf_setting){"intrinsic", CF_SETTING_TEXT, .text = row->name});
    }
    return true;
}

static bool choose(cf_call *call, const cf_operand_types *given, cf_mma_unit *out) {
    const cf_dtype a = given->a, b = given->b, c = given->c;
    cf_operand_types types = *given;
    if (!c) types.c = cf_usual_accumulator(a);
    const char *name;
    if (!read_intrinsic(call, &types, &name)) return false;
    if (!name) return choose_plain(call, &types, out);

    cf_instruction instruction;
    if (!cf_instruction_match(name, call->target, false, &types, &instruction, cf_attribute_location(call, "intrinsic"),
                              call->error))
        return false;
    const cf_intrinsic *row = instruction.row;
    if (row->a != a || row->b != b || (c && row->c != c))
        return cf_fail_attribute(call, "intrinsic", "%s computes %s%s * %s + %s, but the operands are %s * %s%s%s",
                                 name, row->flags & CF_ANY_TYPES ? "products such as " : "", cf_dtype_name(row->a),
                                 cf_dtype_name(row->b), cf_dtype_name(row->c), cf_dtype_name(a), cf_dtype_name(b),
                                 c ? " + " : "", c ? cf_dtype_name(c) : "");
    // A probed device chose its own instruction, whose K may be any. Only RDNA4's rule heeds the flag.
    if (call->target->like && !cf_attribute(call, "intrinsic") && !row->scale &&
        !(row->flags & (CF_SPARSE | CF_TCGEN05)))
        instruction = (cf_instruction){row, {.k = CF_MAX_BLOCK}, CF_INTERLEAVED_K};
    *out = cf_mma_unit_of(call->target, &instruction);
    if (!(row->flags & CF_SPARSE)) out->k = row->tile->k;
    return true;
}

bool cf_mma_unit_for(cf_call *call, const cf_operand_types *types, cf_mma_unit *out) {
    if (!choose(call, types, out)) return false;
    cf_call_rests_on(call, out->rule.evidence);
    return true;
}

bool cf_mma_unit_choose(cf_call *call, cf_dtype a, cf_dtype b, cf_dtype c, cf_mma_unit *out) {
    return cf_mma_unit_prefer(call, 0, a, b, c, out);
}

bool cf_mma_unit_prefer(cf_call *call, unsigned kind, cf_dtype a, cf_dtype b, cf_dtype c, cf_mma_unit *out) {
    return cf_mma_unit_for(call, &(cf_operand_types){a, b, c, .kind = kind}, out) &&
           (cf_is_plain_unit(out) ||
            cf_fail_attribute(call, "intrinsic", "%s takes no scaled, sparse or virtual intrinsic", call->op->name));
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
