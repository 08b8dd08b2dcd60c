// Asynchronous copies of plain memory: cp.async, and its bulk forms.
#include "interp/ptx/instructions/copy.h"

#include "interp/ptx/instructions/handlers.h"
#include "interp/ptx/instructions/mbarrier.h"

// The operand is the source's size, or a predicate that makes that 0.
static uint64_t source_size(const cf_warp *warp, const cf_statement *statement, uint32_t lane, uint64_t size) {
    const cf_register *given = cf_items(statement, CF_O_SOURCE_SIZE);
    if (!cf_item_count(statement, CF_O_SOURCE_SIZE)) return size;
    if (given->bits == 1) return cf_lane_value(warp, given, lane) ? 0 : size;
    return cf_raw_value(warp, given, lane);
}

CF_INLINE bool copy_lanes(const cf_accessor *by, uint32_t lanes, uint32_t size) {
    cf_warp *warp = by->warp;
    const cf_statement *statement = by->statement;
    CF_EACH_LANE(lane, lanes) {
        const uint64_t from = cf_address(warp, cf_items(statement, CF_O_FROM), lane),
                       given = source_size(warp, statement, lane, size);
        uint8_t bytes[CF_CHUNK] = {0};
        if (given > size)
            return cf_fault(warp, statement, lane, CF_PTX_ILLEGAL,
                            "the source's %" PRIu64 " bytes are more than the copy's", given);
        if (given && !(cf_check_alignment(by, lane, from, size) &&
                       (given == size ? cf_read_global(by, lane, from, size, bytes)
                                      : cf_read_global(by, lane, from, given, bytes))))
            return false;
        if (!cf_write_shared(by, lane, (uint32_t)cf_address(warp, cf_items(statement, CF_O_TO), lane), size, bytes))
            return false;
    }
    return true;
}

static bool run_copy(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_accessor by = cf_accessor_of(warp, statement, cf_agent(warp, CF_COPY_AGENT));
    const uint32_t first = (uint32_t)__builtin_ctz(lanes),
                   size = (uint32_t)cf_lane_value(warp, cf_items(statement, CF_O_SIZE), first);
    if (size == CF_CHUNK) return copy_lanes(&by, lanes, CF_CHUNK);
    return size == 4 || size == 8 ? copy_lanes(&by, lanes, size)
                                  : cf_fault(warp, statement, first, CF_PTX_ILLEGAL, "a copy has 4, 8 or 16 bytes");
}

static cf_agent_kind kind_of(const cf_form *form) {
    return form->opcode == CF_OP_CP_ASYNC_BULK_COMMIT_GROUP || form->opcode == CF_OP_CP_ASYNC_BULK_WAIT_GROUP
               ? CF_BULK_AGENT
               : CF_COPY_AGENT;
}

static bool run_commit(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    cf_commit_group(warp, kind_of(statement->form));
    return true;
}

// wait_all has no operand, and commits first.
static bool run_wait(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    if (!statement->count) cf_commit_group(warp, CF_COPY_AGENT);
    cf_wait_for_groups(
        warp, kind_of(statement->form),
        statement->count ? cf_lane_value(warp, cf_items(statement, CF_O_COUNT), (uint32_t)__builtin_ctz(lanes)) : 0);
    return true;
}

bool cf_store_chunk(const cf_accessor *by, uint32_t lane, uint32_t from, uint64_t to, size_t size, cf_dtype dtype) {
    const cf_form *form = by->statement->form;
    const uint8_t *bytes = cf_read_shared(by, lane, from, CF_CHUNK);
    _Alignas(8) uint8_t sums[CF_CHUNK];
    if (!bytes) return false;
    if (!form->operation) return cf_write_global(by, lane, to, size, bytes);
    if (!cf_read_global(by, lane, to, size, sums)) return false;
    if (cf_is_float(dtype) && form->operation == CF_M_ADD) cf_doubt(by->warp, by->statement, CF_ORDER_OF_FLOATS);
    for (size_t i = 0, width = cf_size(dtype); i < size / width; i++)
        cf_store(width, sums, i,
                 cf_atomic_result(form, dtype, cf_load(width, sums, i), cf_load(width, bytes, i), dtype == CF_F32));
    return cf_write_global(by, lane, to, size, sums);
}

