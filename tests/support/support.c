#include "tests/support/support.h"

#include "conformance/case/yaml_reader.h"
#include "conformance/files/output.h"
#include "interp/numbers/number_text.h"

#include <omp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static cf_arena arena;
static char folder[PATH_MAX];
static bool lacks_shared_data;

cf_arena *test_arena(void) { return &arena; }

bool have_nvrtc(void) {
    // NOLINTNEXTLINE(cert-env33-c): the command is a constant.
    if (getenv("CI") || system("! '" CONFORM_PROGRAM "-cuda' --compile sm_90 /dev/null | grep unavailable") == 0)
        return true;
    puts("skipped: the CUDA toolkit is absent");
    return false;
}

bool have_shared_data(void) {
    lacks_shared_data = access(SHARED_DIR "/acceptance", R_OK) != 0;
    if (lacks_shared_data) puts("skipped: the outside data in ../shared is absent");
    return !lacks_shared_data;
}

cf_case *try_open(const char *yaml, cf_isa isa, cf_error *error) {
    const cf_node *document = cf_yaml_parse(yaml, "case.yaml", &arena, error);
    if (!document) return NULL;
    cf_case *test = cf_alloc(&arena, 1, sizeof *test, error);
    if (cf_case_open(test, document, (cf_sweep){0}, cf_targets, isa)) return test;
    *error = test->error;
    return NULL;
}

cf_case *load_case(const char *yaml, cf_isa isa) {
    cf_error error = {0};
    cf_case *test = try_open(yaml, isa, &error);
    ck_assert_msg(test, "%s\nin: %.1000s", error.message, yaml);
    for (size_t i = 0; i < test->input_count; i++)
        ck_assert_msg(cf_source_load(&test->inputs[i], &test->arena, &test->error), "%s", test->error.message);
    return test;
}

void run_steps(cf_case *test) { ck_assert_msg(cf_program_run(&test->program, NULL), "%s", test->error.message); }

cf_case *run_case(const char *yaml, cf_isa isa) {
    cf_case *test = load_case(yaml, isa);
    run_steps(test);
    return test;
}

cf_tensor *tensor_of(const cf_case *test, const char *name) {
    cf_value *value = cf_program_find(&test->program, name);
    ck_assert_msg(value, "no tensor '%s'", name);
    return &value->tensor;
}

void assert_same_bits(const cf_tensor *want, const cf_tensor *got, const char *context) {
    ck_assert_str_eq(cf_tensor_text(want).text, cf_tensor_text(got).text);
    for (size_t i = 0; i < want->count; i++)
        if (cf_get(want, i) != cf_get(got, i))
            ck_abort_msg("%s%s: want %s, got %s\n%.1200s", got->name, cf_coordinates_text(&got->shape, i).text,
                         cf_bits_text(got->dtype, cf_get(want, i)).text, cf_bits_text(got->dtype, cf_get(got, i)).text,
                         context);
}

void assert_refused(const char *yaml, const char *text) {
    cf_error error = {0};
    cf_case *test = try_open(yaml, cf_isa_best(), &error);
    if (test) {
        ck_assert_msg(!cf_case_run(test, NULL), "accepted: %.1000s", yaml);
        error = test->error;
    }
    ck_assert_msg(strstr(error.message, text) || strstr(error.hint, text), "no '%s' in: %s / %s", text, error.message,
                  error.hint);
    ck_assert_msg(error.where.line && error.where.column, "no place for: %s", error.message);
}

void assert_isas_agree(const char *yaml, const cf_case *scalar) {
    for (cf_isa isa = CF_ISA_SCALAR + 1; isa <= cf_isa_best(); isa++) {
        omp_set_num_threads(1 + (int)isa); // The thread count must not matter either.
        cf_case *test = load_case(yaml, isa);
        cf_value *const *want = scalar->program.values, *const *got = test->program.values;
        for (size_t i = 0; i < test->input_count; i++) got[i]->tensor.data = want[i]->tensor.data;
        run_steps(test);
        for (size_t i = test->input_count; i < test->program.value_count; i++)
            assert_same_bits(&want[i]->tensor, &got[i]->tensor, test_format("%s: %s", cf_isa_name(isa), yaml));
        cf_case_close(test);
    }
}

void write_bytes(const char *path, const void *bytes, size_t count) {
    cf_output file;
    cf_error error;
    ck_assert(cf_output_open(&file, &error, "%s", path));
    fwrite(bytes, 1, count, file.stream);
    ck_assert(cf_output_commit(&file, &error));
}

void write_text(const char *path, const char *text) { write_bytes(path, text, strlen(text)); }

char *read_file(const char *path, size_t *out_size) {
    struct stat status;
    FILE *file = fopen(path, "rb");
    ck_assert_msg(file && fstat(fileno(file), &status) == 0, "cannot read %s", path);
    char *bytes = cf_alloc(&arena, (size_t)status.st_size + 1, 1, &(cf_error){0});
    const size_t size = fread(bytes, 1, (size_t)status.st_size, file);
    fclose(file);
    if (out_size) *out_size = size;
    return bytes;
}

outcome shell(const char *format, ...) {
    char command[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    setenv("CONFORM", CONFORM_PROGRAM, 1);
    // NOLINTNEXTLINE(cert-env33-c): these tests use the program as a shell user does.
    const int status = system(test_format("PATH=${CONFORM%%/*}:$PATH; { %s\n} >.output 2>&1 </dev/null", command));
    return (outcome){WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(".output", NULL)};
}

static void enter_folder(void) {
    mkdir(SCRATCH_DIR, 0777);
    snprintf(folder, sizeof folder, "%s/XXXXXX", SCRATCH_DIR);
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static void remove_folder(void) { cf_remove_tree(folder); }

// A test keeps its memory until its process ends. Leaks are looked for in the program under test.
const char *__asan_default_options(void); // NOLINT(bugprone-reserved-identifier)
__attribute__((visibility("default"))) const char *__asan_default_options(void) { return "detect_leaks=0"; }

int main(void) {
    TCase *tests = tcase_create("all");
    Suite *suite = suite_create("conform");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    tcase_set_timeout(tests, 0);
    tcase_add_checked_fixture(tests, enter_folder, remove_folder);
    int status = 77;
    if (add_tests(tests)) {
        srunner_run_all(runner, CK_ENV);
        status = srunner_ntests_failed(runner) != 0;
    } else if (!lacks_shared_data) {
        puts("skipped: the whole file");
    }
    srunner_free(runner);
    return status;
}
