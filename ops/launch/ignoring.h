// Which kinds of fault and note a user has asked to pass over.
#pragma once

#include "interp/device/device.h"

// A rule is KIND, or KIND:KERNEL with a pattern for the kernel's name, as the shell has them. A C++ kernel also answers
// to its plain name. Adds the rule's kind to `kinds` if it holds for the kernel. False if the rule is malformed.
bool cf_ignore_rule(const char *rule, const char *kernel, uint32_t *kinds, cf_error *error);

// Gives the launch what follows from those kinds. Views only narrow the bounds, so they go with `out_of_bounds`.
void cf_launch_ignore(cf_ptx_launch *launch, uint32_t kinds);
