// For the tests that compile the CUDA runner's kernels with the real NVRTC.
#pragma once

#include "tests/support/support.h"

#include <stdlib.h>

static const int cuda_targets[] = {75, 80, 86, 89, 90, 100, 120};

// The PTX and the status of each folder in o/.
static inline const char *compile_folders(int sm) {
    const outcome result =
        shell("conform-cuda --compile sm_%d o/* >ptx || { grep '^{\"' ptx | grep -v skip; false; }", sm);
    assert_status(result, 0);
    return read_file("ptx", NULL);
}
