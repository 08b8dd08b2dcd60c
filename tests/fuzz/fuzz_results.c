// A results.json, which then goes through every report, diff and merge; or a baseline.
#include "conformance/report/report.h"
#include "conformance/results/baseline.h"
#include "conformance/results/merge.h"
#include "tests/fuzz/fuzz.h"

static cf_results read_known(const char *path) {
    cf_results results;
    require(cf_results_read(path, &results, &(cf_error){0}));
    return results;
}

static size_t print_diff(const cf_results *old, const cf_results *new) {
    cf_diff diff = {old, new, .strict = true};
    cf_error error = {0};
    if (cf_diff_make(&diff, &error)) {
        cf_diff_print_text(&diff, sink());
        cf_diff_print_markdown(&diff, sink());
        cf_diff_print_json(&diff, sink());
        cf_html_print(new, &diff, sink());
    } else {
        require_cause(&error);
    }
    const size_t regressions = diff.regressions;
    cf_diff_release(&diff);
    return regressions;
}

// Takes both over.
static void merge(cf_results *first, cf_results *second) {
    cf_results whole = {0};
    cf_error error = {0};
    cf_text missing;
    if (cf_merge_add(&whole, first, "first", &error) && cf_merge_add(&whole, second, "second", &error) &&
        cf_merge_finish(&whole, &missing, &error))
        cf_html_print(&whole, NULL, sink());
    else
        require_cause(&error);
    cf_results_release(&whole);
    cf_results_release(second);
}

static void read_as_results(const char *path, cf_results *stored) {
    cf_results results;
    cf_error error = {0};
    if (cf_results_read(path, &results, &error)) {
        cf_junit_print(&results, sink());
        print_diff(stored, &results);
        print_diff(&results, stored);
        require(cf_results_write(&results, scratch_path("copy").text, &error));
        cf_results copy = read_known(scratch_path("copy/results.json").text);
        require(copy.count == results.count && print_diff(&results, &copy) == 0);
        merge(&results, results.count % 2 ? stored : &copy);
        cf_results_release(&copy);
    } else {
        require_cause(&error);
    }
    cf_results_release(&results);
}

// Once rewritten, a baseline must read again and cover every known failure.
static void read_as_baseline(const char *path, cf_results *stored) {
    cf_baseline baseline, rewritten;
    cf_baseline_edits edits;
    cf_error error = {0};
    if (cf_baseline_read(path, &baseline, &error)) {
        cf_row *failure = &stored->rows[stored->count - 1];
        failure->status = CF_XFAIL;
        failure->reason = "known";
        require(cf_baseline_rewrite(&baseline, stored, false, path, &edits, &error));
        require(cf_baseline_read(path, &rewritten, &error));
        require(cf_baseline_reason(&rewritten, failure->name, failure->runner, failure->device));
        cf_arena_release(&rewritten.arena);
    } else {
        require_cause(&error);
    }
    cf_arena_release(&baseline.arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    const cf_text path = input_file("input", bytes, count);
    cf_results stored = read_known(SOURCE_DIR "/tests/stored/results-1.json");
    (memchr(bytes, '{', CF_MIN(count, 4U)) ? read_as_results : read_as_baseline)(path.text, &stored);
    cf_results_release(&stored);
    return 0;
}
