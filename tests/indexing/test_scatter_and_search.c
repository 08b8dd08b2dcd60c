// The tuned paths of scatter and arg_compare against their definitions.
#include "tests/support/support.h"

static const char *random_values(stream *random, cf_dtype dtype, const char *shape) {
    const char *const dists[] = {"bits", "edges", "integers, high: 2", cf_is_float(dtype) ? "normal" : "bits"};
    return test_format("{dtype: %s, shape: [%s], random: {dist: %s, seed: %zu}}", cf_dtype_name(dtype), shape,
                       dists[next_below(random, CF_COUNT(dists))], next_below(random, 1000));
}

static void check(const char *yaml) {
    cf_case *scalar = run_case(yaml, CF_ISA_SCALAR);
    assert_isas_agree(yaml, scalar);
    cf_case_close(scalar);
}

START_TEST(scatter_equals_its_definition) {
    static const char *const combiners[] = {"replace", "add", "mul", "min", "max", "current - update * current"};
    static const size_t shapes[][3] = {{40, 7, 1},   {300, 500, 3}, {50, 9, 77}, {17000, 20000, 2},
                                       {600, 5, 64}, {3, 2, 13000}, {900, 1, 1}, {0, 3, 4}};
    const cf_dtype dtype = (cf_dtype)_i;
    stream random = {(uint64_t)_i};
    for (size_t round = 0; round < 3 * CF_COUNT(shapes); round++) {
        const size_t *shape = shapes[round / 3];
        check(test_format("{op: scatter, attrs: {dimension_map: [0], unique_indices: false, combiner: %s}, inputs: "
                          "{updates: %s, original: %s,"
                          "indices: {dtype: i32, shape: [%zu], random: {dist: integers, high: %zu}},"
                          "mask: {dtype: i8, shape: [%zu], random: {dist: bits}}}}",
                          combiners[next_below(&random, CF_COUNT(combiners))],
                          random_values(&random, dtype, test_format("%zu, %zu", shape[0], shape[2])),
                          random_values(&random, dtype, test_format("%zu, %zu", shape[1], shape[2])), shape[0],
                          shape[1], shape[0]));
    }
}
END_TEST

START_TEST(arg_compare_equals_its_definition) {
    static const char *const comparators[] = {"max",
                                              "min",
                                              "numpy_max",
                                              "numpy_min",
                                              "candidate >= best",
                                              "abs(candidate) < abs(best)",
                                              "'!(candidate <= best)'"};
    static const size_t shapes[][3] = {{1, 1, 1},    {300, 5, 1}, {3, 1300, 1},   {2, 33, 70},
                                       {1, 3, 2100}, {2, 0, 3},   {1, 140000, 1}, {1, 3000, 50}};
    const cf_dtype dtype = (cf_dtype)_i;
    stream random = {(uint64_t)_i};
    for (size_t round = 0; round < 6 * CF_COUNT(comparators) + 2; round++) {
        const size_t *shape = shapes[round < 6 * CF_COUNT(comparators) ? round % 6 : 6 + round % 2];
        const char *inits =
            test_format(", init_value: %s, init_index: {dtype: i64, shape: [%zu, %zu], fill: -1}",
                        random_values(&random, dtype, test_format("%zu, %zu", shape[0], shape[2])), shape[0], shape[2]);
        check(test_format(
            "{op: arg_compare, attrs: {dimension: 1, index_base: 5, comparator: %s}, inputs: {values: %s%s}}",
            comparators[round < 6 * CF_COUNT(comparators) ? round / 6 : next_below(&random, 4)],
            random_values(&random, dtype, test_format("%zu, %zu, %zu", shape[0], shape[1], shape[2])),
            !shape[1] || next_word(&random) & 1 ? inits : ""));
    }
}
END_TEST

#define T(dtype, ...) "{dtype: " #dtype ", shape: [" #__VA_ARGS__ "], fill: 0}"
#define SCATTER(attrs, updates, indices, original)                                                                     \
    "{op: scatter, attrs: {" attrs "}, inputs: {updates: " updates ", indices: " indices ", original: " original "}}"
