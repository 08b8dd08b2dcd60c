// A warp's matrix instructions: mma.sync, wmma, and those that move 8 x 8 matrices.
#include "interp/ptx/instructions/product.h"

enum { SIDE = 8, ROW_BYTES = 16 }; // Of a matrix of 16-bit elements. One register of each lane holds it, row by row.

static const cf_product_form *detail_of(const cf_statement *statement) { return statement->form->detail; }

static bool multiply_fragments(cf_warp *warp, const cf_statement *statement) {
    const cf_product_form *form = detail_of(statement);
    cf_fragments fragments = {.b_count = cf_group_size(statement, 2)};
    for (size_t i = 0; i < 4; i++) {
        fragments.d[i] = (float *)warp->rows[cf_group(statement, 0)[i].row];
        fragments.a[i] = warp->rows[cf_group(statement, 1)[i % (2 * fragments.b_count)].row];
        fragments.b[i % 2] = warp->rows[cf_group(statement, 2)[i % fragments.b_count].row];
        fragments.c[i] = (const float *)warp->rows[cf_group(statement, 3)[i].row];
    }
    return form->on_fragments(&form->product.unit, &fragments);
}

// Under m8n8k4, a warp is four pairs of quads, each with a product of its own.
static uint32_t lane_at(const cf_layout *layout, size_t product, size_t place) {
    return (uint32_t)(layout->lanes == CF_LANES ? place : 4 * product + place % 4 + place / 4 * 16);
}

// After d, a, b and c come the metadata and the two scales, if the form has them, each followed by its selector.
enum { FIRST_EXTRA = 4 };

static size_t first_scale(const cf_mma_unit *unit) { return unit->flags & CF_SPARSE ? FIRST_EXTRA + 2 : FIRST_EXTRA; }

static bool take_extras(cf_warp *warp, const cf_statement *statement) {
    const cf_mma_unit *unit = &detail_of(statement)->product.unit;
    if (unit->flags & CF_SPARSE && !cf_take_metadata(warp, statement, FIRST_EXTRA, 0)) return false;
    return !unit->scale || (cf_take_scales(warp, statement, first_scale(unit), CF_OPERAND_A_SCALE) &&
                            cf_take_scales(warp, statement, first_scale(unit) + 2, CF_OPERAND_B_SCALE));
}

static bool run_product(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_product_form *form = detail_of(statement);
    const cf_layout *layouts = form->product.layouts, *a = &layouts[CF_OPERAND_A], *b = &layouts[CF_OPERAND_B];
    cf_product_room *room = warp->block->scratch;
    void *const matrices[] = {room->a, room->b, room->c};
    if (!cf_require_whole_warp(warp, statement, lanes)) return false;
    if (form->on_fragments && multiply_fragments(warp, statement)) return true;
    if (!take_extras(warp, statement)) return false;
    for (size_t product = 0; product * a->lanes < CF_LANES; product++) {
        for (cf_operand i = CF_OPERAND_A; i <= CF_OPERAND_C; i++)
            for (size_t place = 0; place < a->lanes; place++)
                cf_registers_to_matrix(warp, lane_at(a, product, place), cf_group(statement, i + 1), &layouts[i], place,
                                       matrices[i]);
        cf_multiply_in_room(form, (cf_matrix){a->dtype, room->a, a->columns, 1},
                            (cf_matrix){b->dtype, room->b, b->columns, 1}, room);
        for (size_t place = 0; place < a->lanes; place++)
            cf_matrix_to_registers(warp, lane_at(a, product, place), statement->operands, &layouts[CF_OPERAND_D], place,
                                   room->d);
    }
    return true;
}

static bool prepare_product(cf_form *form, const cf_decoder *decoder) {
    static const char *const operands[2][2] = {{"n*u*u*u*", "n*u*u*u*u*x*u*x*"},
                                               {"n*u*u*u*u*u", "n*u*u*u*u*uu*x*u*x*"}};
    if (!cf_prepare_product(form, form->text, decoder)) return false;
    const cf_mma_unit *unit = &((const cf_product_form *)form->detail)->product.unit;
    form->operands =
        unit->a == CF_F64 ? "X*U*U*U*" : operands[(unit->flags & CF_SPARSE) != 0][unit->scale != CF_NO_DTYPE];
    return true;
}

