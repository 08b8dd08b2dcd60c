// Packed and paged sequences against the dense form, and the backward pass on every path.
#include "tests/support/hard_values.h"

#define NORMAL(shape, seed) "{dtype: bf16, shape: [" shape "], random: {dist: normal, seed: " #seed "}}"

static const char *const settings[] = {
    "kv_tile: 24", "recipe: flash2, causal: bottom_right, softcap: 9", "recipe: flash2, kv_tile: 320",
    "recipe: triton, kv_tile: 16, window: [40, 3], diagonal: bottom_right, score_mod: s + h * q_idx / kv_len"};
static const size_t query_offsets[] = {0, 70, 70, 75}, key_offsets[] = {0, 300, 310, 340};
#define OFFSETS "cu_seqlens_q: {dtype: i32, data: [0, 70, 70, 75]}"
#define PACKED                                                                                                         \
    "query: " NORMAL("75, 4, 8", 1) ", key: " NORMAL("340, 2, 8", 2) ", value: " NORMAL(                               \
        "340, 2, 8", 3) ", " OFFSETS ", cu_seqlens_k: {dtype: i64, data: [0, 300, 310, 340]}"

// The elements of those tokens.
static cf_tensor tokens_of(const cf_tensor *tensor, const size_t offsets[2]) {
    cf_tensor part = *tensor;
    part.shape.extent[0] = offsets[1] - offsets[0];
    part.count = cf_shape_span(&part.shape, 0, 3);
    part.data = cf_element(tensor, offsets[0] * cf_shape_span(&part.shape, 1, 3));
    return part;
}

START_TEST(each_packed_sequence_has_the_dense_bits) {
    const cf_case *packed = run_case(
        test_format("{target: sm_80, op: attention, attrs: {%s}, inputs: {" PACKED "}}", settings[_i]), cf_isa_best());
    for (size_t i = 0; i < 3; i += 2) {
        const size_t keys = key_offsets[i + 1] - key_offsets[i];
        cf_case *dense =
            load_case(test_format("{target: sm_80, op: attention, attrs: {layout: shd, %s}, inputs: {query: " NORMAL(
                                      "%zu, 4, 8", 1) ", key: &k " NORMAL("%zu, 2, 8", 1) ", value: *k}}",
                                  settings[_i], query_offsets[i + 1] - query_offsets[i], keys),
                      CF_ISA_SCALAR);
        tensor_of(dense, "query")->data = tokens_of(tensor_of(packed, "query"), &query_offsets[i]).data;
        tensor_of(dense, "key")->data = tokens_of(tensor_of(packed, "key"), &key_offsets[i]).data;
        tensor_of(dense, "value")->data = tokens_of(tensor_of(packed, "value"), &key_offsets[i]).data;
        run_steps(dense);
        const cf_tensor part = tokens_of(tensor_of(packed, "result"), &query_offsets[i]);
        assert_same_bits(tensor_of(dense, "result"), &part, settings[_i]);
    }
}
END_TEST

// The packed keys are pages of ten. They are stored in reverse order, and the table puts them back.
START_TEST(pages_have_the_packed_bits) {
    const char *attrs = settings[_i];
    const cf_case *packed = run_case(
        test_format("{target: sm_80, op: attention, attrs: {%s}, inputs: {" PACKED "}}", attrs), cf_isa_best());
    const char *yaml = test_format(
        "{target: sm_80, op: attention, attrs: {%s}, inputs: {query: " NORMAL("75, 4, 8", 1) ", key: &k " NORMAL(
            "34, 10, 2, 8", 1) ", value: *k, " OFFSETS ", kv_length: {dtype: i32, data: [300, 10, 30]}, "
                               "block_table: {dtype: i32, shape: [3, 30], fill: -1}}}",
        attrs);
    cf_case *paged = load_case(yaml, CF_ISA_SCALAR);
    for (size_t page = 0, sequence = 0; page < 34; page++) {
        sequence += page * 10 == key_offsets[sequence + 1];
        cf_set(tensor_of(paged, "block_table"), sequence * 30 + page - key_offsets[sequence] / 10, 33 - page);
        for (const char *const *name = (const char *[]){"key", "value", NULL}; *name; name++)
            memcpy(cf_element(tensor_of(paged, *name), (33 - page) * 160),
                   cf_element(tensor_of(packed, *name), page * 160), 320);
    }
    run_steps(paged);
    assert_same_bits(tensor_of(packed, "result"), tensor_of(paged, "result"), attrs);
    assert_isas_agree(yaml, paged);
}
END_TEST

