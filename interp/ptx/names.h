// A map from a name, within a numbered scope, to anything.
#pragma once

#include "interp/base/arena.h"

typedef struct {
    void *root;
} cf_names;

void *cf_names_find(const cf_names *names, uint64_t scope, const char *name, size_t length);
// The name must last as long as the map. A second value for one name replaces the first.
bool cf_names_add(cf_names *names, uint64_t scope, const char *name, void *value, cf_arena *arena, cf_error *error);
void cf_names_release(cf_names *names);
