// PTX's types and state spaces.
#pragma once

#include "interp/numbers/dtype.h"

// clang-format off
typedef enum {
    CF_T_B32, CF_T_B64, CF_T_B16, CF_T_B8, CF_T_B128, CF_T_PRED,
    CF_T_U32, CF_T_U64, CF_T_U16, CF_T_U8, CF_T_S32, CF_T_S64, CF_T_S16, CF_T_S8,
    CF_T_F32, CF_T_F64, CF_T_F16, CF_T_F16X2,
    CF_FUNDAMENTAL_TYPES, // Only those above can be declared.
    CF_T_BF16 = CF_FUNDAMENTAL_TYPES, CF_T_BF16X2, CF_T_TF32, CF_T_F32X2,
    CF_T_U16X2, CF_T_S16X2, CF_T_U4, CF_T_S4, CF_T_U2, CF_T_S2, CF_T_B1,
    CF_T_E4M3, CF_T_E5M2, CF_T_E2M1, CF_T_E2M3, CF_T_E3M2, CF_T_UE8M0, CF_T_UE4M3,
    CF_T_E4M3X2, CF_T_E5M2X2, CF_T_E2M1X2, CF_T_E2M3X2, CF_T_E3M2X2, CF_T_UE8M0X2,
    CF_T_E4M3X4, CF_T_E5M2X4, CF_T_E2M1X4, CF_T_E2M3X4, CF_T_E3M2X4,
    CF_T_B8X16, CF_T_B6X16_P32, CF_T_B4X16_P64,
    CF_TYPE_COUNT
} cf_type_id;
// clang-format on

typedef struct {
    const char *name;
    uint8_t bits;
    uint8_t lanes;    // Elements, which share the bits equally. The first is in the low ones.
    cf_dtype dtype;   // Of an element. The b types have none.
    int dropped_bits; // Of the dtype's fraction.
} cf_word_type;

extern const cf_word_type cf_word_types[CF_TYPE_COUNT];

static inline const cf_word_type *cf_type(cf_type_id id) { return &cf_word_types[id]; }
static inline cf_type_id cf_id_of_type(const cf_word_type *type) { return (cf_type_id)(type - cf_word_types); }
static inline unsigned cf_element_bits(const cf_word_type *type) { return (unsigned)type->bits / type->lanes; }

// The name has no dot. NULL if there is none.
const cf_word_type *cf_word_type_find(const char *name, size_t length);
// The b type of that width, or .pred for one bit.
const cf_word_type *cf_type_of_bits(unsigned bits);

// No text names CF_TENSOR, which is the tensor memory of tcgen05.
typedef enum {
    CF_GENERIC,
    CF_SHARED,
    CF_LOCAL,
    CF_CONST,
    CF_PARAM,
    CF_GLOBAL,
    CF_REG,
    CF_SPACE_COUNT,
    CF_TENSOR
} cf_space;

static inline uint64_t cf_extend(uint64_t value, unsigned bits, bool is_signed) {
    const unsigned unused = (64 - bits) & 63;
    return is_signed ? (uint64_t)((int64_t)(value << unused) >> unused) : value << unused >> unused;
}
