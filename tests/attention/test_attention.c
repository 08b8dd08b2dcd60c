// Attention's fused path against its definition, and the ways of writing one problem against each other.
#include "tests/support/hard_values.h"

#define PICK(random, ...)                                                                                              \
    ((const char *const[]){__VA_ARGS__}[next_below(random, CF_COUNT(((const char *const[]){__VA_ARGS__})))])

static const char *normal(const char *dtype, const char *shape, size_t seed, double deviation) {
    return test_format("{dtype: %s, shape: [%s], random: {dist: normal, seed: %zu, std: %g}}", dtype, shape, seed,
                       deviation);
}

static const char *random_case(stream *random) {
    const bool flash = next_word(random) & 1, fp8 = !flash && next_below(random, 6) == 0,
               online = !flash && next_below(random, 3) == 0;
    const char *target = fp8 ? PICK(random, "ieee", "sm_89", "sm_90", "gfx1201")
                             : PICK(random, "ieee", "sm_80", "sm_90", "sm_90", "gfx908", "gfx90a", "gfx942", "gfx950",
                                    "gfx1100", "gfx1201");
    const char *dtype = fp8 ? "f8e4m3fn" : PICK(random, "f16", "bf16", "bf16", "f32");
    const size_t shape = next_below(random, 8), queries = 1 + next_below(random, shape < 2 ? 150 : 12);
    const size_t keys = next_below(random, shape == 2 ? 600 : 100), head = 1 + next_below(random, 20),
                 width = 1 + next_below(random, 20);
    const char *attrs = test_format(
        "%s%s%s%s%s%s",
        flash ? PICK(random, "recipe: flash2", "recipe: flash2, kv_tile: 8", "recipe: pytorch, kv_tile: 16",
                     "recipe: flash2, kv_tile: 288, fuse_scale: false", "recipe: triton, kv_tile: 32", "recipe: flash3",
                     "recipe: flash2_decode, kv_tile: 8, kv_splits: 5")
              : PICK(random, "recipe: iree", "kv_tile: 7", "kv_tile: 16, kv_splits: 3", "kv_tile: 32"),
        PICK(random, "", ", exp2: exact", ", exp2: portable", ", exp2: native"),
        PICK(random, "", ", causal: top_left", ", causal: bottom_right"), PICK(random, "", "", ", window: [9, 3]"),
        PICK(random, "", "", "", ", softcap: 5", ", score: s * abs(s)", ", score_mod: s + h - kv_idx / 9",
             ", mask_mod: (q_idx + kv_idx) % 3 != h"),
        online ? "" : PICK(random, "", ", out_dtype: f32", ", out_dtype: f32, empty_row: zero"));
    const char *more =
        PICK(random, "", "", test_format(", mask: {dtype: i1, shape: [%zu, %zu], random: {dist: bits}}", queries, keys),
             test_format(", mask: %s", normal("f16", test_format("2, 1, %zu", keys), 4, 3)),
             test_format(", kv_length: {dtype: i32, data: [%zu]}", next_below(random, keys + 1)),
             online ? "" : ", sinks: &two {dtype: f32, data: [0.5, 0.125]}, alibi_slopes: *two",
             online ? "" : ", k_scale: {dtype: f32, data: 0.3}, v_scale: {dtype: f32, data: -3}");
    return test_format("{target: %s, op: %s, attrs: {%s}, inputs: {query: %s, key: %s, value: %s%s}}", target,
                       online ? "online_attention" : "attention", attrs,
                       normal(dtype, test_format("1, 2, %zu, %zu", queries, head), 1, next_below(random, 3) ? 1 : 40),
                       normal(dtype, test_format("1, 1, %zu, %zu", keys, head), 2, 1),
                       normal(dtype, test_format("1, 1, %zu, %zu", keys, width), 3, 1), more);
}

START_TEST(fused_equals_definition) {
    stream random = {(uint64_t)_i};
    for (int round = 0; round < 40; round++) {
        const char *yaml = random_case(&random);
        cf_case *scalar = load_case(yaml, CF_ISA_SCALAR);
        const family kind = (family)next_below(&random, FAMILY_COUNT);
        if (round % 2)
            fill_hard(&random, tensor_of(scalar, PICK(&random, "query", "key", "value", "value")), kind, true);
        run_steps(scalar);
        assert_isas_agree(test_format("%s # round %d", yaml, round), scalar);
        cf_case_close(scalar);
    }
}
END_TEST

