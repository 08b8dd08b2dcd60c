#include "interp/ptx/instructions/product.h"

#include "interp/units/alu/instruction.h"
#include "interp/units/matrix/intrinsic_words.h"
#include "interp/units/matrix/sparsity.h"

static bool lies_within_bytes(const cf_word_type *type) { return type->bits < 8 && !cf_is_float(type->dtype); }

// Integers of 4 bits and single bits lie in registers as their bytes would in a product of u8. A sparse row of them
// keeps whole bytes.
static void take_as_bytes(const cf_word_type *factor, cf_intrinsic_words *words) {
    const size_t bits_of_k = words->k * factor->bits;
    words->k = bits_of_k % 8 ? 0 : bits_of_k / 8;
    words->types = cf_format(".s32.u8.u8.s32");
}

static cf_intrinsic_words words_of(const cf_form *form) {
    cf_intrinsic_words words = {.family = form->opcode == CF_OP_WGMMA_MMA_ASYNC ? CF_OF_WGMMA : CF_OF_MMA,
                                .m = form->mnemonic.m,
                                .n = form->mnemonic.n,
                                .k = form->mnemonic.k,
                                .by_columns = {form->layout == CF_M_COL, form->second_layout != CF_M_ROW},
                                .saturating = cf_has(form, CF_M_SATFINITE),
                                .sparse = form->sparsity,
                                .ordered = form->sparsity == CF_M_SP_ORDERED,
                                .scaled = cf_has(form, CF_M_BLOCK_SCALE)};
    if (form->opcode == CF_OP_WMMA_MMA) words.family = CF_OF_WMMA;
    if (form->kind) words.kind = cf_format(".%s", cf_modifier_name(form->kind));
    if (form->scale_vector) words.scale_vector = cf_format("%s", cf_modifier_name(form->scale_vector));
    // Where e2m1 has a byte to itself, the unit reads it as e2m3. So the two bits of padding below it count.
    const bool has_bytes = form->kind == CF_M_KIND_F8F6F4 || form->kind == CF_M_KIND_MXF8F6F4;
    for (size_t i = 0; i < form->type_count; i++) {
        const bool is_padded = has_bytes && form->types[i] == cf_type(CF_T_E2M1);
        cf_append(&words.types, ".%s", (is_padded ? cf_type(CF_T_E2M3) : form->types[i])->name);
    }
    if (lies_within_bytes(form->types[1])) take_as_bytes(form->types[1], &words);
    return words;
}

bool cf_prepare_product(cf_form *form, const cf_decoder *decoder) {
    const cf_intrinsic_words words = words_of(form);
    const cf_operand_types any = {0};
    cf_instruction found;
    cf_error why;
    if (cf_instruction_of_words(&words, form->text, decoder->target, true, &any, &found, decoder->where, &why))
        return cf_bind_product(form, found, decoder);
    const bool is_on_another_target =
        cf_instruction_of_words(&words, form->text, cf_targets, false, &any, &found, decoder->where, &(cf_error){0});
    if (is_on_another_target) *decoder->error = why;
    return false;
}

bool cf_bind_product(cf_form *form, cf_instruction instruction, const cf_decoder *decoder) {
    cf_product_form *detail = cf_alloc(decoder->arena, 1, sizeof *detail, decoder->error);
    if (!detail) return false;
    detail->instruction = instruction;
    cf_instruction *found = &detail->instruction;
    // PTX keeps wmma's layouts private, but kernels rely on this one: two of mma's accumulators, side by side.
    if (found->flags & CF_OPAQUE && found->tile.m == 16 && found->tile.n == 16) found->tile.c = "n0 m3 n3 | n1-2 m0-2";
    detail->product = cf_register_product_of(decoder->target, found);
    if (form->opcode == CF_OP_MMA && lies_within_bytes(form->types[1])) {
        detail->within_bytes = form;
    } else if (cf_is_plain_unit(&detail->product.unit)) {
        detail->has_engine = cf_mma_engine_init(&detail->engine, &detail->product.unit, decoder->isa);
        detail->on_fragments = cf_fragment_kernel_for(found, &detail->product.unit, decoder->isa);
    }
    form->detail = detail;
    form->evidence = detail->product.unit.rule.evidence;
    return true;
}

