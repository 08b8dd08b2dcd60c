// Asynchronous copies of plain memory: cp.async, and its bulk forms.
#include "interp/ptx/instructions/copy.h"

#include "interp/ptx/instructions/handlers.h"
#include "interp/ptx/instructions/reduction.h"

// The operand is the source's size, or a predicate that makes that 0.
static uint64_t source_size(const cf_warp *warp, const cf_statement *statement, uint32_t lane, uint64_t size) {
    const cf_register *given = cf_items(statement, CF_O_SOURCE_SIZE);
    if (given->bits == 1) return cf_lane_value(warp, given, lane) ? 0 : size;
    return cf_raw_value(warp, given, lane);
}

static bool may_have_short_source(const cf_warp *warp, const cf_statement *statement, uint32_t size) {
    if (!cf_item_count(statement, CF_O_SOURCE_SIZE)) return false;
    const cf_register *given = cf_items(statement, CF_O_SOURCE_SIZE);
    uint32_t differences = given->bits != 32;
    for (size_t lane = 0; lane < CF_LANES; lane++) differences |= warp->rows[given->row][lane] ^ size;
    return differences;
}

static bool read_part(const cf_access *whole, uint32_t lane, uint64_t size) {
    if (size > whole->size)
        return cf_fault(whole->warp, whole->statement, lane, CF_PTX_ILLEGAL,
                        "the source's %" PRIu64 " bytes are more than the copy's", size);
    uint8_t *data = memset(whole->data + (size_t)lane * whole->size, 0, whole->size);
    if (!size) return true;
    cf_access part = *whole;
    const uint64_t addresses[CF_LANES] = {whole->addresses[lane]};
    part.owner = CF_ALL_TOGETHER;
    part.lanes = 1U << lane;
    part.pieces = 1;
    part.size = (uint32_t)size;
    part.alignment = whole->size;
    part.addresses = addresses;
    part.data = data;
    return cf_transfer(&part);
}

static bool run_copy(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const uint32_t size = (uint32_t)cf_lane_value(warp, cf_items(statement, CF_O_SIZE), cf_first_lane(lanes));
    if (size != 4 && size != 8 && size != CF_CHUNK)
        return cf_fault(warp, statement, cf_first_lane(lanes), CF_PTX_ILLEGAL, "a copy has 4, 8 or 16 bytes");
    uint64_t addresses[CF_LANES];
    cf_access access = cf_access_by(warp, statement, lanes, CF_READS);
    access.space = CF_GLOBAL;
    access.channel = CF_VIA_COPY;
    access.size = size;
    access.addresses = addresses;
    access.data = warp->cluster->scratch;
    cf_lane_addresses(warp, cf_items(statement, CF_O_FROM), addresses);
    CF_EACH_LANE(lane, may_have_short_source(warp, statement, size) ? lanes : 0) {
        const uint64_t given = source_size(warp, statement, lane, size);
        if (given == size) continue;
        access.pieces &= ~(1U << lane);
        if (!read_part(&access, lane, given)) return false;
    }
    if (!cf_transfer(&access)) return false;
    access.kind = CF_WRITES;
    access.space = CF_SHARED;
    access.pieces = lanes;
    cf_lane_addresses(warp, cf_items(statement, CF_O_TO), addresses);
    return cf_transfer(&access);
}

static bool commit(cf_warp *warp, const cf_statement *statement, uint32_t lanes, cf_channel channel) {
    return cf_tell((cf_signal){warp, statement, lanes, CF_COMMITS, .channel = channel});
}

static bool await(cf_warp *warp, const cf_statement *statement, uint32_t lanes, cf_channel channel) {
    const bool has_count = cf_item_count(statement, CF_O_COUNT);
    const uint64_t pending = has_count ? cf_lane_value(warp, cf_items(statement, CF_O_COUNT), cf_first_lane(lanes)) : 0;
    return cf_tell((cf_signal){warp, statement, lanes, CF_AWAITS, .channel = channel, .pending = pending});
}

static bool run_commit(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    return commit(warp, statement, lanes, CF_VIA_COPY);
}

static bool run_wait(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    return (statement->form->opcode != CF_OP_CP_ASYNC_WAIT_ALL || commit(warp, statement, lanes, CF_VIA_COPY)) &&
           await(warp, statement, lanes, CF_VIA_COPY);
}

