// Integer arithmetic. Sources come extended to 64 bits, and a result is cut to its type when it is assigned.
#include "interp/machine/machine.h"
#include "interp/ptx/instructions/handlers.h"

typedef __int128 wide;

static const cf_word_type *type_of(const cf_statement *statement) { return statement->form->types[0]; }
static bool has(const cf_statement *statement, cf_modifier modifier) { return cf_has(statement->form, modifier); }
static wide value_as(const cf_word_type *type, uint64_t bits) {
    return cf_is_signed(type->dtype) ? (int64_t)bits : (wide)bits;
}
static wide value_of(const cf_statement *statement, uint64_t bits) { return value_as(type_of(statement), bits); }

static uint64_t saturated(const cf_statement *statement, wide value) {
    return (uint64_t)(has(statement, CF_M_SAT) ? CF_MAX(CF_MIN(value, INT32_MAX), INT32_MIN) : value);
}

// Element `index` of a word that is cut into fields of `bits`.
static int64_t field(const cf_word_type *type, uint64_t word, unsigned bits, unsigned index) {
    return (int64_t)cf_extend(word >> bits * index, bits, cf_is_signed(type->dtype));
}

// Applies the definition to each half, for the x2 types.
static uint64_t by_halves(const cf_statement *statement, const uint64_t *in, cf_definition *define) {
    if (type_of(statement)->lanes == 1) return define(statement, in);
    uint64_t result = 0;
    for (unsigned half = 0; half < 2; half++) {
        const uint64_t halves[] = {(uint64_t)field(type_of(statement), in[0], 16, half),
                                   (uint64_t)field(type_of(statement), in[1], 16, half)};
        result |= (define(statement, halves) & UINT16_MAX) << 16 * half;
    }
    return result;
}

static uint64_t add_one(const cf_statement *s, const uint64_t *in) {
    return saturated(s, value_of(s, in[0]) + value_of(s, in[1]));
}
static uint64_t add(const cf_statement *s, const uint64_t *in) { return by_halves(s, in, add_one); }
static uint64_t subtract(const cf_statement *s, const uint64_t *in) {
    return saturated(s, value_of(s, in[0]) - value_of(s, in[1]));
}
static uint64_t negate(const cf_statement *s, const uint64_t *in) { return -in[0]; }
static uint64_t absolute(const cf_statement *s, const uint64_t *in) { return (int64_t)in[0] < 0 ? -in[0] : in[0]; }

static uint64_t extreme_one(const cf_statement *s, const uint64_t *in) {
    const bool is_minimum = s->form->opcode == CF_OP_MIN;
    const uint64_t chosen = (value_of(s, in[0]) < value_of(s, in[1])) == is_minimum ? in[0] : in[1];
    return has(s, CF_M_RELU) && (int64_t)chosen < 0 ? 0 : chosen;
}
static uint64_t extreme(const cf_statement *s, const uint64_t *in) { return by_halves(s, in, extreme_one); }

static uint64_t multiply(const cf_statement *s, const uint64_t *in) {
    const cf_u128 product = (cf_u128)value_of(s, in[0]) * (cf_u128)value_of(s, in[1]);
    return (uint64_t)(has(s, CF_M_HI) ? product >> type_of(s)->bits : product);
}
static uint64_t multiply_add(const cf_statement *s, const uint64_t *in) {
    return saturated(s, (wide)(int64_t)multiply(s, in) + (int64_t)in[2]);
}

// .hi takes bits 16 to 47 of the product.
static uint64_t multiply_24(const cf_statement *s, const uint64_t *in) {
    const int64_t product = field(type_of(s), in[0], 24, 0) * field(type_of(s), in[1], 24, 0);
    return (uint64_t)(has(s, CF_M_HI) ? product >> 16 : product);
}
static uint64_t multiply_add_24(const cf_statement *s, const uint64_t *in) {
    return saturated(s, (wide)(int64_t)multiply_24(s, in) + (int64_t)in[2]);
}

