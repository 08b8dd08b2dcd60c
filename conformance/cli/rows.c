#include "conformance/cli/rows.h"

#include "conformance/cli/terminal.h"
#include "conformance/files/json.h"

enum { MOST_COLUMNS = 16, GAP = 2, INDENT = 2, LABEL_WIDTH = 11 };

static cf_text value_text(const json_t *value) {
    if (json_is_integer(value)) return cf_format("%lld", json_integer_value(value));
    if (json_is_boolean(value)) return cf_format("%s", json_is_true(value) ? "yes" : "no");
    if (!json_is_array(value)) return cf_format("%s", json_is_string(value) ? json_string_value(value) : "-");
    cf_text text = {0};
    for (size_t i = 0; i < json_array_size(value); i++)
        cf_append(&text, "%s%s", i ? " " : "", json_string_value(json_array_get(value, i)));
    return text;
}

static cf_text cell_text(const json_t *value) {
    cf_text text = value_text(value);
    cf_make_printable(text.text);
    return text;
}

// Gives the width of the whole table.
static size_t measure_columns(const json_t *rows, int widths[MOST_COLUMNS]) {
    size_t total = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i), *value;
        const char *key;
        int *width = widths;
        total = 0;
        json_object_foreach(row, key, value) {
            *width = CF_MAX(*width, (int)CF_MAX(strlen(key), strlen(cell_text(value).text)));
            total += (size_t)*width++ + (total ? GAP : 0);
        }
    }
    return total;
}

static void print_table_line(json_t *row, bool is_heading, const int *widths) {
    for (void *at = json_object_iter(row); at; widths++) {
        const cf_text cell =
            is_heading ? cf_format("%s", json_object_iter_key(at)) : cell_text(json_object_iter_value(at));
        at = json_object_iter_next(row, at);
        printf("%-*s%s", at ? *widths + GAP : 0, cell.text, at ? "" : "\n");
    }
}

// A word that does not fit begins a new line, under the first word.
static void print_wrapped(const char *label, const char *text) {
    const int margin = *label ? INDENT + LABEL_WIDTH : INDENT - 1;
    size_t column = (size_t)margin;
    json_t *words = cf_json_words(text);
    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        if (i == 0) {
            printf("%-*s", margin, *label ? cf_format("%*s%s", INDENT, "", label).text : "");
        } else if (column + 1 + strlen(word) > cf_terminal_width()) {
            printf("\n%*s", margin, "");
            column = (size_t)margin;
        }
        printf(" %s", word);
        column += 1 + strlen(word);
    }
    if (json_array_size(words)) putchar('\n');
    json_decref(words);
}

static bool is_phrase(const json_t *value) { return json_is_string(value) && strchr(json_string_value(value), ' '); }

// The values of one word share a line. Then come the phrases, and last the lists.
static void print_paragraph(json_t *row) {
    const char *key;
    json_t *value;
    cf_text facts = {0};
    puts(cell_text(json_object_get(row, "name")).text);
    json_object_foreach(row, key, value) {
        if (strcmp(key, "name") == 0 || json_is_null(value) || json_is_array(value) || is_phrase(value)) continue;
        cf_append(&facts, "%s=%s ", key, cell_text(value).text);
    }
    print_wrapped("", facts.text);
    json_object_foreach(row, key, value) if (is_phrase(value)) print_wrapped(key, cell_text(value).text);
    json_object_foreach(row, key, value) if (json_is_array(value)) print_wrapped(key, cell_text(value).text);
}

void cf_print_paragraphs(const json_t *rows) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (i) putchar('\n');
        print_paragraph(json_array_get(rows, i));
    }
}

void cf_print_rows(const json_t *rows) {
    int widths[MOST_COLUMNS] = {0};
    if (measure_columns(rows, widths) > cf_terminal_width() && cf_prints_to_terminal()) {
        cf_print_paragraphs(rows);
        return;
    }
    print_table_line(json_array_get(rows, 0), true, widths);
    for (size_t i = 0; i < json_array_size(rows); i++) print_table_line(json_array_get(rows, i), false, widths);
}
