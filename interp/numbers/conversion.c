#include "interp/numbers/conversion.h"

static bool is_default(cf_rounding rounding) {
    return !rounding.mode && !rounding.flush && !rounding.saturate && !rounding.dropped_bits;
}

uint64_t cf_convert_one(const cf_conversion *conversion, uint64_t bits) {
    const cf_dtype from = conversion->from, to = conversion->to;
    if (from == to && is_default(conversion->rounding)) return bits;
    if (cf_is_integer(from) && cf_is_integer(to) && !conversion->rounding.saturate)
        return (uint64_t)cf_to_int64(from, bits) & cf_all_bits(to);
    const cf_real value = cf_decode(from, bits);
    return value.nan && conversion->nan ? conversion->nan : cf_round(to, value, conversion->rounding);
}

void cf_convert_run(cf_isa isa, const cf_conversion *conversion, const void *from, void *to, size_t count) {
    const size_t from_size = cf_size(conversion->from), to_size = cf_size(conversion->to);
    size_t done = 0;
    if (is_default(conversion->rounding)) {
        if (conversion->from == conversion->to) {
            memcpy(to, from, count * to_size);
            return;
        }
        cf_convert_kernel *kernel = CF_SIMD_PICK(isa, cf_convert);
        if (kernel) done = kernel(conversion, from, to, count);
    }
    for (size_t i = done; i < count; i++)
        cf_store(to_size, to, i, cf_convert_one(conversion, cf_load(from_size, from, i)));
}
