// Whole text files.
#pragma once

#include "interp/base/error.h"

// The contents without a byte order mark, and with a NUL after them. Free them. A pipe will do as well.
char *cf_read_text(const char *path, size_t *out_size, cf_error *error);
