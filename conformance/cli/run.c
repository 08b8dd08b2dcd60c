// conform run, and conform explain on cases
#include "conform.h"
#include "conformance/case/digest.h"
#include "conformance/cli/results.h"
#include "conformance/cli/signals.h"
#include "conformance/cli/summary.h"
#include "conformance/cli/terminal.h"
#include "conformance/explain/explain.h"
#include "conformance/files/json.h"
#include "conformance/results/baseline.h"
#include "conformance/results/observation.h"

#include <stdlib.h>
#include <unistd.h>

// On a terminal, a run of more cases than this has a table in place of the rows that need no attention.
enum { MOST_LISTED_CASES = 20 };

typedef struct {
    const cf_options *options;
    cf_suite suite;
    cf_runners runners;
    json_t *unavailable; // Why, for each runner that was asked for in vain.
    cf_baseline baseline;
    cf_trial_settings trials;
    cf_totals totals, *runner_totals;
    cf_error write_error; // The first; its message is empty if there is none.
    size_t bad_cases;
    bool explains, summarises;
    cf_summary summary;
    json_t *rows; // For explain --json, which prints nothing else.
} run_state;

static void observe_reference(const run_state *run, cf_case *test, cf_outcome *outcome) {
    json_t *row = outcome->observed = json_object();
    cf_observe_case(row, test, cf_case_digest(test).text, false);
    cf_observe_reference(row, test);
    if (outcome->verdict.status != CF_FAIL) return;
    const cf_origin origin = {.device = {"conform's interpreter"}, .kind = CF_SOFTWARE, .target = test->program.target};
    cf_journal_note_failure(
        run->trials.journal, row,
        &(cf_failure){outcome->entry->name, CF_REFERENCE, test, &origin, test->expectations, test->expectation_count});
    if (run->trials.explains)
        json_object_set_new(row, "explanation", cf_explain(test, test->expectations, NULL, test->expectation_count));
}

static void judge(const void *context, cf_case *test, cf_outcome *outcome, FILE *report) {
    const run_state *run = context;
    const size_t runners = run->runners.count;
    outcome->verdict = cf_judge(test->expectations, test->expectation_count, report);
    if (outcome->verdict.status == CF_ERROR) return;
    if (run->trials.journal) {
        outcome->about = strdup(test->about);
        observe_reference(run, test, outcome);
    }
    if (!runners) return;
    outcome->trials = calloc(runners, sizeof(cf_trial));
    if (outcome->trials) {
        cf_try_runners(&run->trials, outcome->entry, test, outcome->trials);
        for (size_t i = 0; i < runners; i++) outcome->seconds -= outcome->trials[i].seconds;
    } else {
        outcome->verdict.status = CF_ERROR;
        cf_error_set(&test->error, outcome->entry->where, "out of memory");
    }
}

static size_t trial_count(const run_state *run, const cf_outcome *outcome) {
    return outcome->trials ? run->runners.count : 0;
}

// Only a case that no runner took up either is unchecked.
static bool has_reference_row(const run_state *run, const cf_outcome *outcome) {
    bool tried = false;
    for (size_t i = 0; i < trial_count(run, outcome); i++) tried |= outcome->trials[i].verdict.status != CF_SKIP;
    return !cf_has_nothing_to_compare(&outcome->verdict) || !tried;
}

// A status as the baseline sees it.
typedef struct {
    cf_status status;
    const char *reason; // NULL unless the baseline lists the row.
} standing;

// `trial` is NULL for the reference. Under --update-baseline, rows stand as they will under the new baseline.
static standing standing_of(const run_state *run, const cf_outcome *outcome, const cf_trial *trial) {
    const cf_verdict *verdict = trial ? &trial->verdict : &outcome->verdict;
    const cf_status found = verdict->status;
    const bool judged = found == CF_PASS || cf_needs_attention(verdict);
    const bool updates = run->options->update_baseline;
    if (!judged || (!trial && found == CF_ERROR) || (updates && found == CF_PASS)) return (standing){found};
    const char *runner = trial ? run->runners.items[trial - outcome->trials].name : CF_REFERENCE;
    const char *reason =
        cf_baseline_reason(&run->baseline, outcome->entry->name, runner, trial ? trial->origin.device.text : "");
    if (!reason && !updates) return (standing){found};
    return (standing){found == CF_PASS ? CF_XPASS : CF_XFAIL, reason};
}

static cf_text default_reason(const cf_verdict *verdict, const char *message) {
    if (cf_verdict_is_inconclusive(verdict)) return cf_format("inconclusive: %s", verdict->doubt.text);
    if (verdict->status != CF_FAIL || *message) return cf_format("%s: %s", cf_status_name(verdict->status), message);
    return cf_format("%zu of %zu elements %s", verdict->mismatches, verdict->compared,
                     cf_mismatch_words(verdict->by_allowance));
}

