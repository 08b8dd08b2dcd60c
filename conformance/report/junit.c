// JUnit XML, in the dialect that Jenkins, GitLab and GitHub's reporters share: a suite for each runner.
#include "conformance/report/report.h"

// The text is UTF-8. XML has no way to hold most control characters, U+FFFE or U+FFFF.
static void print_escaped(const char *text, FILE *out) {
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        const bool forbidden = c[0] == 0xef && c[1] == 0xbf && c[2] >= 0xbe;
        if (strchr("<>&\"", *c))
            fputs(*c == '<' ? "&lt;" : *c == '>' ? "&gt;" : *c == '&' ? "&amp;" : "&quot;", out);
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

// NULL for a row that counts as passed.
static const char *element_for(cf_status status) {
    if (status == CF_ERROR || status == CF_CRASH || status == CF_TIMEOUT) return "error";
    return cf_is_failure(status) ? "failure" : cf_is_skip(status) ? "skipped" : NULL;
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
    print_paragraph("explain: ", json_object_get(json_object_get(all, "explanation"), "summary"), out);
    print_paragraph("replay: ", json_object_get(all, "replay"), out);
    json_decref(all);
}

static void print_case(const cf_row *row, FILE *out) {
    const char *element = row->status == CF_XFAIL ? "system-out" : element_for(row->status);
    fputs("    <testcase", out);
    print_attribute("classname", row->runner, out);
    print_attribute("name", row->name, out);
    fprintf(out, " time=\"%.3f\"%s", row->seconds, element ? ">" : "/>\n");
    if (!element) return;
    fprintf(out, "<%s", element);
    if (cf_is_failure(row->status)) print_attribute("type", cf_status_name(row->status), out);
    if (row->status != CF_XFAIL)
        print_attribute("message",
                        row->status == CF_XPASS       ? "passes, but the baseline lists it"
                        : row->status == CF_UNCHECKED ? "nothing to compare with"
                                                      : cf_row_problem(row).text,
                        out);
    fputc('>', out);
    if (!cf_is_skip(row->status)) print_details(row, out);
    fprintf(out, "</%s></testcase>\n", element);
}

// Of one runner, or of all.
static void print_counts(const cf_results *results, const char *runner, size_t more_errors, FILE *out) {
    size_t tests = more_errors, failures = 0, errors = more_errors, skipped = 0;
    double seconds = 0;
    for (size_t i = 0; i < results->count; i++) {
        const cf_row *row = &results->rows[i];
        if (runner && strcmp(row->runner, runner) != 0) continue;
        const char *element = element_for(row->status);
        tests++;
        seconds += row->seconds;
        if (element) ++*(cf_is_skip(row->status) ? &skipped : strcmp(element, "error") == 0 ? &errors : &failures);
    }
    fprintf(out, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\"", tests, failures, errors);
    if (runner) fprintf(out, " skipped=\"%zu\"", skipped); // Jenkins's schema has none on the root.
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

void cf_junit_print(const cf_results *results, FILE *out) {
    const bool unavailable = json_object_size(json_object_get(results->header, "unavailable"));
    const bool partial = !cf_results_complete(results) || unavailable;
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"conform\"", out);
    print_counts(results, NULL, partial, out);
    const char *runner;
    json_t *origins;
    json_object_foreach(json_object_get(results->header, "runners"), runner, origins)
        print_suite(results, runner, origins, out);
    // What never ran must not look green.
    if (partial)
        fprintf(out,
                "  <testsuite name=\"conform\" tests=\"1\" failures=\"0\" errors=\"1\" skipped=\"0\" time=\"0.000\">\n"
                "    <testcase classname=\"conform\" name=\"complete\" time=\"0.000\">"
                "<error type=\"incomplete\" message=\"%s\"/></testcase>\n  </testsuite>\n",
                unavailable ? "a runner was unavailable" : "the run is incomplete");
    fputs("</testsuites>\n", out);
}
