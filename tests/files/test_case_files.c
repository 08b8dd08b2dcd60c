// The case format: tensor sources, sweeps, tensor files, and what is refused.
#include "tests/support/support.h"

static const char *with_value(const char *tensor) {
    return test_format("{op: convert, attrs: {to: f64}, inputs: {value: %s}}", tensor);
}

// Stored cases depend on the random bits. The values come from a separate implementation of docs/cases.md.
static const char *const same_tensors[][2] = {
    {"{dtype: u64, shape: [2], random: {dist: bits, seed: 1}}",
     "{dtype: u64, bits: [0x5e41ab087439611e, 0xf18d6ce93d6cf1ee]}"},
    {"{dtype: f32, shape: [4], random: {dist: uniform, seed: 2, low: -1, high: 3}}",
     "{dtype: f32, bits: [0x3f11a131, 0xbf294165, 0x40179b1c, 0x3f9d44ca]}"},
    {"{dtype: f32, shape: [6], random: {dist: normal, seed: 3, mean: 1, std: 2}}",
     "{dtype: f32, bits: [0x3fb5b307, 0x3fec5c4d, 0xbf7a3869, 0x404252ab, 0x3e1f768a, 0x3f9ed462]}"},
    {"{dtype: i8, shape: [8], random: {dist: integers, seed: 4, low: -5, high: 10}}",
     "{dtype: i8, data: [4, 4, 6, 5, 8, 8, -3, 2]}"},
    {"{dtype: i32, shape: [8], random: {dist: permutation, seed: 5}}", "{dtype: i32, data: [1, 4, 2, 3, 0, 7, 6, 5]}"},
    {"{dtype: f16, shape: [8], random: {dist: edges, seed: 6}}",
     "{dtype: f16, bits: [0xfbff, 0xfbff, 0x7e00, 0xfe00, 0x400, 0x83ff, 0x3bff, 0x8400]}"},
    {"{dtype: u8, shape: [8], random: {dist: edges, seed: 7}}",
     "{dtype: u8, data: [129, 129, 128, 128, 2, 1, 255, 255]}"},
    {"{dtype: f16, shape: [6], random: {dist: binades, seed: 8, low: -17, high: -10}}",
     "{dtype: f16, bits: [0x15f, 0x87fd, 0x8769, 0x836b, 0x90c, 0x850e]}"},
    {"{dtype: torch.BFloat16, shape: [2, 2], iota: true}", "{dtype: bf16, bits: [[0, 0x3f80], [0x4000, 0x4040]]}"},
    {"{dtype: Half, shape: [3], fill: -0}", "{dtype: f16, bits: [0x8000, 32768, 0b1000000000000000]}"},
    {"{dtype: i1, shape: [2, 1], data: [true, 0]}", "{dtype: bool, data: [[1], [false]]}"},
    {"{dtype: f32, data: 2}", "{dtype: f32, shape: [], data: [2]}"},
};

START_TEST(sources_give_their_bits) {
    assert_same_bits(tensor_of(run_case(with_value(same_tensors[_i][1]), CF_ISA_SCALAR), "value"),
                     tensor_of(run_case(with_value(same_tensors[_i][0]), CF_ISA_SCALAR), "value"), same_tensors[_i][0]);
}
END_TEST

static const char *const bad_tensors[][2] = {
    {"{dtype: f16, data: [[1, 2], [3]]}", "ragged"},
    {"{dtype: f16, data: [1, [2]]}", "a single value"},
    {"{dtype: f16, shape: [1, 4], data: [[1, 2], [3, 4]]}", "nested as [2, 2]"},
    {"{dtype: f16, shape: [4], data: [1, 2, 3]}", "has 3 values"},
    {"{dtype: f16, data: [1], fill: 1}", "both data and fill"},
    {"{dtype: f16, shape: [2]}", "needs one of"},
    {"{data: [1]}", "needs a dtype"},
    {"{dtype: f16, fill: 1}", "needs a shape"},
    {"{dtyp: f16, data: [1]}", "did you mean 'dtype'"},
    {"{dtype: f16, data: [1], dtype: f32}", "stands twice"},
    {"{dtype: f16, bits: [0x10000]}", "more bits"},
    {"{dtype: i8, shape: [200], iota: true}", "199 does not fit i8"},
    {"{dtype: f16, shape: [-1], fill: 0}", "at least 0"},
    {"{dtype: f16, shape: [4294967296, 4294967296, 0], fill: 0}", "overflows"},
    {"{dtype: f64, shape: [1048576, 1048576], fill: 1}", "this machine has"},
    {"{dtype: f16, shape: [1], random: {dist: normal, low: 1}}", "unknown key 'low'"},
    {"{dtype: i32, shape: [1], random: {dist: normal}}", "float dtype"},
    {"{file: absent.npy}", "No such file"},
    {"{file: .}", "not a regular file"},
    {"*nowhere", "no anchor"},
};

