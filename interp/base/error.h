// Errors that point into the user's file. A function that can fail returns false (or NULL) and fills in a cf_error.
#pragma once

#include "interp/base/base.h"

#include <stdio.h>

typedef struct {
    const char *file;      // NULL: the command line.
    uint32_t line, column; // From 1; 0: the file as a whole.
} cf_location;

typedef struct {
    cf_location where;
    char message[640];
    char hint[560];
} cf_error;

#define CF_NOWHERE ((cf_location){0})

void cf_error_set(cf_error *error, cf_location where, const char *format, ...) CF_PRINTF(3);
void cf_error_hint(cf_error *error, const char *format, ...) CF_PRINTF(2);
void cf_error_print(const cf_error *error, FILE *out);

// The same, as expressions that are false: `return cf_fail(...)`.
#define cf_fail(...) (cf_error_set(__VA_ARGS__), false)
#define cf_hint(...) (cf_error_hint(__VA_ARGS__), false)
