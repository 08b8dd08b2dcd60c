// Finding the YAML files under some paths, and parsing them side by side.
#pragma once

#include "interp/attributes/node.h"
#include "interp/base/arena.h"

// One of the two is NULL.
typedef struct {
    const cf_node *node;
    const cf_error *problem;
} cf_document;

typedef struct {
    const char *path;
    cf_document *documents; // At least one: a path that cannot be read, or holds no case, has a problem to tell.
    size_t document_count;
    cf_arena arena; // While it is parsed.
    bool out_of_memory;
} cf_case_file;

typedef struct {
    cf_case_file *items;
    size_t count;
} cf_case_files;

// Folders are searched in the order of their names, and a file that is met twice counts once. All lives in the arena.
// It fails only if memory runs out.
bool cf_case_files_read(char *const paths[], size_t path_count, cf_arena *arena, cf_case_files *out, cf_error *error);
