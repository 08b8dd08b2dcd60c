#include "conformance/cli/results.h"

#include "conform.h"
#include "conformance/files/json.h"

bool cf_results_open(cf_results *results, const char *folder, cf_error *error) {
    results->rows = 0;
    if (!cf_output_open(&results->file, error, "%s/results.json", folder)) return false;
    fprintf(results->file.stream, "{\"version\": 1, \"conform\": \"%s\", \"results\": [\n", conform_version());
    return true;
}

static json_t *new_row(const cf_entry *entry, const char *runner, cf_status status, cf_location where, double seconds) {
    return json_pack("{s:s, s:o, s:s, s:o, s:I, s:f}", "case", entry->name, "runner", cf_json_text(runner), "status",
                     cf_status_name(status), "file", cf_json_text(where.file ? where.file : ""), "line",
                     (json_int_t)where.line, "seconds", seconds);
}

static void add_verdict(json_t *row, const cf_verdict *verdict, const char *basis, const cf_target *target,
                        cf_evidence evidence) {
    json_object_update_new(
        row, json_pack("{s:s, s:s*, s:s, s:I, s:I, s:I}", "basis", basis, "target", target ? target->name : NULL,
                       "evidence", cf_evidence_name(evidence), "compared", (json_int_t)verdict->compared, "mismatches",
                       (json_int_t)verdict->mismatches, "undefined", (json_int_t)verdict->undefined));
}

static void add_text(json_t *row, const char *key, const char *text) {
    if (*text) json_object_set_new(row, key, cf_json_text(text));
}

static void write_row(cf_results *results, json_t *row) {
    if (results->rows++) fputs(",\n", results->file.stream);
    json_dumpf(row, results->file.stream, JSON_REAL_PRECISION(3));
    json_decref(row);
}

void cf_results_add(cf_results *results, const cf_outcome *outcome) {
    const cf_status status = outcome->verdict.status;
    const cf_location where =
        status == CF_ERROR && outcome->error.where.file ? outcome->error.where : outcome->entry->where;
    json_t *row = new_row(outcome->entry, "reference", status, where, outcome->seconds);
    if (status == CF_ERROR)
        add_text(row, "message", outcome->error.message);
    else
        add_verdict(row, &outcome->verdict, status == CF_UNCHECKED ? "nothing" : "expectation", outcome->target,
                    outcome->evidence);
    write_row(results, row);
}

void cf_results_add_trial(cf_results *results, const cf_entry *entry, const cf_runner *runner, const cf_trial *trial) {
    const cf_status status = trial->verdict.status;
    json_t *row = new_row(entry, runner->name, status, entry->where, trial->seconds);
    add_text(row, "message", trial->message);
    add_text(row, "device", trial->origin.device.text);
    add_text(row, "driver", trial->origin.driver.text);
    if (status != CF_SKIP)
        add_verdict(row, &trial->verdict, cf_trial_basis(runner, trial), trial->origin.target, trial->evidence);
    write_row(results, row);
}

bool cf_results_commit(cf_results *results, cf_error *error) {
    fputs("\n]}\n", results->file.stream);
    return cf_output_commit(&results->file, error);
}
