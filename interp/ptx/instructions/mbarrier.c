// mbarrier: a barrier in shared memory, which counts arrivals and the bytes of asynchronous copies.
#include "interp/ptx/instructions/mbarrier.h"
#include "interp/ptx/instructions/handlers.h"

enum { MOST_COUNTED = (1 << 20) - 1 };

// Its eight bytes, whose layout PTX leaves open. An arrival returns them as they were.
typedef union {
    uint64_t bits;
    struct {
        uint64_t expected : 20, pending : 20;
        int64_t bytes : 22;
        uint64_t phase : 1, is_valid : 1;
    };
} state;

static uint32_t slot_of(cf_thread_block *block, uint32_t address) {
    for (uint32_t slot = 0; slot < block->mbarrier_count; slot++)
        if (block->mbarrier_addresses[slot] == address) return slot;
    if (block->mbarrier_count == CF_MBARRIER_AGENTS) return address / sizeof(state) % CF_MBARRIER_AGENTS;
    block->mbarrier_addresses[block->mbarrier_count] = address;
    return block->mbarrier_count++;
}

uint32_t cf_mbarrier_agent(cf_thread_block *block, uint32_t address) {
    return CF_AGENT_KINDS * block->grid->warps + slot_of(block, address);
}

static uint32_t *arrivals_of(cf_thread_block *block, uint32_t address) {
    return cf_clock(block, CF_ARRIVAL_CLOCKS + slot_of(block, address));
}

// Only the initialisation must be ordered before a use, so a use leaves no record.
static bool load(const cf_accessor *by, uint32_t lane, uint32_t address, state *out) {
    cf_accessor unrecorded = *by;
    unrecorded.stamp.time = 0;
    const uint8_t *bytes = cf_read_shared(&unrecorded, lane, address, sizeof *out);
    if (!bytes) return false;
    memcpy(out, bytes, sizeof *out);
    return out->is_valid || cf_fault(by->warp, by->statement, lane, CF_PTX_ILLEGAL,
                                     "the mbarrier at the shared address %#" PRIx32 " is not initialised", address);
}

static bool update(const cf_accessor *by, uint32_t lane, uint32_t address, int64_t arrivals, int64_t bytes, bool drops,
                   state *out_before) {
    cf_thread_block *block = by->warp->block;
    if (!load(by, lane, address, out_before)) return false;
    state now = *out_before;
    const int64_t pending = (int64_t)now.pending - arrivals, outstanding = now.bytes + bytes;
    if (pending < 0 || pending > MOST_COUNTED || outstanding > MOST_COUNTED || outstanding < -MOST_COUNTED)
        return cf_fault(by->warp, by->statement, lane, CF_PTX_ILLEGAL,
                        "the mbarrier at the shared address %#" PRIx32 " would await %" PRId64 " arrivals and %" PRId64
                        " bytes",
                        address, pending, outstanding);
    now.pending = (uint64_t)pending;
    now.bytes = outstanding;
    if (drops) now.expected -= (uint64_t)arrivals;
    if (!pending && !outstanding) {
        now.pending = now.expected;
        now.phase ^= 1;
        cf_join_clocks(block, cf_clock(block, CF_PHASE_CLOCKS + slot_of(block, address)), arrivals_of(block, address));
    }
    memcpy(block->shared.bytes + address, &now, sizeof now);
    return true;
}

bool cf_complete_transaction(cf_warp *warp, const cf_statement *statement, uint32_t lane, uint32_t address,
                             uint32_t bytes) {
    const cf_accessor by = cf_accessor_of(warp, statement, warp->number);
    arrivals_of(warp->block, address)[cf_mbarrier_agent(warp->block, address)] = (uint32_t)warp->block->now;
    return update(&by, lane, address, 0, -(int64_t)bytes, false, &(state){0});
}

typedef bool lane_action(const cf_accessor *by, uint32_t lane, uint32_t address);

static bool for_lanes(cf_warp *warp, const cf_statement *statement, uint32_t lanes, lane_action *act) {
    const cf_accessor by = cf_accessor_of(warp, statement, warp->number);
    CF_EACH_LANE(lane, lanes) {
        uint32_t address;
        if (!cf_shared_address(&by, lane, cf_items(statement, CF_O_MBARRIER), &address) || !act(&by, lane, address))
            return false;
    }
    return true;
}

static uint64_t operand_or(const cf_accessor *by, uint32_t lane, cf_operand_name operand, uint64_t otherwise) {
    return cf_item_count(by->statement, operand) ? cf_lane_value(by->warp, cf_items(by->statement, operand), lane)
                                                 : otherwise;
}

