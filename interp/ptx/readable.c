#include "interp/ptx/readable.h"

#include <ctype.h>
#include <stdlib.h>

// Of the Itanium C++ ABI, whose header is not C.
char *demangle(const char *symbol, char *buffer, size_t *length, int *status) __asm__("__cxa_demangle");

enum { MOST_CHARACTERS = 100 };
enum { LONGEST_SYMBOL = 1024 }; // That the demangler takes. CUTLASS's are longer.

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

// A symbol starts with its scopes and its name, each after its length. Those alone make a symbol too.
static cf_text without_arguments(const char *symbol) {
    const bool is_nested = symbol[2] == 'N';
    const char *end = symbol + strlen(is_nested ? "_ZN" : "_Z");
    while (isdigit((unsigned char)*end)) {
        char *identifier;
        const size_t length = strtoul(end, &identifier, 10);
        end = identifier + strnlen(identifier, length);
    }
    return cf_format("%.*s%s", (int)(end - symbol), symbol, is_nested ? "E" : "");
}

cf_text cf_readable_name(const char *symbol) {
    // The demangler would take a plain name such as "f" for a type.
    if (strncmp(symbol, "_Z", 2) != 0) return cf_format("%.200s", symbol);
    char *full = demangle(strlen(symbol) > LONGEST_SYMBOL ? without_arguments(symbol).text : symbol, NULL, NULL, NULL);
    const cf_text name = full ? shorten(full) : cf_format("%.200s", symbol);
    free(full);
    return name;
}
