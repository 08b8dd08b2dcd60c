// Barriers that do not match.
//
// PTX wants all threads of a block at the same __syncthreads. GPUs only count arrivals, and kernels whose warps have
// different roles rely on that. So a mismatch is a note, until a race, a deadlock or an uneven count shows that the
// author did not mean it.
#include "interp/checks/state.h"

static bool is_for_all_in_step(const cf_statement *statement) {
    const bool is_aligned = statement->form->opcode == CF_OP_BAR || cf_has(statement->form, CF_M_ALIGNED);
    return is_aligned && !cf_item_count(statement, CF_O_COUNT);
}

static bool compare(cf_warp *warp, cf_site first, cf_site other) {
    cf_cluster *cluster = warp->cluster;
    cf_watched *watched = cluster->watched;
    const cf_grid *grid = cluster->grid;
    if (first.statement == other.statement || !is_for_all_in_step(other.statement) || watched->mismatch.fault)
        return true;
    cf_describe(&watched->mismatch, grid, other, CF_PTX_CONTRACT,
                "the barriers do not match: it meets %s, which is in %s", cf_thread_name(grid, first).text,
                cf_statement_name(grid->kernel, first.statement).text);
    const bool goes_on = cf_add_note(grid, cluster->journal, &watched->mismatch);
    watched->mismatch.fault = CF_PTX_DIVERGENT;
    cf_error_hint(&watched->mismatch.error, "every thread of the block must reach the same __syncthreads()");
    return goes_on || cf_stop_with(cluster, &watched->mismatch);
}

bool cf_check_barrier(const cf_signal *signal) {
    cf_warp *warp = signal->warp;
    cf_watched *watched = cf_watched_of(warp);
    if (signal->object < CF_FIRST_BARRIER || cf_is_ignored(warp->cluster->grid, CF_PTX_DIVERGENT)) return true;
    cf_site *first = &watched->barrier_arrivals[(signal->object - CF_FIRST_BARRIER)];
    if (signal->kind != CF_ARRIVES) {
        first->statement = NULL;
        const bool is_uneven = signal->kind == CF_COMPLETES_BY_EXITS && signal->lanes;
        return !is_uneven || !watched->mismatch.fault || cf_stop_with(warp->cluster, &watched->mismatch);
    }
    CF_EACH_LANE(lane, warp->is_mixed ? signal->lanes : signal->lanes & -signal->lanes) {
        const cf_site site = cf_site_of(warp, cf_own_statement(warp, signal->statement, lane), lane);
        if (!first->statement && is_for_all_in_step(site.statement)) *first = site;
        if (first->statement && !compare(warp, *first, site)) return false;
    }
    return true;
}
