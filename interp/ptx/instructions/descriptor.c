#include "interp/ptx/instructions/descriptor.h"

enum { MOST_CHUNKS_IN_LINE = 256 * 4 / CF_CHUNK }; // A transposed operand has at most 256 rows of 4 bytes.

// Lines come in groups of eight, or of four where an atom has 32 bytes.
bool cf_add_lines(cf_batch *chunks, const cf_descriptor *place, bool is_k_major, cf_lines lines) {
    const cf_swizzle swizzle = place->swizzle;
    const uint32_t width = swizzle.width, group = swizzle.atom == CF_CHUNK ? 8 : 4;
    const bool swaps_offsets = !is_k_major && width == CF_CHUNK;
    const uint32_t across = swaps_offsets ? place->leading : place->stride,
                   along = swaps_offsets ? place->stride : place->leading;
    uint32_t in_first_line[MOST_CHUNKS_IN_LINE], count = 0;
    for (uint32_t byte = lines.first_byte; byte < lines.end_byte; byte += CF_CHUNK) {
        const uint32_t end_of_line = CF_SWIZZLED_LINE - place->start % CF_SWIZZLED_LINE;
        const uint32_t address = place->leading_is_address && byte >= end_of_line
                                     ? place->leading + byte - end_of_line
                                     : place->start + (byte & (width - 1)) + (byte >> __builtin_ctz(width)) * along;
        in_first_line[count++] = cf_shared_address_in(lines.rank, address);
    }
    uint32_t of_group = lines.first / group * across;
    for (uint32_t line = lines.first; line < lines.end; line++) {
        const uint32_t in_group = line & (group - 1), of_line = of_group + in_group * width;
        for (uint32_t i = 0; i < count; i++)
            if (!cf_add_to_batch(chunks, cf_swizzled(in_first_line[i] + of_line, swizzle))) return false;
        if (in_group == group - 1) of_group += across;
    }
    return true;
}
