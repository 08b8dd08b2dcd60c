// How the dump of a product is most likely meant.
#include "conformance/families/mma/mma.h"
#include "conformance/verdict/compare.h"
#include "ops/mma/matmul.h"
#include "ops/mma/ops.h"

enum { A, B, C };

// Without fast accumulation, cuBLAS and CUTLASS promote on the two generations whose fp8 sums are short.
static bool take_fast_accum(cf_dump *dump, const char *value) {
    const int sm = dump->test.program.target->sm;
    if (!cf_spelled("true 1 false 0", value))
        return cf_fail(&dump->test.error, CF_NOWHERE, "use_fast_accum must be true or false, not '%.40s'", value);
    return cf_dump_set_attribute(dump, "promote_every",
                                 cf_spelled("false 0", value) && (sm == 89 || sm == 90) ? "128" : "0");
}

static bool take_scale_layout(cf_dump *dump, const char *value) {
    return cf_dump_set_attribute(dump, "a_scale_layout", value) && cf_dump_set_attribute(dump, "b_scale_layout", value);
}

const cf_foreign_argument cf_product_arguments[] = {
    {"use_fast_accum", take_fast_accum}, {"scale_layout", take_scale_layout}, {0}};

static bool is_set(const cf_dump *dump, const char *name) { return cf_node_get(&dump->attributes, name); }

// Whoever says how fp8 is promoted means a library's kernel, and those use the newest unit.
static bool assume_library_unit(cf_dump *dump) {
    const int sm = dump->test.program.target->sm;
    if (!is_set(dump, "promote_every") || is_set(dump, "intrinsic") || !cf_is_fp8(dump->tensors[A].dtype) ||
        !cf_is_fp8(dump->tensors[B].dtype))
        return true;
    return (sm != 90 && sm != 100) || cf_dump_assume(dump, "intrinsic", sm == 90 ? "wgmma" : "tcgen05");
}

// How the shape of an operand's MX or NVFP4 scales reads.
typedef struct {
    bool plain, swizzled;
} reading;

static reading reading_of(const cf_dump *dump, size_t operand) {
    const cf_tensor *values = &dump->tensors[operand], *scale = &dump->tensors[CF_MATMUL_A_SCALE + operand];
    const size_t block = cf_usual_scale_block(scale->dtype);
    bool transposed = false;
    if (!block || scale->count == 1 || values->shape.rank < 2) return (reading){.plain = true};
    (void)cf_node_bool(cf_node_get(&dump->attributes, operand == A ? "transpose_a" : "transpose_b"), "", &transposed,
                       &(cf_error){0});
    const size_t k_axis = transposed == (operand == B) ? 1 : 2;
    const size_t depth = cf_extent_from_end(values, k_axis), lines = cf_extent_from_end(values, 3 - k_axis);
    const size_t blocks = cf_extent_from_end(scale, k_axis), scaled_lines = cf_extent_from_end(scale, 3 - k_axis);
    const cf_scales swizzled = {.lines = lines, .blocks = cf_ceil_div(depth, block), .layout = CF_SCALES_128X4};
    return (reading){
        scale->shape.rank >= 2 && scale->count && lines % scaled_lines == 0 && depth % (blocks * CF_SCALE_GROUP) == 0,
        scale->count == cf_scales_size(&swizzled) * cf_shape_span(&values->shape, 0, values->shape.rank - 2)};
}

// torch._scaled_mm takes these scales swizzled, in any shape. That is assumed once either makes no sense as it stands.
static bool assume_swizzle(cf_dump *dump) {
    static const char *const attributes[] = {"a_scale_layout", "b_scale_layout"};
    const cf_target *target = dump->test.program.target;
    const reading readings[] = {reading_of(dump, A), reading_of(dump, B)};
    const bool is_needed = (!readings[A].plain && readings[A].swizzled) || (!readings[B].plain && readings[B].swizzled);
    if (!is_needed || (target->architecture && !target->sm) || is_set(dump, attributes[A]) ||
        is_set(dump, attributes[B]) || is_set(dump, "scale_block"))
        return true;
    for (size_t i = A; i <= B; i++)
        if (readings[i].swizzled && !cf_dump_assume(dump, attributes[i], "128x4")) return false;
    return true;
}

// Libraries round the number of blocks up. That is assumed where it does not divide the length, but the usual block
// fits.
static bool assume_short_blocks(cf_dump *dump) {
    enum { USUAL_F32_BLOCK = 128 };
    if (is_set(dump, "a_scale_layout") || is_set(dump, "b_scale_layout") || is_set(dump, "scale_block")) return true;
    for (size_t i = 0; i < 4; i++) {
        const cf_tensor *scale = &dump->tensors[CF_MATMUL_A_SCALE + i / 2];
        const size_t length = cf_extent_from_end(&dump->tensors[i / 2], 1 + i % 2),
                     count = cf_extent_from_end(scale, 1 + i % 2);
        const size_t block = cf_usual_scale_block(scale->dtype) ? cf_usual_scale_block(scale->dtype) : USUAL_F32_BLOCK;
        if (count && length % count && cf_ceil_div(length, block) == count)
            return cf_dump_assume(dump, "scale_block", cf_format("%zu", block).text);
    }
    return true;
}

