// libcudart, over the driver's calls. It is built once for each CF_RUNTIME_VERSION.
#pragma once

#include "conformance/driver/calls.h"
#include "conformance/driver/extensions.h"
#include "interp/base/base.h"

// Starts the driver, and gives the thread the primary context if it has none.
int cf_runtime_start(void);
// Keeps an error for cudaGetLastError, and gives the status back.
int cf_runtime_note(int status);

// A call of the driver's, as one of the runtime's.
#define CF_FORWARD(call) cf_runtime_note(cf_runtime_start() ? cf_runtime_start() : (call))

// These take the host's stand-in for a kernel or a variable, and load its module if that has not been done.
int cf_runtime_kernel(const void *stand_in, void **out);
int cf_runtime_variable(const void *stand_in, cu_address *out_address, size_t *out_size);
// The next use of each module loads it anew.
void cf_runtime_unload_modules(void);
