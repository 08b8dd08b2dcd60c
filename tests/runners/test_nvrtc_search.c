// Where the CUDA runner finds NVRTC, and which ones it passes over. The driver and the compiler are mocks.
#include "tests/support/support.h"

static void install_mocks(const char *folder) {
    const outcome made =
        shell("f='%s'; mkdir -p driver \"$f\" && cc -c -w -fPIC '%s/tests/runners/mock/cuda.c' && "
              "for name in libnvrtc.so.12 libnvrtc-builtins.so.12.99; do "
              "cc -shared cuda.o -Wl,-soname,$name -o \"$f/$name\"; done && cc -shared cuda.o -o driver/libcuda.so.1",
              folder, SOURCE_DIR);
    assert_status(made, 0);
}

static const char *list_devices(const char *environment) {
    return shell("LD_LIBRARY_PATH=$PWD/driver %s conform-cuda --list", environment).output;
}

static const struct {
    const char *environment, *folder;
} places[] = {
    {"CUDA_HOME=\"$PWD/kit [1],{2}\"", "kit [1],{2}/lib64"},
    {"CUDA_PATH=$PWD/kit", "kit/lib"},
    {"CONDA_PREFIX=$PWD/conda", "conda/targets/x86_64-linux/lib"},
    {"VIRTUAL_ENV=$PWD/venv", "venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib"},
    {"PATH=$PATH:$PWD/local/bin", "local/lib/python3.11/dist-packages/nvidia/cu13/lib"},
    {"HOME=$PWD", ".local/lib/python3.12/site-packages/nvidia/cu13/lib"},
};

START_TEST(nvrtc_and_its_builtins_are_found_off_the_library_path) {
    install_mocks(places[_i].folder);
    assert_contains(list_devices(places[_i].environment), "\"driver\": \"CUDA 12.4, NVRTC 12.99\"");
}
END_TEST

START_TEST(a_wheel_finds_the_package_beside_it) {
    install_mocks("site/nvidia/cu13/lib");
    shell("mkdir -p site/conform/_prefix/bin && cp \"$CONFORM-cuda\" site/conform/_prefix/bin");
    assert_contains(list_devices("PATH=$PWD/site/conform/_prefix/bin"), "NVRTC 12.99");
}
END_TEST

START_TEST(a_gpu_is_not_listed_without_a_compiler_that_suits_it) {
    install_mocks("kit/lib");
    const char *too_new = list_devices("CUDA_HOME=$PWD/kit MOCK_NVRTC_IS_13=1");
    assert_contains(too_new, "\"unavailable\": \"no NVRTC here suits sm_79: ");
    assert_contains(too_new, "kit/lib is newer than the driver's CUDA 12");
    shell("rm kit/lib/*builtins*");
    assert_contains(list_devices("CUDA_HOME=$PWD/kit"), "kit/lib cannot compile for sm_79");
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, nvrtc_and_its_builtins_are_found_off_the_library_path, places);
    tcase_add_test(tests, a_wheel_finds_the_package_beside_it);
    tcase_add_test(tests, a_gpu_is_not_listed_without_a_compiler_that_suits_it);
    return true;
}
