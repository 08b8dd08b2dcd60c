#include "interp/ptx/instructions/tcgen05/shape.h"

enum { CODES = 8, ALL_LANES = 128 };

// clang-format off
#define BYTE_FLOATS {CF_E4M3FN, CF_E5M2, [3] = CF_E2M3, CF_E3M2, CF_E2M1}
static const struct kind {
    cf_modifier name;
    cf_dtype factors[CODES], sums[4]; // By their codes.
    uint32_t slot_bits;
    unsigned flags;
} kinds[] = {
    {CF_M_KIND_F16,      {CF_F16, CF_BF16}, {CF_F16, CF_F32}, 16},
    {CF_M_KIND_TF32,     {[2] = CF_F32},    {[1] = CF_F32},   32, CF_TF32},
    {CF_M_KIND_I8,       {CF_U8, CF_I8},    {[2] = CF_I32},   8},
    {CF_M_KIND_F8F6F4,   BYTE_FLOATS,       {CF_F16, CF_F32}, 8},
    {CF_M_KIND_MXF8F6F4, BYTE_FLOATS,       {0},              8},
    {CF_M_KIND_MXF4,     {[1] = CF_E2M1},   {0},              4, CF_PACKED_FP4},
    {CF_M_KIND_MXF4NVF4, {[1] = CF_E2M1},   {0},              4, CF_PACKED_FP4},
};
// clang-format on

// The instruction descriptor, from its lowest bit.
typedef union {
    uint32_t bits;
    struct {
        uint32_t selector : 2, is_sparse : 1, saturates : 1, sums : 2, : 1, a : 3, b : 3;
        uint32_t negates_a : 1, negates_b : 1, transposes_a : 1, transposes_b : 1;
        uint32_t n_eighth : 6, : 1, m_sixteenth : 5;
    };
    struct { // With block scales, these take the place of others.
        uint32_t : 4, first_scale_of_b : 2, : 17, has_e8m0 : 1, : 3, m_128th : 2, first_scale_of_a : 2, has_k_96 : 1;
    };
} fields;

static uint32_t bits_of(cf_dtype dtype) {
    if (dtype == CF_E2M1) return 4;
    return dtype == CF_E2M3 || dtype == CF_E3M2 ? 6 : 8 * (uint32_t)cf_size(dtype);
}

static const char *decode_types(const cf_form *form, const struct kind *kind, fields given, cf_mma_shape *out) {
    cf_mma_unit *unit = &out->unit;
    unit->a = kind->factors[given.a];
    unit->b = kind->factors[given.b];
    unit->c = unit->d = cf_has(form, CF_M_BLOCK_SCALE) ? CF_F32 : kind->sums[given.sums];
    const bool are_unlike_halves =
        kind->slot_bits == 16 && (unit->a != unit->b || (unit->a == CF_BF16 && unit->d == CF_F16));
    if (!unit->a || !unit->b || !unit->d || are_unlike_halves) return "has types that this kind lacks";
    if (given.is_sparse != cf_has(form, CF_M_SP))
        return "must say that A is sparse if the instruction has .sp, and only then";
    if (unit->d == CF_I32 && (given.negates_a || given.negates_b)) return "cannot negate integers";
    if (kind->flags & CF_PACKED_FP4 && (given.transposes_a || given.transposes_b)) return "cannot transpose packed fp4";
    unit->flags = CF_TCGEN05 | kind->flags | (given.is_sparse ? CF_SPARSE | CF_UNORDERED_METADATA : 0) |
                  (unit->d == CF_I32 && given.saturates ? CF_SATURATING : 0);
    out->a = (cf_factor_shape){bits_of(unit->a), kind->slot_bits, !given.transposes_a, given.negates_a};
    out->b = (cf_factor_shape){bits_of(unit->b), kind->slot_bits, !given.transposes_b, given.negates_b};
    unit->k = out->depth = 256 / kind->slot_bits; // A row of A has 32 bytes.
    out->selector = given.selector;
    return given.is_sparse && given.selector > (kind->slot_bits > 8) ? "has a sparsity selector that this kind lacks"
                                                                     : NULL;
}

static const char *decode_scales(const cf_form *form, const cf_target *target, fields given, cf_mma_shape *out) {
    cf_mma_unit *unit = &out->unit;
    unit->scale = given.has_e8m0 ? CF_E8M0 : CF_E4M3FN;
    unit->scale_block = form->scale_vector == CF_M_SCALE_VEC_4X || form->scale_vector == CF_M_BLOCK16 ? 16 : 32;
    if (!given.has_e8m0 && unit->scale_block != 16) return "has scales in e4m3, which need blocks of 16";
    if (given.has_k_96 && (target->sm != 103 || given.is_sparse || !(unit->flags & CF_PACKED_FP4)))
        return "has a K of 96, which only dense packed fp4 on sm_103 takes";
    if (given.has_k_96) out->depth = 96;
    out->scales = out->depth / (uint32_t)unit->scale_block;
    out->a.first_scale = given.first_scale_of_a;
    out->b.first_scale = given.first_scale_of_b;
    const uint32_t alignment = given.has_k_96 ? out->scales / 3 : out->scales;
    return (out->a.first_scale | out->b.first_scale) % alignment
               ? "has a scale's ID that is no multiple of their number"
               : NULL;
}

static bool has_shape(const cf_form *form, uint32_t m, uint32_t n) {
    const bool is_scaled = cf_has(form, CF_M_BLOCK_SCALE), is_sparse = cf_has(form, CF_M_SP),
               is_of_integers = form->kind == CF_M_KIND_I8;
    if (!n || n > 256) return false;
    if (cf_has(form, CF_M_WS))
        return (m == 32 || m == 64 || m == 128) && (n == 64 || n == 128 || (n == 256 && !is_sparse));
    if (cf_has(form, CF_M_PAIR))
        return (m == 256 || (m == 128 && !(is_scaled && is_sparse))) && n % (is_of_integers ? 32 : 16) == 0;
    return (m == 128 || (m == 64 && !is_scaled)) && (!is_of_integers || n <= 32 || n % 16 == 0);
}

static const char *decode_extents(const cf_form *form, fields given, cf_mma_shape *out) {
    const bool is_pair = cf_has(form, CF_M_PAIR);
    const uint32_t m = cf_has(form, CF_M_BLOCK_SCALE) ? given.m_128th * 128U : given.m_sixteenth * 16U;
    out->n = given.n_eighth * 8U;
    if (!has_shape(form, m, out->n)) return "has an M or an N that this form lacks";
    out->rows = m >> is_pair;
    const bool repeats_rows = cf_has(form, CF_M_WS) || (is_pair && !given.is_sparse);
    out->lanes = repeats_rows ? ALL_LANES : out->rows;
    out->width = out->n / (out->lanes / out->rows);
    return NULL;
}

const char *cf_decode_mma(const cf_form *form, const cf_target *target, uint32_t descriptor, cf_mma_shape *out) {
    const fields given = {descriptor};
    const struct kind *kind = kinds;
    while (kind->name != form->kind) kind++;
    *out = (cf_mma_shape){0};
    const char *defect = decode_types(form, kind, given, out);
    if (!defect && cf_has(form, CF_M_BLOCK_SCALE)) defect = decode_scales(form, target, given, out);
    if (!defect) defect = decode_extents(form, given, out);
    if (!defect) out->unit = cf_mma_unit_complete(out->unit, target, out->unit.k);
    return defect;
}
