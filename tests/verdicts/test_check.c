// conform check and conform explain on dumps, which numpy writes as users do.
#include "ops/attention/quick_sums.h"
#include "ops/mma/sums.h"
#include "tests/support/support.h"

#include <math.h>

// q, k and v, and out as plain f64 attention gives it.
static const char preamble[] =
    "import pickle, zipfile, numpy as np\n"
    "random = np.random.default_rng(1)\n"
    "q, k, v = (random.normal(size=(1, 2, n, 32)).astype(np.float16) for n in (80, 100, 100))\n"
    "def attend(q=q, k=k, v=v, scale=32**-0.5, scores=np.float64, dtype=np.float16):\n"
    "    s = (q.astype(float) @ k.astype(float).swapaxes(-1, -2) * scale).astype(scores).astype(float)\n"
    "    p = np.exp(s - s.max(-1, keepdims=True))\n"
    "    return (p / p.sum(-1, keepdims=True) @ v.astype(float)).astype(dtype)\n"
    "out = attend()\n"
    "np.savez('in', q=q, k=k, v=v)\n"
    "a, b = q[0, 0], k[0, 0].T\n"
    "product = a.astype(np.float32) @ b.astype(np.float32)\n";

#define ADDS "--set dimension_map=[0] --set unique_indices=false --set combiner=add"
#define WIDE_INDEX_ADD                                                                                                 \
    "index = np.arange(80) % 16; total = np.zeros((16, 32), 'f'); np.add.at(total, index, a)\n"                        \
    "np.savez('d', src=a, index=index, dst=0 * a[:16], out=total.astype('e'))"
#define ROUNDED_BEFORE_BIAS "np.savez('d', a=a, b=b, bias=4 * b[0], out=product.astype('e') + 4 * b[0])"
#define CUT_TO_TF32                                                                                                    \
    "x = random.normal(size=(64, 64)).astype('f'); cut = (x.view('I') & 0xffffe000).view('f')\n"                       \
    "np.savez('d', a=x, b=x, out=cut @ cut)"

