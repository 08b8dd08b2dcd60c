// The routine's basic blocks, their order, their dominators and their loops.
#include "interp/ptx/ptxas/model.h"

static size_t jump_count(const cf_statement *statement) {
    return statement->targets ? statement->target : statement->flow == CF_BRANCH;
}

static cf_step *jump_target(const cf_ptxas_model *model, const cf_statement *statement, size_t jump) {
    const uint32_t target = statement->targets ? statement->targets[jump] : statement->target;
    return &model->steps[target - cf_routine_in_hand(model->compiler)->first_statement];
}

static bool leaves(const cf_statement *statement) {
    const cf_opcode opcode = statement->form->opcode;
    return jump_count(statement) || opcode == CF_OP_RET || opcode == CF_OP_EXIT || opcode == CF_OP_TRAP;
}

cf_ssa_value *cf_branch_condition(const cf_basic_block *block) {
    const cf_step *last = block->first < block->end ? block->end - 1 : NULL;
    return last && last->guard && leaves(last->statement) ? last->guard->same.value : NULL;
}

static bool start_block(cf_ptxas_model *model, cf_step *first) {
    if (first->block) return true;
    first->block = cf_model_alloc(model, 1, sizeof *first->block);
    if (first->block) first->block->first = first;
    model->block_count++;
    return first->block;
}

static bool cut_into_blocks(cf_ptxas_model *model) {
    cf_step *const end = model->steps + model->step_count;
    if (!start_block(model, model->steps)) return false;
    for (cf_step *step = model->steps; step < end; step++) {
        if (!cf_spend(model, jump_count(step->statement))) return false;
        for (size_t i = 0; i < jump_count(step->statement); i++)
            if (!start_block(model, jump_target(model, step->statement, i))) return false;
        if (leaves(step->statement) && step + 1 < end && !start_block(model, step + 1)) return false;
    }
    for (cf_step *step = model->steps; step < end; step++) {
        if (!step->block) step->block = step[-1].block;
        step->block->end = step + 1;
    }
    return true;
}

// The first block is empty, and falls through into the first statement.
static bool add_ways_out(cf_ptxas_model *model, cf_basic_block *block) {
    const cf_statement *last = block->first < block->end ? block->end[-1].statement : NULL;
    const size_t jumps = last ? jump_count(last) : 0;
    block->out_count = jumps + (!last || !leaves(last) || last->guard.bits);
    block->out = cf_model_alloc(model, block->out_count, sizeof *block->out);
    for (size_t i = 0; block->out && i < block->out_count; i++) {
        cf_basic_block *to = i < jumps ? jump_target(model, last, i)->block : block->end->block;
        block->out[i] = (cf_edge){.from = block, .to = to, .next_in = to->in, .is_jump = i < jumps};
        to->in = &block->out[i];
        to->in_count++;
    }
    return block->out;
}

// Reverse postorder. A jump is followed first, so that the order is that of the text wherever it can be.
static bool order_blocks(cf_ptxas_model *model, cf_basic_block *entry) {
    struct {
        cf_basic_block *block;
        size_t next_way;
    } *path = cf_model_alloc(model, model->block_count + 1, sizeof *path);
    cf_basic_block **order = cf_model_alloc(model, model->block_count + 2, sizeof(cf_basic_block *));
    if (!path || !order || !add_ways_out(model, entry)) return false;
    size_t depth = 1, first = model->block_count + 1;
    path->block = entry;
    while (depth) {
        cf_basic_block *block = path[depth - 1].block;
        if (path[depth - 1].next_way == block->out_count) {
            order[--first] = block;
            depth--;
            continue;
        }
        cf_basic_block *next = block->out[path[depth - 1].next_way++].to;
        if (next->out) continue;
        if (!add_ways_out(model, next)) return false;
        path[depth].block = next;
        path[depth++].next_way = 0;
    }
    model->order = order + first;
    model->block_count = model->block_count + 1 - first;
    for (uint32_t i = 0; i < model->block_count; i++) model->order[i]->rank = i + 1;
    return true;
}

static cf_basic_block *common_dominator(cf_ptxas_model *model, cf_basic_block *a, cf_basic_block *b) {
    for (; a != b; model->work++) {
        if (a->rank > b->rank)
            a = a->dominator;
        else
            b = b->dominator;
    }
    return a;
}

