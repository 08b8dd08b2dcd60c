#include "conformance/driver/cuda/memory.h"

#include "conformance/driver/cuda/report.h"

#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { ALIGNMENT = 512, SMALLEST_GAP = 1 << 20 };
enum { LARGE = 128 << 10 }; // From here on the kernel's zero pages are cheaper than clearing.
// On a GPU, only allocations up to this size share pages. Taichi relies on a larger one to start a page.
enum { LARGEST_SHARING = 1 << 20, PAGE = 4096 };
enum { REGISTER_READ_ONLY = 8 };

typedef enum { DEVICE, MANAGED, PINNED, REGISTERED } memory_kind;

typedef struct allocation {
    cu_address address;
    void *bytes;
    size_t size;
    memory_kind kind;
    unsigned flags;
    uint64_t number;
    const void *context;
    struct allocation *previous, *next;
} allocation;

static void *by_address; // A search tree.
static allocation *latest;
static size_t used, peak;

cu_address cf_reserve_addresses(size_t size, size_t alignment) {
    static cu_address next = CF_FIRST_ADDRESS;
    const size_t step = CF_MAX(alignment, (size_t)(size > LARGEST_SHARING ? PAGE : ALIGNMENT));
    // The odd step keeps an index that is wrong by a power of two from landing on another allocation's start.
    const size_t gap = CF_MAX(size, (size_t)SMALLEST_GAP) + (size_t)37 * ALIGNMENT;
    if (size > (CF_END_OF_ADDRESSES - CF_FIRST_ADDRESS) / 4 || step > CF_FIRST_ADDRESS) return 0;
    if (cf_round_up(next, step) + size + gap > CF_END_OF_ADDRESSES) next = CF_FIRST_ADDRESS;
    const cu_address address = cf_round_up(next, step);
    next = address + size + gap;
    return address;
}

static size_t capacity(void) { return (size_t)cf_gpu.target->limits.memory << 30; }

// PyTorch frees and allocates tensors of a few sizes all the time, and clearing pages costs less than faulting them in.
enum { SPARE_COUNT = 4, LARGEST_SPARE = 32 << 20 };
static struct {
    void *bytes;
    size_t size;
} spares[SPARE_COUNT];

