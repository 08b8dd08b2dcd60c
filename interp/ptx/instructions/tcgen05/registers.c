// tcgen05.ld and tcgen05.st, between a warp's registers and its quarter of tensor memory. ptxv has observed each shape
// on a GB300.
#include "interp/machine/tensor_memory.h"
#include "interp/ptx/instructions/handlers.h"
#include "interp/ptx/instructions/product.h"
#include "interp/ptx/instructions/reduction.h"

// The cells pass through the scratch memory as rows of `words` words. Where a register holds two halves, a word is two
// cells. The two halves of .16x32bx2 lie there one after the other, and so look like .32x32b.
typedef struct {
    cf_modifier shape;
    uint32_t rows, words, registers;
    bool has_halves;
} patch;

static patch patch_of(const cf_form *form) {
    patch made = {form->shape, CF_LANES / 2, form->vector,
                  .has_halves = cf_has(form, CF_M_PACK) || cf_has(form, CF_M_UNPACK)};
    switch (form->shape) {
    case CF_M_16X64B: made.words *= 2; break;
    case CF_M_16X128B: made.words *= 4; break;
    case CF_M_16X256B: made.words *= 8; break;
    default: made.rows = CF_LANES;
    }
    made.registers = made.rows * made.words / CF_LANES;
    return made;
}

// A lane's register is at the sum of these two.
static uint32_t word_of_lane(const patch *part, uint32_t lane) {
    switch (part->shape) {
    case CF_M_16X64B: return (lane / 4 + lane % 2 * 8) * part->words + lane / 2 % 2;
    case CF_M_16X128B: return lane / 4 * part->words + lane % 4;
    case CF_M_16X256B: return lane / 4 * part->words + lane % 4 * 2;
    default: return lane * part->words;
    }
}

static uint32_t word_of_register(const patch *part, uint32_t number) {
    switch (part->shape) {
    case CF_M_16X64B: return 2 * number;
    case CF_M_16X128B: return number % 2 * 8 * part->words + number / 2 * 4;
    case CF_M_16X256B: return number / 2 % 2 * 8 * part->words + number / 4 * 8 + number % 2;
    default: return number;
    }
}

static void load_register(const patch *part, const uint32_t *cells, const uint32_t *of_lanes, uint32_t number,
                          uint32_t *row) {
    const uint32_t first = word_of_register(part, number);
    for (size_t lane = 0; lane < CF_LANES; lane++) {
        const size_t word = first + of_lanes[lane];
        row[lane] = part->has_halves ? (uint16_t)cells[2 * word] | cells[2 * word + 1] << 16 : cells[word];
    }
}

static void store_register(const patch *part, uint32_t *cells, const uint32_t *of_lanes, uint32_t number,
                           const uint32_t *row) {
    const uint32_t first = word_of_register(part, number);
    for (size_t lane = 0; lane < CF_LANES; lane++) {
        const size_t word = first + of_lanes[lane];
        if (part->has_halves) {
            cells[2 * word] = (uint16_t)row[lane];
            cells[2 * word + 1] = row[lane] >> 16;
        } else {
            cells[word] = row[lane];
        }
    }
}

// A GPU heeds the address's lane only within the warp's own quarter.
static bool find_corner(cf_warp *warp, const cf_statement *statement, cf_operand_name operand, uint32_t rows,
                        cf_cell *out) {
    const uint32_t address = (uint32_t)cf_address(warp, cf_items(statement, operand), 0);
    const uint32_t own = warp->number % CF_QUARTERS * CF_LANES;
    for (uint32_t lane = 1; lane < CF_LANES; lane++)
        if ((uint32_t)cf_address(warp, cf_items(statement, operand), lane) != address)
            return cf_fault(warp, statement, lane, CF_PTX_ILLEGAL, "all lanes must give one address in tensor memory");
    *out = cf_cell_at(warp->block->rank, address);
    const uint32_t named = out->lane;
    out->lane = own + named % CF_LANES;
    if (named % rows)
        return cf_fault(warp, statement, 0, CF_PTX_MISALIGNED,
                        "lane %" PRIu32 " of tensor memory is misaligned: it must be a multiple of %" PRIu32, named,
                        rows);
    return named == out->lane || named < CF_LANES || warp->cluster->on_masks ||
           cf_note(warp, statement, 0, CF_PTX_CONTRACT,
                   "the address names lane %" PRIu32
                   " of tensor memory, which is another warp's, so it gets lane %" PRIu32,
                   named, out->lane);
}

