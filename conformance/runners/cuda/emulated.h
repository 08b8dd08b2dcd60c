// The device `cuda:emulated`: the driver's calls, answered by the PTX executor. It loads PTX, and no machine code.
#pragma once

#include "conformance/runners/cuda/api.h"
#include "interp/targets/target.h"

// What a launch returns if the executor found a fault. It is CUDA_ERROR_LAUNCH_FAILED.
enum { CF_EMULATED_FAULT = 719 };

extern const cf_cuda_calls cf_emulated_calls;

// The GPU that the calls stand for from now on.
void cf_emulate_target(const cf_target *target);
