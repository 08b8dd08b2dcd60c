// The suite through both device runners: Vulkan on lavapipe, and CUDA behind the stand-in driver. Neither is a GPU.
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
                                 "conform run " SUITE " --runner " LAVAPIPE " --out o");
    assert_status(result, 0);
    ck_assert_msg(!strstr(result.output, "\n "), "the driver or a layer complains:%.1500s",
                  strstr(result.output, "\n "));
    const tally counts = count_rows(LAVAPIPE);
    ck_assert_uint_ge(counts.passed, 400);
    ck_assert_uint_lt(10 * counts.skipped, counts.passed + counts.skipped);
}
END_TEST

static const char *const generations[] = {"sm_90", "sm_70", "sm_80", "sm_120"};

START_TEST(the_stand_in_passes_the_suite) {
    const outcome result =
        shell(STAND_IN "STAND_IN_TARGET=%s conform run -q " SUITE " --runner cuda --out o", generations[_i]);
    assert_status(result, 0);
    const tally counts = count_rows("cuda");
    ck_assert_uint_ge(counts.passed, 500);
    ck_assert_uint_lt(10 * counts.skipped, counts.passed);
    // No case may be left with neither an expectation nor a runner.
    if (_i == 0) ck_assert_ptr_null(strstr(read_file("o/results.json", NULL), "\"unchecked\""));
}
END_TEST

START_TEST(the_stand_in_passes_the_cases_for_hardware) {
    const outcome result = shell(STAND_IN "conform run -q '%s'/tests/hardware/[am]*.yaml --runner cuda", SOURCE_DIR);
    assert_status(result, 0);
    assert_contains(result.output, " 0 failed, 0 skipped");
}
END_TEST

START_TEST(the_stand_in_is_never_recorded_as_a_gpu) {
    const outcome result =
        shell(STAND_IN "conform run -q " SUITE " --filter quad-swap-bools --runner cuda --record r && "
                       "conform run " SUITE " --filter quad-swap-bools --runner dir:r");
    assert_contains(result.output, "recording of a software driver, stand-in on the CPU");
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_test(tests, lavapipe_passes_the_suite_and_the_validation_layers);
    tcase_add_test(tests, the_stand_in_passes_the_cases_for_hardware);
    tcase_add_test(tests, the_stand_in_is_never_recorded_as_a_gpu);
#ifdef __SANITIZE_ADDRESS__ // Then one generation covers the host code.
    tcase_add_loop_test(tests, the_stand_in_passes_the_suite, 0, 1);
#else
    ADD_TABLE_TEST(tests, the_stand_in_passes_the_suite, generations);
#endif
    return true;
}
