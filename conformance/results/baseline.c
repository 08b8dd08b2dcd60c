#include "conformance/results/baseline.h"

#include "conformance/files/input.h"
#include "conformance/files/output.h"

#include <fnmatch.h>
#include <stdlib.h>

enum { FORMAT_VERSION = 1 };
#define BLANKS " \t"
#define WILDCARDS "*?[\\"

typedef struct cf_baseline_line {
    const char *text;                    // As written.
    const char *cases, *device, *reason; // NULL in a comment.
    bool outdated;
} line;

static bool has_wildcard(const line *rule) { return strpbrk(rule->cases, WILDCARDS); }

static cf_location column_of(cf_location where, const char *text, const char *place) {
    where.column = (uint32_t)(place - text) + 1;
    return where;
}

// Cuts a word or a quoted text off `*rest`; NULL if a quote stays open. Backslashes are left for fnmatch.
static char *take_field(char **rest) {
    const bool quoted = **rest == '"';
    char *start = *rest + quoted, *end = start;
    while (*end && !strchr(quoted ? "\"" : BLANKS, *end)) end += 1 + (*end == '\\' && end[1]);
    if (quoted && !*end) return NULL;
    *rest = end + (*end != '\0');
    *rest += strspn(*rest, BLANKS);
    *end = '\0';
    return start;
}

static bool parse_line(char *text, cf_location where, line *out, cf_error *error) {
    char *rest = text + strspn(text, BLANKS);
    if (!*rest || *rest == '#') return true;
    const char *fields[2];
    for (size_t i = 0; i < CF_COUNT(fields); i++) {
        fields[i] = take_field(&rest);
        if (!fields[i]) return cf_fail(error, column_of(where, text, rest), "this quotation mark is never closed");
    }
    if (!*rest && strcmp(fields[0], "version") == 0 && *fields[1] && !fields[1][strspn(fields[1], "0123456789")])
        return strtoul(fields[1], NULL, 10) <= FORMAT_VERSION ||
               cf_fail(error, column_of(where, text, fields[1]),
                       "this baseline has format version %.20s, but this conform reads up to %d", fields[1],
                       FORMAT_VERSION);
    if (!*rest) {
        cf_error_set(error, column_of(where, text, rest), "this known failure has no %s",
                     *fields[1] ? "reason" : "device and no reason");
        return cf_hint(error, "a line is CASE DEVICE REASON, as in: scatter-* \"NVIDIA H100*\" atomics lose updates");
    }
    *out = (line){out->text, fields[0], fields[1], rest};
    return true;
}

static bool parse(cf_baseline *baseline, const char *text, const char *path, cf_error *error) {
    while (*text) {
        const size_t span = strcspn(text, "\r\n");
        int length = (int)span;
        while (length && strchr(BLANKS, text[length - 1])) length--;
        char *fields = cf_arena_format(&baseline->arena, error, "%.*s", length, text);
        baseline->lines = cf_grow(&baseline->arena, baseline->lines, baseline->line_count, sizeof(line), error);
        if (!fields || !baseline->lines) return false;
        line *added = &baseline->lines[baseline->line_count++];
        added->text = cf_arena_format(&baseline->arena, error, "%s", fields);
        if (!added->text || !parse_line(fields, (cf_location){path, (uint32_t)baseline->line_count}, added, error))
            return false;
        text += span;
        text += *text == '\r';
        text += *text == '\n';
    }
    return true;
}

static int rule_order(const void *a, const void *b) {
    const line *x = *(line *const *)a, *y = *(line *const *)b;
    const int order =
        has_wildcard(x) || has_wildcard(y) ? has_wildcard(x) - has_wildcard(y) : strcmp(x->cases, y->cases);
    return order ? order : (x > y) - (x < y);
}

static bool index_rules(cf_baseline *baseline, cf_error *error) {
    baseline->rules = cf_alloc(&baseline->arena, baseline->line_count, sizeof(line *), error);
    if (!baseline->rules) return false;
    for (size_t i = 0; i < baseline->line_count; i++) {
        line *rule = &baseline->lines[i];
        if (!rule->cases) continue;
        baseline->rules[baseline->rule_count++] = rule;
        baseline->literal_count += !has_wildcard(rule);
    }
    qsort(baseline->rules, baseline->rule_count, sizeof(line *), rule_order);
    return true;
}

bool cf_baseline_read(const char *path, cf_baseline *out, cf_error *error) {
    *out = (cf_baseline){0};
    size_t size;
    char *text = cf_read_text(path, &size, error);
    const bool read = text &&
                      (strlen(text) == size || cf_fail(error, (cf_location){path}, "a baseline must be UTF-8 text")) &&
                      parse(out, text, path, error) && index_rules(out, error);
    free(text);
    return read;
}

