// Keeps the library's work apart from the state of the program that calls it.
#pragma once

#include "interp/base/error.h"

// Runs the task on a new thread, in the default floating-point mode and the C locale, and waits for it.
bool cf_run_isolated(void (*task)(void *context), void *context, cf_error *error);