static bool fits(const cf_statement *statement, size_t operand, const cf_layout *layout) {
    for (size_t i = 0; i < cf_group_size(statement, operand); i++)
        if ((cf_group(statement, operand)[i].bits > 32) != (cf_size(layout->dtype) == 8)) return false;
    return cf_group_size(statement, operand) == cf_register_count(layout);
}

static bool accepts_product(const cf_statement *statement) {
    const cf_layout *layouts = detail_of(statement)->product.layouts;
    const cf_mma_unit *unit = &detail_of(statement)->product.unit;
    if (unit->flags & CF_SPARSE && cf_group_size(statement, FIRST_EXTRA) != 1) return false;
    for (size_t i = 0; unit->scale && i < 4; i++)
        if (cf_group_size(statement, first_scale(unit) + i) != 1 + i % 2) return false;
    return fits(statement, 0, &layouts[CF_OPERAND_D]) && fits(statement, 1, &layouts[CF_OPERAND_A]) &&
           fits(statement, 2, &layouts[CF_OPERAND_B]) && fits(statement, 3, &layouts[CF_OPERAND_C]);
}

static const cf_layout *moved_layout(const cf_statement *statement) {
    const char *name = statement->form->opcode->name;
    return &detail_of(statement)->product.layouts[CF_OPERAND_A + (name[strlen(name) - 1] - 'a')];
}

// wmma.load and wmma.store.
static bool run_fragment_move(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_layout *layout = moved_layout(statement);
    const bool loads = statement->operands->is_written, by_columns = cf_has(statement->form, CF_M_COL);
    const size_t size = cf_size(layout->dtype), line = by_columns ? layout->rows : layout->columns;
    const uint64_t start = cf_address(warp, cf_group(statement, loads), 0);
    const uint64_t stride = cf_group_size(statement, 2) ? cf_value(warp, cf_group(statement, 2), 0) : line;
    uint8_t *matrix = warp->block->scratch;
    cf_accessor by = cf_accessor_of(warp, statement, warp->number);
    by.is_of_whole_warp = true;
    if (!cf_require_whole_warp(warp, statement, lanes)) return false;
    for (uint32_t lane = 0; !loads && lane < CF_LANES; lane++)
        cf_registers_to_matrix(warp, lane, cf_group(statement, 1), layout, lane, matrix);
    for (size_t i = 0; i < cf_layout_elements(layout); i++) {
        const size_t row = i / layout->columns, column = i % layout->columns;
        const uint64_t offset = by_columns ? column * stride + row : row * stride + column;
        const uint64_t address = cf_to_generic(statement->form->spaces[0], start + offset * size);
        if (loads ? !cf_read_memory(&by, 0, address, size, matrix + i * size)
                  : !cf_write_memory(&by, 0, address, size, matrix + i * size))
            return false;
    }
    for (uint32_t lane = 0; loads && lane < CF_LANES; lane++)
        cf_matrix_to_registers(warp, lane, statement->operands, layout, lane, matrix);
    return true;
}

// The layouts are those of a product that takes such a fragment.
static bool prepare_fragment_move(cf_form *form, const cf_decoder *decoder) {
    static const char *const shapes[] = {"m16n16k16", "m32n8k16", "m8n32k16", "m16n16k8", "m8n8k4"};
    static const char *const products[][2] = {
        {"m16n16k8", "f32.tf32.tf32.f32"}, {"f64", "f64.f64.f64.f64"}, {"f16", "f16.f16"},
        {"bf16", "f32.bf16.bf16.f32"},     {"u8", "s32.u8.u8.s32"},    {"s8", "s32.s8.s8.s32"},
        {"s32", "s32.s8.s8.s32"},          {"f32", "f32.f32"}};
    size_t shape = 0, product = 0;
    while (shape < CF_COUNT(shapes) && !cf_has_word(form, shapes[shape])) shape++;
    while (product < CF_COUNT(products) && !cf_has_word(form, products[product][0])) product++;
    const bool is_known =
        shape < CF_COUNT(shapes) && product < CF_COUNT(products) &&
        cf_prepare_product(
            form, cf_format("wmma.mma.sync.aligned.row.col.%s.%s", shapes[shape], products[product][1]).text, decoder);
    form->evidence = CF_DEFINED;
    return is_known;
}

