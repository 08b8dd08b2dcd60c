// Which steps and values the kernel's effects depend on. A copy is never live, since its readers read the original.
#include "interp/ptx/ptxas/model.h"

typedef struct {
    bool only_surely;
    cf_ssa_value *pending;
} search;

static bool has_effects(const cf_statement *statement) {
    const cf_form *form = statement->form;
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

static void reach_inputs(search *work, const cf_ssa_value *value) {
    if (work->only_surely && !value->varies) return;
    if (value->kind == CF_RESULT) reach_step(work, value->step);
    if (value->kind == CF_MIXTURE && !(work->only_surely && has_unsure_guard(value->step))) {
        reach(work, value->step->guard);
        reach(work, value->inputs[0]);
        reach(work, value->inputs[1]);
    }
    if (value->kind == CF_MERGE && !(work->only_surely && value->block->is_unsure_join)) {
        cf_ssa_value *const *input = value->inputs;
        for (const cf_edge *edge = value->block->in; edge; edge = edge->next_in, input++)
            if (edge->is_open) reach(work, *input);
    }
}

static void search_from_effects(cf_ptxas_model *model, bool only_surely) {
    search work = {.only_surely = only_surely};
    CF_EACH_BLOCK(block, model) {
        if (!block->is_reached || (only_surely && block->unsure_branch)) continue;
        CF_EACH_STEP(step, block) {
            if (!has_effects(step->statement) || cf_guard_is(step, false)) continue;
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
void cf_find_surely_live(cf_ptxas_model *model) { search_from_effects(model, true); }
