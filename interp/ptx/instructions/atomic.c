// atom and red.
#include "interp/attributes/expression.h"
#include "interp/machine/access.h"
#include "interp/ptx/instructions/handlers.h"

static uint64_t combine_floats(const cf_form *form, cf_dtype dtype, uint64_t old, uint64_t given, bool flushes) {
    if (flushes) old = cf_flush_subnormal(dtype, old), given = cf_flush_subnormal(dtype, given);
    uint64_t result = cf_apply(form->operation == CF_M_MIN ? CF_MINIMUM : CF_MAXIMUM, dtype, old, given);
    if (form->operation == CF_M_ADD) result = cf_apply(CF_ADD, dtype, old, given);
    if (cf_is_nan(dtype, result)) return cf_ptx_nan(dtype);
    return flushes ? cf_flush_subnormal(dtype, result) : result;
}

uint64_t cf_atomic_result(const cf_form *form, cf_dtype dtype, uint64_t old, uint64_t given, bool flushes) {
    if (cf_is_float(dtype)) return combine_floats(form, dtype, old, given, flushes);
    const bool is_less = dtype ? cf_rank(dtype, given) < cf_rank(dtype, old) : given < old;
    switch (form->operation) {
    case CF_M_ADD: return old + given;
    case CF_M_AND: return old & given;
    case CF_M_OR: return old | given;
    case CF_M_XOR: return old ^ given;
    case CF_M_MIN: return is_less ? given : old;
    case CF_M_MAX: return is_less ? old : given;
    case CF_M_INC: return old >= given ? 0 : old + 1;
    case CF_M_DEC: return old == 0 || old > given ? given : old - 1;
    default: return given;
    }
}

// An f32 addition flushes subnormals in global memory. In shared memory it is a loop around an ordinary one.
static bool update_lane(const cf_accessor *by, uint32_t lane) {
    const cf_statement *statement = by->statement;
    const cf_form *form = statement->form;
    const cf_word_type *type = form->types[0];
    const size_t items = cf_item_count(statement, CF_O_B), item_size = CF_MIN(type->bits, 64U) / 8;
    const size_t size = items * item_size, element_size = item_size / type->lanes;
    const uint64_t address =
        cf_to_generic(form->spaces[0], cf_address(by->warp, cf_items(statement, CF_O_ADDRESS), lane));
    uint64_t old[2] = {0}, given[2] = {0}, updated[2] = {0};
    if (!cf_read_memory(by, lane, address, size, old)) return false;
    for (size_t i = 0; i < items; i++) {
        cf_store(item_size, given, i, cf_raw_value(by->warp, cf_items(statement, CF_O_B) + i, lane));
        if (form->operation == CF_M_CAS)
            cf_store(item_size, updated, i, cf_raw_value(by->warp, cf_items(statement, CF_O_C) + i, lane));
    }
    const bool flushes = type->dtype == CF_F32 && cf_space_of(address) != CF_SHARED;
    for (size_t i = 0; form->operation != CF_M_CAS && i < size / element_size; i++)
        cf_store(element_size, updated, i,
                 cf_atomic_result(form, type->dtype, cf_load(element_size, old, i), cf_load(element_size, given, i),
                                  flushes));
    for (size_t i = 0; i < cf_item_count(statement, CF_O_D); i++)
        cf_assign(by->warp, cf_items(statement, CF_O_D) + i, lane, cf_load(item_size, old, i));
    const bool stays = form->operation == CF_M_CAS && memcmp(old, given, size) != 0;
    return stays || cf_write_memory(by, lane, address, size, updated);
}

static bool run_atomic(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_modifier operation = statement->form->operation;

    cf_accessor by = cf_accessor_of(warp, statement, warp->number);
    if (!cf_begin_strong(&by, cf_items(statement, CF_O_ADDRESS), lanes, true,
                         operation == CF_M_CAS || operation == CF_M_EXCH))
        return false;
    const uint32_t order = cf_lane_order(warp);
    for (uint32_t turn = 0; turn < CF_LANES; turn++)
        if (lanes >> (turn ^ order) & 1 && !update_lane(&by, turn ^ order)) return false;
    return true;
}

static bool prepare_atomic(cf_form *form, const cf_decoder *decoder) {
    if (cf_is_float(form->to->dtype) && form->operation == CF_M_ADD) form->doubt = CF_ORDER_OF_FLOATS;
    return true;
}

// clang-format off
const cf_binding cf_atomic_bindings[] = {
    {CF_OP_ATOM, .run = run_atomic, .prepare = prepare_atomic},
    {CF_OP_RED, .run = run_atomic, .prepare = prepare_atomic},
    {0},
};
// clang-format on
