// Conversions, decimal text and exact sums against MPFR.
#include "interp/numbers/conversion.h"
#include "interp/numbers/number_text.h"
#include "tests/support/oracle.h"
#include "tests/support/support.h"

#include <math.h>

enum { SAMPLES = 1 << 16 };

// Every pattern of a narrow dtype. For a wide one: random patterns, many of them near a tie of some narrower format.
static size_t sample_count(cf_dtype dtype) {
    if (dtype == CF_BOOL) return 2;
    return cf_bit_width(dtype) <= 8 ? cf_all_bits(dtype) + 1 : SAMPLES;
}

static uint64_t sample(cf_dtype dtype, size_t index) {
    if (cf_size(dtype) <= 2) return index;
    stream random = {index};
    uint64_t bits = next_word(&random);
    if (cf_is_float(dtype) && index % 4)
        bits = cf_from_double(dtype, ldexp((double)(int64_t)bits, (int)next_below(&random, index % 4 == 1 ? 300 : 50) -
                                                                      (index % 4 == 1 ? 220 : 92)));
    const size_t cleared = next_below(&random, 8 * cf_size(dtype) - 6);
    return ((bits >> cleared << cleared) + next_below(&random, 3) - 1) & cf_all_bits(dtype);
}

START_TEST(conversions_to_floats_equal_mpfr) {
    const cf_dtype from = (cf_dtype)_i;
    MPFR_DECL_INIT(exact, 64);
    for (size_t i = 0; i < sample_count(from); i++) {
        const uint64_t bits = sample(from, i);
        oracle_decode(exact, from, bits);
        for (cf_dtype to = CF_F64; to < CF_DTYPE_COUNT; to++) {
            // All five modes, then saturation and flushing in modes that take turns.
            for (size_t variant = 0; cf_is_float(to) && variant < 6U + cf_has_zero(to); variant++) {
                const cf_rounding rounding = {.mode = (cf_rounding_mode)(variant < 5 ? variant : i % 5),
                                              .saturate = variant == 5,
                                              .flush = variant == 6 ? CF_FLUSH_AFTER_ROUNDING : CF_KEEP_SUBNORMALS};
                const uint64_t got = cf_convert_one(&(cf_conversion){from, to, rounding}, bits);
                if (!oracle_accepts(exact, to, rounding, got))
                    ck_abort_msg("%s %" PRIx64 " to %s, variant %zu: %" PRIx64, cf_dtype_name(from), bits,
                                 cf_dtype_name(to), variant, got);
            }
        }
    }
}
END_TEST

START_TEST(conversions_to_integers_equal_mpfr) {
    const cf_dtype from = (cf_dtype)_i;
    MPFR_DECL_INIT(exact, 64);
    for (size_t i = 0; i < sample_count(from); i++) {
        oracle_decode(exact, from, sample(from, i));
        for (cf_dtype to = CF_I8; cf_is_integer(to); to++) {
            for (cf_rounding_mode mode = CF_NEAREST_EVEN; mode <= CF_DOWN; mode++) {
                const int64_t highest = (int64_t)(cf_sign_bit(to) - 1),
                              as_signed = mpfr_get_si(exact, oracle_mode(mode));
                const uint64_t as_unsigned = mpfr_get_ui(exact, oracle_mode(mode));
                const uint64_t want = cf_is_signed(to) ? (uint64_t)CF_MAX(CF_MIN(as_signed, highest), -highest - 1)
                                                       : CF_MIN(as_unsigned, cf_all_bits(to));
                const uint64_t got =
                    cf_convert_one(&(cf_conversion){from, to, {mode, .saturate = true}}, sample(from, i));
                if (got != (want & cf_all_bits(to)))
                    ck_abort_msg("%s %" PRIx64 " to %s, mode %d", cf_dtype_name(from), sample(from, i),
                                 cf_dtype_name(to), mode);
            }
        }
    }
}
END_TEST

START_TEST(vector_conversions_equal_scalar) {
    static uint64_t in[SAMPLES], want[SAMPLES], got[SAMPLES];
    const cf_dtype from = (cf_dtype)_i;
    const size_t count = sample_count(from);
    for (size_t i = 0; i < count; i++) cf_store(cf_size(from), in, i, sample(from, i));
    for (cf_dtype to = CF_F64; to < CF_E2M1_PAIRS; to++) {
        const cf_conversion conversion = {from, to, .nan = cf_is_float(to) ? cf_target_nan(&cf_targets[1], to) : 0};
        memset(want, 0xa5, sizeof want);
        cf_convert_run(CF_ISA_SCALAR, &conversion, in, want, count - 1);
        for (cf_isa isa = CF_ISA_SCALAR + 1; isa <= cf_isa_best(); isa++) {
            memset(got, 0xa5, sizeof got);
            cf_convert_run(isa, &conversion, in, got, count - 1);
            ck_assert_msg(!memcmp(want, got, sizeof got), "%s: %s to %s", cf_isa_name(isa), cf_dtype_name(from),
                          cf_dtype_name(to));
        }
    }
}
END_TEST

