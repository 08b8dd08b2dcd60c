// Stream-ordered allocation, and memory that a program maps for itself.
#include "conformance/driver/cuda/memory.h"
#include "conformance/driver/cuda/report.h"

// CUmemPool_attribute. Those before the threshold are ints that only steer reuse, and a pool here reuses nothing.
enum { RELEASE_THRESHOLD = 4, RESERVED_NOW, RESERVED_PEAK, USED_NOW, USED_PEAK };
enum { GRANULARITY = 2 << 20 };

typedef struct {
    int reuses[RELEASE_THRESHOLD];
    uint64_t release_threshold;
} pool;

static pool default_pool = {{0, 1, 1, 1}}, *current_pool = &default_pool;

static int check_pool(const void *handle) {
    CF_ENTER();
    return handle == &default_pool ? CU_SUCCESS : cf_handle_check(CF_POOL, handle);
}

int cuDeviceGetDefaultMemPool(void **out, int device) {
    CF_TRY(cf_check_device(device));
    return CF_GIVE(out, &default_pool);
}

int cuDeviceGetMemPool(void **out, int device) {
    CF_TRY(cf_check_device(device));
    return CF_GIVE(out, current_pool);
}

int cuDeviceSetMemPool(int device, void *handle) {
    CF_TRY(cf_check_device(device));
    CF_TRY(check_pool(handle));
    current_pool = handle;
    return CU_SUCCESS;
}

int cuMemPoolCreate(void **out, const void *properties) {
    enum { ON_DEVICE = 1 };
    const struct {
        int allocation_type, handle_types;
        cu_location place;
    } *wanted = properties;
    CF_ENTER();
    if (!out || !wanted) return CU_ERROR_INVALID_VALUE;
    if (wanted->place.type != ON_DEVICE) return conform_driver_lacks("a pool of host memory");
    *out = cf_handle_new(CF_POOL, sizeof(pool));
    return *out ? CU_SUCCESS : CU_ERROR_OUT_OF_MEMORY;
}

int cuMemPoolDestroy(void *handle) {
    CF_ENTER();
    if (handle == current_pool) current_pool = &default_pool;
    return cf_handle_free(CF_POOL, handle);
}

int cuMemPoolSetAttribute(void *handle, int attribute, const void *value) {
    CF_TRY(check_pool(handle));
    pool *chosen = handle;
    if (!value || attribute < 1 || attribute > USED_PEAK) return CU_ERROR_INVALID_VALUE;
    size_t now, peak;
    if (attribute < RELEASE_THRESHOLD)
        chosen->reuses[attribute] = *(const int *)value;
    else if (attribute == RELEASE_THRESHOLD)
        chosen->release_threshold = *(const uint64_t *)value;
    else
        conform_driver_usage(&now, &peak, true);
    return CU_SUCCESS;
}

// The usage is the whole device's.
int cuMemPoolGetAttribute(void *handle, int attribute, void *value) {
    CF_TRY(check_pool(handle));
    const pool *chosen = handle;
    if (attribute < 1 || attribute > USED_PEAK) return CU_ERROR_INVALID_VALUE;
    if (attribute < RELEASE_THRESHOLD) return CF_GIVE((int *)value, chosen->reuses[attribute]);
    if (attribute == RELEASE_THRESHOLD) return CF_GIVE((uint64_t *)value, chosen->release_threshold);
    size_t now, peak;
    conform_driver_usage(&now, &peak, false);
    return CF_GIVE((uint64_t *)value, attribute == RESERVED_NOW || attribute == USED_NOW ? now : peak);
}

int cuMemPoolSetAccess(void *handle, const void *accesses, size_t count) { return check_pool(handle); }
int cuMemPoolTrimTo(void *handle, size_t kept) { return check_pool(handle); }

int cuMemAllocAsync(cu_address *out, size_t size, void *stream) {
    CF_TRY(cf_check_stream(stream));
    return size ? cuMemAlloc_v2(out, size) : CF_GIVE(out, 0);
}

