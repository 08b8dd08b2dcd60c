// conform run
#include "conformance/cli/results.h"
#include "conformance/cli/terminal.h"

typedef struct {
    const cf_options *options;
    cf_results results;
    size_t counts[CF_UNCHECKED + 1];
} run_state;

static cf_verdict judge(const void *context, const char *name, cf_case *test, FILE *report) {
    return cf_judge_expectations(test, report);
}

static void print_replay(const cf_options *options, const cf_entry *entry) {
    fputs("  replay: ", stdout);
    if (options->isa != cf_isa_best()) printf("CONFORM_ISA=%s ", cf_isa_name(options->isa));
    cf_print_shell_word(options->program, stdout);
    fputs(entry->where.file[0] == '-' ? " run ./" : " run ", stdout);
    cf_print_shell_word(entry->where.file, stdout);
    printf(" --filter %s", entry->solo_name);
    if (options->has_target) printf(" --target %s", options->target->name);
    putchar('\n');
}

// What the verdict rests on.
static cf_text basis(const cf_outcome *outcome) {
    const cf_verdict *verdict = &outcome->verdict;
    cf_text text = cf_format("%s; %s", verdict->status == CF_UNCHECKED ? "nothing to compare with" : "expectation",
                             outcome->target->name);
    if (outcome->evidence) cf_append(&text, " rule: %s", cf_evidence_name(outcome->evidence));
    if (verdict->undefined)
        cf_append(&text, "; %zu undefined element%s left out", verdict->undefined, verdict->undefined == 1 ? "" : "s");
    return text;
}

static void deliver(void *context, const cf_outcome *outcome) {
    static const cf_colour colours[] = {
        [CF_PASS] = CF_GREEN, [CF_FAIL] = CF_RED, [CF_ERROR] = CF_RED, [CF_UNCHECKED] = CF_YELLOW};
    run_state *run = context;
    const cf_status status = outcome->verdict.status;
    run->counts[status]++;
    if (run->options->out) cf_results_add(&run->results, outcome);
    if (run->options->quiet && (status == CF_PASS || status == CF_UNCHECKED)) return;
    printf("%s %s", cf_coloured(colours[status], cf_format("%-5s", cf_status_name(status)).text).text,
           outcome->entry->name);
    if (status == CF_ERROR) {
        putchar('\n');
        cf_refuse(&outcome->error);
        return;
    }
    printf("  (%s)\n%s", basis(outcome).text, outcome->report);
    if (status == CF_FAIL) print_replay(run->options, outcome->entry);
}

static int check_runners(const cf_words *runners) {
    int status = CF_EXIT_OK;
    for (size_t i = 0; i < runners->count; i++) {
        const char *runner = runners->items[i];
        if (cf_spelled("auto none", runner)) continue;
        if (!cf_spelled("cuda vulkan", runner) && strncmp(runner, "dir:", 4) != 0 && strncmp(runner, "cmd:", 4) != 0)
            return cf_refuse_usage("unknown runner '%.80s'", runner);
        fputs("conform: this version has no runners; unavailable: ", stderr);
        cf_print_shell_word(runner, stderr);
        fputc('\n', stderr);
        status = CF_EXIT_UNCHECKED;
    }
    return status;
}

static int run_suite(const cf_options *options, const cf_suite *suite) {
    run_state run = {.options = options};
    cf_error error;
    if (options->out && !cf_results_open(&run.results, options->out, &error)) return cf_refuse(&error);
    if (!cf_schedule(suite, options, (cf_schedule_hooks){judge, deliver, &run}, &error)) return cf_refuse(&error);
    const size_t *counts = run.counts;
    int status = counts[CF_ERROR]  ? CF_EXIT_BAD_INPUT
                 : counts[CF_FAIL] ? CF_EXIT_FAILED
                 : counts[CF_PASS] ? CF_EXIT_OK
                                   : CF_EXIT_UNCHECKED;
    if (options->out && !cf_results_commit(&run.results, &error)) status = cf_refuse(&error);
    printf("%zu passed, %zu failed, %zu skipped\n", counts[CF_PASS], counts[CF_FAIL] + counts[CF_ERROR],
           counts[CF_UNCHECKED]);
    return status;
}

int cf_command_run(const cf_options *options) {
    const int runners = check_runners(&options->runners);
    if (runners == CF_EXIT_BAD_INPUT) return runners;
    cf_suite suite;
    const bool loaded = cf_select_cases(options, options->arguments, options->argument_count, &suite);
    const int status = loaded ? run_suite(options, &suite) : CF_EXIT_BAD_INPUT;
    cf_arena_release(&suite.arena);
    return status ? status : runners;
}
