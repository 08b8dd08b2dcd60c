// conform probe, against a command that computes by a target which it does not name.
#include "conformance/case/target_file.h"
#include "tests/support/support.h"

// Arguments: the target, YAML for the steps, and the folder.
static const char hider[] = "attrs=$(grep -o '\"intrinsic\": \"[^\"]*\"' \"$3/case.json\")\n"
                            "from='{file: inputs.safetensors}'\n"
                            "scales=$(grep -q a_scale \"$3/case.json\" && echo \", a_scale: $from, b_scale: $from\")\n"
                            "echo \"{inputs: {a: $from, b: $from, c: $from$scales}, steps: [{op: matmul, attrs: "
                            "{$attrs}$2}]}\" >\"$3/x.yaml\"\n"
                            "conform eval \"$3/x.yaml\" --target \"$1\" --out \"$3\" -q || exit 77\n"
                            "mv \"$3/x/expected.safetensors\" \"$3/outputs.safetensors\"\n";

static outcome probe(const char *target, const char *more, const char *options) {
    write_text("hider", hider);
    return shell("conform probe --runner \"cmd:sh hider %s '%s'\" %s", target, more, options);
}

// The found target must give the hidden one's bits on other shapes and values, on every instruction set.
static void assert_same_products(const char *hidden, const char *input, const char *accumulator) {
    write_text("p.yaml",
               test_format("sweep: {S: [1, 2]}\nop: matmul\ninputs:\n"
                           "  a: {dtype: %s, shape: [19, 75], random: {dist: binades, seed: $S, low: -9, high: 5}}\n"
                           "  b: {dtype: %s, shape: [75, 70], random: {dist: normal, seed: 9$S}}\n"
                           "  c: {dtype: %s, shape: [19, 70], random: {dist: normal, seed: 8$S}}\n",
                           input, input, accumulator));
    const outcome result = shell("CONFORM_ISA=scalar conform eval p.yaml --target %s --out want && conform eval p.yaml "
                                 "--target found.yaml --out got && for s in 1 2; do "
                                 "cmp want/p-S=$s/expected.safetensors got/p-S=$s/expected.safetensors || exit 1; done",
                                 hidden);
    assert_status(result, 0);
}

static const struct {
    const char *target, *rules[4];
} built_in[] = {
    {"sm_70",
     {"f16, accumulator: f32, form: nvidia, block: 4, alignment_bits: 23, rounding: toward_zero, subnormals: kept",
      "f16, accumulator: f16, form: nvidia, block: 4, alignment_bits: 23, floor: -19, rounding: nearest_even"}},
    {"sm_89",
     {"bf16, accumulator: f32, form: nvidia, block: 8, alignment_bits: 24, floor: -132",
      "tf32, accumulator: f32, form: nvidia, block: 4, alignment_bits: 24, floor: -132",
      "fp8, accumulator: f32, form: nvidia, block: 16, alignment_bits: 13, rounding: toward_zero, dropped_bits: 10",
      "f16, accumulator: f16, form: nvidia, block: 8, alignment_bits: 24, floor: -20"}},
    {"sm_90",
     {"bf16, accumulator: f32, form: nvidia, block: 16, alignment_bits: 25, floor: -133",
      "tf32, accumulator: f32, form: nvidia, block: 8, alignment_bits: 25, floor: -133",
      "fp8, accumulator: f16, form: nvidia_fp8_as_f16, block: 32, alignment_bits: 25",
      "answers as sm_90, sm_100, sm_103\n"}},
    {"sm_120",
     {"fp8, accumulator: f32, form: nvidia, block: 32, alignment_bits: 25",
      "mxfp8, accumulator: f32, form: nvidia, block: 32, alignment_bits: 25, floor: -133",
      "fp4, accumulator: f32, form: nvidia_fp4, block: 64, alignment_bits: 35, floor: -139"}},
    {"gfx1201", {"f16, accumulator: f32, form: rdna4", "like: gfx1201"}},
};

START_TEST(each_rule_is_recovered) {
    const outcome result = probe(built_in[_i].target, "", "--out found.yaml");
    assert_status(result, 0);
    for (size_t i = 0; i < CF_COUNT(built_in[_i].rules) && built_in[_i].rules[i]; i++)
        assert_contains(read_file("found.yaml", NULL), built_in[_i].rules[i]);
    assert_contains(result.output, "evidence: assumed"); // The command did not say that it is hardware.
    assert_same_products(built_in[_i].target, "f16", "f32");
}
END_TEST

