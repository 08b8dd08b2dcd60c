// The readers of each product: whether they leave it open to fusion, and how sure that is.
#include "interp/ptx/ptxas/model.h"

static void close_product(cf_step *product, const cf_basic_block *reader, bool is_sure) {
    product->product.is_closed = true;
    product->product.is_surely_closed |= is_sure && !cf_escapes_unrolled_loop(product->block, reader);
}

cf_step *cf_product_at(const cf_ptxas_model *model, const cf_step *reader, size_t side) {
    return cf_product_of(model, cf_source_value(reader, side));
}

static bool have_same_factors(const cf_step *a, const cf_step *b) {
    if (a->statement->form != b->statement->form) return false;
    const size_t last = a->statement->count - 2;
    const bool commutes = a->statement->form->opcode == CF_OP_MUL;
    return (cf_source_value(a, 0) == cf_source_value(b, 0) && cf_source_value(a, last) == cf_source_value(b, last)) ||
           (commutes && cf_source_value(a, 0) == cf_source_value(b, 1) &&
            cf_source_value(a, 1) == cf_source_value(b, 0));
}

// Whether any ptxas would let the addition take the product.
static bool is_known_to_take(const cf_ptxas_model *model, const cf_step *addition, const cf_step *product) {
    if (!cf_is_plain(model, addition->statement) || !cf_is_plain(model, product->statement)) return false;
    if (addition->stretch == product->stretch) return true;
    return cf_travels(product) && !cf_escapes_unrolled_loop(product->block, addition->block);
}

// A reader that may be dead still closes a product that would die with it.
static bool surely_stays(const cf_step *reader, const cf_step *product) {
    const cf_basic_block *branch = reader->block->unsure_branch;
    if (cf_may_be_paired(product) && reader->stretch != product->stretch) return false;
    return reader->is_surely_live || (branch && branch == product->block->unsure_branch);
}

static void count_reader(const cf_ptxas_model *model, cf_step *reader, size_t item, cf_step *product) {
    const bool may_vanish =
        cf_may_pass_on(reader, item) || (product->product.is_on_unsure_route && cf_is_packing(reader->statement));
    const bool stays = !may_vanish && surely_stays(reader, product);
    product->product.readers++;
    product->product.sure_readers += stays;
    if (cf_may_take(model, reader, product)) {
        const cf_step *other = cf_product_at(model, reader, 2 - item);
        const bool doubles = other == product || (other && reader->statement->form->opcode == CF_OP_ADD &&
                                                  have_same_factors(product, other));
        const bool is_near = cf_may_travel(product) || reader->is_invariant || product->is_invariant ||
                             cf_set_of(reader->stretch) == cf_set_of(product->stretch);
        if (is_known_to_take(model, reader, product) && !doubles)
            product->product.additions++;
        else
            close_product(product, reader->block, (other == product || !is_near) && stays);
        return;
    }
    close_product(product, reader->block, stays);
}

static void count_input(const cf_ptxas_model *model, const cf_ssa_value *reader, const cf_ssa_value *input,
                        bool may_vanish) {
    cf_step *product = cf_product_of(model, input->same.value);
    if (!product) return;
    product->product.readers++;
    const bool stays = !may_vanish && reader->is_surely_live && !cf_may_be_paired(product);
    product->product.sure_readers += stays;
    close_product(product, reader->block, stays);
}

static void count_inputs_of_merge(const cf_ptxas_model *model, const cf_ssa_value *merge) {
    const cf_basic_block *block = merge->block;
    cf_ssa_value *const *input = merge->inputs;
    for (const cf_edge *edge = block->in; edge; edge = edge->next_in, input++) {
        if (edge->is_open && merge->is_live) count_input(model, merge, *input, cf_merge_may_vanish(edge));
        cf_step *lost = !edge->is_open && (*input)->same.value ? cf_product_of(model, (*input)->same.value) : NULL;
        if (lost) lost->product.is_on_unsure_route = true; // ptxas may decide the branch only after it has fused.
    }
}

static bool only_copies(const cf_step *step) {
    const cf_opcode opcode = step->statement->form->opcode;
    return (opcode == CF_OP_MOV || opcode == CF_OP_NEG) && !step->guard;
}

static void count_readers(const cf_ptxas_model *model, cf_step *step) {
    for (size_t i = 0; i < step->statement->count; i++) {
        cf_step *product = step->reads[i] ? cf_product_of(model, step->reads[i]->same.value) : NULL;
        cf_ssa_value *read = step->reads[i] && step->is_live ? step->reads[i]->same.value : NULL;
        if (read && read->step && read->step->stretch != step->stretch) read->is_read_afar = true;
        if (product && step->is_live) count_reader(model, step, i, product);
        if (product && !step->is_live && !only_copies(step)) product->product.has_dead_reader = true;
        const cf_ssa_value *written = step->writes[i];
        for (size_t j = 0; written && written->is_live && j < written->input_count; j++)
            count_input(model, written, written->inputs[j], !step->guard->same.value->varies);
    }
}

void cf_count_readers(cf_ptxas_model *model) {
    CF_EACH_BLOCK(block, model) {
        if (!block->is_reached) continue;
        for (const cf_ssa_value *merge = block->merges; merge; merge = merge->next) count_inputs_of_merge(model, merge);
        CF_EACH_STEP(step, block) count_readers(model, step);
    }
}
