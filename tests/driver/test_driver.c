// The emulated driver's calls, made directly.
#include "conformance/driver/calls.h"
#include "conformance/driver/extensions.h"
#include "tests/support/support.h"

#include <lz4.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zstd.h>

#define OK(call) ck_assert_int_eq(call, CU_SUCCESS)

// `add` adds `step` to each thread's word, and `spin` counts to 10^6.
#define MODULE(sm, step)                                                                                               \
    ".version 7.0\n.target sm_" #sm "\n.address_size 64\n"                                                             \
    ".global .u32 step = " #step ";\n"                                                                                 \
    ".visible .entry add(.param .u8 unused, .param .u64 words) {\n"                                                    \
    "  .reg .b32 t, x, s; .reg .b64 at;\n"                                                                             \
    "  ld.param.u64 at, [words]; mov.u32 t, %tid.x; mad.wide.u32 at, t, 4, at;\n"                                      \
    "  ld.global.u32 x, [at]; ld.global.u32 s, [step]; add.u32 x, x, s; st.global.u32 [at], x; ret; }\n"               \
    ".visible .entry spin() {\n"                                                                                       \
    "  .reg .b32 x; .reg .pred p; mov.u32 x, 1000000;\n"                                                               \
    "  again: sub.u32 x, x, 1; setp.ne.u32 p, x, 0; @p bra again; ret; }\n"

static void start(void) { OK(conform_driver_configure("{\"target\": \"A100\", \"quiet\": true}")); }

static void *kernel_of(const void *image, const char *name) {
    void *module, *kernel;
    OK(cuModuleLoadData(&module, image));
    OK(cuModuleGetFunction(&kernel, module, name));
    return kernel;
}

static cu_address words_of(uint32_t value, size_t count) {
    cu_address words;
    OK(cuMemAlloc_v2(&words, count * sizeof value));
    OK(cuMemsetD32_v2(words, value, count));
    return words;
}

static uint32_t word_at(cu_address address) {
    uint32_t word;
    OK(cuMemcpyDtoH_v2(&word, address, sizeof word));
    return word;
}

static int add(void *kernel, cu_address words, unsigned threads) {
    return cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, NULL, (void *[]){&(uint8_t){0}, &words}, NULL);
}

START_TEST(nothing_works_outside_the_command) {
    ck_assert_int_eq(cuInit(0), CU_ERROR_NO_DEVICE);
    ck_assert_int_eq(cuMemAlloc_v2(&(cu_address){0}, 4), CU_ERROR_NOT_INITIALIZED);
}
END_TEST

START_TEST(a_kernel_takes_its_arguments_either_way_and_sees_its_variable) {
    start();
    void *kernel = kernel_of(MODULE(80, 1), "add"), *module;
    const cu_address words = words_of(10, 32);
    OK(add(kernel, words, 32));
    cu_address step;
    OK(cuFuncGetModule(&module, kernel));
    OK(cuModuleGetGlobal_v2(&step, NULL, module, "step"));
    OK(cuMemsetD32_v2(step, 100, 1));
    uint64_t packed[] = {0, words};
    size_t size = sizeof packed;
    void *extra[] = {(void *)1, packed, (void *)2, &size, NULL};
    OK(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, extra));
    ck_assert_uint_eq(word_at(words + 124), 111);
    size--;
    ck_assert_int_eq(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, extra), CU_ERROR_INVALID_VALUE);
}
END_TEST

START_TEST(a_fault_comes_once_from_the_next_wait) {
    start();
    void *kernel = kernel_of(MODULE(80, 1), "add");
    const cu_address words = words_of(0, 31);
    OK(add(kernel, words, 32));
    ck_assert_int_eq(cuCtxSynchronize(), CU_ERROR_ILLEGAL_ADDRESS);
    OK(cuCtxSynchronize());
    const char *failure = conform_driver_take_failure();
    assert_contains(failure, "out_of_bounds in add");
    OK(cuMemFree_v2(words));
    ck_assert_uint_ne(words_of(0, 31), words);
    OK(add(kernel, words, 1));
    ck_assert_int_eq(cuStreamSynchronize(NULL), CU_ERROR_ILLEGAL_ADDRESS);
}
END_TEST

