#include "conformance/runners/device/cache.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

typedef struct {
    XXH128_hash_t hash;
    void *kernel;
} entry;

void **cf_cached_kernel(void **cache, const char *source, cf_error *error) {
    entry *fresh = calloc(1, sizeof *fresh);
    if (fresh) fresh->hash = XXH3_128bits(source, strlen(source));
    entry **found = fresh ? tsearch(fresh, cache, XXH128_cmp) : NULL;
    if (!found || *found != fresh) free(fresh);
    if (!found) cf_error_set(error, CF_NOWHERE, "out of memory");
    return found ? &(*found)->kernel : NULL;
}
