// Moves and conversions, of numbers and of addresses.
#include "interp/numbers/conversion.h"

#include "interp/machine/access.h"
#include "interp/machine/machine.h"
#include "interp/ptx/float_forms.h"

#include <math.h>

static uint64_t copy(const cf_statement *s, const uint64_t *in) { return in[0]; }

// Either side may be a vector, whose items share the bits equally, the first taking the lowest.
static bool run_move(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const size_t written = cf_group_size(statement, 0), read = cf_group_size(statement, 1);
    const unsigned bits = statement->form->types[0]->bits * statement->form->vector;
    const unsigned to_bits = bits / (unsigned)written, from_bits = bits / (unsigned)read;
    CF_EACH_LANE(lane, lanes) {
        cf_u128 all = 0;
        for (size_t i = 0; i < read; i++)
            all |= (cf_u128)cf_extend(cf_value(warp, cf_group(statement, 1) + i, lane), from_bits, false)
                   << i * from_bits;
        for (size_t i = 0; i < written; i++)
            cf_assign(warp, statement->operands + i, lane, cf_extend((uint64_t)(all >> i * to_bits), to_bits, false));
    }
    return true;
}

static bool accepts_move(const cf_statement *statement) {
    const size_t bits = statement->form->types[0]->bits * statement->form->vector;
    for (size_t side = 0; side < 2; side++) {
        const size_t count = cf_group_size(statement, side);
        if (bits > 128 || bits % count || bits / count > 64 || (count > 1 && bits / count < 8)) return false;
    }
    return true;
}

static bool rounds_to_integer(const cf_form *form) {
    return cf_has(form, CF_M_RNI) || cf_has(form, CF_M_RZI) || cf_has(form, CF_M_RPI) || cf_has(form, CF_M_RMI);
}

static uint64_t convert(const cf_statement *statement, const uint64_t *in) {
    static double (*const to_integer[])(double) = {nearbyint, trunc, ceil, floor};
    const cf_form *form = statement->form;
    const cf_dtype to = form->types[0]->dtype, from = form->types[1]->dtype;
    const bool flushes = cf_has(form, CF_M_FTZ), saturates = cf_has(form, CF_M_SAT);
    if (!cf_is_float(from) && !cf_is_float(to) && !saturates) return in[0];
    uint64_t bits = in[0] & cf_all_bits(from);
    if (flushes && from == CF_F32) bits = cf_flush_subnormal(from, bits);
    if (cf_is_float(from) && cf_is_nan(from, bits)) {
        if (cf_is_float(to)) return saturates ? 0 : cf_ptx_nan(to);
        return from == CF_F64 || cf_bit_width(to) == 64 ? UINT64_C(1) << (cf_bit_width(to) - 1) : 0;
    }
    const cf_real value = cf_is_float(from) && rounds_to_integer(form)
                              ? cf_real_from_double(to_integer[form->rounding](cf_to_double(from, bits)))
                              : cf_decode(from, bits);
    bits = cf_round(to, value, (cf_rounding){form->rounding, flushes && to == CF_F32 ? CF_FLUSH_AFTER_ROUNDING : 0});
    if (!saturates || !cf_is_float(to)) return bits;
    return bits & cf_sign_bit(to) ? 0 : CF_MIN(bits, cf_from_int64(to, 1));
}

static bool prepare_conversion(cf_form *form, const cf_decoder *decoder) {
    if (cf_take_from_alu(form, form->text, decoder)) {
        if (form->alu.operands == 2) form->operands = "dbb";
        return true;
    }
    for (size_t i = 0; i < 2; i++)
        if (form->types[i]->is_pair || cf_spelled("tf32", form->types[i]->name)) return false;
    return !cf_has(form, CF_M_RELU) && !cf_has_word(form, "satfinite") && !cf_has_word(form, "rna");
}

// The two sources, saturated, go below the low bits of the third.
static uint64_t pack(const cf_statement *s, const uint64_t *in) {
    const unsigned bits = s->form->types[0]->bits;
    const int64_t lowest = cf_is_signed(s->form->types[0]->dtype) ? -(1 << (bits - 1)) : 0;
    uint64_t result = in[2];
    for (size_t i = 0; i < 2; i++)
        result = result << bits |
                 cf_extend((uint64_t)CF_MAX(CF_MIN((int64_t)in[i], lowest + (1 << bits) - 1), lowest), bits, false);
    return result;
}

static bool prepare_pack(cf_form *form, const cf_decoder *decoder) {
    return form->type_count >= 2 && form->types[0]->bits <= 16;
}

static uint64_t convert_address(const cf_statement *s, const uint64_t *in) {
    const cf_space space = s->form->spaces[0];
    return cf_has(s->form, CF_M_TO) && cf_window(space) ? (uint32_t)in[0] : cf_to_generic(space, in[0]);
}

// A kernel's parameters lie within the global window.
static uint64_t is_in_space(const cf_statement *s, const uint64_t *in) {
    const cf_space space = cf_space_of(in[0]), asked = s->form->spaces[0];
    return space == asked || (space == CF_PARAM && asked == CF_GLOBAL);
}

static bool run_map_to_block(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    CF_EACH_LANE(lane, lanes) {
        const uint64_t rank = cf_value(warp, &statement->operands[2], lane);
        // Kernels compute such an address in threads that never use it. A GPU keeps the rank from bit 24 on.
        cf_assign(warp, statement->operands, lane,
                  cf_value(warp, &statement->operands[1], lane) + ((rank & 0xff) << 24));
    }
    return true;
}

static uint64_t zero(const cf_statement *s, const uint64_t *in) { return 0; }

static bool run_clock(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    CF_EACH_LANE(lane, lanes) cf_assign(warp, statement->operands, lane, warp->block->now);
    return true;
}
static bool prepare_clock(cf_form *form, const cf_decoder *decoder) {
    form->doubt = "counts instructions, and a GPU's counts time";
    return true;
}

#define INTEGERS "u8 u16 u32 u64 s8 s16 s32 s64 "
#define SPACES "global local const param param::entry " CF_SHARED_SPACES

// clang-format off
const cf_opcode cf_conversion_opcodes[] = {
    {"mov", INTEGERS "pred b8 b16 b32 b64 b128 f16 f16x2 f32 f64", "v2 v4", "d*a*", copy, run_move, .accepts = accepts_move},
    {"cvt.pack", "u16 s16 u8 s8 u4 s4 u2 s2 s32 b32", "sat", "nssu?", pack, .prepare = prepare_pack},
    {"cvt", INTEGERS "f16 bf16 f32 f64 tf32 f16x2 bf16x2 e4m3x2 e5m2x2 e2m1x2 e2m3x2 e3m2x2 ue8m0x2",
     "rn rz rp rm rni rzi rpi rmi rna ftz sat relu satfinite", "db", convert, .prepare = prepare_conversion},
    {"cvta",         "u64 u32", "to " SPACES,     "da",  convert_address},
    {"isspacep",     NULL,      SPACES,           "pU",  is_in_space},
    {"mapa",         "u32 u64", "shared::cluster", "dau", .run = run_map_to_block, .min_sm = 90},
    {"getctarank",   "u32 u64", "shared::cluster", "na",  zero, .min_sm = 90},
    {"createpolicy", "b64",     "fractional cvt L2 L2::evict_last L2::evict_normal L2::evict_first L2::evict_unchanged",
     "dx?", zero},
    {"clock",        "u64",     "",               "d",   .run = run_clock, .prepare = prepare_clock}, // %clock is read by this.
    {0},
};
// clang-format on
