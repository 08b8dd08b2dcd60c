// NVRTC, the library that compiles the kernels.
#pragma once

#include "conformance/runners/cuda/api.h"
#include "interp/base/arena.h"

#include <limits.h>

typedef struct {
    CF_NVRTC_CALLS(CF_CALL_POINTER)
    int major, minor;
    int sm;            // What it compiles for.
    bool stops_at_ptx; // Then its code is PTX, for the executor.
} cf_nvrtc;

enum { CF_ANY_DRIVER = INT_MAX };

// Loads the first NVRTC on this machine that compiles for `sm`, and whose code a driver of that major version of CUDA
// can load. The error says what was wrong with each one that it found.
bool cf_nvrtc_open(cf_nvrtc *nvrtc, int sm, int driver_major, cf_error *error);

// Returns the machine code. `out_ptx` may be NULL.
const char *cf_nvrtc_compile(const cf_nvrtc *nvrtc, const char *source, const char **out_ptx, cf_arena *arena,
                             cf_error *error);
