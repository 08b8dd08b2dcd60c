#include "interp/base/error.h"

#include "interp/base/text.h"

#include <stdarg.h>

void cf_error_set(cf_error *error, cf_location where, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    cf_make_printable(error->message);
    error->where = where;
    error->hint[0] = '\0';
    error->hint_names_file = false;
    cf_error_classify(error, CF_INVALID, NULL);
}

void cf_error_classify(cf_error *error, cf_error_code code, const char *subject) {
    error->code = code;
    error->subject = subject;
}

void cf_error_hint(cf_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->hint, sizeof error->hint, format, arguments);
    va_end(arguments);
    cf_make_printable(error->hint);
    error->hint_names_file = false;
}

void cf_error_print(const cf_error *error, FILE *out) {
    cf_print_text(error->where.file ? error->where.file : "conform", out);
    if (error->where.file && error->where.line) fprintf(out, ":%" PRIu32, error->where.line);
    if (error->where.file && error->where.column) fprintf(out, ":%" PRIu32, error->where.column);
    fprintf(out, ": error: %s\n", error->message);
    if (error->hint[0]) fprintf(out, "  hint: %s\n", error->hint);
}
