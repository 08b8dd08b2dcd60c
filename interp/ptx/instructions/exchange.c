// What the lanes of a warp do together: shuffles, votes, matches and reductions.
#include "interp/machine/fault.h"
#include "interp/ptx/instructions/handlers.h"
#include "interp/ptx/instructions/reduction.h"
#include "interp/units/shuffle.h"

// Each lane's value of an operand.
static void collect(const cf_warp *warp, const cf_statement *statement, uint32_t lanes, cf_operand_name operand,
                    uint64_t out[CF_LANES]) {
    for (uint32_t lane = 0; lane < CF_LANES; lane++)
        out[lane] = cf_lane_value(
            warp, cf_items(lanes >> lane & 1 ? cf_own_statement(warp, statement, lane) : statement, operand), lane);
}

// The lanes that each lane names and that are here. The forms without .sync take whichever are.
static bool collect_members(cf_warp *warp, const cf_statement *statement, uint32_t lanes, uint32_t out[CF_LANES]) {
    uint32_t differences = 0;
    CF_EACH_LANE(lane, lanes) {
        const cf_statement *own = cf_own_statement(warp, statement, lane);
        const uint32_t named =
            own->flow == CF_OF_MEMBERS ? (uint32_t)cf_raw_value(warp, cf_items(own, CF_O_MEMBERS), lane) : lanes;
        if (!(named >> lane & 1))
            return cf_fault(warp, own, lane, CF_PTX_DIVERGENT, "the thread is not in its own member mask, %#" PRIx32,
                            named);
        out[lane] = named & lanes;
        differences |= out[lane] ^ lanes;
    }
    CF_EACH_LANE(lane, differences && !cf_is_ignored(warp->cluster->grid, CF_PTX_DIVERGENT) ? lanes : 0) {
        CF_EACH_LANE(member, out[lane]) {
            if (out[member] != out[lane])
                return cf_fault(warp, cf_own_statement(warp, statement, lane), lane, CF_PTX_DIVERGENT,
                                "its member mask, %#" PRIx32 ", names lane %" PRIu32 ", whose own mask is %#" PRIx32,
                                out[lane], member, out[member]);
        }
    }
    return true;
}

// For an instruction whose results come from all members.
static bool meet_members(cf_warp *warp, const cf_statement *statement, uint32_t lanes, uint32_t out[CF_LANES]) {
    return collect_members(warp, statement, lanes, out) &&
           cf_tell((cf_signal){warp, statement, lanes, CF_EXCHANGES, .sources = out});
}

static void give(cf_warp *warp, const cf_statement *statement, uint32_t lane, uint64_t value, bool predicate) {
    const cf_statement *own = cf_own_statement(warp, statement, lane);
    cf_assign(warp, cf_items(own, CF_O_D), lane, value);
    if (cf_item_count(own, CF_O_P)) cf_assign(warp, cf_items(own, CF_O_P), lane, predicate);
}

// `control` has the last lane of a segment in bits 0 to 4, and the bits that tell segments apart from bit 8 on.
static bool find_source(const cf_form *form, uint32_t lane, uint32_t given, uint32_t control, uint32_t *out) {
    const uint32_t segment = control >> 8 & 31, limit = (lane & segment) | (control & 31 & ~segment);
    if (cf_has(form, CF_M_UP)) {
        *out = lane - given;
        return (int32_t)*out >= (int32_t)limit;
    }
    const cf_shuffle shuffle =
        cf_has(form, CF_M_BFLY) ? cf_shuffle_xor(given) : (cf_shuffle){segment, given & ~segment};
    *out = cf_has(form, CF_M_DOWN) ? lane + given : (uint32_t)cf_shuffle_source(shuffle, lane);
    return *out <= limit;
}

static bool holds_in_all_lanes(const cf_warp *warp, const cf_register *item, uint32_t value) {
    uint32_t differences = 0;
    for (size_t lane = 0; lane < CF_LANES; lane++) differences |= warp->rows[item->row][lane] ^ value;
    return !differences;
}

// The butterfly of a whole warp, as in every reduction.
static bool is_whole_butterfly(const cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    return lanes == CF_ALL_LANES && !warp->is_mixed && statement->form->pattern == CF_M_BFLY &&
           statement->flow == CF_OF_MEMBERS && !cf_item_count(statement, CF_O_P) &&
           cf_items(statement, CF_O_D)->bits == 32 &&
           holds_in_all_lanes(warp, cf_items(statement, CF_O_C), CF_LANES - 1) &&
           holds_in_all_lanes(warp, cf_items(statement, CF_O_MEMBERS), CF_ALL_LANES);
}

static bool run_butterfly(cf_warp *warp, const cf_statement *statement) {
    const uint32_t *flips = warp->rows[cf_items(statement, CF_O_B)->row],
                   *given = warp->rows[cf_items(statement, CF_O_A)->row];
    uint32_t sources[CF_LANES], results[CF_LANES];
    for (uint32_t lane = 0; lane < CF_LANES; lane++) {
        const uint32_t source = (lane ^ flips[lane]) % CF_LANES;
        sources[lane] = 1U << source;
        results[lane] = given[source];
    }
    memcpy(warp->rows[cf_items(statement, CF_O_D)->row], results, sizeof results);
    return cf_tell((cf_signal){warp, statement, CF_ALL_LANES, CF_EXCHANGES, .sources = sources});
}

