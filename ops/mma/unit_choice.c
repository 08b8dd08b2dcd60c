#include "ops/mma/unit_choice.h"

#include "interp/units/matrix/sparsity.h"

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
    *out = cf_mma_unit_complete(unit, call->target, CF_MAX_BLOCK);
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

bool cf_mma_unit_prefer(cf_call *call, unsigned kind, cf_dtype a, cf_dtype b, cf_dtype c, cf_mma_unit *out) {
    return cf_mma_unit_for(call, &(cf_operand_types){a, b, c, .kind = kind}, out) &&
           (cf_is_plain_unit(out) ||
            cf_fail_attribute(call, "intrinsic", "%s takes no scaled, sparse or virtual intrinsic", call->op->name));
}

bool cf_check_metadata(cf_call *call, size_t operand, const cf_mma_unit *unit) {
    const cf_tensor *metadata = call->in[operand];
    if (!metadata) return true;
    bool valid[UINT8_MAX + 1];
    for (size_t code = 0; code < CF_COUNT(valid); code++) valid[code] = cf_is_valid_metadata(unit, code);
    const uint8_t *codes = metadata->data;
    for (size_t i = 0; i < metadata->count; i++) {
        if (valid[codes[i]]) continue;
        cf_error_set(call->error, metadata->where, "%s%s is %d, which is not valid metadata", metadata->name,
                     cf_coordinates_text(&metadata->shape, i).text, codes[i]);
        return cf_hint(call->error, "each element is i0 + 4 * i1 for one group, here %s",
                       cf_valid_metadata_text(unit).text);
    }
    return true;
}
