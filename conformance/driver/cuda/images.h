// Finding the PTX in what a program loads: text, a cubin, a fat binary, or nvcc's wrapper around one.
#pragma once

#include "interp/ptx/ptx.h"

typedef struct {
    char *text;   // From malloc, with a terminator. It has ptxas's options as pragmas.
    cf_text name; // For messages.
} cf_image_ptx;

// Adds to `out` the PTX of the code that a GPU of this compute capability would run. CUDA's calls give no size for an
// image in memory, which is then SIZE_MAX. Returns one of CUDA's statuses, and fills in the error unless that is
// success.
int cf_image_find_ptx(const void *bytes, size_t size, int sm, cf_image_ptx *out, cf_error *error);

// Gives these options to the text that was added last. It is false if there is no memory.
bool cf_image_add_options(cf_ptx_options options, cf_image_ptx *out);
