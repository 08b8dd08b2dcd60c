// Allocating and freeing the columns of tensor memory.
#include "interp/machine/barriers.h"
#include "interp/ptx/instructions/handlers.h"
#include "interp/ptx/instructions/product.h"
#include "interp/ptx/instructions/tcgen05/operands.h"

static bool take_count(cf_warp *warp, const cf_statement *statement, uint32_t *out) {
    *out = (uint32_t)cf_lane_value(warp, cf_items(statement, CF_O_COUNT), 0);
    return (*out >= CF_COLUMNS_PER_UNIT && *out <= CF_TENSOR_COLUMNS && !(*out & (*out - 1))) ||
           cf_fault(warp, statement, 0, CF_PTX_ILLEGAL,
                    "the number of columns of tensor memory must be a power of two from 32 to 512, not %" PRIu32, *out);
}

// CF_TENSOR_COLUMNS if there is no room.
static uint32_t first_fit(const cf_tensor_holding *held, uint32_t columns) {
    uint32_t first = 0;
    while (first < CF_TENSOR_COLUMNS && cf_units_of(first, columns) & held->units) first += columns;
    return first;
}

static bool allocate(cf_warp *warp, const cf_statement *statement, uint32_t first, uint32_t columns) {
    cf_tensor_holding *held = &warp->block->tensor;
    held->units |= cf_units_of(first, columns);
    held->allocation = statement;
    const uint64_t addresses[CF_LANES] = {cf_address(warp, cf_items(statement, CF_O_TO), 0)};
    cf_access access = cf_access_by(warp, statement, CF_ALL_LANES, CF_WRITES);
    access.owner = CF_ALL_TOGETHER;
    access.pieces = 1;
    access.size = sizeof first;
    access.addresses = addresses;
    access.data = (uint8_t *)&first;
    return cf_shared_place(warp, statement, 0, access.space, addresses[0], access.size, &(uint32_t){0}) &&
           cf_transfer(&access);
}

// It waits for the rest of its warp, then for room, and then for the other block of a pair to have allocated too.
static bool run_allocate(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    cf_tensor_holding *held = &warp->block->tensor;
    if (lanes != warp->live) return cf_try_again_later(warp, lanes);
    if (held->waiter != warp) {
        uint32_t columns;
        if (!cf_require_whole_warp(warp, statement, lanes) || !cf_check_pair(warp, statement, 0) ||
            !take_count(warp, statement, &columns))
            return false;
        if (held->has_relinquished)
            return cf_fault(warp, statement, 0, CF_PTX_ILLEGAL,
                            "the block has relinquished its permit to allocate tensor memory");
        const uint32_t first = first_fit(held, columns);
        if (first == CF_TENSOR_COLUMNS || held->waiter) return cf_try_again_later(warp, lanes);
        if (!allocate(warp, statement, first, columns)) return false;
        held->pair_allocations += cf_has(statement->form, CF_M_PAIR);
    }
    const bool is_early = cf_has(statement->form, CF_M_PAIR) &&
                          warp->cluster->blocks[warp->block->rank ^ 1].tensor.pair_allocations < held->pair_allocations;
    held->waiter = is_early ? warp : NULL;
    if (is_early) return cf_try_again_later(warp, lanes);
    cf_move_on(warp, lanes);
    return true;
}

// Another block may have the columns next, so freeing them counts as a write. No value is likely to equal this one.
static bool run_free(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    enum { SPOILT = 0xfb };
    cf_cell corner = cf_cell_at(warp->block->rank, cf_lane_value(warp, cf_items(statement, CF_O_A), 0));
    uint32_t columns;
    if (!cf_require_whole_warp(warp, statement, lanes) || !take_count(warp, statement, &columns)) return false;
    if (corner.column % CF_COLUMNS_PER_UNIT)
        return cf_fault(warp, statement, 0, CF_PTX_ILLEGAL, "no allocation of tensor memory starts at column %" PRIu32,
                        corner.column);
    const cf_access access = cf_tensor_access(warp, statement, lanes, CF_WRITES, CF_VIA_THREAD);
    void *cells = memset(warp->cluster->scratch, SPOILT, (size_t)CF_LANES * columns * CF_CELL_BYTES);
    for (corner.lane = 0; corner.lane < CF_TENSOR_LANES; corner.lane += CF_LANES)
        if (!cf_move_cells(access, corner, CF_ALL_LANES, columns, cells)) return false;
    const uint32_t units = cf_units_of(corner.column, columns);
    warp->block->tensor.units &= ~units;
    return cf_tell((cf_signal){warp, statement, lanes, CF_FREES_COLUMNS, units});
}

static bool run_relinquish(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    warp->block->tensor.has_relinquished = true;
    return true;
}

// clang-format off
const cf_binding cf_allocation_bindings[] = {
    {CF_OP_TCGEN05_ALLOC, .run = run_allocate, .flow = CF_JUMP},
    {CF_OP_TCGEN05_DEALLOC, .run = run_free, .flow = CF_OF_WARP},
    {CF_OP_TCGEN05_RELINQUISH, .run = run_relinquish, .flow = CF_OF_WARP},
    {0},
};
// clang-format on
