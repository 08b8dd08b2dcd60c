// The few calls of NVIDIA's driver and of NVRTC that the runner makes. It finds them at run time, so that it builds
// without the toolkit. Each returns 0 for success.
#pragma once

#include "conformance/runners/cuda/abi.h"

#include <dlfcn.h>

enum { CF_CUDA_NEWER_PTX = 222 }; // CUDA_ERROR_UNSUPPORTED_PTX_VERSION.

// clang-format off
#define CF_CUDA_CALLS(CALL) \
    CALL(cuInit, (unsigned flags)) \
    CALL(cuDriverGetVersion, (int *version)) \
    CALL(cuGetErrorString, (int error, const char **text)) \
    CALL(cuDeviceGetCount, (int *count)) \
    CALL(cuDeviceGet, (int *device, int index)) \
    CALL(cuDeviceGetName, (char *name, int size, int device)) \
    CALL(cuDeviceGetAttribute, (int *value, int attribute, int device)) \
    CALL(cuDevicePrimaryCtxRetain, (void **context, int device)) \
    CALL(cuCtxSetCurrent, (void *context)) \
    CALL(cuCtxSynchronize, (void)) \
    CALL(cuModuleLoadData, (void **module, const void *image)) \
    CALL(cuModuleGetFunction, (void **function, void *module, const char *name)) \
    CALL(cuModuleGetGlobal_v2, (uint64_t *address, size_t *size, void *module, const char *name)) \
    CALL(cuFuncSetAttribute, (void *function, int attribute, int value)) \
    CALL(cuMemAlloc_v2, (uint64_t *address, size_t size)) \
    CALL(cuMemFree_v2, (uint64_t address)) \
    CALL(cuMemcpyHtoD_v2, (uint64_t to, const void *from, size_t size)) \
    CALL(cuMemcpyDtoH_v2, (void *to, uint64_t from, size_t size)) \
    CALL(cuMemcpyDtoD_v2, (uint64_t to, uint64_t from, size_t size)) \
    CALL(cuLaunchKernel, (void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
        unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **parameters, void **extra))

// Drivers before CUDA 12 lack the first three, and only conform's own has the last.
#define CF_CUDA_OPTIONAL_CALLS(CALL) \
    CALL(cuLaunchKernelEx, (const cu_launch_config *config, void *function, void **parameters, void **extra)) \
    CALL(cuTensorMapEncodeTiled, (void *map, unsigned type, uint32_t rank, uint64_t address, const uint64_t *sizes, \
        const uint64_t *strides, const uint32_t *box, const uint32_t *element_strides, unsigned interleave, \
        unsigned swizzle, unsigned promotion, unsigned fills_nan)) \
    CALL(cuTensorMapEncodeIm2col, (void *map, unsigned type, uint32_t rank, uint64_t address, const uint64_t *sizes, \
        const uint64_t *strides, const int *lower, const int *upper, uint32_t channels, uint32_t pixels, \
        const uint32_t *element_strides, unsigned interleave, unsigned swizzle, unsigned promotion, unsigned fills_nan)) \
    CALL(conform_driver_configure, (const char *json))

#define CF_NVRTC_CALLS(CALL) \
    CALL(nvrtcVersion, (int *major, int *minor)) \
    CALL(nvrtcCreateProgram, (void **program, const char *source, const char *name, int header_count, \
        const char *const *headers, const char *const *header_names)) \
    CALL(nvrtcCompileProgram, (void *program, int option_count, const char *const *options)) \
    CALL(nvrtcGetProgramLogSize, (void *program, size_t *size)) \
    CALL(nvrtcGetProgramLog, (void *program, char *log)) \
    CALL(nvrtcGetPTXSize, (void *program, size_t *size)) \
    CALL(nvrtcGetPTX, (void *program, char *ptx)) \
    CALL(nvrtcGetCUBINSize, (void *program, size_t *size)) \
    CALL(nvrtcGetCUBIN, (void *program, char *cubin)) \
    CALL(nvrtcDestroyProgram, (void **program))
// clang-format on

// Declares a call as a member of a struct.
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration.
#define CF_CALL_POINTER(name, parameters) int(*name) parameters;

// Sets `out_missing` to the name if the library lacks it.
static inline void cf_look_up(void *library, const char *name, void **out, const char **out_missing) {
    *out = dlsym(library, name);
    if (!*out) *out_missing = name;
}

typedef struct {
    CF_CUDA_CALLS(CF_CALL_POINTER)
    CF_CUDA_OPTIONAL_CALLS(CF_CALL_POINTER)
    const char *(*take_failure)(void); // conform_driver_take_failure.
} cf_cuda_calls;
