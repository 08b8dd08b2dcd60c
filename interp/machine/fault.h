// The words in which a kernel's faults are told.
#pragma once

#include "interp/machine/machine.h"

// A thread at a statement.
typedef struct {
    uint64_t cluster;
    uint32_t warp; // Its index in the cluster.
    uint32_t lane; // CF_LANES for the whole warp, and above that for the whole block.
    const cf_statement *statement;
} cf_site;

static inline cf_site cf_site_of(const cf_warp *warp, const cf_statement *statement, uint32_t lane) {
    return (cf_site){warp->cluster->number, warp->index, lane, statement};
}

// Such as "thread 37", "thread (5, 1, 0)" or "warp 2".
cf_text cf_thread_name(const cf_grid *grid, cf_site site);
// Such as "block (4, 1, 0)".
cf_text cf_block_name(const cf_grid *grid, cf_site site);
// Such as "thread 37 of block 4".
cf_text cf_site_name(const cf_grid *grid, cf_site site);
// Such as "st.shared.b32 at line 40 (kernels.py:12)".
cf_text cf_statement_name(const cf_kernel *kernel, const cf_statement *statement);
// Such as "x[3, 5]" or "byte 40 of tile". A shared address is one in the cluster's shared memory.
cf_text cf_address_name(const cf_grid *grid, cf_space space, uint64_t address);

// The message names the thread and the instruction, and goes on as the format says.
void cf_describe(cf_finding *out, const cf_grid *grid, cf_site site, cf_ptx_fault fault, const char *format, ...)
    CF_PRINTF(5);

// These stop the cluster, and return false.
bool cf_stop_with(cf_cluster *cluster, const cf_finding *finding);
bool cf_fault(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_ptx_fault fault, const char *format, ...)
    CF_PRINTF(5);
bool cf_out_of_memory(cf_cluster *cluster);
// Says what each warp waits for.
void cf_report_deadlock(cf_cluster *cluster);

static inline bool cf_is_ignored(const cf_grid *grid, cf_ptx_fault kind) { return grid->launch->ignored >> kind & 1; }
// Whether the list has such a note already, or has no room for it.
bool cf_has_note(const cf_ptx_note *notes, size_t count, cf_ptx_fault kind, uint32_t line);
// Whether a note would be new, so that its words are worth finding.
bool cf_wants_note(const cf_grid *grid, const cf_journal *journal, cf_ptx_fault kind, uint32_t line);
// False if the launch is strict, and the finding is therefore a fault.
bool cf_add_note(const cf_grid *grid, cf_journal *journal, const cf_finding *finding);
// The same for a running thread. False stops its cluster.
bool cf_note(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_ptx_fault kind, const char *format, ...)
    CF_PRINTF(5);
