// wgmma. The four warps meet, and the last to come computes the product for all.
#include "interp/ptx/instructions/descriptor.h"
#include "interp/ptx/instructions/handlers.h"
#include "interp/ptx/instructions/product.h"

enum { ROWS = 64, K_BYTES = 32 };

static bool is_sparse(const cf_statement *statement) {
    return ((const cf_product_form *)statement->form->detail)->instruction.flags & CF_SPARSE;
}

static int64_t number_at(const cf_warp *warp, const cf_statement *statement, cf_operand_name operand,
                         int64_t otherwise) {
    return cf_item_count(statement, operand) ? (int32_t)cf_lane_value(warp, cf_items(statement, operand), 0)
                                             : otherwise;
}

// Copies an operand from shared memory, and gives it as [rows][K]. All four warps read B, but each only its rows of A.
static bool load_operand(cf_warp *group, const cf_statement *statement, cf_operand_name operand, bool is_k_major,
                         size_t rows, cf_matrix *matrix) {
    const uint64_t bits = cf_lane_value(group, cf_items(statement, operand), 0);
    const cf_descriptor place = cf_decode_descriptor(bits & ~CF_TCGEN05_DESCRIPTOR_BITS);
    const size_t size = cf_size(matrix->dtype),
                 k_bytes = operand == CF_O_B && is_sparse(statement) ? 2 * K_BYTES : K_BYTES;
    const size_t depth = k_bytes / size, lines = is_k_major ? rows : depth,
                 line_bytes = is_k_major ? k_bytes : rows * size;
    matrix->row_stride = is_k_major ? depth : 1;
    matrix->column_stride = is_k_major ? 1 : rows;
    if (place.has_base_offset) cf_doubt(group, statement, CF_BASE_OFFSET);
    cf_access access = cf_access_by(group, statement, CF_ALL_LANES, CF_READS);
    access.space = CF_SHARED;
    access.owner = operand == CF_O_B ? CF_EVERY_WARP : CF_SOME_WARP;
    access.channel = CF_VIA_WGMMA;
    access.size = CF_CHUNK;
    access.data = matrix->data;
    cf_operand_reading reading = {{access}, place, is_k_major, .end_byte = (uint32_t)line_bytes};
    cf_begin_reading(&reading);
    if (!cf_read_lines(&reading, 0, 0, (uint32_t)lines) || !cf_finish_batch(&reading.pieces)) return false;
    cf_swap_back(&reading, group->cluster->scratch);
    return true;
}

static void negate(cf_matrix matrix, size_t count) {
    const size_t size = cf_size(matrix.dtype);
    for (size_t i = 0; i < count; i++)
        cf_store(size, matrix.data, i, cf_load(size, matrix.data, i) ^ cf_sign_bit(matrix.dtype));
}

static void move_sums(cf_warp *warp, const cf_statement *statement, void *matrix, bool to_registers) {
    const cf_product_form *form = statement->form->detail;
    const cf_layout *layout = &form->product.layouts[CF_OPERAND_D];
    const cf_register *items = statement->operands;
    const size_t first = warp->number % CF_WARPGROUP * CF_LANES;
    for (uint32_t lane = 0; lane < CF_LANES; lane++) {
        if (to_registers)
            cf_matrix_to_registers(warp, lane, items, layout, first + lane, matrix);
        else
            cf_registers_to_matrix(warp, lane, items, layout, first + lane, matrix);
    }
}

