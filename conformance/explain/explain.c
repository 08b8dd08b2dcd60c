#include "conformance/explain/explain.h"

#include "conformance/explain/diagnosis.h"
#include "conformance/explain/dimensions.h"
#include "conformance/explain/faults/fault.h"
#include "conformance/explain/inference/infer.h"
#include "conformance/explain/settings.h"
#include "conformance/explain/terms.h"
#include "conformance/verdict/verdict.h"
#include "interp/units/matrix/unit.h"
#include "ops/judging/tally.h"

// Every attempt runs every step, and a fault is tried in each.
enum { MAX_SEARCHED_STEPS = 32 };

static json_t *explanation(const char *finding, const char *summary) {
    return json_pack("{s:s, s:s, s:[]}", "finding", finding, "summary", summary, "details");
}

static cf_comparison compare_by(const cf_inquiry *inquiry, size_t output, cf_compare_rule rule) {
    cf_expectation expectation = inquiry->outputs[output];
    cf_comparison comparison;
    expectation.rule = rule;
    expectation.rule.detail = CF_TERSE;
    if (!cf_compare_among(inquiry->outputs, inquiry->count, &expectation, &comparison)) comparison.mismatches = 1;
    return comparison;
}

static void blame(cf_inquiry *inquiry, cf_symptoms *symptoms, size_t output, const cf_comparison *comparison) {
    const cf_value *value = inquiry->outputs[output].value;
    symptoms->wrong = &inquiry->outputs[output];
    symptoms->worst = comparison->worst;
    symptoms->hint = comparison->allowance.hint;
    symptoms->was_hint_sought = comparison->allowance.detail != CF_TERSE;
    if (!cf_region_find(&symptoms->region, symptoms->wrong, comparison->rejected, &inquiry->arena, &inquiry->error) ||
        !cf_region_drop_strays(&symptoms->region, &inquiry->arena, &inquiry->error))
        symptoms->region = (cf_region){0};
    if (inquiry->rows && !value->result)
        inquiry->focus = value->producer->op->row_of(value->producer, comparison->worst);
}

// Equal terms round alike, so the same pair of values is one piece of evidence however often it comes.
static size_t count_distinct_differences(const cf_expectation *output) {
    const cf_tensor *own = &output->value->tensor;
    uint64_t pairs[CF_CONVINCING_ELEMENTS][2];
    size_t count = 0;
    for (size_t i = 0; i < own->count && count < CF_COUNT(pairs); i++) {
        pairs[count][0] = cf_get(own, i);
        pairs[count][1] = cf_get(&output->tensor, i);
        if (!cf_ulp_distance(own->dtype, pairs[count][0], pairs[count][1])) continue;
        size_t first = 0;
        while (memcmp(pairs[first], pairs[count], sizeof *pairs) != 0) first++;
        count += first == count;
    }
    return count;
}

static cf_symptoms examine(cf_inquiry *inquiry, const cf_comparison *judged) {
    cf_symptoms symptoms = {.allowed = true};
    for (size_t i = 0; i < inquiry->count; i++) {
        const cf_compare_rule own_rule = inquiry->outputs[i].rule;
        const cf_comparison by_rule = judged ? judged[i] : compare_by(inquiry, i, own_rule);
        const cf_comparison by_allowed =
            own_rule.kind == CF_BY_ALLOWED ? by_rule : compare_by(inquiry, i, (cf_compare_rule){CF_BY_ALLOWED});
        if (by_allowed.mismatches ? symptoms.allowed : by_rule.mismatches && !symptoms.wrong)
            blame(inquiry, &symptoms, i, by_allowed.mismatches ? &by_allowed : &by_rule);
        if (cf_is_inconclusive(&by_allowed) && !symptoms.doubted) symptoms.doubted = &inquiry->outputs[i];
        symptoms.allowed &= !by_allowed.mismatches;
        symptoms.violates_rule |= by_rule.mismatches != 0;
        if (!inquiry->outputs[i].value->result) symptoms.differing += count_distinct_differences(&inquiry->outputs[i]);
    }
    return symptoms;
}

