// The syntax tables themselves, and what the decoder refuses and keeps.
#include "interp/device/device.h"
#include "tests/kernels/lines.h"

enum { SAMPLES = 40, THREADS = 128 };

static const char *name_of(const cf_syntax *row) {
    return test_format("%s%s%s", cf_opcode_name(row->opcodes[0]), row->modifiers, row->types);
}

// By sampling: each row gives random mnemonics, which no other row may admit.
START_TEST(no_two_rows_admit_one_mnemonic) {
    enum { MANY = 300 };
    stream random = {1};
    EACH_ROW(row) {
        for (size_t i = 0; i < MANY && row->opcodes[0] != CF_OP_READ_CLOCK; i++) {
            const cf_text text = random_mnemonic(row, &random);
            cf_mnemonic mnemonic;
            if (cf_read_mnemonic(text.text, false, &mnemonic)) ck_abort_msg("%s has an unknown word", text.text);
            for (const cf_syntax *const *others = cf_syntax_tables; *others; others++)
                for (const cf_syntax *other = *others; other->types; other++)
                    if (cf_row_admits(other, &mnemonic, &(int){0}) != (other == row))
                        ck_abort_msg("%s, of the row %s, %s %s", text.text, name_of(row),
                                     other == row ? "does not fit" : "also fits", name_of(other));
        }
    }
}
END_TEST

typedef struct {
    cf_ptx_device *device;
    cf_ptx_module *module;
    cf_error error;
} loaded;

static loaded load(const char *text) {
    loaded made = {0};
    made.device = cf_ptx_device_open(&made.error);
    made.module = cf_ptx_device_load(made.device, text, strlen(text), "ptx", (cf_ptx_options){0}, &made.error);
    return made;
}

static const cf_kernel *compile(loaded *in, const char *name, const char *target) {
    const cf_ptx_entry *entry = in->module ? cf_ptx_entry_find(in->module, name, &in->error) : NULL;
    return entry ? cf_compile_kernel(in->module, (const cf_function *)entry,
                                     cf_target_find(target, CF_NOWHERE, &in->error), CF_ISA_SCALAR, &in->error)
                 : NULL;
}

static bool launch(loaded *in, const char *name, const char *target, const cf_ptx_argument *argument) {
    const cf_ptx_launch given = {.entry = cf_ptx_entry_find(in->module, name, &in->error),
                                 .target = cf_target_find(target, CF_NOWHERE, &in->error),
                                 .grid = {1, 1, 1},
                                 .block = {argument ? THREADS : 1, 1, 1},
                                 .arguments = argument,
                                 .argument_count = argument != NULL,
                                 .ignored = CF_PTX_HAZARDS};
    static cf_ptx_report report;
    return cf_ptx_device_launch(in->device, in->module, &given, &report, &in->error);
}

// Each warp gets 32 columns of tensor memory, and %b32_82 the first of them.
#define ALLOCATION                                                                                                     \
    "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [sh], 32; bar.sync 15; "                                  \
    "mov.u32 %b32_82, %tid.x; setp.eq.u32 %pred_82, %b32_82, 0; and.b32 %b32_82, %b32_82, 96; "

static cf_ptx_tensor_map map_for(const char *line, uint64_t address) {
    const bool has_pixels = strstr(line, "im2col");
    return (cf_ptx_tensor_map){.type = 2,
                               .rank = has_pixels ? 3 : 2,
                               .address = address,
                               .sizes = {4, 4, 1},
                               .strides = {16, 64},
                               .box = {4, 1},
                               .mode = has_pixels ? CF_MAP_OF_PIXELS : CF_MAP_OF_TILES};
}

// The line runs in all threads, unless it is a product on tensor memory. Its descriptors point at `sh`, and its
// mbarrier has room for all their arrivals.
static bool runs(const char *line, const char *version, const char *declared, const char *target, const cf_syntax *row,
                 cf_error *error) {
    static const char prologue[] = "mov.u64 %b64_80, sh; shr.u64 %b64_80, %b64_80, 4; mov.u64 %b64_81, %b64_80; "
                                   "mbarrier.init.shared.b64 [bar], 100000; bar.sync 15;";
    if (strstr(line, "tcgen05"))
        line = test_format("%s%s%s", ALLOCATION, strstr(line, ".mma") ? "@%pred_82 " : "", line);
    loaded in = load(test_format(LINES_HEAD "%s\n%s\n" LINES_TAIL, version, declared,
                                 strcmp(declared, "sm_20") ? prologue : "", line));
    const cf_kernel *kernel = compile(&in, "k", target);
    bool has_row = false;
    for (size_t i = 0; kernel && i < kernel->statement_count; i++)
        has_row |= kernel->code[i].line == LINES_IN_HEAD + 2 && kernel->code[i].form->syntax == row;
    uint8_t map[CF_PTX_TENSOR_MAP_SIZE];
    if (has_row) {
        const cf_ptx_tensor_map tensor = map_for(line, cf_module_variable(in.module, "gl")->address);
        ck_assert(cf_ptx_tensor_map_encode(&tensor, map, error));
    }
    const bool ran = has_row && launch(&in, "k", target, &(cf_ptx_argument){map, sizeof map});
    if (has_row || !error->message[0]) *error = in.error;
    cf_ptx_device_close(in.device);
    return ran || (has_row && strstr(error->message, "trapped"));
}

