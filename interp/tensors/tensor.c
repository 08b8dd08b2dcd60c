#include "interp/tensors/tensor.h"

#include "interp/numbers/conversion.h"

bool cf_tensor_describe(cf_tensor *tensor, cf_dtype dtype, const cf_shape *shape, cf_error *error) {
    if (shape->rank > CF_MAX_RANK)
        return cf_fail(error, tensor->where, "'%s' has %zu axes; the limit is %d", tensor->name, shape->rank,
                       CF_MAX_RANK);
    if (dtype == CF_E2M1_PAIRS) {
        cf_error_set(error, tensor->where, "'%s' cannot be %s, which only says how a file is packed", tensor->name,
                     cf_dtype_name(dtype));
        return cf_hint(error, "use f4e2m1fn, with one value in each element; bitcast packs and unpacks it");
    }
    size_t span = 1; // Empty axes count as 1 here, so that no product of extents can overflow later.
    for (size_t axis = 0; axis < shape->rank; axis++)
        if (__builtin_mul_overflow(span, CF_MAX(shape->extent[axis], 1U), &span) || span > CF_MAX_ELEMENTS)
            return cf_fail(error, tensor->where, "the shape %s of '%s' overflows the limit of 2^40 elements",
                           cf_shape_text(shape).text, tensor->name);
    tensor->dtype = dtype;
    tensor->shape = *shape;
    tensor->count = cf_shape_span(shape, 0, shape->rank);
    return true;
}

bool cf_tensor_allocate(cf_tensor *tensor, cf_arena *arena, cf_error *error) {
    tensor->data = cf_alloc_buffer(arena, cf_tensor_bytes(tensor), tensor->where, error);
    return tensor->data;
}

bool cf_tensor_allocate_undefined(cf_tensor *tensor, cf_arena *arena, cf_error *error) {
    tensor->undefined = cf_alloc_buffer(arena, tensor->count, tensor->where, error);
    return tensor->undefined;
}

bool cf_tensor_check_codes(const cf_tensor *tensor, cf_error *error) {
    if (cf_bit_width(tensor->dtype) >= 8) return true;
    const uint8_t *codes = tensor->data;
    const unsigned largest = (unsigned)cf_all_bits(tensor->dtype);
    uint8_t all = 0;
#pragma omp simd reduction(| : all)
    for (size_t i = 0; i < tensor->count; i++) all |= codes[i];
    if (all <= largest) return true;
    size_t first = 0;
    while (codes[first] <= largest) first++;
    cf_error_set(error, tensor->where, "%s%s is the byte 0x%02x, but %s has only %d bits", tensor->name,
                 cf_coordinates_text(&tensor->shape, first).text, codes[first], cf_dtype_name(tensor->dtype),
                 cf_bit_width(tensor->dtype));
    if (tensor->dtype != CF_E2M1)
        return cf_hint(error, "a stated dtype reads one value from the low bits of each byte");
    return cf_hint(error, "if the file has two values in each byte, give its dtype as f4e2m1fn_x2");
}

bool cf_tensor_fits(const cf_tensor *tensor, cf_dtype dtype) {
    const cf_conversion there = {tensor->dtype, dtype}, back = {dtype, tensor->dtype};
    for (size_t i = 0; i < tensor->count; i++) {
        const uint64_t bits = cf_get(tensor, i);
        if (cf_convert_one(&back, cf_convert_one(&there, bits)) != bits && !cf_is_nan(tensor->dtype, bits))
            return false;
    }
    return true;
}

bool cf_tensor_convert(cf_tensor *tensor, cf_dtype dtype, cf_rounding rounding, cf_arena *arena, cf_error *error) {
    const cf_tensor old = *tensor;
    tensor->dtype = dtype;
    if (!cf_tensor_allocate(tensor, arena, error)) return false;
    cf_convert_run(cf_isa_best(), &(cf_conversion){old.dtype, dtype, rounding}, old.data, tensor->data, old.count);
    return true;
}

