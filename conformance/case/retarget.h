// One case under several targets, as when each runner brings its own.
#pragma once

#include "conformance/case/case.h"
#include "conformance/case/suite.h"

// Set the first two fields and zero the rest.
typedef struct {
    const cf_entry *entry;
    cf_case *given; // It has run, under the case's own target or the default one.
    cf_case other;  // Open if its document is set. It shares the inputs of `given`.
} cf_retargeted;

// The case, run under the target. It lasts until another target is asked for. NULL, with the error in `other`, if that
// target cannot take the case.
cf_case *cf_case_under(cf_retargeted *cases, const cf_target *target);
void cf_retargeted_close(cf_retargeted *cases);
