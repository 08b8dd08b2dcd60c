#include "interp/ptx/instructions/descriptor.h"

enum { PAIR = 2 * CF_CHUNK, MOST_CHUNKS_IN_LINE = 256 * 4 / CF_CHUNK }; // A transposed operand has 256 rows of 4 bytes.

void cf_begin_reading(cf_operand_reading *reading) {
    const cf_descriptor *place = &reading->place;
    cf_access *access = &reading->pieces.access;
    const uint32_t used_leading = reading->end_byte > place->swizzle.width ? place->leading : 0;
    const uint32_t steps =
        place->start | place->stride | used_leading | place->swizzle.width | reading->first_byte | reading->end_byte;
    if (access->size == CF_CHUNK && !place->leading_is_address && steps % PAIR == 0) access->size = PAIR;
    reading->start = (size_t)(access->data - access->warp->cluster->scratch);
}

// Lines come in groups of eight, or of four where an atom has 32 bytes.
bool cf_read_lines(cf_operand_reading *reading, uint32_t rank, uint32_t first, uint32_t end) {
    const cf_descriptor place = reading->place;
    const uint32_t width = place.swizzle.width, group_shift = place.swizzle.atom == CF_CHUNK ? 3 : 2;
    const bool swaps_offsets = !reading->is_k_major && width == CF_CHUNK,
               reads_pairs = reading->pieces.access.size == PAIR;
    const uint32_t across = swaps_offsets ? place.leading : place.stride,
                   along = swaps_offsets ? place.stride : place.leading;
    const uint32_t left_in_line = CF_SWIZZLED_LINE - place.start % CF_SWIZZLED_LINE,
                   step = reads_pairs ? PAIR : CF_CHUNK;
    uint32_t in_first_line[MOST_CHUNKS_IN_LINE], count = 0;
    for (uint32_t byte = reading->first_byte; byte < reading->end_byte; byte += step) {
        const uint32_t address = place.leading_is_address && byte >= left_in_line
                                     ? place.leading + byte - left_in_line
                                     : place.start + (byte & (width - 1)) + (byte >> __builtin_ctz(width)) * along;
        in_first_line[count++] = cf_shared_address_in(rank, address);
    }
    for (uint32_t line = first; line < end; line++) {
        const uint32_t of_line = (line >> group_shift) * across + (line & ((1U << group_shift) - 1)) * width;
        for (uint32_t i = 0; i < count; i++) {
            const uint32_t address = cf_swizzled(in_first_line[i] + of_line, place.swizzle);
            if (reads_pairs) reading->is_swapped[reading->pairs++] = address & CF_CHUNK;
            if (!cf_add_to_batch(&reading->pieces, address & -step)) return false;
        }
    }
    return true;
}

void cf_swap_back(const cf_operand_reading *reading, uint8_t *scratch) {
    uint8_t *pair = scratch + reading->start;
    for (size_t i = 0, count = reading->pairs; i < count; i++, pair += PAIR) {
        uint8_t chunks[2][CF_CHUNK];
        const size_t first = reading->is_swapped[i];
        memcpy(chunks[0], pair + first * CF_CHUNK, CF_CHUNK);
        memcpy(chunks[1], pair + (1 - first) * CF_CHUNK, CF_CHUNK);
        memcpy(pair, chunks, PAIR);
    }
}
