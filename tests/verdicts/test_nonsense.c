// No judge passes nonsense. slow_nonsense.c tries the largest sizes on every dtype and target.
#include "ops/registry.h"
#include "tests/verdicts/nonsense_problems.h"

// The longest sums take minutes under the sanitizers, and their subject is not memory.
START_TEST(nonsense_never_passes) { try_row((size_t)_i, 1, SANITIZED ? 0 : 1); }
END_TEST

START_TEST(every_op_has_a_row) {
    const cf_op *op;
    for (size_t i = 0; (op = cf_op_at(i)); i++) {
        bool found = false;
        for (size_t row = 0; row < CF_COUNT(rows); row++)
            found |= strstr(rows[row].program, test_format("op: %s,", op->name)) != NULL;
        ck_assert_msg(found, "try %s on nonsense too", op->name);
    }
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, nonsense_never_passes, rows);
    tcase_add_test(tests, every_op_has_a_row);
    return true;
}
