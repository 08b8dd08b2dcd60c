// Every option of attention against a plain f64 softmax, within the worst case of its roundings.
#include "interp/numbers/real.h"
#include "tests/support/support.h"

#include <math.h>

enum { BATCHES = 2, HEADS = 4, KEY_HEADS = 2, QUERIES = 19, KEYS = 70, HEAD = 24, WIDTH = 5 };

typedef struct {
    const char *attrs, *inputs;
    int before, after; // 0 in both: no band.
    bool bottom_right, squares;
    double scale, softcap;
} option;

static const option options[] = {
    {""},
    {", scale: 0.3", .scale = 0.3},
    {", kv_tile: 16, exp2: portable"},
    {", exp2: native"},
    {", causal: top_left", .before = KEYS},
    {", causal: bottom_right", .before = KEYS, .bottom_right = true},
    {", window: [2, 30]", .before = 2, .after = 30},
    {", window: [6, -1], causal: bottom_right", .before = 6, .bottom_right = true},
    {", softcap: 1.5", .softcap = 1.5},
    {", score: s * s / 8", .squares = true},
    {"", ", mask: {dtype: i8, shape: [19, 70], random: {dist: bits}}"},
    {"", ", mask: {dtype: f32, shape: [19, 70], random: {dist: normal}}"},
    {", causal: bottom_right", ", kv_length: {dtype: i64, data: [33, 11]}", .before = KEYS, .bottom_right = true},
};

static const struct {
    const char *target, *dtype, *attrs;
} kernels[] = {
    {"ieee", "f32", "recipe: iree, kv_splits: 2"},
    {"sm_80", "f16", "recipe: iree"},
    {"gfx942", "bf16", "recipe: iree"},
    {"sm_120", "f8e4m3fn", "recipe: iree"},
    {"ieee", "f32", "recipe: flash2"},
    {"sm_90", "bf16", "recipe: flash2"},
    {"sm_70", "f16", "recipe: flash2, fuse_scale: false"},
    {"ieee", "f16", "scale_dtype: f16"},
};

static double value_at(const cf_tensor *tensor, size_t index) {
    return cf_to_double(tensor->dtype, cf_get(tensor, index));
}

typedef struct {
    double scores[KEYS], max, error; // `error` bounds that of any score.
} row_scores;

static row_scores score_row(const cf_case *test, const option *chosen, bool iree, int row) {
    const cf_tensor *query = tensor_of(test, "query"), *key = tensor_of(test, "key");
    const cf_value *mask = cf_program_find(&test->program, "mask"),
                   *lengths = cf_program_find(&test->program, "kv_length");
    const int position = row % QUERIES, key_head = row / QUERIES / (HEADS / KEY_HEADS);
    const int keys = lengths ? (int)cf_get(&lengths->tensor, (size_t)(key_head / KEY_HEADS)) : KEYS;
    const int diagonal = position + (chosen->bottom_right ? keys - QUERIES : 0);
    const bool fp8 = cf_size(query->dtype) == 1;
    const double scale = chosen->scale ? chosen->scale : 1 / sqrt(HEAD),
                 unit = cf_pow2(-cf_dtypes[query->dtype].fraction_bits - 1);
    row_scores out = {.max = -INFINITY};
    for (int j = 0; j < KEYS; j++) {
        double s = 0, magnitude = 0;
        for (int k = 0; k < HEAD; k++) {
            const double term =
                scale * value_at(query, row * HEAD + k) * value_at(key, (key_head * KEYS + j) * HEAD + k);
            s += term;
            magnitude += fabs(term);
        }
        // IREE's region sees scores in base-2 units, or unscaled for fp8.
        const double seen_as = !iree ? 1
                               : fp8 ? 1 / scale
                                     : M_LOG2E,
                     slope = chosen->squares ? fabs(s) * seen_as / 4 + 1 : 1;
        if (chosen->squares) s *= s * seen_as / 8;
        if (chosen->softcap) s = chosen->softcap * tanh(s / chosen->softcap);
        if (mask && cf_is_float(mask->tensor.dtype)) s += value_at(&mask->tensor, position * KEYS + j);
        if (mask && !cf_is_float(mask->tensor.dtype) && !(cf_get(&mask->tensor, position * KEYS + j) & 1))
            s = -INFINITY;
        if (j >= keys || (chosen->before && (j < diagonal - chosen->before || j > diagonal + chosen->after)))
            s = -INFINITY;
        out.scores[j] = s;
        out.max = fmax(out.max, s);
        out.error = fmax(out.error, slope * magnitude * ((iree && !fp8 ? 4 * unit : 0) + 0x1p-17));
    }
    return out;
}