static void record(const run_state *run, const cf_outcome *outcome, const cf_trial *trial) {
    json_t *row = trial ? cf_trial_row(run->options, outcome, &run->runners.items[trial - outcome->trials], trial)
                        : cf_reference_row(run->options, outcome);
    const cf_verdict *verdict = trial ? &trial->verdict : &outcome->verdict;
    const standing known = standing_of(run, outcome, trial);
    if (known.status != verdict->status) {
        const cf_text fallback = default_reason(verdict, trial ? trial->message : "");
        json_object_set_new(row, "status", json_string(cf_status_name(known.status)));
        json_object_set_new(row, "found", json_string(cf_status_name(verdict->status)));
        json_object_set_new(row, "reason", cf_json_text(known.reason ? known.reason : fallback.text));
    }
    cf_journal_add(run->trials.journal, row);
}

// Rows are recorded here, not on delivery, so that one case that hangs holds no others back from the file.
static void settle(void *context, cf_outcome *outcome) {
    const run_state *run = context;
    if (has_reference_row(run, outcome)) record(run, outcome, NULL);
    for (size_t i = 0; i < trial_count(run, outcome); i++) {
        if (!outcome->trials[i].omitted) record(run, outcome, &outcome->trials[i]);
        json_decref(outcome->trials[i].observed);
    }
    json_decref(outcome->observed);
    free(outcome->about);
}

static void print_replay(const cf_options *options, const cf_entry *entry, const cf_runner *runner) {
    fputs("  replay: ", stdout);
    cf_print_replay(options, entry, runner, stdout);
    putchar('\n');
}

// Counts a row, and begins its line unless it is to stay quiet.
static bool begin_row(run_state *run, const cf_outcome *outcome, const cf_trial *trial, cf_status status) {
    const bool inconclusive =
        status == CF_UNCHECKED && cf_verdict_is_inconclusive(trial ? &trial->verdict : &outcome->verdict);
    const bool quiet = run->options->quiet || run->summarises;
    cf_colour colour = status == CF_PASS ? CF_GREEN : CF_YELLOW;
    if (cf_is_failure(status)) colour = CF_RED;
    cf_totals_count(&run->totals, status, inconclusive);
    if (run->summarises) cf_summary_count(&run->summary, outcome, trial, status);
    if (run->rows || (quiet && !cf_is_failure(status) && !inconclusive)) return false;
    printf("%s %s", cf_coloured(colour, cf_format("%-5s", cf_status_name(status)).text).text, outcome->entry->name);
    return true;
}

static void end_basis(const cf_target *target, cf_evidence evidence, size_t undefined, standing known) {
    if (target) printf("; %s", target->name);
    if (evidence) printf(" rule: %s", cf_evidence_name(evidence));
    if (undefined) printf("; %zu undefined element%s left out", undefined, undefined == 1 ? "" : "s");
    puts(")");
    if (!known.reason) return;
    fputs(known.status == CF_XPASS ? "  passes, but the baseline lists it: " : "  known failure: ", stdout);
    cf_print_text(known.reason, stdout);
    putchar('\n');
}

// The report of any other verdict has it already.
static void print_caveat(const cf_verdict *verdict) {
    if (verdict->status == CF_PASS && verdict->caveat.text[0]) printf("  note: %s\n", verdict->caveat.text);
}

static void deliver_reference(run_state *run, const cf_outcome *outcome) {
    const standing known = standing_of(run, outcome, NULL);
    const cf_status status = known.status;
    run->bad_cases += status == CF_ERROR;
    if (run->rows && status == CF_ERROR) cf_refuse(&outcome->error);
    if (!begin_row(run, outcome, NULL, status)) return;
    if (status == CF_ERROR) {
        putchar('\n');
        cf_refuse(&outcome->error);
        return;
    }
    if (status == CF_SKIP) {
        printf("  (%s)\n", outcome->error.message);
        return;
    }
    const char *basis = cf_has_nothing_to_compare(&outcome->verdict) ? "nothing to compare with" : "expectation";
    printf("  (%s", outcome->error.code == CF_KERNEL_FAULT ? "a fault of the kernel" : basis);
    end_basis(outcome->target, outcome->evidence, outcome->verdict.undefined, known);
    if (status != CF_XFAIL) fputs(outcome->report, stdout);
    if (outcome->uncertain) fputs(outcome->uncertain, stdout);
    print_caveat(&outcome->verdict);
    if (status == CF_FAIL) print_replay(run->options, outcome->entry, NULL);
}

