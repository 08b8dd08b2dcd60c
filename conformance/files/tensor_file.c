#include "conformance/files/tensor_file.h"

#include "interp/numbers/packing.h"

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

// The converter's mode `x` refuses to write over a file.
bool cf_refuse_pickle(const cf_stored_tensor *stored, cf_error *error) {
    static const char converter[] =
        "import sys, numpy as n; p = sys.argv[1]; t = n.asarray(n.load(p, allow_pickle=True)); "
        "t = t.item() if t.dtype == object else {'x': t}; n.savez(open(p + '.npz', 'xb'), **t)";
    if (cf_is_container(stored->path)) {
        cf_error_set(
            error, stored->where,
            "a key of %s holds a pickled object, which can run code when it is read, so conform does not read it",
            stored->path);
        return cf_hint(error, "save it as an array of numbers, or as None");
    }
    const bool plain = strlen(stored->path) < 100 && !strchr(stored->path, '\'');
    cf_error_set(error, stored->where,
                 "%s is a pickle, which can run code when it is read, so conform does not read it", stored->path);
    return cf_hint(error, "if you trust it, convert it: python3 -c \"%s\" '%s'", converter,
                   plain ? stored->path : "FILE");
}

static bool check_not_pickle(const cf_stored_tensor *stored, cf_error *error) {
    const uint8_t *bytes = stored->bytes;
    const size_t head = CF_MIN(stored->byte_count, 512U);
    const bool pickle = head >= 8 && bytes[0] == 0x80 && bytes[1] <= 5 && bytes[stored->byte_count - 1] == '.';
    return !(pickle && memmem(bytes, head, "numpy", 5)) || cf_refuse_pickle(stored, error);
}

static bool map_converted(const cf_tensor_request *request, cf_stored_tensor *stored, cf_arena *arena,
                          cf_error *error) {
    if (!request->converted) {
        cf_error_set(error, stored->where, "%s is a file of torch.save, which is read only as a dump", stored->path);
        return cf_hint(error, "'conform check' with --save makes a case of it");
    }
    cf_converted_file *file = *request->converted;
    while (file && strcmp(file->path, stored->path) != 0) file = file->next;
    if (file) {
        stored->bytes = file->bytes;
        stored->byte_count = file->byte_count;
        return true;
    }
    file = cf_alloc(arena, 1, sizeof *file, error);
    const int descriptor = file ? cf_convert_torch_file(stored->path, error) : -1;
    if (descriptor < 0) return false;
    const bool mapped = map_descriptor(descriptor, stored, arena, error);
    close(descriptor);
    *file = (cf_converted_file){stored->path, stored->bytes, stored->byte_count, *request->converted};
    if (mapped) *request->converted = file;
    return mapped;
}

typedef struct {
    const char *extension;
    json_t *(*index)(cf_stored_tensor *stored, cf_error *error);
    cf_entry_selector *select;
} container_format;

static const char *extension_of(const char *path) { return strrchr(path, '.') ? strrchr(path, '.') : path; }

static const container_format *container_format_of(const char *path) {
    static const container_format formats[] = {{".safetensors", cf_safetensors_index, cf_safetensors_select},
                                               {".npz", cf_npz_index, cf_npz_select}};
    static const container_format of_torch = {"", cf_safetensors_index_with_texts, cf_safetensors_select};
    if (cf_is_torch_file(path)) return &of_torch; // People give those any name.
    for (size_t i = 0; i < CF_COUNT(formats); i++)
        if (cf_spelled(formats[i].extension, extension_of(path))) return &formats[i];
    return NULL;
}

bool cf_is_container(const char *path) { return container_format_of(path); }

static bool open_file(const cf_tensor_request *request, cf_stored_tensor *stored, cf_arena *arena, cf_error *error) {
    if (cf_is_torch_file(stored->path)) return map_converted(request, stored, arena, error);
    if (!map_file(stored, arena, error) || !check_not_pickle(stored, error)) return false;
    if (cf_spelled(".safetensors .npz .npy .bin .raw", extension_of(stored->path))) return true;
    cf_error_set(error, stored->where, "%s is not a .safetensors, .npz, .npy or raw .bin file, nor one of torch.save",
                 stored->path);
    return cf_hint(error, "save the tensor with safetensors' save_file or numpy.save");
}

