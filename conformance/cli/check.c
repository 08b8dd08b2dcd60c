// conform check, and conform explain on a dump
#include "conformance/check/dump.h"
#include "conformance/cli/command.h"
#include "conformance/cli/terminal.h"
#include "conformance/files/json.h"
#include "conformance/files/output.h"
#include "conformance/report/picture.h"

#include <stdlib.h>

static bool apply_settings(const cf_options *options, cf_dump *dump) {
    for (size_t i = 0; i < options->settings.count; i++) {
        const char *setting = options->settings.items[i], *equals = strchr(setting, '=');
        if (!equals)
            return cf_fail(&dump->test.error, CF_NOWHERE,
                           "--set takes ATTR=VALUE, such as causal=top_left, not '%.80s'", setting);
        if (!cf_dump_set(dump, cf_format("%.*s", (int)strcspn(setting, " ="), setting).text, equals + 1)) return false;
    }
    return !options->compare || cf_dump_set_rule(dump, options->compare);
}

// A page that would replace one of the dump's own files is surely a slip.
static bool prepare_page(const cf_options *options, cf_dump *dump) {
    for (size_t i = 1; i < options->argument_count; i++) {
        const char *word = options->arguments[i], *file = strrchr(word, '=') ? strrchr(word, '=') + 1 : word;
        file += *file == '@';
        if (cf_is_same_file(options->html, word) || cf_is_same_file(options->html, file) ||
            cf_is_same_file(options->html, cf_format("%.*s", (int)strcspn(file, ":"), file).text))
            return cf_fail(&dump->test.error, CF_NOWHERE, "--html would write over the dump's file '%.200s'",
                           options->html);
    }
    return cf_picture_prepare(dump->outputs, dump->output_count, &dump->test.arena, &dump->test.error);
}

static bool write_page(const char *path, cf_dump *dump, const json_t *verdict, const char *text) {
    cf_error *error = &dump->test.error;
    cf_output page;
    if (!cf_output_open(&page, error, "%s", path)) return false;
    if (cf_picture_print(dump->outputs, dump->output_count, verdict, text, page.stream, error))
        return cf_output_commit(&page, error);
    cf_output_discard(&page);
    return false;
}

static int report(const cf_options *options, cf_dump *dump, bool explains) {
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream) return cf_refuse_usage("out of memory");
    cf_progress_line line = cf_progress_line_start(1);
    line.name = dump->op->name;
    json_t *verdict = cf_dump_check(dump, explains, &(cf_progress){cf_progress_line_update, &line}, stream);
    cf_progress_line_clear(&line);
    fclose(stream);
    if (verdict && !options->json) fputs(text, stdout);
    const bool is_done = verdict && (!options->html || write_page(options->html, dump, verdict, text));
    free(text);
    if (!is_done) {
        json_decref(verdict);
        return cf_refuse(&dump->test.error);
    }
    const char *word = json_string_value(json_object_get(verdict, "status"));
    int status = cf_spelled("pass", word) ? CF_EXIT_OK : CF_EXIT_UNCHECKED;
    if (cf_spelled("fail", word)) status = CF_EXIT_FAILED;
    if (options->json) {
        cf_json_print(verdict, JSON_INDENT(2), stdout);
        return status;
    }
    if (status == CF_EXIT_FAILED && !explains && !json_object_get(verdict, "explanation"))
        puts("'conform explain', with the same arguments, looks for the cause");
    json_decref(verdict);
    return status;
}

int cf_judge_dump(const cf_options *options, bool explains) {
    cf_dump dump;
    const bool ready =
        cf_dump_open(&dump, options->arguments[0], options->target, options->isa) && apply_settings(options, &dump) &&
        cf_dump_read_files(&dump, options->arguments + 1, options->argument_count - 1, options->ignored.items,
                           options->ignored.count) &&
        cf_dump_prepare(&dump) && cf_dump_match_outputs(&dump) && (!options->html || prepare_page(options, &dump));
    int status = ready ? report(options, &dump, explains) : cf_refuse(&dump.test.error);
    if (options->save && status != CF_EXIT_BAD_INPUT && !cf_dump_save(&dump, options->save, status == CF_EXIT_OK))
        status = cf_refuse(&dump.test.error);
    cf_dump_close(&dump);
    return status;
}

int cf_command_check(const cf_options *options) { return cf_judge_dump(options, false); }
