// Loads and stores.
#include "interp/machine/access.h"
#include "interp/ptx/instructions/handlers.h"

enum { WIDEST_ACCESS = 32 };

static size_t item_bytes(const cf_form *form) { return CF_MIN(form->types[0]->bits, 64U) / 8; }
static size_t access_bytes(const cf_form *form) { return form->vector * form->types[0]->bits / 8; }

static bool is_strong(const cf_form *form) {
    return cf_has(form, CF_M_VOLATILE) || cf_has(form, CF_M_RELAXED) || cf_has(form, CF_M_ACQUIRE) ||
           cf_has(form, CF_M_RELEASE);
}

// A constant size lets the compiler inline the checks and the copy.
CF_INLINE bool read_lane(const cf_accessor *by, cf_space space, uint32_t lane, uint64_t address, size_t size,
                         void *to) {
    if (space == CF_GLOBAL && cf_space_of(address) == CF_GLOBAL)
        return cf_check_alignment(by, lane, address, size) && cf_read_global(by, lane, address, size, to);
    if (space != CF_SHARED || size > CF_CHUNK) return cf_read_memory(by, lane, cf_to_generic(space, address), size, to);
    const uint8_t *from = cf_read_shared(by, lane, (uint32_t)address, (uint32_t)size);
    if (from) memcpy(to, from, size);
    return from;
}

CF_INLINE bool load_lanes(const cf_accessor *by, uint32_t lanes, size_t size) {
    const cf_statement *statement = by->statement;
    const cf_form *form = statement->form;
    const cf_register *address = cf_items(statement, CF_O_ADDRESS), *results = cf_items(statement, CF_O_D);
    const size_t count = cf_item_count(statement, CF_O_D), bytes = item_bytes(form);
    _Alignas(8) uint8_t loaded[CF_LANES][WIDEST_ACCESS];
    CF_EACH_LANE(lane, lanes)
    if (!read_lane(by, form->spaces[0], lane, cf_address(by->warp, address, lane), size, loaded[lane])) return false;
    for (size_t i = 0; i < count; i++) {
        uint32_t *row = by->warp->rows[results[i].row];
        if (bytes == 4 && results[i].bits == 32)
            CF_EACH_LANE(lane, lanes) row[lane] = (uint32_t)cf_load(4, loaded[lane], i);
        else
            CF_EACH_LANE(lane, lanes) cf_assign(by->warp, &results[i], lane, cf_load(bytes, loaded[lane], i));
    }
    return true;
}

static bool run_load(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    cf_accessor by = cf_accessor_of(warp, statement, warp->number);
    if (is_strong(statement->form) && !cf_begin_strong(&by, cf_items(statement, CF_O_ADDRESS), lanes, true, true))
        return false;
    switch (access_bytes(statement->form)) {
    case 2: return load_lanes(&by, lanes, 2);
    case 4: return load_lanes(&by, lanes, 4);
    case 8: return load_lanes(&by, lanes, 8);
    case 16: return load_lanes(&by, lanes, 16);
    default: return load_lanes(&by, lanes, access_bytes(statement->form));
    }
}

// Of lanes that store to one address, the last one's value stays. A seed chooses which that is.
static bool run_store(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_form *form = statement->form;
    const cf_register *sources = cf_items(statement, CF_O_A);
    const size_t size = access_bytes(form), bytes = item_bytes(form);
    const uint32_t order = cf_lane_order(warp);
    cf_accessor by = cf_accessor_of(warp, statement, warp->number);
    if (is_strong(form)) cf_begin_strong(&by, cf_items(statement, CF_O_ADDRESS), lanes, false, true);
    for (uint32_t turn = 0; turn < CF_LANES; turn++) {
        const uint32_t lane = turn ^ order;
        _Alignas(8) uint8_t stored[WIDEST_ACCESS];
        if (!(lanes >> lane & 1)) continue;
        for (size_t i = 0; i < size / bytes; i++) cf_store(bytes, stored, i, cf_raw_value(warp, &sources[i], lane));
        const uint64_t address =
            cf_to_generic(form->spaces[0], cf_address(warp, cf_items(statement, CF_O_ADDRESS), lane));
        if (!cf_write_memory(&by, lane, address, size, stored)) return false;
    }
    return true;
}

static bool is_narrow_enough(cf_form *form, const cf_decoder *decoder) { return access_bytes(form) <= WIDEST_ACCESS; }

// clang-format off
const cf_binding cf_memory_bindings[] = {
    {CF_OP_LD, .run = run_load, .prepare = is_narrow_enough},
    {CF_OP_LDU, .run = run_load, .prepare = is_narrow_enough},
    {CF_OP_ST, .run = run_store, .prepare = is_narrow_enough},
    {0},
};
// clang-format on
