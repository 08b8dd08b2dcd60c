// The suite through both device runners: Vulkan on lavapipe, and CUDA on the PTX executor. Neither is a GPU.
#include "tests/support/support.h"

#include <jansson.h>

#define SUITE "'" SOURCE_DIR "/cases/'"

typedef struct {
    size_t passed, skipped, for_other_targets;
} tally;

static tally count_rows(const char *runner) {
    const json_t *rows = json_object_get(json_load_file("o/results.json", 0, NULL), "results");
    tally counts = {0};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *name, *status, *message = "", *basis = "";
        json_unpack(json_array_get(rows, i), "{s:s, s:s, s?s, s?s}", "runner", &name, "status", &status, "message",
                    &message, "basis", &basis);
        if (strcmp(name, runner) != 0) continue;
        if (strcmp(status, "pass") == 0) {
            ck_assert_str_eq(basis, "software driver");
            counts.passed++;
        } else {
            ck_assert_str_ne(message, "");
            ++*(strstr(message, "the case is for ") ? &counts.for_other_targets : &counts.skipped);
        }
    }
    return counts;
}

START_TEST(lavapipe_passes_the_suite_and_the_validation_layers) {
    const outcome result = shell("export VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation; "
                                 "VK_LOADER_DEBUG=layer conform-vulkan --list 2>&1 | grep -qi 'insert.*_validation' && "
                                 "conform run " SUITE " --runner " LAVAPIPE " --out o >log 2>&1 && "
                                 "grep -v '^  note: too flat' log");
    assert_status(result, 0);
    ck_assert_msg(!strstr(result.output, "\n "), "the driver or a layer complains:%.1500s",
                  strstr(result.output, "\n "));
    const tally counts = count_rows(LAVAPIPE);
    ck_assert_uint_ge(counts.passed, 400);
    ck_assert_uint_lt(10 * counts.skipped, counts.passed + counts.skipped);
}
END_TEST

// slow_emulated.c has the whole suite on the other generations.
static const struct {
    const char *target, *cases;
    size_t fewest_passes;
} generations[] = {{"sm_90", "", 700}, {"sm_80", "fragments/", 25}, {"sm_70", "mma/published.yaml", 5}};

START_TEST(the_emulation_passes_the_suite) {
    const outcome result = shell("conform run -q " SUITE "%s --target %s --runner " EMULATED " --out o",
                                 generations[_i].cases, generations[_i].target);
    assert_status(result, 0);
    const tally counts = count_rows(EMULATED);
    ck_assert_uint_ge(counts.passed, generations[_i].fewest_passes);
    ck_assert_uint_lt(10 * counts.skipped, counts.passed);
    // No case may be left with neither an expectation nor a runner.
    if (_i == 0) ck_assert_ptr_null(strstr(read_file("o/results.json", NULL), "\"unchecked\""));
    // The emulation becomes any of NVIDIA's GPUs, so it skips only AMD's cases.
    if (_i == 0) ck_assert_uint_eq(counts.skipped, 0);
}
END_TEST

START_TEST(the_emulation_skips_what_its_gpu_lacks) {
    const char *command = "conform run " SUITE " --filter 'alu-random-OP=add.rn-*' --target sm_80 --out o --runner";
    const outcome result = shell("%s " EMULATED " --junit j --html h && conform diff o o", command);
    assert_status(result, 0);
    assert_contains(result.output, "skip  alu-random-OP=add.rn-T=bf16  (add.rn.bf16x2 needs sm_90 or later");
    assert_contains(result.output, "1 passed, 0 failed, 1 skipped");
    const outcome without = shell("%s none", command);
    assert_status(without, 2);
}
END_TEST

START_TEST(both_runners_pass_the_rarer_forms) {
    const outcome result = shell("conform run -q '%s/tests/runners/forms.yaml' --runner %s", SOURCE_DIR,
                                 _i ? EMULATED : LAVAPIPE " --tag portable");
    assert_status(result, 0);
    assert_contains(result.output, " 0 failed, 0 skipped");
}
END_TEST

START_TEST(auto_does_not_pick_the_emulation) {
    const outcome result = shell("conform run " SUITE " --filter quad-swap-bools");
    assert_status(result, 0);
    ck_assert_ptr_null(strstr(result.output, "emulated"));
}
END_TEST

START_TEST(the_emulation_passes_the_cases_for_hardware) {
    const outcome result = shell("conform run -q '%s'/tests/hardware/[aem]*.yaml --runner " EMULATED, SOURCE_DIR);
    assert_status(result, 0);
    assert_contains(result.output, " 0 failed, 0 skipped");
}
END_TEST

START_TEST(the_emulation_is_never_recorded_as_a_gpu) {
    const outcome result =
        shell("conform run -q " SUITE " --filter quad-swap-bools --runner " EMULATED " --record r && "
              "conform run " SUITE " --filter quad-swap-bools --runner dir:r");
    assert_contains(result.output, "recording of a software driver, emulated on the CPU");
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_test(tests, lavapipe_passes_the_suite_and_the_validation_layers);
    tcase_add_test(tests, auto_does_not_pick_the_emulation);
    tcase_add_loop_test(tests, both_runners_pass_the_rarer_forms, 0, have_nvrtc() ? 2 : 1);
    if (!have_nvrtc()) return true;
    tcase_add_test(tests, the_emulation_passes_the_cases_for_hardware);
    tcase_add_test(tests, the_emulation_skips_what_its_gpu_lacks);
    tcase_add_test(tests, the_emulation_is_never_recorded_as_a_gpu);
    ADD_TABLE_TEST(tests, the_emulation_passes_the_suite, generations);
    return true;
}
