// The tuned path against the definition, for every distinct matrix unit.
#include "conformance/case/target_file.h"
#include "conformance/case/yaml_reader.h"
#include "interp/numbers/conversion.h"
#include "interp/units/matrix/tuned/tile.h"
#include "tests/support/hard_values.h"

#include <omp.h>

typedef struct {
    const cf_target *target;
    cf_text intrinsic; // Empty: the default.
    cf_mma_unit unit;
} form;

static form forms[256];
static size_t form_count;

static bool same_arithmetic(const cf_mma_unit *x, const cf_mma_unit *y) {
    const unsigned flags = CF_TF32 | CF_INTERLEAVED_K | CF_SATURATING;
    return x->rule.kind == y->rule.kind && x->rule.block == y->rule.block &&
           x->rule.alignment_bits == y->rule.alignment_bits && x->a == y->a && x->b == y->b && x->c == y->c &&
           x->d == y->d && x->nan == y->nan && !((x->flags ^ y->flags) & flags);
}

static void add_form(const cf_target *target, cf_text name) {
    cf_instruction instruction;
    if (!cf_instruction_find(name.text, target, false, &instruction, CF_NOWHERE, &(cf_error){0})) return;
    const cf_mma_unit unit = cf_mma_unit_of(target, &instruction);
    if (!cf_is_plain_unit(&unit)) return; // test_forms_tuned has those.
    // fp6 and fp4 share fp8's kernels, so one pair of each with itself is enough.
    if ((cf_is_microscaling(unit.a) || cf_is_microscaling(unit.b)) && unit.a != unit.b) return;
    for (size_t i = 0; i < form_count; i++)
        if (same_arithmetic(&forms[i].unit, &unit)) return;
    forms[form_count++] = (form){target, name, unit};
}

static const char *matmul_case(const form *chosen, size_t m, size_t n, size_t k, size_t variant) {
    const cf_mma_unit *unit = &chosen->unit;
    const bool transpose_a = variant & 1, transpose_b = variant & 2;
    const char *out_dtype = variant % 7 == 6 && cf_is_float(unit->d) ? "out_dtype: bf16, " : "";
    return test_format("{target: %s, op: matmul, attrs: {%s%s%s, transpose_a: %d, transpose_b: %d}, inputs: {"
                       "a: {dtype: %s, shape: [%zu, %zu], fill: 0}, b: {dtype: %s, shape: [%zu, %zu], fill: 0},"
                       "c: {dtype: %s, shape: [%zu, %zu], fill: 0}}}",
                       chosen->target->name, out_dtype, chosen->intrinsic.text[0] ? "intrinsic: " : "out_dtype: ",
                       chosen->intrinsic.text[0] ? chosen->intrinsic.text : cf_dtype_name(unit->d), transpose_a,
                       transpose_b, cf_dtype_name(unit->a), transpose_a ? k : m, transpose_a ? m : k,
                       cf_dtype_name(unit->b), transpose_b ? n : k, transpose_b ? k : n, cf_dtype_name(unit->c), m, n);
}

static void check_product(const form *chosen, stream *random, family kind, size_t m, size_t n, size_t k) {
    const char *yaml = matmul_case(chosen, m, n, k, next_below(random, chosen->intrinsic.text[0] ? 28 : 4));
    cf_case *scalar = load_case(yaml, CF_ISA_SCALAR);
    const cf_tensor *c = tensor_of(scalar, "c"), *d = tensor_of(scalar, "d");
    fill_hard(random, tensor_of(scalar, "a"), kind, false);
    fill_hard(random, tensor_of(scalar, "b"), kind == SPARSE && m % 2 ? LOW : kind, false);
    if (cf_is_float(d->dtype) && next_below(random, 3) == 0) { // A c that cancels the products.
        run_steps(scalar);
        cf_cast_run(CF_ISA_SCALAR, d->dtype, d->data, c->dtype, c->data, d->count);
        for (size_t i = 0; i < c->count; i++) cf_set(c, i, cf_get(c, i) ^ cf_sign_bit(c->dtype));
    } else {
        fill_hard(random, c, next_below(random, 4) ? kind : (family)next_below(random, FAMILY_COUNT), true);
    }
    for (size_t i = 0; chosen->unit.flags & CF_SATURATING && i < c->count; i++)
        cf_set(c, i, 0x7fff0000 + next_below(random, 0x20000));
    run_steps(scalar);
    assert_isas_agree(test_format("%s # family %d", yaml, kind), scalar);
    cf_case_close(scalar);
}

START_TEST(tuned_equals_definition) {
    stream random = {(uint64_t)_i};
    for (family kind = ORDINARY; kind < FAMILY_COUNT; kind++) {
        check_product(&forms[_i], &random, kind, 1 + next_below(&random, 20), 1 + next_below(&random, 70),
                      next_below(&random, 40));
        check_product(&forms[_i], &random, kind, 3, 64, (size_t)forms[_i].unit.rule.block);
    }
    check_product(&forms[_i], &random, ORDINARY, 2, 9, CF_TILE_DEPTH + 21);
}
END_TEST

static const struct {
    const char *target;
    cf_dtype a, c;
} usual[] = {{"sm_90", CF_F16, CF_F32}, {"sm_80", CF_BF16, CF_F32}, {"gfx942", CF_BF16, CF_F32},
             {"sm_90", CF_F32, CF_F32}, {"ieee", CF_F32, CF_F16},   {"ieee", CF_BF16, CF_F64},
             {"ieee", CF_I16, CF_I64},  {"ieee", CF_I32, CF_I32}};

