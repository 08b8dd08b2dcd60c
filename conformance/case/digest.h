// Digests, as 32 hex digits of XXH3-128. Recordings store them, so what goes into one must never change.
#pragma once

#include "conformance/case/case.h"

cf_text cf_bytes_digest(const void *bytes, size_t count);
// Of the elements' bytes.
cf_text cf_tensor_digest(const cf_tensor *tensor);

// Of all that a runner's outputs depend on: the inputs, and the steps with their attributes as the case writes them.
// Names, expectations and the target are left out. The case must have its inputs.
cf_text cf_case_digest(const cf_case *test);