START_TEST(bad_tensors_are_refused) { assert_refused(with_value(bad_tensors[_i][0]), bad_tensors[_i][1]); }
END_TEST

#define ONE "inputs: {value: {dtype: f16, data: [1]}}"
#define STEP "{op: convert, attrs: {to: f32}"
static const char *const bad_cases[][2] = {
    {"{version: 2, future: 1}", "format version 2"},
    {"{op: convret, " ONE "}", "did you mean 'convert'"},
    {"{op: convert, " ONE "}", "needs the attribute 'to'"},
    {"{op: convert, attrs: {to: f32, roundng: up}, " ONE "}", "did you mean 'rounding'"},
    {STEP ", target: sm_91, " ONE "}", "unknown target"},
    {STEP ", compare: {ulp: 1, atol: 1}, " ONE "}", "compare must be"},
    {STEP ", " ONE ", expect: {resul: {data: [1]}}}", "did you mean 'result'"},
    {STEP ", " ONE ", expect: {value: {data: [1]}}}", "is an input"},
    {STEP ", " ONE ", expect: {result: {dtype: f16, data: [1]}}}", "'result' is f32 [1]"},
    {"{" ONE ", steps: [" STEP ", in: {value: other}}]}", "no input or earlier result"},
    {"{" ONE ", steps: [" STEP ", out: {result: value}}]}", "already defined"},
    {"{" ONE ", steps: [" STEP ", out: {result: ../x}}]}", "cannot be a tensor's name"},
    {"{op: bitcast, attrs: {to: f32}, " ONE "}", "whole f32 elements"},
};

START_TEST(bad_cases_are_refused) { assert_refused(bad_cases[_i][0], bad_cases[_i][1]); }
END_TEST

static void write_npy(const char *header, const char *data, size_t size) {
    char bytes[256] = "\x93NUMPY\x01";
    bytes[8] = (char)sprintf(bytes + 10, "%s", header);
    memcpy(bytes + 10 + bytes[8], data, size);
    write_bytes("x.npy", bytes, 10 + (size_t)bytes[8] + size);
}

START_TEST(npy_byte_order_and_fortran_order_are_undone) {
    write_npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }", "\0\1\0\4\0\2\0\5\0\3\1\6", 12);
    assert_same_bits(
        tensor_of(run_case(with_value("{dtype: i16, data: [[1, 2, 3], [4, 5, 262]]}"), CF_ISA_SCALAR), "value"),
        tensor_of(run_case(with_value("{file: x.npy}"), CF_ISA_SCALAR), "value"), "x.npy");
    assert_refused(with_value("{file: x.npy, dtype: f32}"), "holds i16, not f32");
    assert_refused(with_value("{file: x.npy, shape: [6]}"), "is [2, 3], not [6]");
    write_npy("{'descr': '|V1', 'fortran_order': False, 'shape': (1,), }", "\x38", 1);
    assert_refused(with_value("{file: x.npy}"), "add the dtype");
    ck_assert_uint_eq(cf_get(tensor_of(run_case(with_value("{file: x.npy, dtype: e4m3}"), CF_ISA_SCALAR), "result"), 0),
                      cf_f64_bits(1));
    write_npy("{'descr': '|O', 'fortran_order': False, 'shape': (1,), }", "", 0);
    assert_refused(with_value("{file: x.npy}"), "is a pickle");
    write_npy("{'descr': '<c8', 'fortran_order': False, 'shape': (0,), }", "", 0);
    assert_refused(with_value("{file: x.npy}"), "not a plain number type");
}
END_TEST

