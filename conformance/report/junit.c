// JUnit XML, in the dialect that Jenkins, GitLab and GitHub's reporters share: a suite for each runner.
#include "conformance/report/report.h"

// The text is UTF-8. XML has no way to hold most control characters, U+FFFE or U+FFFF.
static void print_escaped(const char *text, FILE *out) {
    static const char *const entities[] = {['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&quot;"};
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        const bool forbidden = c[0] == 0xef && c[1] == 0xbf && c[2] >= 0xbe;
        if (*c < CF_COUNT(entities) && entities[*c])
            fputs(entities[*c], out);
        else
            fputc(forbidden || (*c < ' ' && *c != '\n' && *c != '\t') ? '?' : *c, out);
        if (forbidden) c += 2;
    }
}

static void print_attribute(const char *name, const char *value, FILE *out) {
    fprintf(out, " %s=\"", name);
    print_escaped(value, out);
    fputc('"', out);
}

typedef enum { PASSED, FAILURE, ERROR, SKIPPED, OUTCOMES } outcome;

// An inconclusive row is an error, since a skip looks green.
static outcome outcome_of(const cf_row *row) {
    if (row->status == CF_ERROR || row->status == CF_CRASH || row->status == CF_TIMEOUT || cf_row_is_inconclusive(row))
        return ERROR;
    if (cf_is_failure(row->status)) return FAILURE;
    return cf_is_skip(row->status) ? SKIPPED : PASSED;
}

static cf_text message_of(const cf_row *row) {
    if (row->status == CF_XPASS) return cf_format("passes, but the baseline lists it");
    if (row->status == CF_UNCHECKED && !cf_row_is_inconclusive(row)) return cf_format("nothing to compare with");
    return cf_row_problem(row);
}

static void print_paragraph(const char *label, const json_t *string, FILE *out) {
    const char *text = json_string_value(string);
    if (!text || !*text) return;
    fputs(label, out);
    print_escaped(text, out);
    if (text[strlen(text) - 1] != '\n') fputc('\n', out);
}

static void print_details(const cf_row *row, FILE *out) {
    json_t *all = json_loads(row->text, 0, NULL);
    print_paragraph("known failure: ", json_object_get(all, "reason"), out);
    print_paragraph("about: ", json_object_get(all, "about"), out);
    print_paragraph("basis: ", json_object_get(all, "basis"), out);
    print_paragraph("", json_object_get(all, "message"), out);
    print_paragraph("", json_object_get(all, "report"), out);
    if (!json_object_get(all, "report")) print_paragraph("note: ", json_object_get(all, "caveat"), out);
    print_paragraph("explain: ", json_object_get(json_object_get(all, "explanation"), "summary"), out);
    print_paragraph("replay: ", json_object_get(all, "replay"), out);
    json_decref(all);
}

static void print_case(const cf_row *row, FILE *out) {
    static const char *const elements[] = {
        [PASSED] = "system-out", [FAILURE] = "failure", [ERROR] = "error", [SKIPPED] = "skipped"};
    const outcome kind = outcome_of(row);
    const bool plain_pass = row->status == CF_PASS && !*row->caveat;
    const char *element = plain_pass ? NULL : elements[kind];
    fputs("    <testcase", out);
    print_attribute("classname", row->runner, out);
    print_attribute("name", row->name, out);
    fprintf(out, " time=\"%.3f\"%s", row->seconds, element ? ">" : "/>\n");
    if (!element) return;
    fprintf(out, "<%s", element);
    if (kind == FAILURE || kind == ERROR)
        print_attribute("type", cf_row_is_inconclusive(row) ? "inconclusive" : cf_status_name(row->status), out);
    if (kind != PASSED) print_attribute("message", message_of(row).text, out);
    fputc('>', out);
    if (kind != SKIPPED) print_details(row, out);
    fprintf(out, "</%s></testcase>\n", element);
}

// Of one runner, or of all.
static void print_counts(const cf_results *results, const char *runner, size_t more_errors, FILE *out) {
    size_t tests = more_errors, counts[OUTCOMES] = {[ERROR] = more_errors};
    double seconds = 0;
    for (size_t i = 0; i < results->count; i++) {
        const cf_row *row = &results->rows[i];
        if (runner && strcmp(row->runner, runner) != 0) continue;
        tests++;
        seconds += row->seconds;
        counts[outcome_of(row)]++;
    }
    fprintf(out, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\"", tests, counts[FAILURE], counts[ERROR]);
    if (runner) fprintf(out, " skipped=\"%zu\"", counts[SKIPPED]); // Jenkins's schema has none on the root.
    fprintf(out, " time=\"%.3f\">\n", seconds);
}

static void print_suite(const cf_results *results, const char *runner, json_t *origins, FILE *out) {
    fputs("  <testsuite", out);
    print_attribute("name", runner, out);
    print_counts(results, runner, 0, out);
    if (json_array_size(origins)) fputs("    <properties>\n", out);
    for (size_t i = 0; i < json_array_size(origins); i++) {
        const char *key;
        json_t *value;
        json_object_foreach(json_array_get(origins, i), key, value) {
            fprintf(out, "      <property name=\"%s\"", key);
            print_attribute("value", json_string_value(value), out);
            fputs("/>\n", out);
        }
    }
    if (json_array_size(origins)) fputs("    </properties>\n", out);
    for (size_t i = 0; i < results->count; i++)
        if (strcmp(results->rows[i].runner, runner) == 0) print_case(&results->rows[i], out);
    fputs("  </testsuite>\n", out);
}

// NULL if everything ran that was asked for.
static const char *gap_in(const cf_results *results) {
    if (json_object_size(json_object_get(results->header, "unavailable"))) return "a runner was unavailable";
    if (!cf_results_complete(results)) return "the run is incomplete";
    json_t *idle = cf_results_idle_runners(results);
    const bool any_idle = json_array_size(idle);
    json_decref(idle);
    return any_idle ? "a runner skipped every case" : NULL;
}

void cf_junit_print(const cf_results *results, FILE *out) {
    const char *gap = gap_in(results);
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"conform\"", out);
    print_counts(results, NULL, gap != NULL, out);
    const char *runner;
    json_t *origins;
    json_object_foreach(json_object_get(results->header, "runners"), runner, origins)
        print_suite(results, runner, origins, out);
    // What never ran must not look green.
    if (gap)
        fprintf(out,
                "  <testsuite name=\"conform\" tests=\"1\" failures=\"0\" errors=\"1\" skipped=\"0\" time=\"0.000\">\n"
                "    <testcase classname=\"conform\" name=\"complete\" time=\"0.000\">"
                "<error type=\"incomplete\" message=\"%s\"/></testcase>\n  </testsuite>\n",
                gap);
    fputs("</testsuites>\n", out);
}
