// What only tensor memory needs. Its races and its unwritten cells are found as those of shared memory are.
#include "interp/machine/tensor_memory.h"

#include "interp/checks/state.h"

// Nothing can follow one of a chain of products and not the next, unless their thread has arrived somewhere in between.
// So the first stands for all. Any other thread that touches their sums races with that one already.
bool cf_repeats_sums(const cf_access *access) {
    const cf_warp *warp = access->warp;
    cf_watched *watched = cf_watched_of(warp);
    const struct cf_open_sums sums = {access->addresses[0], access->size, access->pieces};
    if (!cf_is_in_tensor_memory(warp->cluster->grid, access->space, sums.address)) return false;
    const bool is_product = access->statement->form->opcode == CF_OP_TCGEN05_MMA;
    if (!is_product || watched->undefined.is_following || watched->is_second_run ||
        watched->open_sums.by.agent != warp->index || watched->open_sums.by.lanes != access->lanes)
        watched->open_sums.count = 0;
    watched->open_sums.by = (cf_lane_time){warp->index, access->lanes};
    for (size_t i = 0; i < watched->open_sums.count; i++)
        if (memcmp(&watched->open_sums.items[i], &sums, sizeof sums) == 0) return true;
    if (is_product && access->kind == CF_WRITES && watched->open_sums.count < CF_MOST_OPEN_SUMS)
        watched->open_sums.items[watched->open_sums.count++] = sums;
    return false;
}

// A block's next allocation must not find what an earlier one held.
void cf_forget_columns(const cf_signal *signal) {
    const cf_grid *grid = signal->warp->cluster->grid;
    cf_history *history = &cf_watched_of(signal->warp)->shared;
    const size_t lines =
        (size_t)__builtin_popcount(signal->object) * CF_COLUMNS_PER_UNIT * CF_CELL_BYTES >> history->line_shift;
    cf_cell cell = {signal->warp->block->rank, 0, cf_first_lane(signal->object) * CF_COLUMNS_PER_UNIT};
    for (; cell.lane < CF_TENSOR_LANES; cell.lane++)
        memset(cf_line_at(history, cf_place_of_cell(grid, cell)), 0, lines * sizeof *history->lines.items);
}

bool cf_check_columns_are_freed(const cf_signal *signal) {
    const cf_tensor_holding *held = &signal->warp->block->tensor;
    if (!held->units) return true;
    cf_cluster *cluster = signal->warp->cluster;
    cf_finding finding;
    cf_describe(&finding, cluster->grid, cf_site_of(signal->warp, held->allocation, CF_LANES + 1), CF_PTX_ILLEGAL,
                "a leak: the block exits with %d columns of tensor memory that it has allocated and never freed",
                __builtin_popcount(held->units) * CF_COLUMNS_PER_UNIT);
    cf_error_hint(&finding.error, "one warp must run tcgen05.dealloc, after all others are done with the columns");
    return cf_stop_with(cluster, &finding);
}

// Compilers make these breaches on every line of a kind, so a cluster notes only its first.
static bool note_once(const cf_signal *signal, unsigned breach, const char *text) {
    cf_watched *watched = cf_watched_of(signal->warp);
    if (watched->tensor_breaches & breach) return true;
    watched->tensor_breaches |= breach;
    return cf_note(signal->warp, signal->statement, cf_first_lane(signal->lanes), CF_PTX_CONTRACT, "%s", text);
}
enum { OF_VERSION = 1, OF_FENCE = 2, OF_WAIT = 4 };

bool cf_check_tensor_product(const cf_signal *signal) {
    enum { VERSION_SHIFT = 46, VERSIONS = 8 };
    const cf_statement *statement = signal->statement;
    const uint64_t descriptor = cf_lane_value(signal->warp, cf_items(statement, CF_O_B), cf_first_lane(signal->lanes));
    if ((descriptor >> VERSION_SHIFT) % VERSIONS != 1 &&
        !note_once(signal, OF_VERSION, "its descriptor lacks the version 1 in bits 46 to 48, which GPUs ignore"))
        return false;
    cf_watched_of(signal->warp)->has_multiplied = true;
    return true;
}

static bool reads_result(const cf_statement *reader, const cf_statement *load) {
    CF_EACH_ITEM(item, reader) {
        for (size_t i = 0; item->is_read && i < cf_item_count(load, CF_O_D); i++)
            if (cf_items(load, CF_O_D)[i].row == item->row) return true;
    }
    return false;
}

// Whether the text uses what a load gives before it waits, or tells another warp that the columns are free.
static bool is_used_at_once(const cf_kernel *kernel, const cf_statement *load) {
    for (const cf_statement *next = load + 1; next < kernel->code + kernel->statement_count; next++) {
        if (next->form->opcode == CF_OP_TCGEN05_WAIT_LD || next->form->opcode == CF_OP_MBARRIER_ARRIVE) return false;
        if (reads_result(next, load)) return true;
    }
    return false;
}

// A GPU waits for a load when its registers are used.
bool cf_check_tensor_load(const cf_signal *signal) {
    cf_watched *watched = cf_watched_of(signal->warp);
    if (watched->has_multiplied && !watched->checker->traits->has_tensor_fence &&
        !note_once(
            signal, OF_FENCE,
            "it follows a product, but the kernel has no tcgen05.fence::after_thread_sync, which GPUs do without"))
        return false;
    if (!is_used_at_once(signal->warp->cluster->grid->kernel, signal->statement)) return true;
    cf_signal wait = *signal;
    wait.kind = CF_AWAITS;
    return (cf_order_signal(&watched->order, &wait) || cf_out_of_memory(signal->warp->cluster)) &&
           note_once(signal, OF_WAIT, "its registers are used without tcgen05.wait::ld, which GPUs do without");
}
