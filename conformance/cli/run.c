// conform run
#include "conformance/cli/results.h"
#include "conformance/cli/terminal.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    const cf_options *options;
    cf_trial_settings trials;
    cf_results results;
    size_t counts[CF_STATUS_COUNT], bad_cases;
} run_state;

static void judge(const void *context, cf_case *test, cf_outcome *outcome, FILE *report) {
    const run_state *run = context;
    const size_t runners = run->trials.runners->count;
    outcome->verdict = cf_judge(test->expectations, test->expectation_count, report);
    if (!runners || outcome->verdict.status == CF_ERROR) return;
    outcome->trials = calloc(runners, sizeof(cf_trial));
    if (outcome->trials) {
        cf_try_runners(&run->trials, outcome->entry, test, outcome->trials);
        for (size_t i = 0; i < runners; i++) outcome->seconds -= outcome->trials[i].seconds;
    } else {
        outcome->verdict.status = CF_ERROR;
        cf_error_set(&test->error, outcome->entry->where, "out of memory");
    }
}

static void print_replay(const cf_options *options, const cf_entry *entry, const cf_runner *runner) {
    fputs("  replay: ", stdout);
    if (options->isa != cf_isa_best()) printf("CONFORM_ISA=%s ", cf_isa_name(options->isa));
    cf_print_shell_word(options->program, stdout);
    fputs(entry->where.file[0] == '-' ? " run ./" : " run ", stdout);
    cf_print_shell_word(entry->where.file, stdout);
    printf(" --filter %s", entry->solo_name);
    if (options->has_target) printf(" --target %s", options->target->name);
    if (runner) {
        fputs(" --runner ", stdout);
        cf_print_shell_word(runner->option, stdout);
        if (options->repeats > 1) printf(" --repeat %zu", options->repeats);
    }
    putchar('\n');
}

// Counts a row, and begins its line unless it is to stay quiet.
static bool begin_row(run_state *run, const cf_entry *entry, cf_status status) {
    const cf_colour colour = status == CF_PASS ? CF_GREEN : cf_is_failure(status) ? CF_RED : CF_YELLOW;
    run->counts[status]++;
    if (run->options->quiet && !cf_is_failure(status)) return false;
    printf("%s %s", cf_coloured(colour, cf_format("%-5s", cf_status_name(status)).text).text, entry->name);
    return true;
}

static void end_basis(const cf_target *target, cf_evidence evidence, size_t undefined) {
    if (target) printf("; %s", target->name);
    if (evidence) printf(" rule: %s", cf_evidence_name(evidence));
    if (undefined) printf("; %zu undefined element%s left out", undefined, undefined == 1 ? "" : "s");
    puts(")");
}

static void deliver_reference(run_state *run, const cf_outcome *outcome) {
    const cf_status status = outcome->verdict.status;
    run->bad_cases += status == CF_ERROR;
    if (run->options->out) cf_results_add(&run->results, outcome);
    if (!begin_row(run, outcome->entry, status)) return;
    if (status == CF_ERROR) {
        putchar('\n');
        cf_refuse(&outcome->error);
        return;
    }
    printf("  (%s", status == CF_UNCHECKED ? "nothing to compare with" : "expectation");
    end_basis(outcome->target, outcome->evidence, outcome->verdict.undefined);
    fputs(outcome->report, stdout);
    if (status == CF_FAIL) print_replay(run->options, outcome->entry, NULL);
}

static void deliver_trial(run_state *run, const cf_entry *entry, const cf_runner *runner, const cf_trial *trial) {
    const cf_status status = trial->verdict.status;
    if (run->options->out) cf_results_add_trial(&run->results, entry, runner, trial);
    if (!begin_row(run, entry, status)) return;
    fputs("  (", stdout);
    cf_print_text(runner->name, stdout);
    if (status == CF_SKIP) {
        printf(": %s)\n", trial->message);
        return;
    }
    printf(": %s%s%s", cf_trial_basis(runner, trial), trial->origin.device.text[0] ? ", " : "",
           trial->origin.device.text);
    end_basis(trial->origin.target, trial->evidence, trial->verdict.undefined);
    if (trial->message[0]) printf("  %s\n", trial->message);
    if (trial->report && (status != CF_PASS || runner->kind == CF_DEVICE_RUNNER)) fputs(trial->report, stdout);
    if (status != CF_PASS) print_replay(run->options, entry, runner);
}

