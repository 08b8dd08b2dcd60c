// No case of the suite changes its bits or its digest unnoticed. snapshot.py says how to record a deliberate change.
#include "tests/support/support.h"

START_TEST(the_suite_gives_its_regression_snapshots) {
    const outcome result = shell("python3 -B '" SOURCE_DIR "/tests/snapshots/snapshot.py' check");
    assert_status(result, 0);
}

bool add_tests(TCase *tests) {
    tcase_add_test(tests, the_suite_gives_its_regression_snapshots);
    return true;
}
