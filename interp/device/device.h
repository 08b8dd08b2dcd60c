// An emulated GPU: its memory, its modules, and launches on them. docs/kernels.md is its manual.
//
// A function that fails sets the error's code to CF_KERNEL_FAULT if a kernel did something wrong. One thread at a time
// may use a device.
#pragma once

#include "interp/machine/launch.h"
#include "interp/ptx/instructions/tensor_map.h"

typedef struct cf_ptx_device cf_ptx_device;

cf_ptx_device *cf_ptx_device_open(cf_error *error);
// Also frees its modules, but not the bytes that were mapped.
void cf_ptx_device_close(cf_ptx_device *device);

// Lets kernels touch the caller's bytes until they are unmapped. The region must overlap no other, and its name is
// copied. Unless `is_written`, it is a fault to use a byte before a kernel or the host has written it.
bool cf_ptx_device_map(cf_ptx_device *device, cf_ptx_region region, bool is_written, cf_error *error);
// False unless a mapped region starts there. A later access is named as a use after free.
bool cf_ptx_device_unmap(cf_ptx_device *device, uint64_t address);
// The mapped region or module's variable that has the address, or NULL. It is valid until it is unmapped.
const cf_ptx_region *cf_ptx_device_find(const cf_ptx_device *device, uint64_t address);
// The host has written these bytes, or has copied them within the device. Bytes outside any region are passed over.
void cf_ptx_device_note_write(cf_ptx_device *device, uint64_t address, size_t size);
void cf_ptx_device_note_copy(cf_ptx_device *device, uint64_t to, uint64_t from, size_t size);
// How many of the bytes, from the first on, are alike in being written or not.
size_t cf_ptx_device_written_run(const cf_ptx_device *device, uint64_t address, size_t size, bool *out_is_written);

// The text is copied and needs no terminator. `name` is not copied: it must outlive the module and its errors. Several
// modules can be loaded at once only with `has_host_addresses`. Their variables are then mapped at their bytes.
cf_ptx_module *cf_ptx_device_load(cf_ptx_device *device, const char *text, size_t length, const char *name,
                                  cf_ptx_options options, cf_error *error);
void cf_ptx_device_unload(cf_ptx_device *device, cf_ptx_module *module);
// A global or constant variable, or NULL. It keeps its value from launch to launch.
const cf_ptx_region *cf_module_variable(const cf_ptx_module *module, const char *name);

typedef struct {
    size_t static_shared_bytes, local_bytes, constant_bytes;
    uint32_t most_threads;
} cf_kernel_needs;

// Decodes the kernel, if no launch has yet. Of the launch, only `entry`, `target` and `isa` are read.
bool cf_ptx_device_describe(cf_ptx_module *module, const cf_ptx_launch *launch, cf_kernel_needs *out, cf_error *error);

// Runs the kernel to its end, writing memory in place. `report` is filled in even on failure.
bool cf_ptx_device_launch(cf_ptx_device *device, cf_ptx_module *module, const cf_ptx_launch *launch,
                          cf_ptx_report *report, cf_error *error);