static void deliver(void *context, const cf_outcome *outcome) {
    run_state *run = context;
    const cf_runners *runners = run->trials.runners;
    const size_t count = outcome->trials ? runners->count : 0;
    bool tried = false;
    for (size_t i = 0; i < count; i++) tried |= outcome->trials[i].verdict.status != CF_SKIP;
    // Only a case that no runner took up either is unchecked.
    if (outcome->verdict.status != CF_UNCHECKED || !tried) deliver_reference(run, outcome);
    for (size_t i = 0; i < count; i++) {
        if (!outcome->trials[i].omitted) deliver_trial(run, outcome->entry, &runners->items[i], &outcome->trials[i]);
        free(outcome->trials[i].report);
    }
    free(outcome->trials);
}

static int run_suite(const cf_options *options, const cf_suite *suite, const cf_runners *runners) {
    run_state run = {options, {runners, options->has_target, options->repeats, options->record}};
    const cf_schedule_hooks hooks = {judge, deliver, &run, .slow = runners->scratch};
    cf_error error;
    if (options->out && !cf_results_open(&run.results, options->out, &error)) return cf_refuse(&error);
    if (!cf_schedule(suite, options, hooks, &error)) return cf_refuse(&error);
    size_t failed = 0;
    for (cf_status status = CF_PASS; status < CF_STATUS_COUNT; status++)
        failed += cf_is_failure(status) ? run.counts[status] : 0;
    int status = run.bad_cases         ? CF_EXIT_BAD_INPUT
                 : failed              ? CF_EXIT_FAILED
                 : run.counts[CF_PASS] ? CF_EXIT_OK
                                       : CF_EXIT_UNCHECKED;
    if (options->out && !cf_results_commit(&run.results, &error)) status = cf_refuse(&error);
    printf("%zu passed, %zu failed, %zu skipped\n", run.counts[CF_PASS], failed,
           run.counts[CF_SKIP] + run.counts[CF_UNCHECKED]);
    return status;
}

static int open_runners(const cf_options *options, const cf_suite *suite, cf_runners *runners) {
    int status = CF_EXIT_OK;
    for (size_t i = 0; i < CF_MAX(options->runners.count, 1U); i++) {
        const char *option = options->runners.count ? options->runners.items[i] : "auto";
        cf_error error, reason;
        const cf_runner_state state = cf_runners_add(runners, option, suite, &reason);
        if (state == CF_RUNNER_INVALID) return cf_refuse(&reason);
        if (state == CF_RUNNER_READY) continue;
        cf_error_set(&error, CF_NOWHERE, "the runner %.100s is unavailable: %s", option, reason.message);
        cf_refuse(&error);
        status = CF_EXIT_UNCHECKED;
    }
    if (options->record && !status && (runners->count != 1 || runners->items->automatic))
        return cf_refuse_usage("--record needs exactly one --runner, given by name");
    return status;
}

// Runners have process groups of their own, so the terminal's signals do not reach them.
static const cf_runners *volatile live_runners;

static void stop_runners(int number) {
    const cf_runners *runners = live_runners;
    for (size_t i = 0; runners && i < runners->count; i++) {
        for (size_t slot = 0; slot < runners->items[i].slot_count; slot++) {
            const pid_t pid = runners->items[i].slots[slot].process.pid;
            if (pid) kill(-pid, SIGKILL);
        }
    }
    if (runners && runners->scratch && fork() == 0) {
        execve("/bin/rm", (char *const[]){"rm", "-rf", "--", (char *)runners->scratch, NULL}, environ);
        _exit(1);
    }
    raise(number);
}

static void watch_signals(const cf_runners *runners) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    live_runners = runners;
    for (size_t i = 0; i < CF_COUNT(numbers); i++) {
        struct sigaction current;
        if (sigaction(numbers[i], NULL, &current) == 0 && current.sa_handler == SIG_DFL)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = stop_runners, .sa_flags = (int)SA_RESETHAND}, NULL);
    }
}

int cf_command_run(const cf_options *options) {
    cf_suite suite;
    cf_runners runners = {.timeout = options->timeout};
    const bool loaded = cf_select_cases(options, options->arguments, options->argument_count, &suite);
    const int opened = loaded ? open_runners(options, &suite, &runners) : CF_EXIT_BAD_INPUT;
    watch_signals(&runners);
    const int status = opened == CF_EXIT_BAD_INPUT ? opened : run_suite(options, &suite, &runners);
    live_runners = NULL;
    cf_runners_close(&runners);
    cf_arena_release(&suite.arena);
    return status ? status : opened;
}