bool cf_check_multicast(const cf_accessor *by, uint32_t lane) {
    if (!cf_item_count(by->statement, CF_O_BLOCKS)) return true;
    return cf_lane_value(by->warp, cf_items(by->statement, CF_O_BLOCKS), lane) == 1 ||
           cf_fault(by->warp, by->statement, lane, CF_PTX_ILLEGAL,
                    "the multicast reaches other blocks, but a cluster has one");
}

static bool check_bulk(const cf_accessor *by, uint32_t lane, uint64_t global, uint64_t size) {
    return cf_check_alignment(by, lane, global, CF_CHUNK) &&
           (size % CF_CHUNK == 0 || cf_fault(by->warp, by->statement, lane, CF_PTX_MISALIGNED,
                                             "the size %" PRIu64 " is no multiple of 16", size));
}

static bool run_bulk_load(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {

    CF_EACH_LANE(lane, lanes) {
        const uint32_t to = (uint32_t)cf_address(warp, cf_items(statement, CF_O_TO), lane),
                       size = (uint32_t)cf_lane_value(warp, cf_items(statement, CF_O_SIZE), lane);
        const uint32_t mbarrier = (uint32_t)cf_address(warp, cf_items(statement, CF_O_MBARRIER), lane);
        const uint64_t from = cf_address(warp, cf_items(statement, CF_O_FROM), lane);
        const cf_accessor by = cf_accessor_of(warp, statement, cf_mbarrier_agent(warp->block, mbarrier));
        if (!check_bulk(&by, lane, from, size) || !cf_check_multicast(&by, lane)) return false;
        for (uint32_t done = 0; done < size; done += CF_CHUNK) {
            uint8_t bytes[CF_CHUNK];
            if (!cf_read_global(&by, lane, from + done, CF_CHUNK, bytes) ||
                !cf_write_shared(&by, lane, to + done, CF_CHUNK, bytes))
                return false;
        }
        if (!cf_complete_transaction(warp, statement, lane, mbarrier, size)) return false;
    }
    return true;
}

static bool run_bulk_store(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_form *form = statement->form;
    const cf_accessor by = cf_accessor_of(warp, statement, cf_agent(warp, CF_BULK_AGENT));
    cf_dtype dtype = CF_U8;
    if (form->type_count)
        dtype = form->types[0]->dtype ? form->types[0]->dtype : cf_unsigned_of_size(form->types[0]->bits / 8);
    if (form->type_count && !cf_take_turn(warp)) return false;
    CF_EACH_LANE(lane, lanes) {
        const uint64_t to = cf_address(warp, cf_items(statement, CF_O_TO), lane),
                       size = cf_lane_value(warp, cf_items(statement, CF_O_SIZE), lane);
        const uint32_t from = (uint32_t)cf_address(warp, cf_items(statement, CF_O_FROM), lane);
        if (!check_bulk(&by, lane, to, size)) return false;
        for (uint32_t done = 0; done < size; done += CF_CHUNK)
            if (!cf_store_chunk(&by, lane, from + done, to + done, CF_CHUNK, dtype)) return false;
    }
    return true;
}

static bool prepare_bulk(cf_form *form, const cf_decoder *decoder) {
    form->run = form->spaces[0] == CF_SHARED ? run_bulk_load : run_bulk_store;
    return true;
}

// clang-format off
const cf_binding cf_copy_bindings[] = {
    {CF_OP_CP_ASYNC, .run = run_copy},
    {CF_OP_CP_ASYNC_COMMIT_GROUP, .run = run_commit},
    {CF_OP_CP_ASYNC_BULK_COMMIT_GROUP, .run = run_commit},
    {CF_OP_CP_ASYNC_WAIT_GROUP, .run = run_wait},
    {CF_OP_CP_ASYNC_WAIT_ALL, .run = run_wait},
    {CF_OP_CP_ASYNC_BULK_WAIT_GROUP, .run = run_wait},
    {CF_OP_CP_ASYNC_BULK, .prepare = prepare_bulk},
    {CF_OP_CP_REDUCE_ASYNC_BULK, .prepare = prepare_bulk},
    {CF_OP_CP_ASYNC_BULK_PREFETCH, .run = cf_run_nothing},
    {CF_OP_CP_ASYNC_BULK_PREFETCH_TENSOR, .run = cf_run_nothing},
    {0},
};
// clang-format on
