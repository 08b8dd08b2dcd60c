// Judging a tensor against a result of the interpreter.
#pragma once

#include "conformance/case/rule.h"

enum { CF_SHOWN_MISMATCHES = 5 };
#define CF_NAN_DISTANCE UINT64_MAX

typedef struct {
    size_t mismatches, undefined;
    size_t first[CF_SHOWN_MISMATCHES], worst;
    uint64_t worst_distance;
    cf_allowance allowance;
    const uint8_t *rejected; // A flag per element, if the op's judge decided. It lives as long as the call.
} cf_comparison;

// Nothing is rejected, but the judge could not have told a wrong output from a right one.
static inline bool cf_is_inconclusive(const cf_comparison *comparison) { return comparison->allowance.doubt.text[0]; }

// A few indented lines; none if the judge had nothing to say.
void cf_allowance_print(const cf_allowance *allowance, FILE *out);

// How many representable steps lie between two elements. The zeros are 0 apart, and so are any two NaNs.
uint64_t cf_ulp_distance(cf_dtype dtype, uint64_t a, uint64_t b);

// `expected` holds a tensor, or NULL, for each result of the value's step. A relative tolerance scales with them,
// unless they are a runner's.
bool cf_compare(const cf_compare_rule *rule, const cf_value *value, const cf_tensor *const expected[],
                cf_comparison *out);
