// Folders that are installed with the programs, or built beside them.
#pragma once

#include "interp/base/error.h"

#include <limits.h>

bool cf_find_own_suite(char out_path[PATH_MAX], cf_error *error);
// The folder of the emulated libcuda.so.1.
bool cf_find_emulated_driver(char out_path[PATH_MAX], cf_error *error);