START_TEST(what_a_gpu_refuses_is_refused) {
    start();
    void *spin = kernel_of(MODULE(80, 1), "spin"), *queue, *module;
    const cu_address words = words_of(0, 4);
    ck_assert_int_eq(cuMemcpyHtoD_v2(words + 4, (char[16]){0}, 16), CU_ERROR_INVALID_VALUE);
    ck_assert_int_eq(cuMemFree_v2(words + 4), CU_ERROR_INVALID_VALUE);
    ck_assert_int_eq(cuMemAlloc_v2(&(cu_address){0}, (size_t)81 << 30), CU_ERROR_OUT_OF_MEMORY);
    ck_assert_int_eq(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 49 << 10, NULL, NULL, NULL), CU_ERROR_INVALID_VALUE);
    ck_assert_int_eq(cuFuncSetAttribute(spin, CU_FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES, 164 << 10),
                     CU_ERROR_INVALID_VALUE);
    ck_assert_int_eq(cuLaunchCooperativeKernel(spin, 2 * 108 + 1, 1, 1, 1024, 1, 1, 0, NULL, NULL),
                     CU_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    ck_assert_int_eq(cuModuleLoadData(&module, "not PTX"), CU_ERROR_INVALID_PTX);
    OK(cuStreamCreate(&queue, 0));
    OK(cuStreamDestroy_v2(queue));
    ck_assert_int_eq(cuStreamSynchronize(queue), CU_ERROR_INVALID_HANDLE);
    ck_assert_int_eq(cuDeviceGet(&(int){0}, 1), CU_ERROR_INVALID_DEVICE);
}
END_TEST

// An A100 has 2,048 threads, 32 blocks and 164 KiB for each multiprocessor, and keeps 1 KiB for each block.
START_TEST(occupancy_follows_threads_blocks_and_shared_memory) {
    static const int expected[][3] = {{32, 0, 32}, {200, 0, 9}, {128, 40 << 10, 4}, {128, (40 << 10) + 1, 3}};
    start();
    void *kernel = kernel_of(MODULE(80, 1), "spin");
    for (size_t i = 0; i < CF_COUNT(expected); i++) {
        int blocks;
        OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, expected[i][0], (size_t)expected[i][1]));
        ck_assert_int_eq(blocks, expected[i][2]);
    }
    size_t shared;
    OK(cuOccupancyAvailableDynamicSMemPerBlock(&shared, kernel, 4, 128));
    ck_assert_uint_eq(shared, 40 << 10);
}
END_TEST

START_TEST(a_box_is_copied_between_pitches) {
    start();
    uint8_t rows[3][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}, {9, 10, 11, 12}};
    cu_address pitched;
    size_t pitch;
    OK(cuMemAllocPitch_v2(&pitched, &pitch, 4, 3, 4));
    OK(cuMemsetD2D16_v2(pitched, pitch, 0xbbaa, 2, 3));
    const cu_copy_2d box = {{.x = 2, .y = 1, .type = CU_MEMORYTYPE_HOST, .host = rows, .pitch = 4},
                            {.x = 1, .type = CU_MEMORYTYPE_DEVICE, .device = pitched, .pitch = pitch},
                            2,
                            2};
    OK(cuMemcpy2D_v2(&box));
    ck_assert_uint_eq(word_at(pitched + pitch), 0xbb0c0baa);
    ck_assert_uint_eq(word_at(pitched + 2 * pitch), 0xbbaabbaa);
}
END_TEST

START_TEST(mappings_share_their_backing) {
    enum { SIZE = 2 << 20 };
    start();
    cu_address range;
    void *backing;
    OK(cuMemAddressReserve(&range, 2 * (size_t)SIZE, 0, 0, 0));
    OK(cuMemCreate(&backing, SIZE, NULL, 0));
    OK(cuMemMap(range, SIZE, 0, backing, 0));
    OK(cuMemMap(range + SIZE, SIZE, 0, backing, 0));
    OK(cuMemRelease(backing));
    OK(cuMemcpyHtoD_v2(range + SIZE - 4, (uint32_t[]){7, 8}, 8));
    ck_assert_uint_eq(word_at(range), 8);
    OK(cuMemUnmap(range, 2 * (size_t)SIZE));
    size_t used, peak;
    conform_driver_usage(&used, &peak, false);
    ck_assert(used == 0 && peak == SIZE);
}
END_TEST

