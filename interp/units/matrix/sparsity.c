#include "interp/units/matrix/sparsity.h"

enum { NIBBLES = 16 };

bool cf_is_valid_metadata(const cf_mma_unit *unit, uint64_t nibble) {
    const uint64_t first = nibble & 3, second = nibble >> 2;
    if (nibble >= NIBBLES) return false;
    if (unit->flags & CF_TF32) return first % 2 == 0 && second == first + 1;
    return unit->flags & CF_UNORDERED_METADATA ? first != second : first < second;
}

cf_text cf_valid_metadata_text(const cf_mma_unit *unit) {
    enum { LAST = 2 | 3 << 2 }; // Every unit takes this one, and none a larger.
    cf_text list = {0};
    for (unsigned nibble = 0; nibble < LAST; nibble++)
        if (cf_is_valid_metadata(unit, nibble)) cf_append(&list, "%s%u", list.text[0] ? ", " : "", nibble);
    cf_append(&list, " or %d", LAST);
    return list;
}
