// Which lane a lane reads in each kind of shuffle.
#pragma once

#include "interp/base/base.h"

// Lane `own` reads lane (own & keep) ^ flip.
typedef struct {
    size_t keep, flip;
} cf_shuffle;

static inline cf_shuffle cf_shuffle_xor(size_t mask) { return (cf_shuffle){SIZE_MAX, mask}; }
// Each group of `width` lanes, a power of two, reads its lane of that index.
static inline cf_shuffle cf_shuffle_broadcast(size_t width, size_t index) { return (cf_shuffle){~(width - 1), index}; }
static inline size_t cf_shuffle_source(cf_shuffle shuffle, size_t own) { return (own & shuffle.keep) ^ shuffle.flip; }