static bool runs_somewhere(const char *line, const cf_syntax *row, cf_error *error) {
    static const char *const targets[] = {"sm_90a", "sm_100a", "sm_103a", "sm_120a"};
    if (row->removed.version) return runs(line, "1.3", "sm_20", "sm_90", row, error);
    for (size_t i = 0; i < CF_COUNT(targets); i++)
        if (runs(line, "9.2", targets[i], targets[i], row, error)) return true;
    return false;
}

static bool has_line_that_runs(const cf_syntax *row, stream *random, cf_error *error) {
    cf_form form;
    for (size_t i = 0; i < CF_COUNT(examples); i++) {
        const char *mnemonic = test_format("%.*s", (int)strcspn(examples[i], " "), examples[i]);
        const bool is_for_row = row->opcodes[0] == CF_OP_READ_CLOCK || (decodes(mnemonic, &form) && form.syntax == row);
        if (is_for_row && runs_somewhere(expanded(examples[i]), row, error)) return true;
    }
    for (size_t i = 0; i < SAMPLES; i++) {
        const cf_text mnemonic = random_mnemonic(row, random);
        if (decodes(mnemonic.text, &form) && !needs_example(&form) &&
            runs_somewhere(line_of(mnemonic.text, &form, random), row, error))
            return true;
    }
    return false;
}

// This shows that each row has a handler which takes its operands. Other tests judge the results.
START_TEST(every_row_runs) {
    stream random = {1};
    size_t idle = 0;
    EACH_ROW(row) {
        cf_error error = {0};
        if (has_line_that_runs(row, &random, &error)) continue;
        fprintf(stderr, "no line of %s runs: %s\n", name_of(row),
                error.message[0] ? error.message : "give it an example");
        idle++;
    }
    ck_assert_uint_eq(idle, 0);
}
END_TEST

// ptxas 13.0 rejects each.
static const struct {
    const char *target, *line, *message;
} rejected[] = {
    {"sm_90", "add.f32 %pred_0, %b32_0, %b32_0;", "operand 1 of add.f32 must fit the type .f32"},
    {"sm_90", "add.f32 %f32_0, %s32_0, %f32_0;", "operand 2 of add.f32 must fit"},
    {"sm_90", "mul.f32 %f32_0, %f32_0, 2;", "operand 3 of mul.f32 must fit"},
    {"sm_90", "add.u32 %b32_0, %tid.x, 1;", "operand 2 of add.u32 must fit"},
    {"sm_90", "mov.b64 %b64_0, {%b32_0, %b16_0};", "operand 2 of mov.b64 must fit"},
    {"sm_90", "mov.u64 %b64_0, %tid.x;", "operand 2 of mov.u64 must fit"},
    {"sm_90", "cvta.global.u64 %b64_0, sh;", "operand 2 of cvta.global.u64 must fit"},
    {"sm_90", "cp.async.cg.shared.global [sh], [%global], 4;", "must be 16"},
    {"sm_90", "cp.async.bulk.prefetch.tensor.2d.L2.global [%map, {1}];", "a coordinate for each axis"},
    {"sm_90", "div.rn.rz.f32 %f32_0, %f32_0, %f32_0;", "no instruction div.rn.rz.f32"},
    {"sm_90", "ld.shared.global.b32 %b32_0, [sh];", "no instruction ld.shared.global.b32"},
    {"sm_90", "ld.global.b32 %b32_0, [sh];", "must be in the instruction's state space"},
    {"sm_90", "ld.shared.L2::128B.b32 %b32_0, [sh];", "only global memory takes hints"},
    {"sm_90", "cvt.s32.f32 %b32_0, %f32_0;", "no instruction cvt.s32.f32"},
    {"sm_90", "ADD.u32 %b32_0, 1, 1;", "no instruction ADD.u32"},
    {"sm_90", "min.f32 %f32_0, %f32_0, %f32_0, %f32_0;", "this operand of min.f32 needs sm_100"},
    {"sm_90", "shfl.up.b32 %b32_0, %b32_0, 1, 0;", "PTX 6.4 and later have no shfl.up.b32"},
    {"sm_90", "wgmma.fence.sync.aligned;", "needs .target sm_90a"},
    {"sm_80", "elect.sync _|%pred_0, -1;", "needs sm_90 or later, but the PTX's .target is sm_80"},
};

