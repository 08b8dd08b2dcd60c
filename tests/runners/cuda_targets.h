// For the tests that compile the CUDA runner's kernels with the real NVRTC.
#pragma once

#include "tests/support/support.h"

#include <stdlib.h>

static const int cuda_targets[] = {75, 80, 86, 89, 90, 100, 120};

static inline bool have_nvrtc(void) {
    // NOLINTNEXTLINE(cert-env33-c): the command is a constant.
    if (getenv("CI") || system("! '" CONFORM_PROGRAM "-cuda' --compile sm_90 /dev/null | grep unavailable") == 0)
        return true;
    puts("skipped: the CUDA toolkit is absent");
    return false;
}

// The PTX and the status of each folder in o/.
static inline const char *compile_folders(int sm) {
    const outcome result =
        shell("conform-cuda --compile sm_%d o/* >ptx || { grep '^{\"' ptx | grep -v skip; false; }", sm);
    assert_status(result, 0);
    return read_file("ptx", NULL);
}
