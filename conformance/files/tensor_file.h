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

// A file of torch.save, as safetensors in memory.
typedef struct cf_converted_file {
    const char *path;
    const uint8_t *bytes;
    size_t byte_count;
    struct cf_converted_file *next;
} cf_converted_file;

typedef struct {
    const char *path;
    const char *key;       // NULL: the only tensor, else the one named as the destination is.
    cf_dtype dtype;        // May be CF_NO_DTYPE.
    const cf_shape *shape; // May be NULL.
    cf_location where;
    // The list of those that have been converted, which takes seconds each. If NULL, such a file is refused.
    cf_converted_file **converted;
} cf_tensor_request;

// Maps the file for as long as the arena lives, and describes `tensor` from its header.
bool cf_tensor_file_open(const cf_tensor_request *request, cf_stored_tensor *stored, cf_tensor *tensor, cf_arena *arena,
                         cf_error *error);
bool cf_tensor_file_load(const cf_stored_tensor *stored, cf_tensor *tensor, cf_arena *arena, cf_error *error);

bool cf_is_container(const char *path);
// An object with the container's keys; release it. The entry of a key that holds text, and no tensor, is that text.
json_t *cf_container_index(const cf_tensor_request *request, cf_arena *arena, cf_error *error);

// The formats. An index has an entry for each key, by which `select` narrows `stored` from the file to the tensor.
json_t *cf_safetensors_index(cf_stored_tensor *stored, cf_error *error);
json_t *cf_npz_index(cf_stored_tensor *stored, cf_error *error);
typedef bool cf_entry_selector(cf_stored_tensor *stored, json_t *entry, const char *key, cf_arena *arena,
                               cf_error *error);
cf_entry_selector cf_safetensors_select, cf_npz_select;
bool cf_npy_parse(cf_stored_tensor *stored, cf_error *error);

// Whether the bytes are a .npy file of None.
bool cf_npy_is_none(const uint8_t *bytes, size_t count);
// For safetensors: an index that has the texts of the header's metadata too.
json_t *cf_safetensors_index_with_texts(cf_stored_tensor *stored, cf_error *error);

bool cf_is_torch_file(const char *path);
// A descriptor of its contents as safetensors, to be closed; or -1.
int cf_convert_torch_file(const char *path, cf_error *error);
// False, with advice on what to save instead.
bool cf_refuse_pickle(const cf_stored_tensor *stored, cf_error *error);

void cf_safetensors_write(const cf_tensor *const tensors[], size_t count, FILE *out);
void cf_npy_write(const cf_tensor *tensor, FILE *out);
void cf_raw_write(const cf_tensor *tensor, FILE *out);
