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

// Lanes at one mbarrier.
typedef struct {
    cf_warp *warp;
    const cf_statement *statement;
    uint32_t lanes;
    cf_mbarrier mbarrier;
} visit;

bool cf_find_mbarrier(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_mbarrier *out) {
    const cf_form *form = statement->form;
    const uint64_t address = cf_address(warp, cf_items(statement, CF_O_MBARRIER), lane);
    // These reach the whole cluster, whatever space they name. Triton gives a commit a shared address as a generic one.
    const bool reaches_peers = cf_has(form, CF_M_PAIR) || form->opcode == CF_OP_TCGEN05_COMMIT;
    if (!cf_shared_place(warp, statement, lane, reaches_peers ? CF_GENERIC : form->spaces[0],
                         reaches_peers ? cf_to_generic(CF_SHARED, address) : address, sizeof(state), &out->place))
        return false;
    out->address = cf_shared_address_in(out->place / warp->cluster->grid->shared_bytes, (uint32_t)address);
    return true;
}

cf_mbarrier cf_mbarrier_in(const cf_grid *grid, uint32_t rank, cf_mbarrier mbarrier) {
    return (cf_mbarrier){cf_shared_address_in(rank, mbarrier.address),
                         rank * grid->shared_bytes + cf_shared_address_in(0, mbarrier.address)};
}

bool cf_find_multicast(cf_warp *warp, const cf_statement *statement, uint32_t lane, uint32_t *out_ranks) {
    const uint32_t blocks = warp->cluster->grid->blocks;
    *out_ranks = (uint32_t)cf_lane_value(warp, cf_items(statement, CF_O_BLOCKS), lane);
    return !(*out_ranks >> blocks) ||
           cf_fault(warp, statement, lane, CF_PTX_ILLEGAL,
                    "the multicast's mask %#" PRIx32 " names blocks that a cluster of %" PRIu32 " lacks", *out_ranks,
                    blocks);
}

bool cf_check_mbarrier_is_in(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_mbarrier mbarrier,
                             uint32_t rank) {
    const uint32_t own = mbarrier.address >> CF_RANK_SHIFT;
    return own == rank || (cf_has(statement->form, CF_M_PAIR) && own == (rank ^ 1)) ||
           cf_fault(warp, statement, lane, CF_PTX_ILLEGAL,
                    "the data goes to the cluster's block %" PRIu32 ", but its mbarrier is in block %" PRIu32, rank,
                    own);
}

static bool transfer(const visit *at, cf_access_kind kind, state *bytes) {
    const uint64_t addresses[CF_LANES] = {at->mbarrier.address};
    cf_access access = cf_access_by(at->warp, at->statement, at->lanes, kind);
    access.space = CF_SHARED;
    access.reaches_peers = true;
    access.owner = CF_ALL_TOGETHER;
    access.pieces = 1;
    access.size = sizeof *bytes;
    access.addresses = addresses;
    access.data = (uint8_t *)bytes;
    return cf_transfer(&access);
}

static bool load(const visit *at, state *out) {
    return transfer(at, CF_PEEKS, out) &&
           (out->is_valid || cf_fault(at->warp, at->statement, cf_first_lane(at->lanes), CF_PTX_ILLEGAL,
                                      "the mbarrier at %s is not initialised",
                                      cf_address_name(at->warp->cluster->grid, CF_SHARED, at->mbarrier.place).text));
}

static bool tell(const visit *at, cf_signal_kind kind) {
    return cf_tell((cf_signal){at->warp, at->statement, at->lanes, kind, at->mbarrier.place});
}

static bool tell_of_work(const visit *at, cf_channel channel) {
    return cf_tell((cf_signal){at->warp, at->statement, at->lanes, CF_COPIES_ARRIVE, at->mbarrier.place, channel});
}

typedef struct {
    int64_t arrivals, bytes;
    bool drops;
} change;

