// YAML documents as trees of cf_node, within limits that keep a hostile file cheap.
#pragma once

#include "interp/attributes/node.h"
#include "interp/base/arena.h"

// How many values a file's aliases may stand for. Long text counts as several.
enum { CF_MAX_EXPANSION = 1 << 24, CF_CHARACTERS_PER_VALUE = 16 };

// Gets each document that is not empty, or NULL and the reason. Returns whether to go on.
typedef bool cf_document_handler(void *context, const cf_node *document, const cf_error *problem);

// The nodes live in the arena, and point to `path`. A null is the empty text. After a syntax error the rest of the
// stream is lost; after any other, only that document.
void cf_yaml_read(FILE *stream, const char *path, cf_arena *arena, cf_document_handler *handler, void *context);

// The one document of a text. `path` may be NULL.
const cf_node *cf_yaml_parse(const char *text, const char *path, cf_arena *arena, cf_error *error);
