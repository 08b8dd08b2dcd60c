#include "conformance/verdict/compare.h"

#include "interp/numbers/real.h"

#include <math.h>

void cf_allowance_print(const cf_allowance *allowance, FILE *out) {
    if (allowance->test_count) fprintf(out, "    measured from %s\n", allowance->reference.text);
    for (size_t i = 0; i < allowance->test_count; i++) {
        const double used = allowance->tests[i].used;
        fprintf(out, "    %-5s test %s: ", allowance->tests[i].name, used > 1 ? "FAILS" : "passes");
        if (isfinite(used))
            fprintf(out, "%.3g of its allowance\n", used);
        else
            fputs("no correct kernel gives that value\n", out);
    }
    if (allowance->worst_reach > 0)
        fprintf(out,
                "    it would have caught an error of %.2g%% of an element's scale (%.2g%% in the least sensitive)\n",
                100 * allowance->usual_reach, 100 * allowance->worst_reach);
    if (allowance->caveat.text[0]) fprintf(out, "    note: %s\n", allowance->caveat.text);
    if (allowance->doubt.text[0]) fprintf(out, "    inconclusive: %s\n", allowance->doubt.text);
    if (allowance->remedy.text[0]) fprintf(out, "    to decide: %s\n", allowance->remedy.text);
    if (allowance->hint.text[0]) fprintf(out, "    hint: %s\n", allowance->hint.text);
}

uint64_t cf_ulp_distance(cf_dtype dtype, uint64_t a, uint64_t b) {
    if (cf_is_nan(dtype, a) || cf_is_nan(dtype, b))
        return cf_is_nan(dtype, a) == cf_is_nan(dtype, b) ? 0 : CF_NAN_DISTANCE;
    const uint64_t x = cf_rank(dtype, a), y = cf_rank(dtype, b);
    return (x > y ? x - y : y - x) - (cf_is_float(dtype) && ((a ^ b) & cf_sign_bit(dtype)));
}

static bool agrees(const cf_compare_rule *rule, cf_dtype dtype, bool loose_nans, uint64_t expected, uint64_t got) {
    if (expected == got) return true;
    if (rule->kind == CF_BY_BITS || rule->kind == CF_BY_ALLOWED)
        return loose_nans && cf_is_nan(dtype, expected) && cf_is_nan(dtype, got);
    const uint64_t distance = cf_ulp_distance(dtype, expected, got);
    const double x = cf_to_double(dtype, expected), y = cf_to_double(dtype, got);
    if (!distance) return true;
    if (!isfinite(x) || !isfinite(y)) return false; // No tolerance reaches from a number to Inf or NaN.
    if (rule->kind == CF_BY_ULP) return distance <= (uint64_t)rule->ulp;
    return (cf_is_float(dtype) ? fabs(x - y) : (double)distance) <=
           rule->atol + rule->rtol * fabs(rule->judges_runner ? y : x);
}

// Flags the elements that differ and that no legal execution gives.
static const uint8_t *judge_allowed(const cf_compare_rule *rule, const cf_value *value,
                                    const cf_tensor *const expected[]) {
    cf_call *call = value->producer;
    const cf_tensor *got = &value->tensor, *other = expected[value->result];
    uint8_t *rejected = cf_alloc_buffer(call->arena, got->count, rule->where, call->error);
    if (!rejected) return NULL;
    const bool is_identical = memcmp(got->data, other->data, cf_tensor_bytes(got)) == 0;
    if (is_identical) memset(rejected, 0, got->count);
    for (size_t i = 0; !is_identical && i < got->count; i++)
        rejected[i] = !agrees(rule, got->dtype, got->loose_nans || other->loose_nans, cf_get(other, i), cf_get(got, i));
    if (!call->op->allow(call, expected, value->result, rejected)) return NULL;
    if (is_identical && rule->detail != CF_FULL_DETAIL) call->allowance->caveat = (cf_text){0};
    return rejected;
}

static bool compare(const cf_compare_rule *rule, const cf_value *value, const cf_tensor *const expected[],
                    cf_comparison *out) {
    const cf_tensor *got = &value->tensor, *other = expected[value->result];
    const uint8_t *rejected = NULL;
    if (rule->shares) memset(rule->shares, 0, got->count * sizeof *rule->shares);
    if (rule->doubted) memset(rule->doubted, 0, got->count);
    if (rule->kind == CF_BY_ALLOWED && value->producer->op->allow) {
        out->allowance = (cf_allowance){.detail = rule->detail, .shares = rule->shares, .doubted = rule->doubted};
        value->producer->allowance = &out->allowance;
        rejected = out->rejected = judge_allowed(rule, value, expected);
        value->producer->allowance = NULL;
        if (!rejected) return false;
        if (!memchr(rejected, 1, got->count) && !got->undefined) return true;
    } else if (!got->undefined && memcmp(got->data, other->data, cf_tensor_bytes(got)) == 0) {
        return true;
    }
    for (size_t i = 0; i < got->count; i++) {
        if (got->undefined && got->undefined[i]) {
            out->undefined++;
            continue;
        }
        const uint64_t a = cf_get(other, i), b = cf_get(got, i);
        if (rejected ? !rejected[i] : agrees(rule, got->dtype, got->loose_nans || other->loose_nans, a, b)) continue;
        const uint64_t distance = cf_ulp_distance(got->dtype, a, b);
        if (rule->shares && rule->shares[i] <= 1) rule->shares[i] = INFINITY;
        if (!out->mismatches || distance > out->worst_distance) {
            out->worst = i;
            out->worst_distance = distance;
        }
        if (out->mismatches < CF_SHOWN_MISMATCHES) out->first[out->mismatches] = i;
        out->mismatches++;
    }
    if (!out->mismatches) return true;
    out->allowance.doubt = out->allowance.remedy = (cf_text){0};
    out->allowance.usual_reach = out->allowance.worst_reach = 0;
    return true;
}

bool cf_compare(const cf_compare_rule *rule, const cf_value *value, const cf_tensor *const expected[],
                cf_comparison *out) {
    *out = (cf_comparison){0};
    const fenv_t callers = cf_enter_default_mode();
    const bool compared = compare(rule, value, expected, out);
    fesetenv(&callers);
    return compared;
}