// The state is one that `load` gave, or that this has left.
static bool apply(const visit *at, uint32_t lane, state *now, change by) {
    const int64_t pending = (int64_t)now->pending - by.arrivals, outstanding = now->bytes + by.bytes;
    if (pending < 0 || pending > MOST_COUNTED || outstanding > MOST_COUNTED || outstanding < -MOST_COUNTED)
        return cf_fault(at->warp, at->statement, lane, CF_PTX_ILLEGAL,
                        "the mbarrier at %s would await %" PRId64 " arrivals and %" PRId64 " bytes",
                        cf_address_name(at->warp->cluster->grid, CF_SHARED, at->mbarrier.place).text, pending,
                        outstanding);
    now->pending = (uint64_t)pending;
    now->bytes = outstanding;
    if (by.drops) now->expected -= (uint64_t)by.arrivals;
    const bool completes = !pending && !outstanding;
    if (completes) {
        now->pending = now->expected;
        now->phase ^= 1;
    }
    memcpy(at->warp->cluster->shared + at->mbarrier.place, now, sizeof *now);
    return !completes || tell(at, CF_COMPLETES);
}

static bool land(const visit *at, uint32_t bytes, uint32_t reader) {
    state now;
    return load(at, &now) &&
           cf_tell(
               (cf_signal){at->warp, at->statement, at->lanes, CF_COPY_LANDS, at->mbarrier.place, .reader = reader}) &&
           apply(at, cf_first_lane(at->lanes), &now, (change){.bytes = -(int64_t)bytes});
}

bool cf_complete_transaction(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_mbarrier mbarrier,
                             uint32_t bytes, uint32_t reader) {
    return land(&(visit){warp, statement, 1U << lane, mbarrier}, bytes, reader);
}

// The first of the lanes, with those that name its mbarrier.
static bool begin_visit(cf_warp *warp, const cf_statement *statement, uint32_t lanes, visit *out) {
    const cf_register *operand = cf_items(statement, CF_O_MBARRIER);
    const uint64_t first = cf_address(warp, operand, cf_first_lane(lanes));
    *out = (visit){warp, statement};
    CF_EACH_LANE(lane, lanes) out->lanes |= (uint32_t)(cf_address(warp, operand, lane) == first) << lane;
    return cf_find_mbarrier(warp, statement, cf_first_lane(lanes), &out->mbarrier);
}

static bool for_each_mbarrier(cf_warp *warp, const cf_statement *statement, uint32_t lanes,
                              bool (*act)(const visit *)) {
    for (visit at; lanes; lanes &= ~at.lanes)
        if (!begin_visit(warp, statement, lanes, &at) || !act(&at)) return false;
    return true;
}

// PTX gives the completion the semantics of a release, so the lanes also arrive with what they know.
bool cf_transfer_tracked(const cf_access *access) {
    cf_warp *warp = access->warp;
    if (warp->cluster->on_masks) return cf_transfer(access);
    visit at;
    for (uint32_t left = access->lanes; left; left &= ~at.lanes) {
        if (!begin_visit(warp, access->statement, left, &at)) return false;
        CF_EACH_LANE(lane, at.lanes) {
            const uint32_t rank = (uint32_t)access->addresses[lane] >> CF_RANK_SHIFT;
            if (!cf_check_mbarrier_is_in(warp, access->statement, lane, at.mbarrier, rank)) return false;
        }
        cf_access part = *access;
        part.lanes = part.pieces = at.lanes;
        part.channel = CF_VIA_MBARRIER;
        part.mbarrier = at.mbarrier.place;
        if (!cf_transfer(&part) || !tell(&at, CF_ARRIVES) ||
            !land(&at, access->size * (uint32_t)__builtin_popcount(at.lanes), 0))
            return false;
    }
    return true;
}

static int64_t operand_or(const visit *at, uint32_t lane, cf_operand_name operand, int64_t otherwise) {
    return cf_item_count(at->statement, operand)
               ? (int64_t)cf_lane_value(at->warp, cf_items(at->statement, operand), lane)
               : otherwise;
}

// Without a count, this is mbarrier.inval.
static bool initialise(const visit *at) {
    const int64_t count = operand_or(at, cf_first_lane(at->lanes), CF_O_COUNT, 1);
    state fresh = {.expected = count, .pending = count, .is_valid = cf_item_count(at->statement, CF_O_COUNT)};
    if (!count || count > MOST_COUNTED)
        return cf_fault(at->warp, at->statement, cf_first_lane(at->lanes), CF_PTX_ILLEGAL,
                        "an mbarrier cannot count %" PRId64 " arrivals", count);
    return transfer(at, CF_WRITES, &fresh);
}

