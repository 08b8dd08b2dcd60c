#include "interp/ptx/types.h"

#include "interp/numbers/conversion.h"

// clang-format off
static const cf_word_type types[] = {
    {"b32", 32}, {"b64", 64}, {"b16", 16}, {"b8", 8}, {"b128", 128}, {"pred", 1, CF_BOOL},
    {"u32", 32, CF_U32}, {"u64", 64, CF_U64}, {"u16", 16, CF_U16}, {"u8", 8, CF_U8}, {"u16x2", 32, CF_U16, true},
    {"s32", 32, CF_I32}, {"s64", 64, CF_I64}, {"s16", 16, CF_I16}, {"s8", 8, CF_I8}, {"s16x2", 32, CF_I16, true},
    {"u4", 4, CF_U8}, {"s4", 4, CF_I8}, {"u2", 2, CF_U8}, {"s2", 2, CF_I8},
    {"f32", 32, CF_F32}, {"f64", 64, CF_F64}, {"tf32", 32, CF_F32}, {"f32x2", 64, CF_F32, true},
    {"f16", 16, CF_F16}, {"f16x2", 32, CF_F16, true}, {"bf16", 16, CF_BF16}, {"bf16x2", 32, CF_BF16, true},
    {"e4m3x2", 16, CF_E4M3FN, true}, {"e5m2x2", 16, CF_E5M2, true}, {"ue8m0x2", 16, CF_E8M0, true},
    {"e2m1x2", 8, CF_E2M1, true}, {"e2m3x2", 16, CF_E2M3, true}, {"e3m2x2", 16, CF_E3M2, true},
};
// clang-format on

static bool is_named(const char *name, const char *word, size_t length) {
    return strncmp(name, word, length) == 0 && !name[length];
}

const cf_word_type *cf_word_type_find(const char *name, size_t length) {
    for (const cf_word_type *type = types; type < types + CF_COUNT(types); type++)
        if (is_named(type->name, name, length)) return type;
    return NULL;
}

uint64_t cf_literal_bits(cf_literal literal, const cf_word_type *type) {
    if (type->dtype == CF_BOOL) return literal.bits != 0;
    cf_conversion conversion = {literal.kind == CF_F32_LITERAL ? CF_F32 : CF_F64, type->bits == 64 ? CF_F64 : CF_F32};
    if (cf_is_float(type->dtype) && !type->is_pair)
        conversion.to = type->dtype;
    else if (literal.kind == CF_F32_LITERAL)
        return literal.bits;
    if (literal.kind == CF_INTEGER_LITERAL) {
        if (type->dtype != conversion.to || type->bits < 32) return literal.bits;
        conversion.from = CF_I64;
    }
    return cf_convert_one(&conversion, literal.bits);
}

cf_space cf_space_find(const char *word, size_t length) {
    static const struct {
        const char *name;
        cf_space space;
    } spaces[] = {
        {"global", CF_GLOBAL},     {"shared", CF_SHARED}, {"shared::cta", CF_SHARED}, {"shared::cluster", CF_SHARED},
        {"local", CF_LOCAL},       {"const", CF_CONST},   {"param", CF_PARAM},        {"param::entry", CF_PARAM},
        {"param::func", CF_PARAM}, {"reg", CF_REG}};
    for (size_t i = 0; i < CF_COUNT(spaces); i++)
        if (is_named(spaces[i].name, word, length)) return spaces[i].space;
    return CF_GENERIC;
}
