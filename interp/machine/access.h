// One thread's access to any state space, with its checks. Each returns false or NULL with the block stopped.
#pragma once

#include "interp/machine/machine.h"
#include "interp/units/alu/instruction.h"

// The generic address of one in the space. Narrow spaces see only the low 32 bits, as on a GPU.
static inline uint64_t cf_to_generic(cf_space space, uint64_t address) {
    return cf_window(space) ? cf_window(space) + (uint32_t)address : address;
}

uint8_t *cf_find_global_slowly(const cf_accessor *by, uint32_t lane, uint64_t address, size_t size, bool writes);

// The host's address of bytes in a region. They may have newer values in the block's log.
CF_INLINE uint8_t *cf_find_global(const cf_accessor *by, uint32_t lane, uint64_t address, size_t size, bool writes) {
    const cf_ptx_region *region = by->warp->block->last_region;
    const uint64_t offset = address - region->address;
    if (offset < region->size && size <= region->size - offset && !writes) return (uint8_t *)region->data + offset;
    return cf_find_global_slowly(by, lane, address, size, writes);
}

// These take any size and alignment.
CF_INLINE bool cf_read_global(const cf_accessor *by, uint32_t lane, uint64_t address, size_t size, void *to) {
    const uint8_t *from = cf_find_global(by, lane, address, size, false);
    if (from) cf_log_read(by->warp->block->log, from, to, size);
    return from;
}
bool cf_write_global(const cf_accessor *by, uint32_t lane, uint64_t address, size_t size, const void *from);

bool cf_report_misaligned(const cf_accessor *by, uint32_t lane, uint64_t address, size_t alignment);
static inline bool cf_check_alignment(const cf_accessor *by, uint32_t lane, uint64_t address, size_t alignment) {
    return address % alignment == 0 || cf_report_misaligned(by, lane, address, alignment);
}

// At a generic address. The size is a power of two, and the address must be a multiple of it.
bool cf_read_memory(const cf_accessor *by, uint32_t lane, uint64_t address, size_t size, void *to);
bool cf_write_memory(const cf_accessor *by, uint32_t lane, uint64_t address, size_t size, const void *from);

// The shared address that an operand gives, in the statement's space or as a generic one.
bool cf_shared_address(const cf_accessor *by, uint32_t lane, const cf_register *item, uint32_t *out);

// What an atomic, a volatile or an ordered access does beside moving bytes. False until the block has the turn, if
// the access reads global memory.
bool cf_begin_strong(cf_accessor *by, const cf_register *address, uint32_t lanes, bool reads, bool synchronises);

// The atomic operation of the form's modifier, on one element.
uint64_t cf_atomic_result(const cf_form *form, cf_dtype dtype, uint64_t old, uint64_t given, bool flushes);

#define CF_ORDER_OF_FLOATS "adds floats in an order that a GPU does not fix; a seed chooses another"
