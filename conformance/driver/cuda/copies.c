// Copying and filling memory.
#include "conformance/driver/cuda/memory.h"
#include "conformance/driver/cuda/report.h"

// One side of a copy. With unified addressing an address says where it is, but a call that names the device needs that
// to be true.
typedef struct {
    cu_address address;
    bool must_be_known;
    size_t pitch, slice_pitch;
} side;

static side on_device(cu_address address) { return (side){address, true}; }
static side on_host(const void *bytes) { return (side){(uintptr_t)bytes}; }
static side anywhere(cu_address address) { return (side){address}; }

// The bytes at the address, and how many of `size` follow there. Mapped memory may go on in the next region.
static int resolve(side at, size_t done, uint8_t **out, size_t *size) {
    const cu_address address = at.address + done;
    const cf_ptx_region *region = cf_ptx_device_find(cf_gpu.device, address);
    if (region) {
        *out = (uint8_t *)region->data + (address - region->address);
        *size = CF_MIN(*size, region->address + region->size - address);
        return CU_SUCCESS;
    }
    *out = (uint8_t *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr): CUDA passes both kinds as numbers.
    if (address && !at.must_be_known && !cf_is_device_address(address)) return CU_SUCCESS;
    cf_explain(CU_ERROR_INVALID_VALUE, "a copy or a fill %s",
               done ? "runs past the end of its allocation" : "starts outside the device's live memory");
    return CU_ERROR_INVALID_VALUE;
}

static int check_range(side at, size_t size) {
    for (size_t done = 0, piece; done < size; done += piece) {
        uint8_t *bytes;
        piece = size - done;
        CF_TRY(resolve(at, done, &bytes, &piece));
    }
    return CU_SUCCESS;
}

static int copy(side to, side from, size_t size, const void *stream) {
    CF_ENTER();
    CF_TRY(cf_check_stream(stream));
    cf_gpu.launched_last = false;
    CF_TRY(check_range(to, size));
    CF_TRY(check_range(from, size));
    for (size_t done = 0, piece; done < size; done += piece) {
        uint8_t *target, *source;
        piece = size - done;
        CF_TRY(resolve(to, done, &target, &piece));
        CF_TRY(resolve(from, done, &source, &piece));
        memmove(target, source, piece);
        if (cf_is_device_address(from.address))
            cf_ptx_device_note_copy(cf_gpu.device, to.address + done, from.address + done, piece);
        else
            cf_ptx_device_note_write(cf_gpu.device, to.address + done, piece);
    }
    return CU_SUCCESS;
}

static int and_wait(int status) { return status ? status : cuCtxSynchronize(); }

int cuMemcpyAsync(cu_address to, cu_address from, size_t size, void *stream) {
    return copy(anywhere(to), anywhere(from), size, stream);
}
int cuMemcpyHtoDAsync_v2(cu_address to, const void *from, size_t size, void *stream) {
    return copy(on_device(to), on_host(from), size, stream);
}
int cuMemcpyDtoHAsync_v2(void *to, cu_address from, size_t size, void *stream) {
    return copy(on_host(to), on_device(from), size, stream);
}
int cuMemcpyDtoDAsync_v2(cu_address to, cu_address from, size_t size, void *stream) {
    return copy(on_device(to), on_device(from), size, stream);
}
int cuMemcpyPeerAsync(cu_address to, void *to_context, cu_address from, void *from_context, size_t size, void *stream) {
    return cuMemcpyDtoDAsync_v2(to, from, size, stream);
}

int cuMemcpy(cu_address to, cu_address from, size_t size) { return and_wait(cuMemcpyAsync(to, from, size, NULL)); }
int cuMemcpyHtoD_v2(cu_address to, const void *from, size_t size) {
    return and_wait(cuMemcpyHtoDAsync_v2(to, from, size, NULL));
}
int cuMemcpyDtoH_v2(void *to, cu_address from, size_t size) {
    return and_wait(cuMemcpyDtoHAsync_v2(to, from, size, NULL));
}
int cuMemcpyDtoD_v2(cu_address to, cu_address from, size_t size) { return cuMemcpyDtoDAsync_v2(to, from, size, NULL); }
int cuMemcpyPeer(cu_address to, void *to_context, cu_address from, void *from_context, size_t size) {
    return cuMemcpyDtoD_v2(to, from, size);
}

static side first_row(const cu_copy_3d_side *given) {
    side at = given->type == CU_MEMORYTYPE_HOST ? on_host(given->host) : anywhere(given->device);
    at.must_be_known = given->type == CU_MEMORYTYPE_DEVICE;
    at.pitch = given->pitch;
    at.slice_pitch = given->pitch * given->height;
    at.address += given->z * at.slice_pitch + given->y * at.pitch + given->x;
    return at;
}

static side row_of(side first, size_t y, size_t z) {
    first.address += z * first.slice_pitch + y * first.pitch;
    return first;
}

