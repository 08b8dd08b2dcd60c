// Dot products whose answers each turn on one property of a matrix unit.
#include "conformance/probe/probe.h"

#include <math.h>

typedef struct {
    const cf_dtype_info *input;
    double *a, *b;
} dot;

// Sets product k to about `value`, by normal factors where they can give it.
static void set_product(const dot *terms, size_t k, double value) {
    const int half = ilogb(value) / 2, lowest = terms->input->min_exponent - terms->input->fraction_bits;
    terms->b[k] = ldexp(1, CF_MAX(half, lowest));
    terms->a[k] = value / terms->b[k];
}

// A large product cancels c. A small one is lost if it lies in that block, and beyond its alignment bits.
static void cancel(const dot *terms, size_t k, int below, double *c) {
    *c = -0x1p14;
    set_product(terms, 0, 0x1p14);
    set_product(terms, k, ldexp(1, 14 - below));
}

// The same among the products alone, for a unit that adds c last.
static void cancel_products(const dot *terms, size_t k, int below) {
    set_product(terms, 0, 0x1p14);
    set_product(terms, 1, -0x1p14);
    set_product(terms, k, ldexp(1, 14 - below));
}

// The sum carries into the next binade, so that bits which alignment kept are rounded off.
static void round_off(const dot *terms, size_t number, double *c) {
    const double sign = number & 1 ? -1 : 1;
    *c = sign * 0x1.8p13;
    set_product(terms, 0, sign * 0x1.8p13);
    set_product(terms, 1, ldexp(number & 2 ? 1.5 : 1, 7 - (int)(number / 4)));
}

// A tiny term decides the rounding of a tiny sum, unless the floor cuts it off.
static void test_floor(const dot *terms, cf_dtype accumulator, int below, int shift) {
    const int top = (accumulator == CF_F16 ? -25 : -142) - shift;
    set_product(terms, 0, ldexp(1, top));
    set_product(terms, 1, ldexp(accumulator == CF_F16 ? 1 : -1, top - below));
}

static void test_subnormals(const dot *terms, cf_dtype accumulator, size_t number, double *c) {
    const double subnormal = ldexp(1, terms->input->min_exponent - 1),
                 tiny = ldexp(1, cf_dtypes[accumulator].min_exponent - 2);
    if (number < 2) {
        (number ? terms->b : terms->a)[0] = subnormal;
        (number ? terms->a : terms->b)[0] = 256;
    } else if (number == 2) {
        *c = tiny;
    } else {
        set_product(terms, 0, tiny);
    }
}

static void set_scales(cf_dot_scales *scales, size_t block, int exponent) {
    for (size_t k = block * CF_PROBED_BLOCK; k < (block + 1) * CF_PROBED_BLOCK; k += CF_SCALE_GROUP) {
        scales->of[0][k / CF_SCALE_GROUP] = ldexp(1, exponent / 2);
        scales->of[1][k / CF_SCALE_GROUP] = ldexp(1, exponent - exponent / 2);
    }
}

// fp4 has so little range that the scales must place its terms. A small term of the other sign takes a step off a large
// one, unless it is cut off. Half of these lie so low that a floor cuts instead.
static void craft_fp4(const dot *terms, size_t number, cf_dot_scales *scales, bool *out_extreme) {
    enum { DISTANCES = CF_CRAFTED_DOTS / 4 };
    *out_extreme = number / DISTANCES % 2;
    const int top = *out_extreme ? -145 : 0;
    const double sign = number < CF_CRAFTED_DOTS / 2 ? 1 : -1;
    terms->b[0] = terms->b[CF_PROBED_BLOCK] = 1;
    terms->a[0] = sign;
    terms->a[CF_PROBED_BLOCK] = -sign;
    set_scales(scales, 0, top);
    set_scales(scales, 1, top - 1 - (int)(number % DISTANCES));
}

void cf_craft_dot(const cf_probed_form *form, size_t number, double *out_a, double *out_b, double *out_c,
                  cf_dot_scales *out_scales, bool *out_extreme) {
    enum { ALIGNMENTS = 36, PLACES = 40, ROUNDINGS = 84, LATE_ADDENDS = 64, FLOORS = 28, SUBNORMALS = 4 };
    _Static_assert(ALIGNMENTS + PLACES + ROUNDINGS + LATE_ADDENDS + FLOORS + SUBNORMALS == CF_CRAFTED_DOTS, "");
    enum { USUAL = ALIGNMENTS + PLACES + ROUNDINGS + LATE_ADDENDS };
    const dot terms = {&cf_dtypes[form->input], out_a, out_b};
    memset(out_a, 0, CF_PROBE_SIZE * sizeof *out_a);
    memset(out_b, 0, CF_PROBE_SIZE * sizeof *out_b);
    *out_c = 0;
    const bool tests_floor = number >= USUAL && number < USUAL + FLOORS;
    const int shift = form->scale && tests_floor ? -150 : 0; // What the factors cannot reach, the scales can.
    for (size_t block = 0; block < CF_PROBE_SIZE / CF_PROBED_BLOCK; block++) set_scales(out_scales, block, shift);
    if (form->covers & CF_IN_FP4) {
        craft_fp4(&terms, number, out_scales, out_extreme);
        return;
    }
    if (number < ALIGNMENTS)
        cancel(&terms, 1, 6 + (int)number, out_c);
    else if (number < ALIGNMENTS + PLACES)
        cancel(&terms, 1 + number - ALIGNMENTS, cf_is_fp8(form->input) || form->accumulator == CF_F16 ? 28 : 42, out_c);
    else if (number < USUAL - LATE_ADDENDS)
        round_off(&terms, number - ALIGNMENTS - PLACES, out_c);
    else if (number < USUAL)
        cancel_products(&terms, number % 2 ? 2 : 4, 8 + (int)(USUAL - 1 - number) / 2);
    else if (tests_floor)
        test_floor(&terms, form->accumulator, 1 + (int)(number - USUAL), shift);
    else
        test_subnormals(&terms, form->accumulator, number - USUAL - FLOORS, out_c);
    *out_extreme = number >= USUAL;
    for (size_t k = 0; k < CF_PROBE_SIZE; k++) {
        const double smaller = fmin(fabs(out_a[k]), fabs(out_b[k]));
        *out_extreme |= smaller > 0 && (ilogb(smaller) < terms.input->min_exponent ||
                                        ilogb(out_a[k] * out_b[k]) < cf_dtypes[form->accumulator].min_exponent);
    }
}
