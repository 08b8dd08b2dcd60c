#include "interp/ptx/syntax/types.h"

// clang-format off
const cf_word_type cf_word_types[CF_TYPE_COUNT] = {
    [CF_T_B1]      = {"b1",      1,   1},
    [CF_T_B8]      = {"b8",      8,   1},
    [CF_T_B16]     = {"b16",     16,  1},
    [CF_T_B32]     = {"b32",     32,  1},
    [CF_T_B64]     = {"b64",     64,  1},
    [CF_T_B128]    = {"b128",    128, 1},
    [CF_T_B8X16]   = {"b8x16",   128, 16},
    [CF_T_B6X16_P32] = {"b6x16_p32", 96, 16}, // The padding is left out.
    [CF_T_B4X16_P64] = {"b4x16_p64", 64, 16},
    [CF_T_PRED]    = {"pred",    1,   1, CF_BOOL},
    [CF_T_U2]      = {"u2",      2,   1, CF_U8},
    [CF_T_U4]      = {"u4",      4,   1, CF_U8},
    [CF_T_U8]      = {"u8",      8,   1, CF_U8},
    [CF_T_U16]     = {"u16",     16,  1, CF_U16},
    [CF_T_U16X2]   = {"u16x2",   32,  2, CF_U16},
    [CF_T_U32]     = {"u32",     32,  1, CF_U32},
    [CF_T_U64]     = {"u64",     64,  1, CF_U64},
    [CF_T_S2]      = {"s2",      2,   1, CF_I8},
    [CF_T_S4]      = {"s4",      4,   1, CF_I8},
    [CF_T_S8]      = {"s8",      8,   1, CF_I8},
    [CF_T_S16]     = {"s16",     16,  1, CF_I16},
    [CF_T_S16X2]   = {"s16x2",   32,  2, CF_I16},
    [CF_T_S32]     = {"s32",     32,  1, CF_I32},
    [CF_T_S64]     = {"s64",     64,  1, CF_I64},
    [CF_T_F16]     = {"f16",     16,  1, CF_F16},
    [CF_T_F16X2]   = {"f16x2",   32,  2, CF_F16},
    [CF_T_BF16]    = {"bf16",    16,  1, CF_BF16},
    [CF_T_BF16X2]  = {"bf16x2",  32,  2, CF_BF16},
    [CF_T_TF32]    = {"tf32",    32,  1, CF_F32, .dropped_bits = 13},
    [CF_T_F32]     = {"f32",     32,  1, CF_F32},
    [CF_T_F32X2]   = {"f32x2",   64,  2, CF_F32},
    [CF_T_F64]     = {"f64",     64,  1, CF_F64},
    [CF_T_E4M3]    = {"e4m3",    8,   1, CF_E4M3FN},
    [CF_T_E4M3X2]  = {"e4m3x2",  16,  2, CF_E4M3FN},
    [CF_T_E4M3X4]  = {"e4m3x4",  32,  4, CF_E4M3FN},
    [CF_T_UE4M3]   = {"ue4m3",   8,   1, CF_E4M3FN},
    [CF_T_E5M2]    = {"e5m2",    8,   1, CF_E5M2},
    [CF_T_E5M2X2]  = {"e5m2x2",  16,  2, CF_E5M2},
    [CF_T_E5M2X4]  = {"e5m2x4",  32,  4, CF_E5M2},
    [CF_T_E2M1]    = {"e2m1",    4,   1, CF_E2M1},
    [CF_T_E2M1X2]  = {"e2m1x2",  8,   2, CF_E2M1},
    [CF_T_E2M1X4]  = {"e2m1x4",  16,  4, CF_E2M1},
    [CF_T_E2M3]    = {"e2m3",    8,   1, CF_E2M3},
    [CF_T_E2M3X2]  = {"e2m3x2",  16,  2, CF_E2M3},
    [CF_T_E2M3X4]  = {"e2m3x4",  32,  4, CF_E2M3},
    [CF_T_E3M2]    = {"e3m2",    8,   1, CF_E3M2},
    [CF_T_E3M2X2]  = {"e3m2x2",  16,  2, CF_E3M2},
    [CF_T_E3M2X4]  = {"e3m2x4",  32,  4, CF_E3M2},
    [CF_T_UE8M0]   = {"ue8m0",   8,   1, CF_E8M0},
    [CF_T_UE8M0X2] = {"ue8m0x2", 16,  2, CF_E8M0},
};
// clang-format on

const cf_word_type *cf_word_type_find(const char *name, size_t length) {
    for (const cf_word_type *type = cf_word_types; type < cf_word_types + CF_TYPE_COUNT; type++)
        if (strncmp(type->name, name, length) == 0 && !type->name[length]) return type;
    return NULL;
}

const cf_word_type *cf_type_of_bits(unsigned bits) {
    for (cf_type_id id = CF_T_B32; id <= CF_T_PRED; id++)
        if (cf_type(id)->bits == bits) return cf_type(id);
    return NULL;
}
