// The words in which a kernel's faults are told.
#include "interp/machine/machine.h"
#include "interp/ptx/special.h"

#include <stdarg.h>

const char *cf_ptx_fault_name(cf_ptx_fault fault) {
    static const char *const names[] = {
        "none",         "out_of_bounds", "misaligned", "unwritten_shared", "unwritten_global", "race",
        "missing_wait", "missing_fence", "divergent",  "deadlock",         "over_budget",      "trap",
        "illegal",      "non_finite",    "overflow",   "contract"};
    return names[fault];
}

static cf_text place_name(const char *noun, const uint32_t place[3], const uint32_t extents[3]) {
    if (extents[1] == 1 && extents[2] == 1) return cf_format("%s %" PRIu32, noun, place[0]);
    return cf_format("%s (%" PRIu32 ", %" PRIu32 ", %" PRIu32 ")", noun, place[0], place[1], place[2]);
}

cf_text cf_thread_name(const cf_grid *grid, uint32_t thread) {
    uint32_t place[3];
    for (size_t axis = 0; axis < 3; axis++) place[axis] = cf_thread_coordinate(grid->launch->block, thread, axis);
    return place_name("thread", place, grid->launch->block);
}

cf_text cf_statement_name(const cf_kernel *kernel, const cf_statement *statement) {
    const cf_text source = cf_source_of(kernel, statement);
    cf_text name = cf_format("%.100s at line %" PRIu32, statement->form->text, statement->line);
    if (source.text[0]) cf_append(&name, " (%s)", source.text);
    return name;
}

bool cf_fault(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_ptx_fault fault, const char *format,
              ...) {
    cf_thread_block *block = warp->block;
    const cf_grid *grid = block->grid;
    char what[sizeof block->error.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    cf_error_set(&block->error, (cf_location){grid->kernel->module->name, statement->line}, "%s of %s, in %s: %s",
                 cf_thread_name(grid, warp->number * CF_LANES + lane % CF_LANES).text,
                 place_name("block", block->coordinates, grid->launch->grid).text,
                 cf_statement_name(grid->kernel, statement).text, what);
    cf_error_classify(&block->error, CF_KERNEL_FAULT, NULL);
    block->stop = CF_FAULTED;
    block->fault = fault;
    return false;
}

bool cf_out_of_memory(cf_thread_block *block) {
    block->stop = CF_FAULTED;
    block->fault = CF_PTX_NO_FAULT;
    return cf_fail(&block->error, CF_NOWHERE, "out of memory");
}

void cf_doubt(cf_warp *warp, const cf_statement *statement, const char *reason) {
    const cf_grid *grid = warp->block->grid;
    __atomic_store_n(&grid->doubts[statement - grid->kernel->code], reason, __ATOMIC_RELAXED);
}

// A blocked warp has moved past the statement that blocks it.
static const cf_statement *standing_at(const cf_warp *warp, uint32_t lane) {
    return &warp->block->grid->kernel->code[warp->next[lane] - warp->is_blocked];
}

void cf_report_deadlock(cf_thread_block *block) {
    enum { MOST_NAMED = 3 };
    const cf_grid *grid = block->grid;
    const cf_statement *places[MOST_NAMED];
    cf_warp *first = NULL;
    cf_text others = {0};
    size_t named = 0;
    for (cf_warp *warp = block->warps; warp < block->warps + grid->warps; warp++) {
        CF_EACH_LANE(lane, warp->live) {
            size_t seen = 0;
            while (seen < named && places[seen] != standing_at(warp, lane)) seen++;
            if (seen < named || named == MOST_NAMED) continue;
            places[named++] = standing_at(warp, lane);
            if (first)
                cf_append(&others, "; %s is in %s", cf_thread_name(grid, warp->number * CF_LANES + lane).text,
                          cf_statement_name(grid->kernel, places[seen]).text);
            else
                first = warp;
        }
    }
    if (first)
        cf_fault(first, places[0], (uint32_t)__builtin_ctz(first->live), CF_PTX_DEADLOCK,
                 "a deadlock: it waits for something that no thread will do%s", others.text);
}
