#include "conformance/driver/runtime/properties.h"

#include "conformance/driver/runtime/runtime.h"

static int attribute_of(int attribute) {
    int value = 0;
    cuDeviceGetAttribute(&value, attribute, 0);
    return value;
}

#define FILL(type, name, attribute) out->name = (type)attribute_of(attribute);
#define LEAVE(name, count)

static int describe(cuda_properties *out, int device) {
    if (!out) return CU_ERROR_INVALID_VALUE;
    *out = (cuda_properties){0};
    CF_PROPERTIES(FILL, LEAVE)
    cuDeviceGetName(out->name, sizeof out->name, device);
    cuDeviceGetUuid_v2(out->uuid, device);
    return cuDeviceTotalMem_v2(&out->totalGlobalMem, device);
}

int cudaGetDeviceProperties(void *out, int device) {
    const int status = cuInit(0);
    return cf_runtime_note(status ? status : describe(out, device));
}

// CUDA 12's headers call it by this name.
int cudaGetDeviceProperties_v2(void *out, int device) { return cudaGetDeviceProperties(out, device); }
