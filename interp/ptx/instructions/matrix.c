// A warp's matrix instructions: mma.sync, wmma, and those that move 8 x 8 matrices.
#include "interp/ptx/instructions/handlers.h"
#include "interp/ptx/instructions/product.h"

enum { SIDE = 8, ROW_BYTES = 16 }; // Of a matrix of 16-bit elements. One register of each lane holds it, row by row.

static const cf_product_form *detail_of(const cf_statement *statement) { return statement->form->detail; }

static bool multiply_fragments(cf_warp *warp, const cf_statement *statement) {
    const cf_product_form *form = detail_of(statement);
    cf_fragments fragments = {.b_count = cf_item_count(statement, CF_O_B)};
    for (size_t i = 0; i < 4; i++) {
        fragments.d[i] = (float *)warp->rows[cf_items(statement, CF_O_D)[i].row];
        fragments.a[i] = warp->rows[cf_items(statement, CF_O_A)[i % (2 * fragments.b_count)].row];
        fragments.b[i % 2] = warp->rows[cf_items(statement, CF_O_B)[i % fragments.b_count].row];
        fragments.c[i] = (const float *)warp->rows[cf_items(statement, CF_O_C)[i].row];
    }
    return form->on_fragments(&form->product.unit, &fragments);
}

// Under m8n8k4, a warp is four pairs of quads, each with a product of its own.
static uint32_t lane_at(const cf_layout *layout, size_t product, size_t place) {
    return (uint32_t)(layout->lanes == CF_LANES ? place : 4 * product + place % 4 + place / 4 * 16);
}

static bool take_extras(cf_warp *warp, const cf_statement *statement, cf_matrix a) {
    const cf_mma_unit *unit = &detail_of(statement)->product.unit;
    if (unit->flags & CF_SPARSE && !cf_take_metadata(warp, statement, 0, a)) return false;
    return !unit->scale ||
           (cf_take_scales(warp, statement, CF_OPERAND_A_SCALE) && cf_take_scales(warp, statement, CF_OPERAND_B_SCALE));
}

static bool run_product(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_product_form *form = detail_of(statement);
    const cf_layout *layouts = form->product.layouts, *a = &layouts[CF_OPERAND_A], *b = &layouts[CF_OPERAND_B];
    cf_product_room *room = cf_room_of(warp);
    void *const matrices[] = {room->a, room->b, room->c};
    if (!cf_require_whole_warp(warp, statement, lanes)) return false;
    if (form->on_fragments && !warp->cluster->on_masks && multiply_fragments(warp, statement)) return true;
    for (size_t product = 0; product * a->lanes < CF_LANES; product++) {
        for (cf_operand i = CF_OPERAND_A; i <= CF_OPERAND_C; i++)
            for (size_t place = 0; place < a->lanes; place++)
                cf_registers_to_matrix(warp, lane_at(a, product, place), cf_items(statement, CF_O_A + i), &layouts[i],
                                       place, matrices[i]);
        const cf_matrix left = {a->dtype, room->a, a->columns, 1};
        if (!take_extras(warp, statement, left)) return false;
        cf_multiply_in_room(warp, form, left, (cf_matrix){b->dtype, room->b, b->columns, 1});
        for (size_t place = 0; place < a->lanes; place++)
            cf_matrix_to_registers(warp, lane_at(a, product, place), statement->operands, &layouts[CF_OPERAND_D], place,
                                   room->d);
    }
    return true;
}

static bool fits(const cf_statement *statement, cf_operand_name operand, const cf_layout *layout) {
    for (size_t i = 0; i < cf_item_count(statement, operand); i++)
        if ((cf_items(statement, operand)[i].bits > 32) != (cf_size(layout->dtype) == 8)) return false;
    return cf_item_count(statement, operand) == cf_register_count(layout);
}

