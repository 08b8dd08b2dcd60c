// Which products ptxas takes into the statements that read them, and which of those choices are unsure.
#include "interp/ptx/ptxas/model.h"

#include <stddef.h>

// Whether unrolling may give the product copies that the block does not read.
static bool escapes_unrolled_loop(const cf_step *product, const cf_basic_block *reader) {
    for (const cf_basic_block *loop = product->block->loop; loop && !cf_is_in_loop(reader, loop); loop = loop->outer)
        if (cf_may_unroll(loop)) return true;
    return false;
}

static void close_product(cf_step *product, const cf_basic_block *reader, bool is_sure) {
    product->product.is_closed = true;
    product->product.is_surely_closed |= is_sure && !escapes_unrolled_loop(product, reader);
}

static cf_step *product_at(const cf_ptxas_model *model, const cf_step *reader, size_t side) {
    return cf_product_of(model, cf_source_value(reader, side));
}

static bool have_same_factors(const cf_step *a, const cf_step *b) {
    if (a->statement->form != b->statement->form) return false;
    for (size_t i = 1; i < a->statement->count; i++)
        if (a->reads[i]->same.value != b->reads[i]->same.value) return false;
    return true;
}

// Whether any ptxas would let the addition take the product.
static bool is_known_to_take(const cf_ptxas_model *model, const cf_step *addition, const cf_step *product) {
    if (!cf_is_plain(model, addition->statement) || !cf_is_plain(model, product->statement)) return false;
    if (addition->stretch == product->stretch) return true;
    return cf_travels(product) && !escapes_unrolled_loop(product, addition->block);
}

// A reader that may be dead still closes a product that would die with it.
static bool surely_stays(const cf_step *reader, const cf_step *product) {
    const cf_basic_block *branch = reader->block->unsure_branch;
    return reader->is_surely_live || (branch && branch == product->block->unsure_branch);
}