static bool move(cf_warp *warp, const cf_statement *statement, const patch *part, cf_access_kind kind) {
    const bool is_split = part->shape == CF_M_16X32BX2;
    const uint32_t rows = is_split ? part->rows / 2 : part->rows, columns = part->words << part->has_halves;
    const cf_access access = cf_tensor_access(warp, statement, CF_ALL_LANES, kind,
                                              kind == CF_READS ? CF_VIA_TENSOR_LOAD : CF_VIA_TENSOR_STORE);
    uint32_t *cells = (uint32_t *)warp->cluster->scratch;
    cf_cell corner = {0};
    if (!find_corner(warp, statement, kind == CF_READS ? CF_O_FROM : CF_O_TO, rows, &corner)) return false;
    for (uint32_t first = 0; first < part->rows; first += rows) {
        if (first)
            corner.column = (uint16_t)(corner.column + cf_lane_value(warp, cf_items(statement, CF_O_OFFSETS), 0));
        if (!cf_move_cells(access, corner, CF_ALL_LANES >> (CF_LANES - rows), columns, cells + (size_t)first * columns))
            return false;
    }
    return cf_tell((cf_signal){warp, statement, CF_ALL_LANES, CF_COMMITS, .channel = access.channel});
}

static uint32_t mask_of_any(const uint32_t *masks, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (masks[i]) return UINT32_MAX;
    return 0;
}

static bool run_load(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const patch part = patch_of(statement->form);
    const uint32_t *cells = (const uint32_t *)warp->cluster->scratch;
    uint32_t of_lanes[CF_LANES];
    if (!cf_require_whole_warp(warp, statement, lanes) || !move(warp, statement, &part, CF_READS)) return false;
    for (uint32_t lane = 0; lane < CF_LANES; lane++) of_lanes[lane] = word_of_lane(&part, lane);
    for (uint32_t i = 0; i < part.registers; i++)
        load_register(&part, cells, of_lanes, i, warp->rows[cf_items(statement, CF_O_D)[i].row]);
    CF_EACH_LANE(lane, statement->form->operation ? lanes : 0) {
        const uint32_t *own = cells + of_lanes[lane];
        cf_assign(warp, cf_items(statement, CF_O_P), lane,
                  warp->cluster->on_masks ? mask_of_any(own, part.words)
                                          : cf_extreme_of(statement->form, own, part.words));
    }
    return true;
}

static bool run_store(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const patch part = patch_of(statement->form);
    uint32_t of_lanes[CF_LANES];
    for (uint32_t lane = 0; lane < CF_LANES; lane++) of_lanes[lane] = word_of_lane(&part, lane);
    for (uint32_t i = 0; i < part.registers; i++)
        store_register(&part, (uint32_t *)warp->cluster->scratch, of_lanes, i,
                       warp->rows[cf_items(statement, CF_O_A)[i].row]);
    return cf_require_whole_warp(warp, statement, lanes) && move(warp, statement, &part, CF_WRITES);
}

static bool run_wait(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_channel channel =
        statement->form->opcode == CF_OP_TCGEN05_WAIT_LD ? CF_VIA_TENSOR_LOAD : CF_VIA_TENSOR_STORE;
    return cf_tell((cf_signal){warp, statement, lanes, CF_AWAITS, .channel = channel});
}

static bool accepts_registers(const cf_statement *statement) {
    enum { MOST_REGISTERS = 128 };
    const size_t count = cf_item_count(statement, CF_O_D) + cf_item_count(statement, CF_O_A);
    return count == patch_of(statement->form).registers && count <= MOST_REGISTERS;
}

static bool prepare_move(cf_form *form, const cf_decoder *decoder) {
    form->evidence = CF_PUBLISHED;
    return true;
}

// clang-format off
const cf_binding cf_tensor_register_bindings[] = {
    {CF_OP_TCGEN05_LD, .run = run_load, .flow = CF_OF_WARP, .prepare = prepare_move, .accepts = accepts_registers},
    {CF_OP_TCGEN05_ST, .run = run_store, .flow = CF_OF_WARP, .prepare = prepare_move, .accepts = accepts_registers},
    {CF_OP_TCGEN05_WAIT_LD, .run = run_wait, .flow = CF_OF_WARP},
    {CF_OP_TCGEN05_WAIT_ST, .run = run_wait, .flow = CF_OF_WARP},
    {CF_OP_TCGEN05_FENCE_BEFORE, .run = cf_run_nothing},
    {CF_OP_TCGEN05_FENCE_AFTER, .run = cf_run_nothing},
    {0},
};
// clang-format on