static bool accepts_product(const cf_statement *statement) {
    const cf_layout *layouts = detail_of(statement)->product.layouts;
    const cf_mma_unit *unit = &detail_of(statement)->product.unit;
    if (unit->scale &&
        (cf_item_count(statement, CF_O_SCALE_OF_A) != 1 || cf_item_count(statement, CF_O_SCALE_OF_B) != 1 ||
         cf_item_count(statement, CF_O_SELECTORS_OF_A) != 2 || cf_item_count(statement, CF_O_SELECTORS_OF_B) != 2))
        return false;
    return fits(statement, CF_O_D, &layouts[CF_OPERAND_D]) && fits(statement, CF_O_A, &layouts[CF_OPERAND_A]) &&
           fits(statement, CF_O_B, &layouts[CF_OPERAND_B]) && fits(statement, CF_O_C, &layouts[CF_OPERAND_C]);
}

static cf_operand_name moved_operand(const cf_statement *statement) {
    return cf_item_count(statement, CF_O_D) ? CF_O_D : CF_O_A;
}

static cf_operand fragment_of(const cf_form *form) {
    switch (form->opcode) {
    case CF_OP_WMMA_LOAD_A: return CF_OPERAND_A;
    case CF_OP_WMMA_LOAD_B: return CF_OPERAND_B;
    case CF_OP_WMMA_LOAD_C: return CF_OPERAND_C;
    default: return CF_OPERAND_D;
    }
}

static const cf_layout *moved_layout(const cf_statement *statement) {
    return &detail_of(statement)->product.layouts[fragment_of(statement->form)];
}

// What the accesses that ptxas makes of it need at the start of each line: a row of ldmatrix, or two elements. CUDA's
// manual asks for more.
static size_t line_alignment(const cf_form *form, size_t size) {
    const cf_operand fragment = fragment_of(form);
    const bool by_columns = cf_has(form, CF_M_COL), runs_along_k = by_columns == (fragment == CF_OPERAND_B);
    if (fragment >= CF_OPERAND_C) {
        const bool is_square = form->mnemonic.m == 16 && form->mnemonic.n == 16;
        return is_square && (size == 2 || !by_columns) ? 2 * size : size;
    }
    if (size > 2 || (size == 1 && !runs_along_k)) return size;
    return form->spaces[0] == CF_SHARED ? ROW_BYTES : sizeof(uint32_t);
}

// wmma.load and wmma.store.
static bool run_fragment_move(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_layout *layout = moved_layout(statement);
    const bool loads = statement->operands->is_written, by_columns = cf_has(statement->form, CF_M_COL);
    const size_t size = cf_size(layout->dtype), line = by_columns ? layout->rows : layout->columns;
    const uint64_t start = cf_address(warp, cf_items(statement, CF_O_ADDRESS), 0);
    const uint64_t stride =
        cf_item_count(statement, CF_O_STRIDE) ? cf_lane_value(warp, cf_items(statement, CF_O_STRIDE), 0) : line;
    uint8_t *matrix = warp->cluster->scratch;
    if (!cf_require_whole_warp(warp, statement, lanes)) return false;
    const size_t alignment = line_alignment(statement->form, size);
    const uint64_t suspect_line = start % alignment ? start : start + stride * size;
    if (suspect_line % alignment && !warp->cluster->on_masks)
        return cf_report_misaligned(warp, statement, 0, suspect_line, alignment);
    for (uint32_t lane = 0; !loads && lane < CF_LANES; lane++)
        cf_registers_to_matrix(warp, lane, cf_items(statement, CF_O_A), layout, lane, matrix);
    cf_batch elements = {cf_access_by(warp, statement, lanes, loads ? CF_READS : CF_WRITES)};
    elements.access.owner = CF_ALL_TOGETHER;
    elements.access.size = (uint32_t)size;
    elements.access.data = matrix;
    for (size_t row = 0; row < layout->rows; row++)
        for (size_t column = 0; column < layout->columns; column++)
            if (!cf_add_to_batch(&elements,
                                 start + (by_columns ? column * stride + row : row * stride + column) * size))
                return false;
    if (!cf_finish_batch(&elements)) return false;
    for (uint32_t lane = 0; loads && lane < CF_LANES; lane++)
        cf_matrix_to_registers(warp, lane, statement->operands, layout, lane, matrix);
    return true;
}

