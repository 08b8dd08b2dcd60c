#include "conformance/report/page_parts.h"
#include "conformance/report/report.h"

#include <stdlib.h>

CF_EMBED(cf_page_html, "conformance/report/page.html");
CF_EMBED(cf_page_css, "conformance/report/page.css");
CF_EMBED(cf_page_js, "conformance/report/page.js");

// In JSON a '<' can only be inside a string, and without one nothing can end the script element.
static void print_json_text(const char *text, FILE *out) {
    for (size_t span; span = strcspn(text, "<"), fwrite(text, 1, span, out), text[span]; text += span + 1)
        fputs("\\u003c", out);
}

void cf_page_print_json(json_t *value, FILE *out) {
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    print_json_text(text ? text : "null", out);
    free(text);
    json_decref(value);
}

static void print_diff(const cf_diff *diff, FILE *out) {
    json_t *titles = json_object();
    for (cf_change_kind kind = 0; kind < CF_CHANGE_KINDS; kind++)
        json_object_set_new(titles, cf_change_kinds[kind].key, json_string(cf_change_kinds[kind].title));
    fputs(",\n\"diff\":", out);
    cf_page_print_json(json_pack("{s:s, s:b, s:O, s:o, s:s?, s:s?}", "summary", cf_diff_summary(diff).text, "alarms",
                                 cf_diff_alarms(diff), "notes", diff->notes, "titles", titles, "old_runner",
                                 diff->old_runner, "new_runner", diff->new_runner),
                       out);
    fputs(",\n\"changes\":[", out);
    for (size_t i = 0; i < diff->count; i++) {
        fputs(i ? ",\n" : "\n", out);
        cf_page_print_json(cf_change_json(diff, &diff->changes[i]), out);
    }
    fputc(']', out);
}

static void print_data(const cf_results *results, const cf_diff *diff, FILE *out) {
    fputs("{\"run\":", out);
    cf_page_print_json(json_incref(results->header), out);
    fputs(",\n\"idle\":", out);
    cf_page_print_json(cf_results_idle_runners(results), out);
    fprintf(out, ",\n\"totals\":\"%s\",\n\"rows\":[", cf_totals_text(cf_results_totals(results)).text);
    for (size_t i = 0; i < results->count; i++) {
        const cf_row *row = &results->rows[i];
        fputs(i ? ",\n" : "\n", out);
        if (row->status == CF_PASS && !*row->caveat) // Most rows, so they are kept short.
            cf_page_print_json(json_pack("[s, s, s, s]", row->name, row->runner, row->basis, row->target), out);
        else
            print_json_text(row->text, out);
    }
    fputc(']', out);
    if (diff) print_diff(diff, out);
    fputc('}', out);
}

const char *cf_page_print_until(const char *page, const char *mark, FILE *out) {
    const char *place = strstr(page, mark);
    fwrite(page, 1, (size_t)(place - page), out);
    return place + strlen(mark);
}

void cf_html_print(const cf_results *results, const cf_diff *diff, FILE *out) {
    const char *rest = cf_page_print_until(cf_page_html, "/* page.css */", out);
    fputs(cf_page_css, out);
    rest = cf_page_print_until(rest, "/* data */", out);
    print_data(results, diff, out);
    rest = cf_page_print_until(rest, "/* page.js */", out);
    fputs(cf_page_js, out);
    fputs(rest, out);
}
