// The interpreter's results against a case's expectations or a runner's outputs, as a status and a report.
#pragma once

#include "conformance/case/case.h"
#include "conformance/verdict/compare.h"

typedef enum {
    CF_PASS,
    CF_SKIP,
    CF_UNCHECKED,
    CF_FAIL,
    CF_ERROR,
    CF_CRASH,
    CF_TIMEOUT,
    CF_FLAKY,
    CF_XFAIL, // A failure that a baseline lists.
    CF_XPASS, // A pass that a baseline lists, which counts as a failure.
    CF_STATUS_COUNT
} cf_status;

static inline bool cf_is_failure(cf_status status) { return status >= CF_FAIL && status != CF_XFAIL; }
static inline bool cf_is_skip(cf_status status) { return status == CF_SKIP || status == CF_UNCHECKED; }

// A device runner fills its outputs with this byte before a kernel runs.
enum { CF_POISON = 0xcd };
static inline uint64_t cf_poison(cf_dtype dtype) { return CF_POISON * (UINT64_MAX / 0xff) & cf_all_bits(dtype); }

typedef struct {
    cf_status status;
    size_t compared, mismatches, undefined; // Elements.
    bool by_allowance;                      // The mismatches are what an op's judge rejected.
    cf_text doubt, remedy;                  // Of an inconclusive verdict: why, and what would decide.
    cf_text caveat;                         // What a reader should know before trusting a pass or a failure.
} cf_verdict;

// Its status is CF_UNCHECKED, but not because there was nothing to compare.
static inline bool cf_verdict_is_inconclusive(const cf_verdict *verdict) {
    return verdict->status == CF_UNCHECKED && verdict->doubt.text[0];
}

static inline bool cf_has_nothing_to_compare(const cf_verdict *verdict) {
    return verdict->status == CF_UNCHECKED && !verdict->doubt.text[0];
}
static inline bool cf_needs_attention(const cf_verdict *verdict) {
    return cf_is_failure(verdict->status) || cf_verdict_is_inconclusive(verdict);
}

// Under `allowed`, many more elements may differ than are counted.
static inline const char *cf_mismatch_words(bool by_allowance) {
    return by_allowance ? "are outside the allowance" : "differ";
}

const char *cf_status_name(cf_status status);
bool cf_status_find(const char *name, cf_status *out);

// Compares one of the expectations, with the others of its step at hand.
bool cf_compare_among(const cf_expectation *all, size_t count, const cf_expectation *expectation, cf_comparison *out);
void cf_print_mismatches(const cf_expectation *expectation, const cf_comparison *comparison, FILE *report);

// For a case that has run. Describes each mismatch on `report`. An expectation without data counts as differing.
cf_verdict cf_judge(const cf_expectation *expectations, size_t count, FILE *report);
