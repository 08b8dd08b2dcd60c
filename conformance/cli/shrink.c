// conform shrink
#include "conformance/shrink/shrink.h"

#include "conformance/cli/command.h"
#include "conformance/cli/signals.h"
#include "conformance/cli/terminal.h"
#include "conformance/files/json.h"
#include "conformance/files/output.h"

static void print_replay(const cf_options *options) {
    fputs("  replay: ", stdout);
    cf_print_shell_word(options->program, stdout);
    fputs(" run ", stdout);
    cf_print_shell_word(options->out, stdout);
    fputs(" --runner ", stdout);
    cf_print_shell_word(options->runners.items[0], stdout);
    if (options->target != cf_built_in_target(options->target)) {
        fputs(" --target ", stdout);
        cf_print_shell_word(options->target_option, stdout);
    }
    fputc('\n', stdout);
}

static void print_result(const cf_options *options, const char *name, const cf_shrink_result *result) {
    printf("%s: from %zu input elements to %zu", name, result->elements_before, result->elements_after);
    if (result->steps_before > 1) printf(", and from %zu steps to %zu", result->steps_before, result->steps_after);
    printf(", in %zu calls of the runner\n  %s: ", result->calls, cf_status_name(result->status));
    cf_print_text(result->way.text, stdout);
    fputc('\n', stdout);
    if (result->is_flaky) puts("  the runner is flaky: the case may need several runs to fail, as --repeat gives");
    if (result->is_out_of_budget) puts("  the budget is spent; shrink the new file, or raise --budget, to go on");
    print_replay(options);
}

static void print_json(const cf_options *options, const char *name, const cf_shrink_result *result) {
    cf_json_print(json_pack("{s:i, s:s, s:o, s:s, s:o, s:I, s:[I, I], s:[I, I], s:b, s:b}", "version", 1, "case", name,
                            "path", cf_json_text(options->out), "status", cf_status_name(result->status), "summary",
                            cf_json_text(result->way.text), "calls", (json_int_t)result->calls, "elements",
                            (json_int_t)result->elements_before, (json_int_t)result->elements_after, "steps",
                            (json_int_t)result->steps_before, (json_int_t)result->steps_after, "flaky",
                            result->is_flaky, "out_of_budget", result->is_out_of_budget),
                  JSON_INDENT(2), stdout);
}

static int conclude(const cf_options *options, const char *name, const cf_shrink_result *result) {
    if (result->is_written) {
        (options->json ? print_json : print_result)(options, name, result);
        return CF_EXIT_OK;
    }
    if (cf_is_failure(result->status)) {
        fprintf(stderr, "conform: %s fails, but in %zu calls of the runner no copy of it did, so nothing was written\n",
                name, result->calls);
        return CF_EXIT_UNCHECKED;
    }
    fprintf(stderr, "conform: there is nothing to shrink: %s does not fail in %zu run%s (%s%s", name, result->calls,
            result->calls == 1 ? "" : "s", cf_status_name(result->status), result->way.text[0] ? ": " : "");
    cf_print_text(result->way.text, stderr);
    fputs(")\n", stderr);
    return CF_EXIT_UNCHECKED;
}

static int shrink_entry(const cf_options *options, const cf_runners *runners, const cf_entry *entry) {
    const cf_shrink_settings settings = {{runners, options->has_target, 1, .explains = CF_EXPLAIN_FAILURES},
                                         options->out,
                                         options->budget,
                                         options->repeats > 1 ? options->repeats : 0,
                                         options->quiet ? NULL : stderr};
    cf_case test;
    cf_shrink_result result;
    const bool finished = cf_case_open(&test, entry->document, entry->sweep, options->target, options->isa) &&
                          cf_case_run(&test, NULL) && cf_shrink(&settings, entry, &test, &result);
    const int status = finished ? conclude(options, entry->name, &result) : cf_refuse(&test.error);
    cf_case_close(&test);
    return status;
}

static int shrink_suite(const cf_options *options, const cf_suite *suite) {
    for (size_t i = 0; i < suite->count; i++)
        if (suite->entries[i].error) return cf_refuse(suite->entries[i].error);
    if (!suite->count) return CF_EXIT_BAD_INPUT;
    if (suite->count > 1)
        return cf_refuse_usage("shrink takes one case, but there are %zu; choose with --filter, as in --filter %s",
                               suite->count, suite->entries->name);
    if (cf_is_same_file(suite->entries->where.file, options->out))
        return cf_refuse_usage("--out names the case's own file, which would be lost");
    cf_runners runners = {.timeout = options->timeout};
    cf_error error;
    const cf_runner_state state = cf_runners_add(&runners, options->runners.items[0], suite, &error);
    if (state != CF_RUNNER_READY) cf_refuse(&error);
    cf_stop_runners_on_signals(&runners);
    int status = state == CF_RUNNER_INVALID ? CF_EXIT_BAD_INPUT : CF_EXIT_UNCHECKED;
    if (state == CF_RUNNER_READY) status = shrink_entry(options, &runners, suite->entries);
    cf_stop_runners_on_signals(NULL);
    cf_runners_close(&runners);
    return status;
}

int cf_command_shrink(const cf_options *options) {
    const char *runner = options->runners.count == 1 ? options->runners.items[0] : "none";
    if (cf_spelled("auto none", runner) || strncasecmp(runner, "dir:", 4) == 0)
        return cf_refuse_usage("shrink needs exactly one --runner that can be asked: cuda, vulkan or cmd:COMMAND");
    if (!options->out) return cf_refuse_usage("shrink needs --out FILE, for the small case");
    cf_suite suite = {0};
    const int status = cf_select_cases(options, options->arguments, options->argument_count, &suite)
                           ? shrink_suite(options, &suite)
                           : CF_EXIT_BAD_INPUT;
    cf_arena_release(&suite.arena);
    return status;
}
