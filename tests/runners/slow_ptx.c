// The kernel of every case compiles for each GPU generation.
#include "tests/runners/cuda_targets.h"

START_TEST(the_whole_suite_compiles) {
    // eval refuses the few cases whose instructions the target lacks.
    shell("conform eval '%s/cases/' --target sm_%d --out o", SOURCE_DIR, cuda_targets[_i]);
    size_t compiled = 0;
    for (const char *at = compile_folders(cuda_targets[_i]); (at = strstr(at, "compiled, but not run")); at++)
        compiled++;
    ck_assert_uint_ge(compiled, 400);
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, the_whole_suite_compiles, cuda_targets);
    return have_nvrtc();
}
