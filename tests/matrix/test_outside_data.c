// Answers from outside the project: recordings, vendors' tables and other suites. They live in ../shared.
#include "interp/units/matrix/dot.h"
#include "interp/units/matrix/layout.h"
#include "tests/support/support.h"

#include <glob.h>
#include <jansson.h>
#include <stdlib.h>

static const char *const suites[] = {"mma-recorded",
                                     "mma-edges",
                                     "fragments",
                                     "iree/scatter.yaml",
                                     "iree/map_scatter.yaml",
                                     "iree/arg_compare.yaml",
                                     "reports",
                                     "attention",
                                     "iree/attention.yaml",
                                     "mma-corrections",
                                     "mma-scaled",
                                     "kernels-recorded"};

START_TEST(acceptance_cases_pass_on_every_isa) {
    for (cf_isa isa = CF_ISA_SCALAR; isa <= cf_isa_best(); isa++) {
        const outcome result = shell("CONFORM_ISA=%s conform run --runner none -q -j%d '%s/acceptance/%s'",
                                     cf_isa_name(isa), 3 - (int)isa, SHARED_DIR, suites[_i]);
        assert_status(result, 0);
        assert_contains(result.output, " 0 failed, 0 skipped");
    }
}
END_TEST

START_TEST(layout_json_equals_the_vendors_tables) {
    glob_t files;
    ck_assert_int_eq(glob(SHARED_DIR "/data/layouts/*/*.json", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        json_t *want = json_load_file(files.gl_pathv[i], 0, NULL);
        const outcome result =
            shell("conform layout %s --target %s --json", json_string_value(json_object_get(want, "instruction")),
                  json_string_value(json_object_get(want, "arch")));
        json_t *got = json_loads(result.output, 0, NULL);
        ck_assert_msg(json_equal(want, got), "%s: %.200s", files.gl_pathv[i], result.output);
    }
    globfree(&files);
}
END_TEST

static size_t entry(const json_t *layout, const char *key, size_t axis) {
    return (size_t)json_integer_value(json_array_get(json_object_get(layout, key), axis));
}

// IREE's own formula, from outer, thread, tstrides and element.
static size_t iree_position(const json_t *layout, size_t lane, size_t slot) {
    const size_t rank = json_array_size(json_object_get(layout, "outer"));
    size_t elements = 1, position = 0, stride = 1;
    // Two neighbouring lanes have half of the slots each.
    if (json_object_get(layout, "lane_split")) slot += lane % 2 * entry(layout, "element", 1) / 2;
    for (size_t axis = 0; axis < rank; axis++) elements *= entry(layout, "element", axis);
    for (size_t axis = rank, e = slot % elements, o = slot / elements; axis-- > 0;) {
        const size_t outer = entry(layout, "outer", axis), threads = entry(layout, "thread", axis),
                     element = entry(layout, "element", axis);
        const size_t thread = threads == 1 ? 0 : lane / entry(layout, "tstrides", axis) % threads;
        position += ((o % outer * threads + thread) * element + e % element) * stride;
        stride *= outer * threads * element;
        e /= element;
        o /= outer;
    }
    return position;
}

static void check_iree_operand(const cf_instruction *instruction, const json_t *intrinsic, cf_operand operand) {
    static const char *const keys[][2] = {{"A", "a_type"},           {"B", "b_type"},          {"C", "c_type"}, {0},
                                          {"A_scale", "scale_type"}, {"B_scale", "scale_type"}};
    const cf_layout layout = cf_layout_of(instruction, operand);
    const json_t *theirs = json_object_get(json_object_get(intrinsic, "layouts"), keys[operand][0]);
    const char *dtype = json_string_value(json_object_get(intrinsic, keys[operand][1]));
    ck_assert(dtype ? layout.dtype == cf_dtype_find(dtype) : instruction->flags & CF_ANY_TYPES);
    ck_assert_int_eq(layout.lanes, json_integer_value(json_object_get(intrinsic, "subgroup_size")));
    if (!theirs) return;
    ck_assert_int_eq(layout.slots, json_integer_value(json_object_get(theirs, "slots_per_lane")));
    for (size_t lane = 0; lane < layout.lanes; lane++)
        for (size_t slot = 0; slot < layout.slots; slot++)
            if (cf_layout_position(&layout, lane, slot) != iree_position(theirs, lane, slot))
                ck_abort_msg("%s, %s, lane %zu, slot %zu", instruction->row->name, keys[operand][0], lane, slot);
}

START_TEST(every_iree_intrinsic_has_its_layouts_and_targets) {
    const json_t *root = json_load_file(SHARED_DIR "/data/mma-intrinsics.json", 0, NULL),
                 *all = json_object_get(root, "intrinsics");
    ck_assert_uint_eq(json_array_size(all), 98);
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *intrinsic = json_array_get(all, i), *architectures = json_object_get(intrinsic, "architectures");
        const char *name = json_string_value(json_object_get(intrinsic, "name"));
        cf_instruction instruction;
        cf_error error;
        for (size_t a = 0; a < json_array_size(architectures); a++) {
            const cf_target *target =
                cf_target_find(json_string_value(json_array_get(architectures, a)), CF_NOWHERE, &error);
            ck_assert_msg(target && cf_instruction_find(name, target, true, &instruction, CF_NOWHERE, &error), "%s",
                          error.message);
        }
        ck_assert(cf_instruction_find(name, cf_targets, true, &instruction, CF_NOWHERE, &error));
        for (cf_operand operand = CF_OPERAND_A; operand <= CF_OPERAND_C; operand++)
            check_iree_operand(&instruction, intrinsic, operand);
    }
}
END_TEST