static void multiply_by_definition(const cf_product_form *form, cf_matrix a, cf_matrix b, cf_matrix c, cf_matrix d,
                                   cf_product_room *room) {
    const cf_tile *shape = &form->instruction.tile;
    const cf_layout *layouts = form->product.layouts;
    void *const extras[] = {room->a_scale, room->b_scale, room->metadata};
    cf_matrix matrices[CF_OPERAND_COUNT] = {a, b, c, d};
    for (cf_operand i = CF_OPERAND_A_SCALE; i < CF_OPERAND_COUNT; i++)
        if (layouts[i].slots)
            matrices[i] = (cf_matrix){layouts[i].dtype, extras[i - CF_OPERAND_A_SCALE], layouts[i].columns, 1};
    const cf_product product = cf_product_of_operands(&form->product, matrices);
    for (size_t row = 0; row < shape->m; row++)
        for (size_t column = 0; column < shape->n; column++)
            cf_store(cf_size(d.dtype), d.data, row * shape->n + column,
                     cf_product_element(&form->product.unit, &(cf_stages){0}, &product, row, column,
                                        form->product.unit.k, form->product.nan));
}

static void multiply_by_tiles(const cf_product_form *form, cf_matrix a, cf_matrix b, cf_matrix c, cf_matrix d,
                              cf_product_room *room) {
    const cf_mma_engine *engine = &form->engine;
    const cf_tile *shape = &form->instruction.tile;
    const size_t rows = CF_MIN(shape->m, (size_t)CF_TILE_ROWS);
    cf_packed strips[CF_COUNT(room->strips)];
    for (size_t i = 0; i < shape->m / rows; i++)
        strips[i] = cf_pack_strip(engine, cf_matrix_at(a, i * rows, 0), rows, shape->k, room->strips[i]);
    for (size_t column = 0; column < shape->n; column += CF_TILE_COLUMNS) {
        const size_t columns = CF_MIN(shape->n - column, (size_t)CF_TILE_COLUMNS);
        const cf_packed panel = cf_pack_panel(engine, cf_matrix_at(b, 0, column), shape->k, columns, room->panel);
        for (size_t i = 0; i < shape->m / rows; i++) {
            if (columns < CF_TILE_COLUMNS) memset(room->tile, 0, CF_TILE_SIZE * cf_size(engine->lane));
            cf_gather_matrix(engine, cf_matrix_at(c, i * rows, column), rows, columns, engine->lane, room->tile,
                             CF_TILE_COLUMNS);
            cf_multiply_tile(engine, &strips[i], &panel, room->tile);
            cf_scatter_matrix(engine, engine->lane, room->tile, CF_TILE_COLUMNS, rows, columns,
                              cf_matrix_at(d, i * rows, column), form->product.nan);
        }
    }
}

static int64_t nibble_of(const cf_word_type *type, unsigned bits) {
    return (int64_t)cf_extend(bits, 4, cf_is_signed(type->dtype));
}

// The sum of the products that a byte of A and a byte of B hold.
static int64_t dot_of_bytes(const cf_form *form, unsigned a, unsigned b) {
    if (cf_has(form, CF_M_POPC)) return __builtin_popcount(cf_has(form, CF_M_XOR) ? a ^ b : a & b);
    const cf_word_type *of_a = form->types[1], *of_b = form->types[2];
    return nibble_of(of_a, a) * nibble_of(of_b, b) + nibble_of(of_a, a >> 4) * nibble_of(of_b, b >> 4);
}

