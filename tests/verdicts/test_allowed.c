// `compare: allowed` accepts every legal execution, and little else.
#include "conformance/verdict/verdict.h"
#include "ops/judging/executions.h"
#include "tests/support/hard_values.h"

#define SCATTER(combiner, count, updates)                                                                              \
    "op: scatter, attrs: {dimension_map: [0], unique_indices: false, combiner: " combiner                              \
    "}, inputs: {original: {dtype: bf16, data: [0]},"                                                                  \
    "updates: {dtype: bf16, data: [" updates "]}, indices: {dtype: i32, shape: [" #count "], fill: 0}}"
#define REDUCE(combiner, values)                                                                                       \
    "op: subgroup_reduce, attrs: {combiner: " combiner "}, inputs: {value: {dtype: f16, data: [" values "]}}"
#define ARG(comparator)                                                                                                \
    "op: arg_compare, attrs: {comparator: " comparator "}, inputs: {values: {dtype: f16, data: [0, -1, -0, nan]}}"
#define EX2(instr, x) "op: alu, attrs: {instr: ex2.approx." instr "}, inputs: {a: {dtype: u16, data: [" x "]}}"
#define CONTENDED                                                                                                      \
    "op: scatter, attrs: {dimension_map: [0], unique_indices: false, combiner: add}, inputs: {"                        \
    "original: {dtype: f16, data: [0]}, updates: {dtype: f16, shape: [6000], fill: 1},"                                \
    "indices: {dtype: i32, shape: [6000], fill: 0}}"
#define LSE(hidden)                                                                                                    \
    "op: attention, attrs: {recipe: flash2, scale: 1}, inputs: {query: {dtype: bf16, data: [[1]]},"                    \
    "key: {dtype: bf16, data: [[1], [" hidden "]]}, value: {dtype: bf16, data: [[1], [1]]},"                           \
    "mask: {dtype: i1, data: [1, 0]}}"
#define IS(name, value) #name ": {fill: " #value ", compare: allowed},"

static const struct {
    const char *program, *claim;
    cf_status status;
} claims[] = {
    {SCATTER("add", 3, "256, 1, 1"), IS(result, 258), CF_PASS},
    {SCATTER("add", 3, "256, 1, 1"), IS(result, 260), CF_FAIL},
    {SCATTER("add", 3, "1, 2, 4"), IS(result, 6), CF_FAIL},
    {SCATTER("add", 8, "256, 1, 1, 1, 1, 1, 1, 1"), IS(result, 264), CF_PASS},
    {SCATTER("add", 8, "256, 1, 1, 1, 1, 1, 1, 1"), IS(result, 262), CF_PASS}, // As near to 263 as 264 is.
    {SCATTER("add", 8, "256, 1, 1, 1, 1, 1, 1, 1"), IS(result, 266), CF_FAIL},
    {SCATTER("current + update", 9, "256, 1, 1, 1, 1, 1, 1, 1, 1"), IS(result, 264), CF_PASS},
    {SCATTER("add", 9, "1, 2, 3, 4, 5, 6, 7, 8, 9"), IS(result, 45.25), CF_FAIL}, // No sum of these rounds.
    {SCATTER("add, accumulator: f32", 3, "256, 1, 1"), IS(result, 258), CF_PASS},
    {SCATTER("add, accumulator: f32", 3, "256, 1, 1"), IS(result, 256), CF_FAIL},
    {SCATTER("add", 9, "256, 1, 1, 1, 1, 1, 1, 1, 1"), IS(result, 274), CF_FAIL},
    {SCATTER("add", 9, "256, 1, 1, 1, 1, 1, 1, 1, 1"), IS(result, nan), CF_FAIL},
    {SCATTER("replace", 3, "5, 6, 7"), IS(result, 5), CF_PASS},
    {SCATTER("replace", 3, "5, 6, 7"), IS(result, 0), CF_FAIL},
    {SCATTER("max", 3, "5, 6, 7"), IS(result, 6), CF_FAIL},
    {SCATTER("update - current", 3, "1, 10, 100"), IS(result, -89), CF_PASS},
    {SCATTER("update - current", 3, "1, 10, 100"), IS(result, 89), CF_FAIL},
    {SCATTER("update - current", 9, "1, 2, 3, 4, 5, 6, 7, 8, 9"), IS(result, 1), CF_UNCHECKED},
    {REDUCE("add", "2048, 1, -2048, 1"), IS(result, 2), CF_PASS},
    {REDUCE("add", "2048, 1, -2048, 1"), IS(result, 0), CF_PASS},
    {REDUCE("add", "2048, 1, -2048, 1"), IS(result, 3), CF_FAIL},
    {REDUCE("add", "1, 2, 3, 4, 5, 6, 7, 8"), IS(result, 35), CF_FAIL},
    {REDUCE("mul", "1, 2, 1, 2, 1, 2, 1, 2"), IS(result, 17), CF_FAIL},
    {REDUCE("min", "1, 2, 3, 4"), IS(result, 2), CF_FAIL},
    {ARG("max"), IS(index, 2) IS(value, -0), CF_PASS},
    {ARG("max"), IS(index, 2) IS(value, 0), CF_FAIL},
    {ARG("max"), IS(index, 0) IS(value, -0), CF_FAIL},
    {ARG("max"), IS(index, 1), CF_FAIL},
    {ARG("max"), IS(index, 3), CF_FAIL},
    {ARG("max"), IS(index, 4), CF_FAIL},
    {ARG("numpy_max"), IS(index, 0), CF_FAIL},
    {ARG("candidate >= best"), IS(index, 0), CF_PASS},
    {CONTENDED, IS(result, inf), CF_FAIL},
    {CONTENDED, IS(result, 2048), CF_UNCHECKED}, // f16 stagnates there, as it would if updates were lost.
    {CONTENDED, IS(result, 6000), CF_PASS},
    {CONTENDED, IS(result, 3000), CF_UNCHECKED},
    {CONTENDED, IS(result, 0), CF_FAIL},
    {REDUCE("add, accumulator: f32", "2048, 1, -2048, 1"), IS(result, 1), CF_FAIL},
    {LSE("1"), IS(lse, 1.001), CF_PASS},
    {LSE("1e9"), IS(lse, 1.1), CF_FAIL},
    {LSE("inf"), IS(lse, 1.1), CF_FAIL},
    {LSE("1"), IS(result, 2), CF_FAIL},
    {EX2("f16", "0x3800"), IS(d, 0x3da9), CF_PASS},
    {EX2("f16", "0x3800"), IS(d, 0x3daa), CF_FAIL},
    {EX2("ftz.bf16", "0"), IS(d, 0x3f81), CF_FAIL},
};

