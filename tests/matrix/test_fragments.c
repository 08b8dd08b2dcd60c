// Every intrinsic's layouts, and the ops that use them.
#include "interp/units/matrix/layout.h"
#include "tests/support/support.h"

static const cf_target *first_target(const cf_intrinsic *row) {
    const cf_target *target = cf_targets + 1;
    while (!cf_target_has(target, row)) target++;
    return target;
}

static const char *matrix_text(const cf_layout *layout, cf_operand operand, unsigned flags) {
    const char *source = cf_is_float(layout->dtype) ? "normal" : "bits";
    if (operand > CF_OPERAND_D) source = "uniform, low: 0.1, high: 9";
    if (operand == CF_OPERAND_METADATA)
        source = flags & CF_TF32 ? "integers, low: 14, high: 15" : "integers, low: 12, high: 15";
    return test_format("{dtype: %s, shape: [2, %s%zu, %zu], random: {dist: %s, seed: %d}}",
                       cf_dtype_name(layout->dtype), layout->blocks > 1 ? cf_format("%zu, ", layout->blocks).text : "",
                       layout->rows, layout->columns, source, operand + 1);
}

static void check_row(const cf_intrinsic *row) {
    const cf_instruction instruction = {row, *row->tile, row->flags};
    const char *inputs = "", *loads = "", *fragments = "";
    for (cf_operand operand = CF_OPERAND_A; operand < CF_OPERAND_COUNT; operand++) {
        const cf_layout layout = cf_layout_of(&instruction, operand);
        const cf_text name = cf_first_spelling(cf_operand_names[operand]);
        if (operand == CF_OPERAND_D || !cf_layout_elements(&layout)) continue;
        inputs = test_format("%s%s: %s, ", inputs, name.text, matrix_text(&layout, operand, row->flags));
        fragments = test_format("%s%s: %s%s, ", fragments, name.text, layout.slots ? "f" : "", name.text);
        if (!layout.slots) continue;
        loads =
            test_format("%s{op: fragment_load, attrs: {<<: *i, operand: %s}, in: {matrix: %s}, out: {fragment: f%s}}, ",
                        loads, name.text, name.text, name.text);
    }
    const char *yaml =
        test_format("{target: %s, inputs: {%s}, steps: [{op: matmul, attrs: &i {intrinsic: '%s'}, out: {d: whole}}, %s"
                    "{op: mma, attrs: *i, in: {%s}}, {op: fragment_store, attrs: *i, in: {fragment: d}}]}",
                    first_target(row)->name, inputs, row->name, loads, fragments);
    cf_case *test = run_case(yaml, cf_isa_best());
    assert_same_bits(tensor_of(test, "whole"), tensor_of(test, "matrix"), yaml);
    cf_case_close(test);
}

enum { SHARES = 16 };

START_TEST(load_mma_store_equals_matmul) {
    for (const cf_intrinsic *row = cf_intrinsics; row->name; row++)
        if ((row - cf_intrinsics) % SHARES == _i && row->tile->c) check_row(row);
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
#define SCALED(attrs, more)                                                                                            \
    "{target: sm_120, op: matmul, attrs: {" attrs                                                                      \
    "}, inputs: {a: " ONES(e4m3, 2, 64) ", b: " ONES(e4m3, 64, 2) ", " more "}}"
#define MXFP8 "intrinsic: 'mma.sync.aligned.m16n8k32.row.col.kind::mxf8f6f4.block_scale.f32.e4m3.e4m3.f32.ue8m0'"
#define SPARSE(attrs, metadata)                                                                                        \
    "{target: sm_80, op: matmul, attrs: {" attrs                                                                       \
    "}, inputs: {a: " ONES(f16, 1, 4) ", b: " ONES(f16, 8, 1) ", metadata: " metadata "}}"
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
    {SCALED("", "a_scale: " ONES(f32, 2, 3)), "does not cut 'a' [2, 64] into blocks"},
    {SCALED("", "a_scale: " ONES(f32, 2)), "does not cut"},
    {SCALED("", "b_scale: " ONES(u8, 2, 2)), "must be a float"},
    {SCALED("", "alpha: " ONES(f32, 2)), "one float"},
    {SCALED("a_scale_layout: 128x4", "a_scale: " ONES(e8m0, 2, 2)), "take 512 elements"},
    {SCALED("b_scale_layout: 128x4", "a_scale: " ONES(e8m0, 2, 2)), "there is no 'b_scale'"},
    {SCALED("scale_block: 32", ""), "there are no scales"},
    {SCALED("scale_order: a_first", "a_scale: " ONES(e8m0, 2, 2)), "outside the instruction"},
    {SCALED(MXFP8, ""), "needs 'a_scale' or 'b_scale'"},
    {SCALED(MXFP8, "a_scale: " ONES(e8m0, 2, 4)), "for each 32 products"},
    {SCALED(MXFP8, "a_scale: " ONES(f32, 2, 2)), "has an f32"},
    {SCALED("k_splits: 3", ""), "only 2 instructions"},
    {SCALED("promote_every: 48", ""), "multiple of the 32"},
    {SCALED("intrinsic: mma.sp.sync.aligned.m16n8k64.row.col.f32.e4m3.e4m3.f32", ""), "needs 'metadata'"},
    {SCALED("", "metadata: " ONES(u8, 2, 32)), "so K is 128"},
    {SPARSE("", "{dtype: u8, data: [[4, 5]]}"), "metadata[0, 1] is 5"},
    {SPARSE("", "{dtype: u8, data: [[1, 4]]}"), "4, 8, 9, 12, 13 or 14"},
    {SPARSE("", "{dtype: u8, data: [[4, 20]]}"), "is 20"},
    {SPARSE("", "{dtype: u8, data: [[4]]}"), "must be u8 [1, 2]"},
    {SPARSE("intrinsic: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "{dtype: u8, data: [[4, 4]]}"), "is dense"},
    {"{op: matmul, inputs: {a: " ONES(i8, 1, 1) ", b: " ONES(i8, 1, 1) ", a_scale: " ONES(f32, 1) "}}",
     "need float sums"},
    {"{target: sm_90, op: matmul, inputs: {a: " ONES(e2m1, 1, 1) ", b: " ONES(e2m1, 1, 1) "}}",
     "no matrix instruction"},
    {"{op: matmul, attrs: {intrinsic: 'tcgen05.mma.cta_group::2.kind::f16'}, " HALVES, "unknown intrinsic"},
    {"{op: fragment_load, attrs: {intrinsic: 'tcgen05.mma.kind::f16', operand: a}, inputs: {matrix: " ONES(f16, 128,
                                                                                                           16) "}}",
     "no fragments"},
    {"{op: attention, attrs: {intrinsic: VMFMA_F32_16x16x32_F16}, inputs: {query: " ONES(f16, 2, 8) ", key: " ONES(
         f16, 2, 8) ", value: " ONES(f16, 2, 8) "}}",
     "takes no scaled, sparse or virtual"},
};

START_TEST(misuse_is_refused) { assert_refused(refusals[_i][0], refusals[_i][1]); }
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_loop_test(tests, load_mma_store_equals_matmul, 0, SHARES);
    ADD_TABLE_TEST(tests, wmma_has_the_register_counts_of_ptx, wmma_registers);
    ADD_TABLE_TEST(tests, misuse_is_refused, refusals);
    return true;
}
