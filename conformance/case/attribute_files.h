// An attribute given as {file: PATH} stands for that file's text, so digests and exported cases hold the text itself.
#pragma once

#include "interp/attributes/node.h"
#include "interp/base/arena.h"

// Replaces `*attributes`, which may be NULL, by a copy if it names any file.
bool cf_read_attribute_files(const cf_node **attributes, cf_arena *arena, cf_error *error);

// A scalar's text as a path, which is relative to the file that the scalar stands in.
const char *cf_path_beside_case(const cf_node *path, cf_arena *arena, cf_error *error);
