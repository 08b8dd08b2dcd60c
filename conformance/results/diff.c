#include "conformance/results/diff.h"

const cf_change_kind_info cf_change_kinds[CF_CHANGE_KINDS] = {
    [CF_NEW_FAILURE] = {"new_failure", "New failures", CF_REGRESSION},
    [CF_MISSING] = {"missing", "Missing", CF_REGRESSION},
    [CF_NEW_SKIP] = {"new_skip", "New skips", CF_REGRESSION},
    [CF_NEW_INCONCLUSIVE] = {"new_inconclusive", "Newly inconclusive", CF_REGRESSION},
    [CF_CHANGED_BITS] = {"changed_bits", "Changed bits that still pass", CF_IF_STRICT},
    [CF_CHANGED_FAILURE] = {"changed_failure", "Still failing, but differently", CF_HARMLESS},
    [CF_KNOWN_FAILURE] = {"known_failure", "Newly known failures", CF_HARMLESS},
    [CF_FIXED] = {"fixed", "Fixed", CF_HARMLESS},
    [CF_EDITED] = {"edited", "Edited, with the same outputs", CF_HARMLESS},
    [CF_ADDED] = {"added", "Added", CF_HARMLESS},
};

// Only if both are known.
static bool differ(const char *a, const char *b) { return *a && *b && strcmp(a, b) != 0; }

static bool bits_differ(const cf_row *old, const cf_row *new) {
    return differ(old->reference_digest, new->reference_digest) || differ(old->output_digest, new->output_digest);
}

static bool works(const cf_row *row) { return row->status == CF_PASS || row->status == CF_XPASS; }
static bool broken(const cf_row *row) { return !works(row) && !cf_is_skip(row->status); }

// CF_CHANGE_KINDS if there is nothing to tell.
static cf_change_kind classify(const cf_row *old, const cf_row *new) {
    if (!new) return CF_MISSING;
    if (new->status == CF_XFAIL && (!old || old->status != CF_XFAIL)) return CF_KNOWN_FAILURE;
    if (cf_row_is_inconclusive(new) && !(old && cf_row_is_inconclusive(old))) return CF_NEW_INCONCLUSIVE;
    if (old && cf_row_is_inconclusive(old) && new->status == CF_SKIP) return CF_NEW_SKIP;
    if (!old) return broken(new) ? CF_NEW_FAILURE : CF_ADDED;
    if (cf_is_skip(new->status) && !cf_is_skip(old->status)) return CF_NEW_SKIP;
    if (works(new) && !works(old)) return broken(old) ? CF_FIXED : CF_ADDED;
    if (broken(new)) {
        if (!broken(old) || (old->status == CF_XFAIL && new->status != CF_XFAIL)) return CF_NEW_FAILURE;
        if (old->status != new->status) return CF_CHANGED_FAILURE;
        if (new->status != CF_FLAKY && bits_differ(old, new)) return CF_CHANGED_FAILURE;
    }
    if (works(new) && bits_differ(old, new)) return CF_CHANGED_BITS;
    return !cf_is_skip(new->status) && differ(old->case_digest, new->case_digest) ? CF_EDITED : CF_CHANGE_KINDS;
}

static bool is_bad_case(const cf_row *row) { return row && cf_row_is_reference(row) && row->status == CF_ERROR; }

// A case that cannot run has no digests. Unless conform is another, the case is what changed.
static const char *cause_of_bad_case(const cf_diff *diff) {
    return differ(cf_results_text(diff->old, "conform"), cf_results_text(diff->new, "conform")) ? "reference" : "case";
}

// An edit that leaves the interpreter's bits alone, such as a wider tolerance, does not account for other outputs.
static bool edit_accounts_for(const cf_row *old, const cf_row *new) {
    const bool same_reference = *old->reference_digest && strcmp(old->reference_digest, new->reference_digest) == 0;
    return differ(old->case_digest, new->case_digest) &&
           !(same_reference && differ(old->output_digest, new->output_digest));
}

