// Modules and their kernels. A CUlibrary is a module too, and a CUkernel a function.
#pragma once

#include "conformance/driver/cuda/images.h"
#include "conformance/driver/cuda/state.h"

typedef struct cf_loaded_function cf_loaded_function;

typedef struct {
    cf_image_ptx ptx;
    cf_ptx_module *parsed;
    cf_loaded_function *functions;
    uint64_t *first_digests; // With --save: of each variable as it was loaded.
} cf_loaded_module;

struct cf_loaded_function {
    cf_loaded_module *module;
    const cf_ptx_entry *entry;
    int attributes[CF_FUNCTION_ATTRIBUTE_COUNT];
    const cf_target *described_for; // NULL until the kernel is decoded.
    uint32_t ignored;
    cf_loaded_function *next;
};

// Checks the handle, and decodes the kernel for the GPU if that has not been done.
int cf_function_prepare(cf_loaded_function *function);

// How many blocks a multiprocessor holds at once. Registers are not counted, since PTX does not say how many it needs.
int cf_resident_blocks(const cf_loaded_function *function, size_t threads, size_t dynamic_shared);
