#include "conformance/case/rule.h"

#include <math.h>

static bool read_tolerance(const cf_node *rule, const char *key, double *out, cf_error *error) {
    const cf_node *node = cf_node_get(rule, key);
    return !node ||
           (cf_node_double(node, key, out, error) &&
            ((*out >= 0 && isfinite(*out)) || cf_fail(error, node->where, "%s must be finite and not negative", key)));
}

bool cf_compare_rule_read(const cf_node *node, cf_compare_rule *out, cf_error *error) {
    static const char *const keys[] = {"ulp", "atol", "rtol", NULL};
    *out = (cf_compare_rule){.kind = CF_BY_BITS};
    if (!node) return true;
    out->where = node->where;
    if (node->kind == CF_SCALAR && cf_spelled("bits allowed", node->text)) {
        out->kind = cf_spelled("bits", node->text) ? CF_BY_BITS : CF_BY_ALLOWED;
        return true;
    }
    const cf_node *ulp = cf_node_get(node, "ulp");
    if (node->kind == CF_MAP && !cf_node_check_keys(node, keys, "compare", error)) return false;
    if (node->kind != CF_MAP || !node->count || (ulp && node->count > 1))
        return cf_fail(error, node->where, "compare must be bits, allowed, {ulp: N} or {atol: X, rtol: Y}");
    out->kind = ulp ? CF_BY_ULP : CF_BY_TOLERANCE;
    return cf_node_int(ulp, "ulp", 0, INT64_MAX, &out->ulp, error) && read_tolerance(node, "atol", &out->atol, error) &&
           read_tolerance(node, "rtol", &out->rtol, error);
}

cf_text cf_compare_rule_text(const cf_compare_rule *rule) {
    if (rule->kind == CF_BY_ULP) return cf_format("ulp %" PRId64, rule->ulp);
    if (rule->kind == CF_BY_TOLERANCE) return cf_format("atol %g, rtol %g", rule->atol, rule->rtol);
    return cf_format("%s", rule->kind == CF_BY_BITS ? "bits" : "allowed");
}
