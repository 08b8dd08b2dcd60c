// Compiled kernels by their source, kept until the process ends.
#pragma once

#include "interp/base/error.h"

// Where the kernel's handle is kept: NULL until the caller sets it. The place itself is NULL if memory ran out.
void **cf_cached_kernel(void **cache, const char *source, cf_error *error);
