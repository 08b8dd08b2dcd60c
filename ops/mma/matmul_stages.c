// Where matmul applies its scales, and how it cuts K.
#include "ops/mma/matmul.h"

static bool has_scales(const cf_call *call) { return call->in[CF_MATMUL_A_SCALE] || call->in[CF_MATMUL_B_SCALE]; }

static bool check_unit_scales(cf_call *call) {
    cf_matmul_plan *plan = call->plan;
    const cf_mma_unit *unit = &plan->gemm.unit;
    const cf_setting *intrinsic = cf_call_setting(call, "intrinsic");
    if (!intrinsic) return true;
    if (!has_scales(call))
        return cf_fail_attribute(call, "intrinsic", "%s needs 'a_scale' or 'b_scale'", intrinsic->text);
    for (size_t operand = CF_MATMUL_A; operand <= CF_MATMUL_B; operand++) {
        const size_t role = CF_MATMUL_A_SCALE + operand;
        cf_scales *scales = &plan->scales[operand];
        scales->ignores_sign = unit->flags & CF_PACKED_FP4;
        if (call->in[role] &&
            (scales->values.dtype != unit->scale || (scales->blocks > 1 && scales->k_block % unit->scale_block)))
            return cf_fail_operand(call, role,
                                   "%s takes an %s scale for each %zu products, but '%s' has an %s for each %zu",
                                   intrinsic->text, cf_dtype_name(unit->scale), unit->scale_block,
                                   call->op->operands[role], cf_dtype_name(scales->values.dtype), scales->k_block);
    }
    return true;
}

// The defaults are those of DeepGEMM for blocks, of PyTorch's kernel for rows and columns, and of cuBLAS otherwise.
static bool place_scales(cf_call *call) {
    static const char *const orders[] = {"together", "a_first", "b_first", NULL};
    cf_matmul_plan *plan = call->plan;
    cf_stages *stages = &plan->gemm.stages;
    const cf_scales *a = &plan->scales[CF_MATMUL_A], *b = &plan->scales[CF_MATMUL_B];
    if (plan->gemm.unit.scale || !has_scales(call)) {
        stages->block = 0;
        if (cf_attribute(call, "scale_order"))
            return cf_fail_attribute(call, "scale_order",
                                     "scale_order is set, but no scales are applied outside the instruction");
        return !plan->gemm.unit.scale || check_unit_scales(call);
    }
    if (call->in[CF_MATMUL_METADATA] && stages->block % cf_kept_per_group(plan->gemm.unit.flags))
        return cf_fail_operand(call, CF_MATMUL_METADATA,
                               "a scale covers %zu stored values, which cuts a sparse group apart", stages->block);
    stages->scales_total = !stages->block;
    const bool by_lines = stages->scales_total && (a->lines > 1 || b->lines > 1);
    int order = by_lines ? CF_B_SCALE_FIRST : CF_SCALES_TOGETHER;
    if (!cf_attribute_choice(call, "scale_order", orders, &order)) return false;
    stages->order = (cf_scale_order)order;
    // Only the row-wise order is a kernel's source with nothing left to the compiler.
    if (call->target->architecture)
        cf_call_rests_on(call, by_lines && order == CF_B_SCALE_FIRST ? CF_PUBLISHED : CF_ASSUMED);
    return true;
}

static bool cut_k(cf_call *call) {
    cf_gemm *gemm = call->plan;
    const size_t step = gemm->unit.k, instructions = cf_ceil_div(gemm->k, step);
    int64_t splits = 0, promotion = -1;
    if (!cf_attribute_int(call, "k_splits", 1, CF_MAX_ELEMENTS, &splits) ||
        !cf_attribute_int(call, "promote_every", 0, CF_MAX_ELEMENTS, &promotion))
        return false;
    if (promotion > 0 && (size_t)promotion % step)
        return cf_fail_attribute(call, "promote_every",
                                 "promote_every is %" PRId64
                                 ", but must be a multiple of the %zu products of one instruction",
                                 promotion, step);
    gemm->stages.promotion = (size_t)CF_MAX(promotion, 0);
    if (splits > 1 && (size_t)splits > instructions)
        return cf_fail_attribute(call, "k_splits",
                                 "k_splits is %" PRId64 ", but K = %zu makes only %zu instruction%s of %zu products",
                                 splits, gemm->k, instructions, instructions == 1 ? "" : "s", step);
    if (splits > 1) {
        gemm->stages.run = cf_ceil_div(instructions, (size_t)splits) * step;
        gemm->stages.partial = call->declared.partial_dtype;
    }
    if (call->target->architecture && (splits > 1 || promotion > 0)) cf_call_rests_on(call, CF_PUBLISHED);
    return true;
}

bool cf_prepare_stages(cf_call *call) {
    cf_gemm *gemm = call->plan;
    cf_stages *stages = &gemm->stages;
    const cf_mma_unit *unit = &gemm->unit;
    const cf_tensor *c = call->in[CF_MATMUL_C], *alpha = call->in[CF_MATMUL_ALPHA];
    if (alpha && (alpha->count != 1 || !cf_is_float(alpha->dtype)))
        return cf_fail_operand(call, CF_MATMUL_ALPHA, "'alpha' must be one float, not %s", cf_tensor_text(alpha).text);
    if (!place_scales(call) || !cut_k(call)) return false;
    stages->any = stages->run || stages->promotion || stages->block || stages->scales_total || alpha ||
                  (c && c->dtype != unit->c);
    if (!stages->any || (cf_is_float(unit->d) && unit->d != CF_F64 && unit->c == unit->d)) return true;
    cf_error_set(call->error, call->where,
                 "scales, alpha, k_splits and promote_every need float sums of one dtype up to f32, but these are %s",
                 unit->c == unit->d ? cf_dtype_name(unit->d) : "of two");
    return cf_is_integer(unit->a) && has_scales(call) &&
           cf_hint(call->error, "if the operands' bytes are codes, state their dtype: f8e4m3fn, f4e2m1fn for one fp4 "
                                "in each byte, or f4e2m1fn_x2 for two");
}