int cuMemAllocFromPoolAsync(cu_address *out, size_t size, void *handle, void *stream) {
    CF_TRY(check_pool(handle));
    return cuMemAllocAsync(out, size, stream);
}

int cuMemFreeAsync(cu_address address, void *stream) {
    CF_TRY(cf_check_stream(stream));
    return cuMemFree_v2(address);
}

// What cuMemCreate makes. It lives until it is released and no longer mapped.
typedef struct backing {
    void *bytes;
    size_t size, users;
    struct backing *next;
} backing;

static backing *backings;

static void drop(backing *used) {
    if (--used->users) return;
    backing **link = &backings;
    while (*link != used) link = &(*link)->next;
    *link = used->next;
    cf_give_back_bytes(used->bytes, used->size, true);
    cf_handle_free(CF_BACKING, used);
}

int cuMemGetAllocationGranularity(size_t *out, const void *properties, int option) { return CF_GIVE(out, GRANULARITY); }

int cuMemAddressReserve(cu_address *out, size_t size, size_t alignment, cu_address wanted, uint64_t flags) {
    CF_ENTER();
    if (!size || size % GRANULARITY || alignment & (alignment - 1)) return CU_ERROR_INVALID_VALUE;
    const cu_address address = cf_reserve_addresses(size, CF_MAX(alignment, (size_t)GRANULARITY));
    return address ? CF_GIVE(out, address) : CU_ERROR_OUT_OF_MEMORY;
}

int cuMemAddressFree(cu_address address, size_t size) {
    return cf_is_device_address(address) ? CU_SUCCESS : CU_ERROR_INVALID_VALUE;
}

int cuMemCreate(void **out, size_t size, const void *properties, uint64_t flags) {
    CF_ENTER();
    if (!out || !size || size % GRANULARITY) return CU_ERROR_INVALID_VALUE;
    backing *made = cf_handle_new(CF_BACKING, sizeof *made);
    void *bytes = made ? cf_take_bytes(size, true) : NULL;
    if (!bytes) {
        cf_handle_free(CF_BACKING, made);
        return CU_ERROR_OUT_OF_MEMORY;
    }
    *made = (backing){bytes, size, 1, backings};
    *out = backings = made;
    return CU_SUCCESS;
}

int cuMemRelease(void *handle) {
    CF_ENTER();
    CF_TRY(cf_handle_check(CF_BACKING, handle));
    drop(handle);
    return CU_SUCCESS;
}

// It counts as written, since another mapping of the same bytes may write them.
int cuMemMap(cu_address address, size_t size, size_t offset, void *handle, uint64_t flags) {
    CF_ENTER();
    CF_TRY(cf_handle_check(CF_BACKING, handle));
    backing *used = handle;
    if (!cf_is_device_address(address) || offset || !size || size > used->size) return CU_ERROR_INVALID_VALUE;
    if (!cf_ptx_device_map(cf_gpu.device, (cf_ptx_region){"mapped memory", address, used->bytes, size}, true,
                           &cf_gpu.error))
        return cf_explain_error(CU_ERROR_INVALID_VALUE);
    used->users++;
    return CU_SUCCESS;
}

int cuMemUnmap(cu_address address, size_t size) {
    CF_ENTER();
    for (const cu_address end = address + size; address < end;) {
        const cf_ptx_region *region = cf_ptx_device_find(cf_gpu.device, address);
        backing *used = backings;
        while (used && region && used->bytes != region->data) used = used->next;
        if (!used || !region || region->address != address) return CU_ERROR_INVALID_VALUE;
        address += region->size;
        cf_ptx_device_unmap(cf_gpu.device, region->address);
        drop(used);
    }
    return CU_SUCCESS;
}

int cuMemSetAccess(cu_address address, size_t size, const void *accesses, size_t count) {
    return cuMemGetAddressRange_v2(NULL, NULL, address) ? CU_ERROR_INVALID_VALUE : CU_SUCCESS;
}
