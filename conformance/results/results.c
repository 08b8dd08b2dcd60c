#include "conformance/results/results.h"

#include "conformance/files/output.h"
#include "conformance/results/kept.h"

#include <stdlib.h>

static const struct {
    const char *key;
    size_t offset;
} strings[] = {
    {"case", offsetof(cf_row, name)},
    {"runner", offsetof(cf_row, runner)},
    {"device", offsetof(cf_row, device)},
    {"driver", offsetof(cf_row, driver)},
    {"basis", offsetof(cf_row, basis)},
    {"target", offsetof(cf_row, target)},
    {"message", offsetof(cf_row, message)},
    {"reason", offsetof(cf_row, reason)},
    {"inconclusive", offsetof(cf_row, doubt)},
    {"caveat", offsetof(cf_row, caveat)},
    {"kept", offsetof(cf_row, kept)},
    {"case_digest", offsetof(cf_row, case_digest)},
    {"reference_digest", offsetof(cf_row, reference_digest)},
    {"output_digest", offsetof(cf_row, output_digest)},
};

static const char **string_in(cf_row *row, size_t index) {
    return (const char **)((char *)row + strings[index].offset);
}

// The row's strings still belong to `value`.
static bool read_fields(const json_t *value, cf_row *row, cf_error *error) {
    for (size_t i = 0; i < CF_COUNT(strings); i++) {
        const json_t *field = json_object_get(value, strings[i].key);
        if (field && !json_is_string(field)) return cf_fail(error, CF_NOWHERE, "'%s' is no string", strings[i].key);
        *string_in(row, i) = field ? json_string_value(field) : "";
    }
    const char *status = json_string_value(json_object_get(value, "status"));
    if (!*row->name || !*row->runner || !status)
        return cf_fail(error, CF_NOWHERE, "it needs a 'case', a 'runner' and a 'status'");
    if (!cf_status_find(status, &row->status)) return cf_fail(error, CF_NOWHERE, "unknown status '%.80s'", status);
    if (*row->kept && !cf_is_kept_path(row->kept))
        return cf_fail(error, CF_NOWHERE, "'kept' is not of the form failures/RUNNER/CASE");
    row->may_vary = json_is_true(json_object_get(value, "may_vary"));
    row->by_allowance = json_is_true(json_object_get(value, "by_allowance"));
    row->compared = (size_t)json_integer_value(json_object_get(value, "compared"));
    row->mismatches = (size_t)json_integer_value(json_object_get(value, "mismatches"));
    row->seconds = json_number_value(json_object_get(value, "seconds"));
    return true;
}

bool cf_row_make(json_t *value, const char *text, size_t length, cf_row *out, cf_error *error) {
    *out = (cf_row){0};
    if (!read_fields(value, out, error)) return false;
    char *dumped = text ? NULL : json_dumps(value, JSON_REAL_PRECISION(3));
    if (dumped) {
        text = dumped;
        length = strlen(dumped);
    }
    size_t size = length + 1;
    for (size_t i = 0; i < CF_COUNT(strings); i++) size += strlen(*string_in(out, i)) + 1;
    out->text = text ? malloc(size) : NULL;
    if (out->text) {
        char *end = mempcpy(out->text, text, length);
        *end = '\0';
        for (size_t i = 0; i < CF_COUNT(strings); i++) {
            char *copy = end + 1;
            end = stpcpy(copy, *string_in(out, i));
            *string_in(out, i) = copy;
        }
    }
    free(dumped);
    return out->text || cf_fail(error, CF_NOWHERE, "out of memory");
}

int cf_row_order(const void *a, const void *b) {
    const cf_row *x = a, *y = b;
    const int by_case = strcmp(x->name, y->name);
    if (by_case) return by_case;
    const int by_role = cf_row_is_reference(y) - cf_row_is_reference(x);
    return by_role ? by_role : strcmp(x->runner, y->runner);
}

// As much as fits, without half a UTF-8 character at the end.
static cf_text shorten(const char *whole) {
    cf_text text = cf_format("%s", whole);
    for (size_t end = strlen(text.text); ((unsigned char)whole[end] & 0xc0) == 0x80;) text.text[--end] = '\0';
    return text;
}

cf_text cf_row_problem(const cf_row *row) {
    if (*row->message || !row->mismatches) return shorten(*row->message ? row->message : row->doubt);
    return cf_format("%zu of %zu elements %s", row->mismatches, row->compared, cf_mismatch_words(row->by_allowance));
}

cf_text cf_row_explanation(const cf_row *row) {
    json_t *all = row->status == CF_PASS ? NULL : json_loads(row->text, 0, NULL);
    const char *finding = "unknown", *summary = "";
    json_unpack(all, "{s:{s:s, s:s}}", "explanation", "finding", &finding, "summary", &summary);
    const cf_text text = shorten(strcmp(finding, "unknown") == 0 ? "" : summary);
    json_decref(all);
    return text;
}

static size_t capacity_for(size_t count) {
    size_t capacity = 64;
    while (capacity < count) capacity *= 2;
    return capacity;
}

