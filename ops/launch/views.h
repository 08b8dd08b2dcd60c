// The strided tensors that a kernel is given.
#pragma once

#include "conform.h"
#include "interp/base/arena.h"
#include "interp/device/device.h"

// Gives the launch, which has its arguments, these views. Each belongs to the next parameter that holds its address.
// One that no parameter holds, as with a tensor map, is left out.
bool cf_launch_take_views(cf_ptx_launch *launch, const conform_view *views, size_t count, cf_arena *arena,
                          cf_error *error);
