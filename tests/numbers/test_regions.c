// The expression language: its meaning, its errors, and runs against single elements.
#include "interp/numbers/number_text.h"
#include "tests/support/hard_values.h"

static bool parse(cf_expression *out, const char *text, cf_dtype dtype, cf_dtype result, cf_error *error) {
    static const char *const variables[] = {"a", "b", NULL};
    return cf_expression_parse(out, NULL, &(cf_node){.where = {"x", 1, 1}, .text = text},
                               &(cf_region_type){"region", variables, dtype, result}, test_arena(), error);
}

static const struct {
    cf_dtype dtype;
    const char *text, *value;
} meanings[] = {
    {CF_I32, "1 + 2 * 3 - 4 - 5", "-2"},
    {CF_I32, "1 << 2 + 1 | 6 & 3 ^ 1", "11"},
    {CF_I32, "-7 / 2 * 10 + -7 % 2", "-31"},
    {CF_I32, "false ? 1 : true ? 2 : 3", "2"},
    {CF_I32, "1 < 2 == 3 < 4 && !false ? 5 -3 : 0", "2"},
    {CF_I8, "127 + 1", "-128"},
    {CF_I8, "-128 / -1", "-128"},
    {CF_I8, "abs(-5) + (-8 >> 1) + ~0", "0"},
    {CF_U64, "max(18446744073709551615, 1) / 2", "9223372036854775807"},
    {CF_I32, "true || 1 / 0 == 1 ? 4 : 1 % 0", "4"},
    {CF_F16, "2048 + 1 + 1", "2048"},
    {CF_F16, "2048 + (1 + 1)", "2050"},
    {CF_BF16, "1 / 3", "0.333984"},
    {CF_F32, "min(0, -0)", "-0"},
    {CF_F32, "max(-0, 0)", "0"},
    {CF_F32, "max(nan, -inf)", "-inf"},
    {CF_F32, "-1 / 0", "-inf"},
    {CF_F32, "nan != nan && isnan(inf - inf) ? exp2(-1e+0) : 0", "0.5"},
    {CF_F16, "tanh(0x1p-1)", "0.462158"},
};

START_TEST(expressions_mean_what_c_means) {
    cf_expression expression;
    cf_error error;
    uint64_t bits;
    ck_assert_msg(parse(&expression, meanings[_i].text, meanings[_i].dtype, meanings[_i].dtype, &error), "%s",
                  error.message);
    ck_assert_ptr_null(cf_expression_evaluate(&expression, NULL, &bits));
    const cf_text text = cf_number_text(meanings[_i].dtype, bits);
    ck_assert_str_eq(text.text, meanings[_i].value);
}
END_TEST

static const struct {
    const char *text, *message;
    unsigned column;
} errors[] = {
    {"a + c", "unknown name 'c'", 5},
    {"a +", "expected a value", 4},
    {"(a", "expected ')'", 3},
    {"a b", "expected an operator", 3},
    {"a % b", "'%' does not take f16", 3},
    {"a + (a < b)", "cannot combine f16 with bool", 3},
    {"a ? a : b", "truth value", 3},
    {"a < b ? a : true", "two sides", 7},
    {"min(a)", "expected ','", 6},
    {"a * 1x", "not a number", 5},
    {"a < b", "must give f16", 1},
    {"((((((((((((((((((((((((((((((((((((((((((((((((((a", "nested deeper", 49},
};

START_TEST(errors_point_at_their_cause) {
    cf_error error;
    ck_assert(!parse(&(cf_expression){0}, errors[_i].text, CF_F16, CF_F16, &error));
    assert_contains(error.message, errors[_i].message);
    ck_assert_uint_eq(error.where.column, errors[_i].column);
}
END_TEST

static const char *random_truth(stream *random, cf_dtype dtype, int depth);

static const char *random_number(stream *random, cf_dtype dtype, int depth) {
    static const char *const leaves[] = {"a", "b", "a", "b", "0", "3"};
    static const char *const infix[] = {"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"};
    static const char *const unary[] = {"~", "-", "abs", "tanh", "exp2"};
    const bool floats = cf_is_float(dtype);
    if (!depth) return leaves[next_below(random, CF_COUNT(leaves))];
    const char *x = random_number(random, dtype, depth - 1),
               *y = random_number(random, dtype, (int)next_below(random, (size_t)depth));
    switch (next_below(random, 6)) {
    case 0: return test_format("%s(%s)", unary[floats + next_below(random, floats ? 4 : 3)], x);
    case 1: return test_format("%s(%s, %s)", next_word(random) & 1 ? "min" : "max", x, y);
    case 2: return test_format("(%s ? %s : %s)", random_truth(random, dtype, depth), x, y);
    default: return test_format("(%s %s %s)", x, infix[next_below(random, floats ? 4 : CF_COUNT(infix))], y);
    }
}

static const char *random_truth(stream *random, cf_dtype dtype, int depth) {
    static const char *const comparisons[] = {"<", "<=", ">", ">=", "==", "!="}, *const logic[] = {"&&", "||",
                                                                                                   "==", "!=", "^"};
    const char *x = random_number(random, dtype, depth - 1), *y = random_number(random, dtype, 0);
    const size_t choice = next_below(random, 9);
    if (choice < 6) return test_format("(%s %s %s)", x, comparisons[choice], y);
    return test_format("(!isnan(%s) %s %s)", x, logic[next_below(random, CF_COUNT(logic))],
                       random_truth(random, dtype, depth));
}

START_TEST(runs_equal_the_definition) {
    enum { ROOM = 320 };
    const cf_dtype dtype = (cf_dtype)_i;
    stream random = {(uint64_t)_i};
    for (int round = 0; round < 400; round++) {
        const bool truth = round % 3 == 0;
        const char *text =
            round % 30 == 1 ? "a + b" : (truth ? random_truth : random_number)(&random, dtype, 1 + round % 4);
        cf_expression expression;
        cf_error error;
        ck_assert_msg(parse(&expression, text, dtype, truth ? CF_BOOL : dtype, &error), "%s: %s", text, error.message);
        uint64_t in[2][ROOM], want[ROOM] = {0};
        const family kind = (family)next_below(&random, FAMILY_COUNT);
        for (size_t i = 0; i < 2 * ROOM; i++)
            cf_store(cf_size(dtype), in[i % 2], i / 2, hard_value(&random, dtype, kind, true));
        const cf_run_argument arguments[] = {{in[0]}, {in[1], round % 5 == 0}};
        const size_t count = next_below(&random, ROOM),
                     done = cf_expression_run(CF_ISA_SCALAR, &expression, arguments, count, want);
        for (cf_isa isa = CF_ISA_SCALAR + 1; isa <= cf_isa_best(); isa++) {
            uint64_t got[ROOM] = {0};
            ck_assert_msg(cf_expression_run(isa, &expression, arguments, count, got) == done &&
                              !memcmp(want, got, sizeof got),
                          "%s, %s: %s", cf_isa_name(isa), cf_dtype_name(dtype), text);
        }
    }
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, expressions_mean_what_c_means, meanings);
    ADD_TABLE_TEST(tests, errors_point_at_their_cause, errors);
    tcase_add_loop_test(tests, runs_equal_the_definition, CF_F64, CF_BOOL);
    return true;
}