static uint64_t add_distance(const cf_statement *s, const uint64_t *in) {
    return in[2] + (value_of(s, in[0]) < value_of(s, in[1]) ? in[1] - in[0] : in[0] - in[1]);
}

// PTX leaves a division by zero open. Masked lanes often make one, so it is no fault.
static uint64_t divide(const cf_statement *s, const uint64_t *in) {
    return in[1] ? (uint64_t)(value_of(s, in[0]) / value_of(s, in[1])) : UINT64_MAX;
}
static uint64_t remainder_of(const cf_statement *s, const uint64_t *in) {
    return in[1] ? (uint64_t)(value_of(s, in[0]) % value_of(s, in[1])) : UINT64_MAX;
}

static uint64_t dot_of_four(const cf_statement *s, const uint64_t *in) {
    uint64_t sum = in[2];
    for (unsigned i = 0; i < 4; i++)
        sum += (uint64_t)(field(s->form->types[0], in[0], 8, i) * field(s->form->types[1], in[1], 8, i));
    return sum;
}
static uint64_t dot_of_two(const cf_statement *s, const uint64_t *in) {
    uint64_t sum = in[2];
    for (unsigned i = 0; i < 2; i++)
        sum += (uint64_t)(field(s->form->types[0], in[0], 16, i) *
                          field(s->form->types[1], in[1], 8, i + 2 * has(s, CF_M_HI)));
    return sum;
}

// A subtraction adds the complement, so its carry means that there was no borrow. That shows when the two are mixed.
static bool run_with_carry(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_form *form = statement->form;
    const cf_register *a = cf_items(statement, CF_O_A), *b = cf_items(statement, CF_O_B);
    const bool subtracts = form->opcode == CF_OP_SUB || form->opcode == CF_OP_SUBC,
               takes_carry = cf_item_count(statement, CF_O_CARRY_IN), multiplies = cf_item_count(statement, CF_O_C);
    const unsigned bits = form->types[0]->bits;
    CF_EACH_LANE(lane, lanes) {
        const uint64_t in[] = {cf_lane_value(warp, a, lane), cf_lane_value(warp, b, lane)};
        const uint64_t left = multiplies ? multiply(statement, in) : in[0];
        const uint64_t right = cf_lane_value(warp, multiplies ? cf_items(statement, CF_O_C) : b, lane);
        const cf_u128 sum = (cf_u128)cf_extend(left, bits, false) + cf_extend(subtracts ? ~right : right, bits, false) +
                            (takes_carry ? cf_lane_value(warp, cf_items(statement, CF_O_CARRY_IN), lane) : subtracts);
        cf_assign(warp, cf_items(statement, CF_O_D), lane, (uint64_t)sum);
        if (cf_has(form, CF_M_CC)) cf_assign(warp, cf_items(statement, CF_O_CARRY_OUT), lane, (uint64_t)(sum >> bits));
    }
    return true;
}

static wide video_operation(const cf_statement *s, wide a, wide b) {

    const unsigned shift = has(s, CF_M_WRAP) ? (unsigned)b % 32 : (unsigned)CF_MIN(b, 32);
    switch (s->form->opcode) {
    case CF_OP_VADD:
    case CF_OP_VADD2:
    case CF_OP_VADD4: return a + b;
    case CF_OP_VSUB:
    case CF_OP_VSUB2:
    case CF_OP_VSUB4: return a - b;
    case CF_OP_VABSDIFF:
    case CF_OP_VABSDIFF2:
    case CF_OP_VABSDIFF4: return a < b ? b - a : a - b;
    case CF_OP_VMIN:
    case CF_OP_VMIN2:
    case CF_OP_VMIN4: return CF_MIN(a, b);
    case CF_OP_VMAX:
    case CF_OP_VMAX2:
    case CF_OP_VMAX4: return CF_MAX(a, b);
    case CF_OP_VSHR: return a >> (shift & 63);
    default: return a * ((wide)1 << (shift & 63));
    }
}