static const char *const backward_settings[] = {"q_tile: 16", "causal: true, kv_tile: 32, kv_splits: 3",
                                                "window: [9, 2], softcap: 3, kv_tile: 16"};

// A single batch gives dQ a pass of its own wherever there are several threads, and many batches do not.
START_TEST(backward_has_the_same_bits_on_every_path) {
    const char *yaml = test_format("{target: sm_90, op: attention_backward, attrs: {%s}, inputs: {" PACKED
                                   ", output: " NORMAL("75, 4, 8", 4) ", grad_output: " NORMAL(
                                       "75, 4, 8", 5) ", lse: {dtype: f32, shape: [4, 75], fill: 5}}}",
                                   backward_settings[_i]);
    const cf_case *packed = run_case(yaml, CF_ISA_SCALAR);
    assert_isas_agree(yaml, packed);
    cf_case *single = load_case(
        test_format(
            "{target: sm_90, op: attention_backward, attrs: {%s, diagonal: bottom_right}, inputs: {query: &q " NORMAL(
                "2, 70, 8", 1) ", key: &k " NORMAL("1, 300, 8", 1) ", value: *k, output: *q, grad_output: *q, "
                                                                   "lse: {dtype: f32, shape: [2, 70], fill: 5}}}",
            backward_settings[_i]),
        cf_isa_best());
    static const char *const names[] = {"query",       "key",        "value",    "output",
                                        "grad_output", "grad_query", "grad_key", "grad_value"};
    for (size_t i = 0; i < CF_COUNT(names); i++) {
        if (i == 5) run_steps(single);
        const cf_tensor *own = tensor_of(single, names[i]), *whole = tensor_of(packed, names[i]);
        for (size_t at = 0, tokens = own->shape.extent[1]; at < own->count; at++) {
            const uint64_t bits =
                cf_get(whole, (at / 8 % tokens * whole->shape.extent[1] + at / 8 / tokens) * 8 + at % 8);
            if (i < 5) cf_set(own, at, bits);
            if (cf_get(own, at) != bits) ck_abort_msg("%s differs at %zu", names[i], at);
        }
    }
}
END_TEST

#define INTS(...) "{dtype: i32, data: [" #__VA_ARGS__ "]}"
#define CALL(query, cache, more)                                                                                       \
    "{op: attention, inputs: {query: " NORMAL(query, 1) ", key: &k " NORMAL(cache, 2) ", value: *k, " more "}}"
static const char *const refusals[][2] = {
    {CALL("5, 2, 4", "5, 2, 4", "cu_seqlens_q: " INTS(0, 3, 2, 5)), "cu_seqlens_q[2] is 2, but offsets never fall"},
    {CALL("5, 2, 4", "5, 2, 4", "cu_seqlens_q: " INTS(0, 6)), "cu_seqlens_q[1] is 6, out of range: there are 5 tokens"},
    {CALL("5, 2, 4", "7, 2, 4", "cu_seqlens_q: " INTS(0, 5)), "'cu_seqlens_k' is needed"},
    {CALL("5, 2, 4", "7, 2, 4", "cu_seqlens_q: " INTS(0, 5) ", cu_seqlens_k: " INTS(0, 2, 7)), "makes 2 sequences"},
    {CALL("1, 2, 4", "3, 8, 2, 4", "kv_length: " INTS(9) ", block_table: " INTS([ 2, -1 ])), "block_table[0, 1] is -1"},
    {CALL("1, 2, 4", "3, 8, 2, 4", "block_table: " INTS([3])), "the cache has 3 pages"},
    {CALL("1, 2, 4", "3, 8, 2, 4", "kv_length: " INTS(9) ", block_table: " INTS([2])), "there are 8 keys"},
    {CALL("2, 3, 4", "2, 3, 4", "sinks: " INTS(1, 2, 3)), "a value for each query head"},
    {"{op: attention, attrs: {mask_mod: 1 / kv_idx > 0}, inputs: {query: &x " NORMAL("4, 4",
                                                                                     1) ", key: *x, value: *x}}",
     "divides by zero"},
};

START_TEST(a_bad_offset_or_page_is_named) { assert_refused(refusals[_i][0], refusals[_i][1]); }
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, each_packed_sequence_has_the_dense_bits, settings);
    ADD_TABLE_TEST(tests, pages_have_the_packed_bits, settings);
    ADD_TABLE_TEST(tests, backward_has_the_same_bits_on_every_path, backward_settings);
    ADD_TABLE_TEST(tests, a_bad_offset_or_page_is_named, refusals);
    return true;
}
