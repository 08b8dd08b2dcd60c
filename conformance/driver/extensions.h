// What the emulated libcuda.so.1 offers beside CUDA's calls: to the runtime, to conform's own runner, and to the hooks
// in python/emulation. None of it is public.
#pragma once

#include "conform.h"
#include "conformance/runners/cuda/abi.h"

#pragma GCC visibility push(default)

// Takes settings in place of those of `conform emulate`, or changes them between launches.
int conform_driver_configure(const char *json);
// Makes a signal that the program handles stop a launch, as SIGINT does.
void conform_driver_stop_on(int signal_number);

// Says once that this is not implemented, and gives the status for that.
int conform_driver_lacks(const char *what);
// Says, unless the name is that of a library that only probes, why a static runtime cannot work.
int conform_driver_refuse_private_tables(const char *caller);
// A launch that could not start for want of its module or kernel. Gives the status back.
int conform_driver_refuse_launch(int status);
int conform_driver_is_kernel(const void *handle);

// Where the host finds bytes of the device, all in one allocation. NULL if there are none, or if a launch has failed
// and nothing has said so yet.
void *conform_driver_bytes(cu_address address, size_t size);
void conform_driver_note_write(cu_address address, size_t size);
// The bytes of device memory that are allocated now, and the most since the last reset.
void conform_driver_usage(size_t *out_now, size_t *out_peak, int resets_peak);

// For this thread's next module: the PTX that its image was made from, with its CONFORM_ flags. Both are borrowed.
void conform_driver_offer_ptx(const char *text, const char *name, unsigned flags);
// For this thread's next launch: the tensors among its arguments, in their order. Their dtypes, such
// as "bfloat16", are for saved cases. All is borrowed.
void conform_driver_offer_views(const conform_view *views, const char *const *dtypes, size_t count);

// The first launch that has failed since the last call, as "KIND TEXT", or NULL. Its kind may be "refused" or
// "interrupted". No later call of CUDA's reports it. The text lasts until the next call.
const char *conform_driver_take_failure(void);
// The notes since the last call, a line each, or NULL.
const char *conform_driver_take_notes(void);
// Counts a fault that the hooks have found.
void conform_driver_add_fault(const char *text);

#pragma GCC visibility pop
