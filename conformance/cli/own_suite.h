// The suite that came with the running program, wherever it was built, installed or moved.
#pragma once

#include "interp/base/error.h"

#include <limits.h>

bool cf_find_own_suite(char out_path[PATH_MAX], cf_error *error);
