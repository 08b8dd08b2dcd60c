// The words for two accesses that are not ordered: who made them, where, and what would mend it.
#include "interp/checks/state.h"
#include "interp/machine/tensor_memory.h"
#include "interp/ptx/readable.h"

cf_ptx_fault cf_fault_for(cf_lack lack) {
    switch (lack) {
    case CF_LACKS_WAIT:
    case CF_LACKS_LAUNCH_ORDER: return CF_PTX_MISSING_WAIT;
    case CF_LACKS_PROXY_FENCE:
    case CF_LACKS_RELEASE:
    case CF_LACKS_FENCE: return CF_PTX_MISSING_FENCE;
    default: return CF_PTX_RACE;
    }
}

static uint32_t warps_of(const cf_grid *grid) { return grid->blocks * grid->warps; }

static cf_site site_of(const cf_grid *grid, const cf_record *record, uint32_t lanes) {
    const bool is_of_one = record->size || !(record->by.lanes & (record->by.lanes - 1));
    cf_site site = {record->cluster, record->by.agent % warps_of(grid), is_of_one ? cf_first_lane(lanes) : CF_LANES,
                    &grid->kernel->code[record->statement]};
    const bool is_tracked = cf_channel_of(record->by.agent, warps_of(grid)) == CF_VIA_MBARRIER;
    if (is_tracked) site.warp = 0;
    if (record->is_hidden || is_tracked) site.lane = CF_LANES + 1;
    return site;
}

static cf_text maker_of(const cf_grid *grid, const cf_record *earlier, cf_site site, cf_site later) {
    const cf_channel channel = cf_channel_of(earlier->by.agent, warps_of(grid));
    const bool is_of_same_block = site.cluster == later.cluster && site.warp / grid->warps == later.warp / grid->warps;
    if (channel == CF_VIA_MBARRIER) return cf_format("a copy that an mbarrier tracks");
    if (channel == CF_VIA_WGMMA) return cf_format("warpgroup %" PRIu32, site.warp % grid->warps / CF_WARPGROUP);
    return is_of_same_block && site.lane <= CF_LANES ? cf_thread_name(grid, site) : cf_site_name(grid, site);
}

static const char *remedy_for_wait(cf_channel channel) {
    switch (channel) {
    case CF_VIA_COPY: return "the copying thread needs cp.async.wait_group, and other threads a barrier after that";
    case CF_VIA_BULK_READ:
        return "the issuing thread needs cp.async.bulk.wait_group.read, and other threads a barrier after that";
    case CF_VIA_BULK_WRITE:
        return "the issuing thread needs cp.async.bulk.wait_group without .read, before it lets others go on";
    case CF_VIA_WGMMA: return "the warpgroup needs wgmma.wait_group, before it writes there or lets others go on";
    case CF_VIA_TENSOR_CORE: return "the issuing thread needs tcgen05.commit, and this thread a wait on that mbarrier";
    case CF_VIA_TENSOR_LOAD: return "the loading warp needs tcgen05.wait::ld, and other warps a barrier after that";
    case CF_VIA_TENSOR_STORE: return "the storing warp needs tcgen05.wait::st, and other warps a barrier after that";
    default: return "wait for that phase of the mbarrier first";
    }
}

static void describe_race(cf_finding *out, const cf_grid *grid, cf_site later, cf_site earlier, const char *memory,
                          const char *both, cf_lack lack) {
    const bool has_narrow_scope =
        cf_has_narrow_scope(later.statement->form) || cf_has_narrow_scope(earlier.statement->form);
    if (lack == CF_LACKS_BARRIER) {
        cf_describe(out, grid, later, CF_PTX_RACE, "a race on %s memory: %s, with no barrier between the two", memory,
                    both);
        const bool is_in_warp = later.cluster == earlier.cluster && later.warp == earlier.warp;
        cf_error_hint(&out->error,
                      "put %s, or in Triton tl.debug_barrier(), between them; threads that each update one value "
                      "need atomics",
                      is_in_warp ? "__syncwarp()" : "__syncthreads()");
        if (later.warp / grid->warps != earlier.warp / grid->warps)
            cf_error_hint(&out->error,
                          "they are in different blocks of the cluster, so put a cluster barrier between them");
        return;
    }
    cf_describe(out, grid, later, CF_PTX_RACE, "a race on global memory: %s, and nothing orders the two", both);
    cf_error_hint(&out->error,
                  has_narrow_scope
                      ? "an atomic between blocks needs the scope gpu or sys"
                      : "blocks run in any order: use atomics, give each block its own elements, or use two launches");
}

