// The start of the study in tests/study: correct kernels pass, and nothing is blamed on them.
#include "tests/support/support.h"

START_TEST(correct_kernels_pass) {
    const outcome result = shell("python3 -B '" SOURCE_DIR "/tests/study/study.py' correct 30");
    assert_status(result, 0);
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_test(tests, correct_kernels_pass);
    return true;
}
