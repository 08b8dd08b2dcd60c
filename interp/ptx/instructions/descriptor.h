// How tiles lie in shared memory: the swizzles, and the descriptors of wgmma and tcgen05.
#pragma once

#include "interp/machine/access.h"

enum { CF_SWIZZLED_LINE = 128 };

// Each atom moves within its `width` bytes, by the number of its 128-byte line. Without a swizzle, both are a chunk.
typedef struct {
    uint32_t width, atom;
} cf_swizzle;

static inline uint32_t cf_swizzled(uint32_t address, cf_swizzle swizzle) {
    return address ^ (address / CF_SWIZZLED_LINE * swizzle.atom & (swizzle.width - 1));
}

typedef struct {
    uint32_t start, leading, stride; // In bytes.
    cf_swizzle swizzle;              // Zeros, if the descriptor names none that exists.
    bool has_base_offset;
    bool leading_is_address; // That of the bytes of a row which pass the end of their line.
} cf_descriptor;

#define CF_TCGEN05_DESCRIPTOR_BITS (UINT64_C(1) << 52 | UINT64_C(1) << 61) // wgmma lacks these.
#define CF_BASE_OFFSET "has a descriptor with a base offset, which the executor ignores"

// Three fields count chunks in 14 bits, and the top three bits give the swizzle.
static inline cf_descriptor cf_decode_descriptor(uint64_t bits) {
    static const cf_swizzle swizzles[8] = {
        [0] = {CF_CHUNK, CF_CHUNK}, [1] = {128, 32}, [2] = {128, CF_CHUNK}, [4] = {64, CF_CHUNK}, [6] = {32, CF_CHUNK}};
    const uint64_t field = 0x3fff;
    return (cf_descriptor){.start = (uint32_t)(bits & field) * CF_CHUNK,
                           .leading = (uint32_t)(bits >> 16 & field) * CF_CHUNK,
                           .stride = (uint32_t)(bits >> 32 & field) * CF_CHUNK,
                           .swizzle = swizzles[bits >> 61],
                           .has_base_offset = bits >> 61 && bits >> 49 & 7, // It only shifts a swizzle.
                           .leading_is_address = bits >> 52 & 1};
}

enum { CF_MOST_PAIRS = 256 * 64 / (2 * CF_CHUNK) }; // The largest operand has 256 rows of 64 bytes.

// The reading of an operand, line after line. A line is one row of a K-major operand, or one k of the other kind.
//
// A swizzle keeps each pair of chunks together, though perhaps swapped. Where it can, this reads whole pairs, which
// halves the work. The caller then puts them right.
typedef struct {
    cf_batch pieces;
    cf_descriptor place;
    bool is_k_major;
    uint32_t first_byte, end_byte; // Along each line.
    size_t start;                  // Of the data, in the scratch memory.
    uint32_t pairs;
    bool is_swapped[CF_MOST_PAIRS];
} cf_operand_reading;

// The caller has set the fields up to `end_byte`, and the access for single chunks.
void cf_begin_reading(cf_operand_reading *reading);
// False means that the cluster has stopped. The caller finishes the batch.
bool cf_read_lines(cf_operand_reading *reading, uint32_t rank, uint32_t first, uint32_t end);
// On the scratch memory, or on its masks.
void cf_swap_back(const cf_operand_reading *reading, uint8_t *scratch);