static const char *text_in(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static const char *describe_fit(const char *fit) {
    if (cf_spelled("bits", fit)) return "this reproduces every bit";
    if (cf_spelled("allowed", fit)) return "with this, the output is within 'allowed'";
    return "this reproduces the output but for rounding";
}

// Takes the array, which is not empty.
static json_t *explanation_by_faults(json_t *faults, const cf_symptoms *symptoms) {
    const json_t *first = json_array_get(faults, 0);
    for (size_t i = json_array_size(faults); symptoms->allowed && i-- > 0;)
        if (json_is_true(json_object_get(json_array_get(faults, i), "legal"))) first = json_array_get(faults, i);
    const bool legal = symptoms->allowed && json_is_true(json_object_get(first, "legal"));
    const char *fit = text_in(first, "fit");
    json_t *all = explanation(legal ? "allowed" : "fault", text_in(first, "text")),
           *details = json_object_get(all, "details");
    json_array_append_new(details, json_string(describe_fit(fit)));
    if (symptoms->differing && symptoms->differing < CF_CONVINCING_ELEMENTS / 2 &&
        symptoms->region.wrong_count < CF_CONVINCING_ELEMENTS)
        json_array_append_new(details, json_string("so few elements differ that this may be chance"));
    if (legal) json_array_append_new(details, json_string("it is a legal choice, not a fault"));
    for (size_t i = 0; i < json_array_size(faults); i++)
        if (json_array_get(faults, i) != first)
            json_array_append_new(details,
                                  json_sprintf("this fits as well: %s", text_in(json_array_get(faults, i), "text")));
    json_object_set_new(all, "faults", faults);
    return all;
}

static void add_line(json_t *all, json_t *line) { json_array_append_new(json_object_get(all, "details"), line); }

static bool is_confirmed(const json_t *faults) {
    return json_array_size(faults) && !cf_spelled("nans", text_in(json_array_get(faults, 0), "fit"));
}

// NULL if none is confirmed. Those that would only give the same NaNs become clues.
static json_t *by_known_faults(cf_inquiry *inquiry, const cf_symptoms *symptoms, cf_selection selection,
                               json_t *clues) {
    json_t *faults = cf_fitting_faults(inquiry, symptoms, selection);
    if (is_confirmed(faults)) return explanation_by_faults(faults, symptoms);
    for (size_t i = 0; clues && i < json_array_size(faults); i++)
        json_array_append_new(clues, json_sprintf("this would give the NaNs, which alone confirm nothing: %s",
                                                  text_in(json_array_get(faults, i), "text")));
    json_decref(faults);
    return NULL;
}

static json_t *fault_json(const char *id, const char *text, const char *fit) {
    return json_pack("{s:s, s:s, s:s, s:b}", "id", id, "text", text, "fit", fit, "legal", false);
}

static json_t *one_fault(const char *id, const char *text, const char *fit) {
    json_t *all = explanation("fault", text);
    json_object_set_new(all, "faults", json_pack("[o]", fault_json(id, text, fit)));
    return all;
}

static void add_place(json_t *all, const cf_text *place) {
    if (!all || !place->text[0]) return;
    json_object_set_new(all, "summary", json_sprintf("%s; only in %s", text_in(all, "summary"), place->text));
    json_object_set_new(all, "place", json_string(place->text));
}

// The first rows are printed, and all go into the JSON.
static void add_rows(json_t *all, json_t *evidence) {
    enum { PRINTED_ROWS = 3 };
    json_t *rows = json_object_get(evidence, "rows");
    for (size_t i = 0; i < CF_MIN(json_array_size(rows), (size_t)PRINTED_ROWS); i++)
        if (*text_in(json_array_get(rows, i), "text"))
            add_line(all, json_string(text_in(json_array_get(rows, i), "text")));
    if (rows) json_object_set(all, "rows", rows);
}

static void add_grounds(json_t *all, const cf_cause *cause) {
    add_place(all, &cause->place);
    add_rows(all, cause->evidence);
    add_line(all, cause->basis
                      ? json_string(cause->basis)
                      : json_sprintf("inferred from some of the elements; it brings %zu other%s within 'allowed'",
                                     cause->witnesses, cause->witnesses == 1 ? "" : "s"));
    if (cause->rival.text[0]) add_line(all, json_sprintf("this fits as well: %s", cause->rival.text));
}

static json_t *by_inference(const cf_cause *cause) {
    if (!cause->id) return NULL;
    json_t *all = one_fault(cause->id, cause->text.text, "inferred");
    if (cause->rival_id)
        json_array_append_new(json_object_get(all, "faults"),
                              fault_json(cause->rival_id, cause->rival.text, "inferred"));
    add_grounds(all, cause);
    return all;
}

static json_t *by_rows(const cf_symptoms *symptoms, json_t *evidence) {
    json_t *all = explanation(
        "unknown", cf_format("no rule found, but some rows can be read: %s", text_in(evidence, "summary")).text);
    add_rows(all, evidence);
    cf_describe_errors(&symptoms->region, json_object_get(all, "details"));
    return all;
}

// `check` has found a declaration under which the output passes.
static json_t *by_hint(cf_inquiry *inquiry, const cf_symptoms *symptoms) {
    cf_comparison sought = {.allowance.hint = symptoms->hint};
    cf_expectation wrong = *symptoms->wrong;
    wrong.rule = (cf_compare_rule){CF_BY_ALLOWED};
    if (!symptoms->was_hint_sought) cf_compare_among(inquiry->outputs, inquiry->count, &wrong, &sought);
    if (!sought.allowance.hint.text[0]) return NULL;
    const cf_selection vague = {CF_DIFFUSE, CF_MOST_VAGUE, CF_MOST_VAGUE, .admits_uneven_errors = true};
    json_t *all = by_known_faults(inquiry, symptoms, vague, NULL);
    return all ? all
               : one_fault("precision", cf_format("less precision than is due: %s", sought.allowance.hint.text).text,
                           "allowed");
}

// The sharper a kind of cause is, the sooner it is tried.
static json_t *seek_cause(cf_inquiry *inquiry, const cf_symptoms *symptoms, json_t *clues) {
    const bool infers = !symptoms->allowed && symptoms->region.wrong_count;
    json_t *all = by_known_faults(inquiry, symptoms, (cf_selection){.vaguest = CF_MOST_VAGUE - 1}, clues);

    const cf_cause cause = infers ? cf_infer(&symptoms->region, !all, clues) : (cf_cause){0};
    if (!all) all = by_inference(&cause);
    // Very few elements are too few for the inference, however large their errors.
    if (!all && infers && symptoms->region.wrong_count < CF_CONVINCING_ELEMENTS && !inquiry->is_large)
        all = by_known_faults(inquiry, symptoms, (cf_selection){CF_INFERRED}, NULL);
    // Rows that can be read say more than a vague fault.
    if (!all && cause.evidence) all = by_rows(symptoms, cause.evidence);
    json_decref(cause.evidence);
    // Less precision would show in more than an element or two.
    const bool is_stray = infers && cf_call_unit(symptoms->wrong->value->producer) &&
                          symptoms->region.wrong_count <= 2 && symptoms->region.defined_count >= CF_CONVINCING_ELEMENTS;
    if (all || is_stray) return all;
    all = by_known_faults(inquiry, symptoms, (cf_selection){0, CF_MOST_VAGUE, CF_MOST_VAGUE}, NULL);
    return !all && infers ? by_hint(inquiry, symptoms) : all;
}

static json_t *without_cause(const cf_symptoms *symptoms, bool searches) {
    const char *nothing = searches ? "no cause found" : "no cause sought: the case has too many steps";
    json_t *all = symptoms->allowed
                      ? explanation("allowed", "no known settings give these bits, but a correct kernel can")
                      : explanation("unknown", nothing);
    if (!symptoms->allowed && !symptoms->violates_rule)
        add_line(all, json_string("it passes its own rule, but not 'allowed'"));
    if (symptoms->region.output) cf_describe_errors(&symptoms->region, json_object_get(all, "details"));
    return all;
}

// A correct kernel can give such errors, so what accounts for them is no fault; but it may be what the user looks for.
static void account_for_doubt(cf_inquiry *inquiry, const cf_expectation *doubted, json_t *all) {
    cf_region region;
    json_t *clues = json_array();
    const cf_cause cause = cf_region_of_large_errors(&region, doubted, &inquiry->arena, &inquiry->error)
                               ? cf_infer(&region, true, clues)
                               : (cf_cause){0};
    json_decref(clues);
    if (cause.id) {
        json_object_set_new(
            all, "summary",
            json_sprintf("a correct kernel can give these errors, and this accounts for them: %s", cause.text.text));
        add_grounds(all, &cause);
    }
    json_decref(cause.evidence);
}

static bool has_non_finite(const cf_region *region) {
    const cf_tensor *theirs = &region->output->tensor;
    for (size_t i = 0; i < theirs->count; i++)
        if (region->wrong[i] && !isfinite(cf_number_at(theirs, i))) return true;
    return false;
}

static json_t *diagnose(cf_inquiry *inquiry, const cf_symptoms *symptoms, bool searches) {
    json_t *clues = json_array(), *all = searches ? seek_cause(inquiry, symptoms, clues) : NULL;
    const bool is_open = !all && searches && symptoms->allowed && symptoms->doubted;
    if (!all) all = without_cause(symptoms, searches);
    if (is_open) account_for_doubt(inquiry, symptoms->doubted, all);
    if (symptoms->region.output && has_non_finite(&symptoms->region))
        json_object_set_new(all, "non_finite", json_true());
    json_array_extend(json_object_get(all, "details"), clues);
    json_decref(clues);
    return all;
}

// Settings mostly move a result by roundings, unless it is a sum of fp8 products. So large errors are examined first,
// and so is a large output that `allowed` has refused.
static bool is_beyond_settings(const cf_inquiry *inquiry, const cf_comparison *judged) {
    enum { ROUNDINGS_OF_SETTINGS = 16 };
    const cf_expectation *output = inquiry->outputs;
    const cf_mma_unit *unit = cf_call_unit(output->value->producer);
    if (!unit || cf_is_fp8(unit->a)) return false;
    if (inquiry->is_large && judged && judged->rejected && judged->mismatches) return true;
    const cf_residual residual = cf_residual_of(&output->value->tensor, &output->tensor);
    return residual.largest > ROUNDINGS_OF_SETTINGS * cf_roundoff(CF_BF16) * residual.largest_size;
}

// Splits with narrow partial sums leave the errors of a narrow accumulator, and are a setting.
static bool may_be_splits(const cf_inquiry *inquiry, const json_t *diagnosis) {
    const char *id = json_string_value(json_object_get(json_array_get(json_object_get(diagnosis, "faults"), 0), "id"));
    const cf_dimensions all = cf_dimensions_of(&inquiry->test->program);
    bool has_last_resort = false;
    for (size_t i = 0; i < all.count; i++) has_last_resort |= all.rows[i]->last_resort;
    return has_last_resort && id && strcmp(id, "16_bit_accumulator") == 0;
}

static json_t *investigate(cf_inquiry *inquiry, const cf_comparison *judged) {
    const bool searches = inquiry->test->program.step_count <= MAX_SEARCHED_STEPS;
    const bool looks_faulty = is_beyond_settings(inquiry, judged);
    json_t *found = searches && !looks_faulty ? cf_explain_by_settings(inquiry) : NULL;
    if (found) return found;
    const cf_symptoms symptoms = examine(inquiry, judged);
    if (searches && looks_faulty && symptoms.allowed) found = cf_explain_by_settings(inquiry);
    if (found) return found;
    json_t *diagnosis = diagnose(inquiry, &symptoms, searches);
    if (searches && looks_faulty && may_be_splits(inquiry, diagnosis)) found = cf_explain_by_settings(inquiry);
    if (found) json_decref(diagnosis);
    return found ? found : diagnosis;
}

json_t *cf_explain(cf_case *test, const cf_expectation *outputs, const cf_comparison *judged, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!outputs[i].tensor.data)
            return explanation("unknown", "no cause sought: only a digest of the output was kept");
    cf_inquiry inquiry;
    const fenv_t callers = cf_enter_default_mode();
    json_t *found = cf_inquiry_open(&inquiry, test, outputs, count)
                        ? investigate(&inquiry, judged)
                        : explanation("unknown", "no cause sought: out of memory");
    fesetenv(&callers);
    cf_arena_release(&inquiry.arena);
    return found;
}

