// Jansson values for the project's own types.
#pragma once

#include "interp/program/program.h"

#include <jansson.h>

// Takes any bytes: text that is not UTF-8, as a file's name may be, keeps only its ASCII.
json_t *cf_json_text(const char *text);
// A list of what stands between the spaces.
json_t *cf_json_words(const char *text);
json_t *cf_json_integers(const size_t *values, size_t count);
static inline json_t *cf_json_shape(const cf_shape *shape) { return cf_json_integers(shape->extent, shape->rank); }

// Every scalar becomes a string.
json_t *cf_json_node(const cf_node *node);
json_t *cf_json_setting(const cf_setting *setting);
json_t *cf_json_tensor(const cf_tensor *tensor); // Its dtype and shape.
// The op, its attributes as they were given, and the names of its tensors. Case digests cover this form.
json_t *cf_json_step(const cf_program *program, const cf_call *call);

json_t *cf_json_read(const char *path, cf_error *error);
// Writes the value and a newline, and releases it.
void cf_json_print(json_t *value, size_t flags, FILE *out);
