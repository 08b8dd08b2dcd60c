#include "tests/support/nonsense.h"

#include "conformance/verdict/compare.h"

#include <math.h>

typedef enum { OWN, ZEROS, NEGATED, HALVED, SHUFFLED, ALL_NAN, ALL_INF, KINDS } nonsense;
static const char *const kind_names[] = {"its own bits", "zeros", "negated", "halved", "shuffled", "NaN", "Inf"};

static uint64_t spoil(nonsense kind, const cf_tensor *own, size_t i) {
    const cf_dtype dtype = own->dtype;
    const uint64_t bits = cf_get(own, i);
    const bool is_float = cf_is_float(dtype);
    switch (kind) {
    case ZEROS: return 0;
    case NEGATED: return is_float ? cf_from_double(dtype, -cf_to_double(dtype, bits)) : (0 - bits) & cf_all_bits(dtype);
    case HALVED: return is_float ? cf_from_double(dtype, cf_to_double(dtype, bits) / 2) : bits >> 1;
    case SHUFFLED: return cf_get(own, (i + own->count / 2 + 1) % own->count);
    case ALL_NAN: return is_float ? cf_from_double(dtype, NAN) : bits;
    case ALL_INF: return is_float ? cf_from_double(dtype, INFINITY) : bits;
    default: return bits;
    }
}

static bool passes(const cf_value *value, const cf_tensor *theirs) {
    const cf_tensor *expected[CF_MAX_RESULTS] = {0};
    expected[value->result] = theirs;
    cf_comparison comparison;
    ck_assert(cf_compare(&(cf_compare_rule){CF_BY_ALLOWED, .detail = CF_TERSE}, value, expected, &comparison));
    return !comparison.mismatches && !cf_is_inconclusive(&comparison);
}

void assert_nonsense_never_passes(const cf_case *test, const char *result, const char *context) {
    const cf_value *value = cf_program_find(&test->program, result);
    ck_assert_msg(value, "%s has no result '%s'", context, result);
    const cf_tensor *own = &value->tensor;
    cf_tensor theirs = *own;
    ck_assert(cf_tensor_allocate(&theirs, test_arena(), &(cf_error){0}));
    size_t tried = 0;
    for (nonsense kind = OWN; kind < KINDS; kind++) {
        bool differs = false;
        for (size_t i = 0; i < own->count; i++) {
            cf_set(&theirs, i, spoil(kind, own, i));
            const bool defined = !own->undefined || !own->undefined[i];
            differs |= defined && cf_ulp_distance(own->dtype, cf_get(own, i), cf_get(&theirs, i));
        }
        if (kind == OWN) ck_assert_msg(passes(value, &theirs), "%s: '%s' does not pass as itself", context, result);
        if (differs) ck_assert_msg(!passes(value, &theirs), "%s: '%s' passes as %s", context, result, kind_names[kind]);
        tried += differs;
    }
    ck_assert_msg(tried, "%s: no nonsense differs from '%s'", context, result);
}

void assert_commands_hold(const char *folder, const char *selection) {
    const char *path = test_format(SHARED_DIR "/acceptance/%s", folder);
    char *rest = read_file(test_format("%s/commands.tsv", path), NULL);
    size_t tried = 0;
    strsep(&rest, "\n"); // The headings.
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        const char *statuses = strsep(&line, "\t"), *arguments = strsep(&line, "\t");
        if (!strstr(arguments, selection)) continue;
        const outcome result = shell("set -f; cd '%s' && conform %s", path, arguments);
        ck_assert_msg(result.status >= 0 && result.status < 10 && strchr(statuses, '0' + result.status),
                      "%s: status %d, not %s:\n%.1500s", line ? line : arguments, result.status, statuses,
                      result.output);
        tried++;
    }
    ck_assert_msg(tried, "no command in %s has '%s'", folder, selection);
}
