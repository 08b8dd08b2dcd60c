// Asynchronous copies of plain memory: cp.async, and its bulk forms.
#include "interp/ptx/instructions/copy.h"

#include "interp/ptx/instructions/mbarrier.h"

// The optional fourth operand is the source's size, or a predicate that makes that 0. A 64-bit one is a cache policy.
static uint64_t source_size(const cf_warp *warp, const cf_statement *statement, uint32_t lane, uint64_t size) {
    const cf_register *given = cf_group(statement, 3);
    if (statement->count - cf_has(statement->form, CF_M_CACHE_HINT) <= 3) return size;
    if (given->bits == 1) return cf_value(warp, given, lane) ? 0 : size;
    return cf_raw_value(warp, given, lane);
}

CF_INLINE bool copy_lanes(const cf_accessor *by, uint32_t lanes, uint32_t size) {
    cf_warp *warp = by->warp;
    const cf_statement *statement = by->statement;
    CF_EACH_LANE(lane, lanes) {
        const uint64_t from = cf_address(warp, statement->operands + 1, lane),
                       given = source_size(warp, statement, lane, size);
        uint8_t bytes[CF_CHUNK] = {0};
        if (given > size)
            return cf_fault(warp, statement, lane, CF_PTX_ILLEGAL,
                            "the source's %" PRIu64 " bytes are more than the copy's", given);
        if (given && !(cf_check_alignment(by, lane, from, size) &&
                       (given == size ? cf_read_global(by, lane, from, size, bytes)
                                      : cf_read_global(by, lane, from, given, bytes))))
            return false;
        if (!cf_write_shared(by, lane, (uint32_t)cf_address(warp, statement->operands, lane), size, bytes))
            return false;
    }
    return true;
}

static bool run_copy(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_accessor by = cf_accessor_of(warp, statement, cf_agent(warp, CF_COPY_AGENT));
    const uint32_t first = (uint32_t)__builtin_ctz(lanes),
                   size = (uint32_t)cf_value(warp, statement->operands + 2, first);
    if (size == CF_CHUNK) return copy_lanes(&by, lanes, CF_CHUNK);
    return size == 4 || size == 8 ? copy_lanes(&by, lanes, size)
                                  : cf_fault(warp, statement, first, CF_PTX_ILLEGAL, "a copy has 4, 8 or 16 bytes");
}

static cf_agent_kind kind_of(const cf_form *form) { return strstr(form->text, "bulk") ? CF_BULK_AGENT : CF_COPY_AGENT; }

static bool run_commit(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    cf_commit_group(warp, kind_of(statement->form));
    return true;
}

// wait_all has no operand, and commits first.
static bool run_wait(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    if (!statement->count) cf_commit_group(warp, CF_COPY_AGENT);
    cf_wait_for_groups(warp, kind_of(statement->form),
                       statement->count ? cf_value(warp, statement->operands, (uint32_t)__builtin_ctz(lanes)) : 0);
    return true;
}

bool cf_store_chunk(const cf_accessor *by, uint32_t lane, uint32_t from, uint64_t to, size_t size, cf_dtype dtype) {
    const cf_form *form = by->statement->form;
    const uint8_t *bytes = cf_read_shared(by, lane, from, CF_CHUNK);
    _Alignas(8) uint8_t sums[CF_CHUNK];
    if (!bytes) return false;
    if (form->operation == CF_MODIFIER_COUNT) return cf_write_global(by, lane, to, size, bytes);
    if (!cf_read_global(by, lane, to, size, sums)) return false;
    if (cf_is_float(dtype) && form->operation == CF_M_ADD) cf_doubt(by->warp, by->statement, CF_ORDER_OF_FLOATS);
    for (size_t i = 0, width = cf_size(dtype); i < size / width; i++)
        cf_store(width, sums, i,
                 cf_combine(form, dtype, cf_load(width, sums, i), cf_load(width, bytes, i), dtype == CF_F32));
    return cf_write_global(by, lane, to, size, sums);
}

