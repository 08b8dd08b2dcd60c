#include "interp/machine/plan.h"

#include "interp/ptx/special.h"

#include <stdlib.h>

typedef struct {
    bool is_read, may_be_unwritten;
    uint32_t written_in; // The latest basic block with an unguarded write. They are numbered from 1.
} row_use;

enum { FIRST_BLOCK = 1 };

static void find_leaders(const cf_kernel *kernel, bool *leads) {
    for (const cf_statement *at = kernel->code; at < kernel->code + kernel->statement_count; at++) {
        if (at->flow == CF_BRANCH) leads[at->target] = true;
        for (size_t i = 0; at->targets && i < at->target; i++) leads[at->targets[i]] = true;
        if (at->flow == CF_BRANCH || at->flow == CF_JUMP) leads[at - kernel->code + 1] = true;
    }
}

// Every thread runs the first block before any other.
static void note_read(row_use *use, uint32_t block) {
    use->is_read = true;
    use->may_be_unwritten |= use->written_in != FIRST_BLOCK && use->written_in != block;
}

static void find_uses(const cf_kernel *kernel, const bool *leads, row_use *uses) {
    uint32_t block = FIRST_BLOCK;
    for (const cf_statement *at = kernel->code; at < kernel->code + kernel->statement_count; at++) {
        block += leads[at - kernel->code];
        if (at->guard.bits) note_read(&uses[at->guard.row], block);
        for (const cf_register *item = at->operands; item < at->operands + at->count; item++)
            if (!item->is_written || item->is_read) note_read(&uses[item->row], block);
        // A shuffle can read a lane that never came this way.
        if (at->form->opcode == CF_OP_SHFL) uses[cf_items(at, CF_O_A)->row].may_be_unwritten = true;
        for (const cf_register *item = at->operands; item < at->operands + at->count; item++)
            if (item->is_written && !at->guard.bits && uses[item->row].written_in != FIRST_BLOCK)
                uses[item->row].written_in = block;
    }
    // Calls pass values without naming their rows.
    for (const cf_routine *routine = kernel->routines; routine < kernel->routines + kernel->routine_count; routine++) {
        for (size_t i = 0; i < routine->slot_count; i++) note_read(&uses[routine->slots[i].row], UINT32_MAX);
        note_read(&uses[routine->link.row], UINT32_MAX);
    }
}

static void sort_rows(const cf_kernel *kernel, const row_use *uses, cf_plan *plan) {
    for (uint32_t number = 0; number < kernel->row_count; number++) {
        const cf_register_row *row = &kernel->rows[number];
        cf_row_numbers *list = NULL;
        if (row->kind == CF_SPECIAL_ROW && cf_special_follows_block(row->value))
            list = &plan->block_rows;
        else if (row->kind == CF_SPECIAL_ROW || row->kind == CF_CONSTANT_ROW)
            list = &plan->fixed_rows;
        else if (row->bits && (uses[number].may_be_unwritten || !uses[number].written_in || kernel->routine_count > 1))
            list = &plan->cleared_rows;
        if (list) list->items[list->count++] = number;
        if (list == &plan->cleared_rows && row->bits > 32) list->items[list->count++] = number + 1;
    }
}

// An atomic whose result nobody reads tells its thread nothing, and so can wait in the journal.
static bool observes(const cf_statement *statement, const row_use *uses) {
    const cf_form *form = statement->form;
    if (form->opcode == CF_OP_LD) return cf_is_strong(form) && form->spaces[0] != CF_LOCAL;
    bool is_used = form->operation == CF_M_CAS;
    for (size_t i = 0; i < cf_item_count(statement, CF_O_D); i++) {
        const uint32_t row = cf_items(statement, CF_O_D)[i].row;
        is_used |= row && uses[row].is_read;
    }
    return form->opcode == CF_OP_ATOM && is_used;
}

static bool moves_tiles(const cf_form *form) {
    return form->shape == CF_M_PRODUCT_SHAPE || form->completion || form->kind || form->opcode == CF_OP_TCGEN05_ALLOC ||
           form->opcode == CF_OP_ST_BULK;
}

bool cf_make_plan(const cf_kernel *kernel, cf_arena *arena, cf_plan *out, cf_error *error) {
    const size_t statements = kernel->statement_count, rows = kernel->row_count;
    cf_arena temporary = {0};
    bool *leads = cf_alloc(&temporary, statements + 1, sizeof *leads, error);
    row_use *uses = cf_alloc(&temporary, rows, sizeof *uses, error);
    *out = (cf_plan){.marks = cf_alloc(arena, statements, sizeof *out->marks, error),
                     .observes = cf_alloc(arena, statements, sizeof *out->observes, error),
                     .fixed_rows.items = cf_alloc(arena, rows, sizeof(uint32_t), error),
                     .block_rows.items = cf_alloc(arena, rows, sizeof(uint32_t), error),
                     .cleared_rows.items = cf_alloc(arena, rows, sizeof(uint32_t), error)};
    const bool has_room = leads && uses && out->marks && out->observes && out->fixed_rows.items &&
                          out->block_rows.items && out->cleared_rows.items;
    if (has_room) {
        find_leaders(kernel, leads);
        find_uses(kernel, leads, uses);
        sort_rows(kernel, uses, out);
    }
    for (size_t i = 0; has_room && i < statements; i++) {
        const cf_statement *statement = &kernel->code[i];
        out->marks[i] = statement->doubt || statement->form->evidence ? CF_HAS_EVIDENCE : 0;
        out->observes[i] = observes(statement, uses);
        out->observes_global |= out->observes[i] && statement->form->spaces[0] != CF_SHARED;
        out->observes_shared |= out->observes[i] && statement->form->spaces[0] != CF_GLOBAL;
        out->has_tensor_memory |= statement->form->opcode == CF_OP_TCGEN05_ALLOC;
        out->cancels_clusters |= statement->form->opcode == CF_OP_TRY_CANCEL;
        out->moves_tiles |= moves_tiles(statement->form);
    }
    cf_arena_release(&temporary);
    return has_room;
}
