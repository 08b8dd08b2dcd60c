// Starting, errors, and the device's properties.
#include "conformance/driver/runtime/runtime.h"

static _Thread_local int last_error;

static int lacks(const char *name) {
    cuInit(0); // For the command's summary.
    return cf_runtime_note(conform_driver_lacks(name));
}

#define MISSING CF_DEFINE_MISSING
#define CALL CF_DEFINE_PER_THREAD_NAMES
#define CF_LACKS lacks
#include "conformance/driver/runtime_calls.def"

int cf_runtime_note(int status) {
    if (status) last_error = status;
    return status;
}

int cf_runtime_start(void) {
    void *context = NULL;
    if (cuCtxGetCurrent(&context) == CU_SUCCESS && context) return CU_SUCCESS;
    int status = cuInit(0);
    if (!status) status = cuDevicePrimaryCtxRetain(&context, 0);
    return status ? status : cuCtxSetCurrent(context);
}

int cudaPeekAtLastError(void) { return last_error; }

int cudaGetLastError(void) {
    const int status = last_error;
    last_error = CU_SUCCESS;
    return status;
}

#define STATUS_ROW(number, name, runtime_name, text) {(number), "cuda" #runtime_name, (text)},
static const struct {
    int number;
    const char *name, *text;
} statuses[] = {CF_STATUSES(STATUS_ROW) CF_RUNTIME_STATUSES(STATUS_ROW)};

static const char *describe_status(int number, bool by_name) {
    for (size_t i = 0; i < CF_COUNT(statuses); i++)
        if (statuses[i].number == number) return by_name ? statuses[i].name : statuses[i].text;
    return "unrecognized error code";
}

const char *cudaGetErrorName(int status) { return describe_status(status, true); }
const char *cudaGetErrorString(int status) { return describe_status(status, false); }

static int give(int *out, int value) {
    if (out) *out = value;
    return out ? CU_SUCCESS : CU_ERROR_INVALID_VALUE;
}

static int check_device(int device) { return cuDeviceGet(&(int){0}, device); }

// These make no context.
#define ASK(call) cf_runtime_note(cuInit(0) ? cuInit(0) : (call))

int cudaRuntimeGetVersion(int *version) { return give(version, CF_RUNTIME_VERSION); }
int cudaDriverGetVersion(int *version) { return cuDriverGetVersion(version); }

int cudaGetDeviceCount(int *count) {
    give(count, 0);
    return ASK(cuDeviceGetCount(count));
}

int cudaGetDevice(int *device) { return ASK(give(device, 0)); }
int cudaChooseDevice(int *device, const void *properties) { return cudaGetDevice(device); }
int cudaDeviceGetAttribute(int *value, int attribute, int device) {
    return ASK(cuDeviceGetAttribute(value, attribute, device));
}
int cudaDeviceGetPCIBusId(char *id, int size, int device) { return ASK(cuDeviceGetPCIBusId(id, size, device)); }
int cudaDeviceCanAccessPeer(int *can, int device, int peer) { return ASK(cuDeviceCanAccessPeer(can, device, peer)); }
int cudaSetDeviceFlags(unsigned flags) { return ASK(cuDevicePrimaryCtxSetFlags_v2(0, flags)); }
int cudaGetDeviceFlags(unsigned *flags) { return ASK(cuDevicePrimaryCtxGetState(0, flags, &(int){0})); }

int cudaSetDevice(int device) { return CF_FORWARD(check_device(device)); }
int cudaInitDevice(int device, unsigned device_flags, unsigned flags) { return cudaSetDevice(device); }
int cudaDeviceSynchronize(void) { return CF_FORWARD(cuCtxSynchronize()); }
int cudaDeviceGetLimit(size_t *value, int limit) { return CF_FORWARD(cuCtxGetLimit(value, limit)); }
int cudaDeviceSetLimit(int limit, size_t value) { return CF_FORWARD(cuCtxSetLimit(limit, value)); }
int cudaDeviceGetCacheConfig(int *preference) { return CF_FORWARD(cuCtxGetCacheConfig(preference)); }
int cudaDeviceSetCacheConfig(int preference) { return CF_FORWARD(cuCtxSetCacheConfig(preference)); }
int cudaDeviceSetSharedMemConfig(int bank_size) { return CF_FORWARD(CU_SUCCESS); }
int cudaCtxResetPersistingL2Cache(void) { return CF_FORWARD(cuCtxResetPersistingL2Cache()); }
int cudaProfilerStart(void) { return cuProfilerStart(); }
int cudaProfilerStop(void) { return cuProfilerStop(); }

int cudaDeviceReset(void) {
    cf_runtime_unload_modules();
    last_error = CU_SUCCESS;
    return ASK(cuDevicePrimaryCtxReset_v2(0));
}

int cudaThreadSynchronize(void) { return cudaDeviceSynchronize(); }
int cudaThreadExit(void) { return cudaDeviceReset(); }

int cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version, uint64_t flags,
                                     int *outcome) {
    return ASK(cuGetProcAddress_v2(name, function, (int)version, flags, outcome));
}

int cudaGetDriverEntryPoint(const char *name, void **function, uint64_t flags, int *outcome) {
    return cudaGetDriverEntryPointByVersion(name, function, CF_RUNTIME_VERSION, flags, outcome);
}
