// On every f32: `exact` is correctly rounded, the others are within 2 ULP, and the vector paths agree.
#include "tests/numbers/exp2_checks.h"
#include "tests/support/support.h"

START_TEST(every_f32_is_right) {
    size_t errors = 0;
#pragma omp parallel for schedule(dynamic, 64) reduction(+ : errors)
    for (uint32_t stretch = 0; stretch <= UINT32_MAX / STRETCH; stretch++)
        errors += count_exp2_errors(stretch * STRETCH);
    ck_assert_uint_eq(errors, 0);
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_test(tests, every_f32_is_right);
    return true;
}
