// The tuned paths of scaled, sparse and staged products against the definition.
#include "interp/units/matrix/sparsity.h"
#include "tests/support/hard_values.h"

typedef struct {
    const char *target, *attributes;
    cf_dtype a, b, c, scale;
    size_t block; // Stored values under one scale, or 0 for all of them.
    size_t kept;  // Stored values in a sparse group, or 0.
} form;

#define E4M3 CF_E4M3FN
#define NO CF_NO_DTYPE
static const form forms[] = {
    {"sm_120", "", E4M3, CF_E5M2, CF_F32, CF_E8M0, 32},
    {"sm_100", "", CF_E3M2, CF_E2M1, CF_F32, CF_E8M0, 128},
    {"sm_120", "", CF_E2M1, CF_E2M1, CF_F32, CF_E8M0, 32},
    {"sm_120", "", CF_E2M1, CF_E2M1, CF_F32, E4M3, 16},
    {"sm_100", "k_splits: 2, partial_dtype: f16", CF_E2M1, CF_E2M1, CF_BF16, CF_E8M0, 16},
    {"gfx950", "", CF_E5M2, CF_E2M3, CF_F32, CF_E8M0, 32},
    {"ieee", "", CF_E2M1, CF_E2M1, CF_F32, E4M3, 16},
    {"sm_90", "intrinsic: wgmma, out_dtype: bf16", E4M3, E4M3, CF_BF16, CF_F32, 128},
    {"sm_90", "scale_order: a_first, promote_every: 32", E4M3, CF_E5M2, CF_F32, CF_F32, 64},
    {"sm_89", "promote_every: 64", E4M3, E4M3, CF_F32, CF_F32},
    {"sm_120", "scale_order: b_first, k_splits: 3", E4M3, E4M3, CF_F32, CF_BF16, 16},
    {"gfx942", "", CF_BF16, CF_E2M1, CF_F32, CF_E8M0, 32},
    {"sm_80", "k_splits: 5, partial_dtype: bf16", CF_BF16, CF_BF16, CF_F32},
    {"gfx1201", "promote_every: 16", CF_F16, CF_F16, CF_F16},
    {"sm_90", "", CF_BF16, CF_BF16, CF_F32, NO, 0, 2},
    {"sm_80", "", CF_F16, CF_F16, CF_F32, NO, 0, 2},
    {"sm_80", "", CF_F16, CF_F16, CF_F16, NO, 0, 2},
    {"sm_80", "intrinsic: tf32", CF_F32, CF_F32, CF_F32, NO, 0, 1},
    {"sm_89", "", E4M3, CF_E5M2, CF_F32, NO, 0, 2},
    {"sm_90", "", CF_E5M2, CF_E5M2, CF_F32, NO, 0, 2},
    {"sm_90", "intrinsic: wgmma", E4M3, E4M3, CF_F32, CF_F32, 64, 2},
    {"sm_120", "", E4M3, CF_E2M3, CF_F32, CF_E8M0, 32, 2},
    {"sm_120", "", CF_E2M1, CF_E2M1, CF_F32, E4M3, 16, 4},
    {"sm_80", "", CF_I8, CF_U8, CF_I32, NO, 0, 2},
    {"sm_80", "intrinsic: mma.sp.sync.aligned.m16n8k64.row.col.satfinite.s32.s8.s8.s32", CF_I8, CF_I8, CF_I32, NO, 0,
     2},
    {"gfx942", "", CF_F16, CF_F16, CF_F32, NO, 0, 2},
    {"gfx942", "", CF_BF16, CF_BF16, CF_F32, NO, 0, 2},
    {"gfx942", "", CF_E4M3FNUZ, CF_E5M2FNUZ, CF_F32, NO, 0, 2},
    {"gfx942", "", CF_E5M2FNUZ, CF_E5M2FNUZ, CF_F32, CF_F32, 32, 2},
    {"gfx1201", "", CF_BF16, CF_BF16, CF_F32, NO, 0, 2},
    {"ieee", "k_splits: 3", CF_BF16, CF_BF16, CF_F32, NO, 0, 2},
    {"ieee", "", CF_F16, CF_F16, CF_F16, NO, 0, 2},
    {"ieee", "", CF_E2M1, CF_E2M1, CF_F32, CF_E8M0, 32, 4},
};

static const char *input(const char *name, cf_dtype dtype, size_t rows, size_t columns, bool transposed) {
    return test_format("%s: {dtype: %s, shape: [%zu, %zu], fill: 1}, ", name, cf_dtype_name(dtype),
                       transposed ? columns : rows, transposed ? rows : columns);
}

