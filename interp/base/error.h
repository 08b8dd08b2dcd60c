// Errors that point into the user's file. A function that can fail returns false (or NULL) and fills in a cf_error.
#pragma once

#include "interp/base/base.h"

#include <stdio.h>

typedef struct {
    const char *file;      // NULL: the command line.
    uint32_t line, column; // From 1; 0: the file as a whole.
} cf_location;

// What code may know about an error. The message is only for people.
typedef enum {
    CF_INVALID,           // Anything that no caller tells apart.
    CF_MISSING_OPERAND,   // The subject names it.
    CF_MISSING_ATTRIBUTE, // The subject names it.
    CF_MISSING_RESULT,    // The subject names it.
    CF_WRONG_DTYPE,       // The subject is an operand whose dtype the op takes on no target.
    CF_CANNOT_WRITE,      // This program's own output failed, as on a full disk.
    CF_KERNEL_FAULT,      // A kernel that the PTX executor ran did something wrong.
} cf_error_code;

typedef struct {
    cf_location where;
    char message[1100]; // A race names two instructions, each with its chain of calls.
    char hint[560];
    cf_error_code code;
    const char *subject;  // NULL, or a name from an op's row.
    bool hint_names_file; // The hint is in the command line's syntax, and so of no use to a library's caller.
} cf_error;

#define CF_NOWHERE ((cf_location){0})

void cf_error_set(cf_error *error, cf_location where, const char *format, ...) CF_PRINTF(3);
// Gives the error that was just set its code.
void cf_error_classify(cf_error *error, cf_error_code code, const char *subject);
void cf_error_hint(cf_error *error, const char *format, ...) CF_PRINTF(2);
void cf_error_print(const cf_error *error, FILE *out);

// The same, as expressions that are false: `return cf_fail(...)`.
#define cf_fail(...) (cf_error_set(__VA_ARGS__), false)
#define cf_hint(...) (cf_error_hint(__VA_ARGS__), false)
#define cf_hint_at_file(error, ...) (cf_error_hint(error, __VA_ARGS__), (error)->hint_names_file = true, false)
