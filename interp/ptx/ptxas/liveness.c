// Which steps and values the kernel's effects depend on. A copy is never live, since its readers read the original.
#include "interp/ptx/ptxas/model.h"

typedef struct {
    bool only_surely;
    cf_ssa_value *pending;
    const cf_basic_block *reader; // Where the step or value in hand is.
} search;

static bool has_effects(const cf_form *form) {
    switch (form->opcode) {
    case CF_OP_LD: return form->semantics && form->semantics != CF_M_WEAK;
    case CF_OP_SHFL:
    case CF_OP_MMA:
    case CF_OP_LDMATRIX: return false;
    default: return !form->is_lanewise;
    }
}

static void reach(search *work, const cf_ssa_value *read) {
    cf_ssa_value *value = read ? read->same.value : NULL;
    if (!value || value->is_constant) return;
    // After a loop, only its last trip's value is read. Unrolling may leave the other trips' dead.
    if (work->only_surely && value->block && cf_escapes_unrolled_loop(value->block, work->reader)) return;
    bool *is_live = work->only_surely ? &value->is_surely_live : &value->is_live;
    if (*is_live) return;
    *is_live = true;
    value->next_to_visit = work->pending;
    work->pending = value;
}

static bool has_unsure_guard(const cf_step *step) { return !cf_always_runs(step) && !step->guard->same.value->varies; }

static void reach_step(search *work, cf_step *step) {
    bool *is_live = work->only_surely ? &step->is_surely_live : &step->is_live;
    if (*is_live) return;
    *is_live = true;
    reach(work, step->guard);
    if (work->only_surely && step->statement->form->opcode == CF_OP_SELP && !cf_source_value(step, 2)->varies) return;
    for (size_t i = 0; i < step->statement->count; i++) reach(work, step->reads[i]);
}

static void visit(cf_ptxas_model *model, cf_ssa_value **pending, const cf_ssa_value *read, const cf_basic_block *loop) {
    cf_ssa_value *value = read ? read->same.value : NULL;
    if (!value || value->visit == model->visit || !value->block || !cf_is_in_loop(value->block, loop)) return;
    value->visit = model->visit;
    value->next_to_visit = *pending;
    *pending = value;
}

// Whether each trip's value is made from the one before. If not, unrolling may show that the first is never needed.
static bool is_recurrence(cf_ptxas_model *model, const cf_ssa_value *merge) {
    cf_ssa_value *pending = NULL;
    model->visit++;
    for (const cf_ssa_value *value = merge; value && merge->visit != model->visit && cf_spend(model, 1);) {
        for (size_t i = 0; i < value->input_count; i++) visit(model, &pending, value->inputs[i], merge->block);
        for (size_t i = 0; value->kind == CF_RESULT && i < value->step->statement->count; i++)
            visit(model, &pending, value->step->reads[i], merge->block);
        value = pending;
        if (pending) pending = pending->next_to_visit;
    }
    return merge->visit == model->visit;
}

static void reach_inputs(search *work, const cf_ssa_value *value) {
    if (work->only_surely && !value->varies) return;
    work->reader = value->block;
    if (value->kind == CF_RESULT) reach_step(work, value->step);
    if (value->kind == CF_MIXTURE && !(work->only_surely && has_unsure_guard(value->step))) {
        reach(work, value->step->guard);
        reach(work, value->inputs[0]);
        reach(work, value->inputs[1]);
    }
    if (value->kind == CF_MERGE) {
        const bool may_lose_first =
            value->block->loop == value->block && cf_may_unroll_fully(value->block) && !value->is_recurrence;
        cf_ssa_value *const *input = value->inputs;
        for (const cf_edge *edge = value->block->in; edge; edge = edge->next_in, input++)
            if (edge->is_open && (!work->only_surely || cf_goes_back(edge) || (edge->is_sure && !may_lose_first)))
                reach(work, *input);
    }
}

static void search_from_effects(cf_ptxas_model *model, bool only_surely) {
    search work = {.only_surely = only_surely};
    CF_EACH_BLOCK(block, model) {
        if (!block->is_reached || (only_surely && block->unsure_branch)) continue;
        work.reader = block;
        for (const cf_ssa_value *merge = block->merges; only_surely && merge; merge = merge->next)
            if (merge->is_recurrence) reach(&work, merge);
        CF_EACH_STEP(step, block) {
            // The branches of an expansion outlast its result, and read its sources.
            const cf_form *form = step->statement->form;
            if (!(has_effects(form) || (!only_surely && cf_is_expanded(form))) || cf_guard_is(step, false)) continue;
            if (!only_surely || !has_unsure_guard(step)) reach_step(&work, step);
        }
    }
    while (work.pending) {
        const cf_ssa_value *value = work.pending;
        work.pending = value->next_to_visit;
        reach_inputs(&work, value);
    }
}

void cf_find_live(cf_ptxas_model *model) { search_from_effects(model, false); }

void cf_find_surely_live(cf_ptxas_model *model) {
    CF_EACH_BLOCK(block, model)
        for (cf_ssa_value *merge = block->merges; merge && block->loop == block; merge = merge->next)
            merge->is_recurrence = merge->is_live && cf_may_unroll(block) && is_recurrence(model, merge);
    search_from_effects(model, true);
}
