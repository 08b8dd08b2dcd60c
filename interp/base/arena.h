// Memory that is released all at once. A zeroed cf_arena is empty; one thread uses it at a time.
#pragma once

#include "interp/base/error.h"

typedef struct {
    struct cf_arena_block *blocks;
    char *spare;
    size_t spare_size;
} cf_arena;

// All return zeroed memory, or NULL with the error set. `where` is blamed for a buffer that is too large.
void *cf_alloc(cf_arena *arena, size_t count, size_t size, cf_error *error);
void *cf_alloc_buffer(cf_arena *arena, size_t bytes, cf_location where, cf_error *error); // Aligned for any vector.
char *cf_arena_format(cf_arena *arena, cf_error *error, const char *format, ...) CF_PRINTF(3);

// Makes room for one more item in an array of `count` that only this function has allocated. Returns its new place.
void *cf_grow(cf_arena *arena, void *items, size_t count, size_t size, cf_error *error);

// The arena unmaps the range on release, or at once if it fails.
bool cf_arena_adopt_mapping(cf_arena *arena, void *address, size_t bytes, cf_error *error);

// Takes over all that `other` holds, and leaves it empty.
void cf_arena_absorb(cf_arena *arena, cf_arena *other);
void cf_arena_release(cf_arena *arena);
