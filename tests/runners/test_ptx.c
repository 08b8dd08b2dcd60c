// Every kernel file compiles to machine code for each GPU generation, and uses the instructions that it is meant to.
#include "tests/runners/cuda_targets.h"

#include <glob.h>

#define KERNELS SOURCE_DIR "/conformance"

static const struct {
    const char *test_case, *instructions[4];
    int first_sm, last_sm;
} uses[] = {
    {"mma-random-T=f16-M=1-N=1-K=7", {"wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32"}, 75, 75},
    {"mma-random-T=f16-M=1-N=1-K=7", {"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"}, 80},
    {"mma-random-other-floats-T=f32", {"fma.rn.f32"}},
    {"mma-random-other-floats-T=f8e4m3fn", {"mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32"}, 89},
    {"fragments-mma-sync-T=f16-K=8", {"mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"}},
    {"fragments-wmma-f16-T=f16-LAYOUTS=row.col", {"wmma.load.a.sync", "wmma.mma.sync", "wmma.store.d.sync"}},
    {"unit-mma", {"mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"}},
    {"unit-wmma", {"wmma.load.b.sync.aligned.col", "wmma.mma.sync.aligned.row.col.m32n8k16"}},
    {"unit-wgmma", {"wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16"}, 90, 90},
    {"unit-sparse", {"mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32"}, 80},
    {"mma-sparse-fragments", {"mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"}, 80},
    {"mma-scaled-random-nvfp4", {"kind::mxf4nvf4.block_scale.scale_vec::4X"}, 120},
    {"attention-random-merged-T=f16", {"mma.sync.aligned.", "shfl.sync.bfly"}},
    {"attention-random-masked-T=bf16-RECIPE=flash2",
     {"m16n8k16.row.col.f32.bf16.bf16.f32", "ex2.approx.ftz.f32", "rcp.approx.ftz.f32", "shfl.sync.bfly"},
     80},
    {"alu-random-OP=add.rn-T=f16", {"add.rn.f16x2"}},
    {"alu-random-OP=mul.rn-T=bf16", {"mul.rn.bf16x2"}, 90},
    {"alu-random-OP=max.NaN-T=bf16", {"max.NaN.bf16x2"}, 80},
    {"scatter-random-atomic-T=f16-COMBINER=add-SLOTS=7", {"red.add.noftz.f16"}},
    {"scatter-random-atomic-T=bf16-COMBINER=add-SLOTS=7", {"atom.cas.b32"}, 75, 89},
    {"scatter-random-atomic-T=bf16-COMBINER=add-SLOTS=7", {"red.add.noftz.bf16"}, 90},
    {"map-scatter-masked-tail-T=f16", {"st."}},
    {"arg-compare-subnormals-T=f16", {"shfl.sync.bfly"}},
    {"quad-reduce-horizontal-first", {"shfl.sync.bfly", "add.rn.f16"}},
    {"reduce-long", {"add.rn.f32"}},
    {"lse-merge-T=f16", {"st."}},
    {"softmax-long-COMPARE=bits", {"st."}},
    {"convert-random-T=f16-MODE=nearest_even", {"cvt.rn.f16.f32"}},
    {"convert-to-integers", {"st."}},
    {"attention-backward-T=f16", {"mma.sync.aligned."}},
    {"mma-random-split", {"add.rn.f32"}},
    {"mma-tcgen05-random-T=f16", {"tcgen05.mma"}, 100, 100},
};

#define MATMUL(name, intrinsic)                                                                                        \
    "---\n{name: " name ", op: matmul, attrs: {intrinsic: " intrinsic                                                  \
    "}, inputs: {a: &x {dtype: f16, data: [[1]]}, b: *x}}\n"

START_TEST(kernels_compile_to_their_instructions) {
    const int sm = cuda_targets[_i];
    write_text(
        "units.yaml",
        MATMUL("unit-mma", "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32")
            MATMUL("unit-wmma", "wmma.mma.sync.aligned.row.col.m32n8k16.f32.f32") MATMUL(
                "unit-wgmma",
                "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16") "---\n{name: unit-sparse, op: matmul, inputs: "
                                                                      "{a: {dtype: f16, data: [[1, 1]]}, b: {dtype: "
                                                                      "f16, shape: [4, 1], fill: 1}, metadata: {dtype: "
                                                                      "u8, data: [[4]]}}}\n");
    // Each file leaves its name in the PTX of the kernels that include it.
    shell("for f in '%s'/*/*/*.kernel; do n=$(basename \"$f\" .kernel); "
          "{ cat \"$f\"; echo \"__device__ int from_${n}_kernel;\"; } >$n.kernel; done",
          KERNELS);
    setenv("CONFORM_KERNELS", ".", 1);
    // No case brings these to NVRTC: three are GLSL, and slow_ptx compiles the last.
    const char *all = "from_vulkan_kernel from_probe_kernel from_alu_in_glsl_kernel from_tabulate_kernel";
    if (sm != 100) all = test_format("%s from_product_tcgen05_kernel", all);
    if (sm < 80)
        all = test_format("%s from_form_kernel from_form_matmul_kernel from_form_mma_kernel", all); // No sparsity.
    for (size_t i = 0; i < CF_COUNT(uses); i++) {
        if (sm < uses[i].first_sm || (uses[i].last_sm && sm > uses[i].last_sm)) continue;
        const outcome written =
            shell("rm -rf o; conform eval '%s/cases/' units.yaml --filter '%s' --target sm_%d --out o", SOURCE_DIR,
                  uses[i].test_case, sm);
        assert_status(written, 0);
        const char *ptx = compile_folders(sm);
        assert_contains(ptx, test_format(".target sm_%d", sm));
        for (size_t j = 0; j < 4 && uses[i].instructions[j]; j++) assert_contains(ptx, uses[i].instructions[j]);
        all = test_format("%s%s", all, shell("grep -o 'from_[a-z_0-9]*' ptx").output);
    }
    glob_t files;
    ck_assert_int_eq(glob("*.kernel", 0, NULL, &files), 0);
    for (char **file = files.gl_pathv; *file; file++)
        assert_contains(all, test_format("from_%.*s_kernel", (int)strcspn(*file, "."), *file));
    globfree(&files);
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, kernels_compile_to_their_instructions, cuda_targets);
    return have_nvrtc();
}
