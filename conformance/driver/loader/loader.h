// What the files of the audit library share. It enters every program, so it links nothing but libc.
#pragma once

#include <stdbool.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

static inline bool starts_with(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }

static inline const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// Both lists end with NULL.
static inline bool has_any(char **arguments, const char *const options[]) {
    for (char **argument = arguments; *argument; argument++)
        for (const char *const *option = options; *option; option++)
            if (strcmp(*argument, *option) == 0) return true;
    return false;
}
