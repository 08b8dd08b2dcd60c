// Kernels and their launches.
#include "conformance/driver/runtime/runtime.h"

enum { DEEPEST_NESTING = 16 }; // An argument of one <<<...>>> may itself launch a kernel.

static _Thread_local cuda_launch_config configurations[DEEPEST_NESTING];
static _Thread_local size_t depth;

// The body of a call that needs the driver's handle, as `kernel`.
#define WITH_KERNEL(function, call)                                                                                    \
    void *kernel;                                                                                                      \
    const int found = cf_runtime_kernel(function, &kernel);                                                            \
    return cf_runtime_note(found ? found : (call))

static bool fits(cu_dim3 extents, int first_limit) {
    const unsigned given[] = {extents.x, extents.y, extents.z};
    for (int axis = 0; axis < 3; axis++) {
        int most = 0;
        cuDeviceGetAttribute(&most, first_limit + axis, 0);
        if (!given[axis] || given[axis] > (unsigned)most) return false;
    }
    return true;
}

static cu_launch_config for_driver(const cuda_launch_config *given) {
    return (cu_launch_config){given->grid,   given->block,      (unsigned)CF_MIN(given->shared, UINT32_MAX),
                              given->stream, given->attributes, given->attribute_count};
}

static int launch(const cuda_launch_config *given, void *kernel, void **arguments) {
    enum { MOST_THREADS = 1024 };
    if (!given) return CU_ERROR_INVALID_VALUE;
    const cu_launch_config config = for_driver(given);
    const int status = cuLaunchKernelEx(&config, kernel, arguments, NULL);
    if (status != CU_ERROR_INVALID_VALUE) return status;
    const cu_dim3 block = given->block;
    const bool is_possible = fits(given->grid, CU_MAX_GRID_DIM_X) && fits(block, CU_MAX_BLOCK_DIM_X) &&
                             block.x * block.y * block.z <= MOST_THREADS;
    return is_possible ? status : CU_ERROR_INVALID_CONFIGURATION;
}

int cudaLaunchKernelExC(const cuda_launch_config *config, const void *function, void **arguments) {
    WITH_KERNEL(function, launch(config, kernel, arguments));
}

int cudaLaunchKernel(const void *function, cu_dim3 grid, cu_dim3 block, void **arguments, size_t shared, void *stream) {
    return cudaLaunchKernelExC(&(cuda_launch_config){grid, block, shared, stream}, function, arguments);
}

int cudaLaunchCooperativeKernel(const void *function, cu_dim3 grid, cu_dim3 block, void **arguments, size_t shared,
                                void *stream) {
    const cu_launch_attribute cooperative = {CU_LAUNCH_COOPERATIVE, {.flag = 1}};
    return cudaLaunchKernelExC(&(cuda_launch_config){grid, block, shared, stream, &cooperative, 1}, function,
                               arguments);
}

// What nvcc makes of <<<...>>>.
// NOLINTBEGIN(bugprone-reserved-identifier)
int __cudaPushCallConfiguration(cu_dim3 grid, cu_dim3 block, size_t shared, void *stream) {
    if (depth == DEEPEST_NESTING) return cf_runtime_note(conform_driver_lacks("launches nested more than 16 deep"));
    configurations[depth++] = (cuda_launch_config){grid, block, shared, stream};
    return CU_SUCCESS;
}

int __cudaPopCallConfiguration(cu_dim3 *grid, cu_dim3 *block, size_t *shared, void **stream) {
    if (!depth) return cf_runtime_note(CU_ERROR_MISSING_CONFIGURATION);
    const cuda_launch_config *config = &configurations[--depth];
    *grid = config->grid;
    *block = config->block;
    *shared = config->shared;
    *stream = config->stream;
    return CU_SUCCESS;
}

// The program keeps this handle for ever, even past cudaDeviceReset, so it is the stand-in itself.
int __cudaGetKernel(const void **out, const void *function) {
    *out = function;
    return CU_SUCCESS;
}

int __cudaLaunchKernel(const void *function, cu_dim3 grid, cu_dim3 block, void **arguments, size_t shared,
                       void *stream) {
    return cudaLaunchKernel(function, grid, block, arguments, shared, stream);
}
// NOLINTEND(bugprone-reserved-identifier)

int cudaGetKernel(void **out, const void *function) {
    return cf_runtime_note(out ? cf_runtime_kernel(function, out) : CU_ERROR_INVALID_VALUE);
}
int cudaGetFuncBySymbol(void **out, const void *function) { return cudaGetKernel(out, function); }