bool cf_check_multicast(const cf_accessor *by, uint32_t lane, size_t operand) {
    if (!cf_has(by->statement->form, CF_M_MULTICAST) || !cf_group_size(by->statement, operand)) return true;
    return cf_value(by->warp, cf_group(by->statement, operand), lane) == 1 ||
           cf_fault(by->warp, by->statement, lane, CF_PTX_ILLEGAL,
                    "the multicast reaches other blocks, but a cluster has one");
}

static bool check_bulk(const cf_accessor *by, uint32_t lane, uint64_t global, uint64_t size) {
    return cf_check_alignment(by, lane, global, CF_CHUNK) &&
           (size % CF_CHUNK == 0 || cf_fault(by->warp, by->statement, lane, CF_PTX_MISALIGNED,
                                             "the size %" PRIu64 " is no multiple of 16", size));
}

static bool run_bulk_load(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_register *operands = statement->operands;
    CF_EACH_LANE(lane, lanes) {
        const uint32_t to = (uint32_t)cf_address(warp, operands, lane),
                       size = (uint32_t)cf_value(warp, operands + 2, lane);
        const uint32_t mbarrier = (uint32_t)cf_address(warp, operands + 3, lane);
        const uint64_t from = cf_address(warp, operands + 1, lane);
        const cf_accessor by = cf_accessor_of(warp, statement, cf_mbarrier_agent(warp->block, mbarrier));
        if (!check_bulk(&by, lane, from, size) || !cf_check_multicast(&by, lane, 4)) return false;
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
        const uint64_t to = cf_address(warp, statement->operands, lane),
                       size = cf_value(warp, statement->operands + 2, lane);
        const uint32_t from = (uint32_t)cf_address(warp, statement->operands + 1, lane);
        if (!check_bulk(&by, lane, to, size)) return false;
        for (uint32_t done = 0; done < size; done += CF_CHUNK)
            if (!cf_store_chunk(&by, lane, from + done, to + done, CF_CHUNK, dtype)) return false;
    }
    return true;
}

static bool is_load(cf_form *form, const cf_decoder *decoder) {
    return form->spaces[0] == CF_SHARED && form->spaces[1] == CF_GLOBAL;
}
static bool is_store(cf_form *form, const cf_decoder *decoder) {
    return form->spaces[0] == CF_GLOBAL && form->spaces[1] == CF_SHARED &&
           !form->type_count == (form->operation == CF_MODIFIER_COUNT);
}

#define SPACES "global " CF_SHARED_SPACES " L2::cache_hint "

// clang-format off
const cf_opcode cf_copy_opcodes[] = {
    {"cp.async",                   NULL, SPACES "ca cg L2::64B L2::128B L2::256B", "mmux?x?", .run = run_copy, .min_sm = 80, is_load},
    {"cp.async.commit_group",      NULL, "",     "",  .run = run_commit, .min_sm = 80},
    {"cp.async.wait_group",        NULL, "",     "u", .run = run_wait, .min_sm = 80},
    {"cp.async.wait_all",          NULL, "",     "",  .run = run_wait, .min_sm = 80},
    {"cp.async.bulk.commit_group", NULL, "",     "",  .run = run_commit, .min_sm = 90},
    {"cp.async.bulk.wait_group",   NULL, "read", "u", .run = run_wait, .min_sm = 90},
    {"cp.async.bulk.prefetch",     NULL, SPACES "L2 tensor tile 1d 2d 3d 4d 5d", "mx?x?", .run = cf_run_nothing, .min_sm = 90},
    {"cp.async.bulk",              NULL, SPACES "bulk_group", "mmuU?", .run = run_bulk_store, .min_sm = 90, is_store},
    {"cp.async.bulk",              NULL, SPACES "mbarrier::complete_tx::bytes multicast::cluster", "mmumx?x?",
     .run = run_bulk_load, .min_sm = 90, is_load},
    {"cp.reduce.async.bulk", "b32 b64 u32 s32 u64 s64 f16 bf16 f32 f64", SPACES "bulk_group noftz add and or xor min max inc dec",
     "mmuU?", .run = run_bulk_store, .min_sm = 90, is_store},
    {0},
};
// clang-format on