static void deliver_trial(run_state *run, const cf_outcome *outcome, const cf_runner *runner, const cf_trial *trial) {
    const standing known = standing_of(run, outcome, trial);
    const cf_status status = known.status;
    cf_totals_count(&run->runner_totals[runner - run->runners.items], status,
                    cf_verdict_is_inconclusive(&trial->verdict));
    if (trial->cannot_write && !run->write_error.message[0])
        cf_error_set(&run->write_error, CF_NOWHERE, "%s", trial->message);
    if (!begin_row(run, outcome, trial, status)) return;
    fputs("  (", stdout);
    cf_print_text(runner->name, stdout);
    if (status == CF_SKIP) {
        printf(": %s)\n", trial->message);
        return;
    }
    printf(": %s%s%s", cf_trial_basis(runner, trial), trial->origin.device.text[0] ? ", " : "",
           trial->origin.device.text);
    end_basis(trial->origin.target, trial->evidence, trial->verdict.undefined, known);
    if (status == CF_XFAIL || status == CF_XPASS) return;
    if (trial->message[0]) printf("  %s\n", trial->message);
    if (trial->report && (status != CF_PASS || runner->kind == CF_DEVICE_RUNNER)) fputs(trial->report, stdout);
    print_caveat(&trial->verdict);
    if (run->explains && trial->explanation) cf_explanation_print(trial->explanation, stdout);
    if (status != CF_PASS) print_replay(run->options, outcome->entry, runner);
}

static void deliver(void *context, const cf_outcome *outcome) {
    run_state *run = context;
    if (has_reference_row(run, outcome)) deliver_reference(run, outcome);
    for (size_t i = 0; i < trial_count(run, outcome); i++) {
        const cf_runner *runner = &run->runners.items[i];
        cf_trial *trial = &outcome->trials[i];
        if (!trial->omitted) deliver_trial(run, outcome, runner, trial);
        if (!trial->omitted && run->rows)
            json_array_append_new(run->rows, cf_trial_row(run->options, outcome, runner, trial));
        json_decref(trial->explanation);
        free(trial->report);
    }
    free(outcome->trials);
}

static json_t *make_header(const run_state *run, const char *selection) {
    const cf_options *options = run->options;
    json_t *header = json_pack("{s:i, s:s, s:b, s:s, s:O}", "version", CF_RESULTS_VERSION, "conform", conform_version(),
                               "complete", false, "selection", selection, "unavailable", run->unavailable);
    json_t *asked = json_array();
    for (const cf_runner *runner = run->runners.items; runner < run->runners.items + run->runners.count; runner++)
        if (!runner->automatic) json_array_append_new(asked, cf_json_text(runner->name));
    json_object_set_new(header, "asked", asked);
    if (options->shard)
        json_object_set_new(
            header, "shards",
            json_pack("{s:I, s:[I]}", "of", (json_int_t)options->shard_count, "held", (json_int_t)options->shard));
    return header;
}

static bool update_baseline(run_state *run, const cf_results *results, cf_error *error) {
    const cf_options *options = run->options;
    const bool partial = options->shard || options->filters.count || options->tags.count || run->bad_cases ||
                         json_object_size(run->unavailable);
    cf_baseline_edits edits;
    if (!cf_baseline_rewrite(&run->baseline, results, partial, options->baseline, &edits, error)) return false;
    cf_print_text(options->baseline, stdout);
    printf(": %zu added, %zu removed\n", edits.added, edits.removed);
    return true;
}

static bool write_files(run_state *run, cf_journal *journal, cf_error *error) {
    if (run->write_error.message[0]) cf_journal_fail(journal, &run->write_error);
    return cf_journal_close(journal, error) && cf_write_reports(run->options, &journal->results, NULL, error) &&
           (!run->options->update_baseline || update_baseline(run, &journal->results, error));
}

static int exit_status(const run_state *run, bool empty_shard) {
    bool idle = false;
    for (size_t i = 0; i < run->runners.count; i++) {
        if (run->runners.items[i].automatic || !cf_all_skipped(run->runner_totals[i]) || run->write_error.message[0])
            continue;
        cf_warn_of_idle_runner(run->runners.items[i].name);
        idle = true;
    }
    if (run->bad_cases) return CF_EXIT_BAD_INPUT;
    if (run->totals.failed) return CF_EXIT_FAILED;
    if (idle || run->totals.inconclusive) return CF_EXIT_UNCHECKED;
    return run->totals.passed || empty_shard ? CF_EXIT_OK : CF_EXIT_UNCHECKED;
}

static cf_explanations explanations_for(const run_state *run, bool reports) {
    if (run->explains) return CF_EXPLAIN_ALL;
    return reports ? CF_EXPLAIN_FAILURES : CF_EXPLAIN_NONE;
}

// Then `--target` chooses the GPU, and a GPU skips what it lacks.
static bool emulates_target(const cf_runners *runners) {
    bool emulates = false;
    for (size_t i = 0; i < runners->count; i++) emulates |= runners->items[i].follows_nvidia_targets;
    return emulates;
}