static void multiply_within_bytes(const cf_product_form *form, cf_matrix a, cf_matrix b, cf_matrix c, cf_matrix d,
                                  cf_product_room *room) {
    const cf_mma_unit *unit = &form->product.unit;
    const cf_tile *shape = &form->instruction.tile;
    const cf_matrix metadata = {CF_U8, room->metadata, form->product.layouts[CF_OPERAND_METADATA].columns, 1};
    for (size_t row = 0; row < shape->m; row++) {
        for (size_t column = 0; column < shape->n; column++) {
            int64_t sum = (int32_t)cf_matrix_get(c, row, column);
            for (size_t stored = 0; stored < form->product.layouts[CF_OPERAND_A].columns; stored++) {
                const size_t k = unit->flags & CF_SPARSE ? cf_sparse_k(unit, metadata, row, stored) : stored;
                sum += dot_of_bytes(form->within_bytes, (unsigned)cf_matrix_get(a, row, stored),
                                    (unsigned)cf_matrix_get(b, k, column));
            }
            if (cf_has(form->within_bytes, CF_M_SATFINITE)) sum = CF_MAX(INT32_MIN, CF_MIN(sum, INT32_MAX));
            cf_store(sizeof(int32_t), d.data, row * shape->n + column, (uint64_t)sum);
        }
    }
}

static bool has_any(cf_matrix matrix, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (cf_matrix_get(matrix, 0, i)) return true;
    return false;
}

// A sum is undefined if anything in its row of A or its column of B is.
static void spread_masks(const cf_product_form *form, cf_matrix a, cf_matrix b, cf_matrix c, cf_matrix d) {
    const cf_tile *shape = &form->instruction.tile;
    const size_t stored = form->product.layouts[CF_OPERAND_A].columns, size = cf_size(d.dtype);
    for (size_t column = 0; column < shape->n; column++) {
        const bool is_undefined = has_any(cf_transposed(cf_matrix_at(b, 0, column)), shape->k);
        for (size_t row = 0; row < shape->m; row++)
            cf_store(size, d.data, row * shape->n + column,
                     is_undefined || cf_matrix_get(c, row, column) ? UINT64_MAX : 0);
    }
    for (size_t row = 0; row < shape->m; row++)
        if (has_any(cf_matrix_at(a, row, 0), stored)) memset(cf_matrix_at(d, row, 0).data, UINT8_MAX, shape->n * size);
}

void cf_multiply_in_room(const cf_warp *warp, const cf_product_form *form, cf_matrix a, cf_matrix b) {
    cf_product_room *room = cf_room_of(warp);
    const cf_mma_unit *unit = &form->product.unit;
    const cf_tile *shape = &form->instruction.tile;
    const cf_matrix c = {unit->c, room->c, shape->n, 1}, d = {unit->d, room->d, shape->n, 1};
    if (warp->cluster->on_masks) {
        spread_masks(form, a, b, c, d);
        return;
    }
    if (form->within_bytes)
        multiply_within_bytes(form, a, b, c, d, room);
    else if (form->has_engine)
        multiply_by_tiles(form, a, b, c, d, room);
    else
        multiply_by_definition(form, a, b, c, d, room);
    for (size_t i = 0; cf_is_float(d.dtype) && !unit->fixes_nan && i < shape->m * shape->n; i++)
        if (cf_is_nan(d.dtype, cf_load(cf_size(d.dtype), d.data, i)))
            cf_store(cf_size(d.dtype), d.data, i, cf_ptx_nan(d.dtype));
}

void cf_registers_to_matrix(const cf_warp *warp, uint32_t lane, const cf_register *items, const cf_layout *layout,
                            size_t place, void *matrix) {
    const size_t size = cf_size(layout->dtype), width = layout->slot_bits, register_bits = CF_MAX(width, 32U);
    const uint64_t mask = cf_all_bits(layout->dtype);
    for (size_t slot = 0; slot < layout->slots; slot++) {
        const uint64_t bits = cf_raw_value(warp, &items[slot * width / register_bits], lane);
        cf_store(size, matrix, cf_layout_position(layout, place, slot),
                 bits >> (slot * width % register_bits + layout->shift) & mask);
    }
}

void cf_matrix_to_registers(cf_warp *warp, uint32_t lane, const cf_register *items, const cf_layout *layout,
                            size_t place, const void *matrix) {
    const size_t size = cf_size(layout->dtype), per_register = CF_MAX(4 / size, 1U);
    for (size_t i = 0; i < layout->slots / per_register; i++) {
        uint64_t bits = 0;
        for (size_t j = 0; j < per_register; j++)
            bits |= cf_load(size, matrix, cf_layout_position(layout, place, i * per_register + j)) << 8 * size * j;
        cf_assign(warp, &items[i], lane, bits);
    }
}

