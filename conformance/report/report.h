// Results and diffs for people and for CI systems. Whatever users or runners wrote stays text in each form.
#pragma once

#include "conformance/results/diff.h"

void cf_junit_print(const cf_results *results, FILE *out);
// One page that needs no other file. `diff` is NULL, or has these results as its new run.
void cf_html_print(const cf_results *results, const cf_diff *diff, FILE *out);

void cf_diff_print_text(const cf_diff *diff, FILE *out);
// Short enough for a comment on a pull request.
void cf_diff_print_markdown(const cf_diff *diff, FILE *out);
void cf_diff_print_json(const cf_diff *diff, FILE *out);

json_t *cf_change_json(const cf_diff *diff, const cf_change *change);