static bool takes_fragment(const cf_intrinsic *row, const cf_form *form) {
    const cf_dtype dtypes[] = {row->a, row->b, row->c, row->d};
    const cf_mnemonic *shape = &form->mnemonic;
    return row->flags & CF_OPAQUE && row->tile->m == shape->m && row->tile->n == shape->n && row->tile->k == shape->k &&
           dtypes[fragment_of(form)] == form->to->dtype;
}

// The layouts are those of a wmma that takes such a fragment.
static bool prepare_fragment_move(cf_form *form, const cf_decoder *decoder) {
    for (const cf_intrinsic *row = cf_intrinsics; row->name; row++) {
        if (!cf_target_has(decoder->target, row) || !takes_fragment(row, form)) continue;
        const bool is_bound = cf_bind_product(form, (cf_instruction){row, *row->tile, row->flags}, decoder);
        form->evidence = CF_DEFINED;
        return is_bound;
    }
    return false;
}

static bool accepts_fragment_move(const cf_statement *statement) {
    return fits(statement, moved_operand(statement), moved_layout(statement));
}

static void copy_matrix(const cf_form *form, const void *from, void *to) {
    const uint16_t(*restrict rows)[SIDE] = from;
    uint16_t(*restrict columns)[SIDE] = to;
    if (!cf_has(form, CF_M_TRANS)) {
        memcpy(to, from, (size_t)SIDE * ROW_BYTES);
        return;
    }
    for (size_t row = 0; row < SIDE; row++)
        for (size_t column = 0; column < SIDE; column++) columns[column][row] = rows[row][column];
}

// A row of 16 packed elements, and then padding, becomes one of 16 bytes with an element in the low bits of each.
static void unpack_row(uint8_t row[ROW_BYTES], unsigned bits) {
    cf_u128 packed;
    memcpy(&packed, row, sizeof packed);
    for (size_t i = 0; i < ROW_BYTES; i++) row[i] = (uint8_t)cf_extend((uint64_t)(packed >> i * bits), bits, false);
}

// The matrices of bytes. One of 16 x 16 is transposed, and fills two registers with 8 of its new rows each.
static void give_bytes(cf_warp *warp, const cf_statement *statement, const uint8_t (*loaded)[ROW_BYTES]) {
    const cf_form *form = statement->form;
    const size_t count = cf_item_count(statement, CF_O_D);
    uint8_t rows[CF_LANES][ROW_BYTES];
    memcpy(rows, loaded, count * SIDE * ROW_BYTES);
    for (size_t row = 0; row < count * SIDE; row++) unpack_row(rows[row], cf_element_bits(form->from));
    for (size_t i = 0; i < count; i++) {
        uint8_t(*held)[ROW_BYTES] = (void *)warp->rows[cf_items(statement, CF_O_D)[i].row];
        for (size_t row = 0; row < SIDE; row++)
            for (size_t column = 0; column < ROW_BYTES; column++)
                held[row][column] = form->shape == CF_M_M16N16 ? rows[i / 2 * ROW_BYTES + column][i % 2 * SIDE + row]
                                                               : rows[i * SIDE + row][column];
    }
}

// A register of bytes goes to 8 rows of 16, as in CUTLASS's SM100_U8x4_STSM_T.
static void take_bytes(const uint32_t *words, uint8_t (*rows)[ROW_BYTES]) {
    for (size_t lane = 0; lane < CF_LANES; lane++)
        for (size_t byte = 0; byte < 4; byte++)
            rows[lane % 4 * 2 + byte % 2][lane / 4 + byte / 2 * SIDE] = (uint8_t)(words[lane] >> 8 * byte);
}

