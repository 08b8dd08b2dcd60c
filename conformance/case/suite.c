#include "conformance/case/suite.h"

#include "conformance/case/case_files.h"
#include "conformance/case/digest.h"

#include <fnmatch.h>
#include <search.h>
#include <stdlib.h>

// A key in a tsearch tree: a case's name.
typedef struct {
    const char *text;
    cf_location where;
} claim;

typedef struct {
    cf_suite *suite;
    cf_error *error;
    bool failed;
    void *claims;
    // The file being read.
    cf_text stem;
    size_t documents, last_number;
} loader;

static int compare_claims(const void *a, const void *b) {
    return strcmp(((const claim *)a)->text, ((const claim *)b)->text);
}
static void keep_claim(void *claim_in_arena) {}

static const claim *find_claim(const loader *load, const char *text) {
    const claim *const *found = tfind(&(claim){text}, &load->claims, compare_claims);
    return found ? *found : NULL;
}

static const char *add_claim(loader *load, const char *text, cf_location where) {
    claim *added = cf_alloc(&load->suite->arena, 1, sizeof *added, load->error);
    if (added) *added = (claim){cf_arena_format(&load->suite->arena, load->error, "%s", text), where};
    if (added && added->text && tsearch(added, &load->claims, compare_claims)) return added->text;
    cf_error_set(load->error, where, "out of memory");
    load->failed = true;
    return NULL;
}

static bool add_entry(loader *load, cf_entry entry) {
    cf_suite *suite = load->suite;
    if (suite->count == CF_MAX_CASES)
        cf_error_set(load->error, entry.where, "a run may have at most %d cases", CF_MAX_CASES);
    cf_entry *entries = suite->count == CF_MAX_CASES || !entry.name || !entry.solo_name
                            ? NULL
                            : cf_grow(&suite->arena, suite->entries, suite->count, sizeof entry, load->error);
    load->failed |= !entries;
    if (load->failed) return false;
    suite->entries = entries;
    entries[suite->count++] = entry;
    return true;
}

static cf_text numbered(const loader *load, size_t number, const char *suffix) {
    return number > 1 ? cf_format("%s-%zu%s", load->stem.text, number, suffix)
                      : cf_format("%s%s", load->stem.text, suffix);
}

// The file's stem and the document's number, which counts on past names that other files took.
static void name_by_default(loader *load, cf_entry *entry, const char *suffix) {
    size_t number = CF_MAX(load->documents, load->last_number);
    while (find_claim(load, numbered(load, number, suffix).text)) number++;
    load->last_number = number;
    entry->name = add_claim(load, numbered(load, number, suffix).text, entry->where);
    entry->solo_name = number == load->documents ? entry->name
                                                 : cf_arena_format(&load->suite->arena, load->error, "%s",
                                                                   numbered(load, load->documents, suffix).text);
}

static bool add_error(loader *load, const cf_error *problem) {
    cf_error *copy = cf_alloc(&load->suite->arena, 1, sizeof *copy, load->error);
    load->failed |= !copy;
    if (!copy) return false;
    *copy = *problem;
    cf_entry entry = {.where = problem->where, .error = copy};
    name_by_default(load, &entry, "");
    return add_entry(load, entry);
}

static bool name_entry(loader *load, cf_entry *entry, cf_error *problem) {
    const cf_node *given = cf_case_part(entry->document, "name");
    const cf_text suffix = cf_sweep_suffix(entry->sweep);
    if (!given) {
        if (!cf_check_name(numbered(load, load->documents, suffix.text).text, "a case's name", entry->where, problem))
            return false;
        name_by_default(load, entry, suffix.text);
        return true;
    }
    given = cf_sweep_apply(entry->sweep, given, &(size_t){0}, &load->suite->arena, problem);
    if (!given || !cf_node_expect(given, CF_SCALAR, "name", problem)) return false;
    const cf_text name = cf_format("%s%s", given->text, suffix.text);
    if (!cf_check_name(name.text, "a case's name", given->where, problem)) return false;
    const claim *earlier = find_claim(load, name.text);
    if (earlier)
        return cf_fail(problem, given->where, "duplicate name: '%s' is already used at %s:%" PRIu32, name.text,
                       earlier->where.file, earlier->where.line);
    entry->name = entry->solo_name = add_claim(load, name.text, given->where);
    return true;
}

