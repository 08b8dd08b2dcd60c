#include "tests/support/oracle.h"

#include <float.h>

static const struct {
    int width, precision, bias;
    enum { IEEE, FINITE, FINITE_UNSIGNED_ZERO, NO_NAN, POWERS } style;
    double largest;
} formats[CF_DTYPE_COUNT] = {
    [CF_F64] = {64, 53, 1023, IEEE, DBL_MAX},
    [CF_F32] = {32, 24, 127, IEEE, FLT_MAX},
    [CF_F16] = {16, 11, 15, IEEE, 65504},
    [CF_BF16] = {16, 8, 127, IEEE, 0x1.fep127},
    [CF_E4M3FN] = {8, 4, 7, FINITE, 448},
    [CF_E5M2] = {8, 3, 15, IEEE, 57344},
    [CF_E4M3FNUZ] = {8, 4, 8, FINITE_UNSIGNED_ZERO, 240},
    [CF_E5M2FNUZ] = {8, 3, 16, FINITE_UNSIGNED_ZERO, 57344},
    [CF_E2M1] = {4, 2, 1, NO_NAN, 6},
    [CF_E2M3] = {6, 4, 1, NO_NAN, 7.5},
    [CF_E3M2] = {6, 3, 3, NO_NAN, 28},
    [CF_E8M0] = {8, 1, 127, POWERS, 0x1p127},
};

void oracle_decode(mpfr_t out, cf_dtype dtype, uint64_t bits) {
    if (!formats[dtype].width) {
        const int unused = 64 - 8 * (int)cf_size(dtype);
        if (cf_is_signed(dtype))
            mpfr_set_si(out, (int64_t)(bits << unused) >> unused, MPFR_RNDN);
        else
            mpfr_set_ui(out, bits, MPFR_RNDN);
        return;
    }
    if (formats[dtype].style == POWERS) {
        mpfr_set_ui_2exp(out, 1, (long)bits - formats[dtype].bias, MPFR_RNDN);
        if (bits == 0xff) mpfr_set_nan(out);
        return;
    }
    const int fraction_bits = formats[dtype].precision - 1, sign_position = formats[dtype].width - 1;
    const uint64_t one = UINT64_C(1) << fraction_bits, top_field = (UINT64_C(1) << (sign_position - fraction_bits)) - 1;
    const uint64_t fraction = bits % one, field = bits / one & top_field;
    const bool nan[] = {[IEEE] = field == top_field && fraction,
                        [FINITE] = (bits & 0x7f) == 0x7f,
                        [FINITE_UNSIGNED_ZERO] = bits == 0x80,
                        [NO_NAN] = false};
    mpfr_set_ui_2exp(out, field ? one + fraction : fraction,
                     (long)(field ? field : 1) - formats[dtype].bias - fraction_bits, MPFR_RNDN);
    if (formats[dtype].style == IEEE && field == top_field) mpfr_set_inf(out, 1);
    if (bits >> sign_position) mpfr_neg(out, out, MPFR_RNDN);
    if (nan[formats[dtype].style]) mpfr_set_nan(out);
}

mpfr_rnd_t oracle_mode(cf_rounding_mode mode) {
    static const mpfr_rnd_t modes[] = {MPFR_RNDN, MPFR_RNDZ, MPFR_RNDU, MPFR_RNDD};
    return modes[mode];
}

static void round_finite(mpfr_t want, const mpfr_t exact, cf_dtype dtype, cf_rounding rounding) {
    const long min_exponent = (formats[dtype].style != POWERS) - formats[dtype].bias;
    const long grid = CF_MAX(mpfr_get_exp(exact) - 1, min_exponent) - (formats[dtype].precision - 1);
    mpfr_t scaled;
    mpfr_init2(scaled, mpfr_get_prec(exact));
    mpfr_mul_2si(scaled, exact, -grid, MPFR_RNDN);
    if (rounding.mode == CF_NEAREST_AWAY)
        mpfr_round(want, scaled);
    else
        mpfr_rint(want, scaled, oracle_mode(rounding.mode));
    mpfr_clear(scaled);
    mpfr_mul_2si(want, want, grid, MPFR_RNDN);
    if (rounding.flush && mpfr_regular_p(want) && mpfr_get_exp(want) - 1 < min_exponent)
        mpfr_set_zero(want, mpfr_sgn(want));
}

bool oracle_accepts(const mpfr_t exact, cf_dtype dtype, cf_rounding rounding, uint64_t bits) {
    MPFR_DECL_INIT(want, 64);
    MPFR_DECL_INIT(got, 64);
    MPFR_DECL_INIT(largest, 64);
    oracle_decode(got, dtype, bits);
    mpfr_set(want, exact, MPFR_RNDN);
    if (mpfr_regular_p(exact)) round_finite(want, exact, dtype, rounding);
    mpfr_set_d(largest, formats[dtype].largest, MPFR_RNDN);
    if (formats[dtype].style == NO_NAN) {
        rounding.saturate = true;
        if (mpfr_nan_p(want)) mpfr_set(want, largest, MPFR_RNDN);
    }
    if (formats[dtype].style == POWERS && !mpfr_nan_p(want)) {
        if (mpfr_cmp_d(want, 0x1p-127) < 0) mpfr_set_d(want, 0x1p-127, MPFR_RNDN);
        if (mpfr_sgn(exact) <= 0 && !rounding.saturate) mpfr_set_nan(want);
    }
    if (!mpfr_nan_p(want) && mpfr_cmpabs(want, largest) > 0) {
        const int sign = mpfr_sgn(want);
        const bool inward = rounding.mode == CF_TOWARD_ZERO || rounding.mode == (sign > 0 ? CF_DOWN : CF_UP);
        if (rounding.saturate || (inward && !mpfr_inf_p(exact)))
            mpfr_mul_si(want, largest, sign, MPFR_RNDN);
        else if (formats[dtype].style == IEEE)
            mpfr_set_inf(want, sign);
        else
            mpfr_set_nan(want);
    }
    if (mpfr_zero_p(want) && formats[dtype].style == FINITE_UNSIGNED_ZERO) mpfr_set_zero(want, 1);
    if (mpfr_nan_p(want)) return mpfr_nan_p(got);
    return mpfr_equal_p(want, got) && !mpfr_signbit(want) == !mpfr_signbit(got);
}