// Each of the first lanes gives the address of one row.
static bool run_matrix_move(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_form *form = statement->form;
    const bool loads = statement->operands->is_written;
    const cf_register *matrices = cf_items(statement, moved_operand(statement));
    uint8_t(*rows)[ROW_BYTES] = (void *)warp->cluster->scratch;
    if (!cf_require_whole_warp(warp, statement, lanes)) return false;
    for (size_t i = 0; !loads && i < form->vector; i++) {
        if (form->shape == CF_M_M8N8)
            copy_matrix(form, warp->rows[matrices[i].row], rows[SIDE * i]);
        else
            take_bytes(warp->rows[matrices[i].row], &rows[SIDE * i]);
    }
    uint64_t addresses[CF_LANES];
    cf_lane_addresses(warp, cf_items(statement, CF_O_ADDRESS), addresses);
    cf_access access = cf_access_by(warp, statement, lanes, loads ? CF_READS : CF_WRITES);
    access.owner = CF_ALL_TOGETHER;
    access.pieces = CF_ALL_LANES >> (CF_LANES - SIDE * cf_item_count(statement, moved_operand(statement)));
    access.size = ROW_BYTES;
    access.addresses = addresses;
    access.data = *rows;
    CF_EACH_LANE(lane, form->spaces[0] || warp->cluster->on_masks ? 0 : access.pieces) {
        if (!cf_shared_place(warp, statement, lane, CF_GENERIC, addresses[lane], ROW_BYTES, &(uint32_t){0}))
            return false;
    }
    if (!cf_transfer(&access)) return false;
    if (loads && form->shape != CF_M_M8N8) {
        give_bytes(warp, statement, (const void *)rows);
        return true;
    }
    for (size_t i = 0; loads && i < form->vector; i++) copy_matrix(form, rows[SIDE * i], warp->rows[matrices[i].row]);
    return true;
}

static bool run_transpose(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    uint32_t given[CF_LANES];
    memcpy(given, warp->rows[statement->operands[1].row], sizeof given);
    copy_matrix(statement->form, given, warp->rows[statement->operands[0].row]);
    return cf_require_whole_warp(warp, statement, lanes);
}

// The sink is as wide as any register.
static bool accepts_matrices(const cf_statement *statement) {
    const cf_operand_name moved = moved_operand(statement);
    for (size_t i = 0; i < cf_item_count(statement, moved); i++)
        if (cf_items(statement, moved)[i].bits != 32 && cf_items(statement, moved)[i].row) return false;
    return cf_item_count(statement, moved) == statement->form->vector * (statement->form->shape == CF_M_M16N16 ? 2 : 1);
}

// clang-format off
const cf_binding cf_matrix_bindings[] = {
    {CF_OP_MMA, .run = run_product, .flow = CF_OF_WARP, .prepare = cf_prepare_product, .accepts = accepts_product},
    {CF_OP_WMMA_MMA, .run = run_product, .flow = CF_OF_WARP, .prepare = cf_prepare_product, .accepts = accepts_product},
    {CF_OP_LDMATRIX, .run = run_matrix_move, .flow = CF_OF_WARP, .accepts = accepts_matrices},
    {CF_OP_STMATRIX, .run = run_matrix_move, .flow = CF_OF_WARP, .accepts = accepts_matrices},
    {CF_OP_MOVMATRIX, .run = run_transpose, .flow = CF_OF_WARP, .accepts = accepts_matrices},
    {CF_OP_WMMA_LOAD_A, .run = run_fragment_move, .flow = CF_OF_WARP, .prepare = prepare_fragment_move, .accepts = accepts_fragment_move},
    {CF_OP_WMMA_LOAD_B, .run = run_fragment_move, .flow = CF_OF_WARP, .prepare = prepare_fragment_move, .accepts = accepts_fragment_move},
    {CF_OP_WMMA_LOAD_C, .run = run_fragment_move, .flow = CF_OF_WARP, .prepare = prepare_fragment_move, .accepts = accepts_fragment_move},
    {CF_OP_WMMA_STORE_D, .run = run_fragment_move, .flow = CF_OF_WARP, .prepare = prepare_fragment_move, .accepts = accepts_fragment_move},
    {0},
};
// clang-format on
