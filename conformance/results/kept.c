#include "conformance/results/kept.h"

#include "conformance/case/digest.h"
#include "conformance/files/output.h"
#include "conformance/files/tensor_file.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define ROOT "failures/"

static const char *const files[] = {"outputs.safetensors", "expected.safetensors", "runner.json"};

cf_kept_path cf_kept_path_for(const cf_failure *failure) {
    const char *runner = failure->runner;
    cf_text folder = cf_format("%.40s", runner);
    for (char *c = folder.text; *c; c++)
        if (!strchr(CF_NAME_CHARACTERS, *c)) *c = '_';
    if (strcmp(folder.text, runner) != 0) cf_append(&folder, "-%.8s", cf_bytes_digest(runner, strlen(runner)).text);
    cf_kept_path path;
    snprintf(path.text, sizeof path.text, ROOT "%.60s/%.*s", folder.text, CF_MAX_NAME, failure->name);
    return path;
}

static size_t name_length(const char *text) {
    const size_t length = strspn(text, CF_NAME_CHARACTERS);
    return length > strspn(text, ".") ? length : 0;
}

bool cf_is_kept_path(const char *path) {
    if (strncmp(path, ROOT, strlen(ROOT)) != 0) return false;
    const char *runner = path + strlen(ROOT), *slash = runner + name_length(runner);
    return slash > runner && *slash == '/' && slash[1] && !slash[1 + name_length(slash + 1)];
}

bool cf_kept_write(const char *folder, const cf_failure *failure, cf_error *error) {
    cf_case *test = failure->test;
    const size_t count = failure->count;
    const cf_tensor **got = cf_alloc(&test->arena, 2 * count, sizeof(cf_tensor *), error);
    const char *place = cf_arena_format(&test->arena, error, "%s/%s", folder, cf_kept_path_for(failure).text);
    if (!got || !place) return false;
    const cf_tensor **expected = got + count;
    size_t known = 0;
    for (const cf_expectation *output = failure->outputs; output < failure->outputs + count; output++) {
        if (!output->tensor.data) continue;
        got[known] = output->rule.judges_runner ? &output->tensor : &output->value->tensor;
        expected[known++] = output->rule.judges_runner ? &output->value->tensor : &output->tensor;
    }
    cf_output file;
    if (!cf_output_open(&file, error, "%s/expected.safetensors", place)) return false;
    cf_safetensors_write(expected, known, file.stream);
    return cf_output_commit(&file, error) &&
           cf_answer_write(place, failure->origin, cf_case_digest(test).text, got, NULL, known, error);
}

static bool copy_stream(FILE *from, const char *from_path, cf_output *to, cf_error *error) {
    char block[1 << 16];
    for (size_t size; (size = fread(block, 1, sizeof block, from));) fwrite(block, 1, size, to->stream);
    if (!ferror(from)) return cf_output_commit(to, error);
    cf_error_set(error, CF_NOWHERE, "cannot read %s: %s", from_path, strerror(errno));
    cf_output_discard(to);
    return false;
}

bool cf_kept_copy(const char *from_folder, const char *to_folder, const char *path, cf_error *error) {
    for (size_t i = 0; i < CF_COUNT(files); i++) {
        char source[PATH_MAX];
        snprintf(source, sizeof source, "%s/%s/%s", from_folder, path, files[i]);
        FILE *from = fopen(source, "rb");
        if (!from && errno == ENOENT) continue;
        if (!from) return cf_fail(error, CF_NOWHERE, "cannot read %s: %s", source, strerror(errno));
        cf_output to;
        const bool copied =
            cf_output_open(&to, error, "%s/%s/%s", to_folder, path, files[i]) && copy_stream(from, source, &to, error);
        fclose(from);
        if (!copied) return false;
    }
    return true;
}

// Only conform's own files go, and the three folders above them if that leaves them empty.
static void remove_kept(const char *folder, const char *path) {
    char file[PATH_MAX];
    for (size_t i = 0; i < CF_COUNT(files); i++) {
        if ((size_t)snprintf(file, sizeof file, "%s/%s/%s", folder, path, files[i]) >= sizeof file) return;
        unlink(file);
    }
    for (int level = 0; level < 3; level++) {
        *strrchr(file, '/') = '\0';
        rmdir(file);
    }
}

void cf_kept_remove_stale(const char *folder, const char *earlier_file, const cf_results *current) {
    char root[PATH_MAX];
    snprintf(root, sizeof root, "%s/" ROOT, folder);
    if (access(root, F_OK) != 0) return;
    cf_results earlier;
    const size_t count = cf_results_read(earlier_file, &earlier, &(cf_error){0}) ? earlier.count : 0;
    for (size_t i = 0; i < count; i++) {
        const cf_row *row = &earlier.rows[i];
        if (!*row->kept) continue;
        const cf_row *now =
            current->count ? bsearch(row, current->rows, current->count, sizeof *row, cf_row_order) : NULL;
        if (!now || !*now->kept) remove_kept(folder, row->kept);
    }
    cf_results_release(&earlier);
}
