#include "interp/units/matrix/layout.h"

const char *const cf_operand_names[] = {"a lhs", "b rhs", "c acc", "d", "a_scale", "b_scale", "metadata", NULL};

// Reads the bits of one number, fills in what each of its values adds to the position, and returns how many it has.
static size_t read_bits(const char *text, const cf_layout *layout, char row_letter, uint16_t *parts) {
    size_t count = 1;
    parts[0] = 0;
    while (*text && *text != '|') {
        const char letter = *text++;
        if (letter == ' ') continue;
        int first = 0, last = 0;
        if (letter != 'x') first = last = *text++ - '0';
        if (*text == '-') {
            last = text[1] - '0';
            text += 2;
        }
        size_t step = letter == row_letter ? layout->columns : 1;
        if (letter == 'b') step = layout->rows * layout->columns;
        if (letter == 'x') step = 0;
        for (int bit = first; bit <= last; bit++, count *= 2)
            for (size_t i = 0; i < count; i++) parts[count + i] = (uint16_t)(parts[i] + (step << bit));
    }
    return count;
}

static unsigned slot_bits(const cf_instruction *instruction, cf_operand operand, cf_dtype dtype) {
    const bool is_factor = operand <= CF_OPERAND_B, of_amd = instruction->tile.lanes == 64;
    if (operand == CF_OPERAND_METADATA) return 4;
    return is_factor && (instruction->flags & CF_PACKED_FP4 || of_amd) ? (unsigned)cf_bit_width(dtype)
                                                                       : 8 * (unsigned)cf_size(dtype);
}

cf_layout cf_layout_of(const cf_instruction *instruction, cf_operand operand) {
    const cf_tile *tile = &instruction->tile;
    const cf_intrinsic *row = instruction->row;
    const size_t stored = cf_stored_depth(instruction), scales = row->scale ? stored / tile->scale_block : 0;
    const size_t groups = instruction->flags & CF_SPARSE ? stored / cf_kept_per_group(instruction->flags) : 0;
    const cf_dtype dtypes[] = {row->a, row->b, row->c, row->d, row->scale, row->scale, CF_U8};
    const char *const texts[] = {tile->a, tile->b, tile->c, tile->c, tile->a_scale, tile->b_scale, tile->metadata};
    const size_t rows[] = {tile->m, tile->k, tile->m, tile->m, tile->m, scales, tile->m};
    const size_t columns[] = {stored, tile->n, tile->n, tile->n, scales, tile->n, groups};
    cf_layout layout = {dtypes[operand],  tile->blocks, rows[operand],
                        columns[operand], tile->lanes,  .slot_bits = slot_bits(instruction, operand, dtypes[operand])};
    if (layout.dtype == CF_E2M1 && layout.slot_bits == 8) layout.shift = 2;
    if (!texts[operand]) return layout;
    const char row_letter = operand == CF_OPERAND_B || operand == CF_OPERAND_B_SCALE ? 'k' : 'm';
    layout.slots = read_bits(texts[operand], &layout, row_letter, layout.slot_part);
    read_bits(strchr(texts[operand], '|') + 1, &layout, row_letter, layout.lane_part);
    // The table gives wgmma's layout at its largest N; a smaller one has the first of those slots.
    if (instruction->flags & CF_WGMMA && operand != CF_OPERAND_METADATA)
        layout.slots = cf_layout_elements(&layout) / layout.lanes;
    return layout;
}

size_t cf_layout_copy(const cf_layout *layout, size_t lane) {
    size_t earlier = 0;
    for (size_t other = 0; other < lane; other++) earlier += layout->lane_part[other] == layout->lane_part[lane];
    return earlier;
}

void cf_layout_owners(const cf_layout *layout, uint16_t *out_owners) {
    for (size_t lane = layout->lanes; lane-- > 0;)
        for (size_t slot = layout->slots; slot-- > 0;)
            out_owners[cf_layout_position(layout, lane, slot)] = (uint16_t)(lane * layout->slots + slot);
}

cf_text cf_layout_registers(const cf_layout *layout) {
    const size_t packed = 32 / layout->slot_bits;
    if (packed < 2 || layout->slots % packed) return cf_format("%zu x %s", layout->slots, cf_dtype_name(layout->dtype));
    return cf_format("%zu x %sx%zu", layout->slots / packed, cf_dtype_name(layout->dtype), packed);
}