enum { FAT_HEADER = 16, ENTRY_HEADER = 64, BY_LZ4 = 0x2000, BY_ZSTD = 0x8000, ROOM = 1024 };

// Each entry has the same room.
static void put_entry(uint8_t *image, size_t index, uint32_t sm, uint64_t flags, const char *ptx) {
    uint8_t *entry = image + FAT_HEADER + index * (ENTRY_HEADER + ROOM);
    const uint64_t size = strlen(ptx) + 1;
    const size_t packed = flags == BY_ZSTD
                              ? ZSTD_compress(entry + ENTRY_HEADER, ROOM, ptx, size, 1)
                              : (size_t)LZ4_compress_default(ptx, (char *)entry + ENTRY_HEADER, (int)size, ROOM);
    memcpy(entry, (uint64_t[]){1 | (uint64_t)ENTRY_HEADER << 32, ROOM, packed, (uint64_t)sm << 32, 0, flags, 0, size},
           ENTRY_HEADER);
    memcpy(image, (uint64_t[]){0x00100001ba55ed50, (index + 1) * (ENTRY_HEADER + ROOM)}, FAT_HEADER);
}

START_TEST(a_fat_binary_gives_the_latest_ptx_that_the_gpu_runs) {
    start();
    _Alignas(8) uint8_t image[FAT_HEADER + 3 * (ENTRY_HEADER + ROOM)] = {0};
    put_entry(image, 0, 90, BY_ZSTD, MODULE(80, 900));
    ck_assert_int_eq(cuModuleLoadData(&(void *){0}, image), CU_ERROR_NO_BINARY_FOR_GPU);
    put_entry(image, 1, 80, _i ? BY_LZ4 : BY_ZSTD, MODULE(80, 80));
    put_entry(image, 2, 75, BY_ZSTD, MODULE(75, 75));
    const cu_address words = words_of(0, 1);
    OK(add(kernel_of(image, "add"), words, 1));
    ck_assert_uint_eq(word_at(words), 80);

    // A file has a size, so no damage to it may lead outside it.
    stream random = {_i};
    for (size_t i = 0; i < 300; i++) {
        uint8_t damaged[sizeof image];
        memcpy(damaged, image, sizeof image);
        damaged[4 + next_below(&random, 3) * (ENTRY_HEADER + ROOM) + next_below(&random, 100)] ^=
            (uint8_t)next_word(&random);
        write_bytes("image", damaged, i % 2 ? sizeof damaged : 1 + next_below(&random, sizeof damaged - 1));
        const int status = cuModuleLoad(&(void *){0}, "image");
        if (i % 2 == 0) ck_assert_int_ne(status, CU_SUCCESS);
    }
}
END_TEST

START_TEST(a_call_is_found_in_the_form_of_its_version) {
    start();
    void *found;
    OK(cuGetProcAddress("cuMemAlloc", &found, 12000, 0));
    ck_assert_ptr_eq(found, (void *)cuMemAlloc_v2);
    OK(cuGetProcAddress("cuCtxCreate", &found, 12000, 0));
    ck_assert_ptr_eq(found, (void *)cuCtxCreate_v3);
    OK(cuGetProcAddress("cuGraphCreate", &found, 12000, 0));
    ck_assert_int_eq(((int (*)(void))found)(), CU_ERROR_NOT_SUPPORTED);
    ck_assert_int_eq(cuGetProcAddress("cuNothing", &found, 12000, 0), CU_ERROR_NOT_FOUND);
}
END_TEST

