// Tensors in safetensors, .npy, .npz and raw files. Files are mapped, and copied only to unpack, reorder or align them.
#pragma once

#include "interp/tensors/tensor.h"

#include <jansson.h>

// What a file says about one tensor.
typedef struct {
    const char *path;
    cf_location where; // Where the file was asked for.
    const uint8_t *bytes;
    size_t byte_count; // The whole file at first, then the tensor's data.
    cf_dtype dtype;    // CF_NO_DTYPE: untyped.
    size_t element_size;
    cf_shape shape;
    bool big_endian, fortran_order;
    bool packed; // Elements of fewer than 8 bits lie side by side, and not each in a byte.
    bool absent; // The container is sound, but lacks the key.
} cf_stored_tensor;

typedef struct {
    const char *path;
    const char *key;       // NULL: the only tensor, else the one named as the destination is.
    cf_dtype dtype;        // May be CF_NO_DTYPE.
    const cf_shape *shape; // May be NULL.
    cf_location where;
} cf_tensor_request;

// Maps the file for as long as the arena lives, and describes `tensor` from its header.
bool cf_tensor_file_open(const cf_tensor_request *request, cf_stored_tensor *stored, cf_tensor *tensor, cf_arena *arena,
                         cf_error *error);
bool cf_tensor_file_load(const cf_stored_tensor *stored, cf_tensor *tensor, cf_arena *arena, cf_error *error);

bool cf_is_container(const char *path);
// An object with the container's keys; release it.
json_t *cf_container_index(const char *path, cf_arena *arena, cf_error *error);

// The formats. An index has an entry for each key, by which `select` narrows `stored` from the file to the tensor.
json_t *cf_safetensors_index(cf_stored_tensor *stored, cf_error *error);
json_t *cf_npz_index(cf_stored_tensor *stored, cf_error *error);
typedef bool cf_entry_selector(cf_stored_tensor *stored, json_t *entry, const char *key, cf_arena *arena,
                               cf_error *error);
cf_entry_selector cf_safetensors_select, cf_npz_select;
bool cf_npy_parse(cf_stored_tensor *stored, cf_error *error);

// False, with the line of Python that converts the file.
bool cf_refuse_pickle(const cf_stored_tensor *stored, bool by_torch, cf_error *error);

void cf_safetensors_write(const cf_tensor *const tensors[], size_t count, FILE *out);
void cf_npy_write(const cf_tensor *tensor, FILE *out);
void cf_raw_write(const cf_tensor *tensor, FILE *out);
