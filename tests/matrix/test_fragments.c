// Every intrinsic's layouts, and the ops that use them.
#include "ops/mma/layout.h"
#include "tests/support/support.h"

static const cf_target *first_target(const cf_intrinsic *row) {
    const cf_target *target = cf_targets + 1;
    while (!cf_target_has(target, row)) target++;
    return target;
}

static const char *matrix_text(const cf_layout *layout, int seed) {
    return test_format("{dtype: %s, shape: [2, %s%zu, %zu], random: {dist: %s, seed: %d}}",
                       cf_dtype_name(layout->dtype), layout->blocks > 1 ? cf_format("%zu, ", layout->blocks).text : "",
                       layout->rows, layout->columns, cf_is_float(layout->dtype) ? "normal" : "bits", seed);
}

START_TEST(load_mma_store_equals_matmul) {
    const cf_intrinsic *row = &cf_intrinsics[_i];
    const cf_instruction instruction = {row, *row->tile, row->flags};
    cf_layout layouts[3];
    for (size_t i = 0; i < 3; i++) layouts[i] = cf_layout_of(&instruction, (cf_operand)i);
    const char *yaml = test_format(
        "{target: %s, inputs: {a: %s, b: %s, c: %s}, steps: ["
        "{op: matmul, attrs: &i {intrinsic: %s}, out: {d: whole}},"
        "{op: fragment_load, attrs: {<<: *i, operand: a}, in: {matrix: a}, out: {fragment: fa}},"
        "{op: fragment_load, attrs: {<<: *i, operand: c}, in: {matrix: c}, out: {fragment: fc}}, %s"
        "{op: mma, attrs: *i, in: {a: fa, b: %s, c: fc}}, {op: fragment_store, attrs: *i, in: {fragment: d}}]}",
        first_target(row)->name, matrix_text(&layouts[0], 1), matrix_text(&layouts[1], 2), matrix_text(&layouts[2], 3),
        row->name,
        layouts[1].slots ? "{op: fragment_load, attrs: {<<: *i, operand: b}, in: {matrix: b}, out: {fragment: fb}},"
                         : "",
        layouts[1].slots ? "fb" : "b");
    const cf_case *test = run_case(yaml, cf_isa_best());
    assert_same_bits(tensor_of(test, "whole"), tensor_of(test, "matrix"), yaml);
}
END_TEST

// PTX ISA, "Matrix Fragments for WMMA".
static const struct {
    const char *form, *a, *b, *c;
} wmma_registers[] = {
    {"m16n16k16.f32.f32", "8 x f16x2", "8 x f16x2", "8 x f32"},
    {"m32n8k16.f16.f16", "8 x f16x2", "8 x f16x2", "4 x f16x2"},
    {"m8n32k16.f32.f16.f16.f32", "8 x f16x2", "8 x f16x2", "8 x f32"},
    {"m16n16k16.f32.bf16.bf16.f32", "4 x bf16x2", "4 x bf16x2", "8 x f32"},
    {"m32n8k16.f32.bf16.bf16.f32", "8 x bf16x2", "2 x bf16x2", "8 x f32"},
    {"m8n32k16.f32.bf16.bf16.f32", "2 x bf16x2", "8 x bf16x2", "8 x f32"},
    {"m32n8k16.s32.s8.s8.s32", "4 x i8x4", "1 x i8x4", "8 x i32"},
    {"m16n16k8.f32.tf32.tf32.f32", "4 x f32", "4 x f32", "8 x f32"},
};

START_TEST(wmma_has_the_register_counts_of_ptx) {
    cf_instruction instruction;
    ck_assert(cf_instruction_find(test_format("wmma.mma.sync.aligned.col.row.%s", wmma_registers[_i].form), cf_targets,
                                  true, &instruction, CF_NOWHERE, &(cf_error){0}));
    const char *const wanted[] = {wmma_registers[_i].a, wmma_registers[_i].b, wmma_registers[_i].c};
    for (size_t i = 0; i < 3; i++) {
        const cf_layout layout = cf_layout_of(&instruction, (cf_operand)i);
        const cf_text registers = cf_layout_registers(&layout);
        ck_assert_str_eq(registers.text, wanted[i]);
    }
}
END_TEST