static bool accepts_fragment_move(const cf_statement *statement) {
    return fits(statement, !statement->operands->is_written, moved_layout(statement));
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

// Each of the first lanes gives the address of one row.
static bool run_matrix_move(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_form *form = statement->form;
    const bool loads = statement->operands->is_written;
    const cf_register *matrices = cf_group(statement, !loads), *addresses = cf_group(statement, loads);
    _Alignas(64) uint8_t rows[CF_LANES][ROW_BYTES];
    cf_accessor by = cf_accessor_of(warp, statement, warp->number);
    by.is_of_whole_warp = true;
    if (!cf_require_whole_warp(warp, statement, lanes)) return false;
    for (size_t i = 0; !loads && i < form->vector; i++) copy_matrix(form, warp->rows[matrices[i].row], rows[SIDE * i]);
    for (uint32_t lane = 0; lane < SIDE * form->vector; lane++) {
        uint32_t address = (uint32_t)cf_address(warp, addresses, lane);
        if (!form->spaces[0] && !cf_shared_address(&by, lane, addresses, &address)) return false;
        const uint8_t *from = loads ? cf_read_shared(&by, lane, address, ROW_BYTES) : NULL;
        if (from) memcpy(rows[lane], from, ROW_BYTES);
        if (loads ? !from : !cf_write_shared(&by, lane, address, ROW_BYTES, rows[lane])) return false;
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
    const size_t group = !statement->operands->is_written;
    for (size_t i = 0; i < cf_group_size(statement, group); i++)
        if (cf_group(statement, group)[i].bits != 32 && cf_group(statement, group)[i].row) return false;
    return true;
}

#define MATRICES "sync aligned m8n8 b16 trans x1 x2 x4 shared shared::cta"
#define FRAGMENTS                                                                                                      \
    "sync aligned row col global shared shared::cta m16n16k16 m32n8k16 m8n32k16 m16n16k8 m8n8k4 f16 bf16 tf32 f32 "    \
    "f64 s8 u8 s32"
#define FRAGMENT_MOVE(name, operands)                                                                                  \
    {                                                                                                                  \
        name, NULL, FRAGMENTS, operands, .run = run_fragment_move, CF_OF_WARP, 70, prepare_fragment_move,              \
                                         accepts_fragment_move                                                         \
    }

// clang-format off
const cf_opcode cf_matrix_opcodes[] = {
    {"mma",       NULL, NULL,     "n*u*u*u*", .run = run_product,     CF_OF_WARP, 70, prepare_product, accepts_product},
    {"wmma.mma",  NULL, NULL,     "n*u*u*u*", .run = run_product,     CF_OF_WARP, 70, prepare_product, accepts_product},
    {"ldmatrix",  NULL, MATRICES, "n#m",      .run = run_matrix_move, CF_OF_WARP, 75, .accepts = accepts_matrices},
    {"stmatrix",  NULL, MATRICES, "mu#",      .run = run_matrix_move, CF_OF_WARP, 90, .accepts = accepts_matrices},
    {"movmatrix", NULL, "sync aligned m8n8 b16 trans", "nu", .run = run_transpose, CF_OF_WARP, 75, .accepts = accepts_matrices},
    FRAGMENT_MOVE("wmma.load.a", "X*mu?"), FRAGMENT_MOVE("wmma.load.b", "X*mu?"), FRAGMENT_MOVE("wmma.load.c", "X*mu?"),
    FRAGMENT_MOVE("wmma.store.d", "mx*u?"),
    {0},
};
// clang-format on
