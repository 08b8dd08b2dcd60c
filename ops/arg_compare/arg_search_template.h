// The preset searches for one width of key. Define KEY, KEY_MIN, KEY_MAX and NAMED(name), then include this.
// Every preset is "the first highest key"; the loops are plain, for the compiler to vectorise.

CF_INLINE KEY NAMED(key_of)(key_rule rule, const void *values, size_t index) {
    const KEY bits = (KEY)cf_load(rule.size, values, index);
    if (!rule.is_float) return bits ^ (KEY)rule.flip;
    const KEY magnitude = bits & (KEY)(rule.sign - 1),
              key = (bits ^ (KEY)rule.flip) & (KEY)rule.sign ? -magnitude : magnitude;
    const bool nan = (magnitude > (KEY)rule.largest) | (rule.size == 1 && bits == (KEY)rule.nan);
    return (key & ~-(KEY)nan) | ((rule.nan_wins ? KEY_MAX : KEY_MIN) & -(KEY)nan);
}

CF_INLINE size_t NAMED(search_row)(key_rule rule, const void *values, size_t length) {
    enum { BLOCK = 512 };
    KEY best = KEY_MIN;
    size_t best_block = 0;
    for (size_t block = 0; block < length; block += BLOCK) {
        const size_t end = CF_MIN(block + BLOCK, length);
        KEY highest = KEY_MIN;
        for (size_t i = block; i < end; i++) {
            const KEY key = NAMED(key_of)(rule, values, i);
            highest = CF_MAX(highest, key);
        }
        best_block = highest > best ? block : best_block;
        best = CF_MAX(best, highest);
    }
    const char *start = (const char *)values + best_block * rule.size;
    const KEY count = (KEY)CF_MIN(length - best_block, (size_t)BLOCK);
    KEY first = BLOCK;
    for (KEY i = 0; i < count; i++) {
        const KEY found = i | (-(KEY)(NAMED(key_of)(rule, start, (size_t)i) != best) & BLOCK);
        first = CF_MIN(first, found);
    }
    return best_block + (size_t)first;
}

CF_INLINE void NAMED(search)(key_rule rule, const char *values, size_t length, size_t stride, size_t columns,
                             size_t *out_positions) {
    if (stride == 1) {
        *out_positions = NAMED(search_row)(rule, values, length);
        return;
    }
    _Alignas(64) KEY best[CF_MAX_ARG_COLUMNS], positions[CF_MAX_ARG_COLUMNS];
    for (size_t i = 0; i < columns; i++) {
        best[i] = KEY_MIN;
        positions[i] = 0;
    }
    for (KEY position = 0; position < (KEY)length; position++, values += stride * rule.size) {
        for (size_t i = 0; i < columns; i++) {
            const KEY key = NAMED(key_of)(rule, values, i), held = best[i], wins = -(KEY)(key > held);
            positions[i] = CF_MAX(positions[i], position & wins);
            best[i] = CF_MAX(held, key);
        }
    }
    for (size_t i = 0; i < columns; i++) out_positions[i] = (size_t)positions[i];
}

#undef KEY
#undef KEY_MIN
#undef KEY_MAX
#undef NAMED
