// Where ptxas's basic blocks end. They differ from the text's, so they are called stretches here.
#include "interp/ptx/ptxas/model.h"

typedef enum { NO_BOUNDARY, UNSURE_BOUNDARY, SURE_BOUNDARY } boundary;

// What an instruction does to its stretch when it has no guard. One that ptxas expands to branches or to a call ends
// it.
static boundary boundary_of_form(const cf_form *form) {
    switch (form->opcode) {
    case CF_OP_DIV:
    case CF_OP_REM: return form->accuracy || form->to == cf_type(CF_T_U32) ? NO_BOUNDARY : SURE_BOUNDARY;
    case CF_OP_RCP:
    case CF_OP_SQRT: return form->accuracy ? NO_BOUNDARY : SURE_BOUNDARY;
    case CF_OP_RSQRT: return form->to->dtype == CF_F64 && !cf_has(form, CF_M_FTZ) ? SURE_BOUNDARY : NO_BOUNDARY;
    case CF_OP_BFIND: return form->to->bits == 64 ? SURE_BOUNDARY : NO_BOUNDARY;
    case CF_OP_CALL:
    case CF_OP_BRKPT:
    case CF_OP_FENCE:
    case CF_OP_MEMBAR: return SURE_BOUNDARY;
    case CF_OP_GRIDDEPCONTROL: return form->action == CF_M_WAIT ? NO_BOUNDARY : SURE_BOUNDARY;
    // Versions and targets differ on these.
    case CF_OP_ATOM:
    case CF_OP_RED: return form->semantics && form->semantics != CF_M_RELAXED ? UNSURE_BOUNDARY : NO_BOUNDARY;
    case CF_OP_BRA:
    case CF_OP_RET:
    case CF_OP_EXIT:
    case CF_OP_TRAP:
    case CF_OP_BRX_IDX:
    case CF_OP_READ_CLOCK:
    case CF_OP_LD:
    case CF_OP_LDU:
    case CF_OP_ST:
    case CF_OP_PREFETCH:
    case CF_OP_NANOSLEEP:
    case CF_OP_FENCE_PROXY:
    case CF_OP_SHFL:
    case CF_OP_VOTE:
    case CF_OP_MATCH:
    case CF_OP_REDUX:
    case CF_OP_ELECT:
    case CF_OP_ACTIVEMASK:
    case CF_OP_BAR:
    case CF_OP_BARRIER:
    case CF_OP_BAR_WARP_SYNC:
    case CF_OP_BARRIER_CLUSTER_ARRIVE:
    case CF_OP_BARRIER_CLUSTER_WAIT:
    case CF_OP_MBARRIER_INIT:
    case CF_OP_MBARRIER_ARRIVE:
    case CF_OP_MBARRIER_TEST_WAIT:
    case CF_OP_MBARRIER_TRY_WAIT:
    case CF_OP_CP_ASYNC:
    case CF_OP_CP_ASYNC_COMMIT_GROUP:
    case CF_OP_CP_ASYNC_WAIT_GROUP:
    case CF_OP_CP_ASYNC_WAIT_ALL:
    case CF_OP_CP_ASYNC_BULK_COMMIT_GROUP:
    case CF_OP_CP_ASYNC_BULK_WAIT_GROUP:
    case CF_OP_MMA:
    case CF_OP_LDMATRIX:
    case CF_OP_STMATRIX:
    case CF_OP_MOVMATRIX:
    case CF_OP_TCGEN05_LD:
    case CF_OP_TCGEN05_ST:
    case CF_OP_TCGEN05_WAIT_LD:
    case CF_OP_TCGEN05_WAIT_ST:
    case CF_OP_TCGEN05_FENCE_BEFORE:
    case CF_OP_TCGEN05_FENCE_AFTER:
    case CF_OP_WGMMA_MMA_ASYNC:
    case CF_OP_WGMMA_FENCE:
    case CF_OP_WGMMA_COMMIT_GROUP:
    case CF_OP_WGMMA_WAIT_GROUP: return NO_BOUNDARY;
    default: return form->is_lanewise ? NO_BOUNDARY : UNSURE_BOUNDARY;
    }
}

bool cf_is_expanded(const cf_form *form) { return form->is_lanewise && boundary_of_form(form) == SURE_BOUNDARY; }

// ptxas makes a selection of a guarded computation, and a branch of any other guard.
static bool is_computation(const cf_form *form) {
    const bool reads_constants =
        form->opcode == CF_OP_LD && (form->spaces[0] == CF_CONST || form->spaces[0] == CF_PARAM);
    return form->is_lanewise || reads_constants || form->opcode == CF_OP_READ_CLOCK;
}

static boundary boundary_at(const cf_step *step) {
    const cf_form *form = step->statement->form;
    const boundary own = boundary_of_form(form);
    if (cf_guard_is(step, false)) return NO_BOUNDARY;
    // Constant operands may decide the branches of an expansion.
    if (cf_is_expanded(form)) return cf_has_varying_source(step) ? own : UNSURE_BOUNDARY;
    if (!step->is_live) return NO_BOUNDARY;
    const bool ends_block = step + 1 == step->block->end && cf_branch_condition(step->block);
    if (cf_always_runs(step) || is_computation(form) || ends_block) return own;
    return step->guard->same.value->varies ? SURE_BOUNDARY : UNSURE_BOUNDARY;
}