bool cf_shape_equal(const cf_shape *a, const cf_shape *b) {
    return a->rank == b->rank && memcmp(a->extent, b->extent, a->rank * sizeof a->extent[0]) == 0;
}

size_t cf_shape_span(const cf_shape *shape, size_t first, size_t end) {
    size_t span = 1;
    for (size_t axis = first; axis < end; axis++) span *= shape->extent[axis];
    return span;
}

cf_shape cf_shape_slice(const cf_shape *shape, size_t first, size_t end) {
    cf_shape slice = {0};
    for (size_t axis = first; axis < end; axis++) cf_shape_append(&slice, shape->extent[axis]);
    return slice;
}

void cf_shape_append(cf_shape *shape, size_t extent) {
    if (shape->rank < CF_MAX_RANK) shape->extent[shape->rank] = extent;
    shape->rank++;
}

static size_t extent_from_end(const cf_shape *shape, size_t back) {
    return back <= shape->rank ? shape->extent[shape->rank - back] : 1;
}

bool cf_shape_broadcast(cf_shape *shape, const cf_shape *other) {
    cf_shape both = {.rank = CF_MAX(shape->rank, other->rank)};
    for (size_t back = 1; back <= both.rank; back++) {
        const size_t a = extent_from_end(shape, back), b = extent_from_end(other, back);
        if (a != b && a != 1 && b != 1) return false;
        both.extent[both.rank - back] = a == 1 ? b : a;
    }
    *shape = both;
    return true;
}

size_t cf_broadcast_index(const cf_shape *shape, size_t index, const cf_shape *source) {
    size_t result = 0, stride = 1;
    for (size_t back = 1; back <= source->rank; back++) {
        const size_t extent = extent_from_end(shape, back), source_extent = extent_from_end(source, back);
        if (source_extent != 1) result += index % extent * stride;
        index /= extent;
        stride *= source_extent;
    }
    return result;
}

cf_text cf_shape_text(const cf_shape *shape) {
    cf_text text = {"["};
    for (size_t axis = 0; axis < shape->rank; axis++) cf_append(&text, "%s%zu", axis ? ", " : "", shape->extent[axis]);
    cf_append(&text, "]");
    return text;
}

cf_text cf_coordinates_text(const cf_shape *shape, size_t index) {
    cf_shape coordinates = *shape;
    for (size_t axis = shape->rank; axis-- > 0; index /= shape->extent[axis])
        coordinates.extent[axis] = index % shape->extent[axis];
    return cf_shape_text(&coordinates);
}

cf_text cf_tensor_text(const cf_tensor *tensor) {
    return cf_format("%s %s", cf_dtype_name(tensor->dtype), cf_shape_text(&tensor->shape).text);
}

// Every CPU has a vector maximum of signed halves.
static uint32_t largest_of_halves(const int16_t *halves, size_t count) {
    int16_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        const int16_t magnitude = (int16_t)(halves[i] & INT16_MAX);
        if (magnitude > largest) largest = magnitude;
    }
    return (uint32_t)largest;
}

static uint32_t largest_bits(const cf_tensor *tensor) {
    if (cf_is_16_bit_float(tensor->dtype)) return largest_of_halves(tensor->data, tensor->count);
    const size_t size = cf_size(tensor->dtype);
    const uint32_t sign = (uint32_t)cf_sign_bit(tensor->dtype), nan = (uint32_t)cf_dtypes[tensor->dtype].quiet_nan;
    uint32_t largest = 0;
    for (size_t i = 0; i < tensor->count; i++) {
        const uint32_t bits = (uint32_t)cf_load(size, tensor->data, i),
                       magnitude = nan && bits == nan ? sign : bits & (sign - 1);
        largest = CF_MAX(largest, magnitude);
    }
    return largest;
}

double cf_largest_magnitude(const cf_tensor *tensor) {
    const uint32_t largest = largest_bits(tensor);
    return largest > cf_dtypes[tensor->dtype].max_finite ? __builtin_inf() : cf_to_double(tensor->dtype, largest);
}
