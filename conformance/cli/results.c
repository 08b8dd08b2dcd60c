#include "conformance/cli/results.h"

#include "conformance/cli/terminal.h"
#include "conformance/files/json.h"
#include "conformance/files/output.h"
#include "conformance/report/report.h"

#include <stdlib.h>
#include <sys/stat.h>

void cf_print_replay(const cf_options *options, const cf_entry *entry, const cf_runner *runner, FILE *out) {
    if (options->isa != cf_isa_best()) fprintf(out, "CONFORM_ISA=%s ", cf_isa_name(options->isa));
    cf_print_shell_word(options->program, out);
    fputs(entry->where.file[0] == '-' ? " run ./" : " run ", out);
    cf_print_shell_word(entry->where.file, out);
    fprintf(out, " --filter %s", entry->solo_name);
    if (options->has_target) {
        fputs(" --target ", out);
        cf_print_shell_word(options->target->like ? options->target_option : options->target->name, out);
    }
    if (runner) {
        fputs(" --runner ", out);
        cf_print_shell_word(runner->option, out);
        if (options->repeats > 1) fprintf(out, " --repeat %zu", options->repeats);
    }
}

static json_t *new_row(const cf_entry *entry, const char *runner, cf_status status, cf_location where, double seconds) {
    return json_pack("{s:s, s:o, s:s, s:o, s:I, s:f}", "case", entry->name, "runner", cf_json_text(runner), "status",
                     cf_status_name(status), "file", cf_json_text(where.file ? where.file : ""), "line",
                     (json_int_t)where.line, "seconds", seconds);
}

static void add_text(json_t *row, const char *key, const char *text) {
    if (text && *text) json_object_set_new(row, key, cf_json_text(text));
}

static void add_verdict(json_t *row, const cf_verdict *verdict, const char *basis, const cf_target *target,
                        cf_evidence evidence) {
    add_text(row, "basis", basis);
    add_text(row, "target", target ? target->name : NULL);
    json_object_set_new(row, "evidence", json_string(cf_evidence_name(evidence)));
    json_object_set_new(row, "compared", json_integer((json_int_t)verdict->compared));
    json_object_set_new(row, "mismatches", json_integer((json_int_t)verdict->mismatches));
    json_object_set_new(row, "undefined", json_integer((json_int_t)verdict->undefined));
    if (verdict->by_allowance) json_object_set_new(row, "by_allowance", json_true());
    add_text(row, "caveat", verdict->caveat.text);
    if (!cf_verdict_is_inconclusive(verdict)) return;
    add_text(row, "inconclusive", verdict->doubt.text);
    add_text(row, "remedy", verdict->remedy.text);
}

static void add_failure(json_t *row, const cf_options *options, const cf_outcome *outcome, const cf_runner *runner,
                        const char *report) {
    add_text(row, "about", outcome->about);
    add_text(row, "report", report);
    char *replay = NULL;
    size_t size;
    FILE *stream = open_memstream(&replay, &size);
    if (!stream) return;
    cf_print_replay(options, outcome->entry, runner, stream);
    fclose(stream);
    add_text(row, "replay", replay);
    free(replay);
}

json_t *cf_reference_row(const cf_options *options, const cf_outcome *outcome) {
    const cf_status status = outcome->verdict.status;
    const cf_location where =
        status == CF_ERROR && outcome->error.where.file ? outcome->error.where : outcome->entry->where;
    json_t *row = new_row(outcome->entry, CF_REFERENCE, status, where, outcome->seconds);
    const bool has_message = status == CF_ERROR || status == CF_SKIP || outcome->error.code == CF_KERNEL_FAULT;
    if (has_message) add_text(row, "message", outcome->error.message);
    if (outcome->uncertain) add_text(row, "uncertain", outcome->uncertain);
    if (!has_message)
        add_verdict(row, &outcome->verdict, cf_has_nothing_to_compare(&outcome->verdict) ? "nothing" : "expectation",
                    outcome->target, outcome->evidence);
    json_object_update(row, outcome->observed);
    if (cf_needs_attention(&outcome->verdict) && outcome->entry->where.file)
        add_failure(row, options, outcome, NULL, outcome->report);
    return row;
}

json_t *cf_trial_row(const cf_options *options, const cf_outcome *outcome, const cf_runner *runner,
                     const cf_trial *trial) {
    const cf_status status = trial->verdict.status;
    json_t *row = new_row(outcome->entry, runner->name, status, outcome->entry->where, trial->seconds);
    add_text(row, "message", trial->message);
    add_text(row, "device", trial->origin.device.text);
    add_text(row, "driver", trial->origin.driver.text);
    if (status != CF_SKIP)
        add_verdict(row, &trial->verdict, cf_trial_basis(runner, trial), trial->origin.target, trial->evidence);
    json_object_update(row, trial->observed);
    if (trial->explanation) json_object_set(row, "explanation", trial->explanation);
    if (cf_needs_attention(&trial->verdict)) add_failure(row, options, outcome, runner, trial->report);
    return row;
}

void cf_warn_of_idle_runner(const char *name) {
    fflush(stdout);
    fputs("conform: the runner ", stderr);
    cf_print_text(name, stderr);
    fputs(" was asked for, but skipped every case\n", stderr);
}

bool cf_check_report_paths(const cf_options *options, cf_error *error) {
    const char *const paths[] = {options->junit, options->html, options->update_baseline ? options->baseline : NULL};
    for (size_t i = 0; i < CF_COUNT(paths); i++) {
        cf_output file;
        struct stat status;
        // Closing a pipe would send its reader away.
        if (!paths[i] || (stat(paths[i], &status) == 0 && S_ISFIFO(status.st_mode))) continue;
        if (!cf_output_open(&file, error, "%s", paths[i])) return false;
        cf_output_discard(&file);
    }
    return true;
}

bool cf_write_reports(const cf_options *options, const cf_results *results, const cf_diff *diff, cf_error *error) {
    cf_output file;
    if (options->junit) {
        if (!cf_output_open(&file, error, "%s", options->junit)) return false;
        cf_junit_print(results, file.stream);
        if (!cf_output_commit(&file, error)) return false;
    }
    if (!options->html) return true;
    if (!cf_output_open(&file, error, "%s", options->html)) return false;
    cf_html_print(results, diff, file.stream);
    return cf_output_commit(&file, error);
}
