// Dense row-major tensors.
#pragma once

#include "interp/base/arena.h"
#include "interp/base/text.h"
#include "interp/numbers/real.h"

enum { CF_MAX_RANK = 12 };
#define CF_MAX_ELEMENTS ((size_t)1 << 40)

typedef struct {
    size_t rank;
    size_t extent[CF_MAX_RANK];
} cf_shape;

typedef struct {
    const char *name;
    cf_location where; // Of its definition, or of the step that makes it.
    cf_dtype dtype;
    cf_shape shape;
    size_t count;
    void *data;
    uint8_t *undefined;  // NULL, or a flag per element: the hardware promises no value there.
    bool loose_nans;     // Nothing fixes the sign and payload of its NaNs.
    bool opaque;         // A fragment whose order on hardware is private.
    bool permuted_state; // An attention output whose leading axes are not those of its max and sum.
} cf_tensor;

// Sets the dtype, shape and count; refuses a shape past the limits.
bool cf_tensor_describe(cf_tensor *tensor, cf_dtype dtype, const cf_shape *shape, cf_error *error);
bool cf_tensor_allocate(cf_tensor *tensor, cf_arena *arena, cf_error *error);
bool cf_tensor_allocate_undefined(cf_tensor *tensor, cf_arena *arena, cf_error *error);

static inline size_t cf_tensor_bytes(const cf_tensor *tensor) { return tensor->count * cf_size(tensor->dtype); }
static inline void *cf_element(const cf_tensor *tensor, size_t index) {
    return (char *)tensor->data + index * cf_size(tensor->dtype);
}
static inline uint64_t cf_get(const cf_tensor *tensor, size_t index) {
    return cf_load(cf_size(tensor->dtype), tensor->data, index);
}
static inline int64_t cf_get_int(const cf_tensor *tensor, size_t index) {
    return cf_to_int64(tensor->dtype, cf_get(tensor, index));
}
static inline void cf_set(const cf_tensor *tensor, size_t index, uint64_t bits) {
    cf_store(cf_size(tensor->dtype), tensor->data, index, bits);
}

// An element of fewer than 8 bits must leave the rest of its byte clear.
bool cf_tensor_check_codes(const cf_tensor *tensor, cf_error *error);
// For floats of up to 32 bits. Inf if any element is not finite.
double cf_largest_magnitude(const cf_tensor *tensor);
// Whether every element is a value of that dtype too.
bool cf_tensor_fits(const cf_tensor *tensor, cf_dtype dtype);
// Rounds the elements into new memory.
bool cf_tensor_convert(cf_tensor *tensor, cf_dtype dtype, cf_rounding rounding, cf_arena *arena, cf_error *error);

bool cf_shape_equal(const cf_shape *a, const cf_shape *b);
// The product of the extents of the axes from `first` up to, but without, `end`.
size_t cf_shape_span(const cf_shape *shape, size_t first, size_t end);
cf_shape cf_shape_slice(const cf_shape *shape, size_t first, size_t end);
// Past the rank limit it only counts, and cf_tensor_describe refuses the shape.
void cf_shape_append(cf_shape *shape, size_t extent);

// numpy's broadcasting. Widens `shape` to cover `other`; false if they conflict.
bool cf_shape_broadcast(cf_shape *shape, const cf_shape *other);
// The flat index into `source` of the element that broadcasts to flat `index` of `shape`.
size_t cf_broadcast_index(const cf_shape *shape, size_t index, const cf_shape *source);

cf_text cf_shape_text(const cf_shape *shape);                     // [2, 3]
cf_text cf_coordinates_text(const cf_shape *shape, size_t index); // [1, 0]
cf_text cf_tensor_text(const cf_tensor *tensor);                  // f16 [2, 3]