int cuMemcpy3DAsync_v2(const cu_copy_3d *box, void *stream) {
    if (!box) return CU_ERROR_INVALID_VALUE;
    if (box->to.type == CU_MEMORYTYPE_ARRAY || box->from.type == CU_MEMORYTYPE_ARRAY)
        return conform_driver_lacks("copies of CUDA arrays");
    const side to = first_row(&box->to), from = first_row(&box->from);
    if (box->height > 1 && box->width > CF_MIN(to.pitch, from.pitch)) return CU_ERROR_INVALID_VALUE;
    for (size_t z = 0; z < box->depth; z++)
        for (size_t y = 0; y < box->height; y++) CF_TRY(copy(row_of(to, y, z), row_of(from, y, z), box->width, stream));
    return CU_SUCCESS;
}

static cu_copy_3d_side deepen(const cu_copy_2d_side *flat) {
    return (cu_copy_3d_side){.x = flat->x,
                             .y = flat->y,
                             .type = flat->type,
                             .host = flat->host,
                             .device = flat->device,
                             .pitch = flat->pitch};
}

int cuMemcpy2DAsync_v2(const cu_copy_2d *box, void *stream) {
    if (!box) return CU_ERROR_INVALID_VALUE;
    return cuMemcpy3DAsync_v2(&(cu_copy_3d){deepen(&box->from), deepen(&box->to), box->width, box->height, 1}, stream);
}

int cuMemcpy3D_v2(const cu_copy_3d *box) { return and_wait(cuMemcpy3DAsync_v2(box, NULL)); }
int cuMemcpy2D_v2(const cu_copy_2d *box) { return and_wait(cuMemcpy2DAsync_v2(box, NULL)); }
int cuMemcpy2DUnaligned_v2(const cu_copy_2d *box) { return cuMemcpy2D_v2(box); }

int cuMemcpyBatchAsync_v2(const cu_address *to, const cu_address *from, const size_t *sizes, size_t count, void *hints,
                          size_t *hint_indices, size_t hint_count, void *stream) {
    if (!to || !from || !sizes) return CU_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count; i++) CF_TRY(cuMemcpyAsync(to[i], from[i], sizes[i], stream));
    return CU_SUCCESS;
}

static int fill_row(cu_address address, uint32_t value, size_t element_size, size_t size) {
    CF_TRY(check_range(on_device(address), size));
    for (size_t done = 0, piece; done < size; done += piece) {
        uint8_t *bytes;
        piece = size - done;
        CF_TRY(resolve(on_device(address), done, &bytes, &piece));
        if (element_size == 1 || !value)
            memset(bytes, (int)value, piece);
        else
            for (size_t at = 0; at < piece; at += element_size) memcpy(bytes + at, &value, element_size);
        cf_ptx_device_note_write(cf_gpu.device, address + done, piece);
    }
    return CU_SUCCESS;
}

static int fill(cu_address to, size_t pitch, uint32_t value, size_t element_size, size_t width, size_t height,
                const void *stream) {
    CF_ENTER();
    CF_TRY(cf_check_stream(stream));
    if (to % element_size || pitch % element_size || width > SIZE_MAX / element_size) return CU_ERROR_INVALID_VALUE;
    if (height > 1 && width * element_size > pitch) return CU_ERROR_INVALID_VALUE;
    cf_gpu.launched_last = false;
    for (size_t y = 0; y < height; y++) CF_TRY(fill_row(to + y * pitch, value, element_size, width * element_size));
    return CU_SUCCESS;
}

int cuMemsetD8_v2(cu_address to, uint8_t value, size_t count) {
    return fill(to, 0, value, sizeof value, count, 1, NULL);
}
int cuMemsetD8Async(cu_address to, uint8_t value, size_t count, void *stream) {
    return fill(to, 0, value, sizeof value, count, 1, stream);
}
int cuMemsetD2D8_v2(cu_address to, size_t pitch, uint8_t value, size_t width, size_t height) {
    return fill(to, pitch, value, sizeof value, width, height, NULL);
}
int cuMemsetD2D8Async(cu_address to, size_t pitch, uint8_t value, size_t width, size_t height, void *stream) {
    return fill(to, pitch, value, sizeof value, width, height, stream);
}

int cuMemsetD16_v2(cu_address to, uint16_t value, size_t count) {
    return fill(to, 0, value, sizeof value, count, 1, NULL);
}
int cuMemsetD16Async(cu_address to, uint16_t value, size_t count, void *stream) {
    return fill(to, 0, value, sizeof value, count, 1, stream);
}
int cuMemsetD2D16_v2(cu_address to, size_t pitch, uint16_t value, size_t width, size_t height) {
    return fill(to, pitch, value, sizeof value, width, height, NULL);
}
int cuMemsetD2D16Async(cu_address to, size_t pitch, uint16_t value, size_t width, size_t height, void *stream) {
    return fill(to, pitch, value, sizeof value, width, height, stream);
}

int cuMemsetD32_v2(cu_address to, uint32_t value, size_t count) {
    return fill(to, 0, value, sizeof value, count, 1, NULL);
}
int cuMemsetD32Async(cu_address to, uint32_t value, size_t count, void *stream) {
    return fill(to, 0, value, sizeof value, count, 1, stream);
}
int cuMemsetD2D32_v2(cu_address to, size_t pitch, uint32_t value, size_t width, size_t height) {
    return fill(to, pitch, value, sizeof value, width, height, NULL);
}
int cuMemsetD2D32Async(cu_address to, size_t pitch, uint32_t value, size_t width, size_t height, void *stream) {
    return fill(to, pitch, value, sizeof value, width, height, stream);
}
