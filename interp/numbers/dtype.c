#include "interp/numbers/dtype.h"

#include "interp/base/text.h"

// clang-format off
const cf_dtype_info cf_dtypes[CF_DTYPE_COUNT] = {
    [CF_NO_DTYPE] = {"none", ""},
    //               name          aliases                  bits, bytes, kind, fraction, min exponent, largest, Inf, NaN
    [CF_F64]      = {"f64",        "float64 fp64 double",        64, 8, CF_FLOAT, 52, -1022,
                     0x7fefffffffffffff, 0x7ff0000000000000, 0x7ff8000000000000},
    [CF_F32]      = {"f32",        "float32 fp32 float single",  32, 4, CF_FLOAT, 23, -126,
                     0x7f7fffff, 0x7f800000, 0x7fc00000},
    [CF_F16]      = {"f16",        "float16 fp16 half",          16, 2, CF_FLOAT, 10, -14,  0x7bff, 0x7c00, 0x7e00},
    [CF_BF16]     = {"bf16",       "bfloat16",                   16, 2, CF_FLOAT, 7,  -126, 0x7f7f, 0x7f80, 0x7fc0},
    [CF_E4M3FN]   = {"f8e4m3fn",   "float8_e4m3fn e4m3 e4m3fn",   8, 1, CF_FLOAT, 3,  -6,   0x7e,   0,      0x7f},
    [CF_E5M2]     = {"f8e5m2",     "float8_e5m2 e5m2",            8, 1, CF_FLOAT, 2,  -14,  0x7b,   0x7c,   0x7e},
    [CF_E4M3FNUZ] = {"f8e4m3fnuz", "float8_e4m3fnuz e4m3fnuz",    8, 1, CF_FLOAT, 3,  -7,   0x7f,   0,      0x80,
                     .lacks = CF_NO_NEGATIVE_ZERO},
    [CF_E5M2FNUZ] = {"f8e5m2fnuz", "float8_e5m2fnuz e5m2fnuz",    8, 1, CF_FLOAT, 2,  -15,  0x7f,   0,      0x80,
                     .lacks = CF_NO_NEGATIVE_ZERO},
    [CF_E2M1]     = {"f4e2m1fn",   "float4_e2m1fn e2m1 fp4",      4, 1, CF_FLOAT, 1,  0,    0x07,   .microscaling = true},
    [CF_E2M3]     = {"f6e2m3fn",   "float6_e2m3fn e2m3",          6, 1, CF_FLOAT, 3,  0,    0x1f,   .microscaling = true},
    [CF_E3M2]     = {"f6e3m2fn",   "float6_e3m2fn e3m2",          6, 1, CF_FLOAT, 2,  -2,   0x1f,   .microscaling = true},
    [CF_E8M0]     = {"f8e8m0fnu",  "float8_e8m0fnu e8m0 ue8m0",   8, 1, CF_FLOAT, 0,  -127, 0xfe,   0,      0xff,
                     .lacks = CF_NO_SIGN | CF_NO_ZERO | CF_NO_NEGATIVE_ZERO, .microscaling = true},
    [CF_E2M1_PAIRS] = {"f4e2m1fn_x2", "float4_e2m1fn_x2 e2m1x2",  8, 1, CF_NO_KIND, .microscaling = true},
    [CF_I8]       = {"i8",         "int8 si8 s8",                 8, 1, CF_SIGNED},
    [CF_I16]      = {"i16",        "int16 si16 s16 short",       16, 2, CF_SIGNED},
    [CF_I32]      = {"i32",        "int32 si32 s32 int",         32, 4, CF_SIGNED},
    [CF_I64]      = {"i64",        "int64 si64 s64 long index",  64, 8, CF_SIGNED},
    [CF_U8]       = {"u8",         "uint8 ui8",                   8, 1, CF_UNSIGNED},
    [CF_U16]      = {"u16",        "uint16 ui16",                16, 2, CF_UNSIGNED},
    [CF_U32]      = {"u32",        "uint32 ui32",                32, 4, CF_UNSIGNED},
    [CF_U64]      = {"u64",        "uint64 ui64",                64, 8, CF_UNSIGNED},
    [CF_BOOL]     = {"bool",       "i1 bool_ boolean",            8, 1, CF_BOOLEAN},
};
// clang-format on

cf_dtype cf_dtype_find(const char *name) {
    const char *dot = strchr(name, '.');
    if (dot && cf_spelled("torch np numpy jnp ml_dtypes", cf_format("%.*s", (int)(dot - name), name).text))
        name = dot + 1;
    for (cf_dtype dtype = CF_NO_DTYPE + 1; dtype < CF_DTYPE_COUNT; dtype++)
        if (cf_spelled(cf_dtypes[dtype].name, name) || cf_spelled(cf_dtypes[dtype].aliases, name)) return dtype;
    return CF_NO_DTYPE;
}
