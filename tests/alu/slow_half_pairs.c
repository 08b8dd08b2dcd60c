// 16-bit add, mul, min and max on all 2^32 pairs: the definition and the best vector path against MPFR.
#include "interp/units/alu/instruction.h"
#include "tests/support/oracle.h"
#include "tests/support/support.h"

enum { PATTERNS = 1 << 16 };

static const struct {
    const char *opcode, *region;
    int (*oracle)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
} operations[] = {{"add", "a + b", mpfr_add},
                  {"mul", "a * b", mpfr_mul},
                  {"min", "min(a, b)", mpfr_min},
                  {"max", "max(a, b)", mpfr_max}};

static mpfr_t values[PATTERNS];
static uint16_t patterns[PATTERNS];

// The operations commute, so one result of MPFR's judges both orders of a pair.
static size_t count_errors(const cf_form *instruction, const cf_expression *region, size_t operation, size_t a) {
    const bool f16 = instruction->to->dtype == CF_F16;
    uint16_t forward[PATTERNS], backward[PATTERNS];
    const cf_run_argument one = {&patterns[a], true}, all = {patterns};
    cf_expression_run(cf_isa_best(), region, (const cf_run_argument[]){one, all}, a + 1, forward);
    cf_expression_run(cf_isa_best(), region, (const cf_run_argument[]){all, one}, a + 1, backward);
    mpfr_t want;
    mpfr_init2(want, f16 ? 11 : 8);
    mpfr_set_emin(f16 ? -23 : -132);
    mpfr_set_emax(f16 ? 16 : 128);
    size_t errors = 0;
    for (size_t b = 0; b <= a; b++) {
        mpfr_subnormalize(want, operations[operation].oracle(want, values[a], values[b], MPFR_RNDN), MPFR_RNDN);
        const uint64_t got = cf_ptx_execute(instruction, (const uint64_t[]){a, b, 0});
        const bool right =
            mpfr_nan_p(want) ? got == 0x7fff : mpfr_equal_p(want, values[got]) && !mpfr_signbit(want) == !(got >> 15);
        errors += !right || got != forward[b] || got != backward[b] ||
                  got != cf_ptx_execute(instruction, (const uint64_t[]){b, a, 0});
    }
    mpfr_clear(want);
    return errors;
}

START_TEST(all_pairs_equal_mpfr) {
    static const char *const variables[] = {"a", "b", NULL};
    const cf_dtype dtype = _i % 2 ? CF_BF16 : CF_F16;
    const size_t operation = (size_t)_i / 2;
    cf_form instruction;
    cf_expression region;
    cf_error error;
    ck_assert(cf_ptx_parse(test_format("%s.%s", operations[operation].opcode, cf_dtype_name(dtype)), &instruction,
                           CF_NOWHERE, &error));
    ck_assert(cf_expression_parse(&region, NULL, &(cf_node){.text = operations[operation].region},
                                  &(cf_region_type){"region", variables, dtype, dtype}, test_arena(), &error));
    region.nan = cf_ptx_nan(dtype);
    for (size_t i = 0; i < PATTERNS; i++) {
        patterns[i] = (uint16_t)i;
        mpfr_init2(values[i], dtype == CF_F16 ? 11 : 8);
        oracle_decode(values[i], dtype, i);
    }
    size_t errors = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : errors)
    for (size_t a = 0; a < PATTERNS; a++) errors += count_errors(&instruction, &region, operation, a);
    ck_assert_uint_eq(errors, 0);
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_loop_test(tests, all_pairs_equal_mpfr, 0, 2 * (int)CF_COUNT(operations));
    return true;
}