static const struct {
    const char *python, *command;
    int status;
    const char *output;
} examples[] = {
    {"np.savez_compressed('d', Q=q, K=k, V=v, O=out, step=1)", "check attention d.npz", 0, "not used from d.npz: step"},
    {"np.save('out', out)", "check attention in.npz out.npy", 0, "assumed: causal=none, scale=0.1767766"},
    {"np.save('a=b:c', out[0])", "check attention in.npz o=a=b:c.npy", 0, "noise test passes"},
    {"np.savez('d', x=out)", "check attention in.npz result=d.npz --json", 0, "\"status\": \"pass\""},
    {"np.savez('d', q=q, k=k, v=v, out=out * 2, good=out)", "check attention d.npz out=d.npz:good", 0, "pass"},
    {"np.savez('d', q=q, k=k, v=v, out=out, o=out)", "check attention d.npz", 2, "can stand for 'result'"},
    {"np.savez('d', q=q, k=k, v=v, result=out, out=out * 2)", "check attention d.npz", 2, "can stand for 'result'"},
    {"np.savez('d', q=q, k=k, v=v, result=out, out=out * 2)", "check attention d.npz --ignore out", 0,
     "ignored in d.npz: out"},
    {"np.savez('d', q=q, k=k, v=v, out=out, logitScales=q)", "check attention d.npz", 2, "looks like a scale"},
    {"np.savez('d', q=q, k=k, v=v, out=out, attention_chunk=8)", "check attention d.npz", 2, "looks like a mask"},
    {"np.savez('d', q=q, k=k, v=v, out=out, attn_logit_softcapping=1)", "check attention d.npz", 1, "allowance"},
    {"np.savez('d', q=q, k=k, v=v, out=out, activation='gelu')", "check attention d.npz", 2, "an activation function"},
    {"x = np.arange(16, dtype='f').reshape(4, 4); np.savez('d', x=x, out=x.sum(0), dim=0)",
     "check reduce d.npz --set combiner=add", 0, "dim=0"},
    {"x = np.arange(16, dtype='f').reshape(4, 4); np.savez('d', x=x, out=x.sum(1), dim=0)",
     "check reduce d.npz --set combiner=add", 1, "allowance"},
    {"np.savez('d', q=q, k=k, v=v, out=out, dq=q, dk=k)", "check attention d.npz --ignore dq", 2,
     "'dk' looks like a gradient"},
    {"np.savez('d', q=q, k=k, v=v, out=out, dq=q, dk=k)", "explain attention d.npz --ignore 'd?'", 0, "pass"},
    {"np.savez('d', q=q, k=k, v=v, out=attend(scale=0.1), scale=0.1)", "check attention d.npz", 0,
     "from d.npz: scale=0.1"},
    {"np.savez('d', q=q, k=k, v=v, out=out, scale=0.1)", "check attention d.npz", 1, "outside the allowance"},
    {"np.savez('d', q=q, k=k, v=v, out=attend(scale=0.2), scale=0.1)", "check attention d.npz --set scale=0.2", 0,
     "overrides"},
    {"np.savez('d', q=q, k=k, v=v, out=out, causal='top_left')", "check attention d.npz", 2, "looks like an attribute"},
    {"np.savez('d', values=a, index=a.argmax(1), best=a.max(1))", "check arg_compare d.npz", 2,
     "the key 'best' is not used"},
    {"np.savez('d', values=a, index=a.argmax(1), best=a.max(1))", "check arg_compare d.npz --ignore best", 0, "pass"},
    {"out.tofile('o.bin')", "check attention in.npz out=1x2x80x32xf16=@o.bin", 0, "pass"},
    {"np.save('o', out)", "check attention in.npz out=o.npy --compare bits", 1, "elements differ"},
    {"np.save('o', out)", "check attention in.npz out=o.npy --compare atol=0.01,rtol=0.01", 0, "atol 0.01, rtol 0.01"},
    {"np.save('o', out)", "check attention in.npz out=o.npy --compare close", 2, "ulp=N"},
    {"np.save('o', out)", "check attention in.npz out=o.npy --set casual=top_left", 2, "'causal'"},
    {"np.save('o', out)", "check attention in.npz out=o.npy --set 'window=[1,'", 2, "in the value of window"},
    {"np.save('o', out)", "check attention in.npz out=o.npy --set 'score=s > 0 ? s : s'", 0, "pass"},
    {"np.save('o', attend(k=k[..., :32, :], v=v[..., :32, :]))", "check attention in.npz out=o.npy kv_length=32", 0,
     "kv_length i32 []"},
    {"np.save('o', attend(k=k[..., :32, :], v=v[..., :32, :]))",
     "check attention in.npz out=o.npy --set kv_length=32 --set softcap=0", 0, "pass"},
    {"np.savez('d', **{n: x[0].swapaxes(0, 1) for n, x in dict(q=q, k=k, v=v, out=out).items()})",
     "check attention d.npz", 2, "[tokens, heads, size], set layout=shd"},
    {"np.savez('d', **{n: x[0].swapaxes(0, 1) for n, x in dict(q=q, k=k, v=v, out=out).items()})",
     "check attention d.npz --set layout=shd", 0, "pass"},
    {"np.savez('d', **{n: x[0].swapaxes(0, 1) for n, x in dict(q=k, k=k, v=v, out=attend(q=k)).items()})",
     "check attention d.npz", 1, "set layout=shd"},
    {"np.savez('d', x=a, out=a.argmax(-1))", "check arg_compare d.npz --set dimension=-1", 0, "taken as the index"},
    {"np.savez('d', x=a, out=a.argmax(-1) + 2**32)", "check arg_compare d.npz", 1, "do not fit i32"},
    {WIDE_INDEX_ADD, "check scatter d.npz --set combiner=add", 0, "it would have caught"},
    {WIDE_INDEX_ADD, "check scatter d.npz --set combiner=add --set accumulator=f32", 0,
     "dimension_map=[0], unique_indices=false"},
    {ROUNDED_BEFORE_BIAS, "check matmul d.npz", 1, "product_dtype=f16"},
    {ROUNDED_BEFORE_BIAS, "check matmul d.npz --set product_dtype=f16", 0, "pass"},
    {CUT_TO_TF32, "check matmul d.npz", 1, "set intrinsic=tf32"},
    {CUT_TO_TF32, "explain matmul d.npz", 1, "fail"},
    {CUT_TO_TF32, "check matmul d.npz --set intrinsic=tf32", 0, "pass"},
    {"k[..., 99, :] = np.nan; np.savez('d', q=q, k=k, v=v, mask=np.arange(100) < 99, out=out * np.nan)",
     "check attention d.npz", 3, "to decide: "},
    {"k[..., 99, :] = np.nan; s = q.astype(float) @ k[..., :99, :].swapaxes(-1, -2) * 32**-0.5\n"
     "np.savez('d', q=q, k=k, v=v, mask=np.arange(100) < 99, lse=np.log(np.exp(s).sum(-1)).astype('f'))",
     "check attention d.npz", 0, "pass"},
    {"mask = np.full((80, 1), -1e9, 'f') * (np.arange(80)[:, None] < 9); np.savez('d', q=q, k=k, v=v, mask=mask, "
     "out=out)",
     "check attention d.npz", 0, "no score lost"},
    {"", "check attention in.npz", 2, "nothing to judge"},
    {"np.save('o', out)", "check attention in.npz reslt=o.npy", 2, "'result'"},

    {"np.save('o', out.swapaxes(1, 2))", "check attention in.npz out=o.npy", 2, "transposed"},
    {"out.swapaxes(1, 2).tofile('o.bin')", "check attention in.npz out=1x2x80x32xf16=@o.bin", 1, "not contiguous"},
    {"np.save('kt', k.swapaxes(2, 3).reshape(k.shape)); np.save('o', out)", "check attention in.npz k=kt.npy o.npy", 1,
     "of 'key' lie in memory"},
    {"np.pad(out, 1).tofile('o.bin')", "check attention in.npz out=1x2x80x32xf16=@o.bin", 2, "not contiguous"},
    {"np.savez('d', **{n: x.view('V2') for n, x in zip('qkvo', (q, k, v, out))})", "check attention d.npz", 1,
     "the bits of f16, but the dtype bf16"},
    {"np.savez('d', **{n: x.view('i2') for n, x in zip('qkvo', (q, k, v, out))})", "check attention d.npz", 2,
     "=@FILE"},
    {"np.savez('d', **{n: x.view('i2') for n, x in zip('qkvo', (q, k, v, out))})", "check attention f16=@d.npz", 0,
     "pass"},
    {"np.savez('d', **{n: x.astype('f4') for n, x in zip('qkvo', (q, k, v, out))})", "check attention d.npz", 1,
     "widened"},
    {"np.savez('d', **{n: x.astype('f4') for n, x in zip('qkvo', (q, k, v, out))})", "check attention f16=@d.npz", 0,
     "pass"},
    {"np.save('o', attend(dtype='f4'))", "check attention in.npz out=f16=@o.npy", 2, "that f16 cannot hold"},
    {"np.savez('d', **{n: x.swapaxes(1, 2) for n, x in zip('qkvo', (q, q, q, attend(q, q, q)))})",
     "check attention d.npz", 1, "layout=bshd"},
    {"z = zipfile.ZipFile('d.pt', 'w'); z.writestr('d/data.pkl', ''); z.close()", "check attention d.pt", 2,
     "a file of torch.save"},
    {"np.savez('d', q=q, k=k, v=v, out=out, attn_mask=None, scale=None)", "check attention d.npz", 0, "pass"},
    {"np.savez('d', q=q, k=k, v=v, out=out, attn_mask={'a': None})", "check attention d.npz", 2, "or as None"},
    {"np.savez('d', q=q, k=k, v=v, out=attend(v=v / 2), v_scale=0.5)", "check attention d.npz", 0, "v_scale f32 []"},
    {"np.savez('d', q=q, k=k, v=v, out=out, stats=q[..., 0])", "check attention d.npz", 2, "'lse' is missing"},
    {"np.savez('d', q=q, k=k, v=v, out=out, stats=q[..., 0])", "check attention d.npz --ignore stats", 0, "pass"},
    {"np.savez('d', out=out); b = bytearray(open('d.npz', 'rb').read()); b[900] ^= 1; open('d.npz', 'wb').write(b)",
     "check attention in.npz d.npz", 2, "damaged"},

    {"np.savez('d', q=q * 8, k=k, v=v, out=attend(q * 8, scores='f2'))", "check attention d.npz", 1, "score_dtype=f16"},
    {"np.savez('d', q=q * 8, k=k, v=v, out=attend(q * 8, scores='f2'))", "check attention d.npz --set score_dtype=f16",
     0, "pass"},
    {"np.savez('d', q=q * 0, k=k, v=v, out=attend(q * 0))", "check attention d.npz", 0, "too flat"},
    {"np.savez('d', a=a[:1], b=b[:, :2], d=product[:1, :2])", "check matmul d.npz", 0, "too few outputs"},
    {"np.savez('d', a=a, b=b, c=product)", "check matmul d.npz", 2, "d=FILE:c"},
    {"np.savez('d', a=a, b=b, c=product.astype('f2'))", "check matmul d.npz d=d.npz:c", 0, "out_dtype=f16"},
    {"np.savez('d', a=a, b=b, d=(a[:, :16] @ b[:16]).astype('f4') + a[:, 16:] @ b[16:])", "check matmul d.npz", 1,
     "partial_dtype=f16"},
    {"np.savez('d', a=a, b=b, c=a[:, :1], d=(product + a[:, :1]).astype('f2'))", "check matmul d.npz", 0,
     "taken as a bias"},
    {"np.savez('d', a=a, b=b, c=a[:, :1] / 16, d=product.astype('f2'))", "explain matmul d.npz", 1, "'c' is not added"},
    {"np.savez('d', q, k, v, out)", "check attention d.npz", 2, "arr_0, arr_1"},
    {"np.savez('d', **{'o:0': out})", "check attention in.npz out=d.npz:o:0", 0, "pass"},
    {"np.savez('d', src=np.ones(2, 'f2'), idx=[0, 0], dst=np.float16([2048]), out=np.float16([2050]))",
     "check scatter d.npz " ADDS, 0, "pass"},
    {"np.savez('d', x=a, index=a.argmax(-1))", "check arg_compare d.npz", 0, "dimension=1"},

    {"np.save('o', out)", "explain attention in.npz o.npy", 0, "a correct kernel can"},
    {"np.save('o', attend(scale=1))", "explain attention in.npz o.npy", 1, "the scale is missing"},
    {"np.save('o', attend(scale=0.15))", "explain attention in.npz o.npy", 1, "it acts as 0.15,"},
    {"np.save('o', attend(k=k[:, :, :64], v=v[:, :, :64]))", "explain attention in.npz o.npy --json", 1,
     "dropped_tail"},
    {"np.save('o', out * 1.02)", "explain attention in.npz o.npy", 1, "is multiplied by 1.02"},
    {"np.savez('d', q=q * 8, k=k, v=v, out=attend(q * 8, scores='f2'))", "explain attention d.npz", 1, "cause: scores"},
    {"q = np.concatenate([q, -q], 1); np.savez('d', q=q, k=k, v=v, o=attend(q, k[:, [0, 1, 0, 1]], v[:, [0, 1, 0, "
     "1]]))",
     "explain attention d.npz", 1, "head modulo 2"},
    {"d = 0\nfor i in range(32): d = (d + np.outer(a[:, i].astype('f4'), b[i])).astype('f2')\nnp.savez('d', a=a, b=b, "
     "d=d)",
     "explain matmul d.npz", 1, "after every product"},
    {"y = a[:9] * 0\nfor i in range(79, 2, -1): y[i % 9] += a[i]\nnp.savez('d', src=a, idx=np.arange(80) % 9, dst=y * "
     "0, out=y)",
     "explain scatter d.npz " ADDS, 1, "3 of the 80 never arrive"},
    {"out[0, 1, 64:] += random.random((16, 32)); np.save('o', out)", "explain attention in.npz o.npy", 1,
     "queries: 16 of 80, at 64-79, which is the last"},
    {"product[:, 1::4] = 0; np.savez('d', a=a, b=b, d=product)", "explain matmul d.npz", 1, "at 1 of every 4"},
    {"i = random.integers(0, 9, 80); y = np.zeros((9, 32), 'f2'); y[i] += a; np.savez('d', src=a, idx=i, dst=y * 0, "
     "out=y)",
     "explain scatter d.npz " ADDS, 1, "only the last counts"},
    {"np.savez('d', x=[1] * 4, active=[False] * 4, y=[1] * 4)", "explain quad_swap d.npz --set direction=0", 3,
     "unchecked"},
    {"np.savez('d', x=[[1., 3, 3]], index=[2])", "explain arg_compare d.npz", 0, "the other tie rule"},
};

