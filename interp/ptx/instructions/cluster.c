// The addresses of a cluster's blocks, and the cancelling of clusters that have not started.
#include "interp/machine/cluster.h"
#include "interp/ptx/instructions/copy.h"
#include "interp/ptx/instructions/handlers.h"

static uint32_t rank_in(uint64_t address) { return (uint32_t)address >> CF_RANK_SHIFT; }

// Kernels compute addresses in blocks that do not exist, in threads that never use them.
static uint64_t map_to_block(const cf_statement *s, const uint64_t *in) {
    return (in[0] & ~(uint64_t)UINT32_MAX) | cf_shared_address_in((uint32_t)in[1], (uint32_t)in[0]);
}

static uint64_t get_rank(const cf_statement *s, const uint64_t *in) { return rank_in(in[0]); }

// A kernel's parameters lie within the global window.
static uint64_t is_in_space(const cf_statement *s, const uint64_t *in) {
    const cf_space space = cf_space_of(in[0]), asked = s->form->spaces[0];
    return space == asked || (space == CF_PARAM && asked == CF_GLOBAL);
}

static bool run_is_in_space(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const bool asks_for_own = statement->form->space == CF_M_SHARED || statement->form->space == CF_M_SHARED_CTA;
    CF_EACH_LANE(lane, lanes) {
        const uint64_t address = cf_lane_value(warp, cf_items(statement, CF_O_A), lane);
        cf_assign(warp, cf_items(statement, CF_O_D), lane,
                  is_in_space(statement, &address) && (!asks_for_own || rank_in(address) == warp->block->rank));
    }
    return true;
}

// PTX leaves these bytes open. They are as ptxv saw them on a GB300.
typedef struct {
    uint32_t x;
    uint16_t y, z;
    uint64_t is_cancelled;
} response;

static response cancel_next(cf_cluster *cluster) {
    const cf_grid *grid = cluster->grid;
    const uint64_t next = cluster->number + (cluster->cancelled + 1) * grid->starting_clusters;
    if (next >= grid->clusters) return (response){.x = 2};
    uint32_t first[3];
    cluster->cancelled++;
    cf_block_coordinates(grid, next, 0, first);
    return (response){first[0], (uint16_t)first[1], (uint16_t)first[2], true};
}

static bool run_try_cancel(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    CF_EACH_LANE(lane, lanes) {
        cf_bulk_copy copy;
        if (!cf_begin_bulk_copy(warp, statement, lane, &copy)) return false;
        *(response *)warp->cluster->scratch = cancel_next(warp->cluster);
        if (!cf_deliver_bulk_copy(&copy, sizeof(response))) return false;
    }
    return true;
}

static bool run_query(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_modifier asked = statement->form->action;
    const cf_register *halves = cf_items(statement, CF_O_A), *results = cf_items(statement, CF_O_D);
    const size_t first = asked >= CF_M_FIRST_CTAID_X ? asked - CF_M_FIRST_CTAID_X : 0;
    CF_EACH_LANE(lane, lanes) {
        const uint64_t words[] = {cf_raw_value(warp, &halves[0], lane), cf_raw_value(warp, &halves[1], lane)};
        response given;
        memcpy(&given, words, sizeof given);
        const uint32_t place[] = {given.x, given.y, given.z, 0};
        for (size_t i = 0; i < cf_item_count(statement, CF_O_D); i++)
            cf_assign(warp, &results[i], lane, asked == CF_M_IS_CANCELED ? given.is_cancelled : place[first + i]);
    }
    return true;
}

// clang-format off
const cf_binding cf_cluster_bindings[] = {
    {CF_OP_MAPA, map_to_block},
    {CF_OP_GETCTARANK, get_rank},
    {CF_OP_ISSPACEP, is_in_space, run_is_in_space},
    {CF_OP_TRY_CANCEL, .run = run_try_cancel},
    {CF_OP_QUERY_CANCEL, .run = run_query},
    {0},
};
// clang-format on
