#include "interp/ptx/readable.h"

#include <stdlib.h>

// Of the Itanium C++ ABI, whose header is not C.
char *demangle(const char *symbol, char *buffer, size_t *length, int *status) __asm__("__cxa_demangle");

enum { MOST_CHARACTERS = 100 };

static int change_of_depth(char c) { return (strchr("(<[{", c) != NULL) - (strchr(")>]}", c) != NULL); }

// Outside all brackets, a name starts after a return type, or after the function that it is declared in. It ends
// before its parameters and its ABI tags.
static cf_text shorten(const char *full) {
    const char *start = full, *end = NULL;
    int depth = 0;
    for (const char *at = full; *at; depth += change_of_depth(*at++)) {
        if (depth) continue;
        if (!end && (*at == '(' || *at == '[')) end = at;
        if (!end && *at == ' ') start = at + 1;
        if (end && strncmp(at, "::", 2) == 0) {
            start = at + 2;
            end = NULL;
        }
    }
    const size_t length = end ? (size_t)(end - start) : strlen(start);
    return cf_format("%.*s%s", (int)CF_MIN(length, (size_t)MOST_CHARACTERS), start,
                     length > MOST_CHARACTERS ? "..." : "");
}

cf_text cf_readable_name(const char *symbol) {
    // Without the prefix, the demangler would take a name such as "f" for a type.
    char *full = strncmp(symbol, "_Z", 2) == 0 ? demangle(symbol, NULL, NULL, NULL) : NULL;
    const cf_text name = full ? shorten(full) : cf_format("%.200s", symbol);
    free(full);
    return name;
}