static void *take_pages(size_t size) {
    for (size_t i = 0; i < SPARE_COUNT; i++) {
        if (spares[i].size != size) continue;
        spares[i].size = 0;
        return memset(spares[i].bytes, 0, size);
    }
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

static void keep_as_spare(void *bytes, size_t size) {
    static size_t evictions;
    size_t place = 0;
    while (place < SPARE_COUNT && spares[place].size) place++;
    if (place == SPARE_COUNT) {
        place = evictions++ % SPARE_COUNT;
        munmap(spares[place].bytes, spares[place].size);
    }
    spares[place].bytes = bytes;
    spares[place].size = size;
}

void *cf_take_bytes(size_t size, bool is_on_device) {
    if (is_on_device && size > capacity() - CF_MIN(used, capacity())) return NULL;
    void *bytes = NULL;
    if (size >= LARGE) {
        bytes = take_pages(size);
    } else if (is_on_device) {
        bytes = calloc(1, size);
    } else if (posix_memalign(&bytes, ALIGNMENT, size + ALIGNMENT) == 0) { // Kernels see this address, and the gap.
        memset(bytes, 0, size);
    }
    if (bytes && is_on_device) used += size;
    peak = CF_MAX(peak, used);
    return bytes;
}

void cf_give_back_bytes(void *bytes, size_t size, bool is_on_device) {
    if (is_on_device) used -= size;
    if (size < LARGE)
        free(bytes);
    else if (is_on_device && size <= LARGEST_SPARE)
        keep_as_spare(bytes, size);
    else
        munmap(bytes, size);
}

// Ranges that overlap are equal.
static int compare_ranges(const void *first, const void *second) {
    const allocation *a = first, *b = second;
    return (a->address >= b->address + b->size) - (b->address >= a->address + a->size);
}

static allocation *find_range(cu_address address, size_t size) {
    allocation **found = tfind(&(allocation){.address = address, .size = size}, &by_address, compare_ranges);
    return found ? *found : NULL;
}

// The host writes all but device memory unseen, so that counts as written.
static int add(allocation fields) {
    static const char *const names[] = {[DEVICE] = "a device allocation",
                                        [MANAGED] = "a managed allocation",
                                        [PINNED] = "a pinned allocation",
                                        [REGISTERED] = "registered host memory"};
    static uint64_t count;
    const bool is_read_only = fields.kind == REGISTERED && fields.flags & REGISTER_READ_ONLY;
    const cf_ptx_region region = {names[fields.kind], fields.address, fields.bytes, fields.size, is_read_only};
    allocation *added = malloc(sizeof *added);
    if (!added || !cf_ptx_device_map(cf_gpu.device, region, fields.kind != DEVICE, &cf_gpu.error)) {
        free(added);
        return CU_ERROR_OUT_OF_MEMORY;
    }
    *added = fields;
    added->number = ++count;
    added->context = cf_current_context();
    added->previous = latest;
    if (!tsearch(added, &by_address, compare_ranges)) {
        cf_ptx_device_unmap(cf_gpu.device, fields.address);
        free(added);
        return CU_ERROR_OUT_OF_MEMORY;
    }
    if (latest) latest->next = added;
    latest = added;
    return CU_SUCCESS;
}

static void release(allocation *gone) {
    cf_ptx_device_unmap(cf_gpu.device, gone->address);
    tdelete(gone, &by_address, compare_ranges);
    if (gone->previous) gone->previous->next = gone->next;
    if (gone->next) gone->next->previous = gone->previous;
    if (latest == gone) latest = gone->previous;
    if (gone->kind != REGISTERED) cf_give_back_bytes(gone->bytes, gone->size, gone->kind == DEVICE);
    free(gone);
}

void cf_free_memory_of(const void *context) {
    for (allocation *at = latest, *previous; at; at = previous) {
        previous = at->previous;
        if (at->context == context) release(at);
    }
}

static int allocate(cu_address *out, size_t size, memory_kind kind, unsigned flags) {
    CF_ENTER();
    if (!out || !size) return CU_ERROR_INVALID_VALUE;
    void *bytes = cf_take_bytes(size, kind == DEVICE);
    if (!bytes) return CU_ERROR_OUT_OF_MEMORY;
    cu_address address = (uintptr_t)bytes;
    // After tens of millions of allocations the addresses start over, and some are still in use.
    for (bool is_taken = kind == DEVICE; is_taken; is_taken = find_range(address, size))
        address = cf_reserve_addresses(size, 0);
    const int status = add((allocation){address, bytes, size, kind, flags});
    if (status)
        cf_give_back_bytes(bytes, size, kind == DEVICE);
    else
        *out = address;
    return status;
}

static int free_either(cu_address address, memory_kind kind, memory_kind other_kind, const char *what) {
    CF_ENTER();
    if (!address) return CU_SUCCESS;
    allocation *found = find_range(address, 1);
    if (!found || found->address != address || (found->kind != kind && found->kind != other_kind))
        return cf_explain(CU_ERROR_INVALID_VALUE, "the program freed an address that is not the start of live %s",
                          what);
    release(found);
    return CU_SUCCESS;
}

int cuMemAlloc_v2(cu_address *out, size_t size) { return allocate(out, size, DEVICE, 0); }
int cuMemAllocManaged(cu_address *out, size_t size, unsigned flags) { return allocate(out, size, MANAGED, flags); }
int cuMemHostAlloc(cu_address *out, size_t size, unsigned flags) { return allocate(out, size, PINNED, flags); }
int cuMemAllocHost_v2(cu_address *out, size_t size) { return cuMemHostAlloc(out, size, 0); }
int cuMemFree_v2(cu_address address) { return free_either(address, DEVICE, MANAGED, "device memory"); }
int cuMemFreeHost(cu_address address) { return free_either(address, PINNED, PINNED, "pinned memory"); }

int cuMemAllocPitch_v2(cu_address *out, size_t *pitch, size_t width, size_t height, unsigned element_size) {
    size_t size;
    if (width > INT32_MAX) return CU_ERROR_INVALID_VALUE;
    CF_TRY(CF_GIVE(pitch, cf_round_up(width, ALIGNMENT)));
    return __builtin_mul_overflow(*pitch, height, &size) ? CU_ERROR_OUT_OF_MEMORY : cuMemAlloc_v2(out, size);
}

int cuMemHostRegister_v2(void *bytes, size_t size, unsigned flags) {
    CF_ENTER();
    const cu_address address = (uintptr_t)bytes;
    if (!bytes || !size || cf_is_device_address(address)) return CU_ERROR_INVALID_VALUE;
    if (find_range(address, size)) return CU_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    return add((allocation){address, bytes, size, REGISTERED, flags});
}

int cuMemHostUnregister(cu_address address) {
    CF_ENTER();
    allocation *found = find_range(address, 1);
    if (!found || found->address != address || found->kind != REGISTERED) return CU_ERROR_HOST_MEMORY_NOT_REGISTERED;
    release(found);
    return CU_SUCCESS;
}

static bool is_on_host(const allocation *found) {
    return found && (found->kind == PINNED || found->kind == REGISTERED);
}

int cuMemHostGetDevicePointer_v2(cu_address *out, cu_address host, unsigned flags) {
    CF_ENTER();
    return is_on_host(find_range(host, 1)) ? CF_GIVE(out, host) : CU_ERROR_INVALID_VALUE;
}

int cuMemHostGetFlags(unsigned *flags, cu_address host) {
    CF_ENTER();
    const allocation *found = find_range(host, 1);
    return is_on_host(found) ? CF_GIVE(flags, found->flags) : CU_ERROR_INVALID_VALUE;
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total) {
    CF_ENTER();
    if (free_bytes) *free_bytes = capacity() - CF_MIN(used, capacity());
    if (total) *total = capacity();
    return CU_SUCCESS;
}

int cuMemGetAddressRange_v2(cu_address *start, size_t *size, cu_address address) {
    CF_ENTER();
    const cf_ptx_region *region = cf_ptx_device_find(cf_gpu.device, address);
    if (!region) return CU_ERROR_NOT_FOUND;
    if (start) *start = region->address;
    if (size) *size = region->size;
    return CU_SUCCESS;
}

// Managed memory never moves, so advice has nothing to change.
static int check_known(cu_address address) {
    return cuMemGetAddressRange_v2(NULL, NULL, address) ? CU_ERROR_INVALID_VALUE : CU_SUCCESS;
}
int cuMemAdvise(cu_address address, size_t size, int advice, int device) { return check_known(address); }
int cuMemAdvise_v2(cu_address address, size_t size, int advice, cu_location place) { return check_known(address); }
int cuMemPrefetchAsync(cu_address address, size_t size, int device, void *stream) { return check_known(address); }
int cuMemPrefetchAsync_v2(cu_address address, size_t size, cu_location place, unsigned flags, void *stream) {
    return check_known(address);
}

// For an address that the GPU does not know, `region` is NULL and the values are zeros. A variable, or memory that the
// program has mapped itself, has a region and no allocation.
static int give_attribute(void *out, int attribute, cu_address address, const cf_ptx_region *region) {
    const allocation *found = find_range(address, 1);
    const bool is_managed = found && found->kind == MANAGED;
    const unsigned type = is_on_host(found) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    unsigned *word = out;
    uint64_t *wide = out;
    switch (attribute) {
    case CU_POINTER_CONTEXT: return CF_GIVE(wide, region ? (uintptr_t)cf_current_context() : 0);
    case CU_POINTER_MEMORY_TYPE: return CF_GIVE(word, region ? type : 0);
    case CU_POINTER_DEVICE_POINTER: return CF_GIVE(wide, region ? address : 0);
    case CU_POINTER_HOST_POINTER: return CF_GIVE(wide, is_on_host(found) || is_managed ? address : 0);
    case CU_POINTER_BUFFER_ID: return CF_GIVE(wide, found ? found->number : 0);
    case CU_POINTER_IS_MANAGED: return CF_GIVE(word, is_managed);
    case CU_POINTER_DEVICE_ORDINAL: return CF_GIVE(word, 0);
    case CU_POINTER_RANGE_START_ADDR: return CF_GIVE(wide, region ? region->address : 0);
    case CU_POINTER_RANGE_SIZE: return CF_GIVE(wide, region ? region->size : 0);
    case CU_POINTER_SYNC_MEMOPS:
    case CU_POINTER_MAPPED: return CF_GIVE(word, region != NULL);
    default: return conform_driver_lacks(cf_format("the pointer attribute %d", attribute).text);
    }
}

// A pointer just past the end, as an empty slice has, lies in the padding of a GPU's allocation.
static const cf_ptx_region *region_of_pointer(cu_address address) {
    const cf_ptx_region *region = cf_ptx_device_find(cf_gpu.device, address);
    return region || !cf_is_device_address(address) ? region : cf_ptx_device_find(cf_gpu.device, address - 1);
}

int cuPointerGetAttribute(void *out, int attribute, cu_address address) {
    CF_ENTER();
    // Triton asks this to refuse the host's pointers. One of ours that is stale or out of bounds is left to the launch,
    // which can say what is wrong with it.
    if (attribute == CU_POINTER_DEVICE_POINTER && cf_is_device_address(address))
        return CF_GIVE((cu_address *)out, address);
    const cf_ptx_region *region = region_of_pointer(address);
    return region ? give_attribute(out, attribute, address, region) : CU_ERROR_INVALID_VALUE;
}

int cuPointerGetAttributes(unsigned count, const int *attributes, void **out, cu_address address) {
    CF_ENTER();
    if (!attributes || !out) return CU_ERROR_INVALID_VALUE;
    for (unsigned i = 0; i < count; i++)
        CF_TRY(give_attribute(out[i], attributes[i], address, region_of_pointer(address)));
    return CU_SUCCESS;
}

int cuPointerSetAttribute(const void *value, int attribute, cu_address address) {
    return attribute == CU_POINTER_SYNC_MEMOPS ? check_known(address) : CU_ERROR_INVALID_VALUE;
}

void *conform_driver_bytes(cu_address address, size_t size) {
    CF_HOLD_LOCK();
    const cf_ptx_region *region = cf_gpu.device ? cf_ptx_device_find(cf_gpu.device, address) : NULL;
    if (!region || size > region->address + region->size - address || cf_has_unreported_failure()) return NULL;
    cf_gpu.launched_last = false;
    return (uint8_t *)region->data + (address - region->address);
}

void conform_driver_note_write(cu_address address, size_t size) {
    CF_HOLD_LOCK();
    cf_ptx_device_note_write(cf_gpu.device, address, size);
}

void conform_driver_usage(size_t *out_now, size_t *out_peak, int resets_peak) {
    CF_HOLD_LOCK();
    if (resets_peak) peak = used;
    *out_now = used;
    *out_peak = peak;
}
