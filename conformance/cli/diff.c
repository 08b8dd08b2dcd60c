// conform diff
#include "conformance/cli/results.h"
#include "conformance/report/report.h"

static bool read_results(const cf_options *options, const char *path, cf_results *out, cf_error *error) {
    const char *file = cf_results_file(path, options->arena, error);
    return file && cf_results_read(file, out, error);
}

int cf_command_diff(const cf_options *options) {
    const cf_words *runners = &options->runners;
    if (options->argument_count != 2) return cf_refuse_usage("usage: conform diff OLD NEW");
    if (options->json && options->markdown) return cf_refuse_usage("give --json or --markdown, not both");
    if (runners->count > 2) return cf_refuse_usage("diff takes one --runner, or one for OLD and one for NEW");
    cf_results old = {0}, new = {0};
    cf_diff diff = {&old, &new, runners->count ? runners->items[0] : NULL,
                    runners->count ? runners->items[runners->count - 1] : NULL, options->strict};
    cf_error error;
    int status;
    if (read_results(options, options->arguments[0], &old, &error) &&
        read_results(options, options->arguments[1], &new, &error) && cf_diff_make(&diff, &error)) {
        if (options->json)
            cf_diff_print_json(&diff, stdout);
        else if (options->markdown)
            cf_diff_print_markdown(&diff, stdout);
        else
            cf_diff_print_text(&diff, stdout);
        status = cf_diff_alarms(&diff) ? CF_EXIT_FAILED : CF_EXIT_OK;
        if (!cf_write_reports(options, &new, &diff, &error)) status = cf_refuse(&error);
    } else {
        status = cf_refuse(&error);
    }
    cf_diff_release(&diff);
    cf_results_release(&old);
    cf_results_release(&new);
    return status;
}
