#include "ops/mma/sparsity.h"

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

bool cf_check_metadata(cf_call *call, size_t operand, const cf_mma_unit *unit) {
    const cf_tensor *metadata = call->in[operand];
    if (!metadata) return true;
    bool valid[UINT8_MAX + 1];
    for (size_t code = 0; code < CF_COUNT(valid); code++) valid[code] = cf_is_valid_metadata(unit, code);
    const uint8_t *codes = metadata->data;
    for (size_t i = 0; i < metadata->count; i++) {
        if (valid[codes[i]]) continue;
        cf_error_set(call->error, metadata->where, "%s%s is %d, which is not valid metadata", metadata->name,
                     cf_coordinates_text(&metadata->shape, i).text, codes[i]);
        return cf_hint(call->error, "each element is i0 + 4 * i1 for one group, here %s",
                       cf_valid_metadata_text(unit).text);
    }
    return true;
}