#define ROWS(attrs, more) SCATTER("dimension_map: [0]" attrs, T(i32, 2), "{dtype: i32, data: [0, 1]}" more, T(i32, 4))
#define MAP(attrs, input, output) "{op: map_store, attrs: {" attrs "}, inputs: {input: " input ", output: " output "}}"
#define ARG(attrs, more) "{op: arg_compare, attrs: {" attrs "}, inputs: {values: " T(i8, 2, 3) more "}}"
#define INITS(value, index) ", init_value: " value ", init_index: " index
#define LANES(op, attrs, value) "{op: " #op ", attrs: {" attrs "}, inputs: {value: " value "}}"

// IREE's verifier rules, in its order, then what it leaves undefined.
static const char *const refusals[][2] = {
    {SCATTER("dimension_map: [0]", T(f16, 1), T(f32, 1), T(f16, 4)),
     "'indices' must be integers with at least one axis, not f32 [1]"},
    {SCATTER("dimension_map: [0]", T(f16, ), T(i32, ), T(f16, 4)), "at least one axis, not i32 []"},
    {SCATTER("dimension_map: []", T(f16, 1), T(i32, 1), T(f16, 4)), "dimension_map is empty"},
    {SCATTER("dimension_map: [0, 2]", T(f16, 1), T(i32, 1, 2), T(f16, 4, 4, 4)),
     "permutation of 0 to 1, but entry 1 is 2"},
    {SCATTER("dimension_map: [0, 0]", T(f16, 1), T(i32, 1, 2), T(f16, 4, 4)), "entry 1 is 0"},
    {SCATTER("dimension_map: [0, 1]", T(f16, 1), T(i32, 1, 2), T(f16, 4)), "2 entries, but 'original' has only 1"},
    {SCATTER("dimension_map: [0]", T(f16, 4), T(i32, 1), T(f16, 4, 4, 4)),
     "'updates' has 1 axes, but a slice of 'original' alone has 2"},
    {SCATTER("dimension_map: [0, 1]", T(f16, 2), T(i32, 2), T(f16, 4, 4)),
     "'indices' is [2], but it must be the batch [2] of 'updates', then the index depth 2"},
    {SCATTER("dimension_map: [0]", T(f16, 2), T(i32, 3, 1), T(f16, 4)), "'indices' is [3, 1]"},
    {SCATTER("dimension_map: [0]", T(f16, 2), T(i32, 2, 2), T(f16, 4)), "index depth 1"},
    {ROWS("", ", mask: " T(i32, 2)), "'mask' must be bool or an 8-bit integer, not i32"},
    {ROWS("", ", mask: " T(i1, 3)), "'mask' is [3], but the batch of 'updates' is [2]"},
    {SCATTER("dimension_map: [0]", T(f16, 1, 3), T(i32, 1), T(f16, 4, 5)),
     "slices of 'updates' are [3], but those of 'original' are [5]"},
    {ROWS(", combiner: update + old", ""), "unknown name 'old'"},
    {SCATTER("dimension_map: [0]", T(f16, 1), T(i32, 1), T(bf16, 4)), "'updates' is f16, but 'original' is bf16"},
    {ROWS(", combiner: update > current", ""), "must give i32"},
    {SCATTER("dimension_map: [0]", T(f16, 2), "{dtype: i8, data: [0, -1]}", T(f16, 300)),
     "indices[1] is -1, out of range"},
    {SCATTER("dimension_map: [0]", T(f16, 2), T(i32, 2), T(f16, 4)), "indices[0] and indices[1] both name [0]"},
    {ROWS(", combiner: current / update", ""), "division by zero at updates[0]"},

    {MAP("mapping: [i0]", T(f16, 2), T(f32, 2)), "'input' is f16, but 'output' is f32"},
    {MAP("mapping: [0]", T(f16, ), T(f16, 2)), "'input' has rank 0"},
    {MAP("mapping: [i1]", T(f16, 2), T(f16, 2)), "unknown name 'i1'"},
    {MAP("mapping: [i0]", T(f16, 2), T(f16, 2, 2)), "1 expressions, but 'output' has 2 axes"},
    {MAP("mapping: [i0 < 1]", T(f16, 2), T(f16, 2)), "mapping must give i64"},
    {MAP("mapping: [i0], mask: i0", T(f16, 2), T(f16, 2)), "mask must give bool"},
    {MAP("mapping: [i0 + 1]", T(f16, 2), T(f16, 2)), "sends input[1] to 2, out of range"},
    {MAP("mapping: [i0 % 300]", T(f16, 400), T(f16, 400)), "both input[0] and input[300] to output[0]"},
    {MAP("mapping: [i0 / (5 - i0) * 0 + i0]", T(f16, 9), T(f16, 9)), "division by zero at input[5]"},

    {ARG("", ", indices: " T(i32, 3, 2)), "'indices' is [3, 2], but 'values' is [2, 3]"},
    {ARG("", ", indices: " T(f32, 2, 3)), "'indices' must be integers, not f32"},
    {ARG("", ", indices: " T(i32, 2, 3) INITS(T(i8, 2), T(i64, 2))), "'indices' is i32, but 'init_index' is i64"},
    {ARG("index_base: 1", ", indices: " T(i32, 2, 3)), "index_base cannot be given"},
    {ARG("", INITS(T(f16, 2), T(i32, 2))), "'init_value' is f16, but 'values' is i8"},
    {ARG("", INITS(T(i8, 2), T(f32, 2))), "'init_index' must be an integer, not f32"},
    {ARG("index_base: 0.5", ""), "not a whole number"},
    {ARG("", INITS(T(i8, 2), T(i32, 3))), "'init_index' is [3]"},
    {ARG("dimension: 2", ""), "dimension is 2, but 'values' has 2 axes"},
    {ARG("dimension: -3", ""), "dimension is -3"},
    {ARG("dimension: 0", INITS(T(i8, 2), T(i32, 2))),
     "'init_value' is [2], but 'values' [2, 3] without its reduced axis is [3]"},
    {ARG("comparator: candidate - best", ""), "comparator must give bool"},
    {ARG("", ", init_value: " T(i8, 2)), "give both"},
    {"{op: arg_compare, inputs: {values: " T(f16, 0) "}}", "is empty"},

    {LANES(quad_swap, "direction: 0, scope: workgroup", T(f16, 4)), "scope must be subgroup"},
    {LANES(quad_swap, "direction: 0", T(f16, 4) ", active: " T(i1, 3)), "'active' is [3]"},
    {LANES(quad_broadcast, "index: 4", T(f16, 4)), "index must be at most 3"},
    {LANES(shuffle_xor, "mask: 1", T(f16, 12)), "a power of two from 4 to 128"},
    {LANES(subgroup_reduce, "cluster: 3", T(f16, 8)), "cluster must be a power of two"},
    {LANES(subgroup_reduce, "cluster: 4, order: [1, 4]", T(f16, 8)), "mask 4 leaves the cluster"},
    {"{inputs: {value: " T(f16, 4) ", active: " T(i1, 4) "}, steps: [{op: quad_swap, attrs: {direction: 0}},"
                                                         "{op: arg_compare, in: {values: result}, out: {index: i}}]}",
     "result[0], which is undefined"},
};

START_TEST(verifiers_name_the_operand_and_numbers) { assert_refused(refusals[_i][0], refusals[_i][1]); }
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_loop_test(tests, scatter_equals_its_definition, CF_F64, CF_BOOL + 1);
    tcase_add_loop_test(tests, arg_compare_equals_its_definition, CF_F64, CF_BOOL + 1);
    ADD_TABLE_TEST(tests, verifiers_name_the_operand_and_numbers, refusals);
    return true;
}