START_TEST(patches_and_plain_dtypes_equal_definition) {
    stream random = {(uint64_t)_i};
    const form chosen = {cf_target_find(usual[_i].target, CF_NOWHERE, &(cf_error){0}),
                         .unit = {.a = usual[_i].a, .b = usual[_i].a, .c = usual[_i].c, .d = usual[_i].c}};
    check_product(&chosen, &random, ORDINARY, 201, 530, 9);
    check_product(&chosen, &random, SPARSE, 530, 3, 33);
    for (int round = 0; round < 4 * FAMILY_COUNT; round++)
        check_product(&chosen, &random, (family)(round / 4), 16, 64, 32);
}
END_TEST

START_TEST(ordinary_data_never_needs_the_definition) {
    const cf_mma_unit *unit = &forms[_i].unit;
    for (cf_isa isa = CF_ISA_SCALAR + 1; isa <= cf_isa_best(); isa++) {
        for (family kind = ORDINARY; kind <= SPARSE; kind++) {
            stream random = {(uint64_t)_i};
            cf_case *test = load_case(matmul_case(&forms[_i], CF_TILE_ROWS, CF_TILE_COLUMNS, 64, 0), isa);
            const cf_tensor *a = tensor_of(test, "a"), *b = tensor_of(test, "b");
            fill_hard(&random, a, kind, false);
            fill_hard(&random, b, kind, false);
            cf_mma_engine engine;
            ck_assert(cf_mma_engine_init(&engine, unit, isa));
            static uint64_t strip_memory[CF_TILE_ROWS * 64], panel_memory[CF_TILE_COLUMNS * 64];
            const cf_packed strip =
                cf_pack_strip(&engine, (cf_matrix){a->dtype, a->data, 64, 1}, CF_TILE_ROWS, 64, strip_memory);
            const cf_packed panel =
                cf_pack_panel(&engine, (cf_matrix){b->dtype, b->data, 64, 1}, 64, CF_TILE_COLUMNS, panel_memory);
            ck_assert_uint_eq(cf_multiply_tile(&engine, &strip, &panel, (uint64_t[CF_TILE_SIZE]){0}), 0);
        }
    }
}
END_TEST

// Blocks and alignments whose products fill an i32, so that c takes the sum past its end. The last one is cut to
// the instruction's 16 products, and fits.
static const int fullest[][2] = {{4, 27}, {8, 26}, {16, 25}, {32, 24}};

START_TEST(a_sum_that_outgrows_its_lane_is_right) {
    const int k = fullest[_i][0];
    const char *rules = test_format("{name: full, like: sm_90, rules: [{inputs: f16, block: %d, alignment_bits: %d}]}",
                                    k, fullest[_i][1]);
    const cf_target *target = cf_target_parse(rules, "target", test_arena(), &(cf_error){0});
    ck_assert_ptr_nonnull(target);
    for (int sign = -1; sign <= 1; sign += 2) {
        const double x = 2 - 0x1p-7, c = 1.9375; // Each product lies on the grid, and the whole sum fits f32.
        const char *yaml = test_format("{op: matmul, inputs: {a: {dtype: f16, shape: [1, %d], fill: %a},"
                                       "b: {dtype: f16, shape: [%d, 1], fill: %a}, c: {dtype: f32, data: %a}}}",
                                       k, sign * x, k, x, sign * c);
        const cf_node *document = cf_yaml_parse(yaml, "case.yaml", test_arena(), &(cf_error){0});
        for (cf_isa isa = CF_ISA_SCALAR; isa <= cf_isa_best(); isa++) {
            cf_case test;
            ck_assert(cf_case_open(&test, document, (cf_sweep){0}, target, isa) && cf_case_run(&test, NULL));
            ck_assert(*(const float *)tensor_of(&test, "d")->data == sign * (k * x * x + c));
            cf_case_close(&test);
        }
    }
}
END_TEST

START_TEST(the_callers_mode_changes_nothing_and_is_kept) {
    const char *yaml = "{op: matmul, inputs: {a: {dtype: f32, shape: [40, 90], random: {dist: normal, std: 1e-20}},"
                       "b: {dtype: f32, shape: [90, 70], random: {dist: uniform, high: 0.1e-19}}}}";
    const cf_case *scalar = run_case(yaml, CF_ISA_SCALAR);
    fesetround(FE_UPWARD);
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040); // Flush to zero, and read subnormals as zero.
#endif
    omp_set_num_threads(3);
    for (cf_isa isa = CF_ISA_SCALAR; isa <= cf_isa_best(); isa++)
        assert_same_bits(tensor_of(scalar, "d"), tensor_of(run_case(yaml, isa), "d"), cf_isa_name(isa));
    ck_assert_int_eq(fegetround(), FE_UPWARD);
}
END_TEST

bool add_tests(TCase *tests) {
    for (const cf_target *target = cf_targets; target->name; target++)
        for (const cf_intrinsic *row = cf_intrinsics; row->name; row++)
            if (cf_target_has(target, row) && !(row->flags & CF_ANY_TYPES))
                add_form(target, cf_format("%s", row->name));
    add_form(cf_targets, cf_format("mma.sync.aligned.m16n8k16.row.col.satfinite.s32.u8.s8.s32"));
    tcase_add_loop_test(tests, tuned_equals_definition, 0, (int)form_count);
    tcase_add_loop_test(tests, ordinary_data_never_needs_the_definition, 0, (int)form_count);
    ADD_TABLE_TEST(tests, a_sum_that_outgrows_its_lane_is_right, fullest);
    ADD_TABLE_TEST(tests, patches_and_plain_dtypes_equal_definition, usual);
    tcase_add_test(tests, the_callers_mode_changes_nothing_and_is_kept);
    return cf_isa_best() != CF_ISA_SCALAR;
}
