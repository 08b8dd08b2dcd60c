// Integer arithmetic. Sources come extended to 64 bits, and a result is cut to its type when it is assigned.
#include "interp/machine/machine.h"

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
    if (!type_of(statement)->is_pair) return define(statement, in);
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
    const bool is_minimum = s->form->opcode->name[1] == 'i';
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
    const cf_register *carry = &warp->block->grid->kernel->carry, *operands = statement->operands;
    const bool subtracts = cf_is_opcode(form, "sub subc"), takes_carry = cf_is_opcode(form, "addc subc madc");
    const unsigned bits = form->types[0]->bits;
    CF_EACH_LANE(lane, lanes) {
        const uint64_t in[] = {cf_value(warp, &operands[1], lane), cf_value(warp, &operands[2], lane)};
        const uint64_t left = statement->count == 4 ? multiply(statement, in) : in[0];
        const uint64_t right = cf_value(warp, &operands[statement->count - 1], lane);
        const cf_u128 sum = (cf_u128)cf_extend(left, bits, false) + cf_extend(subtracts ? ~right : right, bits, false) +
                            (takes_carry ? cf_value(warp, carry, lane) : subtracts);
        cf_assign(warp, operands, lane, (uint64_t)sum);
        if (cf_has(form, CF_M_CC)) cf_assign(warp, carry, lane, (uint64_t)(sum >> bits));
    }
    return true;
}

static wide video_operation(const cf_statement *s, wide a, wide b) {
    const char *name = s->form->opcode->name;
    const unsigned shift = has(s, CF_M_WRAP) ? (unsigned)b % 32 : (unsigned)CF_MIN(b, 32);
    if (strstr(name, "vadd")) return a + b;
    if (strstr(name, "vsub")) return a - b;
    if (strstr(name, "vabsdiff")) return a < b ? b - a : a - b;
    if (strstr(name, "vmin")) return CF_MIN(a, b);
    if (strstr(name, "vmax")) return CF_MAX(a, b);
    return strstr(name, "vshr") ? a >> (shift & 63) : a * ((wide)1 << (shift & 63));
}

// The video instructions, on whole words or on their 2 or 4 fields. The executor has no selectors.
static uint64_t video(const cf_statement *s, const uint64_t *in) {
    const cf_form *form = s->form;
    const char last = form->opcode->name[strlen(form->opcode->name) - 1];
    const unsigned fields = last == '2' || last == '4' ? (unsigned)(last - '0') : 1, bits = 32 / fields;
    const wide lowest = cf_is_signed(form->types[0]->dtype) ? -((wide)1 << (bits - 1)) : 0;
    const wide third = value_of(s, cf_extend(in[2], 32, lowest < 0));
    wide result = form->operation == CF_MODIFIER_COUNT ? 0 : third;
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

static bool has_part(cf_form *form, const cf_decoder *decoder) {
    const int parts = cf_has(form, CF_M_LO) + cf_has(form, CF_M_HI) + cf_has(form, CF_M_WIDE);
    return parts == 1 && !(cf_has(form, CF_M_WIDE) && form->types[0]->bits == 64);
}

#define SIGNED "s16 s32 s64"
#define INTEGERS "u16 u32 u64 " SIGNED
#define WORDS "u32 s32"
#define LONG_ONES "u32 s32 u64 s64"
#define SCALAR_VIDEO(name, more)                                                                                       \
    { name, WORDS, "sat add min max " more, "dbcu?", video }
#define PACKED_VIDEO(name)                                                                                             \
    {name "2", WORDS, "sat add", "dbcu", video}, { name "4", WORDS, "sat add", "dbcu", video }

// clang-format off
const cf_opcode cf_integer_opcodes[] = {
    {"add",   INTEGERS " u16x2 s16x2", "sat",            "daa",  add},
    {"sub",   INTEGERS,                "sat",            "daa",  subtract},
    {"mul",   INTEGERS,                "lo hi wide",     "Daa",  multiply, .prepare = has_part},
    {"mad",   INTEGERS,                "lo hi wide sat", "Daaw", multiply_add, .prepare = has_part},
    {"mul24", WORDS,                   "lo hi",          "daa",  multiply_24, .prepare = has_part},
    {"mad24", WORDS,                   "lo hi sat",      "daaa", multiply_add_24, .prepare = has_part},
    {"sad",   INTEGERS,                "",               "daaa", add_distance},
    {"div",   INTEGERS,                "",               "daa",  divide},
    {"rem",   INTEGERS,                "",               "daa",  remainder_of},
    {"abs",   SIGNED,                  "",               "da",   absolute},
    {"neg",   SIGNED,                  "",               "da",   negate},
    {"min",   INTEGERS " u16x2 s16x2", "relu",           "daa",  extreme},
    {"max",   INTEGERS " u16x2 s16x2", "relu",           "daa",  extreme},
    {"dp4a",  WORDS,                   "",               "nabu", dot_of_four},
    {"dp2a",  WORDS,                   "lo hi",          "nabu", dot_of_two, .prepare = has_part},
    {"add",   LONG_ONES,               "cc",             "daa",  .run = run_with_carry},
    {"addc",  LONG_ONES,               "cc",             "daa",  .run = run_with_carry},
    {"sub",   LONG_ONES,               "cc",             "daa",  .run = run_with_carry},
    {"subc",  LONG_ONES,               "cc",             "daa",  .run = run_with_carry},
    {"mad",   LONG_ONES,               "lo hi cc",       "daaa", .run = run_with_carry, .prepare = has_part},
    {"madc",  LONG_ONES,               "lo hi cc",       "daaa", .run = run_with_carry, .prepare = has_part},
    SCALAR_VIDEO("vadd", ""), SCALAR_VIDEO("vsub", ""), SCALAR_VIDEO("vabsdiff", ""), SCALAR_VIDEO("vmin", ""),
    SCALAR_VIDEO("vmax", ""), SCALAR_VIDEO("vshl", "clamp wrap"), SCALAR_VIDEO("vshr", "clamp wrap"),
    PACKED_VIDEO("vadd"), PACKED_VIDEO("vsub"), PACKED_VIDEO("vabsdiff"), PACKED_VIDEO("vmin"), PACKED_VIDEO("vmax"),
    {0},
};
// clang-format on