static const char *case_of(const form *row, size_t m, size_t n, size_t k, bool transpose_a, bool transpose_b) {
    const size_t blocks = row->block ? cf_ceil_div(k, row->block) : 1;
    return test_format(
        "{target: %s, op: matmul, attrs: {transpose_a: %d, transpose_b: %d, %s%s}, inputs: {%s%s%s%s%s%s}}",
        row->target, transpose_a, transpose_b, row->block ? test_format("scale_block: %zu, ", row->block) : "",
        row->attributes, input("a", row->a, m, k, transpose_a),
        input("b", row->b, row->kept ? 2 * k : k, n, transpose_b), input("c", row->c, m, n, false),
        row->scale ? input("a_scale", row->scale, m, blocks, transpose_a) : "",
        row->scale ? input("b_scale", row->scale, blocks, n, transpose_b) : "",
        row->kept ? input("metadata", CF_U8, m, k / row->kept, transpose_a) : "");
}

// The codes of fp6 and fp4 are so few that every one is ordinary.
static void fill_factors(stream *random, const cf_tensor *tensor, family kind) {
    fill_hard(random, tensor, cf_is_microscaling(tensor->dtype) && kind != SPARSE && kind != NEAR_TWO ? ANY_BITS : kind,
              false);
}

static void fill_scales(stream *random, const cf_tensor *tensor, family kind) {
    fill_hard(random, tensor, kind == SPARSE && tensor->dtype == CF_E8M0 ? WIDE : kind, false);
    for (size_t i = 0; tensor->dtype == CF_E8M0 && kind != ANY_BITS && i < tensor->count; i++)
        while (cf_is_nan(CF_E8M0, cf_get(tensor, i)) && next_below(random, 200))
            cf_set(tensor, i, hard_value(random, CF_E8M0, kind == SPARSE ? WIDE : kind, false));
}

static void check_product(const form *row, stream *random, family kind, size_t m, size_t n, size_t k) {
    const char *yaml = case_of(row, m, n, k, next_below(random, 2), next_below(random, 2));
    cf_case *scalar = load_case(yaml, CF_ISA_SCALAR);
    const cf_tensor *c = tensor_of(scalar, "c"), *metadata = row->kept ? tensor_of(scalar, "metadata") : NULL;
    fill_factors(random, tensor_of(scalar, "a"), kind);
    fill_factors(random, tensor_of(scalar, "b"), kind);
    fill_hard(random, c, next_below(random, 3) ? kind : SPARSE, true);
    if (row->scale) fill_scales(random, tensor_of(scalar, "a_scale"), kind);
    if (row->scale) fill_scales(random, tensor_of(scalar, "b_scale"), next_below(random, 2) ? kind : ORDINARY);
    for (size_t i = 0; metadata && i < metadata->count; i++) {
        do cf_set(metadata, i, next_below(random, 16));
        while (!cf_is_valid_metadata(cf_call_unit(scalar->program.steps[0]), cf_get(metadata, i)));
    }
    run_steps(scalar);
    assert_isas_agree(test_format("%s # family %d", yaml, kind), scalar);
    cf_case_close(scalar);
}

START_TEST(tuned_equals_definition) {
    stream random = {(uint64_t)_i};
    for (family kind = ORDINARY; kind < FAMILY_COUNT; kind++)
        check_product(&forms[_i], &random, kind, 1 + next_below(&random, 5), 1 + next_below(&random, 70),
                      80 + 4 * next_below(&random, 20));
    check_product(&forms[_i], &random, ORDINARY, 18, 67, 96);
    check_product(&forms[_i], &random, SPARSE, 2, 9, 548);
}
END_TEST

START_TEST(patches_equal_definition) {
    stream random = {(uint64_t)_i};
    const form rows[] = {{"sm_120", "", CF_E2M1, CF_E2M1, CF_F32, E4M3, 16, 4},
                         {"sm_89", "", E4M3, E4M3, CF_F32, CF_F32, 4}};
    check_product(&rows[_i], &random, ORDINARY, 201, 3, 32);
    check_product(&rows[_i], &random, ORDINARY, 17, 530, 8);
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, tuned_equals_definition, forms);
    tcase_add_loop_test(tests, patches_equal_definition, 0, 2);
    return cf_isa_best() != CF_ISA_SCALAR;
}
