// The special registers, such as %tid.x, whose values are fixed for a thread's life.
#pragma once

#include "interp/ptx/kernel.h"

typedef struct {
    const cf_kernel *kernel;
    const uint32_t *grid, *cluster, *threads; // The extents.
    size_t dynamic_shared_bytes;
    bool is_cooperative, has_explicit_cluster;
    uint32_t rank;             // Of the block in its cluster.
    uint32_t block[3], thread; // The thread's number runs along x first.
} cf_thread_place;

// Where dynamic shared memory starts is known only when the whole kernel is, so it is read as one of them.
#define CF_DYNAMIC_SHARED_START "dynamic shared start"
// Where there are clusters, the address of a shared variable also has its block's rank, as this does.
#define CF_OWN_SHARED_MEMORY "own shared memory"

// SIZE_MAX if there is none of that name.
size_t cf_special_find(const char *name, size_t length);
unsigned cf_special_bits(size_t number);
// Whether it differs from block to block. It is then the same for all threads of one.
bool cf_special_follows_block(size_t number);
uint64_t cf_special_value(size_t number, const cf_thread_place *place);
// Of a thread within its block.
uint32_t cf_thread_coordinate(const uint32_t extents[3], uint32_t thread, size_t axis);
