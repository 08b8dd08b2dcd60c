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

// False if a full disk, a quota or a size limit keeps a file of this size out of the folder.
bool cf_check_room(const char *folder, size_t bytes, cf_error *error);

// Makes the folder, and keeps other claims off it until the descriptor is closed or the process ends. -1 if it fails.
int cf_claim_folder(const char *folder, cf_error *error);

// Whether both paths exist and lead to one file.
bool cf_is_same_file(const char *first, const char *second);

// Removes a folder with all in it, as far as it can. Links are not followed.
void cf_remove_tree(const char *path);