bool cf_results_append(cf_results *results, const cf_row *rows, size_t count, cf_error *error) {
    const size_t needed = capacity_for(results->count + count);
    if (!results->rows || needed > capacity_for(results->count)) {
        cf_row *larger = reallocarray(results->rows, needed, sizeof *larger);
        if (!larger) return cf_fail(error, CF_NOWHERE, "out of memory");
        results->rows = larger;
    }
    for (size_t i = 0; i < count; i++) results->rows[results->count++] = rows[i];
    return true;
}

static bool states(const json_t *origin, const char *key, const char *text) {
    const char *stated = json_string_value(json_object_get(origin, key));
    return strcmp(stated ? stated : "", text) == 0;
}

// A runner has several origins if its folders or shards came from several machines.
static void note_origin(json_t *origins, const cf_row *row) {
    enum { MOST_ORIGINS = 64 };
    const bool named = *row->device || *row->driver;
    const size_t count = json_array_size(origins);
    if (!*row->basis || cf_row_is_reference(row) || (count && !named) || count == MOST_ORIGINS) return;
    for (size_t i = 0; i < count; i++) {
        const json_t *origin = json_array_get(origins, i);
        if (states(origin, "device", row->device) && states(origin, "driver", row->driver)) return;
        if (states(origin, "device", "") && states(origin, "driver", "")) json_array_clear(origins);
    }
    json_array_append_new(
        origins, json_pack("{s:s, s:s, s:s}", "device", row->device, "driver", row->driver, "basis", row->basis));
}

static bool strictly_sorted(const cf_results *results, const cf_row **out_culprit) {
    for (size_t i = 1; i < results->count; i++) {
        *out_culprit = &results->rows[i];
        if (cf_row_order(&results->rows[i - 1], &results->rows[i]) >= 0) return false;
    }
    return true;
}

const cf_row *cf_results_arrange(cf_results *results) {
    const cf_row *twice = NULL;
    if (!strictly_sorted(results, &twice)) {
        qsort(results->rows, results->count, sizeof(cf_row), cf_row_order);
        if (!strictly_sorted(results, &twice)) return twice;
    }
    json_t *runners = json_object();
    for (size_t i = 0; i < results->count; i++) {
        const cf_row *row = &results->rows[i];
        if (!json_object_get(runners, row->runner)) json_object_set_new(runners, row->runner, json_array());
        note_origin(json_object_get(runners, row->runner), row);
    }
    json_object_set_new(results->header, "runners", runners);
    return NULL;
}

void cf_results_release(cf_results *results) {
    for (size_t i = 0; i < results->count; i++) free(results->rows[i].text);
    free(results->rows);
    json_decref(results->header);
    *results = (cf_results){0};
}

bool cf_results_complete(const cf_results *results) {
    return !json_is_false(json_object_get(results->header, "complete"));
}

const char *cf_results_text(const cf_results *results, const char *key) {
    const char *text = json_string_value(json_object_get(results->header, key));
    return text ? text : "";
}

void cf_results_print_header(const json_t *header, FILE *out) {
    fputc('{', out);
    json_dumpf(header, out, JSON_EMBED);
    fputs(", " CF_RESULTS_OPENING, out);
}

bool cf_results_write(const cf_results *results, const char *folder, cf_error *error) {
    cf_output file;
    if (!cf_output_open(&file, error, "%s/results.json", folder)) return false;
    cf_results_print_header(results->header, file.stream);
    for (size_t i = 0; i < results->count; i++) {
        fputs(i ? ",\n" : "\n", file.stream);
        fputs(results->rows[i].text, file.stream);
    }
    fputs(CF_RESULTS_ENDING, file.stream);
    return cf_output_commit(&file, error);
}

json_t *cf_results_idle_runners(const cf_results *results) {
    json_t *idle = json_array();
    const json_t *asked = json_object_get(results->header, "asked");
    for (size_t n = 0; n < json_array_size(asked); n++) {
        json_t *runner = json_array_get(asked, n);
        cf_totals totals = {0};
        for (const cf_row *row = results->rows; json_is_string(runner) && row < results->rows + results->count; row++)
            if (strcmp(row->runner, json_string_value(runner)) == 0)
                cf_totals_count(&totals, row->status, cf_row_is_inconclusive(row));
        if (cf_all_skipped(totals)) json_array_append(idle, runner);
    }
    return idle;
}

void cf_totals_count(cf_totals *totals, cf_status status, bool inconclusive) {
    if (cf_is_failure(status))
        totals->failed++;
    else if (!cf_is_skip(status))
        totals->passed++;
    else if (inconclusive)
        totals->inconclusive++;
    else
        totals->skipped++;
}

cf_totals cf_results_totals(const cf_results *results) {
    cf_totals totals = {0};
    for (size_t i = 0; i < results->count; i++)
        cf_totals_count(&totals, results->rows[i].status, cf_row_is_inconclusive(&results->rows[i]));
    return totals;
}

cf_text cf_totals_text(cf_totals totals) {
    cf_text text = cf_format("%zu passed, %zu failed, %zu skipped", totals.passed, totals.failed, totals.skipped);
    if (totals.inconclusive) cf_append(&text, ", %zu inconclusive", totals.inconclusive);
    return text;
}
