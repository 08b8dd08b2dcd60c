// In a case, a 16-bit c makes matmul accumulate in 16 bits. In a dump it is far more often a bias.
#include "conformance/families/mma/mma.h"
#include "ops/mma/intrinsic.h"
#include "ops/mma/ops.h"

enum { A, B, C };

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

bool cf_reconsider_product_dump(cf_dump *dump, bool *out_changed) {
    *out_changed = may_have_bias(dump);
    if (!*out_changed) return true;
    cf_call *call = cf_dump_call(dump);
    call->setting_count = 0;
    call->evidence = CF_DEFINED;
    return widen_bias(dump, &cf_program_find(&dump->test.program, "c")->tensor) && cf_call_prepare(call);
}

void cf_advise_product_dump(cf_dump *dump) {
    if (dump->test.error.code == CF_MISSING_RESULT && dump->op == &cf_op_matmul && dump->tensors[C].name)
        (void)cf_hint_at_file(&dump->test.error,
                              "'c' is what matmul adds to the product; if yours is the product, write d=FILE:c");
}
