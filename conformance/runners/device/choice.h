// The device that a user means by what follows `cuda:` or `vulkan:`.
#pragma once

#include "conformance/runners/device/device.h"

// `choice` is an index or part of a name, then perhaps `,subgroup=SIZE`. Either part may be left out. Of several
// devices that match, hardware comes first. The device is left described.
bool cf_choose_device(cf_device *device, const char *choice, cf_error *error);

// CONFORM_DEVICE, for the programs that have no --device.
const char *cf_choice_in_environment(void);