static const char *cause_in_both(const cf_diff *diff, const cf_row *old, const cf_row *new) {
    if (edit_accounts_for(old, new)) return "case";
    if (is_bad_case(old) || is_bad_case(new)) return cause_of_bad_case(diff);
    // Another device brings its own target, and so other reference bits.
    if (differ(old->target, new->target) && (differ(old->device, new->device) || differ(old->runner, new->runner)))
        return "device";
    if (differ(old->reference_digest, new->reference_digest)) return "reference";
    if (differ(old->output_digest, new->output_digest)) return "device";
    if (broken(old) && broken(new) && (old->status == CF_XFAIL || new->status == CF_XFAIL)) return "baseline";
    // The same bits with another verdict: the judge has changed.
    const bool same_output = *old->output_digest && *new->output_digest && !new->may_vary &&
                             old->status != CF_FLAKY &&new->status != CF_FLAKY;
    return cf_row_is_reference(new) || same_output ? "reference" : "device";
}

// The rows of one case in one run.
typedef struct {
    const cf_row *rows;
    size_t count;
} group;

static const cf_row *row_of(group rows, const char *runner) {
    for (size_t i = 0; i < rows.count; i++)
        if (strcmp(rows.rows[i].runner, runner) == 0) return &rows.rows[i];
    return NULL;
}

static bool case_was_edited(group a, group b) {
    for (size_t i = 0; i < a.count; i++) {
        const cf_row *twin = row_of(b, a.rows[i].runner);
        if (twin && differ(twin->case_digest, a.rows[i].case_digest)) return true;
    }
    return false;
}

static bool hold_other_shards(const cf_diff *diff) {
    const json_t *old = json_object_get(diff->old->header, "shards"),
                 *new = json_object_get(diff->new->header, "shards");
    return (old || new) && !json_equal(old, new);
}

// For a row among `own` that the other run, whose rows for the case are `other`, does not have.
static const char *cause_in_one(const cf_diff *diff, const cf_row *row, group own, group other,
                                const cf_results *other_run) {
    const bool other_ran = json_object_get(json_object_get(other_run->header, "runners"), row->runner);
    if (!cf_results_complete(other_run) && (!other.count || other_ran)) return "run";
    if (!other.count) return hold_other_shards(diff) ? "run" : "case";
    if (is_bad_case(row) || is_bad_case(other.rows)) return cause_of_bad_case(diff);
    return cf_row_is_reference(row) || (other_ran && case_was_edited(own, other)) ? "case" : "device";
}

// What a runner of one run is called in the other.
static const char *counterpart(const char *runner, const char *here, const char *there) {
    return here && strcmp(runner, here) == 0 ? there : runner;
}

typedef struct {
    cf_diff *diff;
    bool chosen; // The user named the runners, so no others count.
    group old, new;
    cf_error *error;
} walk;

static bool compare_rows(const walk *at, const cf_row *old, const cf_row *new) {
    cf_diff *diff = at->diff;
    const cf_row *row = new ? new : old;
    if (at->chosen && strcmp(row->runner, new ? diff->new_runner : diff->old_runner) != 0) return true;
    const bool checked_nothing = cf_is_skip(row->status) && !cf_row_is_inconclusive(row);
    // Such rows come and go with the other runners, and checked nothing.
    if ((!old || !new) && checked_nothing && at->old.count && at->new.count) return true;
    cf_change change = {classify(old, new), old, new};
    if (change.kind == CF_CHANGE_KINDS) return true;
    if (!old && is_bad_case(at->old.count ? at->old.rows : NULL) && works(new)) change.kind = CF_FIXED;
    if (old && new)
        change.cause = cause_in_both(diff, old, new);
    else if (new)
        change.cause = cause_in_one(diff, new, at->new, at->old, diff->old);
    else
        change.cause = cause_in_one(diff, old, at->old, at->new, diff->new);
    diff->changes = cf_grow(&diff->arena, diff->changes, diff->count, sizeof change, at->error);
    if (!diff->changes) return false;
    diff->changes[diff->count++] = change;
    diff->counts[change.kind]++;
    diff->regressions += cf_is_regression(diff, change.kind);
    return true;
}