static int describe(cuda_function_attributes *out, void *kernel) {
    int values[CF_FUNCTION_ATTRIBUTE_COUNT];
    if (!out) return CU_ERROR_INVALID_VALUE;
    for (int attribute = 0; attribute < CF_FUNCTION_ATTRIBUTE_COUNT; attribute++) {
        const int status = cuFuncGetAttribute(&values[attribute], attribute, kernel);
        if (status) return status;
    }
    for (size_t i = 0; i < CF_COUNT(out->sizes); i++) out->sizes[i] = (size_t)values[CU_FUNC_SHARED_SIZE_BYTES + i];
    memcpy(out->others, &values[CU_FUNC_NUM_REGS], sizeof out->others);
    out->most_threads = values[CU_FUNC_MAX_THREADS_PER_BLOCK];
    out->cluster_policy = values[CU_FUNC_CLUSTER_SCHEDULING_POLICY_PREFERENCE];
    out->allows_large_clusters = values[CU_FUNC_NON_PORTABLE_CLUSTER_SIZE_ALLOWED];
    return CU_SUCCESS;
}

int cudaFuncGetAttributes(cuda_function_attributes *out, const void *function) {
    WITH_KERNEL(function, describe(out, kernel));
}
int cudaFuncSetAttribute(const void *function, int attribute, int value) {
    WITH_KERNEL(function, cuFuncSetAttribute(kernel, attribute, value));
}
int cudaKernelSetAttributeForDevice(void *function, int attribute, int value, int device) {
    return cudaFuncSetAttribute(function, attribute, value);
}
int cudaFuncSetCacheConfig(const void *function, int preference) {
    WITH_KERNEL(function, cuFuncSetCacheConfig(kernel, preference));
}
int cudaFuncSetSharedMemConfig(const void *function, int bank_size) {
    WITH_KERNEL(function, cuFuncSetSharedMemConfig(kernel, bank_size));
}
int cudaFuncGetName(const char **name, const void *function) { WITH_KERNEL(function, cuFuncGetName(name, kernel)); }
int cudaFuncGetParamInfo(const void *function, size_t index, size_t *offset, size_t *size) {
    WITH_KERNEL(function, cuFuncGetParamInfo(kernel, index, offset, size));
}

int cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function, int threads, size_t shared) {
    WITH_KERNEL(function, cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared));
}
int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *function, int threads,
                                                           size_t shared, unsigned flags) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared);
}
int cudaOccupancyAvailableDynamicSMemPerBlock(size_t *shared, const void *function, int blocks, int threads) {
    WITH_KERNEL(function, cuOccupancyAvailableDynamicSMemPerBlock(shared, kernel, blocks, threads));
}

int cudaOccupancyMaxPotentialClusterSize(int *size, const void *function, const cuda_launch_config *config) {
    WITH_KERNEL(function, cuOccupancyMaxPotentialClusterSize(size, kernel, NULL));
}

int cudaOccupancyMaxActiveClusters(int *clusters, const void *function, const cuda_launch_config *given) {
    if (!given) return cf_runtime_note(CU_ERROR_INVALID_VALUE);
    const cu_launch_config config = for_driver(given);
    WITH_KERNEL(function, cuOccupancyMaxActiveClusters(clusters, kernel, &config));
}

int cudaLibraryLoadData(void **out, const void *image, int *options, void **values, unsigned count,
                        int *library_options, void **library_values, unsigned library_count) {
    return CF_FORWARD(
        cuLibraryLoadData(out, image, options, values, count, library_options, library_values, library_count));
}
int cudaLibraryLoadFromFile(void **out, const char *path, int *options, void **values, unsigned count,
                            int *library_options, void **library_values, unsigned library_count) {
    return CF_FORWARD(
        cuLibraryLoadFromFile(out, path, options, values, count, library_options, library_values, library_count));
}
int cudaLibraryUnload(void *library) { return CF_FORWARD(cuLibraryUnload(library)); }
int cudaLibraryGetKernel(void **out, void *library, const char *name) {
    return CF_FORWARD(cuLibraryGetKernel(out, library, name));
}
int cudaLibraryGetGlobal(cu_address *address, size_t *size, void *library, const char *name) {
    return CF_FORWARD(cuLibraryGetGlobal(address, size, library, name));
}
int cudaLibraryGetManaged(cu_address *address, size_t *size, void *library, const char *name) {
    return CF_FORWARD(cuLibraryGetManaged(address, size, library, name));
}