static size_t open_ways_in(const cf_basic_block *block) {
    size_t count = 0;
    CF_EACH_WAY_IN(edge, block) count += edge->is_open;
    return count;
}

static bool has_live_merge(const cf_basic_block *block) {
    for (const cf_ssa_value *merge = block->merges; merge; merge = merge->next)
        if (merge->is_live) return true;
    return false;
}

// The first block from this one on that does anything. A long row of idle ones counts as busy.
static const cf_basic_block *skip_idle_blocks(const cf_basic_block *block) {
    enum { MOST_SKIPPED = 8 };
    for (size_t i = 0; i < MOST_SKIPPED && block->out_count == 1 && open_ways_in(block) == 1; i++) {
        CF_EACH_STEP(step, block)
            if (step->is_live && (step->guard || step->statement->flow != CF_BRANCH)) return block;
        block = block->out->to;
    }
    return block;
}

// Whether the text, or a constant, leaves the block only one way to go.
static bool goes_one_way(const cf_basic_block *block) {
    const cf_ssa_value *condition = cf_branch_condition(block);
    return (!condition || condition->is_constant) && block->out_count <= 1U + (condition != NULL);
}

static bool has_unsure_branch(const cf_basic_block *block) {
    if (goes_one_way(block)) return false;
    const cf_step *last = block->end - 1;
    if (last->statement->targets) return !cf_read_value(last, CF_O_A)->varies;
    if (!cf_branch_condition(block)->varies) return true;
    if (block->out_count != 2) return false;
    const cf_basic_block *join = skip_idle_blocks(block->out[0].to);
    return join == skip_idle_blocks(block->out[1].to) && !has_live_merge(join);
}

static bool leaves_loop(const cf_basic_block *block) {
    CF_EACH_WAY_OUT(edge, block)
        if (block->loop && !cf_is_in_loop(edge->to, block->loop)) return true;
    return false;
}

// A loop's exit is taken in the end, so it makes no block dead.
static bool may_skip_a_side(const cf_basic_block *block) { return block->has_unsure_branch && !leaves_loop(block); }

static void judge_branches(cf_basic_block *block) {
    const cf_basic_block *dominator = block->dominator;
    size_t ways = 0;
    CF_EACH_WAY_IN(edge, block) {
        if (!edge->is_open || cf_goes_back(edge)) continue;
        edge->is_sure = !may_skip_a_side(edge->from) && edge->from->unsure_branch == dominator->unsure_branch;
        block->sure_ways_in += edge->is_sure;
        ways++;
    }
    block->unsure_branch = ways == 1 && may_skip_a_side(dominator) ? block : dominator->unsure_branch;
    block->has_unsure_branch = has_unsure_branch(block);
}

// Unrolling removes the exits between the copies of a loop's body.
static bool may_vanish(const cf_edge *edge) {
    const cf_basic_block *from = edge->from, *to = edge->to;
    const bool stays_in_unrolled = leaves_loop(from) && cf_is_in_loop(to, from->loop) && cf_may_unroll(from->loop);
    if (!goes_one_way(from) && !from->has_unsure_branch && !stays_in_unrolled) return false;
    if (from->has_unsure_branch && leaves_loop(from) && !cf_may_unroll(from->loop)) return false;
    return cf_merge_may_vanish(edge);
}

static cf_set_member *first_stretch_of(cf_ptxas_model *model, const cf_basic_block *block) {
    CF_EACH_WAY_IN(edge, block)
        if (edge->is_open && open_ways_in(block) == 1 && goes_one_way(edge->from)) return edge->from->last_stretch;
    return cf_model_alloc(model, 1, sizeof(cf_set_member));
}

static bool is_invariant(const cf_step *step) {
    const cf_basic_block *loop = step->block->loop;
    if (!loop || !step->is_live || !is_computation(step->statement->form)) return false;
    for (size_t i = 0; i < step->statement->count; i++) {
        const cf_ssa_value *value = step->reads[i] ? step->reads[i]->same.value : NULL;
        if (!value || value->is_constant || !value->block || !cf_is_in_loop(value->block, loop)) continue;
        if (!value->step || !value->step->is_invariant) return false;
    }
    return true;
}

static bool cut_block(cf_ptxas_model *model, cf_basic_block *block) {
    cf_set_member *stretch = block->first_stretch = first_stretch_of(model, block);
    for (cf_step *step = block->first; stretch && step < block->end; step++) {
        const boundary kind = boundary_at(step);
        cf_set_member *before = stretch;
        if (kind != NO_BOUNDARY) stretch = cf_model_alloc(model, 1, sizeof *stretch);
        if (stretch && kind == UNSURE_BOUNDARY) cf_unite(before, stretch);
        step->stretch = stretch;
        step->is_invariant = is_invariant(step);
    }
    block->last_stretch = stretch;
    return stretch;
}

bool cf_find_stretches(cf_ptxas_model *model) {
    CF_EACH_BLOCK(block, model) {
        if (!block->is_reached) continue;
        judge_branches(block);
        if (!cf_spend(model, block->in_count * block->in_count) || !cut_block(model, block)) return false;
        CF_EACH_WAY_IN(edge, block)
            if (edge->is_open && !cf_goes_back(edge) && may_vanish(edge))
                cf_unite(edge->from->last_stretch, block->first_stretch);
    }
    return true;
}
