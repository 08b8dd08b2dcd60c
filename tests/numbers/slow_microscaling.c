// Every f32 into fp4, fp6 and e8m0, against MPFR. test_numbers has every value of the narrower sources.
#include "interp/numbers/conversion.h"
#include "tests/support/oracle.h"
#include "tests/support/support.h"

static const cf_dtype formats[] = {CF_E2M1, CF_E2M3, CF_E3M2, CF_E8M0};
// Those of convert's default, and of PTX's two conversions to ue8m0.
static const cf_rounding roundings[] = {
    {CF_NEAREST_EVEN}, {CF_TOWARD_ZERO, .saturate = true}, {CF_UP, .saturate = true}};

static void assert_rounded(const cf_conversion *conversion, uint64_t bits, uint64_t got) {
    MPFR_DECL_INIT(exact, 64);
    oracle_decode(exact, CF_F32, bits);
    if (!oracle_accepts(exact, conversion->to, conversion->rounding, got))
        ck_abort_msg("%" PRIx64 " to %s gives %" PRIx64, bits, cf_dtype_name(conversion->to), got);
}

// Rounding is monotonic within a binade. So where a run of inputs has one result, MPFR need judge only its two ends.
START_TEST(every_f32_is_rounded_as_mpfr_does) {
    enum { FRACTION = (1 << 23) - 1 };
    const size_t row = (size_t)_i;
    const cf_conversion conversion = {CF_F32, formats[CF_MIN(row, CF_COUNT(formats) - 1)],
                                      roundings[row - CF_MIN(row, CF_COUNT(formats) - 1)]};
    uint64_t previous = 0;
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits++) {
        const uint64_t got = cf_convert_one(&conversion, bits), fraction = bits & FRACTION;
        if (got != previous && fraction) assert_rounded(&conversion, bits - 1, previous);
        if (got != previous || fraction <= 1 || fraction == FRACTION) assert_rounded(&conversion, bits, got);
        previous = got;
    }
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_f32_is_rounded_as_mpfr_does, 0, CF_COUNT(formats) + CF_COUNT(roundings) - 1);
    return true;
}
