// Allocating, copying and filling.
#include "conformance/driver/runtime/runtime.h"

enum { HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, BY_ADDRESS }; // cudaMemcpyKind.

// The runtime, unlike the driver, gives a null pointer for no bytes.
static int nothing(cu_address *out) {
    if (out) *out = 0;
    return out ? CU_SUCCESS : CU_ERROR_INVALID_VALUE;
}

int cudaMalloc(cu_address *out, size_t size) { return CF_FORWARD(size ? cuMemAlloc_v2(out, size) : nothing(out)); }
int cudaMallocManaged(cu_address *out, size_t size, unsigned flags) {
    return CF_FORWARD(size ? cuMemAllocManaged(out, size, flags) : nothing(out));
}
int cudaHostAlloc(cu_address *out, size_t size, unsigned flags) {
    return CF_FORWARD(size ? cuMemHostAlloc(out, size, flags) : nothing(out));
}
int cudaMallocHost(cu_address *out, size_t size) { return cudaHostAlloc(out, size, 0); }

int cudaMallocPitch(cu_address *out, size_t *pitch, size_t width, size_t height) {
    if (pitch) *pitch = 0;
    return CF_FORWARD(width && height ? cuMemAllocPitch_v2(out, pitch, width, height, 4) : nothing(out));
}

int cudaMalloc3D(cuda_pitched *out, cuda_extent extent) {
    size_t rows;
    if (!out) return cf_runtime_note(CU_ERROR_INVALID_VALUE);
    if (__builtin_mul_overflow(extent.y, extent.z, &rows)) return cf_runtime_note(CU_ERROR_OUT_OF_MEMORY);
    *out = (cuda_pitched){.width = extent.x, .height = extent.y};
    return cudaMallocPitch(&out->address, &out->pitch, extent.x, rows);
}

int cudaFree(cu_address address) { return CF_FORWARD(cuMemFree_v2(address)); }
int cudaFreeHost(cu_address address) { return CF_FORWARD(cuMemFreeHost(address)); }
int cudaHostRegister(void *bytes, size_t size, unsigned flags) {
    return CF_FORWARD(cuMemHostRegister_v2(bytes, size, flags));
}
int cudaHostUnregister(cu_address address) { return CF_FORWARD(cuMemHostUnregister(address)); }
int cudaHostGetDevicePointer(cu_address *out, cu_address host, unsigned flags) {
    return CF_FORWARD(cuMemHostGetDevicePointer_v2(out, host, flags));
}
int cudaHostGetFlags(unsigned *flags, cu_address host) { return CF_FORWARD(cuMemHostGetFlags(flags, host)); }
int cudaMemGetInfo(size_t *free_bytes, size_t *total) { return CF_FORWARD(cuMemGetInfo_v2(free_bytes, total)); }

// CUDA 12 has a device's number where these have a place. The driver reads neither.
int cudaMemAdvise(cu_address address, size_t size, int advice, cu_location place) {
    return CF_FORWARD(cuMemAdvise_v2(address, size, advice, place));
}
int cudaMemPrefetchAsync(cu_address address, size_t size, cu_location place, unsigned flags, void *stream) {
    return CF_FORWARD(cuMemPrefetchAsync_v2(address, size, place, flags, stream));
}
int cudaMemAdvise_v2(cu_address address, size_t size, int advice, cu_location place) {
    return cudaMemAdvise(address, size, advice, place);
}
int cudaMemPrefetchAsync_v2(cu_address address, size_t size, cu_location place, unsigned flags, void *stream) {
    return cudaMemPrefetchAsync(address, size, place, flags, stream);
}

int cudaMallocAsync(cu_address *out, size_t size, void *stream) {
    return CF_FORWARD(cuMemAllocAsync(out, size, stream));
}
int cudaMallocFromPoolAsync(cu_address *out, size_t size, void *pool, void *stream) {
    return CF_FORWARD(cuMemAllocFromPoolAsync(out, size, pool, stream));
}
int cudaFreeAsync(cu_address address, void *stream) { return CF_FORWARD(cuMemFreeAsync(address, stream)); }
int cudaDeviceGetDefaultMemPool(void **out, int device) { return CF_FORWARD(cuDeviceGetDefaultMemPool(out, device)); }
int cudaDeviceGetMemPool(void **out, int device) { return CF_FORWARD(cuDeviceGetMemPool(out, device)); }
int cudaDeviceSetMemPool(int device, void *pool) { return CF_FORWARD(cuDeviceSetMemPool(device, pool)); }
int cudaMemPoolCreate(void **out, const void *properties) { return CF_FORWARD(cuMemPoolCreate(out, properties)); }
int cudaMemPoolDestroy(void *pool) { return CF_FORWARD(cuMemPoolDestroy(pool)); }
int cudaMemPoolSetAttribute(void *pool, int attribute, void *value) {
    return CF_FORWARD(cuMemPoolSetAttribute(pool, attribute, value));
}
int cudaMemPoolGetAttribute(void *pool, int attribute, void *value) {
    return CF_FORWARD(cuMemPoolGetAttribute(pool, attribute, value));
}
int cudaMemPoolSetAccess(void *pool, const void *accesses, size_t count) {
    return CF_FORWARD(cuMemPoolSetAccess(pool, accesses, count));
}
int cudaMemPoolTrimTo(void *pool, size_t kept) { return CF_FORWARD(cuMemPoolTrimTo(pool, kept)); }

