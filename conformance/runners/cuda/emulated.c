#include "conformance/runners/cuda/emulated.h"

#include "interp/device/device.h"

#include <stdlib.h>

enum { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY };
// Not the executor's default, so that no kernel can pass by relying on an ascending order.
enum { SCHEDULE_SEED = 1 };
#define MEMORY_ADDRESS (UINT64_C(1) << 40)

// The driver's calls have no place for a context of ours. The runner makes one allocation at a time.
static struct {
    const cf_target *target;
    cf_ptx_device *emulated;
    cf_ptx_region memory;
    cf_error error;
} device = {.memory = {"the device's memory", MEMORY_ADDRESS}};

typedef struct {
    cf_ptx_module *module;
    const cf_ptx_entry *entry;
} function;

void cf_emulate_target(const cf_target *target) { device.target = target; }

static int out_of_memory(void) {
    cf_error_set(&device.error, CF_NOWHERE, "out of memory");
    return OUT_OF_MEMORY;
}

static int cuDevicePrimaryCtxRetain(void **context, int handle) {
    return !(*context = device.emulated = cf_ptx_device_open(&device.error));
}
static int cuCtxSetCurrent(void *context) { return SUCCESS; }
static int cuCtxSynchronize(void) { return SUCCESS; }
static int cuFuncSetAttribute(void *kernel, int attribute, int value) { return SUCCESS; }

static int cuGetErrorString(int error, const char **text) {
    *text = device.error.message;
    return SUCCESS;
}

static int cuModuleLoadData(void **module, const void *image) {
    *module = cf_ptx_device_load(device.emulated, image, strlen(image), "ptx",
                                 (cf_ptx_options){.has_host_addresses = true}, &device.error);
    return *module ? SUCCESS : INVALID_VALUE;
}

static int cuModuleGetFunction(void **kernel, void *module, const char *name) {
    const function found = {module, cf_ptx_entry_find(module, name, &device.error)};
    if (!found.entry) return INVALID_VALUE;
    *kernel = malloc(sizeof found);
    if (!*kernel) return out_of_memory();
    memcpy(*kernel, &found, sizeof found);
    return SUCCESS;
}

static int cuMemFree_v2(uint64_t address) {
    free(device.memory.data);
    device.memory.data = NULL;
    device.memory.size = 0;
    return SUCCESS;
}

static int cuMemAlloc_v2(uint64_t *address, size_t size) {
    *address = MEMORY_ADDRESS;
    device.memory.data = malloc(size);
    return device.memory.data ? SUCCESS : out_of_memory();
}

// A kernel may touch what its case has copied in, and not what a larger case has left behind that.
static int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t size) {
    device.memory.size = to - MEMORY_ADDRESS + size;
    memcpy((uint8_t *)device.memory.data + (to - MEMORY_ADDRESS), from, size);
    return SUCCESS;
}

static int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t size) {
    memcpy(to, (const uint8_t *)device.memory.data + (from - MEMORY_ADDRESS), size);
    return SUCCESS;
}

static int cuTensorMapEncodeTiled(void *out, unsigned type, uint32_t rank, uint64_t address, const uint64_t *sizes,
                                  const uint64_t *strides, const uint32_t *box, const uint32_t *element_strides,
                                  unsigned interleave, unsigned swizzle, unsigned promotion, unsigned fills_nan) {
    cf_ptx_tensor_map map = {type, rank, address, .interleave = interleave, .swizzle = swizzle, .fills_nan = fills_nan};
    memcpy(map.sizes, sizes, rank * sizeof *sizes);
    memcpy(map.strides, strides, (rank - 1) * sizeof *strides);
    memcpy(map.box, box, rank * sizeof *box);
    memcpy(map.element_strides, element_strides, rank * sizeof *element_strides);
    return cf_ptx_tensor_map_encode(&map, out, &device.error) ? SUCCESS : INVALID_VALUE;
}

static int cuLaunchKernel(void *handle, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                          unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **parameters,
                          void **extra) {
    const function *kernel = handle;
    const size_t count = kernel->entry->parameter_count;
    cf_ptx_argument *arguments = calloc(count + 1, sizeof *arguments);
    if (!arguments) return out_of_memory();
    for (size_t i = 0; i < count; i++)
        arguments[i] = (cf_ptx_argument){parameters[i], kernel->entry->parameters[i].size};
    cf_ptx_launch launch = {.entry = kernel->entry,
                            .grid = {grid_x, grid_y, grid_z},
                            .block = {block_x, block_y, block_z},
                            .shared = shared_bytes,
                            .arguments = arguments,
                            .argument_count = count,
                            .regions = &device.memory,
                            .region_count = 1,
                            .target = device.target,
                            .seed = SCHEDULE_SEED};
    cf_ptx_report report = {0};
    const bool ran = cf_isa_choose(&launch.isa, &device.error) &&
                     cf_ptx_device_launch(device.emulated, kernel->module, &launch, &report, &device.error);
    free(arguments);
    if (ran) return SUCCESS;
    return report.fault ? CF_EMULATED_FAULT : INVALID_VALUE;
}

// Nothing asks the emulation to describe itself.
#define OWN(name) .name = name
const cf_cuda_calls cf_emulated_calls = {
    OWN(cuGetErrorString),       OWN(cuDevicePrimaryCtxRetain), OWN(cuCtxSetCurrent),    OWN(cuCtxSynchronize),
    OWN(cuModuleLoadData),       OWN(cuModuleGetFunction),      OWN(cuFuncSetAttribute), OWN(cuMemAlloc_v2),
    OWN(cuMemFree_v2),           OWN(cuMemcpyHtoD_v2),          OWN(cuMemcpyDtoH_v2),    OWN(cuLaunchKernel),
    OWN(cuTensorMapEncodeTiled),
};
