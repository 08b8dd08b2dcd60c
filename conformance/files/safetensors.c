// An 8-byte length, a JSON header of that length, then the data.
#include "conformance/files/json.h"
#include "conformance/files/tensor_file.h"
#include "interp/numbers/packing.h"

enum { MAX_HEADER = 16 << 20 };

static const char *const dtype_names[CF_DTYPE_COUNT] = {
    [CF_F64] = "F64",
    [CF_F32] = "F32",
    [CF_F16] = "F16",
    [CF_BF16] = "BF16",
    [CF_E4M3FN] = "F8_E4M3",
    [CF_E5M2] = "F8_E5M2",
    [CF_E4M3FNUZ] = "F8_E4M3FNUZ",
    [CF_E5M2FNUZ] = "F8_E5M2FNUZ",
    [CF_E2M1] = "F4",
    [CF_E2M3] = "F6_E2M3",
    [CF_E3M2] = "F6_E3M2",
    [CF_E8M0] = "F8_E8M0",
    [CF_I8] = "I8",
    [CF_I16] = "I16",
    [CF_I32] = "I32",
    [CF_I64] = "I64",
    [CF_U8] = "U8",
    [CF_U16] = "U16",
    [CF_U32] = "U32",
    [CF_U64] = "U64",
    [CF_BOOL] = "BOOL",
};

bool cf_safetensors_select(cf_stored_tensor *stored, json_t *entry, const char *key, cf_arena *arena, cf_error *error) {
    if (json_is_string(entry))
        return cf_fail(error, stored->where, "in %s, '%.80s' is no tensor that conform takes, but: %.80s", stored->path,
                       key, json_string_value(entry));
    const char *dtype;
    json_t *shape;
    json_int_t begin, end;
    bool valid = json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &shape, "data_offsets", &begin,
                             &end) == 0 &&
                 json_is_array(shape) && begin >= 0 && end >= begin;
    for (size_t axis = 0; valid && axis < json_array_size(shape); axis++) {
        const json_t *extent = json_array_get(shape, axis);
        valid = json_is_integer(extent) && json_integer_value(extent) >= 0;
        cf_shape_append(&stored->shape, (size_t)json_integer_value(extent));
    }
    if (!valid)
        return cf_fail(error, stored->where, "in %s, '%.80s' has no valid dtype, shape and data_offsets", stored->path,
                       key);
    for (cf_dtype known = CF_NO_DTYPE + 1; known < CF_DTYPE_COUNT; known++)
        if (dtype_names[known] && strcmp(dtype_names[known], dtype) == 0) stored->dtype = known;
    if (!stored->dtype)
        return cf_fail(error, stored->where, "in %s, '%.80s' has the unsupported dtype %.20s", stored->path, key,
                       dtype);
    if ((size_t)end > stored->byte_count)
        return cf_fail(error, stored->where, "%s is truncated: '%.80s' ends at byte %zu of its data, which has %zu",
                       stored->path, key, (size_t)end, stored->byte_count);
    stored->element_size = cf_size(stored->dtype);
    stored->packed = cf_bit_width(stored->dtype) < 8;
    stored->bytes += begin;
    stored->byte_count = (size_t)(end - begin);
    return true;
}

static bool check_header_length(const cf_stored_tensor *stored, uint64_t length, cf_error *error) {
    if (length == UINT64_MAX || length > stored->byte_count - sizeof length)
        return cf_fail(error, stored->where, "%s is truncated, or not a safetensors file: its header runs past its end",
                       stored->path);
    return length <= MAX_HEADER ||
           cf_fail(error, stored->where, "the header of %s is larger than the limit of 16 MiB", stored->path);
}

static json_t *read_header(cf_stored_tensor *stored, cf_error *error) {
    uint64_t length = UINT64_MAX;
    if (stored->byte_count >= sizeof length) memcpy(&length, stored->bytes, sizeof length);
    if (!check_header_length(stored, length, error)) return NULL;
    json_error_t problem;
    json_t *header = json_loadb((const char *)stored->bytes + sizeof length, length, JSON_REJECT_DUPLICATES, &problem);
    if (!header) cf_error_set(error, stored->where, "the header of %s is damaged: %s", stored->path, problem.text);
    stored->bytes += sizeof length + length;
    stored->byte_count -= sizeof length + length;
    return header;
}

json_t *cf_safetensors_index(cf_stored_tensor *stored, cf_error *error) {
    json_t *header = read_header(stored, error);
    json_object_del(header, "__metadata__");
    return header;
}

json_t *cf_safetensors_index_with_texts(cf_stored_tensor *stored, cf_error *error) {
    json_t *header = read_header(stored, error);
    json_object_update_missing(header, json_object_get(header, "__metadata__"));
    json_object_del(header, "__metadata__");
    return header;
}

// The format packs fp4 and fp6, and takes only tensors that then end on a byte. Any other is written as its codes.
static cf_dtype written_dtype(const cf_tensor *tensor) {
    return tensor->count * (size_t)cf_bit_width(tensor->dtype) % 8 ? CF_U8 : tensor->dtype;
}

static void write_data(const cf_tensor *tensor, FILE *out) {
    enum { PIECE = 4096 };
    const cf_dtype dtype = written_dtype(tensor);
    if (cf_bit_width(dtype) >= 8) {
        cf_raw_write(tensor, out);
        return;
    }
    for (size_t first = 0; first < tensor->count; first += PIECE) {
        uint8_t bytes[PIECE];
        const size_t count = CF_MIN(tensor->count - first, (size_t)PIECE);
        cf_pack_elements(dtype, cf_element(tensor, first), count, bytes);
        fwrite(bytes, 1, cf_packed_bytes(dtype, count), out);
    }
}

// Wider elements come first, so that every tensor is aligned with no gaps.
void cf_safetensors_write(const cf_tensor *const tensors[], size_t count, FILE *out) {
    json_t *header = json_object();
    json_int_t offset = 0;
    for (size_t size = 8; size; size /= 2) {
        for (size_t i = 0; i < count; i++) {
            const cf_tensor *tensor = tensors[i];
            if (cf_size(tensor->dtype) != size) continue;
            const json_int_t end = offset + (json_int_t)cf_packed_bytes(written_dtype(tensor), tensor->count);
            json_object_set_new(header, tensor->name,
                                json_pack("{s:s, s:o, s:[II]}", "dtype", dtype_names[written_dtype(tensor)], "shape",
                                          cf_json_shape(&tensor->shape), "data_offsets", offset, end));
            offset = end;
        }
    }
    const size_t length = json_dumpb(header, NULL, 0, JSON_COMPACT);
    const uint64_t padded = cf_round_up(length, 8);
    fwrite(&padded, sizeof padded, 1, out);
    json_dumpf(header, out, JSON_COMPACT);
    fprintf(out, "%*s", (int)(padded - length), "");
    json_decref(header);
    for (size_t size = 8; size; size /= 2)
        for (size_t i = 0; i < count; i++)
            if (cf_size(tensors[i]->dtype) == size) write_data(tensors[i], out);
}
