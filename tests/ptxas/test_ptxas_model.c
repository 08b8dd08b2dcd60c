// The model of ptxas, as a launch shows it. test_audit.py holds the same rules to the machine code.
#include "tests/kernels/snippet.h"

// With x = 1 + 2^-12, x * x is 1 + 2^-11 + 2^-24, which is a tie. Less 1 + 2^-11, it leaves 2^-24 only if fused.
enum { X = 0x3f800800, ROUNDED_SQUARE = 0x3f801000, FUSED = 0x33800000, ONE = 0x3f800000, A_NAN = 0x7fc10000 };
#define PRODUCT "mul.f32 %r5, %r1, %r2; "
#define DIFFERENCE "sub.f32 %r0, %r5, %r3; "
#define GUARDED_STORE "@%p3 st.b32 [%mine+4], %r1; "
#define HIDDEN_TRUTH "and.b32 %r6, %r1, 31; setp.lt.u32 %p1, %r6, 32; "
// The loops make two trips. Only this one's count is not a constant.
#define AGAIN "add.u32 %r7, %r7, 1; shr.u32 %r8, %r1, 28; sub.u32 %r8, %r8, 1; setp.lt.u32 %p1, %r7, %r8; @%p1 bra L; "
#define TWICE "add.u32 %r7, %r7, 1; setp.lt.u32 %p1, %r7, 2; @%p1 bra L; "
#define START "mov.b32 %r7, 0; mov.b32 %r5, 0; L: "
#define PAIRS(rounding)                                                                                                \
    "mul" rounding ".f32x2 %d4, %d1, %d2; sub" rounding ".f32x2 %d4, %d4, %d3; cvt.u32.u64 %r0, %d4;"

typedef struct {
    const char *body;
    uint32_t answer;
    const char *target;
} example;

static snippet *run_on(example given, uint32_t a, uint32_t b, uint32_t c) {
    static snippet run;
    run = (snippet){.body = given.body, .target = given.target, .isa = cf_isa_best(), .words = {{a, 0, b, 0, c}}};
    assert_runs(&run);
    return &run;
}

static const example sure[] = {
    {PRODUCT DIFFERENCE, FUSED},
    {PRODUCT "neg.f32 %r6, %r5; add.f32 %r0, %r3, %r6;", FUSED | 1U << 31},
    {PRODUCT DIFFERENCE "st.b32 [%mine+4], %r5;", 0},
    {PRODUCT DIFFERENCE "max.f32 %r9, %r5, %r1;", FUSED}, // The maximum is dead.
    {PRODUCT "mov.b32 %r1, 0; bar.sync 0; " DIFFERENCE, FUSED},
    {PRODUCT "bra L; L: " DIFFERENCE, FUSED},
    {PRODUCT "mul.f32 %r6, %r1, %r2; sub.f32 %r0, %r5, %r6;", FUSED}, // The left product is the one that fuses.
    {PRODUCT "@%p3 bra L; st.b32 [%mine+4], %r1; L: " DIFFERENCE, 0},
    {PRODUCT GUARDED_STORE DIFFERENCE, 0},
    {PRODUCT "mov.pred %p1, 1; @%p1 st.b32 [%mine+4], %r1; " DIFFERENCE, FUSED},
    {PRODUCT "@%p3 add.u32 %r6, %r1, 1; st.b32 [%mine+4], %r6; " DIFFERENCE, FUSED},
    {PRODUCT "sqrt.rn.f32 %r6, %r1; st.b32 [%mine+4], %r6; " DIFFERENCE, 0},
    {PRODUCT "div.s32 %r6, %r1, %r2; st.b32 [%mine+4], %r6; " DIFFERENCE, 0},
    {PRODUCT "div.u32 %r6, %r1, %r2; st.b32 [%mine+4], %r6; " DIFFERENCE, FUSED},
    {"mul.f32 %r5, %r1, 0f3F800800; " GUARDED_STORE DIFFERENCE, FUSED},
    {PRODUCT "mul.f32 %r5, %r5, 0f3F800000; " DIFFERENCE, FUSED},
    {PRODUCT "mov.b64 %d4, {%r5, %r1}; mov.b64 {%r5, %r6}, %d4; " DIFFERENCE, FUSED},
    {START "st.b32 [%mine+4], %r7; " PRODUCT DIFFERENCE AGAIN, FUSED},
    // The counter of the outermost loop passes unchanged through two more.
    {START GUARDED_STORE "M: " GUARDED_STORE
                         "N: st.b32 [%mine+4], %r7; @%p3 bra N; @%p3 bra M; " PRODUCT DIFFERENCE AGAIN,
     FUSED},
    {PAIRS(""), FUSED, "sm_100"},
    {PAIRS(""), FUSED, "sm_120"},
    {"mul.f32x2 %d4, %d1, %d2; mov.b64 {%r5, %r6}, %d4; " DIFFERENCE, FUSED, "sm_120"},
};

