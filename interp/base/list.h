// Arrays that grow, and a map from numbers to numbers. Zeroed, each is empty. A function fails only if memory runs out.
#pragma once

#include "interp/base/base.h"

// NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type.
#define CF_LIST_OF(type)                                                                                               \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }
// NOLINTEND(bugprone-macro-parentheses)

bool cf_enlarge(void *items, size_t *capacity, size_t wanted, size_t item_size);

// Makes room for `more` items after the last. The list's owner frees `items`.
#define CF_RESERVE(list, more)                                                                                         \
    (((list).items && (list).count + (more) <= (list).capacity) ||                                                     \
     cf_enlarge(&(list).items, &(list).capacity, (list).count + (more), sizeof *(list).items))
#define CF_PUSH(list, ...) (CF_RESERVE(list, 1) && ((list).items[(list).count++] = (__VA_ARGS__), true))
#define CF_LAST(list) ((list).items[(list).count - 1])

// Lengthens the list with zeroed items until it has at least `wanted`.
#define CF_LENGTHEN(list, wanted)                                                                                      \
    ((wanted) <= (list).count ||                                                                                       \
     (CF_RESERVE(list, (wanted) - (list).count) &&                                                                     \
      (memset((list).items + (list).count, 0, ((wanted) - (list).count) * sizeof *(list).items),                       \
       (list).count = (wanted), true)))

typedef struct {
    struct cf_map_slot {
        uint64_t key;
        uint32_t value; // 0 marks a free slot.
    } * slots;
    size_t count, capacity;
} cf_map;

// 0 for a key that has no value.
uint32_t cf_map_get(const cf_map *map, uint64_t key);
// The value must not be 0.
bool cf_map_set(cf_map *map, uint64_t key, uint32_t value);
void cf_map_clear(cf_map *map);
void cf_map_free(cf_map *map);
