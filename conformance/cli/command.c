#include "conformance/cli/command.h"

#include <stdarg.h>

int cf_refuse(const cf_error *error) {
    fflush(stdout);
    cf_error_print(error, stderr);
    return CF_EXIT_BAD_INPUT;
}

int cf_refuse_usage(const char *format, ...) {
    cf_error error = {.hint = "see 'conform --help'"};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    cf_make_printable(error.message);
    return cf_refuse(&error);
}

bool cf_select_cases(const cf_options *options, char *const paths[], size_t path_count, cf_suite *suite) {
    cf_error error;
    if (!cf_suite_load(suite, paths, path_count, &error)) {
        cf_refuse(&error);
        return false;
    }
    cf_suite_select(suite, options->filters.items, options->filters.count, options->tags.items, options->tags.count);
    if (!suite->count) fputs("conform: no case matches the --filter and --tag given\n", stderr);
    return true;
}
