// NVIDIA's special functions against GPUs' results, and against MPFR within the PTX ISA's error bounds.
#include "interp/numbers/mufu.h"
#include "tests/support/oracle.h"
#include "tests/support/support.h"

#include <math.h>

enum { NO = 0x7fffffff };

static const struct {
    float (*model)(float);
    int (*exact)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
} functions[] = {{cf_nvidia_lg2, mpfr_log2}, {cf_nvidia_rsqrt, mpfr_rec_sqrt}, {cf_nvidia_sin, mpfr_sin},
                 {cf_nvidia_cos, mpfr_cos},  {cf_nvidia_sqrt, mpfr_sqrt},      {cf_nvidia_tanh, mpfr_tanh}};
enum { LG2, RSQRT, SIN, COS, SQRT, TANH };

// An input, then the first four functions' results, as the SFU-Sim project recorded them.
static const uint32_t recorded[][5] = {
    {0x00000000, 0xff800000, 0x7f800000, 0x00000000, 0x3f800000},
    {0x80000000, 0xff800000, 0xff800000, 0x80000000, 0x3f800000},
    {0x00000001, 0xff800000, 0x7f800000, 0x00000000, 0x3f800000},
    {0x80000001, 0xff800000, 0xff800000, 0x80000000, 0x3f800000},
    {0x007fffff, 0xff800000, 0x7f800000, 0x00000000, 0x3f800000},
    {0x807fffff, 0xff800000, 0xff800000, 0x80000000, 0x3f800000},
    {0x00800000, 0xc2fbffff, 0x5f000000, 0x00000000, 0x3f800000},
    {0x80800000, NO, NO, 0x80000000, 0x3f800000},
    {0x3f800000, 0x00000000, 0x3f800000, 0x3f576aa3, 0x3f0a5141},
    {0xbf800000, NO, NO, 0xbf576aa3, 0x3f0a5141},
    {0x3f7fffff, 0xb24b4000, 0x3f800000, 0x3f576aa3, 0x3f0a5141},
    {0x3f800001, 0x3495f600, 0x3f7ffffe, 0x3f576aa4, 0x3f0a513e},
    {0x40000000, 0x3f800000, 0x3f3504f2, 0x3f68c7b6, 0xbed51130},
    {0xc0000000, NO, NO, 0xbf68c7b6, 0xbed51130},
    {0x3f000000, 0xbf7ffffe, 0x3fb504f2, 0x3ef57740, 0x3f60a940},
    {0x40400000, 0x3fcae00d, 0x3f13cd3a, 0x3e1081bf, 0xbf7d7025},
    {0x41800000, 0x40800000, 0x3e800000, 0xbe9367f9, 0xbf75292f},
    {0x42c80000, 0x40d49a78, 0x3dcccccd, 0xbf01a1a1, 0x3f5cc0aa},
    {0xc2c80000, NO, NO, 0x3f01a1a1, 0x3f5cc0aa},
    {0x42fe0000, 0x40dfa34e, 0x3db5bb09, 0x3f78fe08, 0x3e6df3c8},
    {0xc2fc0000, NO, NO, 0xbea8f280, 0x3f71a94d},
    {0x43000000, 0x40e00000, 0x3db504f2, 0x3f389626, 0xbf316160},
    {0xc3000000, NO, NO, 0xbf389626, 0xbf316160},
    {0xc3160000, NO, NO, 0x3f3702b2, 0x3f330185},
    {0x7f7fffff, 0x42ffffff, 0x1f800000, 0x00000000, 0x3f800000},
    {0xff7fffff, NO, NO, 0x80000000, 0x3f800000},
    {0x7f800000, 0x7f800000, 0x00000000, NO, NO},
    {0xff800000, NO, NO, NO, NO},
    {0x7fc00000, NO, NO, NO, NO},
    {0xffc00000, NO, NO, NO, NO},
    {0x7f800001, NO, NO, NO, NO},
    {0xff800001, NO, NO, NO, NO},
    {0x7fffffff, NO, NO, NO, NO},
    {0xffffffff, NO, NO, NO, NO},
    {0x7fa00000, NO, NO, NO, NO},
    {0x3e800000, 0xbfffffff, 0x40000000, 0x3e7d5776, 0x3f780aa4},
    {0x3fc90fdb, 0x3f26c875, 0x3f4c4229, 0x3f800000, 0x00000000},
    {0x40490fdb, 0x3fd3643a, 0x3f106eba, 0x00000000, 0xbf800000},
    {0x47c80000, 0x4185269e, 0x3b4ccccd, 0x3e605c0e, 0xbf79c79e},
    {0xc7c80000, NO, NO, 0xbe605c0e, 0xbf79c79e},
};

START_TEST(equals_an_a100) {
    for (size_t row = 0; row < CF_COUNT(recorded); row++) {
        const uint32_t got = cf_f32_bits(functions[_i].model(cf_f32_from_bits(recorded[row][0])));
        ck_assert_msg(got == recorded[row][_i + 1], "%08x gives %08x", recorded[row][0], got);
    }
}
END_TEST

#define PI 0x1.921fb6p1F

// Errors are absolute unless they are relative, and the bound is 2 to the given power.
static const struct {
    size_t function;
    float low, high;
    bool relative;
    double power;
} bounds[] = {
    {LG2, 0.5F, 2, false, -22},       {LG2, 0x1p-126F, 0.5F, true, -22},         {LG2, 2, 0x1p127F, true, -22},
    {RSQRT, 1, 4, true, -22.9},       {RSQRT, 0x1p-126F, 0x1p127F, true, -22.9}, {SQRT, 0x1p-126F, 0x1p127F, true, -23},
    {TANH, 0x1p-12F, 16, true, -11},  {SIN, 0x1p-30F, 2 * PI, false, -20.5},     {COS, 0x1p-30F, 2 * PI, false, -20.4},
    {SIN, 1, 100 * PI, false, -14.7}, {COS, 1, 100 * PI, false, -14.7},
};

START_TEST(stays_within_the_documented_bound) {
    enum { SAMPLES = 5000 };
    const uint32_t first = cf_f32_bits(bounds[_i].low), span = cf_f32_bits(bounds[_i].high) - first;
    stream random = {.seed = (uint64_t)_i};
    MPFR_DECL_INIT(exact, 53);
    double worst = 0;
    for (size_t i = 0; i < SAMPLES; i++) {
        const float x = cf_f32_from_bits(first + (uint32_t)next_below(&random, span));
        mpfr_set_flt(exact, x, MPFR_RNDN);
        functions[bounds[_i].function].exact(exact, exact, MPFR_RNDN);
        const double right = mpfr_get_d(exact, MPFR_RNDN);
        const double error = fabs(functions[bounds[_i].function].model(x) - right);
        const double scaled = bounds[_i].relative ? error / fabs(right) : error;
        if (!(scaled <= worst)) worst = isnan(scaled) ? INFINITY : scaled;
    }
    ck_assert_msg(log2(worst) <= bounds[_i].power, "the error reaches 2^%.3f", log2(worst));
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_loop_test(tests, equals_an_a100, LG2, COS + 1);
    ADD_TABLE_TEST(tests, stays_within_the_documented_bound, bounds);
    return true;
}
