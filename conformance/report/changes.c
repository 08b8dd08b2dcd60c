// A diff as text, Markdown and JSON.
#include "conformance/report/report.h"

#include "conformance/files/json.h"

#include <ctype.h>

enum { JSON_VERSION = 1 };

static const char *status_of(const cf_row *row) { return row ? cf_status_name(row->status) : "absent"; }

static void print_line(const cf_change *change, FILE *out) {
    const cf_row *row = cf_change_row(change);
    const cf_text detail = cf_change_detail(change);
    fputs("  ", out);
    cf_print_text(row->name, out);
    fputs("  (", out);
    cf_print_text(row->runner, out);
    fprintf(out, ")  %s -> %s  cause: %s%s", status_of(change->old), status_of(change->new), change->cause,
            detail.text[0] ? "; " : "");
    cf_print_text(detail.text, out);
    const cf_text explanation = cf_change_explanation(change);
    if (explanation.text[0]) fputs("\n    explain: ", out);
    cf_print_text(explanation.text, out);
    fputc('\n', out);
}

void cf_diff_print_text(const cf_diff *diff, FILE *out) {
    for (size_t i = 0; i < json_array_size(diff->notes); i++) {
        fputs("note: ", out);
        cf_print_text(json_string_value(json_array_get(diff->notes, i)), out);
        fputc('\n', out);
    }
    for (cf_change_kind kind = 0; kind < CF_CHANGE_KINDS; kind++) {
        if (!diff->counts[kind]) continue;
        fprintf(out, "%s: %zu\n", cf_change_kinds[kind].title, diff->counts[kind]);
        for (size_t i = 0; i < diff->count; i++)
            if (diff->changes[i].kind == kind) print_line(&diff->changes[i], out);
    }
    fprintf(out, "%s\n", cf_diff_summary(diff).text);
}

// Backticks would end at a '|' in a table. Inside <code>, GitHub links no @name or #number.
static void print_code(const char *text, FILE *out) {
    enum { LONGEST = 300 };
    if (!*text) return;
    fputs("<code>", out);
    const unsigned char *start = (const unsigned char *)text, *c = start;
    for (; *c && (c - start < LONGEST || (*c & 0xc0) == 0x80); c++) {
        const bool inside_word = c > start && isalnum(c[-1]) && isalnum(c[1]);
        const bool plain = *c >= 0x80 || isalnum(*c) || strchr(" ,;-=/+()'", *c) || (*c == '_' && inside_word) ||
                           (*c == '.' && (c == start || c[-1] != 'w')) || (*c == ':' && c[1] != '/');
        if (plain)
            fputc(*c, out);
        else
            fprintf(out, "&#%d;", iscntrl(*c) ? '?' : *c);
    }
    fputs(*c ? "...</code>" : "</code>", out);
}

static void print_table(const cf_diff *diff, cf_change_kind kind, FILE *out) {
    enum { MOST_ROWS = 20 };
    fprintf(out, "\n### %s: %zu\n\n| Case | Runner | Status | Cause | Detail |\n|---|---|---|---|---|\n",
            cf_change_kinds[kind].title, diff->counts[kind]);
    size_t shown = 0;
    for (const cf_change *change = diff->changes; shown < CF_MIN(diff->counts[kind], (size_t)MOST_ROWS); change++) {
        if (change->kind != kind) continue;
        fputs("| ", out);
        print_code(cf_change_row(change)->name, out);
        fputs(" | ", out);
        print_code(cf_change_row(change)->runner, out);
        fprintf(out, " | %s &rarr; %s | %s | ", status_of(change->old), status_of(change->new), change->cause);
        print_code(cf_change_detail(change).text, out);
        const cf_text explanation = cf_change_explanation(change);
        if (explanation.text[0]) fputs("<br>", out);
        print_code(explanation.text, out);
        fputs(" |\n", out);
        shown++;
    }
    if (shown < diff->counts[kind]) fprintf(out, "\nAnd %zu more.\n", diff->counts[kind] - shown);
}

void cf_diff_print_markdown(const cf_diff *diff, FILE *out) {
    fprintf(out, "## conform: %s\n\nNow %s.\n", cf_diff_summary(diff).text,
            cf_totals_text(cf_results_totals(diff->new)).text);
    for (size_t i = 0; i < json_array_size(diff->notes); i++) {
        fputs(i ? "- " : "\n- ", out);
        print_code(json_string_value(json_array_get(diff->notes, i)), out);
        fputc('\n', out);
    }
    for (cf_change_kind kind = 0; kind < CF_CHANGE_KINDS; kind++)
        if (diff->counts[kind]) print_table(diff, kind, out);
}

json_t *cf_change_json(const cf_diff *diff, const cf_change *change) {
    const cf_row *row = cf_change_row(change);
    const cf_text explanation = cf_change_explanation(change);
    return json_pack("{s:s, s:s, s:s, s:s, s:s?, s:s?, s:b, s:o, s:o*}", "case", row->name, "runner", row->runner,
                     "kind", cf_change_kinds[change->kind].key, "cause", change->cause, "old",
                     change->old ? status_of(change->old) : NULL, "new", change->new ? status_of(change->new) : NULL,
                     "regression", cf_is_regression(diff, change->kind), "detail",
                     cf_json_text(cf_change_detail(change).text), "explanation",
                     explanation.text[0] ? cf_json_text(explanation.text) : NULL);
}

void cf_diff_print_json(const cf_diff *diff, FILE *out) {
    json_t *counts = json_object();
    for (cf_change_kind kind = 0; kind < CF_CHANGE_KINDS; kind++)
        json_object_set_new(counts, cf_change_kinds[kind].key, json_integer((json_int_t)diff->counts[kind]));
    json_t *head = json_pack("{s:i, s:I, s:o, s:O, s:O, s:O}", "version", JSON_VERSION, "regressions",
                             (json_int_t)diff->regressions, "counts", counts, "notes", diff->notes, "old",
                             diff->old->header, "new", diff->new->header);
    fputc('{', out);
    json_dumpf(head, out, JSON_EMBED);
    json_decref(head);
    fputs(", \"changes\": [", out);
    for (size_t i = 0; i < diff->count; i++) {
        json_t *change = cf_change_json(diff, &diff->changes[i]);
        fputs(i ? ",\n" : "\n", out);
        json_dumpf(change, out, 0);
        json_decref(change);
    }
    fputs("\n]}\n", out);
}