static const char *const npz_writers[] = {"savez", "savez_compressed"};

START_TEST(npz_gives_the_tensor_of_its_key) {
    const outcome saved = shell("python3 -c \"import numpy as n; "
                                "n.%s('x.npz', value=n.float16([[1, 2]]), other=n.int8([3]))\"",
                                npz_writers[_i]);
    assert_status(saved, 0);
    const char *const pairs[][2] = {{"{file: x.npz}", "{dtype: f16, data: [[1, 2]]}"},
                                    {"{file: x.npz, key: other}", "{dtype: i8, data: [3]}"}};
    for (size_t i = 0; i < CF_COUNT(pairs); i++)
        assert_same_bits(tensor_of(run_case(with_value(pairs[i][1]), CF_ISA_SCALAR), "value"),
                         tensor_of(run_case(with_value(pairs[i][0]), CF_ISA_SCALAR), "value"), pairs[i][0]);
    assert_refused(with_value("{file: x.npz, key: others}"), "did you mean 'other'");
    size_t size;
    char *bytes = read_file("x.npz", &size);
    bytes[100] ^= 1; // In the first tensor.
    write_bytes("x.npz", bytes, size);
    assert_refused(with_value("{file: x.npz}"), "'value' is damaged");
    write_bytes("x.npz", bytes, size / 2);
    assert_refused(with_value("{file: x.npz}"), "truncated");
}
END_TEST

START_TEST(the_hint_for_a_pickle_converts_it) {
    write_text("a.yaml", with_value("{file: x.npy}"));
    write_text("b.yaml", with_value("{file: x.npy.npz, key: b}"));
    const outcome result = shell("python3 -c \"import numpy as n; n.save('x.npy', {'a': n.ones(2), 'b': n.ones(3)})\"; "
                                 "conform run a.yaml --runner none 2>&1 | sed -n 's/.*convert it: //p' | sh; "
                                 "conform eval b.yaml --out o");
    assert_status(result, 0);
}
END_TEST

START_TEST(written_files_read_back_and_damaged_ones_are_refused) {
    const char *dtype = cf_dtype_name((cf_dtype)_i);
    const char *yaml = with_value(test_format("{dtype: %s, shape: [3, 1, 2], random: {dist: bits}}", dtype));
    write_text("a.yaml", yaml);
    const outcome result =
        shell("conform eval a.yaml --out . --format npy && conform eval a.yaml --out . --format raw");
    assert_status(result, 0);
    const char *const paths[] = {"a/inputs.safetensors", "a/inputs/value.npy", "a/inputs/value.bin"};
    for (size_t i = 0; i < CF_COUNT(paths); i++) {
        const char *reader = with_value(test_format("{file: %s, dtype: %s, shape: [3, 1, 2]}", paths[i], dtype));
        assert_same_bits(tensor_of(run_case(yaml, CF_ISA_SCALAR), "value"),
                         tensor_of(run_case(reader, CF_ISA_SCALAR), "value"), paths[i]);
        size_t size;
        const char *bytes = read_file(paths[i], &size);
        for (size_t kept = 0; kept < size; kept += 5) {
            write_bytes(paths[i], bytes, kept);
            assert_refused(reader, paths[i]);
        }
    }
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, sources_give_their_bits, same_tensors);
    ADD_TABLE_TEST(tests, bad_tensors_are_refused, bad_tensors);
    ADD_TABLE_TEST(tests, bad_cases_are_refused, bad_cases);
    tcase_add_test(tests, npy_byte_order_and_fortran_order_are_undone);
    ADD_TABLE_TEST(tests, npz_gives_the_tensor_of_its_key, npz_writers);
    tcase_add_test(tests, the_hint_for_a_pickle_converts_it);
    tcase_add_loop_test(tests, written_files_read_back_and_damaged_ones_are_refused, CF_F64, CF_BOOL + 1);
    return true;
}