// A warp's rows are one strip, so sums of 32 bits can go straight from its registers to a tile and back.
static void multiply_in_registers(cf_warp *group, const cf_statement *statement, cf_matrix a, cf_matrix b,
                                  bool keeps_sums) {
    const cf_product_form *form = statement->form->detail;
    const cf_tile *shape = &form->instruction.tile;
    cf_product_room *room = cf_room_of(group);
    cf_sums_mover *const to_tile = CF_SIMD_PICK(form->engine.isa, cf_sums_to_tile);
    cf_sums_mover *const from_tile = CF_SIMD_PICK(form->engine.isa, cf_sums_from_tile);
    cf_packed strips[CF_WARPGROUP];
    for (size_t i = 0; i < CF_WARPGROUP; i++)
        strips[i] =
            cf_pack_strip(&form->engine, cf_matrix_at(a, i * CF_TILE_ROWS, 0), CF_TILE_ROWS, shape->k, room->strips[i]);
    for (size_t column = 0; column < shape->n; column += CF_TILE_COLUMNS) {
        const size_t columns = CF_MIN(shape->n - column, (size_t)CF_TILE_COLUMNS);
        const cf_packed panel =
            cf_pack_panel(&form->engine, cf_matrix_at(b, 0, column), shape->k, columns, room->panel);
        const cf_register *items = statement->operands + column / 2;
        for (size_t i = 0; i < CF_WARPGROUP; i++) {
            if (!keeps_sums || columns < CF_TILE_COLUMNS) memset(room->tile, 0, CF_TILE_SIZE * sizeof(float));
            float *registers[CF_TILE_COLUMNS / 2];
            for (size_t j = 0; j < columns / 2; j++) registers[j] = (float *)group[i].rows[items[j].row];
            if (keeps_sums) to_tile(registers, columns / 2, (float *)room->tile);
            cf_multiply_tile(&form->engine, &strips[i], &panel, room->tile);
            from_tile(registers, columns / 2, (float *)room->tile);
        }
    }
}

// Whatever its dtype, a register of A holds half of K for 8 rows, one in each quad. The upper rows come first.
static void copy_registers_of_a(const cf_warp *group, const cf_register *items, uint8_t (*rows)[K_BYTES]) {
    for (size_t warp = 0; warp < CF_WARPGROUP; warp++)
        for (size_t i = 0; i < 4; i++)
            for (size_t quad = 0; quad < 8; quad++)
                memcpy(&rows[16 * warp + i % 2 * 8 + quad][i / 2 * CF_CHUNK], &group[warp].rows[items[i].row][4 * quad],
                       CF_CHUNK);
}

static bool load_factors(cf_warp *group, const cf_statement *statement, cf_matrix *a, cf_matrix *b) {
    const cf_product_form *form = statement->form->detail;
    const cf_layout *layouts = form->product.layouts;
    cf_product_room *room = cf_room_of(group);
    *b = (cf_matrix){layouts[CF_OPERAND_B].dtype, room->b};
    if (!load_operand(group, statement, CF_O_B, !number_at(group, statement, CF_O_TRANSPOSE_B, 0),
                      form->instruction.tile.n, b))
        return false;
    *a = (cf_matrix){layouts->dtype, room->a, layouts->columns, 1};
    if (cf_item_count(statement, CF_O_A) == 1)
        return load_operand(group, statement, CF_O_A, !number_at(group, statement, CF_O_TRANSPOSE_A, 0), ROWS, a);
    if (form->has_engine) {
        copy_registers_of_a(group, cf_items(statement, CF_O_A), (void *)room->a);
        return true;
    }
    for (uint32_t thread = 0; thread < CF_WARPGROUP * CF_LANES; thread++)
        cf_registers_to_matrix(&group[thread / CF_LANES], thread % CF_LANES, cf_items(statement, CF_O_A), layouts,
                               thread, room->a);
    return true;
}