json_t *cf_container_index(const cf_tensor_request *request, cf_arena *arena, cf_error *error) {
    const char *path = request->path;
    cf_stored_tensor stored = {.path = path};
    const container_format *format = container_format_of(path);
    if (!open_file(request, &stored, arena, error)) return NULL;
    if (format) return format->index(&stored, error);
    cf_error_set(error, CF_NOWHERE, "%s holds one tensor, which has no name", path);
    cf_error_hint(error, "say which it is, as in NAME=%s", path);
    return NULL;
}

static bool refuse_key(cf_stored_tensor *stored, json_t *index, const char *key, cf_error *error) {
    stored->absent = true;
    cf_error_set(error, stored->where, "%s has no tensor with the key '%.80s'", stored->path, key);
    cf_suggestion suggestion = {.typed = key};
    for (void *at = json_object_iter(index); at; at = json_object_iter_next(index, at))
        cf_suggestion_offer(&suggestion, json_object_iter_key(at));
    cf_suggestion_hint(&suggestion, error);
    return false;
}

static bool parse_container(cf_stored_tensor *stored, const char *key, const char *name, cf_arena *arena,
                            cf_error *error) {
    const container_format *format = container_format_of(stored->path);
    json_t *index = format->index(stored, error);
    if (!index) return false;
    if (!key) key = json_object_size(index) == 1 ? json_object_iter_key(json_object_iter(index)) : name;
    json_t *entry = json_object_get(index, key);
    const bool found = entry ? format->select(stored, entry, key, arena, error) : refuse_key(stored, index, key, error);
    json_decref(index);
    return found;
}

static bool parse_header(const cf_tensor_request *request, cf_stored_tensor *stored, const char *name, cf_arena *arena,
                         cf_error *error) {
    if (cf_is_container(request->path)) return parse_container(stored, request->key, name, arena, error);
    if (request->key) return cf_fail(error, request->where, "%s holds one tensor, so it takes no key", request->path);
    if (cf_spelled(".npy", extension_of(request->path))) return cf_npy_parse(stored, error);
    if (!request->dtype || !request->shape) {
        cf_error_set(error, request->where, "%s is a raw file, so it needs a dtype and a shape", request->path);
        return request->where.file ? cf_hint(error, "add them, as in {file: x.bin, dtype: bf16, shape: [4, 2]}")
                                   : cf_hint(error, "add them, as in %s=4x2xbf16=@%s", name, request->path);
    }
    stored->element_size = cf_size(request->dtype);
    stored->shape = *request->shape;
    return true;
}

static bool settle_dtype(const cf_stored_tensor *stored, const char *name, cf_dtype *dtype, cf_error *error) {
    if (!*dtype) *dtype = stored->dtype;
    if (!*dtype && stored->element_size == 2) *dtype = CF_BF16; // The only format that numpy saves as untyped pairs.
    if (!*dtype) {
        cf_error_set(error, stored->where, "%s holds untyped %zu-byte elements", stored->path, stored->element_size);
        return stored->where.file ? cf_hint(error, "add the dtype, such as 'dtype: f8e4m3fn'")
                                  : cf_hint(error, "add the dtype, as in %s=f8e4m3fn=@%s", name, stored->path);
    }
    if (*dtype == CF_E2M1_PAIRS && stored->dtype == CF_E2M1) *dtype = CF_E2M1;
    if (*dtype == stored->dtype || (!cf_is_float(stored->dtype) && cf_size(*dtype) == stored->element_size))
        return true;
    cf_error_set(error, stored->where, "%s holds %s, not %s", stored->path,
                 stored->dtype ? cf_dtype_name(stored->dtype)
                               : cf_format("%zu-byte elements", stored->element_size).text,
                 cf_dtype_name(*dtype));
    return cf_hint(error, "a dtype reinterprets only untyped or integer storage of its own width");
}