// Tries only the faults with one of the flags.
static json_t *try_faults(cf_case *test, const cf_expectation *outputs, size_t count, const cf_symptoms *symptoms,
                          unsigned flags) {
    cf_inquiry inquiry;
    const fenv_t callers = cf_enter_default_mode();
    json_t *all = cf_inquiry_open(&inquiry, test, outputs, count)
                      ? by_known_faults(&inquiry, symptoms, (cf_selection){flags, 0, CF_MOST_VAGUE - 1}, NULL)
                      : NULL;
    fesetenv(&callers);
    cf_arena_release(&inquiry.arena);
    return all;
}

json_t *cf_explain_saving(cf_case *test, const cf_expectation *outputs, size_t count) {
    // Under a stricter rule, a correct kernel fails too, and nearly any reading of its dump would seem to mend that.
    if (outputs->rule.kind != CF_BY_ALLOWED) return NULL;
    return try_faults(test, outputs, count, &(cf_symptoms){.violates_rule = true, .wrong = outputs},
                      CF_OF_SAVING | CF_BY_CHECK);
}

json_t *cf_explain_hidden_fault(cf_case *test, const cf_expectation *outputs, size_t count) {
    if (outputs->rule.kind != CF_BY_ALLOWED) return NULL;
    const cf_symptoms symptoms = {.allowed = true, .differing = count_distinct_differences(outputs)};
    return symptoms.differing ? try_faults(test, outputs, count, &symptoms, CF_SUBTLE) : NULL;
}

json_t *cf_explain_overrun(void) {
    return one_fault("out_of_bounds",
                     "the fault that the runner names; if that is a write out of bounds, look for an unmasked tail or "
                     "a store that is wider than its element",
                     "guard");
}

bool cf_explanation_is(const json_t *explanation, const char *finding) {
    return strcmp(text_in(explanation, "finding"), finding) == 0;
}

void cf_explanation_print(const json_t *explanation, FILE *out) {
    const json_t *details = json_object_get(explanation, "details");
    fputs(cf_explanation_is(explanation, "fault") ? "  cause: " : "  ", out);
    cf_print_text(text_in(explanation, "summary"), out);
    for (size_t i = 0; i < json_array_size(details); i++) {
        fputs("\n    ", out);
        cf_print_text(json_string_value(json_array_get(details, i)), out);
    }
    fputc('\n', out);
}
