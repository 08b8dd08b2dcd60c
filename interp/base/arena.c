#include "interp/base/arena.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { ALIGNMENT = 64, CHUNK = 8192, HUGE_PAGE = 2 << 20 };
#ifdef CF_SEPARATE_ALLOCATIONS // For the fuzzers: a sanitizer cannot see one part of a chunk overrun the next.
enum { SMALL = 0 };
#else
enum { SMALL = 512 };
#endif

struct cf_arena_block {
    struct cf_arena_block *next;
    void *address;
    size_t mapped_bytes; // 0: from malloc.
};

static void release_range(void *address, size_t mapped_bytes) {
    if (mapped_bytes)
        munmap(address, mapped_bytes);
    else
        free(address);
}

static bool adopt(cf_arena *arena, void *address, size_t mapped_bytes) {
    struct cf_arena_block *block = malloc(sizeof *block);
    if (!block) {
        release_range(address, mapped_bytes);
        return false;
    }
    *block = (struct cf_arena_block){arena->blocks, address, mapped_bytes};
    arena->blocks = block;
    return true;
}

bool cf_arena_adopt_mapping(cf_arena *arena, void *address, size_t bytes, cf_error *error) {
    return adopt(arena, address, bytes) || cf_fail(error, CF_NOWHERE, "out of memory");
}

void *cf_alloc_buffer(cf_arena *arena, size_t bytes, cf_location where, cf_error *error) {
    void *address = NULL;
    if (bytes >= HUGE_PAGE) {
        address = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (address != MAP_FAILED && adopt(arena, address, bytes)) {
#ifdef MADV_HUGEPAGE
            madvise(address, bytes, MADV_HUGEPAGE); // Faults on small pages cost more than most ops do.
#endif
            return address;
        }
    } else if (posix_memalign(&address, ALIGNMENT, CF_MAX(bytes, 1U)) == 0 && adopt(arena, address, 0)) {
        return memset(address, 0, bytes);
    }
    cf_error_set(error, where, "out of memory: %zu bytes are not available", bytes);
    return NULL;
}

void *cf_alloc(cf_arena *arena, size_t count, size_t size, cf_error *error) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes)) bytes = SIZE_MAX;
    if (bytes > SMALL) return cf_alloc_buffer(arena, bytes, CF_NOWHERE, error);
    bytes = cf_round_up(CF_MAX(bytes, 1U), sizeof(uint64_t));
    if (bytes > arena->spare_size) {
        char *chunk = cf_alloc_buffer(arena, CHUNK, CF_NOWHERE, error);
        if (!chunk) return NULL;
        arena->spare = chunk;
        arena->spare_size = CHUNK;
    }
    arena->spare += bytes;
    arena->spare_size -= bytes;
    return arena->spare - bytes;
}

char *cf_arena_format(cf_arena *arena, cf_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = cf_alloc(arena, size, 1, error);
    if (!text) return NULL;
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void *cf_grow(cf_arena *arena, void *items, size_t count, size_t size, cf_error *error) {
    if (count & (count - 1)) return items; // The capacity is the next power of two.
    void *larger = cf_alloc(arena, count ? 2 * count : 1, size, error);
    if (larger && count) memcpy(larger, items, count * size);
    return larger;
}

void cf_arena_absorb(cf_arena *arena, cf_arena *other) {
    struct cf_arena_block **end = &other->blocks;
    while (*end) end = &(*end)->next;
    *end = arena->blocks;
    arena->blocks = other->blocks;
    *other = (cf_arena){0};
}

void cf_arena_release(cf_arena *arena) {
    while (arena->blocks) {
        struct cf_arena_block *block = arena->blocks;
        arena->blocks = block->next;
        release_range(block->address, block->mapped_bytes);
        free(block);
    }
    *arena = (cf_arena){0};
}