// The operand is one register. Only the lanes that hold this copy of it count, from their slot `first_slot` on.
static bool take_selected(const cf_warp *warp, const cf_register *item, const cf_layout *layout, size_t first_place,
                          uint64_t copy, uint64_t first_slot, uint8_t *matrix) {
    const size_t width = layout->slot_bits;
    bool found = false;
    if (first_slot % layout->slots || first_slot >= 32 / width) return false;
    for (uint32_t lane = 0; lane < CF_LANES; lane++) {
        if (cf_layout_copy(layout, lane) != copy) continue;
        found = true;
        for (size_t slot = 0; slot < layout->slots; slot++)
            matrix[cf_layout_position(layout, first_place + lane, slot)] = (uint8_t)cf_extend(
                cf_lane_value(warp, item, lane) >> (first_slot + slot) * width, (unsigned)width, false);
    }
    return found;
}

bool cf_take_metadata(cf_warp *warp, const cf_statement *statement, size_t first_place, cf_matrix a) {
    const cf_register_product *product = &((const cf_product_form *)statement->form->detail)->product;
    const cf_layout *layout = &product->layouts[CF_OPERAND_METADATA];
    uint8_t *matrix = cf_room_of(warp)->metadata;
    const uint64_t selector = cf_lane_value(warp, cf_items(statement, CF_O_SELECTOR), 0);
    if (!take_selected(warp, cf_items(statement, CF_O_METADATA), layout, first_place, selector, 0, matrix))
        return cf_fault(warp, statement, 0, CF_PTX_ILLEGAL, "this shape has no sparsity selector %" PRIu64, selector);
    for (uint32_t lane = 0; lane < CF_LANES && !warp->cluster->on_masks; lane++) {
        for (size_t slot = 0; slot < layout->slots && cf_layout_copy(layout, lane) == selector; slot++) {
            const size_t position = cf_layout_position(layout, first_place + lane, slot);
            const cf_matrix row = cf_matrix_at(a, position / layout->columns, 0);
            if (!cf_settle_metadata(&product->unit, row, position % layout->columns, &matrix[position]))
                return cf_fault(warp, statement, lane, CF_PTX_ILLEGAL,
                                "nibble %zu of its metadata is %d, but must be %s", slot, matrix[position],
                                cf_valid_metadata_text(&product->unit).text);
        }
    }
    return true;
}

bool cf_take_scales(cf_warp *warp, const cf_statement *statement, cf_operand which) {
    const cf_layout *layout = &((const cf_product_form *)statement->form->detail)->product.layouts[which];
    cf_product_room *room = cf_room_of(warp);
    const cf_register *scales = cf_items(statement, which == CF_OPERAND_A_SCALE ? CF_O_SCALE_OF_A : CF_O_SCALE_OF_B);
    const cf_register *selectors =
        cf_items(statement, which == CF_OPERAND_A_SCALE ? CF_O_SELECTORS_OF_A : CF_O_SELECTORS_OF_B);
    const uint64_t byte = (uint16_t)cf_lane_value(warp, &selectors[0], 0),
                   thread = (uint16_t)cf_lane_value(warp, &selectors[1], 0);
    return take_selected(warp, scales, layout, 0, thread, byte,
                         which == CF_OPERAND_A_SCALE ? room->a_scale : room->b_scale) ||
           cf_fault(warp, statement, 0, CF_PTX_ILLEGAL, "the %s has no byte-id %" PRIu64 " with thread-id %" PRIu64,
                    cf_operand_names[which], byte, thread);
}

bool cf_require_whole_warp(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    return lanes == CF_ALL_LANES ||
           cf_fault(warp, statement, cf_first_lane(lanes), CF_PTX_DIVERGENT,
                    "it needs all 32 lanes, but only those of %#" PRIx32 " are running", lanes);
}
