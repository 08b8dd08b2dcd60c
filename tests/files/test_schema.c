// docs/case.schema.json: it is up to date, and it agrees with conform on valid cases and on common mistakes.
#include "tests/support/support.h"

#include "ops/registry.h"

#include <jansson.h>
#include <stdlib.h>

#define SCHEMA SOURCE_DIR "/docs/case.schema.json"
#define TOOL "python3 '" SOURCE_DIR "/tests/files/case_schema.py' "
#define CHECK TOOL "check '" SCHEMA "' "

START_TEST(it_has_the_ops_targets_and_dtypes_of_the_program) {
    json_t *dtypes = json_object(), *ops = json_object();
    for (cf_dtype dtype = CF_NO_DTYPE + 1; dtype < CF_DTYPE_COUNT; dtype++)
        json_object_set_new(dtypes, cf_dtypes[dtype].name, json_string(cf_dtypes[dtype].aliases));
    const cf_op *op;
    for (size_t i = 0; (op = cf_op_at(i)); i++)
        json_object_set_new(ops, op->name, json_string(op->alias ? op->alias : ""));
    ck_assert_int_eq(json_dump_file(json_pack("{s:o, s:o}", "dtypes", dtypes, "ops", ops), "spellings.json", 0), 0);
    const outcome made = shell(TOOL "make spellings.json >../case.schema.json");
    assert_status(made, 0);
    ck_assert_msg(shell("cmp ../case.schema.json '%s'", SCHEMA).status == 0,
                  "the schema is out of date: cp %s/case.schema.json docs/", SCRATCH_DIR);
}
END_TEST

START_TEST(the_suite_fits) {
    const outcome result = shell(CHECK "'%s'/cases/*/*.yaml", SOURCE_DIR);
    ck_assert_msg(result.status == 0 && !*result.output, "%.1500s", result.output);
}
END_TEST

#define TO_F32 "op: convert\nattrs: {to: f32}\n"
#define VALUE(text) "inputs: {value: {" text "}}\n"
#define ONE VALUE("dtype: f16, data: [1]")

static const char *const valid[] = {
    "op: Convert\nattrs: {to: torch.Float32}\ntarget: h100\ncompare: Allowed\nexpect:\n" ONE,
    TO_F32 VALUE("dtype: half, data: [0x1.8p-3, -.inf, NaN, 1e-3, -0]"),
    "sweep: {OP: [convert], S: [[2]], T: [f16]}\nop: $OP\nattrs: {to: $T}\n" VALUE("dtype: $T, shape: $S, iota: true"),
    ONE "steps: [{op: convert, attrs: {to: f32}, in: {value: value}, out: {result: x}}]\n"
        "expect: {x: {fill: 1, compare: {ulp: 1}}}",
};

static const char *const mistakes[] = {
    TO_F32,
    ONE,
    TO_F32 ONE "expects: {}",
    TO_F32 ONE "version: 2",
    TO_F32 ONE "name: two words",
    TO_F32 ONE "tags: fast",
    TO_F32 ONE "target: sm_91",
    TO_F32 ONE "sweep: {T: f16}",
    TO_F32 ONE "compare: {ulp: 1, atol: 1}",
    TO_F32 ONE "expect: {d: {data: [1]}}",
    TO_F32 ONE "steps: [{op: bitcast, attrs: {to: u16}}]",
    TO_F32 "inputs: {a: {dtype: f16, data: [1]}}",
    TO_F32 VALUE("dtype: f17, data: [1]"),
    TO_F32 VALUE("data: [1]"),
    TO_F32 VALUE("dtype: f16, data: [one]"),
    TO_F32 VALUE("dtype: f16, data: [1], fill: 1"),
    TO_F32 VALUE("dtype: f16, fill: 1"),
    TO_F32 VALUE("dtype: f16, shape: 4, fill: 1"),
    TO_F32 VALUE("dtype: f16, shape: [-1], fill: 1"),
    TO_F32 VALUE("dtype: f16, shape: [1], random: {dist: poisson}"),
    "op: attention\nattrs: {recipe: flash9}\ninputs: {query: &x {dtype: f16, data: [[1]]}, key: *x, value: *x}",
    ONE "op: convret\nattrs: {to: f32}",
    ONE "op: convert\nattrs: {to: f32, roundng: up}",
    ONE "op: convert\nattrs: {to: f32, saturate: often}",
    ONE "steps: [{op: convert, attrs: {to: f32}, in: {a: value}}]",
    "op: matmul\ninputs: {a: {dtype: f16, data: [[1]]}}",
};

static void assert_verdicts(const char *const cases[], size_t count, bool wanted) {
    for (size_t i = 0; i < count; i++) write_text(test_format("case-%zu.yaml", i), cases[i]);
    const outcome by_schema = shell(CHECK "*.yaml"), by_conform = shell("conform run --runner none *.yaml");
    assert_status(by_schema, 0);
    for (size_t i = 0; i < count; i++) {
        const char *complaint = test_format("case-%zu.yaml:", i);
        ck_assert_msg(!strstr(by_conform.output, complaint) == wanted, "conform misjudges:\n%s", cases[i]);
        ck_assert_msg(!strstr(by_schema.output, complaint) == wanted, "the schema misjudges:\n%s", cases[i]);
    }
}

START_TEST(other_spellings_fit) { assert_verdicts(valid, CF_COUNT(valid), true); }
END_TEST

START_TEST(mistakes_do_not_fit) { assert_verdicts(mistakes, CF_COUNT(mistakes), false); }
END_TEST

bool add_tests(TCase *tests) {
    if (system("python3 -c 'import jsonschema, yaml' 2>/dev/null") != 0) { // NOLINT(cert-env33-c): a fixed command.
        puts("skipped: Python lacks jsonschema or PyYAML");
        return false;
    }
    tcase_add_test(tests, it_has_the_ops_targets_and_dtypes_of_the_program);
    tcase_add_test(tests, the_suite_fits);
    tcase_add_test(tests, other_spellings_fit);
    tcase_add_test(tests, mistakes_do_not_fit);
    return true;
}