// As Cooper, Harvey and Kennedy find them.
static bool find_dominators(cf_ptxas_model *model) {
    model->order[0]->dominator = model->order[0];
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        CF_EACH_BLOCK(block, model) {
            cf_basic_block *found = NULL;
            CF_EACH_WAY_IN(edge, block) {
                if (edge->from->dominator) found = found ? common_dominator(model, found, edge->from) : edge->from;
                if (!cf_spend(model, 1)) return false;
            }
            has_changed |= found && found != block->dominator;
            if (found) block->dominator = found;
        }
    }
    return true;
}

// The blocks that one dominates get the places after its own. Each size counts up twice, the second time to hand them
// out.
static void number_dominator_tree(cf_ptxas_model *model) {
    CF_EACH_BLOCK(block, model) block->tree_size = 1;
    for (size_t i = model->block_count - 1; i > 0; i--)
        model->order[i]->dominator->tree_size += model->order[i]->tree_size;
    model->order[0]->tree_size = 1;
    for (size_t i = 1; i < model->block_count; i++) {
        cf_basic_block *block = model->order[i], *parent = block->dominator;
        block->tree_place = parent->tree_place + parent->tree_size;
        parent->tree_size += block->tree_size;
        block->tree_size = 1;
    }
}

bool cf_dominates(const cf_basic_block *a, const cf_basic_block *b) {
    return b->tree_place - a->tree_place < a->tree_size;
}

// Walks back from the edges that close the loop. An inner loop is known by then, and counts as its header.
static bool mark_loop(cf_ptxas_model *model, cf_basic_block *header, cf_basic_block **pending) {
    size_t count = 0;
    header->loop = header;
    pending[count++] = header;
    while (count) {
        const cf_basic_block *block = pending[--count];
        CF_EACH_WAY_IN(edge, block) {
            cf_basic_block *from = edge->from;
            if (from->rank < header->rank) continue;
            if (from->loop) from = from->loop;
            for (; from->outer; model->work++) from = from->outer;
            if (!cf_spend(model, 1)) return false;
            if (from == header) continue;
            *(from->loop ? &from->outer : &from->loop) = header;
            pending[count++] = from;
        }
    }
    return true;
}

static bool find_loops(cf_ptxas_model *model) {
    cf_basic_block **pending = cf_model_alloc(model, model->block_count, sizeof(cf_basic_block *));
    for (size_t i = model->block_count; pending && i-- > 0;) {
        bool is_header = false;
        CF_EACH_WAY_IN(edge, model->order[i]) is_header |= cf_goes_back(edge);
        if (is_header && !mark_loop(model, model->order[i], pending)) return false;
    }
    // Later passes walk outward through the loops of each statement.
    CF_EACH_BLOCK(block, model)
        for (const cf_basic_block *loop = block->loop; loop; loop = loop->outer)
            if (!cf_spend(model, (uint64_t)(block->end - block->first))) return false;
    return pending;
}

bool cf_is_in_loop(const cf_basic_block *block, const cf_basic_block *header) {
    const cf_basic_block *loop = block->loop;
    while (loop && loop != header) loop = loop->outer;
    return loop;
}

bool cf_escapes_unrolled_loop(const cf_basic_block *writer, const cf_basic_block *reader) {
    for (const cf_basic_block *loop = writer->loop; loop && !cf_is_in_loop(reader, loop); loop = loop->outer)
        if (cf_may_unroll(loop)) return true;
    return false;
}

bool cf_find_blocks(cf_ptxas_model *model) {
    cf_basic_block *entry = cf_model_alloc(model, 1, sizeof *entry);
    if (!entry || !cut_into_blocks(model)) return false;
    entry->first = entry->end = model->steps;
    if (!order_blocks(model, entry) || !find_dominators(model)) return false;
    number_dominator_tree(model);
    return find_loops(model);
}

bool cf_merge_may_vanish(const cf_edge *edge) {
    const cf_basic_block *block = edge->to;
    if (cf_goes_back(edge)) return cf_may_unroll(block);
    return block->sure_ways_in == edge->is_sure && (block->loop != block || cf_may_unroll_fully(block));
}
