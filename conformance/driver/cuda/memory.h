// Allocations. The caller holds the lock.
//
// Device memory has made-up addresses. They lie far apart and are not given out twice, so a stray or stale pointer
// reaches nothing, and the host crashes on one as it would with a GPU. Pinned and managed memory is at the host's own.
#pragma once

#include "conformance/driver/cuda/state.h"

// Below where Linux puts a program, its heap and its mappings, and above a sanitizer's shadow.
// It is not where a case has a buffer, so that a stale pointer is as wrong when its launch is replayed.
#define CF_FIRST_ADDRESS (UINT64_C(0x21) << 40)
#define CF_END_OF_ADDRESSES (UINT64_C(0x50) << 40)

static inline bool cf_is_device_address(cu_address address) {
    return address >= CF_FIRST_ADDRESS && address < CF_END_OF_ADDRESSES;
}

// Addresses that nothing has. The alignment is a power of two, or 0.
cu_address cf_reserve_addresses(size_t size, size_t alignment);

// Zeroed bytes that take no room until they are touched. They count against the GPU's memory if `is_on_device`.
void *cf_take_bytes(size_t size, bool is_on_device);
void cf_give_back_bytes(void *bytes, size_t size, bool is_on_device);

void cf_free_memory_of(const void *context);