// The video instructions, on whole words or on their 2 or 4 fields. The executor has no selectors.
static uint64_t video(const cf_statement *s, const uint64_t *in, unsigned fields) {
    const cf_form *form = s->form;
    const unsigned bits = 32 / fields;
    const wide lowest = cf_is_signed(form->types[0]->dtype) ? -((wide)1 << (bits - 1)) : 0;
    const wide third = value_of(s, cf_extend(in[2], 32, lowest < 0));
    wide result = !form->operation ? 0 : third;
    for (unsigned i = 0; i < fields; i++) {
        wide value = video_operation(s, field(form->types[1], in[0], bits, i), field(form->types[2], in[1], bits, i));
        if (has(s, CF_M_SAT)) value = CF_MAX(CF_MIN(value, lowest + ((wide)1 << bits) - 1), lowest);
        switch (form->operation) {
        case CF_M_ADD: result += value; break;
        case CF_M_MIN: result = CF_MIN(result, value); break;
        case CF_M_MAX: result = CF_MAX(result, value); break;
        default: result |= (wide)cf_extend((uint64_t)value, bits, false) << bits * i;
        }
    }
    return (uint64_t)result;
}
static uint64_t video_on_word(const cf_statement *s, const uint64_t *in) { return video(s, in, 1); }
static uint64_t video_on_halves(const cf_statement *s, const uint64_t *in) { return video(s, in, 2); }
static uint64_t video_on_bytes(const cf_statement *s, const uint64_t *in) { return video(s, in, 4); }

static bool prepare_carry(cf_form *form, const cf_decoder *decoder) {
    form->is_lanewise = true;
    if (form->define && !cf_has(form, CF_M_CC)) return true;
    form->define = NULL;
    form->run = run_with_carry;
    return true;
}

// clang-format off
const cf_binding cf_integer_bindings[] = {
    {CF_OP_ADD, add, .prepare = prepare_carry},
    {CF_OP_SUB, subtract, .prepare = prepare_carry},
    {CF_OP_MUL, multiply},
    {CF_OP_MAD, multiply_add, .prepare = prepare_carry},
    {CF_OP_MUL24, multiply_24},
    {CF_OP_MAD24, multiply_add_24},
    {CF_OP_SAD, add_distance},
    {CF_OP_DIV, divide},
    {CF_OP_REM, remainder_of},
    {CF_OP_ABS, absolute},
    {CF_OP_NEG, negate},
    {CF_OP_MIN, extreme},
    {CF_OP_MAX, extreme},
    {CF_OP_DP4A, dot_of_four},
    {CF_OP_DP2A, dot_of_two},
    {CF_OP_ADDC, .prepare = prepare_carry},
    {CF_OP_SUBC, .prepare = prepare_carry},
    {CF_OP_MADC, .prepare = prepare_carry},
    {CF_OP_VADD, video_on_word},
    {CF_OP_VSUB, video_on_word},
    {CF_OP_VABSDIFF, video_on_word},
    {CF_OP_VMIN, video_on_word},
    {CF_OP_VMAX, video_on_word},
    {CF_OP_VSHL, video_on_word},
    {CF_OP_VSHR, video_on_word},
    {CF_OP_VADD2, video_on_halves},
    {CF_OP_VSUB2, video_on_halves},
    {CF_OP_VABSDIFF2, video_on_halves},
    {CF_OP_VMIN2, video_on_halves},
    {CF_OP_VMAX2, video_on_halves},
    {CF_OP_VADD4, video_on_bytes},
    {CF_OP_VSUB4, video_on_bytes},
    {CF_OP_VABSDIFF4, video_on_bytes},
    {CF_OP_VMIN4, video_on_bytes},
    {CF_OP_VMAX4, video_on_bytes},
    {0},
};
// clang-format on
