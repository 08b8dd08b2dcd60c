// What the machine works out about a kernel once, before its first launch.
#pragma once

#include "interp/ptx/kernel.h"

// A statement's marks. The first is the machine's own, and a watcher may add the others.
enum { CF_HAS_EVIDENCE = 1, CF_WATCHED_BEFORE = 2, CF_WATCHED_AFTER = 4 };

typedef struct {
    uint32_t *items;
    size_t count;
} cf_row_numbers;

typedef struct {
    uint8_t *marks;
    // For each statement, whether it reads what another thread may be writing, and its thread uses the value.
    bool *observes;
    bool observes_global; // Some such statement may read global memory, so clusters can wait for each other.
    bool observes_shared;
    bool has_tensor_memory, cancels_clusters;
    bool moves_tiles; // It needs the large scratch memory.
    // Rows that are the same in each block, that differ from block to block, and that may be read before any write.
    cf_row_numbers fixed_rows, block_rows, cleared_rows;
} cf_plan;

bool cf_make_plan(const cf_kernel *kernel, cf_arena *arena, cf_plan *out, cf_error *error);

// Whether the form is atomic, volatile or has a memory order.
static inline bool cf_is_strong(const cf_form *form) {
    const bool is_atomic = form->opcode == CF_OP_ATOM || form->opcode == CF_OP_RED;
    return is_atomic || (form->semantics && form->semantics != CF_M_WEAK) || cf_has(form, CF_M_CV);
}