static void check_row(const cf_case *test, const option *chosen, bool iree, int row) {
    const cf_tensor *value = tensor_of(test, "value"), *result = tensor_of(test, "result");
    const cf_dtype_info *info = &cf_dtypes[value->dtype];
    const row_scores row_of = score_row(test, chosen, iree, row);
    double total = 0;
    for (int j = 0; j < KEYS; j++) total += exp(row_of.scores[j] - row_of.max);
    for (int n = 0; n < WIDTH; n++) {
        const double got = value_at(result, row * WIDTH + n);
        double want = 0, magnitude = 0, underflow = 0;
        for (int j = 0; j < KEYS; j++) {
            const double v = value_at(value, (row / QUERIES / (HEADS / KEY_HEADS) * KEYS + j) * WIDTH + n);
            const double weight = exp(row_of.scores[j] - row_of.max);
            want += weight * v / total;
            magnitude += weight * fabs(v) / total;
            underflow += fmin(weight, cf_pow2(info->min_exponent - info->fraction_bits - 1)) * fabs(v) / total;
        }
        const double bound =
            (expm1(2 * row_of.error) + cf_pow2(-info->fraction_bits - 1) + 0x1p-15) * magnitude + underflow;
        if (isinf(row_of.max) ? (iree ? !isnan(got) : got != 0) : !(fabs(got - want) <= bound))
            ck_abort_msg("row %d, column %d: %g, not %g within %g", row, n, got, want, bound);
    }
    const double lse = value_at(tensor_of(test, "lse"), (size_t)row);
    ck_assert(isinf(row_of.max) ? lse == -INFINITY : fabs(lse - row_of.max - log(total)) <= row_of.error + 0x1p-15);
}

START_TEST(options_agree_with_f64) {
    const option *chosen = &options[_i % CF_COUNT(options)];
    const size_t kernel = _i / CF_COUNT(options);
    const char *dtype = kernels[kernel].dtype;
    const cf_case *test =
        run_case(test_format("{target: %s, op: attention, attrs: {%s, out_dtype: f32%s}, inputs: {"
                             "query: {dtype: %s, shape: [%d, %d, %d, %d], random: {dist: normal, seed: 1}},"
                             "key: {dtype: %s, shape: [%d, %d, %d, %d], random: {dist: normal, seed: 2}},"
                             "value: {dtype: %s, shape: [%d, %d, %d, %d], random: {dist: normal, seed: 3}}%s}}",
                             kernels[kernel].target, kernels[kernel].attrs, chosen->attrs, dtype, BATCHES, HEADS,
                             QUERIES, HEAD, dtype, BATCHES, KEY_HEADS, KEYS, HEAD, dtype, BATCHES, KEY_HEADS, KEYS,
                             WIDTH, chosen->inputs ? chosen->inputs : ""),
                 cf_isa_best());
    for (int row = 0; row < BATCHES * HEADS * QUERIES; row++)
        check_row(test, chosen, !strstr(kernels[kernel].attrs, "flash2"), row);
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_loop_test(tests, options_agree_with_f64, 0, (int)(CF_COUNT(options) * CF_COUNT(kernels)));
    return true;
}