// The file's shape counts bytes, as torch's does. The pairs lie along the axis that is contiguous in it.
static cf_shape shape_of_pairs(const cf_stored_tensor *stored) {
    cf_shape shape = stored->shape;
    if (!shape.rank) cf_shape_append(&shape, 1);
    const size_t axis = stored->fortran_order ? 0 : CF_MIN(shape.rank, (size_t)CF_MAX_RANK) - 1;
    shape.extent[axis] = 2 * CF_MIN(shape.extent[axis], CF_MAX_ELEMENTS);
    return shape;
}

bool cf_tensor_file_open(const cf_tensor_request *request, cf_stored_tensor *stored, cf_tensor *tensor, cf_arena *arena,
                         cf_error *error) {
    *stored = (cf_stored_tensor){.path = request->path, .where = request->where};
    cf_dtype dtype = request->dtype;
    if (!open_file(request, stored, arena, error) || !parse_header(request, stored, tensor->name, arena, error) ||
        !settle_dtype(stored, tensor->name, &dtype, error))
        return false;
    const bool pairs = dtype == CF_E2M1_PAIRS;
    const cf_shape shape = pairs ? shape_of_pairs(stored) : stored->shape;
    stored->packed |= pairs;
    if (!cf_tensor_describe(tensor, pairs ? CF_E2M1 : dtype, &shape, error)) return false;
    if (request->shape && !cf_shape_equal(request->shape, &stored->shape))
        return cf_fail(error, request->where, "the shape in %s is %s, not %s", request->path,
                       cf_shape_text(&stored->shape).text, cf_shape_text(request->shape).text);
    const size_t found = stored->byte_count;
    const size_t needed = stored->packed ? cf_packed_bytes(tensor->dtype, tensor->count) : cf_tensor_bytes(tensor);
    if (found == needed) return true;
    cf_error_set(error, request->where, "%s has %zu bytes of data, but %s needs %zu", request->path, found,
                 cf_tensor_text(tensor).text, needed);
    if (dtype == CF_E2M1 && 2 * found == needed)
        return cf_hint(error,
                       "if it has two values in each byte, give its dtype as f4e2m1fn_x2 and its shape in bytes");
    if (stored->dtype || found < needed) return false;
    return cf_hint(error, "%sa view that is not contiguous, written with all its storage? Save a contiguous copy",
                   found == 2 * needed || found == 4 * needed ? "is its dtype wider? Or is it " : "is it ");
}

static void copy_reordered(const cf_stored_tensor *stored, const cf_tensor *tensor) {
    const size_t size = stored->element_size, rank = tensor->shape.rank;
    size_t strides[CF_MAX_RANK], position[CF_MAX_RANK] = {0}, source = 0;
    for (size_t axis = 0; axis < rank; axis++)
        strides[axis] = stored->fortran_order ? cf_shape_span(&tensor->shape, 0, axis)
                                              : cf_shape_span(&tensor->shape, axis + 1, rank);
    for (size_t i = 0; i < tensor->count; i++) {
        uint64_t bits = 0;
        if (stored->packed) // Only pairs come in another order.
            bits = stored->bytes[source / 2] >> (source % 2 * 4) & 0xf;
        else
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
    if (!reordered && !stored->packed && (uintptr_t)stored->bytes % stored->element_size == 0)
        tensor->data = (void *)stored->bytes;
    else if (!cf_tensor_allocate(tensor, arena, error))
        return false;
    else if (reordered)
        copy_reordered(stored, tensor);
    else
        cf_unpack_elements(stored->packed ? tensor->dtype : CF_U8, stored->bytes, cf_tensor_bytes(tensor),
                           tensor->data);

    for (size_t i = 0; tensor->dtype == CF_BOOL && i < tensor->count; i++)
        if (cf_get(tensor, i) > 1)
            return cf_fail(error, stored->where, "element %s of %s is %" PRIu64 ", which is not a bool",
                           cf_coordinates_text(&tensor->shape, i).text, stored->path, cf_get(tensor, i));
    return cf_tensor_check_codes(tensor, error);
}

void cf_raw_write(const cf_tensor *tensor, FILE *out) { fwrite(tensor->data, 1, cf_tensor_bytes(tensor), out); }
