// Problems of every op, at the sizes that users bring. Each row is tried with several dtypes, targets and seeds.
#pragma once

#include "tests/support/nonsense.h"

#include <stdlib.h>

// In a row, $T is the dtype, $N the size, and $X, $Y and $Z are tensors' sources.
#define TENSOR(shape, source) "{dtype: $T, shape: [" shape "], random: " source "}"
#define F32(shape, source) "{dtype: f32, shape: [" shape "], random: " source "}"
#define PRODUCT(attrs, more)                                                                                           \
    "op: matmul, attrs: {" attrs "}, inputs: {a: " TENSOR("5, $N", "$X") ", b: " TENSOR("$N, 7", "$Y") more "}"
#define QKV "query: " TENSOR("3, 16", "$X") ", key: " TENSOR("$N, 16", "$Y") ", value: " TENSOR("$N, 8", "$Z")
#define ATTENTION(op, attrs) "op: " op ", attrs: {" attrs "}, inputs: {" QKV "}"
#define SCATTER(attrs)                                                                                                 \
    "op: scatter, attrs: {dimension_map: [0], unique_indices: false, " attrs "}, inputs: {"                            \
    "indices: {dtype: i32, shape: [$N], random: {dist: integers, high: 2}}, "                                          \
    "updates: " TENSOR("$N, 9", "$X") ", original: " TENSOR("2, 9", "$Y") "}"
#define LANES(op, attrs) "op: " op ", attrs: {" attrs "}, inputs: {value: " TENSOR("6, $N", "$X") "}"
#define UNIT "intrinsic: mma.sync.aligned.m16n8k16.row.col.f32.$T.$T.f32"
#define STATE(side)                                                                                                    \
    "output" side ": " F32("9, 4", "$X") ", max" side ": " F32("9", "$Y") ", sum" side ": " F32("9", POSITIVE)
#define PAGED                                                                                                          \
    "op: attention, attrs: {causal: true}, inputs: {query: " TENSOR(                                                   \
        "3, 2, 16", "$X") ", key: &cache {dtype: f8e4m3fn, shape: [$N, 4, 1, 16], random: $Y}, "                       \
                          "value: {<<: *cache, random: $Z}, k_scale: {dtype: f32, data: 0.7}, sinks: " F32(            \
                              "2", "$X") ", cu_seqlens_q: {dtype: i32, data: [0, 3]}, "                                \
                                         "block_table: {dtype: i32, shape: [1, $N], random: {dist: permutation}}}"
#define BACKWARD(queries, keys)                                                                                        \
    "inputs: {query: " TENSOR(queries ", 16", "$X") ", key: " TENSOR(keys ", 16", "$Y") ", value: " TENSOR(            \
        keys ", 8",                                                                                                    \
        "$Z") ", grad_output: " TENSOR(queries ", 8",                                                                  \
                                       "{dist: normal, std: 64}") "}, steps: [{op: attention, attrs: {recipe: "        \
                                                                  "flash2}, out: {result: output, lse: lse}}, {op: "   \
                                                                  "attention_backward,}]"
#define SIDE(side, source) "output" side ": " TENSOR("9, 8", source) ", lse" side ": " F32("9", source)
#define POSITIVE "{dist: uniform, low: 1, high: 9}"
#define SCALES(dtype, a_shape, b_shape)                                                                                \
    ", a_scale: {dtype: " dtype ", shape: [" a_shape "], random: " POSITIVE "}, b_scale: {dtype: " dtype               \
    ", shape: [" b_shape "], random: " POSITIVE "}"
#define SPARSE_PRODUCT(half, quarter)                                                                                  \
    "op: matmul, inputs: {a: " TENSOR("5, " half, "$X") ", b: " TENSOR(                                                \
        "$N, 7", "$Y") ", metadata: {dtype: u8, shape: [5, " quarter                                                   \
                       "], random: {dist: integers, low: 12, high: 15}}}"
#define HALVES "f16 bf16"
#define FLOATS HALVES " f32"
#define GPUS "ieee sm_70 sm_80 sm_90 gfx90a gfx942 gfx1100 gfx1201"
#define LONG "1 100 7168 131072"

