// Jansson values for the project's own types.
#pragma once

#include "interp/tensor.h"

#include <jansson.h>

// Takes any bytes: text that is not UTF-8, as a file's name may be, keeps only its ASCII.
json_t *cf_json_text(const char *text);
json_t *cf_json_integers(const size_t *values, size_t count);
static inline json_t *cf_json_shape(const cf_shape *shape) { return cf_json_integers(shape->extent, shape->rank); }

// Writes the value and a newline, and releases it.
void cf_json_print(json_t *value, size_t flags, FILE *out);