START_TEST(a_dump_gets_its_verdict) {
    write_text("make.py", test_format("%s%s\n", preamble, examples[_i].python));
    const outcome result = shell("python3 make.py || exit 9; set -f; conform %s", examples[_i].command);
    assert_status(result, examples[_i].status);
    assert_contains(result.output, examples[_i].output);
}
END_TEST

START_TEST(the_line_for_a_pickle_converts_it) {
    write_text("make.py", test_format("%sall = dict(q=q, k=k, v=v, out=out)\n%s\n", preamble,
                                      _i ? "np.save('d.npy', all)" : "pickle.dump(all, open('d.pkl', 'wb'))"));
    const outcome result =
        shell("python3 make.py; f=$(ls d.*); conform check attention out=$f 2>&1 | sed -n 's/.*convert it: //p' | sh; "
              "conform check attention $f.npz");
    assert_status(result, 0);
    // It writes over nothing.
    assert_contains(
        shell("f=$(ls d.* | head -1); conform check attention out=$f 2>&1 | sed -n 's/.*convert it: //p' | sh 2>&1")
            .output,
        "FileExistsError");
}
END_TEST

static const char *const kernels[][3] = {
    {"sm_90", "recipe: flash2, kv_tile: 128", "identical to flash2, sm_90, kv_tile 128, exp2 native\n"},
    {"gfx942", "kv_tile: 32, kv_splits: 3, exp2: native",
     "identical to iree, gfx942, kv_tile 32, kv_splits 3, exp2 native\n"},
    {"sm_80", "recipe: flash2, kv_tile: 512, fuse_scale: false, exp2: portable", "apart: kv_tile 512, 1024\n"},
};

