// The verdict on a dump, as text and as JSON.
#include "conformance/check/dump.h"
#include "conformance/explain/diagnosis.h"
#include "conformance/explain/explain.h"
#include "conformance/families/family.h"
#include "conformance/files/json.h"
#include "conformance/verdict/verdict.h"

enum { FORMAT_VERSION = 1 };

static void assume(json_t *assumed, const char *name, const char *value, FILE *report) {
    fprintf(report, "%s%s=", json_object_size(assumed) ? ", " : "  assumed: ", name);
    cf_print_text(value, report);
    json_object_set_new(assumed, name, cf_json_text(value));
}

static json_t *describe_assumptions(const cf_dump *dump, FILE *report) {
    const cf_call *call = cf_dump_call(dump);
    const cf_dump_habits *habits = &cf_family_of(dump->op)->dumps;
    const bool has_free = dump->test.rule.kind == CF_BY_ALLOWED && habits->free_attributes;
    json_t *assumed = json_object();
    for (size_t i = 0; i < call->setting_count; i++) {
        const char *name = call->settings[i].name;
        const bool given = cf_attribute(call, name) && !cf_spelled(dump->assumed.text, name);
        if (!given && !(has_free && cf_spelled(habits->free_attributes, name)))
            assume(assumed, name, cf_attribute_value_text(call, name).text, report);
    }
    const char *name, *value = habits->assumption ? habits->assumption(call, &name) : NULL;
    if (value) assume(assumed, name, value, report);
    if (json_object_size(assumed)) fputc('\n', report);
    return assumed;
}

static json_t *describe_inputs(const cf_dump *dump, FILE *report) {
    json_t *inputs = json_object();
    fprintf(report, "%s of", dump->op->name);
    for (const cf_tensor *operand = dump->tensors; operand < dump->tensors + CF_MAX_OPERANDS; operand++) {
        if (!operand->name) continue;
        fprintf(report, "%s %s %s", json_object_size(inputs) ? "," : "", operand->name, cf_tensor_text(operand).text);
        json_object_set_new(inputs, operand->name, cf_json_tensor(operand));
    }
    fputc('\n', report);
    for (size_t i = 0; i < json_array_size(dump->notes); i++) {
        fputs("  ", report);
        cf_print_text(json_string_value(json_array_get(dump->notes, i)), report);
        fputc('\n', report);
    }
    return inputs;
}

static void add_text(json_t *object, const char *key, const cf_text *text) {
    if (text->text[0]) json_object_set_new(object, key, json_string(text->text));
}

static json_t *comparison_json(const cf_expectation *output, const cf_comparison *comparison) {
    const cf_allowance *allowance = &comparison->allowance;
    json_t *result = cf_json_tensor(&output->tensor), *tests = json_object();
    for (size_t i = 0; i < allowance->test_count; i++) {
        const double used = allowance->tests[i].used;
        json_object_set_new(tests, allowance->tests[i].name,
                            json_pack("{s:b, s:o?}", "passes", used <= 1, "used", json_real(used)));
    }
    json_object_update_new(result, json_pack("{s:I, s:I, s:o, s:o}", "mismatches", (json_int_t)comparison->mismatches,
                                             "undefined", (json_int_t)comparison->undefined, "first",
                                             cf_json_integers(comparison->first, CF_MIN(comparison->mismatches,
                                                                                        (size_t)CF_SHOWN_MISMATCHES)),
                                             "tests", tests));
    if (allowance->worst_reach > 0)
        json_object_set_new(result, "would_catch",
                            json_pack("{s:f, s:f}", "usual", allowance->usual_reach, "worst", allowance->worst_reach));
    add_text(result, "reference", &allowance->reference);
    add_text(result, "caveat", &allowance->caveat);
    add_text(result, "inconclusive", &allowance->doubt);
    add_text(result, "remedy", &allowance->remedy);
    add_text(result, "hint", &allowance->hint);
    return result;
}

static void print_pass(const cf_expectation *output, const cf_comparison *comparison, FILE *report) {
    const cf_tensor *given = &output->tensor;
    const char *finding = cf_has_interpreters_bits(output) ? "identical to the interpreter's" : "passes";
    fprintf(report, "  %s: %s (%s", given->name, cf_is_inconclusive(comparison) ? "cannot be decided" : finding,
            cf_tensor_text(given).text);
    if (comparison->undefined) fprintf(report, "; %zu undefined elements left out", comparison->undefined);
    fputs(")\n", report);
    cf_allowance_print(&comparison->allowance, report);
}

static void widen_reach(const cf_dump *dump, cf_allowance *allowance) {
    if (allowance->worst_reach == 0) return;
    allowance->usual_reach = CF_MAX(allowance->usual_reach, dump->other_reading.usual_reach);
    allowance->worst_reach = CF_MAX(allowance->worst_reach, dump->other_reading.worst_reach);
}

