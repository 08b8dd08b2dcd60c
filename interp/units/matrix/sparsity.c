#include "interp/units/matrix/sparsity.h"

enum { NIBBLES = 16 };

bool cf_is_valid_metadata(const cf_mma_unit *unit, uint64_t nibble) {
    const uint64_t first = nibble & 3, second = nibble >> 2;
    if (nibble >= NIBBLES) return false;
    if (unit->flags & CF_TF32) return first % 2 == 0 && second == first + 1;
    return unit->flags & CF_UNORDERED_METADATA ? first != second : first < second;
}

bool cf_settle_metadata(const cf_mma_unit *unit, cf_matrix row_of_a, size_t group, uint8_t *nibble) {
    enum { FIRST_TWO = 0 | 1 << 2 };
    if (cf_is_valid_metadata(unit, *nibble)) return true;
    const size_t kept = cf_kept_per_group(unit->flags);
    for (size_t i = 0; i < kept; i++)
        if (cf_matrix_get(row_of_a, 0, group * kept + i)) return false;
    *nibble = FIRST_TWO;
    return true;
}

cf_text cf_valid_metadata_text(const cf_mma_unit *unit) {
    enum { LAST = 2 | 3 << 2 }; // Every unit takes this one, and none a larger.
    cf_text list = {0};
    for (unsigned nibble = 0; nibble < LAST; nibble++)
        if (cf_is_valid_metadata(unit, nibble)) cf_append(&list, "%s%u", list.text[0] ? ", " : "", nibble);
    cf_append(&list, " or %d", LAST);
    return list;
}