int cudaPointerGetAttributes(cuda_pointer_attributes *out, cu_address address) {
    enum { MANAGED = 3, NO_DEVICE = -2 };
    static const int asked[] = {CU_POINTER_MEMORY_TYPE, CU_POINTER_DEVICE_POINTER, CU_POINTER_HOST_POINTER,
                                CU_POINTER_IS_MANAGED};
    if (!out) return cf_runtime_note(CU_ERROR_INVALID_VALUE);
    unsigned is_managed = 0;
    *out = (cuda_pointer_attributes){0};
    void *answers[] = {&out->type, &out->on_device, &out->on_host, &is_managed};
    const int status = CF_FORWARD(cuPointerGetAttributes(CF_COUNT(asked), asked, answers, address));
    if (is_managed) out->type = MANAGED;
    if (!out->type) *out = (cuda_pointer_attributes){.device = NO_DEVICE, .on_host = address};
    return status;
}

static bool is_known(cu_address address) { return cuMemGetAddressRange_v2(NULL, NULL, address) == CU_SUCCESS; }

// A side that the direction calls the device's must be memory that the GPU knows.
static int check_direction(cu_address to, cu_address from, int direction) {
    if (direction < HOST_TO_HOST || direction > BY_ADDRESS) return CU_ERROR_INVALID_DIRECTION;
    if ((direction == HOST_TO_DEVICE || direction == DEVICE_TO_DEVICE) && !is_known(to)) return CU_ERROR_INVALID_VALUE;
    if ((direction == DEVICE_TO_HOST || direction == DEVICE_TO_DEVICE) && !is_known(from))
        return CU_ERROR_INVALID_VALUE;
    return CU_SUCCESS;
}

static int copy(cu_address to, cu_address from, size_t size, int direction, void *stream) {
    const int status = size ? check_direction(to, from, direction) : CU_SUCCESS;
    return status ? status : cuMemcpyAsync(to, from, size, stream);
}

static int and_wait(int status) { return status ? status : cudaDeviceSynchronize(); }

int cudaMemcpyAsync(cu_address to, cu_address from, size_t size, int direction, void *stream) {
    return CF_FORWARD(copy(to, from, size, direction, stream));
}
int cudaMemcpy(cu_address to, cu_address from, size_t size, int direction) {
    return and_wait(cudaMemcpyAsync(to, from, size, direction, NULL));
}

int cudaMemcpyPeerAsync(cu_address to, int to_device, cu_address from, int from_device, size_t size, void *stream) {
    if (to_device || from_device) return cf_runtime_note(CU_ERROR_INVALID_DEVICE);
    return cudaMemcpyAsync(to, from, size, DEVICE_TO_DEVICE, stream);
}
int cudaMemcpyPeer(cu_address to, int to_device, cu_address from, int from_device, size_t size) {
    return cudaMemcpyPeerAsync(to, to_device, from, from_device, size, NULL);
}

// CUDA 12.8 has a further parameter before the stream, for the index of a failure, so the stream is not passed on.
int cudaMemcpyBatchAsync(const cu_address *to, const cu_address *from, const size_t *sizes, size_t count, void *hints,
                         size_t *hint_indices, size_t hint_count, void *stream) {
    return CF_FORWARD(cuMemcpyBatchAsync_v2(to, from, sizes, count, hints, hint_indices, hint_count, NULL));
}

static cu_copy_3d_side side_of(const cuda_copy_3d_side *given) {
    return (cu_copy_3d_side){.x = given->position.x,
                             .y = given->position.y,
                             .z = given->position.z,
                             .type = given->array ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_UNIFIED,
                             .device = given->memory.address,
                             .pitch = given->memory.pitch,
                             .height = given->memory.height};
}

