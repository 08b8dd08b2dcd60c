// The program, as a shell user meets it.
#include "tests/support/support.h"

#include <jansson.h>

#define WIDEN(values) "op: convert\nattrs: {to: f32}\ninputs: {value: {dtype: f16, data: " values "}}\n"
#define EXPECT(text) "expect: {result: {" text "}}\n"
#define PASSING WIDEN("[1]") EXPECT("data: [1]")
#define FAILING WIDEN("[1, 2, 3]") EXPECT("bits: [0x3f800001, 0x40000000, 0x40400004]")
#define NAN_PRODUCT "op: matmul\ninputs: {a: {dtype: f16, data: [[inf]]}, b: {dtype: f16, data: [[0]]}}\n"
#define RUN "conform run --runner none a.yaml"

static const struct {
    const char *file, *command;
    int status;
    const char *output[3];
} uses[] = {
    {PASSING "---\n" PASSING "---\n", RUN " a.yaml", 0, {"pass  a ", "pass  a-2 ", "2 passed, 0 failed, 0 skipped\n"}},
    {WIDEN("[1]"), RUN, 3, {"unchecked a", "0 passed, 0 failed, 1 skipped"}},
    {FAILING,
     RUN,
     1,
     {"2 of 3 elements differ", "worst [2]  expected 0x40400004 (3.000001)  got 0x40400000 (3)  4 ULP",
      "replay: conform run a.yaml --filter a\n"}},
    {"{a: 1, a: 2}\n---\n" FAILING "---\n" PASSING, RUN, 2, {"a.yaml:1:8: error: duplicate key", "1 passed, 2 failed"}},
    {"name: x\n" PASSING "---\nname: x\n" PASSING, RUN, 2, {"a.yaml:7:7: error: duplicate name"}},
    {"name: ..\n" PASSING, "conform eval a.yaml --out o", 2, {"cannot be a case's name"}},
    {"\xef\xbb\xbf# caf\xc3\xa9\r\nop: convert \r\nattrs: {to: F32}\r\ninputs:\r\n  value: {dtype: FP16, data: "
     "[1]}\r\n" EXPECT("fill: 1"),
     RUN, 0},
    {"op: convert\nabout: caf\xe9\n", RUN, 2, {"a.yaml:2:", "not UTF-8"}},
    {"op: [", RUN, 2, {"a.yaml:2:1: error: invalid YAML"}},
    {"", RUN, 2, {"a.yaml:1:1: error: the file holds no case"}},
    {PASSING, "mkdir b && cp a.yaml b/ && ln -s .. b/up && conform run . --runner none", 0, {"2 passed"}},
    {FAILING, "mv a.yaml \"it's a.yml\"; conform run it* | sed -n 's/  replay: //p' | sh", 1, {"fail  it_s_a"}},

    {WIDEN("[1]") EXPECT("bits: [0x3f800002], compare: {ulp: 2}"), RUN, 0},
    {WIDEN("[1]") EXPECT("bits: [0x3f800003], compare: {ulp: 2}"), RUN, 1},
    {WIDEN("[-0]") EXPECT("data: [0]"), RUN, 1},
    {WIDEN("[-0]") EXPECT("data: [0], compare: {ulp: 0}"), RUN, 0},
    {WIDEN("[inf]") EXPECT("bits: [0x7f7fffff], compare: {ulp: 9}"), RUN, 1},
    {WIDEN("[1]") EXPECT("data: [2], compare: {atol: 0.5, rtol: 0.25}"), RUN, 0},
    {WIDEN("[2]") EXPECT("data: [1], compare: {atol: 0.5, rtol: 0.25}"), RUN, 1},
    {WIDEN("[nan]") EXPECT("data: [1], compare: {atol: 1e30}"), RUN, 1, {"only one is NaN"}},
    {NAN_PRODUCT "expect: {d: {bits: [0xffc00001]}}", RUN, 0},
    {NAN_PRODUCT "expect: {d: {bits: [0xffc00001]}}",
     RUN " --target H100",
     1,
     {"another NaN pattern", "--target sm_90"}},
    {NAN_PRODUCT "expect: {d: {data: [nan]}}", RUN " --target sm_90", 0, {"(expectation; sm_90 rule: measured)"}},
    {"op: fragment_load\nattrs: {intrinsic: NV_MMA_SYNC_F32_16x8x16_F16, operand: c}\n"
     "inputs: {matrix: {dtype: f32, shape: [16, 8], iota: true}}\nexpect: {fragment: {fill: 0}}",
     RUN,
     1,
     {"lane 31, slot 3: row 15, column 7"}},

    {"sweep: {T: [f16, bf16], N: [1, 33], S: [[2, 3]]}\ntags: [t$N]\nop: convert\nattrs: {to: $T}\n"
     "inputs: {value: {dtype: i32, shape: $S, fill: '${N}0'}}\n" EXPECT("fill: $Ne1"),
     RUN " --tag t33 --filter '*=bf*'",
     0,
     {"a-T=bf16-N=33-S=2x3", "1 passed"}},
    {PASSING, RUN " --filter none", 3, {"no case matches"}},
    {"sweep: {A: &v [0, 1, 2, 3, 4, 5, 6, 7, 8, 9], B: *v, C: *v, D: *v, E: *v, F: *v, G: *v}",
     RUN,
     2,
     {"a.yaml:1:8: error: this sweep"}},
    {"", "head -c 99999 /dev/zero | tr '\\0' '[' >a.yaml; " RUN, 2, {"a.yaml:1:66: error: nested deeper"}},
    {"x0: &x0 [1, 1]\n",
     "for i in $(seq 50); do echo \"x$i: &x$i [*x$((i-1)), *x$((i-1))]\"; done >>a.yaml; " RUN,
     2,
     {"aliases expand"}},

    {"op: convert\nattrs: {to: f32}\ninputs: {value: {dtype: f16, shape: [9999], fill: 1}}",
     "(ulimit -f 8; conform eval a.yaml --out o); echo status $? files $(find o -type f | wc -l)",
     0,
     {"cannot write", "status 2 files 0"}},
    {PASSING, RUN " --out a.yaml", 2, {"cannot write"}},
    {WIDEN("[1]"), "conform run a.yaml", 0, {"pass  a  (vulkan"}},
    {PASSING, RUN " -j 0", 2},
    {PASSING, RUN " --svg", 2, {"does not take --svg"}},
    {PASSING, "CONFORM_ISA=neon " RUN, 2, {"CONFORM_ISA must be"}},
    {PASSING, "conform list cases a.yaml --json", 0, {"\"name\": \"a\""}},
    {"", "conform rn", 2, {"did you mean 'run'"}},
    {"", "conform --help && conform eval --help && conform --version", 0, {"Examples:", "--format", "conform 0."}},
    {"",
     "conform list ops && conform list targets && conform list intrinsics --target sm_120",
     0,
     {"fragment_store", "gfx1201", "published"}},
    {"",
     "conform layout MFMA_F32_16x16x16_F16",
     0,
     {"2 x f16x2 per lane", "  17            1,4     1,5     1,6     1,7\n"}},
    {"", "conform layout MFMA_F32_4x4x4x16B_F16 --svg", 0, {"<svg", ">63:3</text>", "</svg>"}},
};

