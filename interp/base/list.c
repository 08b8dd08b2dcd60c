#include "interp/base/list.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 16 };

bool cf_enlarge(void *items, size_t *capacity, size_t wanted, size_t item_size) {
    const size_t larger = CF_MAX(CF_MAX(2 * *capacity, wanted), (size_t)FIRST_CAPACITY);
    void *moved = reallocarray(*(void **)items, larger, item_size);
    if (!moved) return false;
    *(void **)items = moved;
    *capacity = larger;
    return true;
}

// Fibonacci hashing: the factor is 2^64 over the golden ratio.
static struct cf_map_slot *slot_of(const cf_map *map, uint64_t key) {
    const size_t last = map->capacity - 1;
    size_t slot = key * UINT64_C(0x9e3779b97f4a7c15) >> 32 & last;
    while (map->slots[slot].value && map->slots[slot].key != key) slot = (slot + 1) & last;
    return &map->slots[slot];
}

uint32_t cf_map_get(const cf_map *map, uint64_t key) { return map->count ? slot_of(map, key)->value : 0; }

static bool double_capacity(cf_map *map) {
    cf_map larger = {.count = map->count, .capacity = CF_MAX(2 * map->capacity, (size_t)FIRST_CAPACITY)};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots) return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value) *slot_of(&larger, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = larger;
    return true;
}

bool cf_map_set(cf_map *map, uint64_t key, uint32_t value) {
    if (2 * map->count >= map->capacity && !double_capacity(map)) return false;
    struct cf_map_slot *slot = slot_of(map, key);
    map->count += !slot->value;
    *slot = (struct cf_map_slot){key, value};
    return true;
}

void cf_map_clear(cf_map *map) {
    if (map->count) memset(map->slots, 0, map->capacity * sizeof *map->slots);
    map->count = 0;
}

void cf_map_free(cf_map *map) {
    free(map->slots);
    *map = (cf_map){0};
}
