// What a device keeps from launch to launch, and the checks that need that or the arguments' views.
#include "interp/device/device.h"
#include "tests/support/support.h"

#include <pthread.h>

// Thread i of `copy` copies word i * step of `from` to word i of `to`. `early` does so, and then lets the next launch
// start. `waiting` first waits for the one before.
#define COPY(name, before, after)                                                                                      \
    ".entry " name "(.param .u64 to, .param .u64 from, .param .u32 step) {\n"                                          \
    ".reg .pred p; .reg .b32 i, j, x; .reg .b64 a, b; ld.param.u64 a, [to]; ld.param.u64 b, [from]; ld.param.u32 j, "  \
    "[step];\n"                                                                                                        \
    "mov.u32 i, %tid.x; mul.lo.u32 j, j, i; mad.wide.u32 a, i, 4, a; mad.wide.u32 b, j, 4, b;\n" before                \
    "ld.global.b32 x, [b]; st.global.b32 [a], x;\n" after "ret; }\n"

// clang-format off
static const char text[] =
    ".version 8.3\n.target sm_90\n.address_size 64\n"
    ".extern .func (.param .b64 made) malloc(.param .b64 size);\n.extern .func free(.param .b64 made);\n"
    COPY("copy", "", "")
    COPY("early", "griddepcontrol.launch_dependents;", "")
    COPY("waiting", "griddepcontrol.wait;", "")
    COPY("allocating", "call (b), malloc, (4); setp.ne.u64 p, b, 0; @!p trap; st.b32 [b], 9;", "call free, (b);")
    COPY("using_freed", "call (b), malloc, (4); st.b32 [b], 9; call free, (b);", "")
    COPY("setting_bits", "ld.global.u8 x, [a]; and.b32 x, x, 0xf0; or.b32 x, x, 5; st.global.u8 [a], x; ret;", "")
    COPY("moving_bits", "ld.global.u8 x, [b]; and.b32 x, x, 0xf0; st.global.u8 [a], x; ret;", "")
    COPY("counting", "ld.global.u8 x, [a]; add.u32 x, x, 1; st.global.u8 [a], x; ret;", "")
    COPY("endless", "again: add.u32 i, i, 1; bra again;", "");
// clang-format on

enum { WORDS = 64, A = 1 << 20, B = 2 << 20, C = 3 << 20 };

static cf_ptx_device *device;
static cf_ptx_module *module;
static uint32_t memory[3][WORDS];
static cf_ptx_report report;
static cf_error error;

// A is written, and B and C are not.
static void open_device(void) {
    device = cf_ptx_device_open(&error);
    module = cf_ptx_device_load(device, text, strlen(text), "ptx", (cf_ptx_options){0}, &error);
    ck_assert_msg(module, "%s", error.message);
    for (uint32_t i = 0; i < WORDS; i++) memory[0][i] = i + 1;
    for (size_t i = 0; i < CF_COUNT(memory); i++)
        ck_assert(cf_ptx_device_map(device, (cf_ptx_region){NULL, (i + 1) * A, memory[i], sizeof *memory}, !i, &error));
}

static cf_ptx_fault launch(const char *name, uint64_t to, uint64_t from, uint32_t step, uint32_t threads,
                           cf_ptx_launch rest) {
    const cf_ptx_argument arguments[] = {{&to, sizeof to}, {&from, sizeof from}, {&step, sizeof step}};
    rest.entry = cf_ptx_entry_find(module, name, &error);
    rest.target = cf_target_find("sm_90", CF_NOWHERE, &error);
    rest.grid[0] = CF_MAX(rest.grid[0], 1U);
    rest.grid[1] = rest.grid[2] = rest.block[1] = rest.block[2] = 1;
    rest.block[0] = threads;
    rest.arguments = arguments;
    rest.argument_count = CF_COUNT(arguments);
    const bool ran = cf_ptx_device_launch(device, module, &rest, &report, &error);
    ck_assert_msg(ran || report.fault || rest.interrupt || rest.is_cooperative, "%s", error.message);
    return ran || report.fault ? report.fault : CF_PTX_FAULT_COUNT;
}

#define PLAIN ((cf_ptx_launch){0})
#define DEPENDENT ((cf_ptx_launch){.is_dependent = true})
#define assert_clean(fault) ck_assert_msg(!(fault), "%s", error.message)

START_TEST(memory_stays_unwritten_until_a_kernel_or_the_host_writes_it) {
    assert_clean(launch("copy", B, A, 1, 40, PLAIN));
    assert_clean(launch("copy", C, B, 1, 40, PLAIN));
    ck_assert_int_eq(launch("copy", C, B, 1, 41, PLAIN), CF_PTX_UNWRITTEN_GLOBAL);
    assert_contains(error.message, "byte 160 of the memory of argument 1");
    cf_ptx_device_note_write(device, B + 160, 4);
    assert_clean(launch("copy", C, B, 1, 41, PLAIN));

    cf_ptx_device_note_copy(device, A, B, sizeof *memory);
    assert_clean(launch("copy", C, A, 1, 41, PLAIN));
    ck_assert_int_eq(launch("copy", C, A, 1, 42, PLAIN), CF_PTX_UNWRITTEN_GLOBAL);
}
END_TEST

