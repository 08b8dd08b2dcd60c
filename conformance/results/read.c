// Reads results.json: line by line on all threads if it is laid out as conform writes it, else as any JSON.
#include "conformance/results/results.h"

#include "conformance/case/suite.h"
#include "conformance/files/input.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool check_shards(json_t *shards) {
    json_int_t count, previous = 0;
    json_t *held;
    if (json_unpack(shards, "{s:I, s:o}", "of", &count, "held", &held) != 0 || count > CF_MAX_CASES) return false;
    for (size_t i = 0; i < json_array_size(held); i++) {
        const json_int_t index = json_integer_value(json_array_get(held, i));
        if (index <= previous || index > count) return false;
        previous = index;
    }
    return previous;
}

static bool check_header(json_t *header, cf_location where, cf_error *error) {
    const json_int_t version = json_integer_value(json_object_get(header, "version"));
    const json_t *complete = json_object_get(header, "complete");
    json_t *shards = json_object_get(header, "shards");
    if (version > CF_RESULTS_VERSION) {
        cf_error_set(error, where, "these results have format version %lld, but this conform reads up to %d", version,
                     CF_RESULTS_VERSION);
        return cf_hint(error, "use the conform that wrote them, or a later one");
    }
    if (version < 1 || !json_is_array(json_object_get(header, "results")))
        return cf_fail(error, where, "these are not conform's results, which have a 'version' and a list of 'results'");
    if (complete && !json_is_boolean(complete))
        return cf_fail(error, where, "the results are damaged: 'complete' must be true or false");
    return !shards || check_shards(shards) ||
           cf_fail(error, where, "the results are damaged: 'shards' must be like {\"of\": 4, \"held\": [1, 3]}");
}

typedef struct {
    const char *start;
    size_t length;
} line;

typedef struct {
    const line *lines;
    cf_row *rows;
    atomic_bool failed;
} line_reader;

static void read_lines(void *context, size_t begin, size_t end, size_t worker) {
    line_reader *reader = context;
    cf_error unused; // The slow way finds the fault again, and can say where it is.
    for (size_t i = begin; i < end && !reader->failed; i++) {
        const line *source = &reader->lines[i];
        json_t *value = json_loadb(source->start, source->length, JSON_REJECT_DUPLICATES, NULL);
        if (!cf_row_make(value, source->start, source->length, &reader->rows[i], &unused)) reader->failed = true;
        json_decref(value);
    }
}

// From the newline before the first row to the end of the last.
static bool read_rows_by_line(const char *body, const char *end, cf_results *out) {
    size_t count = 0;
    for (const char *c = body; (c = memchr(c, '\n', (size_t)(end - c))); c++) count++;
    line *lines = calloc(count + 1, sizeof *lines);
    line_reader reader = {lines, calloc(count + 1, sizeof(cf_row))};
    bool read = lines && reader.rows;
    for (size_t i = 0; read && i < count; i++) {
        const char *start = body + 1;
        const bool last = i + 1 == count;
        body = last ? end : strchrnul(start, '\n');
        read = last || body[-1] == ',';
        lines[i] = (line){start, (size_t)(body - start) - !last};
    }
    if (read) cf_parallel_for(count, 256, read_lines, &reader, NULL);
    read = read && !reader.failed && cf_results_append(out, reader.rows, count, &(cf_error){0});
    for (size_t i = 0; !read && reader.rows && i < count; i++) free(reader.rows[i].text);
    free(reader.rows);
    free(lines);
    return read;
}

static bool ends_with(const char *start, const char *end, const char *suffix) {
    return (size_t)(end - start) >= strlen(suffix) && memcmp(end - strlen(suffix), suffix, strlen(suffix)) == 0;
}

static bool read_by_line(const char *text, size_t size, cf_results *out) {
    const char *body = strchr(text, '\n'), *end = text + size;
    char *header;
    if (!body || !ends_with(text, body, CF_RESULTS_OPENING) ||
        asprintf(&header, "%.*s]}", (int)(body - text), text) < 0)
        return false;
    out->header = json_loads(header, JSON_REJECT_DUPLICATES, NULL);
    free(header);
    if (!check_header(out->header, CF_NOWHERE, &(cf_error){0})) return false;
    if (ends_with(body, end, CF_RESULTS_ENDING)) return read_rows_by_line(body, end - strlen(CF_RESULTS_ENDING), out);
    if (cf_results_complete(out)) return false;
    // A kill can cut short the write that adds a row. The lines before the last are whole, with their commas.
    while (end > body && !ends_with(body, end, ",\n")) end--;
    return read_rows_by_line(body, end > body ? end - 2 : body, out);
}

static bool read_as_tree(const char *text, size_t size, const char *path, cf_results *out, cf_error *error) {
    json_error_t problem;
    out->header = json_loadb(text, size, JSON_REJECT_DUPLICATES, &problem);
    if (!out->header)
        return cf_fail(error,
                       ((cf_location){path, (uint32_t)CF_MAX(problem.line, 1), (uint32_t)CF_MAX(problem.column, 1)}),
                       "the results are damaged: %s", problem.text);
    if (!check_header(out->header, (cf_location){path}, error)) return false;
    const json_t *rows = json_object_get(out->header, "results");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        cf_row row;
        cf_error reason;
        if (cf_row_make(json_array_get(rows, i), NULL, 0, &row, &reason) && cf_results_append(out, &row, 1, &reason))
            continue;
        free(row.text);
        return cf_fail(error, (cf_location){path}, "the results are damaged: in row %zu, %s", i + 1, reason.message);
    }
    return true;
}

const char *cf_results_file(const char *path, cf_arena *arena, cf_error *error) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) return path;
    return cf_arena_format(arena, error, "%s%sresults.json", path, path[strlen(path) - 1] == '/' ? "" : "/");
}

bool cf_results_read(const char *path, cf_results *out, cf_error *error) {
    *out = (cf_results){0};
    size_t size;
    char *text = cf_read_text(path, &size, error);
    if (!text) return false;
    bool read = read_by_line(text, size, out);
    if (!read) {
        cf_results_release(out);
        read = read_as_tree(text, size, path, out, error);
    }
    free(text);
    if (!read) return false;
    json_object_del(out->header, "results");
    const cf_row *twice = cf_results_arrange(out);
    return !twice || cf_fail(error, (cf_location){path}, "the results are damaged: %s on %s is there twice",
                             twice->name, twice->runner);
}
