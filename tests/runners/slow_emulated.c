// The whole suite on `cuda:emulated`, as each generation of GPU.
#include "tests/support/support.h"

static const char *const targets[] = {"sm_80", "sm_89", "sm_90", "sm_120"};

START_TEST(the_emulation_passes_the_suite) {
    const outcome result =
        shell("conform run -q '%s/cases/' --target %s --runner " EMULATED " --out o", SOURCE_DIR, targets[_i]);
    assert_status(result, 0);
    assert_contains(result.output, " 0 failed");
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, the_emulation_passes_the_suite, targets);
    return have_nvrtc();
}