START_TEST(irees_virtual_and_scaled_intrinsics_have_their_layouts) {
    const json_t *all =
        json_object_get(json_load_file(SHARED_DIR "/data/mma-intrinsics.json", 0, NULL), _i ? "scaled" : "virtual");
    ck_assert_uint_eq(json_array_size(all), _i ? 2 : 18);
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *intrinsic = json_array_get(all, i);
        cf_instruction instruction;
        ck_assert(cf_instruction_find(json_string_value(json_object_get(intrinsic, "name")), cf_targets, true,
                                      &instruction, CF_NOWHERE, &(cf_error){0}));
        for (cf_operand operand = CF_OPERAND_A; operand <= (_i ? CF_OPERAND_B_SCALE : CF_OPERAND_C); operand++)
            if (operand != CF_OPERAND_D) check_iree_operand(&instruction, intrinsic, operand);
    }
}
END_TEST

// Each recorded dot product becomes a batch of its own.
START_TEST(sparse_products_equal_the_gfx1201_recording) {
    const char *file = "file: '" SHARED_DIR "/acceptance/mma-scaled/gfx1201-sparse.safetensors'";
    const cf_case *recorded = load_case(test_format("{inputs: {a: {%s}, b: {%s}, c: {%s}, d: {%s}, nibbles: {%s}}, "
                                                    "steps: [{op: bitcast, attrs: {to: f32}, in: {value: d}}]}",
                                                    file, file, file, file, file),
                                        CF_ISA_SCALAR);
    const char *yaml =
        "{target: gfx1201, op: matmul, inputs: {a: {dtype: f16, shape: [32, 1, 16], fill: 0}, b: {dtype: f16, shape: "
        "[32, 32, 1], fill: 0}, "
        "c: {dtype: f32, shape: [32, 1, 1], fill: 0}, metadata: {dtype: u8, shape: [32, 1, 8], fill: 0}}}";
    static const char *const names[][2] = {{"a", "a"}, {"b", "b"}, {"c", "c"}, {"metadata", "nibbles"}};
    cf_case *test = load_case(yaml, CF_ISA_SCALAR);
    for (size_t i = 0; i < CF_COUNT(names); i++)
        tensor_of(test, names[i][0])->data = tensor_of(recorded, names[i][1])->data;
    run_steps(test);
    ck_assert_mem_eq(tensor_of(test, "d")->data, tensor_of(recorded, "d")->data, 32 * sizeof(float));
    assert_isas_agree(yaml, test);
}
END_TEST

