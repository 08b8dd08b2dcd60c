#include "tests/fuzz/fuzz.h"

#include "conformance/files/output.h"

static cf_text folder;

void broken_promise(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

char *input_text(const uint8_t *bytes, size_t count) {
    char *text = strndup((const char *)bytes, count);
    require(text);
    return text;
}

static void remove_folder(void) { cf_remove_tree(folder.text); }

cf_text scratch_path(const char *name) {
    if (!folder.text[0]) {
        const char *parent = getenv("TMPDIR");
        folder = cf_format("%s/conform-fuzz-XXXXXX", parent ? parent : "/tmp");
        require(mkdtemp(folder.text) && atexit(remove_folder) == 0);
    }
    return cf_format("%s/%s", folder.text, name);
}

cf_text input_file(const char *name, const uint8_t *bytes, size_t count) {
    const cf_text path = scratch_path(name);
    FILE *file = fopen(path.text, "wb");
    require(file && fwrite(bytes, 1, count, file) == count && fclose(file) == 0);
    return path;
}

FILE *sink(void) {
    static FILE *stream;
    if (!stream) stream = fopen("/dev/null", "w");
    require(stream);
    return stream;
}

void require_cause(const cf_error *error) {
    require(error->message[0]);
    cf_error_print(error, sink());
}
