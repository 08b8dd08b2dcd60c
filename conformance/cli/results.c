#include "conformance/cli/results.h"

#include "conform.h"
#include "conformance/files/json.h"

bool cf_results_open(cf_results *results, const char *folder, cf_error *error) {
    results->rows = 0;
    if (!cf_output_open(&results->file, error, "%s/results.json", folder)) return false;
    fprintf(results->file.stream, "{\"version\": 1, \"conform\": \"%s\", \"results\": [\n", conform_version());
    return true;
}

void cf_results_add(cf_results *results, const cf_outcome *outcome) {
    const cf_verdict *verdict = &outcome->verdict;
    const bool failed_early = verdict->status == CF_ERROR;
    const cf_location where = failed_early && outcome->error.where.file ? outcome->error.where : outcome->entry->where;
    json_t *row =
        json_pack("{s:s, s:s, s:s, s:o, s:I, s:f}", "case", outcome->entry->name, "runner", "reference", "status",
                  cf_status_name(verdict->status), "file", cf_json_text(where.file ? where.file : ""), "line",
                  (json_int_t)where.line, "seconds", outcome->seconds);
    json_object_update_new(
        row, failed_early ? json_pack("{s:o}", "message", cf_json_text(outcome->error.message))
                          : json_pack("{s:s, s:s, s:s, s:I, s:I, s:I}", "basis",
                                      verdict->status == CF_UNCHECKED ? "nothing" : "expectation", "target",
                                      outcome->target->name, "evidence", cf_evidence_name(outcome->evidence),
                                      "compared", (json_int_t)verdict->compared, "mismatches",
                                      (json_int_t)verdict->mismatches, "undefined", (json_int_t)verdict->undefined));
    if (results->rows++) fputs(",\n", results->file.stream);
    json_dumpf(row, results->file.stream, JSON_REAL_PRECISION(3));
    json_decref(row);
}

bool cf_results_commit(cf_results *results, cf_error *error) {
    fputs("\n]}\n", results->file.stream);
    return cf_output_commit(&results->file, error);
}