static const char *memory_name(const cf_grid *grid, cf_space space, uint64_t address) {
    if (cf_is_in_tensor_memory(grid, space, address)) return "tensor";
    return space == CF_SHARED ? "shared" : "global";
}

// Triton lays out its own shared memory, and nvcc gives line 0 to what it adds itself.
static bool is_compilers_own(const cf_grid *grid, cf_space space, const cf_statement *statement) {
    return (space == CF_SHARED && cf_is_of_triton(grid->kernel)) || (statement->source && !statement->source->line);
}

void cf_describe_conflict(cf_finding *out, const cf_checker *checker, cf_space space, const cf_record *later,
                          cf_use use, const cf_conflict *conflict, cf_lack lack) {
    const cf_grid *grid = checker->grid;
    const cf_record *earlier = conflict->earlier;
    const cf_site site = site_of(grid, later, conflict->lanes);
    const cf_text address = cf_address_name(grid, space, conflict->address);
    const char *now = cf_use_writes(use) ? "written" : "read",
               *before = cf_use_writes(conflict->earlier_use) ? "wrote" : "read";
    if (lack == CF_LACKS_LAUNCH_ORDER) {
        const cf_kernel *past = checker->past->kernel;
        cf_describe(out, grid, site, CF_PTX_MISSING_WAIT,
                    "a missing wait: %s is %s, and the previous launch, of %s, %s it in %s and may still be running",
                    address.text, now, cf_readable_name(past->routines->function->entry.name).text, before,
                    cf_statement_name(past, &past->code[earlier->statement]).text);
        cf_error_hint(&out->error, "a dependent launch needs griddepcontrol.wait first");
        return;
    }
    const cf_site other = site_of(grid, earlier, conflict->earlier_lanes);
    char both[sizeof out->error.message * 2];
    snprintf(both, sizeof both, "%s is %s, and %s %s it %sin %s", address.text, now,
             maker_of(grid, earlier, other, site).text, before, lack == CF_LACKS_WAIT ? "asynchronously " : "",
             cf_statement_name(grid->kernel, other.statement).text);
    switch (lack) {
    case CF_LACKS_WAIT:
        cf_describe(out, grid, site, CF_PTX_MISSING_WAIT,
                    "a missing wait: %s; this thread has not waited for that, nor passed a barrier with one that has",
                    both);
        cf_error_hint(&out->error, "%s", remedy_for_wait(cf_channel_of(earlier->by.agent, warps_of(grid))));
        break;
    case CF_LACKS_PROXY_FENCE:
        cf_describe(out, grid, site, CF_PTX_MISSING_FENCE,
                    "a missing proxy fence: %s; this read goes through the asynchronous proxy, and may see older bytes",
                    both);
        cf_error_hint(&out->error, "put fence.proxy.async after the write, before or after the barrier");
        break;
    case CF_LACKS_FENCE:
        cf_describe(out, grid, site, CF_PTX_MISSING_FENCE,
                    "a missing fence: %s; a flag orders the two, but it lacks a release or an acquire", both);
        cf_error_hint(&out->error,
                      "put __threadfence() before the flag is set and after it is seen, or give those accesses "
                      ".release and .acquire with a scope that has both threads; if one thread sets the flag for "
                      "others, put a barrier before that");
        break;
    case CF_LACKS_RELEASE:
        cf_describe(out, grid, site, CF_PTX_MISSING_FENCE,
                    "a missing fence: %s; a cluster barrier orders the two, but it lacks a release", both);
        cf_error_hint(&out->error, "drop .relaxed from barrier.cluster.arrive, or put fence.acq_rel.cluster before it");
        break;
    default: describe_race(out, grid, site, other, memory_name(grid, space, conflict->address), both, lack);
    }
    if (is_compilers_own(grid, space, site.statement))
        cf_error_hint(&out->error, "the compiler made this access, so unless the kernel manages that memory itself, "
                                   "the fault is the compiler's");
}
