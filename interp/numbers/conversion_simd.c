// Vector conversions into f32, f16 and bf16, and from bytes to 32-bit integers.
#include "interp/numbers/conversion.h"
#include "interp/simd.h"

// For a signed float of 8 bits or fewer.
CF_INLINE vf32 load_small_float(cf_dtype dtype, const void *from) {
    const cf_dtype_info *info = &cf_dtypes[dtype];
    const int32_t sign = (int32_t)cf_sign_bit(dtype), quiet_nan = cf_has_nan(dtype) ? (int32_t)info->quiet_nan : -1;
    const vi32 bits = v_load_bits(1, from), magnitude = bits & (sign - 1);
    // Moves the fields to f32's places, and changes the bias, 1 - min_exponent, to f32's 127.
    const vi32 normal = (magnitude << (23 - info->fraction_bits)) + ((info->min_exponent + 126) << 23);
    const vf32 subnormal = v_i32_to_f32(magnitude) * (float)cf_pow2(info->min_exponent - info->fraction_bits);
    vi32 value = v_select_i32(magnitude >> info->fraction_bits > 0, normal, (vi32)subnormal);
    value = v_select_i32(magnitude > (int32_t)info->max_finite, v_i32(0x7f800000), value);
    const vi32 nan = (bits == quiet_nan) | (magnitude > (int32_t)CF_MAX(info->max_finite, info->infinity));
    return (vf32)((vu32)(value | nan) | (vu32)(bits & sign) << (32 - info->bits));
}

// CF_NO_DTYPE as `source` stands for any float of 8 bits or fewer.
CF_INLINE void convert_floats(const cf_conversion *conversion, cf_dtype source, cf_dtype result, const char *from,
                              char *to, size_t count) {
    const size_t from_size = cf_size(conversion->from), to_size = cf_size(result);
    const uint32_t nan = (uint32_t)(conversion->nan ? conversion->nan : cf_dtypes[result].quiet_nan);
    for (size_t i = 0; i < count; i += LANES) {
        const vf32 x =
            source ? v_load_float(source, from + i * from_size) : load_small_float(conversion->from, from + i);
        v_store_float(result, to + i * to_size, x, nan);
    }
}

CF_INLINE void convert_to(const cf_conversion *conversion, cf_dtype result, const void *from, void *to, size_t count) {
    switch (conversion->from) {
    case CF_F32: convert_floats(conversion, CF_F32, result, from, to, count); break;
    case CF_F16: convert_floats(conversion, CF_F16, result, from, to, count); break;
    case CF_BF16: convert_floats(conversion, CF_BF16, result, from, to, count); break;
    default: convert_floats(conversion, CF_NO_DTYPE, result, from, to, count);
    }
}

size_t CF_OF_THIS_ISA(cf_convert)(const cf_conversion *conversion, const void *from, void *to, size_t count) {
    count -= count % LANES;
    if (cf_is_integer(conversion->from) && cf_size(conversion->from) == 1 && conversion->to == CF_I32) {
        const int32_t sign = conversion->from == CF_I8 ? 0x80 : 0;
        for (size_t i = 0; i < count; i += LANES)
            *(vi32 *)((int32_t *)to + i) = (v_load_bits(1, (const uint8_t *)from + i) ^ sign) - sign;
        return count;
    }
    if (!cf_is_float(conversion->from) || conversion->from == CF_F64 || !cf_has_sign(conversion->from)) return 0;
    switch (conversion->to) {
    case CF_F32: convert_to(conversion, CF_F32, from, to, count); return count;
    case CF_F16: convert_to(conversion, CF_F16, from, to, count); return count;
    case CF_BF16: convert_to(conversion, CF_BF16, from, to, count); return count;
    default: return 0;
    }
}
