// Moves and conversions, of numbers and of addresses.
#include "interp/numbers/conversion.h"

#include "interp/machine/access.h"
#include "interp/machine/machine.h"
#include "interp/ptx/instructions/float.h"
#include "interp/ptx/instructions/handlers.h"
#include "interp/units/alu/instruction.h"

static uint64_t copy(const cf_statement *s, const uint64_t *in) { return in[0]; }

// Either side may be a vector, whose items share the bits equally, the first taking the lowest.
static bool run_move(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const size_t written = cf_item_count(statement, CF_O_D), read = cf_item_count(statement, CF_O_A);
    const unsigned bits = statement->form->types[0]->bits * statement->form->vector;
    const unsigned to_bits = bits / (unsigned)written, from_bits = bits / (unsigned)read;
    CF_EACH_LANE(lane, lanes) {
        cf_u128 all = 0;
        for (size_t i = 0; i < read; i++)
            all |= (cf_u128)cf_extend(cf_lane_value(warp, cf_items(statement, CF_O_A) + i, lane), from_bits, false)
                   << i * from_bits;
        for (size_t i = 0; i < written; i++)
            cf_assign(warp, statement->operands + i, lane, cf_extend((uint64_t)(all >> i * to_bits), to_bits, false));
    }
    return true;
}

static bool accepts_move(const cf_statement *statement) {
    const size_t bits = statement->form->types[0]->bits * statement->form->vector;
    for (size_t side = 0; side < 2; side++) {
        const size_t count = cf_item_count(statement, side ? CF_O_A : CF_O_D);
        if (bits > 128 || bits % count || bits / count > 64 || (count > 1 && bits / count < 8)) return false;
    }
    return true;
}

// Between integers, or between an integer and a float.
static uint64_t convert(const cf_statement *statement, const uint64_t *in) {
    const cf_form *form = statement->form;
    const cf_dtype to = form->to->dtype, from = form->from->dtype;
    const bool saturates = cf_has(form, CF_M_SAT);
    if (!cf_is_float(from) && !cf_is_float(to) && !saturates) return in[0];
    uint64_t bits = in[0] & cf_all_bits(from);
    if (cf_has(form, CF_M_FTZ) && from == CF_F32) bits = cf_flush_subnormal(from, bits);
    if (cf_is_float(from) && cf_is_nan(from, bits))
        return from == CF_F64 || cf_bit_width(to) == 64 ? UINT64_C(1) << (cf_bit_width(to) - 1) : 0;
    bits = cf_round(to, cf_decode(from, bits), (cf_rounding){form->mode});
    if (!saturates || !cf_is_float(to)) return bits;
    return bits & cf_sign_bit(to) ? 0 : CF_MIN(bits, cf_from_int64(to, 1));
}

static uint64_t convert_stochastically(const cf_statement *statement, const uint64_t *in) {
    return cf_convert_stochastically(statement->form, in);
}

static bool has_source_for_each_element(const cf_statement *statement) {
    return cf_item_count(statement, CF_O_A) + cf_item_count(statement, CF_O_B) == statement->form->to->lanes;
}

static bool prepare_conversion(cf_form *form, const cf_decoder *decoder) {
    if (cf_is_float(form->to->dtype) && cf_is_float(form->from->dtype)) cf_take_from_alu(form, decoder);
    if (form->rounding == CF_M_RS) {
        form->define = convert_stochastically;
        form->accepts = has_source_for_each_element;
    }
    return true;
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

static uint64_t convert_address(const cf_statement *s, const uint64_t *in) {
    const cf_space space = s->form->spaces[0];
    return cf_has(s->form, CF_M_TO) && cf_window(space) ? (uint32_t)in[0] : cf_to_generic(space, in[0]);
}

static uint64_t zero(const cf_statement *s, const uint64_t *in) { return 0; }

static bool run_clock(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    CF_EACH_LANE(lane, lanes) cf_assign(warp, statement->operands, lane, warp->cluster->now);
    return true;
}
static bool prepare_clock(cf_form *form, const cf_decoder *decoder) {
    form->doubt = "counts instructions, and a GPU's counts time";
    return true;
}

// clang-format off
const cf_binding cf_conversion_bindings[] = {
    {CF_OP_MOV, copy, run_move, .accepts = accepts_move},
    {CF_OP_CVT, convert, .prepare = prepare_conversion},
    {CF_OP_CVT_PACK, pack},
    {CF_OP_CVTA, convert_address},
    {CF_OP_CREATEPOLICY, zero},
    {CF_OP_READ_CLOCK, .run = run_clock, .prepare = prepare_clock},
    {0},
};
// clang-format on
