// Each file of ordering/ is the body of a kernel in two versions. The right one leaves out the lines that end in
// "// wrong", and must give its answer with no finding on every schedule. The wrong one leaves out those that end in
// "// right", and must get a finding of one of the kinds that the file names.
#include "interp/device/device.h"
#include "tests/support/support.h"

#include <glob.h>

enum { MOST_THREADS = 1024, WORDS_PER_THREAD = 8, SEEDS = 5 };

// Each thread of the grid has 8 words at `mine`, which start as zeros, and leaves `answer` in the first. `own` is its
// word of `tile`, and `across` that of a thread in the neighbouring warp. `patch` is a descriptor of the tile's start.
#define FRAME                                                                                                          \
    ".version 8.6\n.target sm_%" PRIu32 "a\n.address_size 64\n"                                                        \
    ".entry k(.param .u64 start) {\n"                                                                                  \
    ".reg .pred first, p, q; .reg .b32 thread, block, base, own, across, answer, x, y, z, d<4>;\n"                     \
    ".reg .b64 words, mine, at, patch; .shared .align 128 .b32 tile[512];\n"                                           \
    "mov.u32 thread, %%tid.x; mov.u32 block, %%ctaid.x; setp.eq.u32 first, thread, 0; mov.b32 answer, 0;\n"            \
    "mov.u32 x, %%ntid.x; mad.lo.u32 x, x, block, thread; ld.param.u64 words, [start];\n"                              \
    "mad.wide.u32 mine, x, 32, words; mov.u32 base, tile; mad.lo.u32 own, thread, 4, base; xor.b32 across, own, "      \
    "128;\n"                                                                                                           \
    "shr.u32 x, base, 4; cvt.u64.u32 patch, x; setp.ne.u32 q, thread, thread;\n"                                       \
    "%sst.global.b32 [mine], answer; ret;\n}\n"

static glob_t files;

typedef struct {
    const char *path, *text;
    _Alignas(1024) uint32_t words[MOST_THREADS][WORDS_PER_THREAD];
    uint32_t threads, blocks;
    cf_ptx_report report;
    cf_error error;
} kernel;

static uint32_t number_after(const kernel *file, const char *word, uint32_t otherwise) {
    const char *line = strstr(file->text, "// launch: "), *at = strstr(line, word);
    return at && at < strchr(line, '\n') ? (uint32_t)strtoul(at + strlen(word), NULL, 10) : otherwise;
}

static const char *without_lines(const char *text, const char *ending) {
    const char *kept = "";
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        const size_t length = (size_t)(end - text);
        if (length < strlen(ending) || strncmp(end - strlen(ending), ending, strlen(ending)) != 0)
            kept = test_format("%s%.*s\n", kept, (int)length, text);
    }
    return kept;
}

static bool run(kernel *file, const char *dropped, uint64_t seed, uint32_t ignored) {
    const uint32_t sm = number_after(file, "sm ", 90);
    const char *text = test_format(FRAME, sm, without_lines(file->text, dropped));
    file->threads = number_after(file, "threads ", 1);
    file->blocks = number_after(file, "blocks ", 1);
    memset(file->words, 0, sizeof file->words);
    const size_t size = sizeof *file->words * file->threads * file->blocks - number_after(file, "short by ", 0);
    const cf_ptx_region region = {"words", 1 << 20, file->words, size};
    cf_ptx_device *device = cf_ptx_device_open(&file->error);
    cf_ptx_module *module = cf_ptx_device_load(device, text, strlen(text), "ptx", (cf_ptx_options){0}, &file->error);
    ck_assert_msg(module, "%s: %s", file->path, file->error.message);
    const cf_ptx_launch launch = {.entry = cf_ptx_entry_find(module, NULL, &file->error),
                                  .target = cf_target_find(test_format("sm_%" PRIu32, sm), CF_NOWHERE, &file->error),
                                  .isa = seed % 2 ? CF_ISA_SCALAR : cf_isa_best(),
                                  .grid = {file->blocks, 1, 1},
                                  .block = {file->threads, 1, 1},
                                  .cluster = {number_after(file, "cluster ", 1), 1, 1},
                                  .arguments = &(cf_ptx_argument){&region.address, sizeof region.address},
                                  .argument_count = 1,
                                  .regions = &region,
                                  .region_count = 1,
                                  .seed = seed,
                                  .ignored = ignored};
    const bool ran = cf_ptx_device_launch(device, module, &launch, &file->report, &file->error);
    cf_ptx_device_close(device);
    return ran;
}

START_TEST(the_right_version_runs_clean_with_and_without_the_checks) {
    kernel file = {files.gl_pathv[_i], read_file(files.gl_pathv[_i], &(size_t){0})};
    for (uint64_t seed = 0; seed <= SEEDS; seed++) {
        const bool ran = run(&file, "// wrong", seed, seed == SEEDS ? CF_PTX_HAZARDS : 0);
        ck_assert_msg(ran, "%s, seed %" PRIu64 ": %s", file.path, seed, file.error.message);
        ck_assert_msg(!file.report.note_count, "%s: %s", file.path, file.report.notes->text);
        const uint32_t answer = file.words[file.threads * file.blocks - 1][0];
        ck_assert_msg(answer == number_after(&file, "answer ", 0), "%s gives %" PRIu32, file.path, answer);
    }
}
END_TEST

START_TEST(the_wrong_version_is_found_on_every_schedule) {
    kernel file = {files.gl_pathv[_i], read_file(files.gl_pathv[_i], &(size_t){0})};
    const char *due = strstr(file.text, "// wrong: ") + strlen("// wrong: "), *words = strstr(due, ": ") + strlen(": ");
    const char *kinds = test_format("%.*s", (int)strcspn(due, ":"), due);
    const bool is_note = cf_spelled(kinds, "note");
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        const bool ran = run(&file, "// right", seed, 0);
        const char *said = ran ? file.report.notes->text : test_format("%s; %s", file.error.message, file.error.hint);
        const cf_ptx_fault kind = ran ? file.report.notes->kind : file.report.fault;
        ck_assert_msg(ran == is_note && cf_spelled(kinds, cf_ptx_fault_name(kind)), "%s, seed %" PRIu64 ": %s: %s",
                      file.path, seed, cf_ptx_fault_name(kind), said);
        if (!seed) assert_contains(said, test_format("%.*s", (int)strcspn(words, "\n"), words));
        if (!(CF_PTX_HAZARDS >> kind & 1) || kind == CF_PTX_DIVERGENT) continue;
        run(&file, "// right", seed, 1U << kind);
        ck_assert_msg(file.report.fault != kind && file.report.notes->kind != kind, "%s is not ignored", file.path);
    }
}
END_TEST

bool add_tests(TCase *tests) {
    if (glob(SOURCE_DIR "/tests/kernels/ordering/*.ptx", 0, NULL, &files) != 0) abort();
    tcase_add_loop_test(tests, the_right_version_runs_clean_with_and_without_the_checks, 0, (int)files.gl_pathc);
    tcase_add_loop_test(tests, the_wrong_version_is_found_on_every_schedule, 0, (int)files.gl_pathc);
    return true;
}
