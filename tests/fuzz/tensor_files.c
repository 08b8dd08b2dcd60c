#include "tests/fuzz/tensor_files.h"

enum { MAX_KEYS = 4 };

static bool load(const char *path, const char *key, cf_dtype dtype, cf_tensor *out, cf_arena *arena) {
    cf_stored_tensor stored;
    cf_error error = {0};
    *out = (cf_tensor){.name = "x"};
    if (cf_tensor_file_open(&(cf_tensor_request){path, key, dtype}, &stored, out, arena, &error) &&
        cf_tensor_file_load(&stored, out, arena, &error))
        return true;
    require_cause(&error);
    return false;
}

static void require_round_trip(const cf_tensor *tensor, bool as_npy, cf_arena *arena) {
    const cf_text path = scratch_path(as_npy ? "copy.npy" : "copy.safetensors");
    FILE *file = fopen(path.text, "wb");
    require(file);
    if (as_npy)
        cf_npy_write(tensor, file);
    else
        cf_safetensors_write(&tensor, 1, file);
    require(fclose(file) == 0);
    cf_tensor copy;
    require(load(path.text, NULL, tensor->dtype, &copy, arena));
    require(cf_shape_equal(&copy.shape, &tensor->shape));
    require(memcmp(copy.data, tensor->data, cf_tensor_bytes(tensor)) == 0);
}

void read_tensor_file(const char *path, const char *key, cf_dtype dtype) {
    cf_arena arena = {0};
    cf_tensor tensor;
    if (load(path, key, dtype, &tensor, &arena)) {
        require_round_trip(&tensor, true, &arena);
        require_round_trip(&tensor, false, &arena);
    }
    cf_arena_release(&arena);
}

void read_container(const char *name, const uint8_t *bytes, size_t count,
                    json_t *(*make_index)(cf_stored_tensor *stored, cf_error *error), cf_entry_selector *select) {
    const cf_text path = input_file(name, bytes, count);
    cf_stored_tensor whole = {.path = name, .bytes = bytes, .byte_count = count};
    cf_arena arena = {0};
    cf_error error = {0};
    json_t *index = make_index(&whole, &error);
    void *at = json_object_iter(index);
    for (size_t i = 0; at && i < MAX_KEYS; i++, at = json_object_iter_next(index, at)) {
        cf_stored_tensor stored = whole;
        if (select(&stored, json_object_iter_value(at), json_object_iter_key(at), &arena, &error))
            fwrite(stored.bytes, 1, stored.byte_count, sink());
        read_tensor_file(path.text, json_object_iter_key(at), CF_NO_DTYPE);
    }
    read_tensor_file(path.text, NULL, CF_NO_DTYPE);
    json_decref(index);
    cf_arena_release(&arena);
}