START_TEST(a_wrong_line_is_refused_with_its_cause) {
    loaded in = load(test_format(LINES_HEAD "%s\n" LINES_TAIL, "8.8", rejected[_i].target, rejected[_i].line));
    ck_assert_ptr_null(compile(&in, "k", "sm_90"));
    assert_contains(in.error.message, rejected[_i].message);
    ck_assert_uint_eq(in.error.where.line, LINES_IN_HEAD + 1);
    cf_ptx_device_close(in.device);
}
END_TEST

static const struct {
    const char *declared, *target;
    bool loads;
} loadings[] = {
    {"sm_80", "sm_90", true},     {"sm_90", "sm_80", false},   {"sm_90a", "sm_90", true},
    {"sm_90a", "sm_100", false},  {"sm_120f", "sm_121", true}, {"sm_120a", "sm_121", false},
    {"sm_100f", "sm_120", false},
};

START_TEST(a_module_loads_only_on_the_gpus_of_its_target) {
    loaded in = load(test_format(".version 8.8\n.target %s\n", loadings[_i].declared));
    const cf_target *target = cf_target_find(loadings[_i].target, CF_NOWHERE, &in.error);
    ck_assert_int_eq(cf_check_module_target(in.module, target, &in.error), loadings[_i].loads);
    cf_ptx_device_close(in.device);
}
END_TEST

START_TEST(kernels_and_their_variables_outlast_other_launches) {
    loaded in = load(".version 8.8\n.target sm_90\n.address_size 64\n.global .u32 seen;\n"
                     ".func count() { .global .u32 calls = 5; .reg .b32 r; atom.global.add.u32 r, [calls], 1; "
                     "st.global.u32 [seen], r; }\n"
                     ".entry first() { call count; }\n.entry second() { call count; }\n");
    const cf_kernel *first = compile(&in, "first", "sm_90");
    const cf_statement *code = first->code;
    ck_assert(launch(&in, "first", "sm_90", NULL) && launch(&in, "second", "sm_90", NULL));
    ck_assert_ptr_eq(((const cf_function *)cf_ptx_entry_find(in.module, "first", &in.error))->compiled->code, code);
    ck_assert(launch(&in, "first", "sm_90", NULL));
    ck_assert_uint_eq(cf_load(4, cf_module_variable(in.module, "seen")->data, 0), 7);
    cf_ptx_device_close(in.device);
}
END_TEST

START_TEST(a_source_line_comes_with_its_callers) {
    loaded in =
        load(".version 8.8\n.target sm_90\n.entry k() {\n.loc 1 12 3\nexit;\n"
             ".loc 2 7 1, function_name f, inlined_at 1 12 3\n.loc 3 3 5, function_name g, inlined_at 2 7 1\nexit;\n"
             ".loc 1 13 3\n.loc 3 3 5, function_name g, inlined_at 1 13 3\nexit;\n}\n"
             ".file 1 \"/a/kernel.cu\"\n.file 2 \"middle.cuh\"\n.file 3 \"inner.cuh\"\n");
    const cf_kernel *kernel = compile(&in, "k", "sm_90");
    static const char *const wanted[] = {"kernel.cu:12",
                                         "inner.cuh:3, called from middle.cuh:7, called from kernel.cu:12",
                                         "inner.cuh:3, called from kernel.cu:13"};
    for (size_t i = 0; i < CF_COUNT(wanted); i++) {
        const cf_text source = cf_source_of(kernel, &kernel->code[i]);
        ck_assert_str_eq(source.text, wanted[i]);
    }
    cf_ptx_device_close(in.device);
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_test(tests, no_two_rows_admit_one_mnemonic);
    tcase_add_test(tests, every_row_runs);
    ADD_TABLE_TEST(tests, a_wrong_line_is_refused_with_its_cause, rejected);
    ADD_TABLE_TEST(tests, a_module_loads_only_on_the_gpus_of_its_target, loadings);
    tcase_add_test(tests, kernels_and_their_variables_outlast_other_launches);
    tcase_add_test(tests, a_source_line_comes_with_its_callers);
    return true;
}