START_TEST(commands_give_their_status_and_output) {
    write_text("a.yaml", uses[_i].file);
    const outcome result = shell("%s", uses[_i].command);
    assert_status(result, uses[_i].status);
    for (size_t i = 0; i < 3 && uses[_i].output[i]; i++) assert_contains(result.output, uses[_i].output[i]);
    ck_assert_msg(!strpbrk(result.output, "\033\r"), "colour or progress without a terminal");
}
END_TEST

START_TEST(results_json_has_a_row_per_case) {
    static const char *const statuses[] = {"pass", "fail", "unchecked", "error"};
    write_text("a.yaml", PASSING "---\n" FAILING "---\n" WIDEN("[1]") "---\nop: \"<\\\"\"\n");
    ck_assert_int_eq(shell(RUN " --out o/p").status, 2);
    json_t *rows;
    int version;
    ck_assert_int_eq(
        json_unpack(json_load_file("o/p/results.json", 0, NULL), "{s:i, s:o}", "version", &version, "results", &rows),
        0);
    ck_assert_int_eq(version, 1);
    ck_assert_uint_eq(json_array_size(rows), CF_COUNT(statuses));
    for (size_t i = 0; i < CF_COUNT(statuses); i++) {
        ck_assert_str_eq(json_string_value(json_object_get(json_array_get(rows, i), "status")), statuses[i]);
        ck_assert_str_eq(json_string_value(json_object_get(json_array_get(rows, i), "runner")), "reference");
    }
}
END_TEST

START_TEST(eval_writes_the_resolved_program) {
    write_text("a.yaml", NAN_PRODUCT);
    write_text("b.yaml", NAN_PRODUCT "expect: {d: {file: o/a/expected.safetensors}}");
    const outcome result = shell("conform eval a.yaml --target sm_80 --out o && conform run b.yaml --target sm_90");
    assert_status(result, 0);
    const char *target, *intrinsic, *dtype;
    ck_assert_int_eq(json_unpack(json_load_file("o/a/case.json", 0, NULL), "{s:s, s:[{s:{s:s}}], s:{s:{s:s}}}",
                                 "target", &target, "steps", "attrs", "intrinsic", &intrinsic, "outputs", "d", "dtype",
                                 &dtype),
                     0);
    ck_assert_str_eq(target, "sm_80");
    ck_assert_str_eq(intrinsic, "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32");
    ck_assert_str_eq(dtype, "f32");
}
END_TEST

START_TEST(the_suite_passes_on_every_isa) {
    const outcome result =
        shell("CONFORM_ISA=%s conform run -q '%s/cases/' --runner none", cf_isa_name((cf_isa)_i), SOURCE_DIR);
    assert_status(result, 0);
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, commands_give_their_status_and_output, uses);
    tcase_add_test(tests, results_json_has_a_row_per_case);
    tcase_add_test(tests, eval_writes_the_resolved_program);
    tcase_add_loop_test(tests, the_suite_passes_on_every_isa, 0, (int)cf_isa_best() + 1);
    return true;
}