// A wildcard stands for devices only: a fault that they all share says nothing about the interpreter.
static bool covers_device(const char *pattern, const char *runner, const char *device) {
    if (strcmp(runner, CF_REFERENCE) == 0) return strcmp(pattern, CF_REFERENCE) == 0;
    if (fnmatch(pattern, runner, 0) == 0 || (*device && fnmatch(pattern, device, 0) == 0)) return true;
    char *both;
    if (!*device || asprintf(&both, "%s@%s", runner, device) < 0) return false;
    const bool covers = fnmatch(pattern, both, 0) == 0;
    free(both);
    return covers;
}

static size_t first_rule_for(const cf_baseline *baseline, const char *name) {
    size_t low = 0;
    for (size_t high = baseline->literal_count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (strcmp(baseline->rules[middle]->cases, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// The next rule from `*place` on that covers the row and is not outdated, or NULL.
static line *next_rule(const cf_baseline *baseline, const cf_row *row, size_t *place) {
    while (*place < baseline->rule_count) {
        line *rule = baseline->rules[(*place)++];
        const bool named = fnmatch(rule->cases, row->name, 0) == 0;
        if (!named) *place = CF_MAX(*place, baseline->literal_count);
        if (named && !rule->outdated && covers_device(rule->device, row->runner, row->device)) return rule;
    }
    return NULL;
}

const char *cf_baseline_reason(const cf_baseline *baseline, const char *name, const char *runner, const char *device) {
    size_t place = first_rule_for(baseline, name);
    const line *rule = next_rule(baseline, &(cf_row){.name = name, .runner = runner, .device = device}, &place);
    return rule ? rule->reason : NULL;
}

static void print_literally(const char *text, FILE *out) {
    for (; *text; text++) {
        if (strchr(WILDCARDS "\"", *text)) fputc('\\', out);
        cf_print_text((const char[]){*text, '\0'}, out); // The '?' for a control character matches it.
    }
}

static bool another_runner_has(const cf_results *results, const cf_row *row) {
    const char *runner;
    json_t *origins;
    json_object_foreach(json_object_get(results->header, "runners"), runner, origins) {
        for (size_t i = 0; strcmp(runner, row->runner) != 0 && i < json_array_size(origins); i++)
            if (strcmp(json_string_value(json_object_get(json_array_get(origins, i), "device")), row->device) == 0)
                return true;
    }
    return false;
}

// It names the device if it can, since `cuda` is another one on each machine.
static void print_rule(const cf_results *results, const cf_row *row, FILE *out) {
    const char *runner = !*row->device || another_runner_has(results, row) ? row->runner : "";
    const char *quote = strpbrk(runner, BLANKS) || strpbrk(row->device, BLANKS) ? "\"" : "";
    fprintf(out, "%s  %s", row->name, quote);
    print_literally(runner, out);
    if (*runner && *row->device) fputc('@', out);
    print_literally(row->device, out);
    fprintf(out, "%s  ", quote);
    cf_print_text(row->reason, out);
    fputc('\n', out);
}

bool cf_baseline_rewrite(cf_baseline *baseline, const cf_results *results, bool partial, const char *path,
                         cf_baseline_edits *out_edits, cf_error *error) {
    *out_edits = (cf_baseline_edits){0};
    for (size_t i = 0; i < results->count; i++) {
        const cf_row *row = &results->rows[i];
        size_t place = first_rule_for(baseline, row->name);
        for (line *rule; row->status == CF_PASS && (rule = next_rule(baseline, row, &place));) {
            rule->outdated = !partial || !has_wildcard(rule);
            out_edits->removed += rule->outdated;
        }
    }
    cf_output file;
    if (!cf_output_open(&file, error, "%s", path)) return false;
    if (!baseline->line_count) fprintf(file.stream, "version %d\n# case  device  reason\n", FORMAT_VERSION);
    for (size_t i = 0; i < baseline->line_count; i++)
        if (!baseline->lines[i].outdated) fprintf(file.stream, "%s\n", baseline->lines[i].text);
    for (size_t i = 0; i < results->count; i++) {
        const cf_row *row = &results->rows[i];
        if (row->status != CF_XFAIL || cf_baseline_reason(baseline, row->name, row->runner, row->device)) continue;
        print_rule(results, row, file.stream);
        out_edits->added++;
    }
    return cf_output_commit(&file, error);
}