START_TEST(chained_tiles_equal_one_call) {
    const char *target = _i % 2 ? "sm_80" : "ieee", *dtype = _i / 2 ? "bf16" : "f16";
    const char *query = normal(dtype, "9, 24", 1, 3), *key = normal(dtype, "50, 24", 2, 1),
               *value = normal(dtype, "50, 5", 3, 1);
    const cf_case *whole = run_case(
        test_format("{target: %s, op: online_attention, attrs: {kv_tile: 20}, inputs: {query: %s, key: %s, value: %s}}",
                    target, query, key, value),
        cf_isa_best());
    const char *const results[] = {"output", "max", "sum"};
    const cf_case *previous = NULL;
    for (size_t first = 0; first < 50; first += 20) {
        const char *inits = ", init_output: {dtype: f32, shape: [9, 5], fill: 0}, init_max: &row {dtype: f32, shape: "
                            "[9], fill: 0}, init_sum: *row";
        cf_case *part =
            load_case(test_format("{target: %s, op: online_attention, inputs: {query: %s, key: %s, value: %s, "
                                  "kv_length: {dtype: i32, data: %zu}%s}}",
                                  target, query, key, value, CF_MIN(50 - first, 20U), previous ? inits : ""),
                      cf_isa_best());
        tensor_of(part, "key")->data = cf_element(tensor_of(part, "key"), first * 24);
        tensor_of(part, "value")->data = cf_element(tensor_of(part, "value"), first * 5);
        for (size_t i = 0; previous && i < 3; i++)
            tensor_of(part, test_format("init_%s", results[i]))->data = tensor_of(previous, results[i])->data;
        run_steps(part);
        previous = part;
    }
    for (size_t i = 0; i < 3; i++)
        assert_same_bits(tensor_of(whole, results[i]), tensor_of(previous, results[i]), target);
}
END_TEST

START_TEST(splits_equal_merged_states) {
    cf_case *test =
        load_case(test_format("{inputs: {query: %s, key: &k %s, value: &v %s, later_key: *k, later_value: *v, n: "
                              "{dtype: i8, data: 16}, rest: {dtype: i8, data: 5}}, steps: ["
                              "{op: attention, attrs: {kv_tile: 8, kv_splits: 2}, out: {result: whole}},"
                              "{op: online_attention, attrs: {kv_tile: 8}, in: {query: query, key: key, value: value, "
                              "kv_length: n}, out: {output: output_a, max: max_a, sum: sum_a}},"
                              "{op: online_attention, in: {query: query, key: later_key, value: later_value, "
                              "kv_length: rest}, out: {output: output_b, max: max_b, sum: sum_b}},"
                              "{op: attention_merge}, {op: attention_finish}]}",
                              normal("f32", "6, 4", 1, 2), normal("f32", "21, 4", 2, 1), normal("f32", "21, 4", 3, 1)),
                  cf_isa_best());
    tensor_of(test, "later_key")->data = cf_element(tensor_of(test, "key"), 64);
    tensor_of(test, "later_value")->data = cf_element(tensor_of(test, "value"), 64);
    run_steps(test);
    assert_same_bits(tensor_of(test, "whole"), tensor_of(test, "result"), "kv_splits");
}
END_TEST

// The same data, moved into other orders of axes. Queries are [b, h, g, m, k] = [2, 2, 3, 5, 6], and there are 8 keys.
START_TEST(maps_and_layouts_agree) {
    const char *yaml = test_format(
        "{inputs: {query: %s, key: %s, value: %s, q: {dtype: f16, shape: [2, 3, 2, 5, 3, 2], fill: 0}, k: {dtype: f16, "
        "shape: [2, 2, 2, 3, 4, 2], fill: 0},"
        "v: {dtype: f16, shape: [2, 4, 2, 6, 2], fill: 0}, qs: {dtype: f16, shape: [2, 5, 6, 6], fill: 0}, ks: {dtype: "
        "f16, shape: [2, 8, 2, 6], fill: 0},"
        "o: {dtype: f16, shape: [2, 6, 5, 6], fill: 0}}, steps: ["
        "{op: attention, attrs: &a {causal: bottom_right, kv_tile: 3}},"
        "{op: map_store, attrs: {mapping: [i3 / 3, i1 %% 3, i0, i2, i3 %% 3, i1 / 3]}, in: {input: query, output: q}, "
        "out: {result: q1}},"
        "{op: map_store, attrs: {mapping: [i2 / 4, i3 / 3, i0, i3 %% 3, i2 %% 4, i1]}, in: {input: key, output: k}, "
        "out: {result: k1}},"
        "{op: map_store, attrs: {mapping: [i1, i2 %% 4, i2 / 4, i3, i0]}, in: {input: value, output: v}, out: {result: "
        "v1}},"
        "{op: attention, attrs: {<<: *a, maps: {query: xgbmyh, key: pxbyjh, value: hjpnb, output: nmghb}}, in: {query: "
        "q1, key: k1, value: v1}, out: {result: o1}},"
        "{op: map_store, attrs: {mapping: [i4, i3 * 3 + i2, i1, i0]}, in: {input: o1, output: o}, out: {result: "
        "mapped}},"
        "{op: map_store, attrs: &s {mapping: [i0, i2, i1, i3]}, in: {input: query, output: qs}, out: {result: q2}},"
        "{op: map_store, attrs: *s, in: {input: key, output: ks}, out: {result: k2}}, {op: map_store, attrs: *s, in: "
        "{input: value, output: ks}, out: {result: v2}},"
        "{op: attention, attrs: {<<: *a, layout: bshd}, in: {query: q2, key: k2, value: v2}, out: {result: o2, lse: "
        "lse2}},"
        "{op: map_store, attrs: *s, in: {input: o2, output: o}, out: {result: bshd}}]}",
        normal("f16", "2, 6, 5, 6", 1, 2), normal("f16", "2, 2, 8, 6", 2, 1), normal("f16", "2, 2, 8, 6", 3, 1));
    const cf_case *test = run_case(yaml, (cf_isa)_i);
    assert_same_bits(tensor_of(test, "result"), tensor_of(test, "mapped"), "maps");
    assert_same_bits(tensor_of(test, "result"), tensor_of(test, "bshd"), "bshd");
    assert_same_bits(tensor_of(test, "lse"), tensor_of(test, "lse2"), "bshd");
}
END_TEST