static const struct {
    const char *program, *results, *dtypes, *targets, *sizes;
} rows[] = {
    {PRODUCT("", ""), "d", FLOATS " f64 i8", GPUS, LONG},
    {PRODUCT("out_dtype: $T, partial_dtype: $T", ""), "d", HALVES, "ieee sm_90", LONG},
    {PRODUCT("out_dtype: bf16", ""), "d", "f8e4m3fn f8e5m2", "ieee sm_89 sm_90 sm_120 gfx1201", LONG},
    {PRODUCT("intrinsic: wgmma", ""), "d", "f8e4m3fn f16", "sm_90", LONG},
    {PRODUCT("intrinsic: tf32", ""), "d", "f32", "ieee sm_80 gfx942", LONG},
    {PRODUCT("", ", c: " TENSOR("5, 7", "$Z")), "d", HALVES, "ieee sm_80 sm_90 gfx1100", "100 1024 16384"},
    {PRODUCT("out_dtype: bf16", SCALES("f32", "5, 1", "1, 7")), "d", "f8e4m3fn", "ieee sm_89 sm_90 sm_120", LONG},
    {PRODUCT("intrinsic: wgmma, promote_every: 128", SCALES("f32", "5, 4", "4, 1")), "d", "f8e4m3fn", "sm_90",
     "512 7168 131072"},
    {PRODUCT("", SCALES("f8e8m0fnu", "5, 8", "8, 7")), "d", "f4e2m1fn f6e3m2fn f8e5m2", "ieee sm_100 sm_120 gfx950",
     "256 7168 131072"},
    {PRODUCT("", SCALES("f8e4m3fn", "5, 16", "16, 7") ", alpha: " F32("1", POSITIVE)), "d", "f4e2m1fn", "ieee sm_120",
     "256 7168 131072"},
    {"op: matmul, inputs: {a: " TENSOR(
         "5, $N", "$X") ", b: {dtype: f4e2m1fn, shape: [$N, 7], random: $Y}, b_scale: " F32("4, 7", POSITIVE) "}",
     "d", HALVES, "ieee sm_90", "128 7168 131072"},
    {PRODUCT("k_splits: 4, partial_dtype: $T", ""), "d", HALVES, "ieee sm_90", "100 7168 131072"},
    {SPARSE_PRODUCT("3584", "1792"), "d", HALVES " f8e4m3fn i8", "ieee sm_89 gfx1201", "7168"},
    {ATTENTION("attention", "recipe: flash2"), "result lse", FLOATS, "ieee sm_90 gfx942", "2 300 131072"},
    {ATTENTION("attention", "scale: 3"), "result lse", HALVES " f8e4m3fn", "ieee sm_90", "2 300 32768"},
    {ATTENTION("attention", "partial_dtype: $T, score_dtype: $T"), "result", HALVES, "ieee", "300 131072"},
    {PAGED, "result lse", HALVES, "ieee sm_90", "2 75 32768"},
    {BACKWARD("3", "$N"), "grad_query grad_key grad_value", FLOATS, "ieee sm_90", "5 300 32768"},
    {BACKWARD("$N", "5"), "grad_query grad_key grad_value", FLOATS, "ieee sm_90", "300 32768"},
    {"op: lse_merge, inputs: {" SIDE("_a", "$X") ", " SIDE("_b", "$Y") "}", "output lse", FLOATS, "ieee", "1"},
    {LANES("softmax", ""), "result", FLOATS, "ieee", "2 1000 131072"},
    {LANES("reduce", "combiner: add"), "result", FLOATS " i32", "ieee", "3 1000 16384"},
    {LANES("reduce", "accumulator: f32"), "result", HALVES, "ieee", "1000 65536"},
    {ATTENTION("online_attention", "kv_tile: 64"), "output max sum", HALVES, "ieee", "2 300 32768"},
    {"op: attention_merge, inputs: {" STATE("_a") ", " STATE("_b") "}", "output max sum", "f32", "ieee", "1"},
    {"op: attention_finish, attrs: {out_dtype: $T}, inputs: {output: " F32("9, 4", "$X") ", sum: " F32("9",
                                                                                                       POSITIVE) "}",
     "result", FLOATS, "ieee", "1"},
    {SCATTER("combiner: add"), "result", FLOATS " f64 f8e5m2 i32", "ieee", "5 16 256 2000 20000"},
    {SCATTER("combiner: add, accumulator: f32"), "result", HALVES, "ieee", "5 256 20000"},
    {SCATTER("combiner: mul"), "result", FLOATS, "ieee", "5 30"},
    {SCATTER("combiner: max"), "result", HALVES, "ieee", "5 20000"},
    {SCATTER("combiner: replace"), "result", "f32", "ieee", "5 300"},
    {SCATTER("combiner: update - current"), "result", HALVES, "ieee", "5 300"},
    {LANES("subgroup_reduce", "combiner: add"), "result", FLOATS " f8e4m3fn i32", "ieee", "4 8 32 128"},
    {LANES("subgroup_reduce", "combiner: add, accumulator: f32"), "result", HALVES, "ieee", "4 128"},
    {LANES("subgroup_reduce", "combiner: mul"), "result", "bf16 f32", "ieee", "4 32"},
    {LANES("quad_reduce", "combiner: add"), "result", HALVES, "ieee", "64"},
    {LANES("quad_swap", "direction: vertical"), "result", HALVES, "ieee", "64"},
    {LANES("quad_broadcast", "index: 1"), "result", HALVES, "ieee", "64"},
    {LANES("shuffle_xor", "mask: 5"), "result", HALVES, "ieee", "64"},
    {LANES("convert", "to: f8e5m2"), "result", FLOATS, "ieee sm_90", "64"},
    {LANES("bitcast", "to: i16"), "result", HALVES, "ieee", "64"},
    {"op: arg_compare, inputs: {values: " TENSOR("6, $N", "$X") "}", "value index", FLOATS, "ieee", "9 131072"},
    {"op: map_scatter, attrs: {mapping: [63 - i0]}, inputs: {input: " TENSOR("64", "$X") ", output: " TENSOR("64",
                                                                                                             "$Y") "}",
     "result", HALVES, "ieee", "1"},
    {"op: alu, attrs: {instr: ex2.approx.f16}, inputs: {a: " TENSOR("64", "$X") "}", "d", "f16", "sm_90", "1"},
    {"op: mma, attrs: {" UNIT
     "}, inputs: {a: " TENSOR("32, 8", "$X") ", b: " TENSOR("32, 4", "$Y") ", c: " F32("32, 4", "$Z") "}",
     "d", HALVES, "ieee sm_80 sm_90", "1"},
    {"op: fragment_load, attrs: {operand: a, " UNIT "}, inputs: {matrix: " TENSOR("16, 16", "$X") "}", "fragment",
     HALVES, "sm_80", "1"},
    {"op: fragment_store, attrs: {" UNIT "}, inputs: {fragment: " F32("32, 4", "$X") "}", "matrix", HALVES, "sm_80",
     "1"},
    {"op: launch, attrs: {block: 1, args: [a], ptx: '.entry k(.param .u64 p) { ret; }'}, inputs: {a: " F32("64",
                                                                                                           "$X") "}",
     "a_out", "f32", "sm_80", "1"},
};

