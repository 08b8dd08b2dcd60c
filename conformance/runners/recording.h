// A runner's answer, kept so that `dir:` can replay it.
#pragma once

#include "conformance/case/answer.h"

// Writes ROOT/NAME. The error is the case's.
bool cf_record_answer(const char *root, const char *name, cf_case *test, const cf_origin *origin, const char *digest,
                      const cf_answer *answer);
