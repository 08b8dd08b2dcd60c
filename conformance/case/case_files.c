#include "conformance/case/case_files.h"

#include "conformance/case/suite.h"
#include "conformance/case/yaml_reader.h"
#include "interp/base/parallel.h"

#include <errno.h>
#include <fts.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>

typedef struct {
    cf_case_files *files;
    cf_arena *arena;
    void *identities; // A tsearch tree of the files found so far.
    bool out_of_memory;
    atomic_size_t documents; // Parsed so far, in all files.
} search;

static bool add_document(cf_case_file *file, const cf_node *node, const cf_error *problem) {
    cf_error unused, *copy = node ? NULL : cf_alloc(&file->arena, 1, sizeof *copy, &unused);
    cf_document *documents = cf_grow(&file->arena, file->documents, file->document_count, sizeof *documents, &unused);
    file->out_of_memory |= !documents || (!node && !copy);
    if (file->out_of_memory) return false;
    if (copy) *copy = *problem;
    file->documents = documents;
    documents[file->document_count++] = (cf_document){node, copy};
    return true;
}

static void refuse(cf_case_file *file, bool with_line, const char *reason) {
    cf_error problem;
    cf_error_set(&problem, (cf_location){file->path, with_line, with_line}, "%s", reason);
    add_document(file, NULL, &problem);
}

// `refusal` is NULL for a file that is to be parsed.
static void add_file(search *found, const char *path, const char *refusal) {
    cf_error unused;
    cf_case_files *files = found->files;
    const char *copy = cf_arena_format(found->arena, &unused, "%s", path);
    cf_case_file *items = copy ? cf_grow(found->arena, files->items, files->count, sizeof *items, &unused) : NULL;
    found->out_of_memory |= !items;
    if (!items) return;
    files->items = items;
    items[files->count] = (cf_case_file){copy};
    if (refusal) refuse(&items[files->count], false, refusal);
    files->count++;
}

static int compare_texts(const void *a, const void *b) { return strcmp(a, b); }
static void keep_text(void *text_in_arena) {}

static bool is_new(search *found, const struct stat *status) {
    const char *identity =
        cf_arena_format(found->arena, &(cf_error){0}, "%ju %ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    const char *const *place = identity ? tsearch(identity, &found->identities, compare_texts) : NULL;
    found->out_of_memory |= !place;
    return place && *place == identity;
}

static int by_name(const FTSENT **a, const FTSENT **b) { return strcmp((*a)->fts_name, (*b)->fts_name); }

static void search_path(search *found, char *path) {
    FTS *walk = fts_open((char *const[]){path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk) {
        add_file(found, path, strerror(errno));
        return;
    }
    bool any = false;
    for (FTSENT *file = fts_read(walk); file && !found->out_of_memory; file = fts_read(walk)) {
        const int type = file->fts_info;
        const char *extension = strrchr(file->fts_name, '.');
        const bool named = file->fts_level == FTS_ROOTLEVEL, hidden = !named && file->fts_name[0] == '.';
        if (hidden) fts_set(walk, file, FTS_SKIP);
        if (hidden || type == FTS_D || type == FTS_DP || type == FTS_DC) continue;
        if (!named && type != FTS_DNR && !(extension && cf_spelled(".yaml .yml", extension))) continue;
        any = true;
        if (type != FTS_F && !(type == FTS_DEFAULT && named))
            add_file(found, file->fts_path, file->fts_errno ? strerror(file->fts_errno) : "not a readable file");
        else if (is_new(found, file->fts_statp))
            add_file(found, file->fts_path, NULL);
    }
    fts_close(walk);
    if (!any) add_file(found, path, "the folder holds no .yaml or .yml file");
}

typedef struct {
    search *found;
    cf_case_file *file;
} parsing;

// With more documents than a run may have cases, the suite will be refused, so the rest need not be parsed.
static bool take_document(void *context, const cf_node *node, const cf_error *problem) {
    const parsing *at = context;
    return add_document(at->file, node, problem) && ++at->found->documents <= CF_MAX_CASES;
}

static void parse_files(void *context, size_t begin, size_t end, size_t worker) {
    search *found = context;
    for (cf_case_file *file = found->files->items + begin; file < found->files->items + end; file++) {
        if (file->document_count) continue;
        FILE *stream = fopen(file->path, "rb");
        if (!stream) {
            refuse(file, false, strerror(errno));
            continue;
        }
        cf_yaml_read(stream, file->path, &file->arena, take_document, &(parsing){found, file});
        fclose(stream);
        if (!file->document_count) refuse(file, true, "the file holds no case");
    }
}

bool cf_case_files_read(char *const paths[], size_t path_count, cf_arena *arena, cf_case_files *out, cf_error *error) {
    *out = (cf_case_files){0};
    search found = {out, arena};
    for (size_t i = 0; i < path_count && !found.out_of_memory; i++) search_path(&found, paths[i]);
    tdestroy(found.identities, keep_text);
    cf_parallel_for(out->count, 1, parse_files, &found, NULL);
    for (size_t i = 0; i < out->count; i++) {
        cf_arena_absorb(arena, &out->items[i].arena);
        found.out_of_memory |= out->items[i].out_of_memory;
    }
    return !found.out_of_memory || cf_fail(error, CF_NOWHERE, "out of memory");
}
