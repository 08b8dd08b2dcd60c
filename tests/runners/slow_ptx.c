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

// The real NVRTC, behind a driver that runs nothing. Each table is cut down to one value.
START_TEST(the_instructions_that_the_bundle_tabulates_compile) {
    write_text("conform-cuda-tabulate", "#!/bin/sh\nexec \"$CONFORM-cuda-tabulate\" $1 $2 $3 $4 1\n");
    const outcome result =
        shell("t='%s/tests'; cc -shared -w -fPIC -DSM=90 -DDRIVER_VERSION=99000 \"$t/runners/mock/cuda.c\" -o "
              "libcuda.so.1 && "
              "chmod +x conform-cuda-tabulate && for part in 16-bit roots tanh digests; do "
              "PATH=$PWD:$PATH LD_LIBRARY_PATH=$PWD \"$t/hardware/tabulate\" $part tables || exit; done",
              SOURCE_DIR);
    assert_status(result, 0);
    assert_contains(result.output, "tanh.approx.bf16 on mock");
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_test(tests, the_instructions_that_the_bundle_tabulates_compile);
    ADD_TABLE_TEST(tests, the_whole_suite_compiles, cuda_targets);
    return have_nvrtc();
}
