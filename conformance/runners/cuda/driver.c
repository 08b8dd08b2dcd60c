// Finding the GPU, and running kernels on it.
#include "conformance/runners/cuda/backend.h"
#include "conformance/runners/cuda/compiler.h"
#include "conformance/runners/device/cache.h"
#include "conformance/runners/device/device.h"
#include "conformance/runners/own_files.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { OLDEST_SM = 70, WARP = 32 };
// The emulation is this GPU unless a case names another. NVRTC 13 has no sm_70, whose instructions sm_75 has too.
enum { USUAL_EMULATED_SM = 90, OLDEST_COMPILED_SM = 75 };

struct cf_driver {
    cf_cuda_calls calls;
    cf_nvrtc compiler;
    bool compiles_only;
    int handle;    // Of the GPU.
    void *kernels; // The cache.
    uint64_t memory;
    size_t memory_size;
};

static bool succeeded(const struct cf_driver *driver, int status, const char *call, cf_error *error) {
    const char *text = NULL;
    if (status) driver->calls.cuGetErrorString(status, &text);
    const char *failure = status && driver->calls.take_failure ? driver->calls.take_failure() : NULL;
    if (failure) text = strchr(failure, ' ') + 1; // After its kind.
    return !status || cf_fail(error, CF_NOWHERE, "%s failed: %s (%d)", call, text ? text : "unknown error", status);
}
#define CALL(name, ...) succeeded(driver, driver->calls.name(__VA_ARGS__), #name, error)

#define LOOK_UP(name, parameters) cf_look_up(library, #name, (void **)&driver->calls.name, &missing);

static bool load_driver(struct cf_driver *driver, const char *path, cf_error *error) {
    void *library = dlopen(path, RTLD_LAZY);
    if (!library) return cf_fail(error, CF_NOWHERE, "no NVIDIA driver, so no GPU: %s", dlerror());
    const char *missing = NULL;
    CF_CUDA_CALLS(LOOK_UP)
    if (missing) return cf_fail(error, CF_NOWHERE, "the NVIDIA driver is too old: it has no %s", missing);
    CF_CUDA_OPTIONAL_CALLS(LOOK_UP)
    cf_look_up(library, "conform_driver_take_failure", (void **)&driver->calls.take_failure, &missing);
    return true;
}

static void follow_target(cf_device *device, const cf_target *target);

static const cf_backend backend = {cf_cuda_plan, cf_cuda_define_product, cf_cuda_define_instruction, cf_cuda_execute,
                                   follow_target};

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

// A GPU that conform has no model of is tried as the nearest earlier one.
static const cf_target *nearest_target(int sm) {
    const cf_target *nearest = cf_targets;
    for (const cf_target *target = cf_targets; target->name; target++)
        if (target->sm > nearest->sm && target->sm <= sm) nearest = target;
    return nearest;
}

// The seed is not the default, so that no kernel can pass by relying on an ascending order.
static int configure(const struct cf_driver *driver, const cf_target *target) {
    return driver->calls.conform_driver_configure(
        cf_format("{\"target\": \"%s\", \"seed\": 1, \"quiet\": true}", target->name).text);
}

static void follow_target(cf_device *device, const cf_target *target) {
    if (!target->sm) target = nearest_target(USUAL_EMULATED_SM);
    device->sm = target->sm;
    device->driver->compiler.sm = CF_MAX(target->sm, OLDEST_COMPILED_SM);
    set_target(device, target, target->sm);
    configure(device->driver, cf_built_in_target(target));
}

static bool load_emulation(cf_device *device, cf_error *error) {
    char folder[PATH_MAX], path[PATH_MAX + sizeof "/libcuda.so.1"];
    if (!cf_find_emulated_driver(folder, error)) return false;
    snprintf(path, sizeof path, "%s/libcuda.so.1", folder);
    device->follows_nvidia_targets = true;
    return load_driver(device->driver, path, error) &&
           succeeded(device->driver, configure(device->driver, nearest_target(USUAL_EMULATED_SM)), "the emulation",
                     error);
}