#define WMMA "intrinsic: wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32"
#define ONES(dtype, ...) "{dtype: " #dtype ", shape: [" #__VA_ARGS__ "], fill: 1}"
#define HALVES "inputs: {a: " ONES(f16, 2, 16) ", b: " ONES(f16, 16, 2) "}}"
static const char *const refusals[][2] = {
    {"{op: mma, attrs: {" WMMA
     "}, inputs: {a: " ONES(f16, 32, 8) ", b: " ONES(f16, 32, 16) ", c: " ONES(f32, 32, 8) "}}",
     "8 x f16x2"},
    {"{op: fragment_store, attrs: {" WMMA "}, inputs: {fragment: " ONES(f16, 32, 8) "}}", "8 x f32"},
    {"{op: fragment_load, attrs: {" WMMA
     ", operand: a}, inputs: {matrix: " ONES(f16, 16, 16) "}, expect: {fragment: {fill: 1}}}",
     "opaque"},
    {"{op: fragment_load, attrs: {" WMMA ", operand: a}, inputs: {matrix: " ONES(f16, 16, 8) "}}", "f16 [..., 16, 16]"},
    {"{op: fragment_load, attrs: {" WMMA ", operand: a, stride: 8}, inputs: {matrix: " ONES(f16, 256) "}}",
     "has 16 elements"},
    {"{op: fragment_load, attrs: {" WMMA ", operand: a, offset: 1}, inputs: {matrix: " ONES(f16, 256) "}}",
     "needs 257 elements"},
    {"{op: fragment_load, attrs: {intrinsic: v_wmma_f32_16x16x16_f16, operand: a}, inputs: {matrix: " ONES(f16, 16,
                                                                                                           16) "}}",
     "needs a target"},
    {"{op: fragment_store, attrs: {intrinsic: WMMAR3_F32_16x16x16_F16, operand: a}, inputs: {fragment: {dtype: f16, "
     "shape: [32, 16], iota: true}}}",
     "[0, 0] and fragment[16, 0]"},
    {"{target: sm_75, op: matmul, attrs: {intrinsic: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32}, " HALVES,
     "sm_80"},
    {"{op: matmul, attrs: {intrinsic: wgmma.mma_async.sync.aligned.m64n12k16.f32.f16.f16}, " HALVES, "multiple of 8"},
    {"{op: matmul, attrs: {intrinsic: MFMA_F32_16x16x16_BF16}, " HALVES, "the operands are f16 * f16"},
    {"{op: matmul, attrs: {intrinsic: MFMA_F32_16x16x16_F17}, " HALVES, "'MFMA_F32_16x16x16_F16'"},
    {"{op: matmul, attrs: {transpose_b: true}, " HALVES, "K is 16 in 'a' [2, 16] but 2 in 'b'"},
    {"{target: sm_70, op: matmul, inputs: {a: " ONES(bf16, 1, 1) ", b: " ONES(bf16, 1, 1) "}}",
     "no matrix instruction"},
    {"{op: matmul, inputs: {a: " ONES(f16, 2, 1, 1) ", b: " ONES(f16, 3, 1, 1) "}}", "do not broadcast"},
    {"{op: matmul, inputs: {a: " ONES(f16, 2, 1) ", b: " ONES(f16, 1, 2) ", c: " ONES(f32, 3, 2) "}}",
     "the product is [2, 2]"},
};

START_TEST(misuse_is_refused) { assert_refused(refusals[_i][0], refusals[_i][1]); }
END_TEST

bool add_tests(TCase *tests) {
    int count = 0;
    while (cf_intrinsics[count].name) count++;
    tcase_add_loop_test(tests, load_mma_store_equals_matmul, 0, count);
    ADD_TABLE_TEST(tests, wmma_has_the_register_counts_of_ptx, wmma_registers);
    ADD_TABLE_TEST(tests, misuse_is_refused, refusals);
    return true;
}