// Without a count, this is mbarrier.inval.
static bool initialise(const cf_accessor *by, uint32_t lane, uint32_t address) {
    const uint64_t count = operand_or(by, lane, CF_O_COUNT, 1);
    const state fresh = {.expected = count, .pending = count, .is_valid = cf_item_count(by->statement, CF_O_COUNT)};
    if (!count || count > MOST_COUNTED)
        return cf_fault(by->warp, by->statement, lane, CF_PTX_ILLEGAL, "an mbarrier cannot count %" PRIu64 " arrivals",
                        count);
    return cf_write_shared(by, lane, address, sizeof fresh, &fresh);
}

static bool arrive(const cf_accessor *by, uint32_t lane, uint32_t address) {
    const cf_form *form = by->statement->form;
    const bool expects = cf_has(form, CF_M_EXPECT_TX);
    const int64_t number = (int64_t)operand_or(by, lane, expects ? CF_O_SIZE : CF_O_COUNT, 1);
    state before;
    cf_release(by->warp, arrivals_of(by->warp->block, address));
    if (!update(by, lane, address, expects ? 1 : number, expects ? number : 0,
                form->opcode == CF_OP_MBARRIER_ARRIVE_DROP, &before))
        return false;
    cf_assign(by->warp, by->statement->operands, lane, before.bits);
    return true;
}

static bool count_bytes(const cf_accessor *by, uint32_t lane, uint32_t address) {
    const int64_t bytes = (int64_t)operand_or(by, lane, CF_O_SIZE, 0);
    return update(by, lane, address, 0, by->statement->form->opcode == CF_OP_MBARRIER_EXPECT_TX ? bytes : -bytes, false,
                  &(state){0});
}

// The thread's copies are done already. Without .noinc, the arrival also adds itself to those that are awaited.
static bool arrive_after_copies(const cf_accessor *by, uint32_t lane, uint32_t address) {
    cf_thread_block *block = by->warp->block;
    arrivals_of(block, address)[cf_agent(by->warp, CF_COPY_AGENT)] = (uint32_t)block->now;
    return update(by, lane, address, cf_has(by->statement->form, CF_M_NOINC), 0, false, &(state){0});
}

static bool run_wait(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_accessor by = cf_accessor_of(warp, statement, warp->number);
    uint32_t address, acquired = 0;
    CF_EACH_LANE(lane, lanes) {
        const state given = {operand_or(&by, lane, CF_O_PHASE, 0)};
        state now;
        if (!cf_shared_address(&by, lane, cf_items(statement, CF_O_MBARRIER), &address) ||
            !load(&by, lane, address, &now))
            return false;
        const bool is_complete = now.phase != (cf_has(statement->form, CF_M_PARITY) ? given.bits & 1 : given.phase);
        if (is_complete && address != acquired) {
            cf_acquire(warp, cf_clock(warp->block, CF_PHASE_CLOCKS + slot_of(warp->block, address)));
            acquired = address;
        }
        warp->has_polled |= !is_complete;
        cf_assign(warp, statement->operands, lane, is_complete);
    }
    return true;
}

static uint64_t pending_count(const cf_statement *statement, const uint64_t *in) { return (state){in[0]}.pending; }

#define FOR_LANES(action)                                                                                              \
    static bool run_##action(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {                           \
        return for_lanes(warp, statement, lanes, action);                                                              \
    }
FOR_LANES(initialise)
FOR_LANES(arrive)
FOR_LANES(count_bytes)
FOR_LANES(arrive_after_copies)

// clang-format off
const cf_binding cf_mbarrier_bindings[] = {
    {CF_OP_MBARRIER_INIT, .run = run_initialise},
    {CF_OP_MBARRIER_INVAL, .run = run_initialise},
    {CF_OP_MBARRIER_ARRIVE, .run = run_arrive},
    {CF_OP_MBARRIER_ARRIVE_DROP, .run = run_arrive},
    {CF_OP_MBARRIER_EXPECT_TX, .run = run_count_bytes},
    {CF_OP_MBARRIER_COMPLETE_TX, .run = run_count_bytes},
    {CF_OP_MBARRIER_TEST_WAIT, .run = run_wait},
    {CF_OP_MBARRIER_TRY_WAIT, .run = run_wait},
    {CF_OP_MBARRIER_PENDING_COUNT, pending_count},
    {CF_OP_CP_ASYNC_MBARRIER_ARRIVE, .run = run_arrive_after_copies},
    {0},
};
// clang-format on
