// The suite on a current lavapipe, under a current validation layer. Debian 12's predate cooperative matrices, so
// both come from conda-forge. CONFORM_VULKAN_PREFIX names an environment that has them already.
#include "tests/support/support.h"

#include <stdlib.h>

#define PACKAGES "'mesa-lavapipe>=26.2' 'vulkan-validation-layers>=1.4.341' libvulkan-loader"

// Synchronization is not validated by default.
#define VALIDATED                                                                                                      \
    "p=$CONFORM_VULKAN_PREFIX; export LD_LIBRARY_PATH=\"$p/lib\" VK_LAYER_PATH=\"$p/share/vulkan/explicit_layer.d\" "  \
    "VK_DRIVER_FILES=\"$(ls \"$p\"/share/vulkan/icd.d/lvp*)\" VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation "         \
    "VK_KHRONOS_VALIDATION_VALIDATE_SYNC=true; "

// lavapipe offers one subgroup size, which is its vector width in words. Only at 8 has it cooperative matrices.
static const int subgroup_sizes[] = {8, 4, 16};

START_TEST(the_suite_passes_and_the_layer_is_silent) {
    const int size = subgroup_sizes[_i];
    if (size == 16 && strcmp(cf_isa_name(cf_isa_best()), "avx512") != 0) {
        puts("skipped: without AVX-512, lavapipe's compiler crashes on subgroups of 16");
        return;
    }
    assert_contains(shell(VALIDATED "VK_LOADER_DEBUG=layer conform-vulkan --list 2>&1 | grep -i insert").output,
                    "VK_LAYER_KHRONOS_validation");
    const outcome result =
        shell(VALIDATED "LP_NATIVE_VECTOR_WIDTH=%d conform run '%s/cases/' --runner " LAVAPIPE ",subgroup=%d >log",
              32 * size, SOURCE_DIR, size);
    // What a driver or a layer prints appears indented, under its case. So do the verdict's own notes.
    ck_assert_str_eq(shell("grep -v '^  note: ' log | grep -m 5 -B 1 -e '^ ' -e VUID | cut -c -300").output, "");
    assert_status(result, 0);
    ck_assert_int_ge(strtol(shell("grep -c '^pass .*software driver' log").output, NULL, 10), 400);
    if (size == 8) assert_contains(shell("grep '^pass ' log | grep -m 1 '; lavapipe'").output, "lavapipe");
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, the_suite_passes_and_the_layer_is_silent, subgroup_sizes);
    if (getenv("CONFORM_VULKAN_PREFIX")) return true;
    setenv("CONFORM_VULKAN_PREFIX", SCRATCH_DIR "/../current-vulkan", 1);
    // NOLINTNEXTLINE(cert-env33-c): the command is a constant.
    if (system("test -d \"$CONFORM_VULKAN_PREFIX/share/vulkan\" || "
               "micromamba create --quiet --yes --prefix \"$CONFORM_VULKAN_PREFIX\" --channel conda-forge " PACKAGES) ==
        0)
        return true;
    puts("skipped: this needs micromamba and conda-forge");
    return false;
}