START_TEST(a_bit_field_can_be_stored_into_unwritten_memory) {
    ck_assert_int_eq(launch("moving_bits", B, C, 1, 1, PLAIN), CF_PTX_UNWRITTEN_GLOBAL);
    ck_assert_int_eq(launch("counting", B + 1, C, 1, 1, PLAIN), CF_PTX_UNWRITTEN_GLOBAL);
    assert_clean(launch("setting_bits", B + 2, C, 1, 32, PLAIN));
    ck_assert_uint_eq(memory[1][31] >> 16, 5);
}
END_TEST

START_TEST(freed_memory_is_named) {
    ck_assert(cf_ptx_device_unmap(device, A));
    ck_assert_int_eq(launch("copy", B, A, 1, 1, PLAIN), CF_PTX_OUT_OF_BOUNDS);
    assert_contains(error.message, "use after free");
    ck_assert_int_eq(launch("using_freed", B, 0, 1, 1, PLAIN), CF_PTX_OUT_OF_BOUNDS);
    assert_contains(error.message, "use after free");
}
END_TEST

START_TEST(a_kernel_allocates_up_to_the_limit_of_the_heap) {
    assert_clean(launch("allocating", B, 0, 1, 32, (cf_ptx_launch){.heap_bytes = 32 * sizeof **memory}));
    ck_assert_uint_eq(memory[1][31], 9);
    ck_assert_int_eq(launch("allocating", B, 0, 1, 32, (cf_ptx_launch){.heap_bytes = 32 * sizeof **memory - 1}),
                     CF_PTX_TRAP);
}
END_TEST

START_TEST(a_dependent_launch_must_wait_before_it_reads_or_overwrites) {
    assert_clean(launch("early", B, A, 1, WORDS, PLAIN));
    assert_clean(launch("waiting", C, B, 1, WORDS, DEPENDENT));
    assert_clean(launch("early", B, A, 1, WORDS, PLAIN));
    assert_clean(launch("copy", C, A, 1, WORDS, DEPENDENT));
    assert_clean(launch("copy", B, C, 1, WORDS, DEPENDENT)); // The one before did not let it start early.

    assert_clean(launch("early", B, A, 0, WORDS, PLAIN));
    ck_assert_int_eq(launch("copy", C, B, 1, WORDS, DEPENDENT), CF_PTX_MISSING_WAIT);
    assert_contains(error.message, "the previous launch, of early, wrote it");
    assert_clean(launch("early", B, A, 1, WORDS, PLAIN));
    ck_assert_int_eq(launch("copy", A, C, 0, WORDS, DEPENDENT), CF_PTX_MISSING_WAIT);
    assert_contains(error.message, "the previous launch, of early, read it");
}
END_TEST

START_TEST(a_kernel_keeps_to_the_views_of_its_arguments) {
    const cf_ptx_view views[] = {{"out", 0, A + 128, 4, 1, {8}, {1}}, {"x", 1, A, 4, 2, {2, 4}, {8, 2}}};
    const cf_ptx_launch viewed = {.views = views, .view_count = CF_COUNT(views)};
    assert_clean(launch("copy", A + 128, A, 2, 8, viewed));
    ck_assert_int_eq(launch("copy", A + 128, A, 1, 8, viewed), CF_PTX_OUT_OF_BOUNDS);
    assert_contains(error.message, "at offset 4 of x, between the elements");
    ck_assert_int_eq(launch("copy", A + 128, A, 0, 9, viewed), CF_PTX_OUT_OF_BOUNDS);
    assert_contains(error.message, "at offset 32 of out");
    ck_assert_int_eq(launch("copy", A + 128, A, 33, 2,
                            (cf_ptx_launch){.views = views, .view_count = 2, .ignored = 1 << CF_PTX_RACE}),
                     CF_PTX_OUT_OF_BOUNDS);
    assert_contains(error.message, "lands on out[1]");
}
END_TEST

// An H100 has 132 multiprocessors of 2,048 threads.
START_TEST(a_cooperative_launch_must_fit_on_the_gpu) {
    assert_clean(launch("copy", B, A, 1, WORDS, (cf_ptx_launch){.grid = {132 * 32}, .is_cooperative = true}));
    ck_assert_int_eq(launch("copy", B, A, 1, WORDS, (cf_ptx_launch){.grid = {132 * 32 + 1}, .is_cooperative = true}),
                     CF_PTX_FAULT_COUNT);
    assert_contains(error.message, "holds 4224");
}
END_TEST

static void *interrupt(void *flag) {
    __atomic_store_n((int *)flag, 1, __ATOMIC_RELAXED);
    return NULL;
}

START_TEST(another_thread_stops_a_launch) {
    int flag = 0;
    pthread_t thread;
    pthread_create(&thread, NULL, interrupt, &flag);
    launch("endless", B, A, 1, 1, (cf_ptx_launch){.interrupt = &flag, .budget = CF_PTX_MAX_BUDGET});
    pthread_join(thread, NULL);
    ck_assert(report.was_interrupted);
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, open_device, NULL);
    tcase_add_test(tests, memory_stays_unwritten_until_a_kernel_or_the_host_writes_it);
    tcase_add_test(tests, a_bit_field_can_be_stored_into_unwritten_memory);
    tcase_add_test(tests, freed_memory_is_named);
    tcase_add_test(tests, a_kernel_allocates_up_to_the_limit_of_the_heap);
    tcase_add_test(tests, a_dependent_launch_must_wait_before_it_reads_or_overwrites);
    tcase_add_test(tests, a_kernel_keeps_to_the_views_of_its_arguments);
    tcase_add_test(tests, a_cooperative_launch_must_fit_on_the_gpu);
    tcase_add_test(tests, another_thread_stops_a_launch);
    return true;
}