static bool add_document(loader *load, const cf_node *document, const cf_error *reason) {
    load->documents++;
    if (!document) return add_error(load, reason);
    const cf_node *sweep = cf_case_part(document, "sweep"), *tags = cf_case_part(document, "tags");
    cf_error problem;
    size_t count;
    if (!cf_node_expect(document, CF_MAP, "a case", &problem) || !cf_node_expect(tags, CF_LIST, "tags", &problem) ||
        !cf_sweep_count(sweep, &count, &problem))
        return add_error(load, &problem);
    // Each case keeps its tags, so what goes beyond a few ordinary ones counts over the whole sweep.
    enum { ORDINARY_TAGS = 256 };
    for (size_t i = 0, substituted = 0; i < count; i++, substituted -= CF_MIN(substituted, (size_t)ORDINARY_TAGS)) {
        cf_entry entry = {.where = document->where, .document = document, .sweep = {sweep, i}};
        entry.tags = tags ? cf_sweep_apply(entry.sweep, tags, &substituted, &load->suite->arena, &problem) : NULL;
        if ((tags && !entry.tags) || !name_entry(load, &entry, &problem)) return add_error(load, &problem);
        if (!add_entry(load, entry)) return false;
    }
    return true;
}

static void begin_file(loader *load, const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, *dot = strrchr(name, '.');
    load->stem = cf_format("%.*s", (int)CF_MIN(dot ? (size_t)(dot - name) : strlen(name), 100U), name);
    for (char *c = load->stem.text; *c; c++)
        if (!strchr(CF_NAME_CHARACTERS, *c)) *c = '_';
    if (!load->stem.text[strspn(load->stem.text, ".")]) load->stem = cf_format("case");
    load->documents = load->last_number = 0;
}

static void add_file(loader *load, const cf_case_file *file) {
    begin_file(load, file->path);
    for (size_t i = 0; i < file->document_count && !load->failed; i++)
        add_document(load, file->documents[i].node, file->documents[i].problem);
}

bool cf_suite_load(cf_suite *suite, char *const paths[], size_t path_count, cf_error *error) {
    *suite = (cf_suite){0};
    cf_case_files files;
    loader load = {.suite = suite, .error = error};
    load.failed = !cf_case_files_read(paths, path_count, &suite->arena, &files, error);
    for (size_t i = 0; i < files.count && !load.failed; i++) add_file(&load, &files.items[i]);
    tdestroy(load.claims, keep_claim);
    return !load.failed;
}

static bool has_tag(const cf_entry *entry, const char *tag) {
    for (size_t i = 0; entry->tags && i < entry->tags->count; i++)
        if (entry->tags->items[i].kind == CF_SCALAR && strcmp(entry->tags->items[i].text, tag) == 0) return true;
    return false;
}

void cf_suite_select(cf_suite *suite, const char *const globs[], size_t glob_count, const char *const tags[],
                     size_t tag_count) {
    size_t kept = 0;
    for (size_t i = 0; i < suite->count; i++) {
        const cf_entry *entry = &suite->entries[i];
        bool named = !glob_count, tagged = !tag_count;
        for (size_t j = 0; j < glob_count; j++) named |= fnmatch(globs[j], entry->name, 0) == 0;
        for (size_t j = 0; j < tag_count; j++) tagged |= has_tag(entry, tags[j]);
        if (entry->error || (named && tagged)) suite->entries[kept++] = *entry;
    }
    suite->count = kept;
}

static int by_entry_name(const void *a, const void *b) {
    return strcmp((*(cf_entry *const *)a)->name, (*(cf_entry *const *)b)->name);
}

bool cf_suite_shard(cf_suite *suite, size_t index, size_t count, cf_text *out_digest, cf_error *error) {
    size_t size = 0, kept = 0;
    for (size_t i = 0; i < suite->count; i++) size += strlen(suite->entries[i].name) + 1;
    cf_entry **sorted = cf_alloc(&suite->arena, suite->count, sizeof(cf_entry *), error);
    char *names = cf_alloc(&suite->arena, size, 1, error), *end = names;
    if (!sorted || !names) return false;
    for (size_t i = 0; i < suite->count; i++) sorted[i] = &suite->entries[i];
    qsort(sorted, suite->count, sizeof(cf_entry *), by_entry_name);
    for (size_t i = 0; i < suite->count; i++) {
        end = stpcpy(end, sorted[i]->name) + 1;
        if (i % count != index - 1) sorted[i]->name = NULL;
    }
    *out_digest = cf_bytes_digest(names, size);
    for (size_t i = 0; i < suite->count; i++)
        if (suite->entries[i].name) suite->entries[kept++] = suite->entries[i];
    suite->count = kept;
    return true;
}