START_TEST(the_settings_of_a_kernel_are_found) {
    write_text("c.yaml", test_format("{target: %s, op: attention, attrs: {%s, out_dtype: f32}, inputs: {"
                                     "query: {dtype: f16, shape: [2, 70, 32], random: {dist: normal, seed: 1}},"
                                     "key: {dtype: f16, shape: [2, 300, 32], random: {dist: normal, seed: 2}},"
                                     "value: {dtype: f16, shape: [2, 300, 16], random: {dist: normal, seed: 3}}}}",
                                     kernels[_i][0], kernels[_i][1]));
    const outcome result = shell("conform eval c.yaml --out . && conform explain attention c/*.safetensors");
    assert_status(result, 0);
    assert_contains(result.output, kernels[_i][2]);
}
END_TEST

START_TEST(tuned_sums_equal_the_definition) {
    typedef struct {
        cf_lane_factors own[CF_SUM_DEPTH];
        cf_shared_factors shared;
        cf_sums sums[CF_ISA_COUNT][CF_SUM_COUNT];
    } problem;
    problem *all = cf_alloc_buffer(test_arena(), sizeof *all, CF_NOWHERE, &(cf_error){0});
    stream random = {(uint64_t)_i};
    for (double *x = (double *)all; x < (double *)&all->shared.count; x++)
        *x = ldexp((double)(int32_t)next_word(&random), -(int)next_below(&random, 40));
    const size_t count = 1 + next_below(&random, CF_SUM_COUNT), depth = 1 + next_below(&random, CF_SUM_DEPTH);
    all->shared.count = count;
    all->shared.depth = depth;
    all->shared.sum_stride = _i & 1 ? depth : 1;
    all->shared.k_stride = _i & 1 ? 1 : count;
    const size_t lanes = _i & 4 ? 1 + next_below(&random, CF_SUM_LANES) : CF_SUM_LANES;
    for (cf_isa isa = CF_ISA_SCALAR; isa <= cf_isa_best(); isa++) {
        for (int pass = 0; pass < 2; pass++) cf_add_terms(isa, all->own, lanes, &all->shared, _i & 2, all->sums[isa]);
        cf_add_one_sum(isa, all->own->weight, all->shared.magnitude, &all->shared, all->sums[isa]->squares);
        const cf_sum_lanes *tuned = (cf_sum_lanes *)all->sums[isa], *defined = (cf_sum_lanes *)all->sums[CF_ISA_SCALAR];
        for (size_t i = 0; i < CF_SUM_COUNT * (sizeof(cf_sums) / sizeof(cf_sum_lanes)); i++)
            ck_assert_mem_eq(tuned[i], defined[i], lanes * sizeof(double));
    }
    ck_assert(all->sums[0][count - 1].total[lanes - 1] != 0);
}
END_TEST