static bool run_bulk_commit(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    return commit(warp, statement, lanes, CF_VIA_BULK_READ) && commit(warp, statement, lanes, CF_VIA_BULK_WRITE);
}

static bool run_bulk_wait(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    return await(warp, statement, lanes, CF_VIA_BULK_READ) &&
           (cf_has(statement->form, CF_M_READ) || await(warp, statement, lanes, CF_VIA_BULK_WRITE));
}

static bool find_destinations(cf_bulk_copy *copy) {
    cf_warp *warp = copy->warp;
    const cf_statement *statement = copy->statement;
    const cf_form *form = statement->form;
    const uint32_t blocks = warp->cluster->grid->blocks;
    const uint64_t to = cf_address(warp, cf_items(statement, CF_O_TO), copy->lane);
    uint32_t place;
    copy->to = (uint32_t)to;
    copy->is_multicast = cf_has(form, CF_M_MULTICAST) || cf_has(form, CF_M_MULTICAST_TO_ALL);
    if (!cf_find_mbarrier(warp, statement, copy->lane, &copy->mbarrier) ||
        !cf_shared_place(warp, statement, copy->lane, form->spaces[0], to, CF_CHUNK, &place))
        return false;
    if (cf_has(form, CF_M_PAIR) && blocks % 2)
        return cf_fault(warp, statement, copy->lane, CF_PTX_ILLEGAL, CF_LACKS_PAIRS);
    const uint32_t rank = place / warp->cluster->grid->shared_bytes;
    copy->ranks = copy->is_multicast ? (1U << blocks) - 1 : 1U << rank;
    if (cf_has(form, CF_M_MULTICAST)) return cf_find_multicast(warp, statement, copy->lane, &copy->ranks);
    return copy->is_multicast || cf_check_mbarrier_is_in(warp, statement, copy->lane, copy->mbarrier, rank);
}

bool cf_begin_bulk_copy(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_bulk_copy *out) {
    const cf_form *form = statement->form;
    *out = (cf_bulk_copy){warp, statement, lane, .loads = form->completion == CF_M_BY_MBARRIER};
    if (!out->loads) return !form->operation || cf_prepare_to_reduce(warp);
    if (!find_destinations(out)) return false;
    // A multicast has read its source once any of its mbarriers says so. No mbarrier has an odd place.
    out->reader = out->mbarrier.place + out->is_multicast;
    return true;
}

// With .cta_group::2, a multicast signals that block of each pair whose rank is even or odd as the mbarrier's is.
cf_bulk_copy cf_bulk_copy_to(const cf_bulk_copy *copy, uint32_t rank) {
    cf_bulk_copy aimed = *copy;
    aimed.to = cf_shared_address_in(rank, copy->to);
    if (cf_has(copy->statement->form, CF_M_PAIR)) rank = (rank & ~1U) | (copy->mbarrier.address >> CF_RANK_SHIFT & 1);
    aimed.mbarrier = cf_mbarrier_in(copy->warp->cluster->grid, rank, copy->mbarrier);
    return aimed;
}

bool cf_land_bulk_copy(const cf_bulk_copy *copy, uint32_t bytes) {
    return cf_complete_transaction(copy->warp, copy->statement, copy->lane, copy->mbarrier, bytes,
                                   copy->is_multicast ? copy->reader : 0);
}

void cf_reduce_in_bulk(cf_bulk_copy *copy, cf_dtype dtype) {
    const cf_modifier operation = copy->statement->form->operation;
    if (operation)
        copy->reducer = cf_reducer_for(operation, dtype, cf_size(dtype), copy->warp->cluster->grid->kernel->isa);
    if (cf_is_float(dtype) && operation == CF_M_ADD) cf_doubt(copy->warp, copy->statement, CF_ORDER_OF_FLOATS);
}

cf_access cf_bulk_access(const cf_bulk_copy *copy, cf_access_kind kind) {
    const bool writes = kind == CF_WRITES;
    cf_access access = cf_access_by(copy->warp, copy->statement, 1U << copy->lane, kind);
    access.reaches_peers = writes && copy->loads;
    access.space = access.reaches_peers ? CF_SHARED : copy->statement->form->spaces[!writes];
    access.owner = CF_ALL_TOGETHER;
    access.channel = writes ? CF_VIA_BULK_WRITE : CF_VIA_BULK_READ;
    if (copy->loads) access.channel = CF_VIA_MBARRIER;
    access.mbarrier = writes ? copy->mbarrier.place : copy->reader;
    access.alignment = CF_CHUNK;
    access.data = copy->warp->cluster->scratch;
    if (writes && copy->reducer.apply) {
        access.kind = CF_UPDATES;
        access.reducer = &copy->reducer;
    }
    return access;
}