// A factor that was typed as a whole number.
static bool widen_factors(cf_dump *dump) {
    for (cf_tensor *factor = &dump->tensors[CF_MATMUL_A_SCALE]; factor <= &dump->tensors[CF_MATMUL_ALPHA]; factor++)
        if (factor->dtype == CF_I32 && !factor->shape.rank &&
            !cf_tensor_convert(factor, CF_F32, CF_NEAREST, &dump->test.arena, &dump->test.error))
            return false;
    return true;
}

// In a case, a 16-bit c makes matmul accumulate in 16 bits. In a dump it is far more often a bias.
static bool may_have_bias(const cf_dump *dump) {
    const cf_tensor *c = &dump->tensors[C];
    const bool is_scaled = dump->tensors[CF_MATMUL_A_SCALE].name || dump->tensors[CF_MATMUL_B_SCALE].name ||
                           dump->tensors[CF_MATMUL_ALPHA].name;
    return dump->op == &cf_op_matmul && !dump->adapted && !is_scaled && cf_is_16_bit_float(c->dtype) &&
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
    if (dump->op == &cf_op_matmul &&
        (!widen_factors(dump) || !assume_swizzle(dump) || !assume_short_blocks(dump) || !assume_library_unit(dump)))
        return false;
    if (!target->architecture || !may_have_bias(dump)) return true;
    return cf_default_intrinsic(target, given[A].dtype, given[B].dtype, given[C].dtype) || widen_bias(dump, &given[C]);
}

static bool prepare_again(cf_call *call) {
    call->setting_count = 0;
    call->evidence = CF_DEFINED;
    return cf_call_prepare(call);
}

static bool run_with(cf_dump *dump, const char *name, const char *value) {
    cf_call *call = cf_dump_call(dump);
    return cf_dump_assume(dump, name, value) && prepare_again(call) && cf_call_run(call);
}

static bool judge_product(const cf_dump *dump, cf_comparison *out) {
    const cf_tensor *theirs = &dump->outputs->tensor;
    return cf_compare(&(cf_compare_rule){CF_BY_ALLOWED, .detail = CF_TERSE}, dump->outputs->value, &theirs, out);
}

static bool may_be_of_wgmma(const cf_dump *dump) {
    const cf_call *call = cf_dump_call(dump);
    const cf_mma_unit *unit = cf_call_unit(call);
    return dump->op == &cf_op_matmul && cf_is_fp8(unit->a) && call->target->sm && !cf_attribute(call, "intrinsic") &&
           cf_intrinsic_of_kind(call->target, unit->a, unit->b, unit->c, CF_WGMMA);
}

// Some forms of product cannot be promoted.
static bool has_bits_of_wgmma(cf_dump *dump) {
    return cf_has_interpreters_bits(dump->outputs) ||
           (!is_set(dump, "promote_every") && run_with(dump, "promote_every", "128") &&
            cf_has_interpreters_bits(dump->outputs));
}

// Hopper has two fp8 units, and a kernel's author seldom knows which one the compiler chose. The coarser one is taken
// only on evidence: the output has its very bits, with or without the libraries' promotion. Or it has 16 bits, and is
// too accurate for the wider allowance to hide a fault that they could show.
static bool reconsider_unit(cf_dump *dump, bool *out_changed) {
    const bool is_narrow = cf_is_narrow_float(dump->outputs->tensor.dtype);
    if (!may_be_of_wgmma(dump) || (!is_narrow && cf_has_interpreters_bits(dump->outputs))) return true;
    cf_comparison finer, coarser;
    if (!judge_product(dump, &finer)) return false;
    const bool passes = !finer.mismatches && !cf_is_inconclusive(&finer);
    const bool keeps_unit = passes || cf_has_interpreters_bits(dump->outputs);
    if (keeps_unit && !is_narrow) return true;
    const uint32_t stated = dump->attributes.count;
    if (!run_with(dump, "intrinsic", "wgmma")) return false;
    if (keeps_unit) {
        if (!judge_product(dump, &coarser)) return false;
        dump->other_reading.usual_reach = coarser.allowance.usual_reach;
        dump->other_reading.worst_reach = coarser.allowance.worst_reach;
    } else {
        // One rounding to bf16, which is as much as losing one term in 2^16 would leave.
        const bool is_accurate = is_narrow && finer.allowance.error <= 0x1p-8;
        if (is_accurate || has_bits_of_wgmma(dump)) return true;
    }
    dump->attributes.count = stated;
    *out_changed = true;
    return prepare_again(cf_dump_call(dump));
}

bool cf_reconsider_product_dump(cf_dump *dump, bool *out_changed) {
    *out_changed = may_have_bias(dump) && !cf_has_interpreters_bits(dump->outputs);
    if (!*out_changed) return reconsider_unit(dump, out_changed);
    return widen_bias(dump, &cf_program_find(&dump->test.program, "c")->tensor) && prepare_again(cf_dump_call(dump));
}

void cf_advise_product_dump(cf_dump *dump) {
    if (dump->test.error.code == CF_MISSING_RESULT && dump->op == &cf_op_matmul && dump->tensors[C].name)
        (void)cf_hint_at_file(&dump->test.error,
                              "'c' is what matmul adds to the product; if yours is the product, write d=FILE:c");
}
