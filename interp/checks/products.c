// Registers that a wgmma is still using.
#include "interp/checks/state.h"

static struct cf_product_times *times_of(const cf_warp *warp) {
    return cf_watched_of(warp)->in_flight + warp->index * warp->cluster->grid->kernel->row_count;
}

void cf_note_product(const cf_signal *signal) {
    const cf_statement *statement = signal->statement;
    const uint32_t now = (uint32_t)signal->warp->cluster->now;
    const size_t factors = cf_item_count(statement, CF_O_A) > 1 ? cf_item_count(statement, CF_O_A) : 0;
    for (const cf_warp *warp = signal->warp; warp < signal->warp + CF_WARPGROUP; warp++) {
        struct cf_product_times *times = times_of(warp);
        const cf_register *sums = cf_items(statement, CF_O_D);
        for (size_t i = 0, count = cf_item_count(statement, CF_O_D); i < count; i++) times[sums[i].row].sums = now;
        for (size_t i = 0; i < factors; i++) times[cf_items(statement, CF_O_A)[i].row].factor = now;
    }
}

// ptxas protects the sums by a wait of its own, and says so as C7515 or C7517. It does not protect the factors. It
// gives both sides of a mov one register, so sums stay in flight through that.
bool cf_check_product_registers(cf_warp *warp, const cf_statement *statement, uint32_t active) {
    cf_cluster *cluster = warp->cluster;
    cf_order *order = &cf_watched_of(warp)->order;
    struct cf_product_times *times = times_of(warp);
    const uint32_t lane = cf_first_lane(active), agent = cf_agent_of(order, warp, CF_VIA_WGMMA);
    const uint32_t done = cf_clock_time(&cf_group_of(&order->warps[warp->index], lane)->knows.planes[CF_KNOWN], agent);
    uint32_t sums_read = 0, sums_written = 0, factor = 0;
    CF_EACH_ITEM(item, statement) {
        if (item->is_read) sums_read = CF_MAX(sums_read, times[item->row].sums);
        if (item->is_written) sums_written = CF_MAX(sums_written, times[item->row].sums);
        if (item->is_written) factor = CF_MAX(factor, times[item->row].factor);
    }
    const bool is_move = statement->form->opcode == CF_OP_MOV;
    CF_EACH_ITEM(item, statement) {
        if (item->is_written) times[item->row].sums = is_move ? sums_read : 0;
    }
    if (!is_move && CF_MAX(sums_read, sums_written) > done) {
        if (!cf_order_learn(order, warp, active, (cf_lane_time){agent, CF_ALL_LANES, (uint32_t)cluster->now}))
            return cf_out_of_memory(cluster);
        return cf_note(
            warp, statement, lane, CF_PTX_CONTRACT,
            "a register that wgmma writes is used before wgmma.wait_group has covered it; ptxas adds the wait");
    }
    if (factor <= done || cf_is_ignored(cluster->grid, CF_PTX_MISSING_WAIT)) return true;
    cf_fault(warp, statement, lane, CF_PTX_MISSING_WAIT,
             "a missing wait: it overwrites a register that a running wgmma may still be reading as its A");
    return cf_hint(&cluster->finding.error, "put wgmma.wait_group first, or give the next tile registers of its own");
}