START_TEST(tuned_quick_products_equal_the_definition) {
    enum { ROWS = 2 * CF_QUICK_ROWS, DEPTH = 19, WIDEST = 4 * CF_QUICK_WIDTH };
    static float a[ROWS * DEPTH], b[DEPTH * WIDEST], out[CF_ISA_COUNT][ROWS * WIDEST];
    stream random = {(uint64_t)_i};
    for (size_t i = 0; i < CF_COUNT(a); i++) a[i] = (float)(int32_t)next_word(&random);
    for (size_t i = 0; i < CF_COUNT(b); i++) b[i] = (float)(int32_t)next_word(&random);
    memset(out, 0, sizeof out);
    for (cf_isa isa = CF_ISA_SCALAR; isa <= cf_isa_best(); isa++) {
        cf_quick_kernel *const tuned = CF_SIMD_PICK(isa, cf_quick_product);
        for (int pass = 0; pass < 2; pass++)
            (tuned ? tuned : cf_define_quick_product)(a, b, ROWS, DEPTH, (size_t)_i * CF_QUICK_WIDTH, out[isa]);
        ck_assert_mem_eq(out[isa], out[CF_ISA_SCALAR], sizeof out[0]);
    }
    ck_assert(out[0][0] != 0);
}
END_TEST

