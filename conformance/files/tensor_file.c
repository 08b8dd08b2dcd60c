#include "conformance/files/tensor_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool map_descriptor(int descriptor, cf_stored_tensor *stored, cf_arena *arena, cf_error *error) {
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return cf_fail(error, stored->where, "cannot read %s: %s", stored->path, strerror(errno));
    if (!S_ISREG(status.st_mode)) return cf_fail(error, stored->where, "%s is not a regular file", stored->path);
    stored->byte_count = (size_t)status.st_size;
    stored->bytes = (const uint8_t *)"";
    if (!stored->byte_count) return true;
    void *address = mmap(NULL, stored->byte_count, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (address == MAP_FAILED) return cf_fail(error, stored->where, "cannot map %s: %s", stored->path, strerror(errno));
    stored->bytes = address;
    return cf_arena_adopt_mapping(arena, address, stored->byte_count, error);
}

static bool map_file(cf_stored_tensor *stored, cf_arena *arena, cf_error *error) {
    const int descriptor = open(stored->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // A pipe must not make us wait.
    const bool mapped = map_descriptor(descriptor, stored, arena, error);
    if (descriptor >= 0) close(descriptor);
    return mapped;
}

static bool parse_header(const cf_tensor_request *request, cf_stored_tensor *stored, const char *name,
                         cf_error *error) {
    const char *extension = strrchr(request->path, '.');
    if (extension && cf_spelled(".safetensors", extension))
        return cf_safetensors_parse(stored, request->key, name, error);
    if (!extension || !cf_spelled(".npy .bin .raw", extension)) {
        cf_error_set(error, request->where, "%s is not a .safetensors, .npy or raw .bin file", request->path);
        return cf_hint(error, "save the tensor with safetensors' save_file or numpy.save");
    }
    if (request->key) return cf_fail(error, request->where, "%s holds one tensor, so it takes no key", request->path);
    if (cf_spelled(".npy", extension)) return cf_npy_parse(stored, error);
    if (!request->dtype || !request->shape) {
        cf_error_set(error, request->where, "%s is a raw file, so it needs a dtype and a shape", request->path);
        return cf_hint(error, "add them, as in {file: x.bin, dtype: bf16, shape: [4, 2]}");
    }
    stored->element_size = cf_size(request->dtype);
    stored->shape = *request->shape;
    return true;
}

static bool settle_dtype(const cf_stored_tensor *stored, cf_dtype *dtype, cf_error *error) {
    if (!*dtype) *dtype = stored->dtype ? stored->dtype : stored->element_size == 2 ? CF_BF16 : CF_NO_DTYPE;
    if (!*dtype) {
        cf_error_set(error, stored->where, "%s holds untyped %zu-byte elements", stored->path, stored->element_size);
        return cf_hint(error, "add the dtype, such as 'dtype: f8e4m3fn'");
    }
    if (*dtype == stored->dtype || (!cf_is_float(stored->dtype) && cf_size(*dtype) == stored->element_size))
        return true;
    cf_error_set(error, stored->where, "%s holds %s, not %s", stored->path,
                 stored->dtype ? cf_dtype_name(stored->dtype)
                               : cf_format("%zu-byte elements", stored->element_size).text,
                 cf_dtype_name(*dtype));
    return cf_hint(error, "a dtype reinterprets only untyped or integer storage of its own width");
}

bool cf_tensor_file_open(const cf_tensor_request *request, cf_stored_tensor *stored, cf_tensor *tensor, cf_arena *arena,
                         cf_error *error) {
    *stored = (cf_stored_tensor){.path = request->path, .where = request->where};
    cf_dtype dtype = request->dtype;
    if (!map_file(stored, arena, error) || !parse_header(request, stored, tensor->name, error) ||
        !settle_dtype(stored, &dtype, error) || !cf_tensor_describe(tensor, dtype, &stored->shape, error))
        return false;
    if (request->shape && !cf_shape_equal(request->shape, &stored->shape))
        return cf_fail(error, request->where, "the shape in %s is %s, not %s", request->path,
                       cf_shape_text(&stored->shape).text, cf_shape_text(request->shape).text);
    return stored->byte_count == cf_tensor_bytes(tensor) ||
           cf_fail(error, request->where, "%s has %zu bytes of data, but %s needs %zu", request->path,
                   stored->byte_count, cf_tensor_text(tensor).text, cf_tensor_bytes(tensor));
}

static void copy_reordered(const cf_stored_tensor *stored, const cf_tensor *tensor) {
    const size_t size = stored->element_size, rank = tensor->shape.rank;
    size_t strides[CF_MAX_RANK], position[CF_MAX_RANK] = {0}, source = 0;
    for (size_t axis = 0; axis < rank; axis++)
        strides[axis] = stored->fortran_order ? cf_shape_span(&tensor->shape, 0, axis)
                                              : cf_shape_span(&tensor->shape, axis + 1, rank);
    for (size_t i = 0; i < tensor->count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, stored->bytes + source * size, size);
        cf_set(tensor, i, stored->big_endian ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits);
        for (size_t axis = rank; axis-- > 0;) {
            source += strides[axis];
            if (++position[axis] < tensor->shape.extent[axis]) break;
            source -= position[axis] * strides[axis];
            position[axis] = 0;
        }
    }
}

bool cf_tensor_file_load(const cf_stored_tensor *stored, cf_tensor *tensor, cf_arena *arena, cf_error *error) {
    const bool reordered = stored->big_endian || stored->fortran_order;
    if (!reordered && (uintptr_t)stored->bytes % stored->element_size == 0)
        tensor->data = (void *)stored->bytes;
    else if (!cf_tensor_allocate(tensor, arena, error))
        return false;
    else if (reordered)
        copy_reordered(stored, tensor);
    else
        memcpy(tensor->data, stored->bytes, stored->byte_count);

    for (size_t i = 0; tensor->dtype == CF_BOOL && i < tensor->count; i++)
        if (cf_get(tensor, i) > 1)
            return cf_fail(error, stored->where, "element %s of %s is %" PRIu64 ", which is not a bool",
                           cf_coordinates_text(&tensor->shape, i).text, stored->path, cf_get(tensor, i));
    return true;
}

void cf_raw_write(const cf_tensor *tensor, FILE *out) { fwrite(tensor->data, 1, cf_tensor_bytes(tensor), out); }
