#include "interp/ptx/names.h"

#include <search.h>

typedef struct {
    uint64_t scope;
    const char *name;
    size_t length;
    void *value;
} entry;

static int compare(const void *left, const void *right) {
    const entry *a = left, *b = right;
    if (a->scope != b->scope) return a->scope < b->scope ? -1 : 1;
    if (a->length != b->length) return a->length < b->length ? -1 : 1;
    return memcmp(a->name, b->name, a->length);
}

void *cf_names_find(const cf_names *names, uint64_t scope, const char *name, size_t length) {
    entry *const *found = tfind(&(entry){scope, name, length}, &names->root, compare);
    return found ? (*found)->value : NULL;
}

bool cf_names_add(cf_names *names, uint64_t scope, const char *name, void *value, cf_arena *arena, cf_error *error) {
    entry *added = cf_alloc(arena, 1, sizeof *added, error);
    if (!added) return false;
    *added = (entry){scope, name, strlen(name)};
    entry *const *found = tsearch(added, &names->root, compare);
    if (found) (*found)->value = value;
    return found || cf_fail(error, CF_NOWHERE, "out of memory");
}

static void leave_to_arena(void *unused) {}

void cf_names_release(cf_names *names) {
    tdestroy(names->root, leave_to_arena);
    names->root = NULL;
}