static bool run_shuffle(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    if (is_whole_butterfly(warp, statement, lanes)) return run_butterfly(warp, statement);
    uint32_t members[CF_LANES], sources[CF_LANES], inside = 0, absent = 0;
    uint64_t values[CF_LANES];
    if (!collect_members(warp, statement, lanes, members)) return false;
    collect(warp, statement, lanes, CF_O_A, values);
    CF_EACH_LANE(lane, lanes) {
        const cf_statement *own = cf_own_statement(warp, statement, lane);
        uint32_t source;
        const bool is_inside =
            find_source(own->form, lane, (uint32_t)cf_raw_value(warp, cf_items(own, CF_O_B), lane) % CF_LANES,
                        (uint32_t)cf_raw_value(warp, cf_items(own, CF_O_C), lane), &source);
        sources[lane] = 1U << (is_inside ? source : lane);
        inside |= (uint32_t)is_inside << lane;
        absent |= (uint32_t) !(sources[lane] & members[lane]) << lane;
    }
    if (!cf_tell((cf_signal){warp, statement, lanes, CF_EXCHANGES, .sources = sources, .absent = absent})) return false;
    CF_EACH_LANE(lane, lanes) give(warp, statement, lane, values[cf_first_lane(sources[lane])], inside >> lane & 1);
    return true;
}

static uint64_t count_votes(const cf_form *form, uint32_t members, uint32_t ayes) {
    if (cf_has(form, CF_M_BALLOT)) return ayes;
    if (cf_has(form, CF_M_ANY)) return ayes != 0;
    return ayes == members || (cf_has(form, CF_M_UNI) && !ayes);
}

static bool run_vote(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    uint32_t members[CF_LANES], ayes = 0;
    uint64_t votes[CF_LANES];
    if (!meet_members(warp, statement, lanes, members)) return false;
    collect(warp, statement, lanes, CF_O_A, votes);
    CF_EACH_LANE(lane, lanes) ayes |= (uint32_t)votes[lane] << lane;
    CF_EACH_LANE(lane, lanes)
    give(warp, statement, lane, count_votes(statement->form, members[lane], ayes & members[lane]), false);
    return true;
}

static bool run_match(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    uint32_t members[CF_LANES];
    uint64_t values[CF_LANES];
    if (!meet_members(warp, statement, lanes, members)) return false;
    collect(warp, statement, lanes, CF_O_A, values);
    CF_EACH_LANE(lane, lanes) {
        uint32_t equal = 0;
        CF_EACH_LANE(other, members[lane]) equal |= (uint32_t)(values[other] == values[lane]) << other;
        const bool all_are = equal == members[lane];
        give(warp, statement, lane, all_are || cf_has(statement->form, CF_M_ANY) ? equal : 0, all_are);
    }
    return true;
}

static uint32_t extreme_among(const cf_form *form, const uint64_t *values, uint32_t members) {
    uint32_t words[CF_LANES] = {0}, count = 0;
    CF_EACH_LANE(lane, members) words[count++] = (uint32_t)values[lane];
    return cf_extreme_of(form, words, count);
}

static bool run_reduction(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_reducer reducer = {.operation = statement->form->operation, .dtype = statement->form->to->dtype};
    uint32_t members[CF_LANES];
    uint64_t values[CF_LANES];
    if (!meet_members(warp, statement, lanes, members)) return false;
    collect(warp, statement, lanes, CF_O_A, values);
    uint32_t total = 0, total_of = 0;
    CF_EACH_LANE(lane, lanes) {
        const uint32_t group = members[lane] | 1U << lane;
        if (group != total_of && cf_is_float(reducer.dtype)) {
            total = extreme_among(statement->form, values, group);
        } else if (group != total_of) {
            total = (uint32_t)values[lane];
            CF_EACH_LANE(other, group & ~(1U << lane))
            total = (uint32_t)cf_reduce_element(&reducer, total, (uint32_t)values[other]);
        }
        total_of = group;
        give(warp, statement, lane, total, false);
    }
    return true;
}

static bool run_election(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    uint32_t members[CF_LANES];
    if (!collect_members(warp, statement, lanes, members)) return false;
    CF_EACH_LANE(lane, lanes) {
        const uint32_t leader = (uint32_t)__builtin_ctz(members[lane]);
        give(warp, statement, lane, leader, lane == leader);
    }
    return true;
}

static bool run_active_mask(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    CF_EACH_LANE(lane, lanes) cf_assign(warp, statement->operands, lane, lanes);
    return true;
}

static bool prepare_flow(cf_form *form, const cf_decoder *decoder) {
    if (cf_has(form, CF_M_SYNC)) form->flow = CF_OF_MEMBERS;
    return true;
}

// clang-format off
const cf_binding cf_exchange_bindings[] = {
    {CF_OP_SHFL, .run = run_shuffle, .prepare = prepare_flow},
    {CF_OP_VOTE, .run = run_vote, .prepare = prepare_flow},
    {CF_OP_MATCH, .run = run_match, .flow = CF_OF_MEMBERS},
    {CF_OP_REDUX, .run = run_reduction, .flow = CF_OF_MEMBERS},
    {CF_OP_ELECT, .run = run_election, .flow = CF_OF_MEMBERS},
    {CF_OP_BAR_WARP_SYNC, .run = cf_run_nothing, .flow = CF_OF_MEMBERS},
    {CF_OP_ACTIVEMASK, .run = run_active_mask},
    {0},
};
// clang-format on
