// scripts/record-gpu, and the script that it packs. Where that needs a GPU, short shell scripts play the programs.
#include "tests/support/support.h"

#define LISTING(device, sizes)                                                                                         \
    "[{\"device\": \"" device "\", \"driver\": \"1\", \"kind\": \"hardware\", \"subgroup_sizes\": [" sizes "]}]"
#define NO_DEVICE "[{\"unavailable\": \"none\"}]"

// Every program prints its arguments. `conform run` also records a file, and then runs `afterwards`.
static void make_mock_bundle(const char *cuda, const char *vulkan, const char *afterwards) {
    shell("mkdir -p b/bin && cp -r '%s/tests/hardware' b && mv b/hardware/run b", SOURCE_DIR);
    write_text("b/bin/conform-cuda", test_format("#!/bin/sh\necho '%s'\n", cuda));
    write_text("b/bin/conform-vulkan", test_format("#!/bin/sh\necho '%s'\n", vulkan));
    write_text("b/bin/conform", test_format("#!/bin/sh\necho \"conform $*\"\n[ $1 = run ] || exit 0\n"
                                            "for last; do :; done\n"
                                            "case $* in *--record*) mkdir -p $last; touch $last/kept; esac\n%s\n",
                                            afterwards));
    shell("cd b/bin; for name in python3 conform-cuda-exhaust conform-cuda-tabulate nvidia-smi; do "
          "printf '#!/bin/sh\\necho \"$*\"\\n' >$name; done; chmod +x *");
}

static const char *packed(const char *file) { return shell("tar -xzOf recordings.tar.gz ./%s", file).output; }

START_TEST(every_case_file_is_run_and_the_most_valuable_parts_come_first) {
    make_mock_bundle(LISTING("NVIDIA H100", "32"), LISTING("Radeon", "32, 64"), "");
    shell("touch b/hardware/new.yaml b/hardware/new-library.yaml b/hardware/new_library.py");
    const outcome result = shell("b/run");
    assert_status(result, 0);
    assert_contains(shell("tar -xzOf recordings.tar.gz ./logs/summary | cut -d: -f1 | head -3 | xargs").output,
                    "rules flash-attention suite");
    assert_contains(packed("logs/rules"), " hardware/new.yaml");
    assert_contains(packed("logs/new-library"), "python3 hardware/new_library.py");
    assert_contains(packed("logs/vulkan-subgroup-64"), "--runner vulkan:subgroup=64");
    const outcome unused = shell("tar -xzf recordings.tar.gz && cd b && for file in hardware/*.yaml; do "
                                 "grep -q $file ../logs/* || echo $file; done");
    ck_assert_str_eq(unused.output, "");
    const char *files = shell("for archive in recordings*.tar.gz; do tar -tzf $archive; done").output;
    assert_contains(files, "recordings/nvidia-h100/kept");
    assert_contains(files, "recordings/nvidia-h100-pytorch/kept");
    assert_contains(files, "recordings/radeon-vulkan/kept");
    assert_contains(files, "tables/lg2.approx.ftz.f32-from-0x3f000000-step-1.gz");
}
END_TEST

static const struct {
    const char *cuda, *vulkan, *options, *missing;
} absences[] = {
    {LISTING("NVIDIA H100", "32"), NO_DEVICE, "--only rules", "vulkan: FAILED"},
    {NO_DEVICE, LISTING("NVIDIA H100", "32"), "--only vulkan", "cuda: FAILED"},
    {NO_DEVICE, LISTING("Radeon", "64"), "--only vulkan --expect cuda,vulkan", "cuda: FAILED"},
};

START_TEST(a_missing_device_is_a_logged_failure) {
    make_mock_bundle(absences[_i].cuda, absences[_i].vulkan, "");
    const outcome result = shell("b/run %s", absences[_i].options);
    assert_status(result, 1);
    assert_contains(packed("logs/summary"), absences[_i].missing);
    assert_contains(packed("logs/summary"), ": status 0");
    assert_contains(packed("logs/devices"), "conform list devices");
}
END_TEST

// The suite hangs, and the rules end. The run is sent the signal once the archive shows that.
static const char *const signals[] = {"TERM", "KILL"};

START_TEST(a_run_that_is_killed_leaves_what_it_has) {
    make_mock_bundle(
        LISTING("NVIDIA H100", "32"), LISTING("NVIDIA H100", "32"),
        test_format("case $2 in cases) echo $$ >'%s/hung'; exec sleep 60; esac", shell("printf $PWD").output));
    shell("TMPDIR=$PWD b/run --only '[rs]u*' >log & "
          "until [ -s hung ] && tar -xzOf recordings.tar.gz ./logs/summary | grep -q 'rules: status'; do "
          "sleep 0.1; kill -0 $! || break; done; kill -%s $!; wait $!; kill $(cat hung)",
          signals[_i]);
    assert_contains(packed("logs/summary"), _i == 0 ? "suite: stopped after" : "suite: still running");
    assert_contains(packed("logs/rules"), "hardware/arithmetic.yaml");
    assert_contains(shell("tar -tzf recordings.tar.gz").output, "recordings/nvidia-h100/kept");
}
END_TEST

// The result for c1238d46 was recorded on a GB200, in flash-attention's issue 2263.
START_TEST(a_table_holds_the_differences_of_the_results) {
    const char *words =
        shell("CONFORM_DEVICE=emulated conform-cuda-tabulate differences ex2.approx.ftz.f32 0 0xc1238d46 2 2>log | "
              "od -An -tx4")
            .output;
    ck_assert_str_eq(words, test_format(" 3f800000 %08x\n", 0x3a5b7d5cU - 0x3f800000U));
    const outcome too_many = shell("conform-cuda-tabulate differences ex2.approx.f16 0 1 65537");
    assert_status(too_many, 2);
}
END_TEST

START_TEST(the_bundle_is_small_and_whole_and_refuses_software) {
    const outcome made = shell("BUILT=${CONFORM%%/*} '%s/scripts/record-gpu' b.tar.gz && tar -xzf b.tar.gz && "
                               "test $(du -sm record-gpu | cut -f1) -lt 50",
                               SOURCE_DIR);
    assert_status(made, 0);
    assert_contains(shell("LD_LIBRARY_PATH=record-gpu/lib ldd record-gpu/bin/conform").output,
                    "record-gpu/lib/libsleef");
    assert_contains(shell("LD_LIBRARY_PATH=record-gpu/loaders ldd record-gpu/loaders/libEGL.so.1").output,
                    "record-gpu/loaders/libGLdispatch");
    const outcome result =
        shell("CUDA_VISIBLE_DEVICES= VK_DRIVER_FILES=$(ls /usr/share/vulkan/icd.d/lvp*) record-gpu/run");
    assert_status(result, 3);
    assert_contains(result.output, "no GPU was found");
    assert_contains(packed("logs/devices"), "llvmpipe");
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_test(tests, every_case_file_is_run_and_the_most_valuable_parts_come_first);
    ADD_TABLE_TEST(tests, a_missing_device_is_a_logged_failure, absences);
    ADD_TABLE_TEST(tests, a_run_that_is_killed_leaves_what_it_has, signals);
    if (have_nvrtc()) tcase_add_test(tests, a_table_holds_the_differences_of_the_results);
#ifdef __SANITIZE_ADDRESS__ // Then the programs are too large to bundle.
    (void)the_bundle_is_small_and_whole_and_refuses_software;
#else
    tcase_add_test(tests, the_bundle_is_small_and_whole_and_refuses_software);
#endif
    return true;
}
