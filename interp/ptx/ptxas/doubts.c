// The statements whose bits rest on an unsure choice. Each gets the rivals that it must compare itself with.
#include "interp/ptx/ptxas/model.h"

#include <stddef.h>

static cf_product_facts *group_of(cf_step *product) {
    return (cf_product_facts *)((char *)cf_set_of(&product->product.group) - offsetof(cf_product_facts, group));
}

static bool is_in_play(const cf_arrival *arrival) { return !arrival->product->product.is_surely_closed; }

static bool has_unsure_fate(const cf_step *product) {
    if (product->statement->form->opcode == CF_OP_MUL && (cf_may_pass_on(product, 1) || cf_may_pass_on(product, 2)))
        return true;
    // ptxas may pair the product with another before it sees that a reader is dead.
    if (cf_may_be_paired(product) && product->product.has_dead_reader) return true;
    return product->product.is_closed || product->product.is_on_unsure_route || !cf_result_of(product, 0)->varies;
}

// ptxas may count a reader that is dead, or not count one that is live.
static bool has_unsure_count(const cf_product_facts *product) {
    return product->has_dead_reader || (product->readers > 1 && product->sure_readers < product->readers);
}

// An addition that takes one product closes the other, so doubt spreads through the additions.
static void group_products(cf_step *addition) {
    cf_step *first = NULL;
    for (const cf_arrival *arrival = addition->arrivals; arrival; arrival = arrival->next) {
        if (!is_in_play(arrival)) continue;
        if (!first) first = arrival->product;
        const bool competes_unsurely = first != arrival->product && (has_unsure_count(&first->product) ||
                                                                     has_unsure_count(&arrival->product->product));
        const bool is_unsure = competes_unsurely || group_of(first)->is_unsure ||
                               group_of(arrival->product)->is_unsure || has_unsure_fate(arrival->product);
        cf_unite(&first->product.group, &arrival->product->product.group);
        group_of(first)->is_unsure = is_unsure;
    }
}

static bool may_be_repeated(const cf_step *addition, const cf_arrival *arrival) {
    const cf_step *product = arrival->product;
    const bool spans_stretches =
        cf_result_of(product, 0)->is_read_afar || (addition->writes[0] && addition->writes[0]->is_read_afar);
    return product->product.is_closed && spans_stretches && cf_is_cheap_to_repeat(addition, arrival->side, product);
}

static bool is_rival(const cf_ptxas_model *model, cf_step *reader, const cf_arrival *arrival) {
    cf_step *product = arrival->product;
    if (cf_is_addition(reader->statement))
        return may_be_repeated(reader, arrival) || (is_in_play(arrival) && group_of(product)->is_unsure);
    const bool is_direct = cf_source_value(reader, arrival->side) == cf_result_of(product, 0);
    if (!is_direct || !cf_is_plain(model, product->statement) || !cf_source_value(reader, !arrival->side)->is_constant)
        return true;
    // ptxas does not always join a chain of scales.
    if (product->arrivals && product->statement->form->opcode == CF_OP_MUL) return true;
    return group_of(reader)->is_unsure || cf_escapes_unrolled_loop(product->block, reader->block) ||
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
    const cf_mnemonic fused = cf_fused_mnemonic(reader->statement->form);
    return (choice->fused_form = cf_form_of(compiler, &fused)) != NULL;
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

bool cf_find_doubts(cf_ptxas_model *model) {
    for (cf_step *step = model->steps; step < model->steps + model->step_count; step++)
        if (cf_is_addition(step->statement)) group_products(step);
    return cf_for_each_live_step(model, add_rivals) && cf_for_each_live_step(model, doubt_folding);
}
