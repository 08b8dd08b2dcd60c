#include "interp/numbers/packing.h"

void cf_pack_elements(cf_dtype dtype, const void *elements, size_t count, void *out_bytes) {
    const int width = cf_bit_width(dtype);
    if (width >= 8) {
        memcpy(out_bytes, elements, count * cf_size(dtype));
        return;
    }
    uint8_t *next = out_bytes;
    unsigned waiting = 0;
    int waiting_bits = 0;
    for (size_t i = 0; i < count; i++) {
        waiting |= (unsigned)((const uint8_t *)elements)[i] << waiting_bits;
        waiting_bits += width;
        if (waiting_bits < 8) continue;
        *next++ = (uint8_t)waiting;
        waiting >>= 8;
        waiting_bits -= 8;
    }
    if (waiting_bits) *next = (uint8_t)waiting;
}

void cf_unpack_elements(cf_dtype dtype, const void *bytes, size_t count, void *out_elements) {
    const int width = cf_bit_width(dtype);
    if (width >= 8) {
        memcpy(out_elements, bytes, count * cf_size(dtype));
        return;
    }
    const uint8_t *next = bytes;
    const unsigned mask = (unsigned)cf_all_bits(dtype);
    unsigned waiting = 0;
    int waiting_bits = 0;
    for (size_t i = 0; i < count; i++) {
        if (waiting_bits < width) {
            waiting |= (unsigned)*next++ << waiting_bits;
            waiting_bits += 8;
        }
        ((uint8_t *)out_elements)[i] = (uint8_t)(waiting & mask);
        waiting >>= width;
        waiting_bits -= width;
    }
}