static bool compare_case(const walk *at) {
    const cf_diff *diff = at->diff;
    for (size_t i = 0; i < at->new.count; i++) {
        const cf_row *new = &at->new.rows[i];
        if (!compare_rows(at, row_of(at->old, counterpart(new->runner, diff->new_runner, diff->old_runner)), new))
            return false;
    }
    for (size_t i = 0; i < at->old.count; i++) {
        const cf_row *old = &at->old.rows[i];
        if (row_of(at->new, counterpart(old->runner, diff->old_runner, diff->new_runner))) continue;
        // A case with no expectation has a reference row only for as long as it cannot run.
        if (is_bad_case(old) && at->new.count) continue;
        if (!compare_rows(at, old, NULL)) return false;
    }
    return true;
}

static group take_case(const cf_results *results, size_t *place, const char *name) {
    const size_t first = *place;
    while (*place < results->count && strcmp(results->rows[*place].name, name) == 0) ++*place;
    return (group){*place > first ? &results->rows[first] : NULL, *place - first};
}

static json_t *runners_of(const cf_results *results) { return json_object_get(results->header, "runners"); }

// The run's runner, if it has just one besides the reference.
static const char *only_runner(const cf_results *results) {
    const char *runner, *only = NULL;
    json_t *origins;
    json_object_foreach(runners_of(results), runner, origins) {
        if (strcmp(runner, CF_REFERENCE) == 0) continue;
        if (only) return NULL;
        only = runner;
    }
    return only;
}

static bool check_runner(const cf_results *results, const char *which, const char *wanted, cf_error *error) {
    if (json_object_get(runners_of(results), wanted)) return true;
    cf_suggestion suggestion = {.typed = wanted};
    const char *runner;
    json_t *origins;
    json_object_foreach(runners_of(results), runner, origins) cf_suggestion_offer(&suggestion, runner);
    cf_error_set(error, CF_NOWHERE, "the %s results have no runner '%.200s'", which, wanted);
    cf_suggestion_hint(&suggestion, error);
    return false;
}

static json_t *describe_origins(const json_t *origins) {
    json_t *text = json_string("");
    for (size_t i = 0; text && i < json_array_size(origins); i++) {
        const char *device = "", *driver = "", *basis = "";
        json_unpack(json_array_get(origins, i), "{s:s, s:s, s:s}", "device", &device, "driver", &driver, "basis",
                    &basis);
        json_t *longer = json_sprintf("%s%s%s%s%s%s%s%s", json_string_value(text), i ? " and " : "", device,
                                      *device && *driver ? ", " : "", driver, *device || *driver ? " (" : "", basis,
                                      *device || *driver ? ")" : "");
        json_decref(text);
        text = longer;
    }
    return text;
}

static void note_runner(cf_diff *diff, const char *old_runner, const char *new_runner) {
    const json_t *old = json_object_get(runners_of(diff->old), old_runner);
    const json_t *new = json_object_get(runners_of(diff->new), new_runner);
    json_t *before = describe_origins(old), *after = describe_origins(new);
    const char *was = json_string_value(before), *is = json_string_value(after);
    if (was && is && differ(old_runner, new_runner))
        json_array_append_new(diff->notes,
                              json_sprintf("comparing %s: %s with %s: %s", old_runner, was, new_runner, is));
    else if (was && is && differ(was, is))
        json_array_append_new(diff->notes, json_sprintf("%s was %s, and is now %s", new_runner, was, is));
    json_decref(before);
    json_decref(after);
}

