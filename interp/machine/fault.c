#include "interp/machine/fault.h"

#include "interp/machine/addresses.h"
#include "interp/machine/cluster.h"
#include "interp/machine/tensor_memory.h"
#include "interp/ptx/readable.h"
#include "interp/ptx/special.h"

#include <stdarg.h>

const char *cf_ptx_fault_name(cf_ptx_fault fault) {
    static const char *const names[CF_PTX_FAULT_COUNT] = {
        [CF_PTX_NO_FAULT] = "none",
        [CF_PTX_OUT_OF_BOUNDS] = "out_of_bounds",
        [CF_PTX_MISALIGNED] = "misaligned",
        [CF_PTX_UNWRITTEN_SHARED] = "unwritten_shared",
        [CF_PTX_UNWRITTEN_GLOBAL] = "unwritten_global",
        [CF_PTX_RACE] = "race",
        [CF_PTX_MISSING_WAIT] = "missing_wait",
        [CF_PTX_MISSING_FENCE] = "missing_fence",
        [CF_PTX_DIVERGENT] = "divergent",
        [CF_PTX_DEADLOCK] = "deadlock",
        [CF_PTX_OVER_BUDGET] = "over_budget",
        [CF_PTX_TRAP] = "trap",
        [CF_PTX_ILLEGAL] = "illegal",
        [CF_PTX_NON_FINITE] = "non_finite",
        [CF_PTX_OVERFLOW] = "overflow",
        [CF_PTX_CONTRACT] = "contract",
    };
    return names[fault];
}

static cf_text place_name(const char *noun, const uint32_t place[3], const uint32_t extents[3]) {
    if (extents[1] == 1 && extents[2] == 1) return cf_format("%s %" PRIu32, noun, place[0]);
    return cf_format("%s (%" PRIu32 ", %" PRIu32 ", %" PRIu32 ")", noun, place[0], place[1], place[2]);
}

cf_text cf_thread_name(const cf_grid *grid, cf_site site) {
    const uint32_t warp = site.warp % grid->warps;
    if (site.lane >= CF_LANES) return cf_format("warp %" PRIu32, warp);
    uint32_t place[3];
    for (size_t axis = 0; axis < 3; axis++)
        place[axis] = cf_thread_coordinate(grid->launch->block, warp * CF_LANES + site.lane, axis);
    return place_name("thread", place, grid->launch->block);
}

cf_text cf_block_name(const cf_grid *grid, cf_site site) {
    uint32_t place[3];
    cf_block_coordinates(grid, site.cluster, site.warp / grid->warps, place);
    return place_name("block", place, grid->launch->grid);
}

cf_text cf_site_name(const cf_grid *grid, cf_site site) {
    if (site.lane > CF_LANES) return cf_block_name(grid, site);
    return cf_format("%s of %s", cf_thread_name(grid, site).text, cf_block_name(grid, site).text);
}

cf_text cf_statement_name(const cf_kernel *kernel, const cf_statement *statement) {
    const cf_text source = cf_source_of(kernel, statement);
    cf_text name = cf_format("%.100s at line %" PRIu32, statement->form->text, statement->line);
    if (source.text[0]) cf_append(&name, " (%s)", source.text);
    return name;
}

static cf_text shared_name(const cf_grid *grid, uint64_t address) {
    const cf_kernel *kernel = grid->kernel;
    const uint32_t own = (uint32_t)(address % grid->shared_bytes);
    cf_text name = cf_format("the shared address %#" PRIx32, own);
    if (own >= kernel->dynamic_shared_start)
        cf_append(&name, " (byte %" PRIu32 " of the dynamic shared memory)", own - kernel->dynamic_shared_start);
    for (const cf_shared_variable *at = kernel->shared; at < kernel->shared + kernel->shared_count; at++)
        if (own - at->address < at->size)
            cf_append(&name, " (byte %" PRIu32 " of %s)", own - at->address, cf_readable_name(at->name).text);
    if (grid->blocks > 1) cf_append(&name, " in the cluster's block %" PRIu64, address / grid->shared_bytes);
    return name;
}

cf_text cf_address_name(const cf_grid *grid, cf_space space, uint64_t address) {
    if (cf_is_in_tensor_memory(grid, space, address)) return cf_cell_name(grid, address);
    if (space == CF_SHARED) return shared_name(grid, address);
    const cf_ptx_launch *launch = grid->launch;
    for (const cf_ptx_view *view = launch->views; view < launch->views + launch->view_count; view++) {
        uint64_t index[CF_MAX_VIEW_RANK];
        if (!view->name || !cf_index_in_view(view, address, index)) continue;
        cf_text name = cf_format("%.100s[", view->name);
        for (size_t axis = 0; axis < view->rank; axis++) cf_append(&name, "%s%" PRIu64, axis ? ", " : "", index[axis]);
        cf_append(&name, "]");
        return name;
    }
    const cf_ptx_region *region = cf_region_at(grid, address, 1, false, &(cf_allocation *){0});
    if (!region) return cf_format("the address %#" PRIx64, address);
    return cf_format("byte %" PRIu64 " of %s", address - region->address, cf_region_name(grid, region).text);
}

