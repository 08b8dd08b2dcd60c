// Contexts. All share the GPU's memory, and each owns what was allocated under it.
#include "conformance/driver/cuda/memory.h"
#include "conformance/driver/cuda/report.h"

enum { DEEPEST_STACK = 32 };
enum { STACK_SIZE, PRINTF_FIFO_SIZE, MALLOC_HEAP_SIZE, LIMIT_COUNT = 7 }; // CUlimit.

typedef struct {
    unsigned flags;
} context;

static context primary;
static unsigned primary_users;
static size_t limits[LIMIT_COUNT] = {
    [STACK_SIZE] = 1 << 10, [PRINTF_FIFO_SIZE] = 1 << 20, [MALLOC_HEAP_SIZE] = 8 << 20};
static int cache_preference;

static _Thread_local context *stack[DEEPEST_STACK];
static _Thread_local size_t depth;

void *cf_current_context(void) { return depth ? stack[depth - 1] : &primary; }
size_t cf_heap_bytes(void) { return limits[MALLOC_HEAP_SIZE]; }

static int check_context(const void *handle) {
    return handle == &primary || !cf_handle_check(CF_CONTEXT, handle) ? CU_SUCCESS : CU_ERROR_INVALID_CONTEXT;
}

int cuDevicePrimaryCtxRetain(void **out, int device) {
    CF_ENTER();
    CF_TRY(cf_check_device(device));
    primary_users++;
    return CF_GIVE(out, &primary);
}

int cuDevicePrimaryCtxReset_v2(int device) {
    CF_ENTER();
    CF_TRY(cf_check_device(device));
    cf_free_memory_of(&primary);
    cf_wait();
    return CU_SUCCESS;
}

int cuDevicePrimaryCtxRelease_v2(int device) {
    CF_ENTER();
    CF_TRY(cf_check_device(device));
    if (!primary_users) return CU_ERROR_INVALID_CONTEXT;
    return --primary_users ? CU_SUCCESS : cuDevicePrimaryCtxReset_v2(device);
}

int cuDevicePrimaryCtxSetFlags_v2(int device, unsigned flags) {
    CF_ENTER();
    CF_TRY(cf_check_device(device));
    primary.flags = flags;
    return CU_SUCCESS;
}

int cuDevicePrimaryCtxReset(int device) { return cuDevicePrimaryCtxReset_v2(device); }
int cuDevicePrimaryCtxRelease(int device) { return cuDevicePrimaryCtxRelease_v2(device); }
int cuDevicePrimaryCtxSetFlags(int device, unsigned flags) { return cuDevicePrimaryCtxSetFlags_v2(device, flags); }

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active) {
    CF_ENTER();
    CF_TRY(cf_check_device(device));
    CF_TRY(CF_GIVE(flags, primary.flags));
    return CF_GIVE(is_active, primary_users > 0);
}

int cuCtxPushCurrent_v2(void *handle) {
    CF_ENTER();
    CF_TRY(check_context(handle));
    if (depth == DEEPEST_STACK) return conform_driver_lacks("a stack of more than 32 contexts");
    stack[depth++] = handle;
    return CU_SUCCESS;
}

int cuCtxPopCurrent_v2(void **out) {
    if (!depth) return CU_ERROR_INVALID_CONTEXT;
    depth--;
    if (out) *out = stack[depth];
    return CU_SUCCESS;
}

int cuCtxPushCurrent(void *handle) { return cuCtxPushCurrent_v2(handle); }
int cuCtxPopCurrent(void **out) { return cuCtxPopCurrent_v2(out); }

int cuCtxSetCurrent(void *handle) {
    CF_ENTER();
    if (handle) CF_TRY(check_context(handle));
    if (depth) depth--;
    return handle ? cuCtxPushCurrent_v2(handle) : CU_SUCCESS;
}

int cuCtxGetCurrent(void **out) {
    CF_ENTER();
    return CF_GIVE(out, depth ? stack[depth - 1] : NULL);
}

int cuCtxCreate_v2(void **out, unsigned flags, int device) {
    CF_ENTER();
    CF_TRY(cf_check_device(device));
    if (!out) return CU_ERROR_INVALID_VALUE;
    context *made = *out = cf_handle_new(CF_CONTEXT, sizeof *made);
    if (!made) return CU_ERROR_OUT_OF_MEMORY;
    made->flags = flags;
    return cuCtxPushCurrent_v2(made);
}

int cuCtxCreate_v3(void **out, void *affinities, int count, unsigned flags, int device) {
    return count ? conform_driver_lacks("a context on some multiprocessors") : cuCtxCreate_v2(out, flags, device);
}

// The parameters start with a pointer to affinities.
int cuCtxCreate_v4(void **out, void **parameters, unsigned flags, int device) {
    return cuCtxCreate_v3(out, NULL, parameters && *parameters, flags, device);
}

int cuCtxDestroy_v2(void *handle) {
    CF_ENTER();
    if (cf_handle_check(CF_CONTEXT, handle)) return CU_ERROR_INVALID_CONTEXT;
    if (depth && stack[depth - 1] == handle) depth--;
    cf_free_memory_of(handle);
    return cf_handle_free(CF_CONTEXT, handle);
}

// Without cuCtxAttach, a context has only one user.
int cuCtxDetach(void *handle) { return cuCtxDestroy_v2(handle); }

int cuCtxGetDevice(int *device) { return depth ? CF_GIVE(device, 0) : CU_ERROR_INVALID_CONTEXT; }
int cuCtxGetDevice_v2(int *device, void *handle) { return handle ? CF_GIVE(device, 0) : cuCtxGetDevice(device); }

int cuCtxGetFlags(unsigned *flags) {
    CF_ENTER();
    const context *current = cf_current_context();
    CF_TRY(check_context(current));
    return CF_GIVE(flags, current->flags);
}

int cuCtxGetId(void *handle, uint64_t *id) { return CF_GIVE(id, (uintptr_t)(handle ? handle : cf_current_context())); }

int cuCtxGetApiVersion(void *handle, unsigned *version) {
    enum { LAST_CHANGE = 3020 }; // Contexts have been the same since CUDA 3.2.
    return CF_GIVE(version, LAST_CHANGE);
}

int cuCtxSynchronize(void) {
    CF_ENTER();
    return cf_wait();
}
int cuCtxSynchronize_v2(void *handle) { return cuCtxSynchronize(); }

int cuCtxGetLimit(size_t *value, int limit) {
    CF_ENTER();
    return limit >= 0 && limit < LIMIT_COUNT ? CF_GIVE(value, limits[limit]) : CU_ERROR_UNSUPPORTED_LIMIT;
}

int cuCtxSetLimit(int limit, size_t value) {
    CF_ENTER();
    if (limit < 0 || limit >= LIMIT_COUNT) return CU_ERROR_UNSUPPORTED_LIMIT;
    limits[limit] = value;
    return CU_SUCCESS;
}

// Caches change no result.
int cuCtxGetCacheConfig(int *preference) { return CF_GIVE(preference, cache_preference); }
int cuCtxSetCacheConfig(int preference) {
    cache_preference = preference;
    return CU_SUCCESS;
}
int cuCtxResetPersistingL2Cache(void) { return CU_SUCCESS; }
