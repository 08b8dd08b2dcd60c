// The parts of this runner's cf_backend. Those that plan are in the families' vulkan.c files.
#pragma once

#include "conformance/runners/device/device.h"

bool cf_vulkan_plan(cf_job *job);
void cf_vulkan_define_product(cf_job *job, struct cf_tiling *tiling);
void cf_vulkan_define_instruction(cf_job *job, const struct cf_form *instruction);
bool cf_vulkan_execute(const cf_device *device, cf_job *job);
