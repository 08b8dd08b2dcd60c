// The whole study in tests/study. PyTorch takes part if python3 has it. `ctest -V` shows the tables.
#include "tests/support/support.h"

START_TEST(the_study_finds_no_false_alarm) {
    const outcome result =
        shell("python3 -B '" SOURCE_DIR "/tests/study/study.py' %s", _i ? "faulty 1700" : "correct 3000");
    puts(result.output);
    assert_status(result, 0);
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_study_finds_no_false_alarm, 0, 2);
    return true;
}