START_TEST(a_child_launches_after_its_parent_did) {
    start();
    void *spin = kernel_of(MODULE(80, 1), "spin");
    OK(cuLaunchKernel(spin, 4, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    const pid_t child = fork();
    if (!child) _exit(cuLaunchKernel(spin, 4, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) || cuCtxSynchronize());
    int status;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, 0);
}
END_TEST

#define UNIT ".version 7.0\n.target sm_80\n.address_size 64\n"

// Each unit has its own `step`.
START_TEST(linked_units_share_only_what_is_visible) {
    static char *const units[] = {
        UNIT ".extern .func (.param .b32 y) other(); .extern .global .u32 common;\n"
             ".global .u32 step = 1; .weak .global .u32 twice = 4000;\n"
             ".visible .entry add(.param .u8 unused, .param .u64 words) { .reg .b32 x, s; .reg .b64 at;\n"
             "{ .param .b32 y; call (y), other; ld.param.b32 x, [y]; }\n"
             "ld.global.u32 s, [step]; add.u32 x, x, s; ld.global.u32 s, [common]; add.u32 x, x, s;\n"
             "ld.param.u64 at, [words]; st.u32 [at], x; ret; }",
        UNIT ".visible .global .u32 common = 20; .global .u32 step = 300; .weak .global .u32 twice = 4000;\n"
             ".visible .func (.param .b32 y) other() { .reg .b32 x, s; ld.global.u32 x, [step];\n"
             "ld.global.u32 s, [twice]; add.u32 x, x, s; st.param.b32 [y], x; ret; }"};
    start();
    void *linker, *image, *module;
    OK(cuLinkCreate_v2(0, NULL, NULL, &linker));
    for (size_t i = 0; i < 2; i++) OK(cuLinkAddData_v2(linker, 1, units[i], strlen(units[i]), "", 0, NULL, NULL));
    OK(cuLinkComplete(linker, &image, NULL));
    const cu_address words = words_of(0, 1);
    OK(add(kernel_of(image, "add"), words, 1));
    ck_assert_uint_eq(word_at(words), 4321);
    OK(cuLinkAddData_v2(linker, 1, units[1], strlen(units[1]), "", 0, NULL, NULL));
    OK(cuLinkComplete(linker, &image, NULL));
    ck_assert_int_eq(cuModuleLoadData(&module, image), CU_ERROR_INVALID_PTX); // `common` is defined twice.
    OK(cuLinkDestroy(linker));
}
END_TEST

START_TEST(a_large_allocation_starts_a_page) {
    start();
    for (size_t size = 1; size < 8; size++) {
        cu_address address;
        OK(cuMemAlloc_v2(&address, (1 << 20) + size));
        ck_assert_uint_eq(address % 4096, 0);
    }
}
END_TEST

START_TEST(the_old_calls_of_pycuda_work) {
    start();
    void *context;
    OK(cuCtxCreate_v2(&context, 0, 0));
    void *kernel = kernel_of(MODULE(80, 3), "add");
    const cu_address words = words_of(4, 2);
    OK(cuFuncSetBlockShape(kernel, 1, 1, 1));
    OK(add(kernel, words, 2));
    ck_assert_uint_eq(word_at(words + 4), 7);
    OK(cuCtxDetach(context));
    ck_assert_int_eq(cuCtxSetCurrent(context), CU_ERROR_INVALID_CONTEXT);
}
END_TEST

static volatile sig_atomic_t handled;
static void handle(int number) { handled = number; }

START_TEST(a_handled_signal_stops_a_launch) {
    start();
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = handle}, NULL);
    conform_driver_stop_on(SIGPROF);
    void *spin = kernel_of(MODULE(80, 1), "spin");
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {.tv_usec = 100000}}, NULL);
    OK(cuLaunchKernel(spin, 1000000, 1, 1, 128, 1, 1, 0, NULL, NULL, NULL));
    ck_assert_int_eq(handled, SIGPROF);
    ck_assert_int_eq(cuCtxSynchronize(), CU_ERROR_LAUNCH_FAILED);
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_test(tests, nothing_works_outside_the_command);
    tcase_add_test(tests, a_kernel_takes_its_arguments_either_way_and_sees_its_variable);
    tcase_add_test(tests, a_fault_comes_once_from_the_next_wait);
    tcase_add_test(tests, what_a_gpu_refuses_is_refused);
    tcase_add_test(tests, occupancy_follows_threads_blocks_and_shared_memory);
    tcase_add_test(tests, a_box_is_copied_between_pitches);
    tcase_add_test(tests, mappings_share_their_backing);
    tcase_add_loop_test(tests, a_fat_binary_gives_the_latest_ptx_that_the_gpu_runs, 0, 2);
    tcase_add_test(tests, a_call_is_found_in_the_form_of_its_version);
    tcase_add_test(tests, a_child_launches_after_its_parent_did);
    tcase_add_test(tests, linked_units_share_only_what_is_visible);
    tcase_add_test(tests, a_large_allocation_starts_a_page);
    tcase_add_test(tests, the_old_calls_of_pycuda_work);
    tcase_add_test(tests, a_handled_signal_stops_a_launch);
    return true;
}
