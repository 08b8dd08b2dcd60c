// How messages and rules to ignore name the symbols of C++.
#include "interp/ptx/readable.h"
#include "ops/launch/ignoring.h"
#include "tests/support/support.h"

// Beside each is its declaration.
static const struct {
    const char *symbol, *readable;
} names[] = {
    {"add_up", "add_up"},
    {"f", "f"},
    {"_Zero", "_Zero"},
    {"_Z4fillPii", "fill"},                                  // void fill(int *, int)
    {"_ZN3ops6add_upIfLi4EEEvPT_", "ops::add_up<float, 4>"}, // template <class T, int N> void add_up(T *)
    {"_ZN12_GLOBAL__N_14fillEPi", "fill"},                   // In a namespace without a name.
    {"_ZN3ops4fillB2v1Ei", "ops::fill"},                     // With the ABI tag v1, as Numba gives.
    {"_Z3runIPFviEEvT_", "run<void (*)(int)>"},              // template <class F> void run(F)
    {"_ZN3ops5tableE", "ops::table"},                        // A variable,
    {"_ZZN3ops6add_upIfLi4EEEvPT_E5parts", "parts"},         // one inside add_up,
    {"_ZZZ4mainENKUliE_clEiE5parts", "parts"},               // and one inside a lambda.
};

START_TEST(a_symbol_is_named_as_in_its_source) {
    const cf_text name = cf_readable_name(names[_i].symbol);
    ck_assert_str_eq(name.text, names[_i].readable);
}
END_TEST

START_TEST(a_long_name_is_cut) {
    const cf_text name = cf_readable_name(test_format("_Z3runI300x%0299dEvv", 0));
    ck_assert_str_eq(name.text, test_format("run<x%095d...", 0));
    const cf_text longer = cf_readable_name(test_format("_ZN3ops3runI2000x%01999dEEvv", 0));
    ck_assert_str_eq(longer.text, "ops::run");
}
END_TEST

static const struct {
    const char *rule;
    bool applies;
} rules[] = {
    {"race:add_up", true},
    {"race:ops::add_up", true},
    {"race:ops::add_up<float, 4>", true},
    {"race:ops::*", true},
    {"race:_ZN3ops*", true},
    {"race:add", false},
    {"race:ops::add_up<int, 4>", false},
    {"race:other::add_up", false},
};

START_TEST(a_rule_takes_the_name_that_messages_show) {
    uint32_t kinds = 0;
    ck_assert(cf_ignore_rule(rules[_i].rule, "_ZN3ops6add_upIfLi4EEEvPT_", &kinds, &(cf_error){0}));
    ck_assert_uint_eq(kinds, (uint32_t)rules[_i].applies << CF_PTX_RACE);
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, a_symbol_is_named_as_in_its_source, names);
    tcase_add_test(tests, a_long_name_is_cut);
    ADD_TABLE_TEST(tests, a_rule_takes_the_name_that_messages_show, rules);
    return true;
}
