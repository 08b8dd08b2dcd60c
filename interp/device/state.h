// What a device keeps from one launch to the next.
#pragma once

#include "interp/checks/checks.h"
#include "interp/device/device.h"
#include "interp/machine/memory.h"
#include "interp/ptx/module.h"

struct cf_ptx_device {
    cf_memory memory;
    cf_past_launch past;
    cf_ptx_module *modules; // The latest, which leads to the others.
};

bool cf_check_region(const cf_ptx_region *region, cf_error *error);