#define T(dtype, ...) "{dtype: " #dtype ", shape: [" #__VA_ARGS__ "], fill: 1}"
#define WITH(attrs, query, key, value)                                                                                 \
    "{op: attention, attrs: {" attrs "}, inputs: {query: " query ", key: " key ", value: " value "}}"
// NOLINTNEXTLINE(bugprone-macro-parentheses): `more` continues a string.
#define SMALL(attrs, more) WITH(attrs, T(f16, 2, 3, 4), T(f16, 2, 5, 4), T(f16, 2, 5, 4) more)
#define MAPS(query, output) "maps: {query: " #query ", key: bjk, value: bjn, output: " #output "}"
static const char *const refusals[][2] = {
    {SMALL(MAPS(mk, bmn), ""), "has 2 axes, but 'query' has 3"},
    {SMALL(MAPS(bjk, bjn), ""), "'j' is 3 in 'query' but 5 in 'key'"},
    {SMALL(MAPS(bmm, bmn), ""), "distinct letters"},
    {SMALL(MAPS(bmk, bn), ""), "'m' has no role"},
    {SMALL(MAPS(bmk, bmn), ", mask: " T(i1, 5)), "no entry for 'mask'"},
    {SMALL(MAPS(bmk, bmn) ", layout: bhsd", ""), "not both"},
    {SMALL("layout: bshd", ""), "four axes"},
    {SMALL("", ", mask: " T(i1, 3, 4)), "does not broadcast to the scores [2, 3, 5]"},
    {SMALL("", ", kv_length: " T(i32, 3)), "one for each of the 2 batches"},
    {SMALL("", ", kv_length: {dtype: i32, data: [5, 6]}"), "kv_length[1] is 6"},
    {SMALL("causal: true", ""), "top_left (PyTorch) or bottom_right"},
    {SMALL("softcap: 3e38", ""), "at most 1e38"},
    {WITH("", T(f16, 1, 0), T(f16, 5, 0), T(f16, 5, 4)), "head size of 'query' is 0"},
    {"{inputs: {query: &x " T(
         f16, 2, 2) ", key: *x, value: *x}, steps: [{op: online_attention,"
                    "attrs: {maps: {query: mk, key: jk, value: jn, output: nm}}}, {op: attention_finish}]}",
     "starts with the axes of max and sum"},
    {SMALL("window: 3", ""), "[left, right]"},
    {SMALL("fuse_scale: false", ""), "iree has no fuse_scale"},
    {SMALL("scale_dtype: bf16", ""), "cannot go with f16"},
    {SMALL("recipe: flash2, kv_splits: 2", ""), "flash2 has no kv_splits"},
    {SMALL("recipe: flash2, scale_dtype: f16", ""), "in f32"},
    {SMALL("recipe: flash2, kv_tile: 12", ""), "multiple of 8"},
    {SMALL("recipe: flash2, scale: -1", ""), "must be positive"},
    {SMALL("intrinsic: NV_MMA_SYNC_F16_16x8x16_F16", ""), "f16 * f16 + f32"},
    {WITH("", T(f16, 3, 1, 4), T(f16, 2, 5, 4), T(f16, 2, 5, 4)), "3 heads of 'query' are not a multiple of the 2"},
    {WITH("", T(f16, 1, 4), T(f16, 5, 8), T(f16, 5, 4)), "the head size is 8"},
    {WITH("", T(f16, 1, 4), T(bf16, 5, 4), T(f16, 5, 4)), "'key' is bf16"},
    {WITH("recipe: flash2", T(e4m3, 1, 4), T(e4m3, 5, 4), T(e4m3, 5, 4)), "fp8 under the recipe iree"},
    {"{op: attention_finish, inputs: {output: " T(f32, 2, 3) ", sum: " T(f32, 3) "}}", "'sum' must be f32 [2]"},
};

START_TEST(an_attribute_is_honoured_or_refused) { assert_refused(refusals[_i][0], refusals[_i][1]); }
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_loop_test(tests, fused_equals_definition, 0, 16);
    tcase_add_loop_test(tests, chained_tiles_equal_one_call, 0, 4);
    tcase_add_test(tests, splits_equal_merged_states);
    tcase_add_loop_test(tests, maps_and_layouts_agree, 0, (int)cf_isa_best() + 1);
    ADD_TABLE_TEST(tests, an_attribute_is_honoured_or_refused, refusals);
    return true;
}
