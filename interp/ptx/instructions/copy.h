// What the bulk copies of plain memory and of tensors share.
#pragma once

#include "interp/machine/access.h"

// Writes a chunk of shared memory, or its first `size` bytes, to global memory. If the form has an operation, it
// combines elements of the dtype.
bool cf_store_chunk(const cf_accessor *by, uint32_t lane, uint32_t from, uint64_t to, size_t size, cf_dtype dtype);

// A multicast may reach only this block.
bool cf_check_multicast(const cf_accessor *by, uint32_t lane);