START_TEST(a_sure_choice_rests_on_the_model_and_is_not_named) {
    const snippet *run = run_on(sure[_i], X, X, ROUNDED_SQUARE);
    ck_assert_uint_eq(run->words[0][0], sure[_i].answer);
    ck_assert_uint_eq(run->report.doubt_count, 0);
    ck_assert_int_eq(run->report.evidence, CF_MODELLED);
}
END_TEST

static const example without_choice[] = {
    {"mul.rn.f32 %r5, %r1, %r2; " DIFFERENCE, 0},
    {PRODUCT "sub.rn.f32 %r0, %r5, %r3;", 0},
    {PRODUCT "sub.ftz.f32 %r0, %r5, %r3;", 0},
    {PRODUCT "abs.f32 %r5, %r5; " DIFFERENCE, 0},
    {PRODUCT "selp.f32 %r5, %r1, %r5, %p3; " DIFFERENCE, 0},
    {PRODUCT DIFFERENCE, 0, "sm_90, debug"},
};

START_TEST(what_cannot_fuse_is_defined) {
    const snippet *run = run_on(without_choice[_i], X, X, ROUNDED_SQUARE);
    ck_assert_uint_eq(run->words[0][0], 0);
    ck_assert_int_eq(run->report.evidence, CF_DEFINED);
}
END_TEST

START_TEST(fmad_false_fuses_nothing) {
    snippet run = {.body = PRODUCT DIFFERENCE, .no_fmad = true, .words = {{X, 0, X, 0, ROUNDED_SQUARE}}};
    assert_runs(&run);
    ck_assert_uint_eq(run.words[0][0], 0);
    ck_assert_int_eq(run.report.evidence, CF_DEFINED);
}
END_TEST

static const example unsure[] = {
    {HIDDEN_TRUTH PRODUCT "selp.f32 %r5, %r5, %r1, %p1; " DIFFERENCE},
    {HIDDEN_TRUTH PRODUCT "@%p1 st.b32 [%mine+4], %r1; " DIFFERENCE},
    {HIDDEN_TRUTH PRODUCT "@%p1 bra L; st.b32 [%mine+4], %r5; L: " DIFFERENCE},
    {PRODUCT "or.b32 %r5, %r5, 0; " DIFFERENCE},
    {PRODUCT "xor.b32 %r5, %r5, 0x80000000; add.f32 %r0, %r5, %r3;"},
    {".local .b32 slot; " PRODUCT "st.local.b32 [slot], %r5; ld.local.b32 %r5, [slot]; " DIFFERENCE},
    {START DIFFERENCE "st.b32 [%mine+4], %r0; " PRODUCT AGAIN},
    {START PRODUCT TWICE DIFFERENCE},
    {PAIRS(".rn"), .target = "sm_100"},
    {PAIRS(".rn"), .target = "sm_120"},
};

START_TEST(an_unsure_choice_is_named_only_if_it_changes_the_bits) {
    const snippet *run = run_on(unsure[_i], X, X, ROUNDED_SQUARE);
    ck_assert_uint_eq(run->report.doubt_count, 1);
    ck_assert_uint_eq(run->report.doubts->line, 10);
    assert_contains(run->report.doubts->reason.text, "may or may not be fused");
    ck_assert_int_eq(run->report.evidence, CF_ASSUMED);
    run = run_on(unsure[_i], X, ONE, ROUNDED_SQUARE);
    ck_assert_uint_eq(run->report.doubt_count, 0);
    ck_assert_int_eq(run->report.evidence, CF_MODELLED);
}
END_TEST

START_TEST(a_loop_that_is_not_unrolled_keeps_its_trips_apart) {
    const example loop = {START ".pragma \"nounroll\"; " DIFFERENCE "st.b32 [%mine+4], %r0; " PRODUCT AGAIN};
    const snippet *run = run_on(loop, X, X, ROUNDED_SQUARE);
    ck_assert_uint_eq(run->words[0][0], 0);
    ck_assert_uint_eq(run->report.doubt_count, 0);
}
END_TEST

// 1/33 is 0x1.f07c1f07c...p-6, which the unit's reciprocal misses.
enum { THIRTY_THREE = 0x42040000, ITS_RECIPROCAL = 0x3cf83e10 };

