// The calls of CUDA's driver and runtime. The two lists have a row for each: CALL(name, parameters) if it is
// implemented, and else MISSING(name). All return a status.
#pragma once

#include "conformance/runners/cuda/abi.h"

#pragma GCC visibility push(default)
// NOLINTBEGIN(bugprone-macro-parentheses): these are declarations.
#define CALL(name, parameters) int name parameters;
#define MISSING(name)
#include "conformance/driver/driver_calls.def"
#ifdef CF_RUNTIME_VERSION
#include "conformance/driver/runtime_calls.def"
const char *cudaGetErrorName(int status);
const char *cudaGetErrorString(int status);
#endif
#undef CALL
#undef MISSING
#pragma GCC visibility pop

#define CF_EXPORTED __attribute__((visibility("default")))

// With a default stream for each thread, a program calls NAME_ptsz or NAME_ptds. Here all streams act alike.
#define CF_DEFINE_PER_THREAD_NAMES(name, parameters)                                                                   \
    __attribute__((used, no_sanitize("address", "undefined"))) static int(*find_##name(void)) parameters {             \
        return name;                                                                                                   \
    }                                                                                                                  \
    CF_EXPORTED int name##_ptsz parameters __attribute__((ifunc("find_" #name)));                                      \
    CF_EXPORTED int name##_ptds parameters __attribute__((ifunc("find_" #name)));

// It fails through CF_LACKS, which names it.
#define CF_DEFINE_MISSING(name)                                                                                        \
    CF_EXPORTED int name(void);                                                                                        \
    int name(void) { return CF_LACKS(#name); }                                                                         \
    CF_EXPORTED int name##_ptsz(void) __attribute__((alias(#name)));                                                   \
    CF_EXPORTED int name##_ptds(void) __attribute__((alias(#name)));
// NOLINTEND(bugprone-macro-parentheses)