// Each line: packed a, packed b, c, then the results on gfx1100 ("-" if none) and gfx1201.
START_TEST(rdna_steps_equal_the_dot2_recordings) {
    const cf_dtype dtype = _i & 1 ? CF_BF16 : CF_F16;
    const bool rdna4 = _i & 2;
    const cf_target *target = cf_target_find(rdna4 ? "gfx1201" : "gfx1100", CF_NOWHERE, &(cf_error){0});
    const cf_intrinsic *row = cf_default_intrinsic(target, dtype, dtype, CF_F32);
    const cf_mma_unit unit = cf_mma_unit_of(target, &(cf_instruction){row, *row->tile, row->flags});
    char *rest = read_file(test_format(SHARED_DIR "/data/amd_dot2_%s_hw.txt", cf_dtype_name(dtype)), NULL);
    size_t checked = 0;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        char *words[5];
        uint32_t values[5];
        for (size_t i = 0; i < 5; i++) {
            words[i] = strsep(&line, " ");
            values[i] = (uint32_t)strtoul(words[i], NULL, 16);
        }
        if (*words[3 + rdna4] == '-') continue;
        const uint64_t got =
            cf_dot(&unit, (cf_matrix){dtype, &values[0], 0, 1}, (cf_matrix){dtype, &values[1], 1, 0}, 2, values[2]);
        ck_assert_msg(got == values[3 + rdna4], "%s %s %s gives %" PRIx64, words[0], words[1], words[2], got);
        checked++;
    }
    ck_assert_uint_gt(checked, 10);
}
END_TEST

// numpy wrote these, from the same values.
START_TEST(numpy_files_equal_the_raw_one) {
    static const char *const sources[] = {"result_v2.npy'", "result_u2.npy', dtype: bf16", "result_fortran.npy'"};
    const char *yaml = "{op: bitcast, attrs: {to: bf16}, inputs: {value: {file: '" SHARED_DIR "/acceptance/dumps/%s}}}";
    const cf_case *raw = run_case(test_format(yaml, "result.bin', dtype: bf16, shape: [1, 2, 48, 64]"), CF_ISA_SCALAR);
    assert_same_bits(tensor_of(raw, "value"),
                     tensor_of(run_case(test_format(yaml, sources[_i]), CF_ISA_SCALAR), "value"), sources[_i]);
}
END_TEST

START_TEST(invalid_cases_get_an_error_with_their_line) {
    glob_t files;
    ck_assert_int_eq(glob(SHARED_DIR "/acceptance/invalid/*.yaml", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const outcome result = shell("conform run '%s'", files.gl_pathv[i]);
        assert_status(result, 2);
        assert_contains(result.output, test_format("%s:", files.gl_pathv[i]));
        ck_assert_int_gt(strtol(strstr(result.output, ".yaml:") + 6, NULL, 10), 1);
    }
    globfree(&files);
}
END_TEST

// Each line: the status, the arguments, and what the dump is.
START_TEST(dumps_get_their_verdicts) {
    char *rest = strchr(read_file(SHARED_DIR "/acceptance/dumps/commands.tsv", NULL), '\n') + 1;
    size_t checked = 0;
    for (char *line; (line = strsep(&rest, "\n")) && *line; checked++) {
        const int status = (int)strtol(strsep(&line, "\t"), NULL, 10);
        const char *arguments = strsep(&line, "\t") + strlen("check");
        const outcome result = shell("cd '" SHARED_DIR "/acceptance/dumps' && set -f && conform %s%s",
                                     _i ? "explain" : "check", arguments);
        assert_status(result, status);
        if (_i && status == 1)
            assert_contains(result.output, strstr(arguments, "truncated") ? "cause: truncation" : "cause: ");
    }
    ck_assert_uint_ge(checked, 17);
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, acceptance_cases_pass_on_every_isa, suites);
    tcase_add_test(tests, layout_json_equals_the_vendors_tables);
    tcase_add_test(tests, every_iree_intrinsic_has_its_layouts_and_targets);
    tcase_add_loop_test(tests, irees_virtual_and_scaled_intrinsics_have_their_layouts, 0, 2);
    tcase_add_test(tests, sparse_products_equal_the_gfx1201_recording);
    tcase_add_loop_test(tests, rdna_steps_equal_the_dot2_recordings, 0, 4);
    tcase_add_loop_test(tests, numpy_files_equal_the_raw_one, 0, 3);
    tcase_add_test(tests, invalid_cases_get_an_error_with_their_line);
    tcase_add_loop_test(tests, dumps_get_their_verdicts, 0, 2);
    return have_shared_data();
}
