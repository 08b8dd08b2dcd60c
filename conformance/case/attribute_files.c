#include "conformance/case/attribute_files.h"

#include "conformance/files/input.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { MAX_FILE_BYTES = 64 << 20 };

const char *cf_path_beside_case(const cf_node *path, cf_arena *arena, cf_error *error) {
    if (!cf_node_expect(path, CF_SCALAR, "file", error)) return NULL;
    const char *case_path = path->where.file ? path->where.file : "", *slash = strrchr(case_path, '/');
    const int folder_length = slash && *path->text != '/' ? (int)(slash + 1 - case_path) : 0;
    return cf_arena_format(arena, error, "%.*s%s", folder_length, case_path, path->text);
}

static const cf_node *file_of(const cf_node *value) {
    return value->kind == CF_MAP && value->count == 1 ? cf_node_get(value, "file") : NULL;
}

static bool read_into(cf_node *value, const cf_node *file, cf_arena *arena, cf_error *error) {
    const char *path = cf_path_beside_case(file, arena, error);
    struct stat status;
    if (!path) return false;
    if (stat(path, &status) != 0) return cf_fail(error, file->where, "cannot read %.400s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode) || status.st_size > MAX_FILE_BYTES)
        return cf_fail(error, file->where, "%.400s is not a plain file of at most 64 MiB", path);
    size_t size;
    char *text = cf_read_text(path, &size, error);
    if (!text) {
        const cf_error cause = *error;
        return cf_fail(error, file->where, "%.400s: %s", path, cause.message);
    }
    // NVRTC's output is often saved with its terminator.
    const bool is_text = strlen(text) + 1 >= size;
    *value = (cf_node){.where = file->where, .text = cf_arena_format(arena, error, "%s", text)};
    free(text);
    return is_text ? value->text != NULL : cf_fail(error, file->where, "%.400s is not a text file", path);
}

bool cf_read_attribute_files(const cf_node **attributes, cf_arena *arena, cf_error *error) {
    const cf_node *given = *attributes;
    cf_node *copy = NULL; // Followed by its items.
    for (size_t i = 0; given && given->kind == CF_MAP && i < given->count; i++) {
        const cf_node *file = file_of(cf_node_value(given, i));
        if (!file) continue;
        if (!copy) {
            const size_t items = (size_t)2 * given->count;
            copy = cf_alloc(arena, items + 1, sizeof *copy, error);
            if (!copy) return false;
            *copy = *given;
            copy->items = memcpy(copy + 1, given->items, items * sizeof *copy);
            *attributes = copy;
        }
        if (!read_into(&copy[2 * i + 2], file, arena, error)) return false;
    }
    return true;
}