static bool multiply(cf_warp *group, const cf_statement *statement, uint32_t lanes) {
    const cf_product_form *form = statement->form->detail;
    const cf_layout *sums = &form->product.layouts[CF_OPERAND_D];
    cf_product_room *room = cf_room_of(group);
    cf_matrix a, b;
    if (!load_factors(group, statement, &a, &b)) return false;
    for (size_t i = 0; is_sparse(statement) && i < CF_WARPGROUP; i++)
        if (!cf_take_metadata(&group[i], statement, i * CF_LANES, a)) return false;
    if (!group->cluster->on_masks && number_at(group, statement, CF_O_SIGN_OF_A, 1) < 0)
        negate(a, cf_layout_elements(&form->product.layouts[CF_OPERAND_A]));
    if (!group->cluster->on_masks && number_at(group, statement, CF_O_SIGN_OF_B, 1) < 0)
        negate(b, cf_layout_elements(&form->product.layouts[CF_OPERAND_B]));
    const bool keeps_sums = number_at(group, statement, CF_O_KEEPS_SUMS, 1);
    const bool needs_no_conversion =
        sums->dtype == form->engine.lane && (sums->dtype == CF_I32 || form->product.unit.fixes_nan);
    if (form->has_engine && needs_no_conversion && !group->cluster->on_masks) {
        multiply_in_registers(group, statement, a, cf_transposed(b), keeps_sums);
        return true;
    }
    if (!keeps_sums) memset(room->c, 0, cf_layout_elements(sums) * cf_size(sums->dtype));
    for (size_t i = 0; keeps_sums && i < CF_WARPGROUP; i++) move_sums(&group[i], statement, room->c, false);
    cf_multiply_in_room(group, form, a, cf_transposed(b));
    for (size_t i = 0; i < CF_WARPGROUP; i++) move_sums(&group[i], statement, room->d, true);
    return true;
}

static bool run_product(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const size_t first = warp->number - warp->number % CF_WARPGROUP;
    cf_warp *group = &warp->block->warps[first];
    if (!cf_require_whole_warp(warp, statement, lanes)) return false;
    if (first + CF_WARPGROUP > warp->cluster->grid->warps)
        return cf_fault(warp, statement, 0, CF_PTX_ILLEGAL, "it needs a warpgroup of 128 threads");
    warp->product = statement;
    for (size_t i = 0; i < CF_WARPGROUP; i++) warp->is_blocked |= group[i].product != statement;
    if (warp->is_blocked) return true;
    for (size_t i = 0; i < CF_WARPGROUP; i++) {
        group[i].is_blocked = false;
        group[i].product = NULL;
    }
    return multiply(group, statement, lanes) &&
           cf_tell((cf_signal){group, statement, lanes, CF_MULTIPLIES, .repeat = multiply});
}

static bool run_commit(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    return cf_tell((cf_signal){warp, statement, lanes, CF_COMMITS, .channel = CF_VIA_WGMMA});
}

static bool run_wait(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const uint64_t pending = cf_lane_value(warp, cf_items(statement, CF_O_COUNT), cf_first_lane(lanes));
    return cf_tell((cf_signal){warp, statement, lanes, CF_AWAITS, .channel = CF_VIA_WGMMA, .pending = pending});
}

static bool accepts_product(const cf_statement *statement) {
    const cf_layout *layouts = ((const cf_product_form *)statement->form->detail)->product.layouts;
    for (size_t i = 0; i < cf_item_count(statement, CF_O_D); i++)
        if (statement->operands[i].bits != 32 ||
            (i % 2 && statement->operands[i].row == statement->operands[i - 1].row))
            return false;
    const bool a_is_shared = cf_item_count(statement, CF_O_A) == 1;
    return cf_item_count(statement, CF_O_D) == cf_register_count(&layouts[CF_OPERAND_D]) &&
           (a_is_shared || cf_item_count(statement, CF_O_A) == cf_register_count(layouts)) &&
           cf_item_count(statement, CF_O_TRANSPOSE_A) == (a_is_shared && cf_item_count(statement, CF_O_TRANSPOSE_B));
}

// clang-format off
const cf_binding cf_warpgroup_bindings[] = {
    {CF_OP_WGMMA_MMA_ASYNC, .run = run_product, .flow = CF_OF_WARP, .prepare = cf_prepare_product, .accepts = accepts_product},
    {CF_OP_WGMMA_FENCE, .run = cf_run_nothing, .flow = CF_OF_WARP},
    {CF_OP_WGMMA_COMMIT_GROUP, .run = run_commit, .flow = CF_OF_WARP},
    {CF_OP_WGMMA_WAIT_GROUP, .run = run_wait, .flow = CF_OF_WARP},
    {0},
};
// clang-format on
