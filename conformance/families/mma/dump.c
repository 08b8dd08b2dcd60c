// How the dump of a product is most likely meant.
#include "conformance/explain/attempt.h"
#include "conformance/families/mma/mma.h"
#include "ops/mma/intrinsic.h"
#include "ops/mma/ops.h"
#include "ops/mma/unit.h"
#include "ops/orders/signal.h"

enum { A, B, C };

// In a case, a 16-bit c makes matmul accumulate in 16 bits. In a dump it is far more often a bias.
static bool may_have_bias(const cf_dump *dump) {
    const cf_tensor *c = &dump->tensors[C];
    return dump->op == &cf_op_matmul && !dump->adapted && cf_is_16_bit_float(c->dtype) &&
           cf_node_get(&dump->attributes, "out_dtype") && dump->tensors[CF_FIRST_RESULT].name &&
           !cf_node_get(&dump->attributes, "intrinsic");
}

static bool widen_bias(cf_dump *dump, cf_tensor *c) {
    cf_dump_note(
        dump, "'c' is taken as a bias, and the accumulator as f32; name an intrinsic if the kernel accumulates in %s",
        cf_dtype_name(c->dtype));
    dump->adapted = true;
    return cf_tensor_convert(c, CF_F32, CF_NEAREST, &dump->test.arena, &dump->test.error);
}

bool cf_adapt_product_dump(cf_dump *dump) {
    const cf_target *target = dump->test.program.target;
    cf_tensor *given = dump->tensors;
    if (!target->architecture || !may_have_bias(dump)) return true;
    return cf_default_intrinsic(target, given[A].dtype, given[B].dtype, given[C].dtype) || widen_bias(dump, &given[C]);
}

static bool prepare_again(cf_call *call) {
    call->setting_count = 0;
    call->evidence = CF_DEFINED;
    return cf_call_prepare(call);
}

// Hopper has two fp8 units, and a kernel's author seldom knows which one the compiler chose. The coarser one is taken
// only on evidence: the output has its very bits, or is too accurate to hide a fault under its wider allowance.
static bool reconsider_unit(cf_dump *dump, bool *out_changed) {
    cf_call *call = cf_dump_call(dump);
    const cf_mma_unit *unit = cf_call_unit(call);
    const cf_tensor *own = call->out[0], *theirs = &dump->outputs->tensor;
    cf_comparison comparison;
    if (dump->op != &cf_op_matmul || !cf_is_fp8(unit->a) || !call->target->sm || cf_attribute(call, "intrinsic") ||
        !cf_intrinsic_of_kind(call->target, unit->a, unit->b, unit->c, CF_WGMMA))
        return true;
    if (!cf_compare(&(cf_compare_rule){CF_BY_ALLOWED, .detail = CF_TERSE}, dump->outputs->value, &theirs, &comparison))
        return false;
    if (!comparison.mismatches) return true;
    const cf_residual residual = cf_residual_of(own, theirs);
    if (!cf_dump_assume(dump, "intrinsic", "wgmma") || !prepare_again(call) || !cf_call_run(call)) return false;
    if (cf_is_accurate(residual.squares, residual.size_squares) ||
        !memcmp(own->data, theirs->data, cf_tensor_bytes(own)))
        return true;
    dump->attributes.count--;
    *out_changed = true;
    return prepare_again(call);
}

bool cf_reconsider_product_dump(cf_dump *dump, bool *out_changed) {
    *out_changed = may_have_bias(dump);
    if (!*out_changed) return reconsider_unit(dump, out_changed);
    return widen_bias(dump, &cf_program_find(&dump->test.program, "c")->tensor) && prepare_again(cf_dump_call(dump));
}

void cf_advise_product_dump(cf_dump *dump) {
    if (dump->test.error.code == CF_MISSING_RESULT && dump->op == &cf_op_matmul && dump->tensors[C].name)
        (void)cf_hint_at_file(&dump->test.error,
                              "'c' is what matmul adds to the product; if yours is the product, write d=FILE:c");
}
