// Files that appear whole or not at all: written under a temporary name, then renamed.
#pragma once

#include "interp/base/error.h"

#include <limits.h>

typedef struct {
    FILE *stream;
    char path[PATH_MAX], temporary[PATH_MAX + 32];
} cf_output;

// Creates missing folders. Writes to `stream` need no checks: cf_output_commit reports any failure.
bool cf_output_open(cf_output *output, cf_error *error, const char *path_format, ...) CF_PRINTF(3);
bool cf_output_commit(cf_output *output, cf_error *error);
void cf_output_discard(cf_output *output);

// Removes a folder with all in it, as far as it can. Links are not followed.
void cf_remove_tree(const char *path);
