#include "interp/ptx/special.h"

typedef enum {
    FIXED,
    THREAD,
    THREADS,
    BLOCK,
    BLOCKS,
    CLUSTER,
    CLUSTERS,
    BLOCK_IN_CLUSTER,
    BLOCKS_IN_CLUSTER,
    RANK,
    RANKS,
    IS_EXPLICIT,
    LANE,
    WARP,
    LANES_BY,
    WORKSPACE,
    OWN_SHARED,
    DYNAMIC_START,
    DYNAMIC_SIZE,
    TOTAL_SIZE
} kind;

#define AXES(name, kind)                                                                                               \
    {name ".x", kind, 0}, {name ".y", kind, 1}, { name ".z", kind, 2 }

// Every block seems to run on one multiprocessor.
// clang-format off
static const struct {
    const char *name;
    kind kind;
    uint32_t argument;
} specials[] = {
    AXES("%tid", THREAD), AXES("%ntid", THREADS), AXES("%ctaid", BLOCK), AXES("%nctaid", BLOCKS),
    AXES("%clusterid", CLUSTER), AXES("%nclusterid", CLUSTERS),
    AXES("%cluster_ctaid", BLOCK_IN_CLUSTER), AXES("%cluster_nctaid", BLOCKS_IN_CLUSTER),
    {"%cluster_ctarank", RANK}, {"%cluster_nctarank", RANKS}, {"%is_explicit_cluster", IS_EXPLICIT},
    {CF_OWN_SHARED_MEMORY, OWN_SHARED},
    {"%laneid", LANE}, {"%warpid", WARP}, {"%nwarpid", FIXED, 64}, {"%smid", FIXED, 0}, {"%nsmid", FIXED, 1},
    {"%gridid", FIXED, 1},
    // The driver puts the address of a cooperative launch's barrier into these. Other launches have none.
    {"%envreg1", WORKSPACE, 32}, {"%envreg2", WORKSPACE, 0},
    {"%lanemask_eq", LANES_BY, CF_IS_EQUAL}, {"%lanemask_lt", LANES_BY, CF_IS_LESS}, {"%lanemask_gt", LANES_BY, CF_IS_GREATER},
    {"%lanemask_le", LANES_BY, CF_IS_LESS | CF_IS_EQUAL}, {"%lanemask_ge", LANES_BY, CF_IS_GREATER | CF_IS_EQUAL},
    {"%reserved_smem_offset_begin", FIXED, CF_RESERVED_SHARED}, {"%reserved_smem_offset_end", FIXED, CF_SHARED_START},
    {"%reserved_smem_offset_0", FIXED, CF_RESERVED_SHARED}, {"%reserved_smem_offset_1", FIXED, 2 * CF_RESERVED_SHARED},
    {"%reserved_smem_offset_cap", FIXED, CF_SHARED_START},
    {"%dynamic_smem_size", DYNAMIC_SIZE}, {"%total_smem_size", TOTAL_SIZE}, {CF_DYNAMIC_SHARED_START, DYNAMIC_START},
};
// clang-format on

size_t cf_special_find(const char *name, size_t length) {
    for (size_t i = 0; i < CF_COUNT(specials); i++)
        if (strncmp(specials[i].name, name, length) == 0 && !specials[i].name[length]) return i;
    return SIZE_MAX;
}

unsigned cf_special_bits(size_t number) {
    return specials[number].kind == DYNAMIC_START || specials[number].kind == OWN_SHARED ? 64 : 32;
}

bool cf_special_follows_block(size_t number) {
    return specials[number].kind == BLOCK || specials[number].kind == CLUSTER;
}

uint32_t cf_thread_coordinate(const uint32_t extents[3], uint32_t thread, size_t axis) {
    for (size_t i = 0; i < axis; i++) thread /= extents[i];
    return thread % extents[axis];
}

static uint32_t lanes_by(unsigned comparison, uint32_t lane) {
    const uint32_t own = 1U << lane, lower = own - 1;
    return (comparison & CF_IS_LESS ? lower : 0) | (comparison & CF_IS_EQUAL ? own : 0) |
           (comparison & CF_IS_GREATER ? ~(own | lower) : 0);
}

uint64_t cf_special_value(size_t number, const cf_thread_place *place) {
    const uint32_t argument = specials[number].argument;
    switch (specials[number].kind) {
    case THREAD: return cf_thread_coordinate(place->threads, place->thread, argument);
    case THREADS: return place->threads[argument];
    case BLOCK: return place->block[argument];
    case BLOCKS: return place->grid[argument];
    case CLUSTER: return place->block[argument] / place->cluster[argument];
    case CLUSTERS: return place->grid[argument] / place->cluster[argument];
    case BLOCK_IN_CLUSTER: return cf_thread_coordinate(place->cluster, place->rank, argument);
    case BLOCKS_IN_CLUSTER: return place->cluster[argument];
    case RANK: return place->rank;
    case RANKS: return (uint64_t)place->cluster[0] * place->cluster[1] * place->cluster[2];
    case IS_EXPLICIT: return place->has_explicit_cluster;
    case LANE: return place->thread % CF_LANES;
    case WARP: return place->thread / CF_LANES;
    case LANES_BY: return lanes_by(argument, place->thread % CF_LANES);
    case WORKSPACE: return place->is_cooperative ? (uint32_t)(CF_GRID_WORKSPACE >> argument) : 0;
    case OWN_SHARED: return cf_shared_address_in(place->rank, 0);
    case DYNAMIC_START: return cf_shared_address_in(place->rank, place->kernel->dynamic_shared_start);
    case DYNAMIC_SIZE: return place->dynamic_shared_bytes;
    case TOTAL_SIZE: return place->dynamic_shared_bytes + place->kernel->static_shared_bytes;
    default: return argument;
    }
}