static bool arrive(const visit *at) {
    const bool drops = at->statement->form->opcode == CF_OP_MBARRIER_ARRIVE_DROP;
    state now;
    if (!load(at, &now) || !tell(at, CF_ARRIVES)) return false;
    CF_EACH_LANE(lane, at->lanes) {
        const uint64_t before = now.bits;
        if (!apply(at, lane, &now,
                   (change){operand_or(at, lane, CF_O_COUNT, 1), operand_or(at, lane, CF_O_SIZE, 0), drops}))
            return false;
        cf_assign(at->warp, cf_items(at->statement, CF_O_D), lane, before);
    }
    return true;
}

static bool count_bytes(const visit *at) {
    const int64_t sign = at->statement->form->opcode == CF_OP_MBARRIER_EXPECT_TX ? 1 : -1;
    state now;
    if (!load(at, &now)) return false;
    CF_EACH_LANE(lane, at->lanes) {
        if (!apply(at, lane, &now, (change){.bytes = sign * operand_or(at, lane, CF_O_SIZE, 0)})) return false;
    }
    return true;
}

// The thread's copies are done already. Without .noinc, the arrival also adds itself to those that are awaited.
static bool arrive_after_copies(const visit *at) {
    state now;
    if (!load(at, &now) || !tell_of_work(at, CF_VIA_COPY)) return false;
    CF_EACH_LANE(lane, at->lanes) {
        if (!apply(at, lane, &now, (change){.arrivals = cf_has(at->statement->form, CF_M_NOINC)})) return false;
    }
    return true;
}

// The thread's products and copies are done already.
static bool commit(const visit *given) {
    CF_EACH_LANE(lane, given->lanes) {
        uint32_t ranks = 1U << (given->mbarrier.address >> CF_RANK_SHIFT);
        if (cf_has(given->statement->form, CF_M_MULTICAST) &&
            !cf_find_multicast(given->warp, given->statement, lane, &ranks))
            return false;
        CF_EACH_LANE(rank, ranks) {
            const visit at = {given->warp, given->statement, 1U << lane,
                              cf_mbarrier_in(given->warp->cluster->grid, rank, given->mbarrier)};
            state now;
            if (!load(&at, &now) || !tell_of_work(&at, CF_VIA_TENSOR_CORE) || !tell(&at, CF_ARRIVES) ||
                !apply(&at, lane, &now, (change){.arrivals = 1}))
                return false;
        }
    }
    return true;
}

static bool wait(const visit *at) {
    visit passing = {at->warp, at->statement, 0, at->mbarrier};
    state now;
    if (!load(at, &now)) return false;
    CF_EACH_LANE(lane, at->lanes) {
        const state given = {(uint64_t)operand_or(at, lane, CF_O_PHASE, 0)};
        const bool is_complete = now.phase != (cf_has(at->statement->form, CF_M_PARITY) ? given.bits & 1 : given.phase);
        passing.lanes |= (uint32_t)is_complete << lane;
        cf_assign(at->warp, cf_items(at->statement, CF_O_D), lane, is_complete);
    }
    at->warp->has_polled |= passing.lanes != at->lanes;
    return !passing.lanes || tell(&passing, CF_PASSES);
}

static uint64_t pending_count(const cf_statement *statement, const uint64_t *in) { return (state){in[0]}.pending; }

#define AT_EACH_MBARRIER(action)                                                                                       \
    static bool run_##action(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {                           \
        return for_each_mbarrier(warp, statement, lanes, action);                                                      \
    }
AT_EACH_MBARRIER(initialise)
AT_EACH_MBARRIER(arrive)
AT_EACH_MBARRIER(count_bytes)
AT_EACH_MBARRIER(wait)
AT_EACH_MBARRIER(commit)
AT_EACH_MBARRIER(arrive_after_copies)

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
    {CF_OP_TCGEN05_COMMIT, .run = run_commit},
    {0},
};
// clang-format on
