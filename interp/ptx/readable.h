#pragma once

#include "interp/base/text.h"

// What the author calls a kernel or a variable, such as "ops::add_up<float, 4>" for a symbol of C++. It has no return
// type, no parameters and no enclosing function, and a long one is cut short. Any other symbol stays as it is.
cf_text cf_readable_name(const char *symbol);
