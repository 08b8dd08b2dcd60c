// Loads, stores and atomics.
#include "interp/machine/access.h"
#include "interp/ptx/instructions/handlers.h"
#include "interp/ptx/instructions/mbarrier.h"
#include "interp/ptx/instructions/reduction.h"

enum { WIDEST_ACCESS = 32 };

static uint32_t item_bytes(const cf_form *form) { return CF_MIN(form->to->bits, 64U) / 8; }
static uint32_t access_bytes(const cf_form *form) { return form->vector * form->to->bits / 8; }

// Between whole rows of 32 bits and the lanes' pieces. Constant sizes let the compiler use vectors.
CF_INLINE void move_rows(cf_warp *warp, const cf_register *items, size_t count, size_t bytes, void *data, bool loads) {
    uint32_t rows[4][CF_LANES];
    for (size_t i = 0; !loads && i < count; i++) memcpy(rows[i], warp->rows[items[i].row], sizeof *rows);
    for (size_t lane = 0; lane < CF_LANES; lane++) {
        for (size_t i = 0; i < count; i++) {
            if (loads)
                rows[i][lane] = (uint32_t)cf_load(bytes, data, lane * count + i);
            else
                cf_store(bytes, data, lane * count + i, rows[i][lane]);
        }
    }
    for (size_t i = 0; loads && i < count; i++) memcpy(warp->rows[items[i].row], rows[i], sizeof *rows);
}

// False if the items are not of the commonest kinds.
CF_INLINE bool move_whole_rows(cf_warp *warp, const cf_register *items, size_t count, size_t bytes, void *data,
                               bool loads) {
    for (size_t i = 0; i < count; i++)
        if (items[i].bits != 8 * bytes) return false;
    if (bytes == 2 && count == 1)
        move_rows(warp, items, 1, 2, data, loads);
    else if (bytes == 4 && count == 1)
        move_rows(warp, items, 1, 4, data, loads);
    else if (bytes == 4 && count == 2)
        move_rows(warp, items, 2, 4, data, loads);
    else if (bytes == 4 && count == 4)
        move_rows(warp, items, 4, 4, data, loads);
    else
        return false;
    return true;
}

static void gather(cf_warp *warp, const cf_statement *statement, cf_operand_name operand, uint32_t lanes, void *data) {
    const cf_register *items = cf_items(statement, operand);
    const size_t count = cf_item_count(statement, operand), bytes = item_bytes(statement->form);
    if (lanes & (lanes - 1) && move_whole_rows(warp, items, count, bytes, data, false)) return;
    for (size_t i = 0; i < count; i++)
        CF_EACH_LANE(lane, lanes) cf_store(bytes, data, lane * count + i, cf_raw_value(warp, &items[i], lane));
}

static void deliver(cf_warp *warp, const cf_statement *statement, uint32_t lanes, void *data) {
    const cf_register *items = cf_items(statement, CF_O_D);
    const size_t count = cf_item_count(statement, CF_O_D), bytes = item_bytes(statement->form);
    if (lanes == CF_ALL_LANES && move_whole_rows(warp, items, count, bytes, data, true)) return;
    for (size_t i = 0; i < count; i++)
        CF_EACH_LANE(lane, lanes) cf_assign(warp, &items[i], lane, cf_load(bytes, data, lane * count + i));
}

static cf_access access_for(cf_warp *warp, const cf_statement *statement, uint32_t lanes, cf_access_kind kind,
                            uint64_t addresses[CF_LANES]) {
    const cf_cluster *cluster = warp->cluster;
    cf_access access = cf_access_by(warp, statement, lanes, kind);
    cf_lane_addresses(warp, cf_items(statement, CF_O_ADDRESS), addresses);
    access.size = access_bytes(statement->form);
    access.addresses = addresses;
    access.data = cluster->scratch;
    access.observes = !cluster->on_masks && cluster->grid->plan->observes[cf_statement_number(warp, statement)];
    return access;
}

static bool run_load(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    uint64_t addresses[CF_LANES];
    const cf_access access = access_for(warp, statement, lanes, CF_READS, addresses);
    if (!cf_transfer(&access)) return false;
    warp->has_polled |= access.observes;
    deliver(warp, statement, lanes, access.data);
    return true;
}

