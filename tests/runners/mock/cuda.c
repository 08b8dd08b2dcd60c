// Tests build this as NVIDIA's driver, as NVRTC and as NVRTC's builtins. It answers questions, and runs nothing.
// No real toolkit knows sm_79, so the one on this machine, if any, is passed over.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes" // They are found by name.

#ifndef SM
#define SM 79
#define DRIVER_VERSION 12040
#endif

enum { MAJOR_ATTRIBUTE = 75 };

static int give(int value, int *out) {
    *out = value;
    return 0;
}

int cuDriverGetVersion(int *version) { return give(DRIVER_VERSION, version); }
int cuDeviceGetCount(int *count) { return give(1, count); }
int cuDeviceGetName(char *name, int size, int device) { return snprintf(name, (size_t)size, "mock") < 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    return give(attribute == MAJOR_ATTRIBUTE ? SM / 10 : SM % 10, value);
}
int cuModuleGetFunction(const void **function, void *module, const char *name) {
    *function = name;
    return 0;
}
// A real NVRTC asks whatever driver it finds for this, and crashes if it is missing.
int cuGetExportTable(const void **table, const void *id) { return 1; }

static int compiler_major(void) { return getenv("MOCK_NVRTC_IS_13") ? 13 : 12; }
int nvrtcVersion(int *major, int *minor) { return give(compiler_major(), major) || give(99, minor); }

// Like the real one, it asks for its builtins by bare name.
int nvrtcCompileProgram(void *program, int option_count, const char *const *options) {
    return !dlopen("libnvrtc-builtins.so.12.99", RTLD_LAZY) || strcmp(options[0], "--gpu-architecture=sm_79") != 0;
}

#define SUCCEEDS(name)                                                                                                 \
    int name(void) { return 0; }
// clang-format off
SUCCEEDS(cuInit) SUCCEEDS(cuGetErrorString) SUCCEEDS(cuDeviceGet) SUCCEEDS(cuDevicePrimaryCtxRetain)
SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuCtxSynchronize) SUCCEEDS(cuModuleLoadData)
SUCCEEDS(cuMemAlloc_v2) SUCCEEDS(cuMemFree_v2) SUCCEEDS(cuMemcpyHtoD_v2) SUCCEEDS(cuMemcpyDtoH_v2)
SUCCEEDS(cuLaunchKernel) SUCCEEDS(nvrtcCreateProgram) SUCCEEDS(nvrtcGetProgramLogSize) SUCCEEDS(nvrtcGetProgramLog)
SUCCEEDS(nvrtcGetPTXSize) SUCCEEDS(nvrtcGetPTX) SUCCEEDS(nvrtcGetCUBINSize) SUCCEEDS(nvrtcGetCUBIN)
SUCCEEDS(nvrtcDestroyProgram) SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuModuleGetGlobal_v2) SUCCEEDS(cuMemcpyDtoD_v2)