static bool move_in_bulk(cf_access access, uint64_t address, uint32_t size) {
    const uint64_t addresses[CF_LANES] = {address};
    access.pieces = 1;
    access.size = size;
    access.addresses = addresses;
    return !size || cf_transfer(&access);
}

bool cf_deliver_bulk_copy(const cf_bulk_copy *copy, uint32_t bytes) {
    CF_EACH_LANE(rank, copy->ranks) {
        const cf_bulk_copy aimed = cf_bulk_copy_to(copy, rank);
        if (!move_in_bulk(cf_bulk_access(&aimed, CF_WRITES), aimed.to, bytes) || !cf_land_bulk_copy(&aimed, bytes))
            return false;
    }
    return true;
}

static bool check_size(cf_warp *warp, const cf_statement *statement, uint32_t lane, uint64_t size, uint32_t unit) {
    if (size % unit)
        return cf_fault(warp, statement, lane, CF_PTX_MISALIGNED, "the size %" PRIu64 " is no multiple of %" PRIu32,
                        size, unit);
    return size <= CF_MAX_SHARED || cf_fault(warp, statement, lane, CF_PTX_OUT_OF_BOUNDS,
                                             "%" PRIu64 " bytes are more than shared memory has", size);
}

static bool run_bulk_copy(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_form *form = statement->form;
    CF_EACH_LANE(lane, lanes) {
        const uint32_t size = (uint32_t)cf_lane_value(warp, cf_items(statement, CF_O_SIZE), lane);
        cf_bulk_copy copy;
        if (!cf_begin_bulk_copy(warp, statement, lane, &copy) || !check_size(warp, statement, lane, size, CF_CHUNK))
            return false;
        if (form->to)
            cf_reduce_in_bulk(&copy, form->to->dtype ? form->to->dtype : cf_unsigned_of_size(form->to->bits / 8));
        const uint64_t from = cf_address(warp, cf_items(statement, CF_O_FROM), lane),
                       to = cf_address(warp, cf_items(statement, CF_O_TO), lane);
        if (!move_in_bulk(cf_bulk_access(&copy, CF_READS), from, size) ||
            !(copy.loads ? cf_deliver_bulk_copy(&copy, size)
                         : move_in_bulk(cf_bulk_access(&copy, CF_WRITES), to, size)))
            return false;
    }
    return true;
}

// st.bulk can only store zeros.
static bool run_clear(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    CF_EACH_LANE(lane, lanes) {
        const uint64_t size = cf_lane_value(warp, cf_items(statement, CF_O_SIZE), lane),
                       to = cf_address(warp, cf_items(statement, CF_O_TO), lane);
        cf_access access = cf_access_by(warp, statement, 1U << lane, CF_WRITES);
        access.owner = CF_ALL_TOGETHER;
        access.alignment = sizeof(uint64_t);
        if (!check_size(warp, statement, lane, size, access.alignment) ||
            !cf_shared_place(warp, statement, lane, access.space, to, (uint32_t)size, &(uint32_t){0}))
            return false;
        access.data = memset(warp->cluster->scratch, 0, size);
        if (!move_in_bulk(access, to, (uint32_t)size)) return false;
    }
    return true;
}

// clang-format off
const cf_binding cf_copy_bindings[] = {
    {CF_OP_CP_ASYNC, .run = run_copy},
    {CF_OP_CP_ASYNC_COMMIT_GROUP, .run = run_commit},
    {CF_OP_CP_ASYNC_BULK_COMMIT_GROUP, .run = run_bulk_commit},
    {CF_OP_CP_ASYNC_WAIT_GROUP, .run = run_wait},
    {CF_OP_CP_ASYNC_WAIT_ALL, .run = run_wait},
    {CF_OP_CP_ASYNC_BULK_WAIT_GROUP, .run = run_bulk_wait},
    {CF_OP_CP_ASYNC_BULK, .run = run_bulk_copy},
    {CF_OP_CP_REDUCE_ASYNC_BULK, .run = run_bulk_copy},
    {CF_OP_ST_BULK, .run = run_clear},
    {CF_OP_CP_ASYNC_BULK_PREFETCH, .run = cf_run_nothing},
    {0},
};
// clang-format on