static int copy_box(const cuda_copy_3d *box, void *stream) {
    if (!box) return CU_ERROR_INVALID_VALUE;
    const cuda_extent extent = box->extent;
    if (!extent.x || !extent.y || !extent.z) return CU_SUCCESS;
    if (extent.x > CF_MIN(box->from.memory.pitch, box->to.memory.pitch)) return CU_ERROR_INVALID_PITCH;
    const int status = check_direction(box->to.memory.address, box->from.memory.address, box->direction);
    const cu_copy_3d drivers = {side_of(&box->from), side_of(&box->to), extent.x, extent.y, extent.z};
    return status ? status : cuMemcpy3DAsync_v2(&drivers, stream);
}

int cudaMemcpy3DAsync(const cuda_copy_3d *box, void *stream) { return CF_FORWARD(copy_box(box, stream)); }
int cudaMemcpy3D(const cuda_copy_3d *box) { return and_wait(cudaMemcpy3DAsync(box, NULL)); }

int cudaMemcpy2DAsync(cu_address to, size_t to_pitch, cu_address from, size_t from_pitch, size_t width, size_t height,
                      int direction, void *stream) {
    const cuda_copy_3d box = {
        {.memory = {from, from_pitch}}, {.memory = {to, to_pitch}}, {width, height, 1}, direction};
    return cudaMemcpy3DAsync(&box, stream);
}
int cudaMemcpy2D(cu_address to, size_t to_pitch, cu_address from, size_t from_pitch, size_t width, size_t height,
                 int direction) {
    return and_wait(cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, direction, NULL));
}

int cudaGetSymbolAddress(cu_address *out, const void *variable) {
    return cf_runtime_note(out ? cf_runtime_variable(variable, out, &(size_t){0}) : CU_ERROR_INVALID_VALUE);
}
int cudaGetSymbolSize(size_t *out, const void *variable) {
    return cf_runtime_note(out ? cf_runtime_variable(variable, &(cu_address){0}, out) : CU_ERROR_INVALID_VALUE);
}

static int find_part(const void *variable, size_t offset, size_t size, cu_address *out) {
    size_t whole = 0;
    int status = cf_runtime_variable(variable, out, &whole);
    if (!status && (offset > whole || size > whole - offset)) status = CU_ERROR_INVALID_VALUE;
    *out += offset;
    return cf_runtime_note(status);
}

int cudaMemcpyToSymbolAsync(const void *variable, cu_address from, size_t size, size_t offset, int direction,
                            void *stream) {
    cu_address to = 0;
    const int status = find_part(variable, offset, size, &to);
    return status ? status : cudaMemcpyAsync(to, from, size, direction, stream);
}

int cudaMemcpyFromSymbolAsync(cu_address to, const void *variable, size_t size, size_t offset, int direction,
                              void *stream) {
    cu_address from = 0;
    const int status = find_part(variable, offset, size, &from);
    return status ? status : cudaMemcpyAsync(to, from, size, direction, stream);
}

int cudaMemcpyToSymbol(const void *variable, cu_address from, size_t size, size_t offset, int direction) {
    return and_wait(cudaMemcpyToSymbolAsync(variable, from, size, offset, direction, NULL));
}
int cudaMemcpyFromSymbol(cu_address to, const void *variable, size_t size, size_t offset, int direction) {
    return and_wait(cudaMemcpyFromSymbolAsync(to, variable, size, offset, direction, NULL));
}

int cudaMemsetAsync(cu_address to, int value, size_t size, void *stream) {
    return CF_FORWARD(cuMemsetD8Async(to, (uint8_t)value, size, stream));
}
int cudaMemset(cu_address to, int value, size_t size) { return cudaMemsetAsync(to, value, size, NULL); }
int cudaMemset2DAsync(cu_address to, size_t pitch, int value, size_t width, size_t height, void *stream) {
    return CF_FORWARD(cuMemsetD2D8Async(to, pitch, (uint8_t)value, width, height, stream));
}
int cudaMemset2D(cu_address to, size_t pitch, int value, size_t width, size_t height) {
    return cudaMemset2DAsync(to, pitch, value, width, height, NULL);
}

int cudaMemset3DAsync(cuda_pitched to, int value, cuda_extent extent, void *stream) {
    int status = CU_SUCCESS;
    for (size_t z = 0; z < extent.z && !status; z++)
        status = cudaMemset2DAsync(to.address + z * to.height * to.pitch, to.pitch, value, extent.x, extent.y, stream);
    return status;
}
int cudaMemset3D(cuda_pitched to, int value, cuda_extent extent) { return cudaMemset3DAsync(to, value, extent, NULL); }
