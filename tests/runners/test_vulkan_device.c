// How the Vulkan runner adapts to its device, on lavapipe.
#include "tests/support/support.h"

#include <stdlib.h>

#define DIVISIONS(name, dtype, dividends, divisors)                                                                    \
    "---\n{name: " name ", op: scatter, attrs: {dimension_map: [0], combiner: current / update}, inputs: {\n"          \
    " updates: {dtype: " dtype ", shape: [1, 2000], random: {seed: 1, dist: " divisors "}},\n"                         \
    " indices: {dtype: i32, data: [0]},\n"                                                                             \
    " original: {dtype: " dtype ", shape: [1, 2000], random: {seed: 2, dist: " dividends "}}}}\n"

// Makes lavapipe divide as RADV does. `more` is a further command for sed.
static outcome run_with_reciprocals(const char *more) {
    write_text("divisions.yaml",
               DIVISIONS("bits", "f64", "bits", "bits") DIVISIONS("edges", "f64", "edges", "edges")
                   DIVISIONS("subnormal", "f64", "binades, low: -1022, high: -1000", "binades, low: 0, high: 60")
                       DIVISIONS("ties", "f64", "edges", "integers, low: 1, high: 9")
                           DIVISIONS("narrow", "f16", "bits", "integers, low: 1, high: 100"));
    return shell("sed -e 's|PRECISE(double, div64, /)|PRECISE(double, over, /) "
                 "double div64(double a, double b) { return mul64(a, over(double(1.0), b)); }|' -e '%s' "
                 "'%s/conformance/runners/kernels/vulkan.kernel' >vulkan.kernel && "
                 "CONFORM_KERNELS=. conform run divisions.yaml -j 1 --runner " LAVAPIPE,
                 more, SOURCE_DIR);
}

START_TEST(a_driver_that_multiplies_by_the_reciprocal_still_gives_exact_quotients) {
    assert_contains(run_with_reciprocals("").output, "5 passed, 0 failed, 0 skipped");
}
END_TEST

START_TEST(without_the_probe_that_driver_fails) {
    const outcome result = run_with_reciprocals("s/ && NATIVE_F64_QUOTIENT//");
    assert_status(result, 1);
}
END_TEST

#define SWAP "conform run '" SOURCE_DIR "/cases/' --filter quad-swap-bools --runner "

START_TEST(a_run_chooses_among_the_subgroup_sizes_of_its_device) {
    setenv("LP_NATIVE_VECTOR_WIDTH", "128", 1);
    assert_contains(shell("conform-vulkan --list").output, "\"subgroup_sizes\": [4]");
    const outcome chosen = shell(SWAP LAVAPIPE ",subgroup=4 --record r && cat r/*/runner.json");
    assert_status(chosen, 0);
    assert_contains(chosen.output, ", subgroups of 4");
    const outcome refused = shell(SWAP LAVAPIPE ",subgroup=64");
    assert_status(refused, 3);
    assert_contains(refused.output, "has no subgroup size '64'; it offers 4");
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_test(tests, a_driver_that_multiplies_by_the_reciprocal_still_gives_exact_quotients);
    tcase_add_test(tests, without_the_probe_that_driver_fails);
    tcase_add_test(tests, a_run_chooses_among_the_subgroup_sizes_of_its_device);
    return true;
}
