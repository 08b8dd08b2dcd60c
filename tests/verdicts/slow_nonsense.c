// No judge passes nonsense, at any size, on any dtype or target, with values of one sign or of both.
#include "tests/verdicts/nonsense_problems.h"

START_TEST(nonsense_never_passes) {
    for (size_t seed = 0; seed < 2; seed++) try_row((size_t)_i, seed, SIZE_MAX);
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, nonsense_never_passes, rows);
    return true;
}