// Text a hair to either side of a tie, which rounding through f64 gets wrong.
START_TEST(decimal_text_is_rounded_once) {
    const cf_dtype dtype = (cf_dtype)_i;
    stream random = {7};
    MPFR_DECL_INIT(value, 400);
    MPFR_DECL_INIT(next, 400);
    for (int i = 0; i < 3000; i++) {
        const uint64_t bits = next_below(&random, cf_dtypes[dtype].max_finite);
        oracle_decode(value, dtype, bits);
        oracle_decode(next, dtype, bits + 1);
        mpfr_add(value, value, next, MPFR_RNDN);
        mpfr_mul_d(next, value, (i % 3 - 1) * 0x1p-90, MPFR_RNDN);
        mpfr_add(value, value, next, MPFR_RNDN);
        mpfr_div_si(value, value, i % 2 ? 2 : -2, MPFR_RNDN);
        char text[200];
        mpfr_snprintf(text, sizeof text, i % 5 ? "%.60Re" : "%Ra", value);
        mpfr_set_str(value, text, 0, MPFR_RNDN);
        uint64_t got;
        cf_error error;
        if (!cf_parse_number(dtype, text, &got, CF_NOWHERE, &error) || !oracle_accepts(value, dtype, CF_NEAREST, got))
            ck_abort_msg("%s as %s", text, cf_dtype_name(dtype));
        if (!cf_parse_number(dtype, cf_number_text(dtype, bits).text, &got, CF_NOWHERE, &error) || got != bits)
            ck_abort_msg("%s does not read back", cf_number_text(dtype, bits).text);
    }
}
END_TEST

static const struct {
    const char *text;
    uint64_t bits;
    cf_dtype dtype;
    bool refused;
} spellings[] = {
    {"-0", 0x8000, CF_F16},
    {"-.INF", 0xfc00, CF_F16},
    {".nan", 0x7e00, CF_F16},
    {"-nan", 0x7fc0, CF_BF16},
    {"0x1.8p1", 0x4200, CF_F16},
    {"65520", 0x7c00, CF_F16},
    {"1e999", 0x7f800000, CF_F32},
    {"1e-999", 0, CF_F32},
    {"-0", 0, CF_E4M3FNUZ},
    {"464", 0x7e, CF_E4M3FN},
    {"465", 0, CF_E4M3FN, true},
    {"inf", 0, CF_E4M3FN, true},
    {"-6.9", 0xf, CF_E2M1},
    {"7", 0, CF_E2M1, true},
    {"nan", 0, CF_E2M3, true},
    {"0.0625", 1, CF_E3M2},
    {"1", 0x7f, CF_E8M0},
    {"nan", 0xff, CF_E8M0},
    {"0", 0, CF_E8M0, true},
    {"-2", 0, CF_E8M0, true},
    {"9007199254740993", 0x20000000000001, CF_I64},
    {"-9223372036854775808", 0x8000000000000000, CF_I64},
    {"18446744073709551615", UINT64_MAX, CF_U64},
    {"18446744073709551616", 0, CF_U64, true},
    {"-1", 0, CF_U8, true},
    {"010", 10, CF_I8},
    {"1e2", 100, CF_I8},
    {"2.0", 2, CF_I8},
    {"2.5", 0, CF_I8, true},
    {"128", 0, CF_I8, true},
    {"nan", 0, CF_I32, true},
    {"", 0, CF_F32, true},
    {"1,5", 0, CF_F32, true},
    {"True", 1, CF_BOOL},
    {"2", 0, CF_BOOL, true},
};

START_TEST(numbers_are_read_as_written) {
    uint64_t bits;
    cf_error error;
    ck_assert_int_eq(cf_parse_number(spellings[_i].dtype, spellings[_i].text, &bits, CF_NOWHERE, &error),
                     !spellings[_i].refused);
    if (!spellings[_i].refused) ck_assert_uint_eq(bits, spellings[_i].bits);
}
END_TEST

START_TEST(exact_sums_equal_mpfr) {
    stream random = {11};
    MPFR_DECL_INIT(exact, 800);
    for (int i = 0; i < 50000; i++) {
        double terms[5];
        for (size_t j = 0; j < CF_COUNT(terms); j++) {
            const int spread = i % 2 ? 280 : 40;
            terms[j] = ldexp((int16_t)next_word(&random), (int)next_below(&random, (size_t)spread) - spread * 2 / 3);
            if (j && next_below(&random, 4) == 0) terms[j] = -terms[next_below(&random, j)];
        }
        mpfr_set_d(exact, terms[0], MPFR_RNDN);
        for (size_t j = 1; j < CF_COUNT(terms); j++) mpfr_add_d(exact, exact, terms[j], MPFR_RNDN);
        if (!oracle_accepts(exact, CF_F32, CF_NEAREST,
                            cf_round(CF_F32, cf_real_sum(terms, CF_COUNT(terms)), CF_NEAREST)))
            ck_abort_msg("sum %d", i);
    }
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_loop_test(tests, conversions_to_floats_equal_mpfr, CF_F64, CF_E2M1_PAIRS);
    tcase_add_loop_test(tests, conversions_to_integers_equal_mpfr, CF_F64, CF_E2M1_PAIRS);
    tcase_add_loop_test(tests, vector_conversions_equal_scalar, CF_F64, CF_E2M1_PAIRS);
    tcase_add_loop_test(tests, decimal_text_is_rounded_once, CF_F64, CF_I8);
    ADD_TABLE_TEST(tests, numbers_are_read_as_written, spellings);
    tcase_add_test(tests, exact_sums_equal_mpfr);
    return true;
}