static bool open_summary(run_state *run, cf_error *error) {
    run->summarises = cf_prints_to_terminal() && run->suite.count > MOST_LISTED_CASES && !run->options->quiet &&
                      !run->explains && !run->rows;
    return !run->summarises || cf_summary_open(&run->summary, &run->runners, run->options->arena, error);
}

static int run_suite(run_state *run, cf_journal *journal) {
    const cf_options *options = run->options;
    const bool reports = options->out || options->junit || options->html, had_cases = run->suite.count;
    const bool records = reports || options->update_baseline;
    run->trials = (cf_trial_settings){
        &run->runners,           options->has_target, options->repeats, options->record, explanations_for(run, reports),
        records ? journal : NULL};
    const cf_schedule_hooks hooks = {
        judge, deliver, run, run->runners.scratch, records ? settle : NULL, emulates_target(&run->runners)};
    cf_error error;
    cf_text selection;
    // A slip in a filter must not replace earlier results with none. An empty shard still has its file to write.
    const char *folder = had_cases ? options->out : NULL;
    run->runner_totals = cf_alloc(options->arena, run->runners.count, sizeof(cf_totals), &error);
    if (!run->runner_totals || !cf_check_report_paths(options, &error) ||
        !cf_suite_shard(&run->suite, CF_MAX(options->shard, 1U), CF_MAX(options->shard_count, 1U), &selection,
                        &error) ||
        (records && !cf_journal_open(journal, make_header(run, selection.text), folder, &error)) ||
        !open_summary(run, &error) || !cf_schedule(&run->suite, options, hooks, &error))
        return cf_refuse(&error);
    if (run->summarises) cf_summary_print(&run->summary);
    int status = exit_status(run, had_cases && !run->suite.count);
    if (!records && run->write_error.message[0]) status = cf_refuse(&run->write_error);
    if (records && !write_files(run, journal, &error)) status = cf_refuse(&error);
    if (run->rows)
        cf_json_print(json_pack("{s:i, s:O}", "version", CF_RESULTS_VERSION, "results", run->rows), JSON_INDENT(2),
                      stdout);
    else
        puts(cf_totals_text(run->totals).text);
    return status;
}

// They see the whole suite, so that every shard finds the same ones.
static int open_runners(run_state *run) {
    const cf_options *options = run->options;
    int status = CF_EXIT_OK;
    for (size_t i = 0; i < CF_MAX(options->runners.count, 1U); i++) {
        const char *option = options->runners.count ? options->runners.items[i] : "auto";
        cf_error error, reason;
        const cf_runner_state state = cf_runners_add(&run->runners, option, &run->suite, &reason);
        if (state == CF_RUNNER_INVALID) return cf_refuse(&reason);
        if (state == CF_RUNNER_READY) continue;
        cf_error_set(&error, CF_NOWHERE, "the runner %.100s is unavailable: %s", option, reason.message);
        cf_refuse(&error);
        json_t *name = cf_json_text(option);
        json_object_set_new(run->unavailable, json_string_value(name), cf_json_text(reason.message));
        json_decref(name);
        status = CF_EXIT_UNCHECKED;
    }
    if (options->record && !status && (run->runners.count != 1 || run->runners.items->automatic))
        return cf_refuse_usage("--record needs exactly one --runner, given by name");
    return status;
}

static bool load_baseline(run_state *run) {
    const char *path = run->options->baseline;
    cf_error error;
    if (!path || (run->options->update_baseline && access(path, F_OK) != 0)) return true;
    if (cf_baseline_read(path, &run->baseline, &error)) return true;
    if (access(path, F_OK) != 0) cf_error_hint(&error, "--update-baseline makes a new baseline");
    cf_refuse(&error);
    return false;
}

int cf_run_suite(const cf_options *options, bool explains) {
    if (options->update_baseline && !options->baseline)
        return cf_refuse_usage("--update-baseline needs --baseline FILE");
    run_state run = {options, .runners = {.timeout = options->timeout}, .unavailable = json_object(),
                     .explains = explains, .rows = options->json ? json_array() : NULL};
    cf_journal journal = {0};
    const bool loaded =
        load_baseline(&run) && cf_select_cases(options, options->arguments, options->argument_count, &run.suite);
    const int opened = loaded ? open_runners(&run) : CF_EXIT_BAD_INPUT;
    cf_stop_runners_on_signals(&run.runners);
    const int status = opened == CF_EXIT_BAD_INPUT ? opened : run_suite(&run, &journal);
    cf_stop_runners_on_signals(NULL);
    cf_runners_close(&run.runners);
    cf_results_release(&journal.results);
    json_decref(run.unavailable);
    json_decref(run.rows);
    cf_arena_release(&run.baseline.arena);
    cf_arena_release(&run.suite.arena);
    return status ? status : opened;
}

int cf_command_run(const cf_options *options) { return cf_run_suite(options, false); }
