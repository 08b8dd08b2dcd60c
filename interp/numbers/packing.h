// Elements side by side in a stream of bits, the earlier in the lower bits, as files and registers keep fp4 and fp6.
#pragma once

#include "interp/numbers/dtype.h"

static inline size_t cf_packed_bytes(cf_dtype dtype, size_t count) {
    return cf_ceil_div(count * (size_t)cf_bit_width(dtype), 8);
}

// For a dtype of whole bytes, both are a copy.
void cf_pack_elements(cf_dtype dtype, const void *elements, size_t count, void *out_bytes);
void cf_unpack_elements(cf_dtype dtype, const void *bytes, size_t count, void *out_elements);
