// Finding the GPU, and running kernels on it.
#include "conformance/runners/cuda/backend.h"
#include "conformance/runners/cuda/compiler.h"
#include "conformance/runners/device/cache.h"
#include "conformance/runners/device/device.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { OLDEST_SM = 70, WARP = 32 };

struct cf_driver {
    CF_CUDA_CALLS(CF_CALL_POINTER)
    cf_nvrtc compiler;
    bool emulated, compiles_only;
    int handle;    // Of the GPU.
    void *kernels; // The cache.
    uint64_t memory;
    size_t memory_size;
};

static bool succeeded(const struct cf_driver *driver, int status, const char *call, cf_error *error) {
    const char *text = NULL;
    if (status) driver->cuGetErrorString(status, &text);
    return !status || cf_fail(error, CF_NOWHERE, "%s failed: %s (%d)", call, text ? text : "unknown error", status);
}
#define CALL(name, ...) succeeded(driver, driver->name(__VA_ARGS__), #name, error)

#define LOOK_UP(name, parameters) cf_look_up(library, #name, (void **)&driver->name, &missing);

static bool load_driver(struct cf_driver *driver, cf_error *error) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    if (!library) return cf_fail(error, CF_NOWHERE, "no NVIDIA driver, so no GPU: %s", dlerror());
    driver->emulated = dlsym(library, CF_EMULATION_MARK);
    const char *missing = NULL;
    CF_CUDA_CALLS(LOOK_UP)
    if (missing) return cf_fail(error, CF_NOWHERE, "the NVIDIA driver is too old: it has no %s", missing);
    return CALL(cuInit, 0);
}

static const cf_backend backend = {cf_cuda_plan, cf_cuda_define_product, cf_cuda_define_instruction, cf_cuda_execute};

static bool make_driver(cf_device *device, cf_error *error) {
    device->backend = &backend;
    if (!device->driver) device->driver = calloc(1, sizeof *device->driver);
    return device->driver || cf_fail(error, CF_NOWHERE, "out of memory");
}

static void set_target(cf_device *device, const cf_target *target, int sm) {
    device->origin.target = target;
    device->memory_limit = SIZE_MAX;
    device->has_int64 = true;
    device->subgroup_sizes = WARP;
    device->prelude = "cuda";
    snprintf(device->preamble, sizeof device->preamble, "#define SM %d\n", sm);
}

static bool read_sm(const struct cf_driver *driver, int *out, cf_error *error) {
    int major = 0, minor = 0;
    const bool read = CALL(cuDeviceGetAttribute, &major, CF_CUDA_MAJOR_ATTRIBUTE, driver->handle) &&
                      CALL(cuDeviceGetAttribute, &minor, CF_CUDA_MINOR_ATTRIBUTE, driver->handle);
    *out = 10 * major + minor;
    return read;
}

bool cf_device_describe(cf_device *device, size_t index, cf_error *error) {
    if (!make_driver(device, error)) return false;
    struct cf_driver *driver = device->driver;
    int count, version;
    if (!load_driver(driver, error) || !CALL(cuDeviceGetCount, &count)) return false;
    if (index >= (size_t)count) return cf_fail(error, CF_NOWHERE, "the NVIDIA driver reports no GPU");
    device->index = index;
    device->count = (size_t)count;
    cf_text *name = &device->origin.device;
    if (!CALL(cuDeviceGet, &driver->handle, (int)index) ||
        !CALL(cuDeviceGetName, name->text, sizeof name->text, driver->handle) || !CALL(cuDriverGetVersion, &version) ||
        !read_sm(driver, &device->sm, error))
        return false;
    if (device->sm < OLDEST_SM)
        return cf_fail(error, CF_NOWHERE, "%s is sm_%d, but the runner needs sm_%d", name->text, device->sm, OLDEST_SM);
    const int major = version / 1000, minor = version % 1000 / 10; // 12040 is CUDA 12.4.
    if (!cf_nvrtc_open(&driver->compiler, device->sm, major, error)) return false;
    device->origin.driver =
        cf_format("CUDA %d.%d, NVRTC %d.%d", major, minor, driver->compiler.major, driver->compiler.minor);
    device->origin.kind = driver->emulated ? CF_SOFTWARE : CF_HARDWARE;
    // A GPU that conform has no model of is tried as the nearest earlier one.
    const cf_target *nearest = cf_targets;
    for (const cf_target *target = cf_targets; target->name; target++)
        if (target->sm > nearest->sm && target->sm <= device->sm) nearest = target;
    set_target(device, nearest, device->sm);
    return true;
}

bool cf_device_open(cf_device *device, cf_error *error) {
    const struct cf_driver *driver = device->driver;
    void *context;
    return CALL(cuDevicePrimaryCtxRetain, &context, driver->handle) && CALL(cuCtxSetCurrent, context);
}

bool cf_device_open_compiler(cf_device *device, const cf_target *target, cf_error *error) {
    if (!target->sm) return cf_fail(error, CF_NOWHERE, "%s is not an NVIDIA target", target->name);
    if (!make_driver(device, error)) return false;
    device->driver->compiles_only = true;
    device->sm = target->sm;
    set_target(device, target, target->sm);
    return cf_nvrtc_open(&device->driver->compiler, target->sm, CF_ANY_DRIVER, error);
}

static void *kernel_for(const cf_device *device, cf_job *job, const char *source) {
    struct cf_driver *driver = device->driver;
    cf_error *error = &job->error;
    void **kernel = cf_cached_kernel(&driver->kernels, source, error), *module;
    if (!kernel) return NULL;
    if (*kernel) return *kernel;
    const char *ptx = NULL;
    const char *code =
        cf_nvrtc_compile(&driver->compiler, source, driver->compiles_only ? &ptx : NULL, &job->arena, error);
    if (!code) return NULL;
    if (driver->compiles_only) {
        puts(ptx);
        *kernel = driver; // Any pointer will do, to keep the kernel from being printed again.
    } else if (CALL(cuModuleLoadData, &module, code)) {
        CALL(cuModuleGetFunction, kernel, module, "entry");
    }
    return *kernel;
}

static bool reserve(struct cf_driver *driver, size_t size, cf_error *error) {
    if (size <= driver->memory_size) return true;
    if (driver->memory_size) driver->cuMemFree_v2(driver->memory);
    driver->memory_size = CALL(cuMemAlloc_v2, &driver->memory, size) ? size : 0;
    return driver->memory_size;
}

bool cf_cuda_execute(const cf_device *device, cf_job *job) {
    struct cf_driver *driver = device->driver;
    cf_error *error = &job->error;
    for (size_t i = 0; i < job->launch_count; i++)
        if (!kernel_for(device, job, job->launches[i].source)) return false;
    if (driver->compiles_only) {
        cf_job_skip(job, "compiled, but not run");
        return true;
    }
    if (!reserve(driver, job->size, error) || !CALL(cuMemcpyHtoD_v2, driver->memory, job->memory, job->size))
        return false;
    for (cf_launch *launch = job->launches; launch < job->launches + job->launch_count; launch++)
        if (!CALL(cuLaunchKernel, kernel_for(device, job, launch->source), launch->groups, 1, 1, launch->group_size, 1,
                  1, 0, NULL, (void *[]){&driver->memory, &launch->arguments}, NULL))
            return false;
    return succeeded(driver, driver->cuCtxSynchronize(), "a kernel", error) &&
           CALL(cuMemcpyDtoH_v2, job->memory, driver->memory, job->size);
}
