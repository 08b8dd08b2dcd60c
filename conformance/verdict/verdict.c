#include "conformance/verdict/verdict.h"

#include "interp/numbers/number_text.h"

const char *cf_status_name(cf_status status) {
    static const char *const names[] = {"pass",  "skip",    "unchecked", "fail",  "error",
                                        "crash", "timeout", "flaky",     "xfail", "xpass"};
    return names[status];
}

bool cf_status_find(const char *name, cf_status *out) {
    for (*out = CF_PASS; *out < CF_STATUS_COUNT; ++*out)
        if (strcmp(name, cf_status_name(*out)) == 0) return true;
    return false;
}

static void print_element(const cf_expectation *expectation, const char *label, size_t index, FILE *report) {
    const cf_value *value = expectation->value;
    const cf_dtype dtype = value->tensor.dtype;
    const bool runner = expectation->rule.judges_runner;
    const uint64_t theirs = cf_get(&expectation->tensor, index), ours = cf_get(&value->tensor, index);
    const uint64_t expected = runner ? ours : theirs, got = runner ? theirs : ours;
    const uint64_t distance = cf_ulp_distance(dtype, expected, got);
    fprintf(report, "    %-5s %s  expected %s (%s)  got %s (%s)  ", label,
            cf_coordinates_text(&value->tensor.shape, index).text, cf_bits_text(dtype, expected).text,
            cf_number_text(dtype, expected).text, cf_bits_text(dtype, got).text, cf_number_text(dtype, got).text);
    if (cf_is_nan(dtype, expected) || cf_is_nan(dtype, got))
        fputs(distance ? "only one is NaN" : "another NaN pattern", report);
    else
        fprintf(report, "%" PRIu64 " %s", distance, cf_is_float(dtype) ? "ULP" : "apart");
    if (runner && got == cf_poison(dtype)) fputs("  (poison: never written?)", report);
    const cf_op *op = value->producer->op;
    const cf_text place = op->locate && value->result == 0 ? op->locate(value->producer, index).text : (cf_text){0};
    fprintf(report, "%s%s\n", place.text[0] ? "  " : "", place.text);
}

void cf_print_mismatches(const cf_expectation *expectation, const cf_comparison *comparison, FILE *report) {
    const cf_tensor *tensor = &expectation->tensor;
    fprintf(report, "  %s: %zu of %zu elements %s (%s; compare: %s)\n", tensor->name, comparison->mismatches,
            tensor->count - comparison->undefined, cf_mismatch_words(comparison->rejected), cf_tensor_text(tensor).text,
            cf_compare_rule_text(&expectation->rule).text);
    cf_allowance_print(&comparison->allowance, report);
    if (comparison->mismatches > 1) print_element(expectation, "worst", comparison->worst, report);
    for (size_t i = 0; i < CF_MIN(comparison->mismatches, (size_t)CF_SHOWN_MISMATCHES); i++)
        print_element(expectation, i ? "" : "first", comparison->first[i], report);
}

// Other bits than an assumed rule gives may be the rule's fault. What no rule changes is whether `allowed` passes.
static bool doubt_reference(const cf_expectation *expectation, const cf_tensor *const expected[], cf_text *out) {
    const cf_call *call = expectation->value->producer;
    *out = cf_format("the rule of %.60s is assumed, so the reference may be the one at fault", call->target->name);
    if (!call->op->allow) return true;
    cf_compare_rule rule = expectation->rule;
    rule.kind = CF_BY_ALLOWED;
    rule.detail = CF_TERSE;
    cf_comparison allowed;
    if (!cf_compare(&rule, expectation->value, expected, &allowed)) return false;
    const char *outcome = cf_is_inconclusive(&allowed) ? "is inconclusive" : "passes";
    cf_append(out, "; compare: allowed %s", allowed.mismatches ? "fails too" : outcome);
    return true;
}

bool cf_compare_among(const cf_expectation *all, size_t count, const cf_expectation *expectation, cf_comparison *out) {
    const cf_tensor *expected[CF_MAX_RESULTS] = {0};
    for (const cf_expectation *other = all; other < all + count; other++)
        if (other->value->producer == expectation->value->producer && other->tensor.data)
            expected[other->value->result] = &other->tensor;
    if (!cf_compare(&expectation->rule, expectation->value, expected, out)) return false;
    const bool doubts_itself =
        out->mismatches && expectation->rule.kind == CF_BY_BITS && expectation->value->producer->evidence == CF_ASSUMED;
    return !doubts_itself || doubt_reference(expectation, expected, &out->allowance.caveat);
}

static bool compare(const cf_expectation *all, size_t count, const cf_expectation *expectation, cf_comparison *out,
                    FILE *report) {
    if (!expectation->tensor.data) {
        *out = (cf_comparison){.mismatches = 1};
        fprintf(report, "  %s: differs from its recorded digest, which cannot say where\n", expectation->tensor.name);
        return true;
    }
    if (!cf_compare_among(all, count, expectation, out)) return false;
    if (out->mismatches) {
        cf_print_mismatches(expectation, out, report);
    } else if (cf_is_inconclusive(out)) {
        fprintf(report, "  %s: cannot be decided (%s)\n", expectation->tensor.name,
                cf_tensor_text(&expectation->tensor).text);
        cf_allowance_print(&out->allowance, report);
    }
    return true;
}

// The first of each kind stands for all; the report has the rest.
static void take_remarks(cf_verdict *verdict, const cf_allowance *allowance) {
    if (!verdict->caveat.text[0]) verdict->caveat = allowance->caveat;
    if (verdict->doubt.text[0]) return;
    verdict->doubt = allowance->doubt;
    verdict->remedy = allowance->remedy;
}

cf_verdict cf_judge(const cf_expectation *expectations, size_t count, FILE *report) {
    cf_verdict verdict = {CF_PASS};
    for (size_t i = 0; i < count; i++) {
        cf_comparison comparison;
        if (!compare(expectations, count, &expectations[i], &comparison, report)) return (cf_verdict){CF_ERROR};
        verdict.compared += expectations[i].tensor.count - comparison.undefined;
        verdict.mismatches += comparison.mismatches;
        verdict.undefined += comparison.undefined;
        verdict.by_allowance |= comparison.mismatches && comparison.rejected;
        take_remarks(&verdict, &comparison.allowance);
    }
    if (!count || verdict.doubt.text[0] || (verdict.undefined && !verdict.compared)) verdict.status = CF_UNCHECKED;
    if (verdict.mismatches) verdict.status = CF_FAIL;
    return verdict;
}