static void take_notes(cf_diff *diff, bool chosen) {
    const char *old = cf_results_text(diff->old, "conform"), *new = cf_results_text(diff->new, "conform"), *runner;
    json_t *value;
    diff->notes = json_array();
    if (!cf_results_complete(diff->old)) json_array_append_new(diff->notes, json_string("the old run is incomplete"));
    if (!cf_results_complete(diff->new)) json_array_append_new(diff->notes, json_string("the new run is incomplete"));
    if (hold_other_shards(diff))
        json_array_append_new(diff->notes, json_string("the runs do not hold the same shards"));
    if (differ(old, new)) json_array_append_new(diff->notes, json_sprintf("conform was %s, and is now %s", old, new));
    json_object_foreach(json_object_get(diff->new->header, "unavailable"), runner, value) {
        json_array_append_new(diff->notes, json_sprintf("%s was unavailable to the new run: %s", runner,
                                                        json_is_string(value) ? json_string_value(value) : ""));
    }
    json_object_foreach(runners_of(diff->new), runner, value) {
        if (!chosen || strcmp(runner, diff->new_runner) == 0)
            note_runner(diff, counterpart(runner, diff->new_runner, diff->old_runner), runner);
    }
}

bool cf_diff_make(cf_diff *diff, cf_error *error) {
    walk at = {diff, diff->old_runner, .error = error};
    const cf_results *old = diff->old, *new = diff->new;
    if (at.chosen &&
        (!check_runner(old, "old", diff->old_runner, error) || !check_runner(new, "new", diff->new_runner, error)))
        return false;
    if (!at.chosen && only_runner(old) && only_runner(new)) {
        diff->old_runner = only_runner(old);
        diff->new_runner = only_runner(new);
    }
    take_notes(diff, at.chosen);
    for (size_t i = 0, j = 0; i < old->count || j < new->count;) {
        const bool old_first = j == new->count || (i < old->count && strcmp(old->rows[i].name, new->rows[j].name) < 0);
        const char *name = old_first ? old->rows[i].name : new->rows[j].name;
        at.old = take_case(old, &i, name);
        at.new = take_case(new, &j, name);
        if (!compare_case(&at)) return false;
    }
    return true;
}

void cf_diff_release(cf_diff *diff) {
    cf_arena_release(&diff->arena);
    json_decref(diff->notes);
}

bool cf_is_regression(const cf_diff *diff, cf_change_kind kind) {
    return cf_change_kinds[kind].weight >= (diff->strict ? CF_IF_STRICT : CF_REGRESSION);
}

cf_text cf_change_detail(const cf_change *change) {
    const cf_row *old = change->old, *new = change->new;
    if (!new) return (cf_text){0};
    cf_text detail = cf_row_problem(new);
    if (!old || *new->message || *new->doubt) return detail;
    const char *comma = detail.text[0] ? "; " : "";
    const bool reference = differ(old->reference_digest, new->reference_digest);
    const bool output = differ(old->output_digest, new->output_digest);
    if (differ(old->case_digest, new->case_digest))
        cf_append(&detail, "%s%sthe case was edited", comma,
                  edit_accounts_for(old, new) ? "" : "other bits from the device, and ");
    else if (reference || output)
        cf_append(&detail, "%sother bits from %s%s%s", comma, reference ? "the reference" : "",
                  reference && output ? " and " : "", output ? "the device" : "");
    return detail;
}

cf_text cf_diff_summary(const cf_diff *diff) {
    const size_t others = diff->count - diff->regressions;
    const char *caveat = cf_results_complete(diff->new) ? "" : ", in an incomplete run";
    if (!diff->count) return cf_format("no changes%s", caveat);
    return cf_format("%zu regression%s, %zu other change%s%s", diff->regressions, diff->regressions == 1 ? "" : "s",
                     others, others == 1 ? "" : "s", caveat);
}
