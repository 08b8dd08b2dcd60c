// The interpreter's results against a case's expectations, as a status and a report.
#pragma once

#include "conformance/case/case.h"

typedef enum { CF_PASS, CF_FAIL, CF_ERROR, CF_UNCHECKED } cf_status;

typedef struct {
    cf_status status;
    size_t compared, mismatches, undefined; // Elements.
} cf_verdict;

const char *cf_status_name(cf_status status);

// For a case that has run. Describes each mismatch on `report`.
cf_verdict cf_judge_expectations(cf_case *test, FILE *report);
