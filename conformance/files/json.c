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

json_t *cf_json_integers(const size_t *values, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) json_array_append_new(list, json_integer((json_int_t)values[i]));
    return list;
}

void cf_json_print(json_t *value, size_t flags, FILE *out) {
    json_dumpf(value, out, flags);
    fputc('\n', out);
    json_decref(value);
}
