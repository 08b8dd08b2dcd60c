// The interpreter's results against a case's expectations or a runner's outputs, as a status and a report.
#pragma once

#include "conformance/case/case.h"

typedef enum {
    CF_PASS,
    CF_SKIP,
    CF_UNCHECKED,
    CF_FAIL,
    CF_ERROR,
    CF_CRASH,
    CF_TIMEOUT,
    CF_FLAKY,
    CF_STATUS_COUNT
} cf_status;

static inline bool cf_is_failure(cf_status status) { return status >= CF_FAIL; }

// A device runner fills its outputs with this byte before a kernel runs.
enum { CF_POISON = 0xcd };

typedef struct {
    cf_status status;
    size_t compared, mismatches, undefined; // Elements.
} cf_verdict;

const char *cf_status_name(cf_status status);

// For a case that has run. Describes each mismatch on `report`. An expectation without data counts as differing.
cf_verdict cf_judge(const cf_expectation *expectations, size_t count, FILE *report);
