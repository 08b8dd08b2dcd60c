// How a tensor is to be compared.
#pragma once

#include "interp/program/program.h"

typedef struct {
    enum { CF_BY_BITS, CF_BY_ALLOWED, CF_BY_ULP, CF_BY_TOLERANCE } kind;
    int64_t ulp;
    double atol, rtol;
    cf_location where;
    bool judges_runner; // The interpreter is then the one that is expected.
    cf_detail detail;
    // Under `allowed`, each is NULL or is filled in as in an allowance. Without a scale, a share is 0 or Inf.
    float *shares;
    uint8_t *doubted;
} cf_compare_rule;

// A NULL node means bits.
bool cf_compare_rule_read(const cf_node *node, cf_compare_rule *out, cf_error *error);
cf_text cf_compare_rule_text(const cf_compare_rule *rule);