static const char *const invented[] = {
    "{inputs: f16, accumulator: f32, form: nvidia, block: 32, alignment_bits: 27, rounding: nearest_even, subnormals: "
    "inputs_flushed, evidence: assumed}",
    "{inputs: f16, accumulator: f16, form: nvidia, block: 2, alignment_bits: 19, rounding: toward_zero, subnormals: "
    "sums_flushed, evidence: assumed}",
    "{inputs: bf16, accumulator: f32, form: nvidia, block: 2, alignment_bits: 22, floor: -130, rounding: toward_zero, "
    "dropped_bits: 3, subnormals: kept, evidence: assumed}",
};

START_TEST(a_rule_that_no_target_has_is_recovered) {
    write_text("new.yaml", test_format("name: new\nlike: sm_70\nrules: [%s, %s]\n", invented[0], invented[1]));
    write_text("newer.yaml", test_format("name: newer\nlike: sm_80\nrules: [%s]\n", invented[2]));
    const outcome result = probe(_i ? "newer.yaml" : "new.yaml", "", ">found.yaml");
    assert_status(result, 0);
    for (size_t i = 0; i < CF_COUNT(invented); i++)
        if ((i == 2) == _i) assert_contains(read_file("found.yaml", NULL), invented[i]);
    assert_same_products(_i ? "newer.yaml" : "new.yaml", _i ? "bf16" : "f16", "f32");
    if (!_i) assert_same_products("new.yaml", "f16", "f16");
}
END_TEST

START_TEST(other_arithmetic_has_no_known_form) {
    const outcome result =
        probe("sm_70", ", out: {d: e}}, {op: quad_swap, attrs: {direction: 0}, in: {value: e}, out: {result: d}",
              "--out found.yaml; echo status $?; ls");
    assert_contains(result.output, "no known form");
    assert_contains(result.output, "status 1");
    ck_assert(!strstr(result.output, "found.yaml"));
}
END_TEST

START_TEST(a_device_runner_is_probed_on_its_matrix_unit) {
    const outcome result = shell("conform probe --runner " EMULATED " --json");
    assert_status(result, 0);
    assert_contains(result.output, "\"alignment_bits\": 25");
    assert_contains(result.output, "\"evidence\": \"software\"");
}
END_TEST

START_TEST(a_runner_that_cannot_be_asked_is_refused) {
    assert_status(shell("conform probe"), 2);
    assert_status(shell("conform probe --runner dir:."), 2);
    assert_status(shell("conform probe --runner 'cmd:exit 77;'"), 3);
    assert_status(shell("conform probe --runner cmd:false"), 1);
}
END_TEST

static const char *const bad_files[][2] = {
    {"version: 2", "format version 2"},
    {"{name: H100, like: sm_90, rules: []}", "built-in target"},
    {"{name: x, like: ieee, rules: []}", "has matrix instructions"},
    {"{name: x, like: sm_90, rules: [{inputs: f16, block: 3, alignment_bits: 24}]}", "power of two"},
    {"{name: x, like: sm_90, rules: [{inputs: f16, block: 4, alignment_bits: 41}]}", "alignment_bits"},
    {"{name: x, like: sm_90, rules: [{inputs: f16, block: 4, form: cdna3}]}", "no built-in target has"},
    {"{name: x, like: sm_90, rules: [{inputs: f16, blok: 4}]}", "blok"},
    {"{name: x, like: sm_120, rules: [{inputs: fp4, block: 32, alignment_bits: 35}]}", "nvidia_fp4 for fp4"},
    {"{name: x, like: sm_120, rules: [{inputs: fp8, block: 64, alignment_bits: 25}]}", "block above 32"},
};

START_TEST(a_bad_target_file_is_refused_with_its_place) {
    cf_error error;
    ck_assert(!cf_target_parse(bad_files[_i][0], "t.yaml", test_arena(), &error));
    assert_contains(error.message, bad_files[_i][1]);
    ck_assert(error.where.line == 1);
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, each_rule_is_recovered, built_in);
    tcase_add_loop_test(tests, a_rule_that_no_target_has_is_recovered, 0, 2);
    tcase_add_test(tests, other_arithmetic_has_no_known_form);
    if (have_nvrtc()) tcase_add_test(tests, a_device_runner_is_probed_on_its_matrix_unit);
    tcase_add_test(tests, a_runner_that_cannot_be_asked_is_refused);
    ADD_TABLE_TEST(tests, a_bad_target_file_is_refused_with_its_place, bad_files);
    return true;
}