START_TEST(a_divisor_is_folded_if_it_is_constant_and_named_if_it_may_be) {
    const example known = {"mov.f32 %r5, 33.0; div.full.f32 %r0, %r1, %r5;"}, given = {"div.full.f32 %r0, %r1, %r2;"};
    const example hidden = {HIDDEN_TRUTH "selp.f32 %r5, 33.0, %r2, %p1; div.full.f32 %r0, %r1, %r5;"};
    ck_assert_uint_eq(run_on(known, ONE, 0, 0)->words[0][0], ITS_RECIPROCAL);
    const snippet *run = run_on(given, ONE, THIRTY_THREE, 0);
    ck_assert_uint_ne(run->words[0][0], ITS_RECIPROCAL);
    ck_assert_uint_eq(run->report.doubt_count, 0);
    assert_contains(run_on(hidden, ONE, 0, 0)->report.doubts->reason.text, "constant");
}
END_TEST

static const example of_a_nan[] = {
    {"mul.f32 %r0, %r1, 1.0;", A_NAN},
    {"neg.f32 %r5, %r1; mov.b32 %r1, 0; neg.f32 %r0, %r5;", A_NAN},
    {"min.f32 %r0, %r1, %r1;", A_NAN},
    {"rcp.approx.ftz.f32 %r5, %r1; rcp.approx.ftz.f32 %r0, %r5;", A_NAN},
    {"min.f32 %r1, %r1, 1.0; max.f32 %r0, %r1, 0.0;", 0},
    {"min.NaN.f32 %r1, %r1, 1.0; max.NaN.f32 %r0, %r1, 0.0;", INT32_MAX},
    {"mul.rn.f32 %r0, %r1, 1.0;", INT32_MAX},
};

START_TEST(a_nan_shows_what_was_simplified) {
    ck_assert_uint_eq(run_on(of_a_nan[_i], A_NAN, 0, 0)->words[0][0], of_a_nan[_i].answer);
}
END_TEST

// Of 2^64 * 2^64. A GB300 gave these for the same shapes, as the ptxv project recorded them.
static const example scales[] = {
    {PRODUCT "mul.f32 %r0, %r5, 0.5;", 0x7f000000},
    {PRODUCT GUARDED_STORE "mul.f32 %r0, 0.5, %r5;", 0x7f000000},
    {PRODUCT "mul.f32 %r5, %r5, 0.5; mul.f32 %r0, %r5, 0.5;", 0x7e800000},
    {PRODUCT "mul.f32 %r0, %r5, 0.0625;", 0x7f800000},
    {PRODUCT "mul.f32 %r0, %r5, -0.5;", 0xff800000},
    {PRODUCT "mul.f32 %r0, %r5, 0.5; st.b32 [%mine+4], %r5;", 0x7f800000},
};

START_TEST(a_power_of_two_joins_the_product_before_it) {
    ck_assert_uint_eq(run_on(scales[_i], 0x5f800000, 0x5f800000, 0)->words[0][0], scales[_i].answer);
}
END_TEST

START_TEST(flushing_arithmetic_is_not_assumed) {
    const snippet *run = run_on((example){"fma.rn.ftz.f32 %r0, %r1, %r2, %r3;"}, X, X, ONE);
    ck_assert_int_eq(run->report.evidence, CF_PUBLISHED);
}
END_TEST

START_TEST(two_different_nans_in_f64_are_named) {
    const example sum = {
        "or.b64 %d1, %d1, 0x7ff8000000000000; or.b64 %d2, %d2, 0x7ff8000000000000; add.f64 %d0, %d1, %d2;"};
    ck_assert_uint_eq(run_on(sum, 1, 1, 0)->report.doubt_count, 0);
    assert_contains(run_on(sum, 1, 2, 0)->report.doubts->reason.text, "two different NaNs");
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, a_sure_choice_rests_on_the_model_and_is_not_named, sure);
    ADD_TABLE_TEST(tests, what_cannot_fuse_is_defined, without_choice);
    tcase_add_test(tests, fmad_false_fuses_nothing);
    ADD_TABLE_TEST(tests, an_unsure_choice_is_named_only_if_it_changes_the_bits, unsure);
    tcase_add_test(tests, a_loop_that_is_not_unrolled_keeps_its_trips_apart);
    tcase_add_test(tests, a_divisor_is_folded_if_it_is_constant_and_named_if_it_may_be);
    ADD_TABLE_TEST(tests, a_nan_shows_what_was_simplified, of_a_nan);
    ADD_TABLE_TEST(tests, a_power_of_two_joins_the_product_before_it, scales);
    tcase_add_test(tests, flushing_arithmetic_is_not_assumed);
    tcase_add_test(tests, two_different_nans_in_f64_are_named);
    return true;
}
