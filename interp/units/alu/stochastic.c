// cvt.rs, as the ptxv project measured it on a GB300.
#include "interp/units/alu/instruction.h"

#include <math.h>

static uint32_t reversed_16(uint32_t bits) {
    uint32_t reversed = 0;
    for (unsigned i = 0; i < 16; i++) reversed |= (bits >> i & 1) << (15 - i);
    return reversed;
}

// An element's random fraction, from 0 to below 1. Of four elements, two neighbours share 16 bits, which the upper one
// reads backwards.
static double random_fraction(const cf_word_type *type, unsigned lane, uint32_t random) {
    if (type->dtype == CF_F16) return (random >> 16 * lane & 0x1fff) * 0x1p-13;
    if (type->dtype == CF_BF16) return (random >> 16 * lane & 0xffff) * 0x1p-16;
    const unsigned pair = lane / 2;
    uint32_t shared = random >> 16 * pair & 0xffff;
    if (type->dtype == CF_E2M1) shared = (random >> (16 + 8 * pair) & 0xff) << 8 | (random >> 8 * pair & 0xff);
    return (lane % 2 ? reversed_16(shared) : shared) * 0x1p-16;
}

// Adds that fraction of a step to the magnitude, and cuts toward zero.
static uint64_t round_element(const cf_form *instruction, float x, double fraction) {
    const cf_dtype dtype = instruction->to->dtype;
    const cf_dtype_info *info = &cf_dtypes[dtype];
    if (isnan(x)) return cf_ptx_nan(dtype);
    if (signbit(x) && cf_has(instruction, CF_M_RELU)) return 0;
    const int binade = isnormal(x) ? CF_MAX(ilogbf(x), info->min_exponent) : info->min_exponent;
    const double step = cf_pow2(binade - info->fraction_bits);
    const double magnitude = floor(fabsf(x) / step + fraction) * step;
    const cf_rounding rounding = {.saturate = cf_has(instruction, CF_M_SATFINITE)};
    return cf_round(dtype, cf_real_from_double(copysign(magnitude, x)), rounding);
}

uint64_t cf_convert_stochastically(const cf_form *instruction, const uint64_t *sources) {
    const cf_word_type *to = instruction->to;
    const uint32_t random = (uint32_t)sources[to->lanes];
    uint64_t result = 0;
    for (unsigned lane = 0; lane < to->lanes; lane++) {
        const float x = cf_f32_from_bits((uint32_t)sources[to->lanes - 1 - lane]);
        result |= round_element(instruction, x, random_fraction(to, lane, random)) << cf_element_bits(to) * lane;
    }
    return result;
}