// Also for `--runner cuda` under `conform emulate`, which must not pass for a GPU.
static bool describe_emulation(cf_device *device, cf_error *error) {
    cf_nvrtc *compiler = &device->driver->compiler;
    compiler->stops_at_ptx = true;
    if (!cf_nvrtc_open(compiler, CF_MAX(device->sm, OLDEST_COMPILED_SM), CF_ANY_DRIVER, error)) return false;
    device->origin.kind = CF_SOFTWARE;
    device->origin.device = cf_format("emulated on the CPU");
    device->origin.driver = cf_format("the PTX executor, NVRTC %d.%d", compiler->major, compiler->minor);
    set_target(device, nearest_target(device->sm), device->sm);
    return true;
}

static bool read_sm(const struct cf_driver *driver, int *out, cf_error *error) {
    int major = 0, minor = 0;
    const bool read = CALL(cuDeviceGetAttribute, &major, CU_COMPUTE_CAPABILITY_MAJOR, driver->handle) &&
                      CALL(cuDeviceGetAttribute, &minor, CU_COMPUTE_CAPABILITY_MINOR, driver->handle);
    *out = 10 * major + minor;
    return read;
}

bool cf_device_describe(cf_device *device, size_t index, cf_error *error) {
    if (!make_driver(device, error)) return false;
    struct cf_driver *driver = device->driver;
    int count, version;
    const bool is_loaded =
        device->wants_emulation ? load_emulation(device, error) : load_driver(driver, "libcuda.so.1", error);
    if (!is_loaded || !CALL(cuInit, 0) || !CALL(cuDeviceGetCount, &count)) return false;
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
    if (driver->calls.conform_driver_configure) return describe_emulation(device, error);
    const int major = version / 1000, minor = version % 1000 / 10; // 12040 is CUDA 12.4.
    if (!cf_nvrtc_open(&driver->compiler, device->sm, major, error)) return false;
    device->origin.driver =
        cf_format("CUDA %d.%d, NVRTC %d.%d", major, minor, driver->compiler.major, driver->compiler.minor);
    device->origin.kind = CF_HARDWARE;
    set_target(device, nearest_target(device->sm), device->sm);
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

static bool load_kernel(const struct cf_driver *driver, cf_job *job, const char *code, const char *entry, void **module,
                        void **out) {
    cf_error *error = &job->error;
    const int status = driver->calls.cuModuleLoadData(module, code);
    if (status == CF_CUDA_NEWER_PTX) cf_job_skip(job, "the PTX is of a later version than this driver can compile");
    return job->status == CF_PASS && succeeded(driver, status, "cuModuleLoadData", error) &&
           CALL(cuModuleGetFunction, out, *module, entry);
}

// NVRTC 13 has no Volta, so its PTX for one says Turing. The emulation still refuses any instruction that Volta lacks.
static const char *for_volta(const cf_device *device, const char *ptx, cf_job *job) {
    static const char line[] = ".target sm_75";
    const char *at = device->origin.kind == CF_SOFTWARE && device->sm < OLDEST_COMPILED_SM ? strstr(ptx, line) : NULL;
    if (!at) return ptx;
    return cf_arena_format(&job->arena, &job->error, "%.*s.target sm_%d%s", (int)(at - ptx), ptx, device->sm,
                           at + strlen(line));
}

static void *kernel_for(const cf_device *device, cf_job *job, const cf_launch *launch) {
    struct cf_driver *driver = device->driver;
    cf_error *error = &job->error;
    void **kernel = cf_cached_kernel(&driver->kernels, launch->source, error);
    if (!kernel) return NULL;
    if (*kernel) return *kernel;
    const char *ptx = NULL;
    const char *code =
        cf_nvrtc_compile(&driver->compiler, launch->source, driver->compiles_only ? &ptx : NULL, &job->arena, error);
    if (code && !driver->compiles_only) code = for_volta(device, code, job);
    if (!code) return NULL;
    if (driver->compiles_only) {
        puts(ptx);
        *kernel = driver; // Any pointer will do, to keep the kernel from being printed again.
    } else {
        load_kernel(driver, job, code, "entry", &(void *){0}, kernel);
    }
    return *kernel;
}

// Each case has an allocation of exactly its size, so that the emulation knows its bounds.
static bool reserve(struct cf_driver *driver, size_t size, cf_error *error) {
    if (size == driver->memory_size) return true;
    if (driver->memory_size) driver->calls.cuMemFree_v2(driver->memory);
    driver->memory_size = CALL(cuMemAlloc_v2, &driver->memory, size) ? size : 0;
    return driver->memory_size;
}

// A fault that the emulation finds is the kernel's failure, and no error of the runner.
static bool launched(const cf_device *device, cf_job *job, int status) {
    const struct cf_driver *driver = device->driver;
    const char *failure = driver->calls.take_failure ? driver->calls.take_failure() : NULL;
    if (failure) cf_job_stop(job, status ? CF_ERROR : CF_FAIL, "%s", strchr(failure, ' ') + 1);
    return job->status == CF_PASS && succeeded(driver, status, "the launch", &job->error);
}

static size_t size_of(const cf_given_pointer *pointer) {
    return pointer->map ? CF_PTX_TENSOR_MAP_SIZE : sizeof(uint64_t);
}

static bool encode_map(const struct cf_driver *driver, cf_job *job, const cf_ptx_tensor_map *map, uint64_t address,
                       void *out) {
    cf_error *error = &job->error;
    if (!driver->calls.cuTensorMapEncodeTiled) cf_job_skip(job, "this driver is too old to make tensor maps");
    if (map->mode == CF_MAP_OF_WIDE_PIXELS) cf_job_skip(job, "the runner makes no wide im2col maps");
    if (job->status != CF_PASS || !driver->calls.cuTensorMapEncodeTiled) return false;
    if (map->mode == CF_MAP_OF_PIXELS)
        return CALL(cuTensorMapEncodeIm2col, out, map->type, map->rank, address, map->sizes, map->strides,
                    map->lower_corner, map->upper_corner, map->box[0], map->box[1], map->element_strides, 0,
                    map->swizzle, 0, map->fills_nan);
    return CALL(cuTensorMapEncodeTiled, out, map->type, map->rank, address, map->sizes, map->strides, map->box,
                map->element_strides, 0, map->swizzle, 0, map->fills_nan);
}

// `kept` takes the bytes that a stored pointer covers.
static bool point_into_memory(const struct cf_driver *driver, cf_job *job, const cf_given_pointer *pointer,
                              void *kept) {
    cf_error *error = &job->error;
    const uint64_t address = driver->memory + pointer->address, place = driver->memory + pointer->stored_at;
    const cf_ptx_tensor_map *map = pointer->map;
    _Alignas(64) uint8_t encoded[CF_PTX_TENSOR_MAP_SIZE];
    memcpy(encoded, &address, sizeof address);
    if (map && !encode_map(driver, job, map, address, encoded)) return false;
    if (!pointer->stored_at) return memcpy(pointer->bytes, encoded, size_of(pointer));
    return CALL(cuMemcpyDtoH_v2, kept, place, size_of(pointer)) &&
           CALL(cuMemcpyHtoD_v2, place, encoded, size_of(pointer));
}

static bool copy_variables(const struct cf_driver *driver, const cf_given_kernel *given, void *module, bool copies_back,
                           cf_error *error) {
    for (const cf_given_variable *each = given->variables; each < given->variables + given->variable_count; each++) {
        uint64_t variable;
        const uint64_t value = driver->memory + each->address;
        if (!CALL(cuModuleGetGlobal_v2, &variable, NULL, module, each->name) ||
            !CALL(cuMemcpyDtoD_v2, copies_back ? value : variable, copies_back ? variable : value, each->size))
            return false;
    }
    return true;
}

static int start_kernel(const struct cf_driver *driver, void *kernel, const cf_ptx_launch *launch, void **parameters) {
    enum { PORTABLE_CLUSTER = 8 };
    const uint32_t *grid = launch->grid, *block = launch->block, *cluster = launch->cluster;
    cu_launch_attribute attributes[2];
    cu_launch_config config = {{grid[0], grid[1], grid[2]},
                               {block[0], block[1], block[2]},
                               (unsigned)launch->shared,
                               .attributes = attributes};
    if (launch->is_cooperative)
        attributes[config.attribute_count++] = (cu_launch_attribute){CU_LAUNCH_COOPERATIVE, {.flag = 1}};
    if (cluster[0])
        attributes[config.attribute_count++] =
            (cu_launch_attribute){CU_LAUNCH_CLUSTER_DIMENSION, {.cluster = {cluster[0], cluster[1], cluster[2]}}};
    int status = driver->calls.cuFuncSetAttribute(kernel, CU_FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)launch->shared);
    if (!status && (uint64_t)cluster[0] * cluster[1] * cluster[2] > PORTABLE_CLUSTER)
        status = driver->calls.cuFuncSetAttribute(kernel, CU_FUNC_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    if (status) return status;
    if (!config.attribute_count)
        return driver->calls.cuLaunchKernel(kernel, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                                            config.shared, NULL, parameters, NULL);
    return driver->calls.cuLaunchKernelEx ? driver->calls.cuLaunchKernelEx(&config, kernel, parameters, NULL)
                                          : CU_ERROR_NOT_SUPPORTED;
}

// The module is loaded anew, so that its variables start as they do in the executor.
static bool launch_given(const cf_device *device, cf_job *job, const cf_given_kernel *given) {
    const struct cf_driver *driver = device->driver;
    cf_error *error = &job->error;
    const cf_ptx_launch *launch = &given->launch;
    void *module, *kernel, **parameters = cf_alloc(&job->arena, launch->argument_count + 1, sizeof *parameters, error);
    uint8_t(*kept)[CF_PTX_TENSOR_MAP_SIZE] = cf_alloc(&job->arena, given->pointer_count + 1, sizeof *kept, error);
    if (!parameters || !kept || !load_kernel(driver, job, given->ptx, given->entry, &module, &kernel)) return false;
    for (size_t i = 0; i < launch->argument_count; i++) parameters[i] = (void *)launch->arguments[i].data;
    for (size_t i = 0; i < given->pointer_count; i++)
        if (!point_into_memory(driver, job, &given->pointers[i], kept[i])) return false;
    if (!copy_variables(driver, given, module, false, error) ||
        !launched(device, job, start_kernel(driver, kernel, launch, parameters)) ||
        !copy_variables(driver, given, module, true, error))
        return false;
    for (size_t i = given->pointer_count; i-- > 0;) {
        const cf_given_pointer *pointer = &given->pointers[i];
        if (pointer->stored_at &&
            !CALL(cuMemcpyHtoD_v2, driver->memory + pointer->stored_at, kept[i], size_of(pointer)))
            return false;
    }
    return true;
}

static bool launch_own(const cf_device *device, cf_job *job, cf_launch *launch) {
    struct cf_driver *driver = device->driver;
    return launched(device, job,
                    driver->calls.cuLaunchKernel(kernel_for(device, job, launch), launch->groups, 1, 1,
                                                 launch->group_size, 1, 1, 0, NULL,
                                                 (void *[]){&driver->memory, &launch->arguments}, NULL));
}

bool cf_cuda_execute(const cf_device *device, cf_job *job) {
    struct cf_driver *driver = device->driver;
    cf_error *error = &job->error;
    for (const cf_launch *launch = job->launches; launch < job->launches + job->launch_count; launch++)
        if (!launch->given && !kernel_for(device, job, launch)) return false;
    if (driver->compiles_only) {
        cf_job_skip(job, "compiled, but not run");
        return true;
    }
    if (!reserve(driver, job->size, error) || !CALL(cuMemcpyHtoD_v2, driver->memory, job->memory, job->size))
        return false;
    for (cf_launch *launch = job->launches; launch < job->launches + job->launch_count; launch++)
        if (!(launch->given ? launch_given(device, job, launch->given) : launch_own(device, job, launch)))
            return job->status != CF_PASS; // Then the job has its verdict.
    return succeeded(driver, driver->calls.cuCtxSynchronize(), "a kernel", error) &&
           CALL(cuMemcpyDtoH_v2, job->memory, driver->memory, job->size);
}