START_TEST(claims_get_their_verdict) {
    cf_case *test = try_open(test_format("{%s, expect: {%s}}", claims[_i].program, claims[_i].claim), cf_isa_best(),
                             &(cf_error){0});
    ck_assert(test && cf_case_run(test, NULL));
    FILE *report = tmpfile();
    ck_assert_int_eq(cf_judge(test->expectations, test->expectation_count, report).status, claims[_i].status);
    fclose(report);
}
END_TEST

START_TEST(every_random_tree_is_allowed) {
    const cf_dtype dtype = (cf_dtype)_i;
    cf_order_judge judge;
    ck_assert(cf_order_judge_init(&judge, 2, test_arena(), &(cf_error){0}));
    stream random = {(uint64_t)_i};
    for (int round = 0; round < 2000; round++) {
        const cf_operator op = round % 2 ? CF_ADD : CF_MULTIPLY;
        const family kind = (family)next_below(&random, FAMILY_COUNT);
        const size_t count = 2 + next_below(&random, 15);
        uint64_t values[16], work[16];
        for (size_t i = 0; i < count; i++) values[i] = work[i] = hard_value(&random, dtype, kind, true);
        for (size_t left = count; left > 1; left--) {
            const size_t i = next_below(&random, left), j = next_below(&random, left - 1);
            const uint64_t taken = work[i];
            work[i] = work[left - 1];
            work[j] = cf_apply(op, dtype, taken, work[j]);
        }
        double terms[16];
        for (size_t i = 0; i < count; i++) terms[i] = cf_to_double(dtype, values[i]);
        ck_assert_msg(cf_order_bound_used(op, dtype, terms, count, false, cf_to_double(dtype, work[0])) <= 1,
                      "round %d, family %d", round, kind);
        // Beside other bits of the interpreter's, so that the result is truly judged.
        const cf_combining how = {.op = op, dtype, dtype, .any_tree = true};
        const cf_finding finding = cf_judge_total(&judge, &(cf_call){0}, &how, terms, count, work[0] ^ 1, work[0]);
        ck_assert_msg(!cf_finding_fails(finding), "round %d, family %d", round, kind);
    }
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, claims_get_their_verdict, claims);
    tcase_add_loop_test(tests, every_random_tree_is_allowed, CF_F64, CF_I8);
    return true;
}
