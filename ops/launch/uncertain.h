// What a launch tells people about its bits.
#pragma once

#include "interp/device/device.h"

// A line for each doubt of the report, after the indent.
void cf_launch_print_uncertain(const cf_ptx_report *report, const char *indent, FILE *out);