static void describe(cf_finding *out, const cf_grid *grid, cf_site site, cf_ptx_fault fault, const char *format,
                     va_list arguments) {
    char what[sizeof out->error.message];
    vsnprintf(what, sizeof what, format, arguments);
    cf_error_set(&out->error, (cf_location){grid->kernel->module->name, site.statement->line}, "%s, in %s: %s",
                 cf_site_name(grid, site).text, cf_statement_name(grid->kernel, site.statement).text, what);
    cf_error_classify(&out->error, CF_KERNEL_FAULT, NULL);
    out->fault = fault;
}

void cf_describe(cf_finding *out, const cf_grid *grid, cf_site site, cf_ptx_fault fault, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    describe(out, grid, site, fault, format, arguments);
    va_end(arguments);
}

bool cf_stop_with(cf_cluster *cluster, const cf_finding *finding) {
    cluster->stop = CF_FAULTED;
    cluster->finding = *finding;
    return false;
}

bool cf_fault(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_ptx_fault fault, const char *format,
              ...) {
    cf_finding finding;
    va_list arguments;
    va_start(arguments, format);
    describe(&finding, warp->cluster->grid, cf_site_of(warp, statement, lane), fault, format, arguments);
    va_end(arguments);
    return cf_stop_with(warp->cluster, &finding);
}

bool cf_out_of_memory(cf_cluster *cluster) {
    cf_finding finding = {CF_PTX_NO_FAULT};
    cf_error_set(&finding.error, CF_NOWHERE, "out of memory");
    return cf_stop_with(cluster, &finding);
}

// Only the first line to make NaN or Inf is of interest.
bool cf_has_note(const cf_ptx_note *notes, size_t count, cf_ptx_fault kind, uint32_t line) {
    for (size_t i = 0; i < count; i++)
        if (notes[i].kind == kind && (notes[i].line == line || kind == CF_PTX_NON_FINITE)) return true;
    return count == CF_PTX_MAX_NOTES;
}

bool cf_wants_note(const cf_grid *grid, const cf_journal *journal, cf_ptx_fault kind, uint32_t line) {
    return !cf_is_ignored(grid, kind) && !cf_has_note(grid->report->notes, grid->report->note_count, kind, line) &&
           !cf_has_note(journal->notes.items, journal->notes.count, kind, line);
}

bool cf_add_note(const cf_grid *grid, cf_journal *journal, const cf_finding *finding) {
    if (!cf_wants_note(grid, journal, finding->fault, finding->error.where.line)) return true;
    if (grid->launch->is_strict) return false;
    cf_ptx_note note = {finding->fault, finding->error.where.line};
    snprintf(note.text, sizeof note.text, "%s", finding->error.message);
    (void)CF_PUSH(journal->notes, note);
    return true;
}

bool cf_note(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_ptx_fault kind, const char *format, ...) {
    cf_cluster *cluster = warp->cluster;
    if (!cf_wants_note(cluster->grid, cluster->journal, kind, statement->line)) return true;
    cf_finding finding;
    va_list arguments;
    va_start(arguments, format);
    describe(&finding, cluster->grid, cf_site_of(warp, statement, lane), kind, format, arguments);
    va_end(arguments);
    return cf_add_note(cluster->grid, cluster->journal, &finding) || cf_stop_with(cluster, &finding);
}

void cf_doubt(cf_warp *warp, const cf_statement *statement, const char *reason) {
    if (warp->cluster->on_masks) return;
    __atomic_store_n(&warp->cluster->grid->doubts[cf_statement_number(warp, statement)], reason, __ATOMIC_RELAXED);
}

// A blocked warp has moved past the statement that blocks it.
static const cf_statement *standing_at(const cf_warp *warp, uint32_t lane) {
    return &warp->cluster->grid->kernel->code[warp->next[lane] - warp->is_blocked];
}

// Whether every thread waits to meet others, and not all in one place.
static bool waits_in_different_places(const cf_cluster *cluster, size_t places) {
    size_t barriers = 0;
    for (size_t i = 0; i < CF_BARRIERS; i++) barriers += cluster->blocks->barriers[i].waiting != 0;
    for (size_t i = 0; i < cf_cluster_warps(cluster->grid); i++)
        if (cf_can_run(&cluster->warps[i])) return false;
    return places > 1 || barriers > 1;
}

void cf_report_deadlock(cf_cluster *cluster) {
    enum { MOST_NAMED = 3 };
    const cf_grid *grid = cluster->grid;
    cf_site places[MOST_NAMED];
    size_t named = 0;
    for (cf_warp *warp = cluster->warps; warp < cluster->warps + cf_cluster_warps(grid); warp++) {
        CF_EACH_LANE(lane, warp->live) {
            size_t seen = 0;
            while (seen < named && places[seen].statement != standing_at(warp, lane)) seen++;
            if (seen == named && named < MOST_NAMED) places[named++] = cf_site_of(warp, standing_at(warp, lane), lane);
        }
    }
    if (!named) return;
    cf_text others = {0};
    for (size_t i = 1; i < named; i++)
        cf_append(&others, "; %s is in %s", (grid->blocks > 1 ? cf_site_name : cf_thread_name)(grid, places[i]).text,
                  cf_statement_name(grid->kernel, places[i].statement).text);
    cf_finding finding;
    if (waits_in_different_places(cluster, named))
        cf_describe(&finding, grid, places[0], CF_PTX_DIVERGENT,
                    "threads wait for each other at barriers that do not match, which is a deadlock%s", others.text);
    else
        cf_describe(&finding, grid, places[0], CF_PTX_DEADLOCK,
                    "a deadlock: it waits for something that no thread will do%s", others.text);
    cf_stop_with(cluster, &finding);
}