static void count_reader(const cf_ptxas_model *model, cf_step *reader, size_t item, cf_step *product) {
    const bool may_vanish =
        cf_may_pass_on(reader, item) || (product->product.is_on_unsure_route && cf_is_packing(reader->statement));
    const bool stays = !may_vanish && surely_stays(reader, product);
    product->product.readers++;
    product->product.sure_readers += stays;
    if (cf_may_take(model, reader, product)) {
        const cf_step *other = product_at(model, reader, 2 - item);
        const bool doubles = other == product || (other && reader->statement->form->opcode == CF_OP_ADD &&
                                                  have_same_factors(product, other));
        const bool is_near =
            cf_may_travel(product) || reader->is_invariant || cf_set_of(reader->stretch) == cf_set_of(product->stretch);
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
    const bool stays = !may_vanish && reader->is_surely_live;
    product->product.sure_readers += stays;
    close_product(product, reader->block, stays);
}

static void count_inputs_of_merge(const cf_ptxas_model *model, const cf_ssa_value *merge) {
    const cf_basic_block *block = merge->block;
    cf_ssa_value *const *input = merge->inputs;
    for (const cf_edge *edge = block->in; edge; edge = edge->next_in, input++) {
        bool may_vanish = block->is_unsure_join;
        if (block->loop == block) may_vanish |= cf_goes_back(edge) ? cf_may_unroll(block) : cf_may_unroll_fully(block);
        if (edge->is_open) count_input(model, merge, *input, may_vanish);
    }
}

static void count_readers(const cf_ptxas_model *model, cf_step *step) {
    for (size_t i = 0; i < step->statement->count; i++) {
        cf_step *product = step->is_live && step->reads[i] ? cf_product_of(model, step->reads[i]->same.value) : NULL;
        if (product) count_reader(model, step, i, product);
        const cf_ssa_value *written = step->writes[i];
        for (size_t j = 0; written && written->is_live && j < written->input_count; j++)
            count_input(model, written, written->inputs[j], !step->guard->same.value->varies);
    }
}

static cf_product_facts *group_of(cf_step *product) {
    return (cf_product_facts *)((char *)cf_set_of(&product->product.group) - offsetof(cf_product_facts, group));
}

// A product that is surely closed can still join a scale that is its only reader.
static bool is_in_play(const cf_step *reader, const cf_arrival *arrival) {
    return !arrival->product->product.is_surely_closed || !cf_is_addition(reader->statement);
}

static bool has_unsure_fate(const cf_step *product) {
    if (product->statement->form->opcode == CF_OP_MUL && (cf_may_pass_on(product, 1) || cf_may_pass_on(product, 2)))
        return true;
    return product->product.is_closed || product->product.is_on_unsure_route || !cf_result_of(product, 0)->varies;
}

// An addition that takes one product closes the other, so doubt spreads through the additions.
static void group_products(cf_step *addition) {
    cf_step *first = NULL;
    for (const cf_arrival *arrival = addition->arrivals; arrival; arrival = arrival->next) {
        if (!is_in_play(addition, arrival)) continue;
        if (!first) first = arrival->product;
        const bool is_unsure =
            group_of(first)->is_unsure || group_of(arrival->product)->is_unsure || has_unsure_fate(arrival->product);
        cf_unite(&first->product.group, &arrival->product->product.group);
        group_of(first)->is_unsure = is_unsure;
    }
}

static cf_mnemonic fused_mnemonic(const cf_form *addition) {
    const cf_modifier rounding = addition->rounding ? addition->rounding : CF_M_RN;
    return (cf_mnemonic){.opcode = CF_OP_FMA,
                         .modifiers = {rounding, cf_kept(addition, CF_M_FTZ), cf_kept(addition, CF_M_SAT)},
                         .types = {addition->to}};
}

static bool is_rival(const cf_ptxas_model *model, cf_step *reader, const cf_arrival *arrival) {
    cf_step *product = arrival->product;
    if (cf_is_addition(reader->statement)) return is_in_play(reader, arrival) && group_of(product)->is_unsure;
    const bool is_direct = cf_source_value(reader, arrival->side) == cf_result_of(product, 0);
    if (!is_direct || !cf_is_plain(model, product->statement) || !cf_source_value(reader, !arrival->side)->is_constant)
        return true;
    return group_of(reader)->is_unsure || escapes_unrolled_loop(product, reader->block) ||
           (product->product.readers > 1 && product->product.sure_readers <= 1);
}

static bool add_rivals(cf_ptxas_model *model, cf_step *reader) {
    size_t count = 0;
    for (const cf_arrival *arrival = reader->arrivals; arrival; arrival = arrival->next)
        count += is_rival(model, reader, arrival);
    if (!count) return true;
    cf_compiler *compiler = model->compiler;
    cf_rival *rivals = cf_alloc(compiler->lexer.arena, count, sizeof *rivals, compiler->lexer.error);
    if (!rivals || !cf_mark_modelled(model, reader)) return false;
    cf_choice *choice = reader->statement->choice;
    choice->rivals = rivals;
    for (const cf_arrival *arrival = reader->arrivals; arrival; arrival = arrival->next) {
        if (!is_rival(model, reader, arrival)) continue;
        if (!cf_keep_trips(model, arrival->product, arrival->trips)) return false;
        rivals[choice->rival_count++] =
            (cf_rival){.product = arrival->product->statement->choice, .side = arrival->side};
    }
    if (!cf_is_addition(reader->statement)) return true;
    const cf_mnemonic fused = fused_mnemonic(reader->statement->form);
    return (choice->fused_form = cf_form_named(compiler, cf_spell(&fused).text)) != NULL;
}

// An approximation of what may be a constant.
static bool doubt_folding(cf_ptxas_model *model, cf_step *step) {
    const cf_form *form = step->statement->form;
    if (!form->accuracy || form->to->dtype != CF_F32 || form->opcode == CF_OP_TANH) return true;
    const cf_ssa_value *argument = cf_source_value(step, form->opcode == CF_OP_DIV);
    if (argument->varies || argument->is_constant) return true;
    if (!cf_mark_modelled(model, step)) return false;
    step->statement->choice->may_be_folded = true;
    return true;
}

static bool note_taken(cf_ptxas_model *model, cf_step *product, cf_outcome outcome) {
    if (++product->product.takers < product->product.readers) return true;
    cf_choice *choice = cf_choice_of(model, product);
    if (choice) choice->outcome = outcome;
    return choice;
}

static bool fuse(cf_ptxas_model *model, cf_step *step, size_t side) {
    cf_statement *addition = step->statement;
    cf_step *product = product_at(model, step, side), *other = product_at(model, step, !side);
    if (other) other->product.is_closed = true;
    if (!cf_mark_modelled(model, step) || !note_taken(model, product, CF_ABSORBED)) return false;
    const bool subtracts = addition->form->opcode == CF_OP_SUB;
    addition->choice->outcome = CF_FUSED;
    addition->negates_product = step->reads[1 + side]->same.is_negated != (subtracts && side == 1);
    addition->negates_sum = subtracts && side == 0;
    const cf_mnemonic fused = fused_mnemonic(addition->form);
    const cf_register operands[] = {addition->operands[0], cf_lasting_source(model, product, 0),
                                    cf_lasting_source(model, product, 1), addition->operands[2 - side]};
    return cf_rewrite(model->compiler, addition, &fused, operands, CF_COUNT(operands));
}

// How many additions read the open product on that side of an addition. UINT32_MAX if there is none.
static uint32_t uses_at(const cf_ptxas_model *model, const cf_step *addition, size_t side) {
    const cf_step *product = product_at(model, addition, side);
    return product && !product->product.is_closed ? product->product.additions : UINT32_MAX;
}

// The addition takes the product with the fewer uses, if that has at most so many. A tie goes to the left.
static bool fuse_if_uses_within(cf_ptxas_model *model, cf_step *step, uint32_t most_uses) {
    if (!cf_is_addition(step->statement)) return true;
    const uint32_t left = uses_at(model, step, 0), right = uses_at(model, step, 1);
    return CF_MIN(left, right) > most_uses || fuse(model, step, right < left);
}

// Packed types miss this first pass.
static bool fuse_single_use(cf_ptxas_model *model, cf_step *step) {
    return !cf_is_addition(step->statement) || step->statement->form->to->lanes > 1 ||
           fuse_if_uses_within(model, step, 1);
}

static bool fuse_the_rest(cf_ptxas_model *model, cf_step *step) {
    return fuse_if_uses_within(model, step, UINT32_MAX - 1);
}

// The unit can scale a product by 1/8 to 8 before it rounds. A scale that an addition has taken is no longer there.
static bool join_scale(cf_ptxas_model *model, cf_step *step, size_t side) {
    cf_statement *statement = step->statement;
    float scale = cf_scale_of(step, side);
    if (scale == 0 || scale == 1 || !cf_source_value(step, !side)->is_constant || step->product.takers) return true;
    cf_step *product = product_at(model, step, side);
    if (!product || product->product.readers != 1 || step->reads[1 + side]->same.is_negated ||
        product->statement->form->to != statement->form->to || !cf_is_plain(model, product->statement))
        return true;
    const cf_choice *earlier = product->statement->choice;
    const bool is_chain = earlier && earlier->outcome == CF_SCALED;
    if (is_chain) scale *= earlier->scale;
    if (scale < 0.125F || scale > 8) return true;
    cf_register operands[3] = {statement->operands[0]};
    for (size_t i = 0; i < 2; i++)
        operands[1 + i] = is_chain ? product->statement->operands[1 + i] : cf_lasting_source(model, product, i);
    if (!cf_mark_modelled(model, step) || !note_taken(model, product, CF_JOINED)) return false;
    statement->choice->outcome = CF_SCALED;
    statement->choice->scale = scale;
    statement->choice->run = cf_run_scaled;
    return cf_rewrite(model->compiler, statement, &statement->form->mnemonic, operands, CF_COUNT(operands));
}

// That an addition does not take the product that it reads rests on the model too.
static bool finish_step(cf_ptxas_model *model, cf_step *step) {
    for (size_t side = 0; side < 2; side++) {
        if (step->statement->choice && step->statement->choice->outcome == CF_SCALED) break;
        if (!join_scale(model, step, side)) return false;
        const cf_step *product = cf_is_addition(step->statement) ? product_at(model, step, side) : NULL;
        if (product && cf_may_take(model, step, product) && !cf_mark_modelled(model, step)) return false;
    }
    return true;
}

static bool for_each_live_step(cf_ptxas_model *model, bool (*act)(cf_ptxas_model *model, cf_step *step)) {
    CF_EACH_BLOCK(block, model)
        CF_EACH_STEP(step, block)
            if (step->is_live && !act(model, step)) return false;
    return true;
}

bool cf_fuse(cf_ptxas_model *model) {
    CF_EACH_BLOCK(block, model) {
        if (!block->is_reached) continue;
        for (const cf_ssa_value *merge = block->merges; merge; merge = merge->next)
            if (merge->is_live) count_inputs_of_merge(model, merge);
        CF_EACH_STEP(step, block) count_readers(model, step);
    }
    for (cf_step *step = model->steps; step < model->steps + model->step_count; step++)
        if (cf_is_addition(step->statement)) group_products(step);
    return for_each_live_step(model, add_rivals) && for_each_live_step(model, doubt_folding) &&
           for_each_live_step(model, fuse_single_use) && for_each_live_step(model, fuse_the_rest) &&
           for_each_live_step(model, finish_step);
}
