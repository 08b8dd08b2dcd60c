// Logic, shifts and bit fields.
#include "interp/machine/machine.h"
#include "interp/ptx/instructions/handlers.h"

static unsigned width_of(const cf_statement *s) { return s->form->types[0]->bits; }
static bool is_signed(const cf_statement *s) { return cf_is_signed(s->form->types[0]->dtype); }
static uint64_t low_bits(uint64_t count) { return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX; }

static uint64_t and_of(const cf_statement *s, const uint64_t *in) { return in[0] & in[1]; }
static uint64_t or_of(const cf_statement *s, const uint64_t *in) { return in[0] | in[1]; }
static uint64_t xor_of(const cf_statement *s, const uint64_t *in) { return in[0] ^ in[1]; }
static uint64_t not_of(const cf_statement *s, const uint64_t *in) { return ~in[0]; }
static uint64_t is_zero(const cf_statement *s, const uint64_t *in) { return !in[0]; }

// Bit 4a + 2b + c of the last operand is the result for the bits a, b and c.
static uint64_t look_up(const cf_statement *s, const uint64_t *in) {
    uint64_t result = 0;
    for (unsigned row = 0; row < 8; row++)
        if (in[3] >> row & 1)
            result |= (row & 4 ? in[0] : ~in[0]) & (row & 2 ? in[1] : ~in[1]) & (row & 1 ? in[2] : ~in[2]);
    return result;
}

static uint64_t shift_left(const cf_statement *s, const uint64_t *in) { return in[1] < 64 ? in[0] << in[1] : 0; }
static uint64_t shift_right(const cf_statement *s, const uint64_t *in) {
    if (is_signed(s)) return (uint64_t)((int64_t)in[0] >> CF_MIN(in[1], 63U));
    return in[1] < 64 ? in[0] >> in[1] : 0;
}

static uint64_t up_to_32(const cf_statement *s, uint64_t count) {
    return cf_has(s->form, CF_M_CLAMP) ? CF_MIN(count, 32U) : count % 32;
}
static uint64_t funnel_shift(const cf_statement *s, const uint64_t *in) {
    const uint64_t both = in[1] << 32 | in[0], count = up_to_32(s, in[2]);
    return cf_has(s->form, CF_M_LEFT) ? both << count >> 32 : both >> count;
}
static uint64_t make_mask(const cf_statement *s, const uint64_t *in) {
    return low_bits(up_to_32(s, in[1])) << up_to_32(s, in[0]);
}
static uint64_t extend_field(const cf_statement *s, const uint64_t *in) {
    const unsigned bits = (unsigned)up_to_32(s, in[1]);
    return bits ? cf_extend(in[0], bits, is_signed(s)) : 0;
}

static uint64_t count_ones(const cf_statement *s, const uint64_t *in) { return (uint64_t)__builtin_popcountll(in[0]); }
static uint64_t length_of(uint64_t bits) { return bits ? 64 - (uint64_t)__builtin_clzll(bits) : 0; }
static uint64_t leading_zeros(const cf_statement *s, const uint64_t *in) { return width_of(s) - length_of(in[0]); }

static uint64_t find_highest(const cf_statement *s, const uint64_t *in) {
    const uint64_t length = length_of(is_signed(s) && (int64_t)in[0] < 0 ? ~in[0] : in[0]);
    return length && cf_has(s->form, CF_M_SHIFTAMT) ? width_of(s) - length : length - 1;
}

// The place of the n-th set bit from a base, upward or downward.
static uint64_t find_nth(const cf_statement *s, const uint64_t *in) {
    const int64_t n = (int32_t)in[2], step = n < 0 ? -1 : 1;
    int64_t left = n * step;
    if (!n) return in[1] < 32 && in[0] >> in[1] & 1 ? in[1] : UINT64_MAX;
    for (int64_t place = (int64_t)in[1]; place >= 0 && place < 32; place += step)
        if (in[0] >> place & 1 && !--left) return (uint64_t)place;
    return UINT64_MAX;
}

static uint64_t reverse(const cf_statement *s, const uint64_t *in) {
    uint64_t result = 0;
    for (unsigned i = 0; i < width_of(s); i++) result = result << 1 | (in[0] >> i & 1);
    return result;
}

// The manual cuts a field's place and length to 8 bits. On GPUs, ptx_tests found that only of the 32-bit forms.
static uint64_t field_number(const cf_statement *s, uint64_t given) { return width_of(s) == 32 ? given & 0xff : given; }

static uint64_t extract(const cf_statement *s, const uint64_t *in) {
    const uint64_t length = field_number(s, in[2]);
    const uint64_t shifted = shift_right(s, (uint64_t[]){in[0], field_number(s, in[1])});
    return length ? cf_extend(shifted, (unsigned)CF_MIN(length, 64U), is_signed(s)) : 0;
}

static uint64_t insert(const cf_statement *s, const uint64_t *in) {
    const uint64_t place = field_number(s, in[2]);
    if (place >= 64) return in[1];
    const uint64_t mask = low_bits(field_number(s, in[3])) << place;
    return (in[1] & ~mask) | (in[0] << place & mask);
}

// A selector has a digit for each byte of the result: 0 to 7 picks a byte, and adding 8 spreads its sign.
static uint64_t permute(const cf_statement *s, const uint64_t *in) {
    static const uint16_t by_mode[][4] = {{0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
                                          {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
                                          {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
    uint64_t selector = in[2], result = 0;
    if (s->form->pattern) selector = by_mode[s->form->pattern - CF_M_F4E][in[2] % 4];
    for (unsigned i = 0; i < 4; i++, selector >>= 4) {
        const uint64_t byte = (in[1] << 32 | in[0]) >> 8 * (selector & 7) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

// clang-format off
const cf_binding cf_bit_bindings[] = {
    {CF_OP_AND, and_of},
    {CF_OP_OR, or_of},
    {CF_OP_XOR, xor_of},
    {CF_OP_NOT, not_of},
    {CF_OP_CNOT, is_zero},
    {CF_OP_LOP3, look_up},
    {CF_OP_SHL, shift_left},
    {CF_OP_SHR, shift_right},
    {CF_OP_SHF, funnel_shift},
    {CF_OP_BMSK, make_mask},
    {CF_OP_SZEXT, extend_field},
    {CF_OP_POPC, count_ones},
    {CF_OP_CLZ, leading_zeros},
    {CF_OP_BFIND, find_highest},
    {CF_OP_FNS, find_nth},
    {CF_OP_BREV, reverse},
    {CF_OP_BFE, extract},
    {CF_OP_BFI, insert},
    {CF_OP_PRMT, permute},
    {0},
};
// clang-format on