static const char *replaced(const char *text, const char *variable, const char *value) {
    const char *at = strstr(text, variable);
    return at ? replaced(test_format("%.*s%s%s", (int)(at - text), text, value, at + strlen(variable)), variable, value)
              : text;
}

// Every other seed has values of one sign, whose sums stagnate.
static const char *source(const char *dtype, size_t seed, size_t tensor) {
    const char *kind = seed % 2 ? "uniform" : "normal";
    return test_format("{dist: %s, seed: %zu}", *dtype == 'i' ? "integers, low: -9, high: 99" : kind,
                       3 * seed + tensor);
}

#define EACH_WORD(word, words)                                                                                         \
    for (char *word##_rest = test_format("%s", words), *(word); ((word) = strsep(&word##_rest, " "));)

static bool try_problem(size_t row, const char *dtype, const char *target, const char *size, size_t seed) {
    const char *yaml = replaced(replaced(rows[row].program, "$T", dtype), "$N", size);
    yaml = replaced(replaced(yaml, "$X", source(dtype, seed, 0)), "$Y", source(dtype, seed, 1));
    yaml = test_format("{target: %s, %s}", target, replaced(yaml, "$Z", source(dtype, seed, 2)));
    cf_case *test = try_open(yaml, cf_isa_best(), &(cf_error){0});
    if (!test) return false; // The target has no instruction for the dtype.
    ck_assert(cf_case_run(test, NULL));
    EACH_WORD(result, rows[row].results) assert_nonsense_never_passes(test, result, yaml);
    cf_case_close(test);
    return true;
}

// Sizes above 8,192 are tried only with the first `long_pairs` pairs of a dtype and a target.
static void try_row(size_t row, size_t first_seed, size_t long_pairs) {
    size_t pairs = 0, tried = 0;
    EACH_WORD(dtype, rows[row].dtypes) {
        EACH_WORD(target, rows[row].targets) {
            pairs++;
            EACH_WORD(size, rows[row].sizes) {
                if (pairs <= long_pairs || strtoul(size, NULL, 10) <= 8192)
                    tried += try_problem(row, dtype, target, size, first_seed + pairs);
            }
        }
    }
    ck_assert_uint_gt(tried, pairs / 2);
}
