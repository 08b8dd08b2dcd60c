#include "ops/launch/ignoring.h"

#include "interp/ptx/readable.h"

#include <fnmatch.h>

// No launch shows it: the Python package finds it, in Triton's autotuner.
#define NOT_RESTORED "not_restored"

// A mangled name holds each of its identifiers after its length, as in _ZN3ops6add_upEPKii.
static bool names_kernel(const char *pattern, const char *kernel) {
    if (fnmatch(pattern, kernel, 0) == 0) return true;
    if (strncmp(kernel, "_Z", 2) != 0) return false;
    cf_text readable = cf_readable_name(kernel);
    if (fnmatch(pattern, readable.text, 0) == 0) return true;
    readable.text[strcspn(readable.text, "<")] = '\0';
    return fnmatch(pattern, readable.text, 0) == 0 || strstr(kernel, cf_format("%zu%s", strlen(pattern), pattern).text);
}

bool cf_ignore_rule(const char *rule, const char *kernel, uint32_t *kinds, cf_error *error) {
    const char *colon = strchr(rule, ':');
    const cf_text name = cf_format("%.*s", (int)strcspn(rule, ":"), rule);
    if (colon && !colon[1]) return cf_fail(error, CF_NOWHERE, "'%.80s' names no kernel after its colon", rule);
    if (strcmp(name.text, NOT_RESTORED) == 0) return true;
    cf_suggestion suggestion = {.typed = name.text};
    for (cf_ptx_fault kind = CF_PTX_NO_FAULT + 1; kind < CF_PTX_FAULT_COUNT; kind++) {
        cf_suggestion_offer(&suggestion, cf_ptx_fault_name(kind));
        if (strcmp(name.text, cf_ptx_fault_name(kind)) != 0) continue;
        if (!colon || names_kernel(colon + 1, kernel)) *kinds |= 1U << kind;
        return true;
    }
    cf_suggestion_offer(&suggestion, NOT_RESTORED);
    cf_error_set(error, CF_NOWHERE, "there is no kind of fault '%.80s' to ignore", name.text);
    cf_suggestion_hint(&suggestion, error);
    return false;
}

void cf_launch_ignore(cf_ptx_launch *launch, uint32_t kinds) {
    launch->ignored |= kinds;
    if (kinds & 1U << CF_PTX_OUT_OF_BOUNDS) launch->view_count = 0;
}