// A kernel's parameter at a fixed place is the same for all lanes, and no check has anything to say about it.
static bool run_parameter_load(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_grid *grid = warp->cluster->grid;
    const cf_register *address = cf_items(statement, CF_O_ADDRESS), *items = cf_items(statement, CF_O_D);
    if (warp->cluster->on_masks || grid->kernel->rows[address->row].kind != CF_CONSTANT_ROW || lanes != CF_ALL_LANES)
        return run_load(warp, statement, lanes);
    const size_t offset = (uint32_t)cf_address(warp, address, 0) - (uint32_t)CF_KERNEL_PARAMETERS_START;
    const size_t size = access_bytes(statement->form), bytes = item_bytes(statement->form);
    if (offset & (size - 1) || offset + size > grid->parameters->size) return run_load(warp, statement, lanes);
    for (size_t i = 0; i < cf_item_count(statement, CF_O_D); i++)
        cf_assign_to_all(warp, &items[i], cf_load(bytes, (const uint8_t *)grid->parameters->data + offset, i));
    return true;
}

// Of lanes that store to one address, the last one's value stays. A seed chooses which that is.
static bool run_store(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    uint64_t addresses[CF_LANES];
    cf_access access = access_for(warp, statement, lanes, CF_WRITES, addresses);
    access.order = cf_lane_order(warp);
    gather(warp, statement, CF_O_A, lanes, access.data);
    return statement->form->completion ? cf_transfer_tracked(&access) : cf_transfer(&access);
}

static bool run_atomic(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const bool compares = statement->form->operation == CF_M_CAS;
    uint64_t addresses[CF_LANES];
    _Alignas(8) uint8_t compared[CF_LANES * CF_CHUNK];
    cf_access access = access_for(warp, statement, lanes, CF_UPDATES, addresses);
    access.order = cf_lane_order(warp);
    access.reducer = statement->form->detail;
    access.compared = compares ? compared : NULL;
    if (compares) gather(warp, statement, CF_O_B, lanes, compared);
    gather(warp, statement, compares ? CF_O_C : CF_O_B, lanes, access.data);
    if (statement->form->completion) return cf_transfer_tracked(&access);
    if (!cf_transfer(&access)) return false;
    warp->has_polled |= access.observes;
    if (access.observes) deliver(warp, statement, lanes, access.data);
    return true;
}

static bool prepare_move(cf_form *form, const cf_decoder *decoder) {
    if (form->opcode == CF_OP_LD && form->spaces[0] == CF_PARAM) form->run = run_parameter_load;
    return access_bytes(form) <= WIDEST_ACCESS;
}

static bool prepare_atomic(cf_form *form, const cf_decoder *decoder) {
    cf_reducer *reducer = cf_alloc(decoder->arena, 1, sizeof *reducer, decoder->error);
    if (!reducer) return false;
    *reducer = cf_reducer_for(form->operation, form->to->dtype, item_bytes(form) / form->to->lanes, decoder->isa);
    form->detail = reducer;
    if (cf_is_float(form->to->dtype) && form->operation == CF_M_ADD) form->doubt = CF_ORDER_OF_FLOATS;
    return true;
}

// Every access is done at once and in order, so a fence matters only to the checks.
static bool run_fence(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    return cf_tell((cf_signal){warp, statement, lanes, CF_FENCES});
}

// clang-format off
const cf_binding cf_memory_bindings[] = {
    {CF_OP_LD, .run = run_load, .prepare = prepare_move},
    {CF_OP_LDU, .run = run_load, .prepare = prepare_move},
    {CF_OP_ST, .run = run_store, .prepare = prepare_move},
    {CF_OP_ATOM, .run = run_atomic, .prepare = prepare_atomic},
    {CF_OP_RED, .run = run_atomic, .prepare = prepare_atomic},
    {CF_OP_FENCE, .run = run_fence},
    {CF_OP_FENCE_PROXY, .run = run_fence},
    {CF_OP_FENCE_MBARRIER_INIT, .run = run_fence},
    {CF_OP_MEMBAR, .run = run_fence},
    {CF_OP_MEMBAR_PROXY, .run = run_fence},
    {0},
};
// clang-format on
