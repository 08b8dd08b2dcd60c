// What several faults do to their operands.
#include "conformance/explain/faults/fault.h"

bool cf_tail_variant(size_t length, size_t variant, bool pads, size_t *out_length, size_t *out_tile) {
    *out_tile = variant ? (size_t)2 << variant : 1;
    const size_t smaller = variant > 1 ? *out_tile / 2 : 1;
    if (!length) return false;
    if (!variant)
        *out_length = pads ? length + 1 : length - 1;
    else if (pads)
        *out_length = cf_round_up(length, *out_tile);
    else // A whole tile goes if there is no part of one.
        *out_length = (length - 1) / *out_tile * *out_tile;
    return !variant || *out_length != (pads ? cf_round_up(length, smaller) : (length - 1) / smaller * smaller);
}

bool cf_tensor_select(cf_tensor *tensor, size_t axis, const size_t *picks, size_t count, uint64_t fill, cf_call *call) {
    const cf_tensor old = *tensor;
    cf_shape shape = old.shape;
    shape.extent[axis] = count;
    if (old.undefined || !cf_tensor_describe(tensor, old.dtype, &shape, call->error) ||
        !cf_tensor_allocate(tensor, call->arena, call->error))
        return false;
    const size_t inner = cf_shape_span(&shape, axis + 1, shape.rank), extent = old.shape.extent[axis];
    for (size_t run = 0; run * inner < tensor->count; run++) {
        const size_t pick = picks ? picks[run % count] : run % count;
        if (pick < extent)
            memcpy(cf_element(tensor, run * inner), cf_element(&old, (run / count * extent + pick) * inner),
                   inner * cf_size(old.dtype));
        for (size_t i = 0; pick >= extent && i < inner; i++) cf_set(tensor, run * inner + i, fill);
    }
    return true;
}

bool cf_tensor_resize(cf_tensor *tensor, size_t axis, size_t extent, uint64_t fill, cf_call *call) {
    return tensor && cf_tensor_select(tensor, axis, NULL, extent, fill, call);
}

// From [columns][rows] to [rows][columns]. A band has as many lines as a cache can keep when they lie 2^n bytes apart.
CF_INLINE void transpose(size_t bytes, const char *from, size_t rows, size_t columns, char *to) {
    enum { BAND = 8, LENGTH = 256 };
    for (size_t start = 0; start < columns; start += LENGTH)
        for (size_t first = 0; first < rows; first += BAND)
            for (size_t column = start; column < CF_MIN(start + LENGTH, columns); column++)
                for (size_t row = first; row < CF_MIN(first + BAND, rows); row++)
                    memcpy(to + (row * columns + column) * bytes, from + (column * rows + row) * bytes, bytes);
}

bool cf_tensor_reread(cf_tensor *tensor, size_t axis, cf_call *call) {
    if (!tensor || axis + 1 >= tensor->shape.rank || tensor->undefined) return false;
    const cf_tensor old = *tensor;
    const size_t rows = old.shape.extent[axis], columns = old.shape.extent[axis + 1];
    const size_t inner = cf_shape_span(&old.shape, axis + 2, old.shape.rank);
    if (rows < 2 || columns < 2 || !cf_tensor_allocate(tensor, call->arena, call->error)) return false;
    const size_t bytes = inner * cf_size(old.dtype);
    for (size_t start = 0; start < old.count; start += rows * columns * inner) {
        const char *from = cf_element(&old, start);
        char *to = cf_element(tensor, start);
        // A size that is known when compiling makes each copy one instruction.
        if (bytes == 2)
            transpose(2, from, rows, columns, to);
        else if (bytes == 4)
            transpose(4, from, rows, columns, to);
        else
            transpose(bytes, from, rows, columns, to);
    }
    return true;
}

bool cf_ignore_operand(cf_suspect *suspect) {
    const bool given = suspect->call->in[suspect->parameter];
    suspect->call->in[suspect->parameter] = NULL;
    return given;
}