static cf_status judge(cf_dump *dump, cf_comparison judged[], json_t *results, FILE *report) {
    size_t compared = 0, mismatches = 0;
    bool inconclusive = false;
    for (const cf_expectation *output = dump->outputs; output < dump->outputs + dump->output_count; output++) {
        cf_comparison comparison;
        if (!cf_compare_among(dump->outputs, dump->output_count, output, &comparison)) return CF_ERROR;
        widen_reach(dump, &comparison.allowance);
        (comparison.mismatches ? cf_print_mismatches : print_pass)(output, &comparison, report);
        judged[output - dump->outputs] = comparison;
        json_object_set_new(results, output->tensor.name, comparison_json(output, &comparison));
        compared += output->tensor.count - comparison.undefined;
        mismatches += comparison.mismatches;
        inconclusive |= cf_is_inconclusive(&comparison);
    }
    if (mismatches) return CF_FAIL;
    return compared && !inconclusive ? CF_PASS : CF_UNCHECKED;
}

// The status is settled before any cause is sought, so `check` and `explain` agree on it.
static cf_status conclude(cf_dump *dump, bool explains, json_t *all, FILE *report) {
    cf_case *test = &dump->test;
    cf_comparison *judged = cf_alloc(&test->arena, dump->output_count, sizeof *judged, &test->error);
    cf_status status = judged ? judge(dump, judged, json_object_get(all, "results"), report) : CF_ERROR;
    if (status == CF_ERROR) return status;
    // A known fault's bits are evidence only where a correct kernel's would be others.
    const bool may_hide_fault = status != CF_FAIL && judged->allowance.inexact >= CF_CONVINCING_ELEMENTS;
    json_t *explanation = may_hide_fault ? cf_explain_hidden_fault(test, dump->outputs, dump->output_count) : NULL;
    if (explanation)
        status = CF_FAIL;
    else if (explains)
        explanation = cf_explain(test, dump->outputs, judged, dump->output_count);
    else if (status == CF_FAIL)
        explanation = cf_explain_saving(test, dump->outputs, dump->output_count);
    if (!explanation) return status;
    cf_explanation_print(explanation, report);
    json_object_set_new(all, "explanation", explanation);
    return status;
}

// Some operands may be another op's results, as a backward pass has the forward one's. Results that are right for wrong
// operands are wrong.
static cf_status judge_premise(cf_dump *dump, bool explains, const cf_progress *progress, json_t *all, FILE *report) {
    const cf_dump_habits *habits = &cf_family_of(dump->op)->dumps;
    const cf_op *op = habits->premise ? habits->premise(dump) : NULL;
    if (!op) return CF_PASS;
    cf_dump premise;
    const bool ready = cf_dump_open(&premise, op->name, dump->test.program.target, dump->test.program.isa) &&
                       habits->fill_premise(dump, &premise) && cf_dump_prepare(&premise) &&
                       cf_dump_match_outputs(&premise) && cf_program_run(&premise.test.program, progress);
    cf_comparison judged[CF_MAX_RESULTS];
    if (ready) fprintf(report, "  as results of %s on these inputs:\n", op->name);
    const cf_status status = ready ? judge(&premise, judged, json_object_get(all, "results"), report) : CF_ERROR;
    if (status == CF_ERROR) dump->test.error = premise.test.error;
    json_t *explanation =
        status == CF_FAIL && explains ? cf_explain(&premise.test, premise.outputs, judged, premise.output_count) : NULL;
    if (explanation) {
        cf_explanation_print(explanation, report);
        json_object_set_new(all, "explanation", explanation);
    }
    cf_dump_close(&premise);
    return status;
}

json_t *cf_dump_check(cf_dump *dump, bool explains, const cf_progress *progress, FILE *report) {
    cf_program *program = &dump->test.program;
    if (!cf_program_run(program, progress) || !cf_dump_narrow_indices(dump)) return NULL;
    const cf_dump_habits *habits = &cf_family_of(dump->op)->dumps;
    bool changed = false;
    if (habits->reconsider && !habits->reconsider(dump, &changed)) return NULL;
    if (changed && !cf_program_run(program, progress)) return NULL;
    const cf_text rule = cf_compare_rule_text(&dump->test.rule);
    const cf_evidence evidence = cf_program_evidence(program);
    json_t *inputs = describe_inputs(dump, report), *assumed = describe_assumptions(dump, report);
    json_t *all =
        json_pack("{s:i, s:s, s:n, s:s, s:o, s:s, s:o, s:o, s:o, s:O, s:{}}", "version", FORMAT_VERSION, "op",
                  dump->op->name, "status", "compare", rule.text, "target", cf_json_text(program->target->name),
                  "evidence", cf_evidence_name(evidence), "inputs", inputs, "attrs", cf_json_node(&dump->attributes),
                  "assumed", assumed, "notes", dump->notes, "results");
    cf_status status = conclude(dump, explains, all, report);
    const cf_status of_premise = status == CF_ERROR ? status : judge_premise(dump, explains, progress, all, report);
    status = CF_MAX(status, of_premise); // The worse of the two.
    if (status == CF_ERROR) {
        json_decref(all);
        return NULL;
    }
    json_object_set_new(all, "status", json_string(cf_status_name(status)));
    fprintf(report, "%s  (compare: %s; %s", cf_status_name(status), rule.text, program->target->name);
    if (evidence) fprintf(report, " rule: %s", cf_evidence_name(evidence));
    fputs(")\n", report);
    return all;
}
