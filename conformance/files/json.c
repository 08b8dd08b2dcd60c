#include "conformance/files/json.h"

#include <stdlib.h>

json_t *cf_json_text(const char *text) {
    json_t *value = json_string(text);
    char *ascii = value ? NULL : strdup(text);
    if (!ascii) return value;
    for (char *c = ascii; *c; c++)
        if (*c & 0x80) *c = '?';
    value = json_string(ascii);
    free(ascii);
    return value;
}

json_t *cf_json_shape(const cf_shape *shape) {
    json_t *extents = json_array();
    for (size_t axis = 0; axis < shape->rank; axis++)
        json_array_append_new(extents, json_integer((json_int_t)shape->extent[axis]));
    return extents;
}

void cf_json_print(json_t *value, size_t flags, FILE *out) {
    json_dumpf(value, out, flags);
    fputc('\n', out);
    json_decref(value);
}
