#include "interp/units/matrix/registers.h"

#include "interp/units/matrix/fragments.h"

// The largest operand of any instruction is wgmma's accumulator: 64 x 256 elements of 4 bytes.
enum { MAX_OPERAND_BYTES = 64 * 256 * 4 };

cf_register_product cf_register_product_of(const cf_target *target, const cf_instruction *instruction) {
    cf_register_product product = {cf_mma_unit_of(target, instruction)};
    for (cf_operand i = CF_OPERAND_A; i < CF_OPERAND_COUNT; i++) product.layouts[i] = cf_layout_of(instruction, i);
    product.nan = cf_gemm_nan(target, &product.unit, &(cf_tensor){.dtype = product.unit.d});
    return product;
}

static cf_scales scales_of(const cf_mma_unit *unit, cf_matrix by_lines, size_t lines) {
    if (!unit->scale) return (cf_scales){0};
    return (cf_scales){by_lines,
                       lines,
                       unit->k / unit->scale_block,
                       1,
                       unit->scale_block,
                       .ignores_sign = unit->flags & CF_PACKED_FP4};
}

cf_product cf_product_of_operands(const cf_register_product *product, const cf_matrix matrices[CF_OPERAND_COUNT]) {
    const cf_layout *d = &product->layouts[CF_OPERAND_D];
    return (cf_product){matrices[CF_OPERAND_A],
                        matrices[CF_OPERAND_B],
                        matrices[CF_OPERAND_C],
                        matrices[CF_OPERAND_D],
                        scales_of(&product->unit, matrices[CF_OPERAND_A_SCALE], d->rows),
                        scales_of(&product->unit, cf_transposed(matrices[CF_OPERAND_B_SCALE]), d->columns),
                        matrices[CF_OPERAND_METADATA]};
}

static cf_matrix as_matrix(const cf_layout *layout, const void *registers, void *room) {
    const cf_matrix matrix = {layout->dtype, layout->slots ? room : (void *)registers, layout->columns, 1};
    if (layout->slots) cf_fragments_store(layout, 1, registers, matrix);
    return matrix;
}

void cf_multiply_registers(const cf_register_product *product, const void *a, const void *b, const void *c, void *d) {
    const cf_layout *layouts = product->layouts, *out = &layouts[CF_OPERAND_D];
    _Alignas(8) char room[CF_OPERAND_D][MAX_OPERAND_BYTES];
    const cf_matrix left = as_matrix(&layouts[CF_OPERAND_A], a, room[CF_OPERAND_A]);
    const cf_matrix right = as_matrix(&layouts[CF_OPERAND_B], b, room[CF_OPERAND_B]);
    const cf_matrix addend = as_matrix(&layouts[CF_OPERAND_C], c, room[CF_OPERAND_C]);
    const size_t depth = layouts[CF_OPERAND_A].columns;
    for (size_t place = 0; place < out->lanes * out->slots; place++) {
        // The blocks of an instruction lie one below the other.
        const size_t position = cf_layout_position(out, place / out->slots, place % out->slots);
        const size_t row = position / out->columns, column = position % out->columns, block = row / out->rows;
        const uint64_t sum =
            cf_mma_element(&product->unit, cf_matrix_at(left, row, 0), cf_matrix_at(right, block * depth, column),
                           depth, cf_matrix_get(addend, row, column), product->nan);
        cf_store(cf_size(out->dtype), d, place, sum);
    }
}