static const cf_dtype factor_dtypes[] = {CF_F16, CF_BF16, CF_F32};

START_TEST(tuned_factors_equal_the_definition) {
    enum { COUNT = 5, DEPTH = 32, STRIDE = 40 };
    const cf_sum_model model = {.smallest_input = 0x1p-14};
    const cf_dtype dtype = factor_dtypes[_i];
    static cf_shared_factors want, got;
    stream random = {(uint64_t)_i};
    for (int round = 0; round < 50; round++) {
        uint32_t memory[COUNT * STRIDE];
        for (size_t i = 0; i < CF_COUNT(memory); i++)
            memory[i] = next_below(&random, 8) ? (uint32_t)next_word(&random) : 0;
        const cf_matrix matrix = {dtype, memory, STRIDE, 1};
        cf_load_shared_factors(CF_ISA_SCALAR, &model, matrix, COUNT, DEPTH, &want);
        for (cf_isa isa = CF_ISA_SCALAR + 1; isa <= cf_isa_best(); isa++) {
            cf_load_shared_factors(isa, &model, matrix, COUNT, DEPTH, &got);
            bool is_finite = true;
            for (size_t i = 0; i < (size_t)COUNT * DEPTH; i++) {
                is_finite &= isfinite(want.value[i]) != 0;
                ck_assert(isnan(want.value[i])
                              ? isnan(got.value[i]) && isnan(got.magnitude[i])
                              : got.value[i] == want.value[i] && got.magnitude[i] == want.magnitude[i]);
            }
            ck_assert(got.is_surely_finite == is_finite);
        }
    }
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, a_dump_gets_its_verdict, examples);
    tcase_add_loop_test(tests, the_line_for_a_pickle_converts_it, 0, 2);
    ADD_TABLE_TEST(tests, the_settings_of_a_kernel_are_found, kernels);
    tcase_add_loop_test(tests, tuned_sums_equal_the_definition, 0, 8);
    tcase_add_loop_test(tests, tuned_quick_products_equal_the_definition, 1, 5);
    ADD_TABLE_TEST(tests, tuned_factors_equal_the_definition, factor_dtypes);
    return true;
}
