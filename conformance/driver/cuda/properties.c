// What the GPU says about itself.
#include "conformance/driver/cuda/report.h"

enum { KIB = 1024, LAST_ATTRIBUTE = 255 };

int cuDriverGetVersion(int *version) { return CF_GIVE(version, CF_CUDA_VERSION); }

int cuDeviceGetCount(int *count) {
    CF_ENTER();
    return CF_GIVE(count, 1);
}

int cuDeviceGet(int *device, int ordinal) {
    CF_ENTER();
    CF_TRY(cf_check_device(ordinal));
    return CF_GIVE(device, 0);
}

// Libraries choose their kernels by looking for a product's name in it. Products are the aliases in capitals.
static cf_text product_name(const cf_target *target) {
    for (const char *word = target->aliases; *word; word += strspn(word, " ")) {
        const size_t length = strcspn(word, " ");
        if (*word >= 'A' && *word <= 'Z') return cf_format("%.*s", (int)length, word);
        word += length;
    }
    return cf_format("%s", target->name);
}

int cuDeviceGetName(char *name, int size, int device) {
    CF_ENTER();
    CF_TRY(cf_check_device(device));
    if (!name || size < 1) return CU_ERROR_INVALID_VALUE;
    snprintf(name, (size_t)size, "NVIDIA %s (emulated by conform)",
             product_name(cf_built_in_target(cf_gpu.target)).text);
    return CU_SUCCESS;
}

int cuDeviceGetUuid_v2(char *uuid, int device) {
    enum { UUID_BYTES = 16 };
    CF_ENTER();
    CF_TRY(cf_check_device(device));
    if (!uuid) return CU_ERROR_INVALID_VALUE;
    memcpy(uuid, cf_format("conform sm_%05d", cf_gpu.target->sm).text, UUID_BYTES);
    return CU_SUCCESS;
}
int cuDeviceGetUuid(char *uuid, int device) { return cuDeviceGetUuid_v2(uuid, device); }

int cuDeviceGetPCIBusId(char *id, int size, int device) {
    CF_TRY(cf_check_device(device));
    if (!id || size < 1) return CU_ERROR_INVALID_VALUE;
    snprintf(id, (size_t)size, "0000:00:00.0");
    return CU_SUCCESS;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device) {
    CF_ENTER();
    CF_TRY(cf_check_device(device));
    return CF_GIVE(bytes, (size_t)cf_gpu.target->limits.memory << 30);
}

// Those that are not listed are 0, which says that the GPU lacks the feature: textures, for one.
static int attribute_of(const cf_target *target, int attribute) {
    const cf_gpu_limits *limits = &target->limits;
    switch (attribute) {
    case CU_COMPUTE_CAPABILITY_MAJOR: return target->sm / 10;
    case CU_COMPUTE_CAPABILITY_MINOR: return target->sm % 10;
    case CU_MULTIPROCESSOR_COUNT: return (int)limits->multiprocessors;
    case CU_MAX_THREADS_PER_MULTIPROCESSOR: return (int)limits->threads_per_multiprocessor;
    case CU_MAX_BLOCKS_PER_MULTIPROCESSOR: return (int)limits->blocks_per_multiprocessor;
    case CU_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return (int)limits->shared_per_multiprocessor * KIB;
    case CU_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return (int)limits->shared_per_block * KIB;
    case CU_RESERVED_SHARED_MEMORY_PER_BLOCK:
        return (int)(limits->shared_per_multiprocessor - limits->shared_per_block) * KIB;
    case CU_CLUSTER_LAUNCH:
    case CU_TENSOR_MAP_ACCESS_SUPPORTED: return limits->cluster_blocks > 1;

    // These are the same on every GPU since Volta.
    case CU_WARP_SIZE: return 32;
    case CU_MAX_THREADS_PER_BLOCK:
    case CU_MAX_BLOCK_DIM_X:
    case CU_MAX_BLOCK_DIM_Y: return 1024;
    case CU_MAX_BLOCK_DIM_Z: return 64;
    case CU_MAX_PITCH:
    case CU_MAX_GRID_DIM_X: return INT32_MAX;
    case CU_MAX_GRID_DIM_Y:
    case CU_MAX_GRID_DIM_Z: return UINT16_MAX;
    case CU_MAX_SHARED_MEMORY_PER_BLOCK: return 48 * KIB;
    case CU_TOTAL_CONSTANT_MEMORY:
    case CU_MAX_REGISTERS_PER_BLOCK:
    case CU_MAX_REGISTERS_PER_MULTIPROCESSOR: return 64 * KIB;
    case CU_TEXTURE_ALIGNMENT: return 512;
    case CU_TEXTURE_PITCH_ALIGNMENT: return 32;

    // Round numbers that describe no GPU. Programs divide by them.
    case CU_CLOCK_RATE:
    case CU_MEMORY_CLOCK_RATE: return 1000000; // In kHz.
    case CU_GLOBAL_MEMORY_BUS_WIDTH: return 1024;
    case CU_L2_CACHE_SIZE: return 4 * KIB * KIB;

    case CU_GPU_OVERLAP:
    case CU_CAN_MAP_HOST_MEMORY:
    case CU_CONCURRENT_KERNELS:
    case CU_ASYNC_ENGINE_COUNT:
    case CU_UNIFIED_ADDRESSING:
    case CU_STREAM_PRIORITIES_SUPPORTED:
    case CU_GLOBAL_L1_CACHE_SUPPORTED:
    case CU_LOCAL_L1_CACHE_SUPPORTED:
    case CU_MANAGED_MEMORY:
    case CU_CONCURRENT_MANAGED_ACCESS:
    case CU_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM:
    case CU_COOPERATIVE_LAUNCH:
    case CU_HOST_REGISTER_SUPPORTED:
    case CU_READ_ONLY_HOST_REGISTER_SUPPORTED:
    case CU_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_MEMORY_POOLS_SUPPORTED: return 1;
    default: return 0;
    }
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    CF_ENTER();
    CF_TRY(cf_check_device(device));
    if (attribute < 1 || attribute > LAST_ATTRIBUTE) return CU_ERROR_INVALID_VALUE;
    return CF_GIVE(value, attribute_of(cf_gpu.target, attribute));
}

int cuDeviceComputeCapability(int *major, int *minor, int device) {
    CF_TRY(cuDeviceGetAttribute(major, CU_COMPUTE_CAPABILITY_MAJOR, device));
    return cuDeviceGetAttribute(minor, CU_COMPUTE_CAPABILITY_MINOR, device);
}

int cuDeviceCanAccessPeer(int *can, int device, int peer) {
    CF_TRY(cf_check_device(device | peer));
    return CF_GIVE(can, 0);
}

// There is no profiler to start.
int cuProfilerStart(void) { return CU_SUCCESS; }
int cuProfilerStop(void) { return CU_SUCCESS; }
