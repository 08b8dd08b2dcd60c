// Which products ptxas takes into the statements that read them.
#include "interp/ptx/ptxas/model.h"

cf_mnemonic cf_fused_mnemonic(const cf_form *addition) {
    const cf_modifier rounding = addition->rounding ? addition->rounding : CF_M_RN;
    return (cf_mnemonic){.opcode = CF_OP_FMA,
                         .modifiers = {rounding, cf_kept(addition, CF_M_FTZ), cf_kept(addition, CF_M_SAT)},
                         .types = {addition->to}};
}

static bool note_taken(cf_ptxas_model *model, cf_step *product, cf_outcome outcome) {
    if (++product->product.takers < product->product.readers) return true;
    cf_choice *choice = cf_choice_of(model, product);
    if (choice) choice->outcome = outcome;
    return choice;
}

static bool fuse(cf_ptxas_model *model, cf_step *step, size_t side) {
    cf_statement *addition = step->statement;
    cf_step *product = cf_product_at(model, step, side), *other = cf_product_at(model, step, !side);
    if (other) other->product.is_closed = true;
    if (!cf_mark_modelled(model, step) || !note_taken(model, product, CF_ABSORBED)) return false;
    const bool subtracts = addition->form->opcode == CF_OP_SUB;
    addition->choice->outcome = CF_FUSED;
    addition->negates_product = step->reads[1 + side]->same.is_negated != (subtracts && side == 1);
    addition->negates_sum = subtracts && side == 0;
    const cf_mnemonic fused = cf_fused_mnemonic(addition->form);
    const cf_register operands[] = {addition->operands[0], cf_lasting_source(model, product, 0),
                                    cf_lasting_source(model, product, 1), addition->operands[2 - side]};
    return cf_rewrite(model->compiler, addition, &fused, operands, CF_COUNT(operands));
}

// How many additions read the open product on that side of an addition. UINT32_MAX if there is none.
static uint32_t uses_at(const cf_ptxas_model *model, const cf_step *addition, size_t side) {
    const cf_step *product = cf_product_at(model, addition, side);
    return product && !product->product.is_closed ? product->product.additions : UINT32_MAX;
}

// The addition takes the product with the fewer uses, if that has at most so many. A tie goes to the left.
static bool fuse_if_uses_within(cf_ptxas_model *model, cf_step *step, uint32_t most_uses) {
    if (!cf_is_addition(step->statement)) return true;
    const uint32_t left = uses_at(model, step, 0), right = uses_at(model, step, 1);
    return CF_MIN(left, right) > most_uses || fuse(model, step, right < left);
}

// Pairs miss this first pass, even if they are split later.
static bool fuse_single_use(cf_ptxas_model *model, cf_step *step) {
    const cf_statement *statement = step->statement;
    if (!cf_is_addition(statement) || statement->form->to->lanes > 1 || statement->is_half_of_pair) return true;
    return fuse_if_uses_within(model, step, 1);
}

static bool fuse_the_rest(cf_ptxas_model *model, cf_step *step) {
    return fuse_if_uses_within(model, step, UINT32_MAX - 1);
}

// The unit can scale a product by 1/8 to 8 before it rounds. A scale that an addition has taken is no longer there.
static bool join_scale(cf_ptxas_model *model, cf_step *step, size_t side) {
    cf_statement *statement = step->statement;
    float scale = cf_scale_of(step, side);
    if (scale == 0 || scale == 1 || !cf_source_value(step, !side)->is_constant || step->product.takers) return true;
    cf_step *product = cf_product_at(model, step, side);
    if (!product || product->product.readers != 1 || step->reads[1 + side]->same.is_negated ||
        product->statement->form->to != statement->form->to || !cf_is_plain(model, product->statement))
        return true;
    const cf_choice *earlier = product->statement->choice;
    const bool is_chain = earlier && earlier->outcome == CF_SCALED;
    if (is_chain && (scale < 1) != (earlier->scale < 1)) return true;
    if (is_chain) scale *= earlier->scale;
    if (scale < 0.125F || scale > 8) return true;
    cf_register operands[3] = {statement->operands[0]};
    for (size_t i = 0; i < 2; i++)
        operands[1 + i] = is_chain ? product->statement->operands[1 + i] : cf_lasting_source(model, product, i);
    if (!cf_mark_modelled(model, step) || !note_taken(model, product, CF_JOINED)) return false;
    cf_choice *choice = cf_choice_of(model, step);
    choice->outcome = CF_SCALED;
    choice->scale = scale;
    choice->run = cf_run_scaled;
    return cf_rewrite(model->compiler, statement, &statement->form->mnemonic, operands, CF_COUNT(operands));
}

// That an addition does not take the product that it reads rests on the model too.
static bool finish_step(cf_ptxas_model *model, cf_step *step) {
    for (size_t side = 0; side < 2; side++) {
        if (step->statement->choice && step->statement->choice->outcome == CF_SCALED) break;
        if (!join_scale(model, step, side)) return false;
        const cf_step *product = cf_is_addition(step->statement) ? cf_product_at(model, step, side) : NULL;
        if (product && cf_may_take(model, step, product) && !cf_mark_modelled(model, step)) return false;
    }
    return true;
}

bool cf_fuse(cf_ptxas_model *model) {
    return cf_for_each_live_step(model, fuse_single_use) && cf_for_each_live_step(model, fuse_the_rest) &&
           cf_for_each_live_step(model, finish_step);
}
