// The driver's part: one device, whose memory is the host's.
#include "tests/stand_in/stand_in.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>

enum { ALLOCATION_ALIGNMENT = 256 };

STAND_IN_EXPORT const bool conform_emulated_driver = true;

void trap(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    abort();
}

const cf_target *emulated_target(void) {
    static const cf_target *target;
    const char *name = target ? NULL : getenv("STAND_IN_TARGET");
    cf_error error;
    if (!target) target = cf_target_find(name ? name : "sm_90", CF_NOWHERE, &error);
    if (!target) trap("%s", error.message);
    return target;
}

static int give(int value, int *out) {
    *out = value;
    return 0;
}

// Kernels are linked against nothing, and find this library's functions once they are global.
int cuInit(unsigned flags) { return !dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL); }
int cuDriverGetVersion(int *version) { return give(0, version); }
int cuDeviceGetCount(int *count) { return give(1, count); }
int cuDeviceGet(int *device, int index) { return give(index, device); }
int cuDeviceGetName(char *name, int size, int device) { return !snprintf(name, (size_t)size, "stand-in on the CPU"); }
int cuDevicePrimaryCtxRetain(void **context, int device) { return !(*context = (void *)emulated_target()); }
int cuCtxSetCurrent(void *context) { return context != emulated_target(); }
int cuCtxSynchronize(void) { return 0; }

int cuGetErrorString(int error, const char **text) {
    *text = dlerror();
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    const int sm = emulated_target()->sm;
    return give(attribute == CF_CUDA_MAJOR_ATTRIBUTE ? sm / 10 : sm % 10, value);
}

int cuModuleLoadData(void **module, const void *image) { return !(*module = dlopen(image, RTLD_NOW)); }

int cuModuleGetFunction(void **function, void *module, const char *name) {
    *function = module;
    return !dlsym(module, name);
}

// NOLINTBEGIN(performance-no-int-to-ptr): a device address is an integer.
int cuMemAlloc_v2(uint64_t *address, size_t size) {
    *address = (uintptr_t)aligned_alloc(ALLOCATION_ALIGNMENT, cf_round_up(size, ALLOCATION_ALIGNMENT));
    return !*address;
}

int cuMemFree_v2(uint64_t address) {
    free((void *)address);
    return 0;
}

int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t size) { return !memcpy((void *)to, from, size); }
int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t size) { return !memcpy(to, (const void *)from, size); }
// NOLINTEND(performance-no-int-to-ptr)

int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **parameters,
                   void **extra) {
    if (!grid_x || !block_x || block_x > MAX_THREADS || grid_y * grid_z * block_y * block_z != 1) return 1;
    stand_in_entry *entry = (stand_in_entry *)dlsym(function, "entry");
    void (*poison_shared_memory)(void) = (void (*)(void))dlsym(function, "poison_shared_memory");
    // Backwards, since a kernel may rely on no order.
    for (unsigned block = grid_x; block-- > 0;) {
        poison_shared_memory();
        run_block(entry, *(unsigned char **)parameters[0], *(unsigned *)parameters[1], block, block_x);
    }
    return 0;
}
