// Rewrites the float instructions whose bits ptxas changes, fusion apart.
#include "interp/ptx/ptxas/model.h"

#include "interp/units/alu/approximate.h"

#include <math.h>

// The sources come with their values. Later passes see the new statement as the one that was written.
static bool rewrite(cf_ptxas_model *model, cf_step *step, cf_mnemonic mnemonic, const cf_register *sources,
                    cf_ssa_value *const *values, size_t count) {
    cf_statement *statement = step->statement;
    cf_register operands[3] = {statement->operands[0]};
    for (size_t i = 0; i < count; i++) {
        if (!values[i]) return false;
        operands[1 + i] = sources[i];
        step->reads[1 + i] = values[i];
    }
    if (!cf_mark_modelled(model, step) || !cf_rewrite(model->compiler, statement, &mnemonic, operands, 1 + count))
        return false;
    statement->choice->written = *statement;
    return true;
}

static bool replace_by_move(cf_ptxas_model *model, cf_step *step, cf_register source, cf_ssa_value *value) {
    const cf_mnemonic move = {.opcode = CF_OP_MOV, .types = {cf_type_of_bits(step->statement->form->to->bits)}};
    return rewrite(model, step, move, &source, &value, 1);
}

static bool replace_by_product(cf_ptxas_model *model, cf_step *step, cf_register factor, cf_ssa_value *value) {
    const cf_form *form = step->statement->form;
    const cf_mnemonic product = {.opcode = CF_OP_MUL, .modifiers = {cf_kept(form, CF_M_FTZ)}, .types = {form->to}};
    return rewrite(model, step, product, (cf_register[]){step->statement->operands[1], factor},
                   (cf_ssa_value *[]){step->reads[1], value}, 2);
}

static bool fold_function(cf_ptxas_model *model, cf_step *step, cf_ssa_value *result) {
    if (!replace_by_move(model, step, cf_constant(model->compiler, result->bits, 32), result)) return false;
    step->statement->choice->outcome = CF_FOLDED;
    return true;
}

// A divisor whose reciprocal is out of range keeps the steps that scale it.
static bool fold_division(cf_ptxas_model *model, cf_step *step) {
    float factors[2];
    cf_find_factors(step->statement->form, cf_f32_bits(1), step->reads[2]->bits, CF_BY_PTXAS, factors);
    const uint32_t reciprocal = cf_f32_bits(factors[1]);
    if (!cf_mark_modelled(model, step)) return false;
    step->statement->choice->outcome = CF_FOLDED;
    if (factors[0] == 1)
        return replace_by_product(model, step, cf_constant(model->compiler, reciprocal, 32),
                                  cf_new_constant(model, reciprocal));
    step->statement->choice->run = cf_run_folded;
    return true;
}

// div.approx.ftz is a product with the bare reciprocal, and two of those cancel.
static bool cancel_reciprocals(cf_ptxas_model *model, cf_step *step) {
    const cf_form *form = step->statement->form;
    cf_step *inner = cf_made_by(step->reads[2], CF_OP_RCP, form->to);
    if (!inner || form->accuracy != CF_M_APPROX || !cf_has(form, CF_M_FTZ) || !inner->statement->form->accuracy ||
        !cf_has(inner->statement->form, CF_M_FTZ))
        return true;
    return replace_by_product(model, step, cf_lasting_source(model, inner, 0), inner->reads[1]);
}

// The side of what a min bounds by 1, or a max by 0. 2 if it does something else.
static size_t bounded_side(const cf_step *step) {
    const cf_form *form = step->statement->form;
    if (form->to->lanes != 1 || form->to->dtype == CF_BF16 || step->statement->count != 3 ||
        !cf_modifiers_fit(&form->mnemonic, "{.ftz}", &(int){0}))
        return 2;
    for (size_t side = 0; side < 2; side++) {
        const cf_ssa_value *bound = step->reads[2 - side];
        const bool is_zero = cf_is_number(bound, form->to, 0) || cf_is_number(bound, form->to, -0.0);
        if (form->opcode == CF_OP_MIN ? cf_is_number(bound, form->to, 1) : is_zero) return side;
    }
    return 2;
}

// A clamp to [0, 1] becomes a saturation, which makes 0 of a NaN.
static bool saturate_clamp(cf_ptxas_model *model, cf_step *step) {
    const cf_form *form = step->statement->form;
    if (bounded_side(step) == 2) return true;
    cf_step *inner =
        cf_made_by(step->reads[1 + bounded_side(step)], form->opcode == CF_OP_MIN ? CF_OP_MAX : CF_OP_MIN, form->to);
    const size_t side = inner ? bounded_side(inner) : 2;
    if (side == 2) return true;
    const cf_mnemonic sum = {.opcode = CF_OP_ADD, .modifiers = {CF_M_RN, CF_M_FTZ, CF_M_SAT}, .types = {form->to}};
    const cf_mnemonic conversion = {.opcode = CF_OP_CVT, .modifiers = {CF_M_SAT}, .types = {form->to, form->to}};
    const cf_register sources[] = {cf_lasting_source(model, inner, side),
                                   cf_constant(model->compiler, 0, form->to->bits)};
    cf_ssa_value *const values[] = {inner->reads[1 + side], cf_new_constant(model, 0)};
    return cf_has(form, CF_M_FTZ) ? rewrite(model, step, sum, sources, values, 2)
                                  : rewrite(model, step, conversion, sources, values, 1);
}

static bool fold_step(cf_ptxas_model *model, cf_step *step) {
    const cf_form *form = step->statement->form;
    if (!form->to || !cf_is_float(form->to->dtype) || !form->define || !step->writes[0]) return true;
    cf_ssa_value *result = cf_result_of(step, 0);
    if (result->is_constant) return !form->accuracy || fold_function(model, step, result);
    size_t side;
    cf_step *holder = cf_find_copied_source(model, step, &side);
    if (holder) {
        const cf_register source =
            holder == step ? step->statement->operands[1 + side] : cf_lasting_source(model, holder, side);
        return replace_by_move(model, step, source, holder->reads[1 + side]);
    }
    if (form->opcode == CF_OP_DIV && form->accuracy)
        return step->reads[2]->is_constant ? fold_division(model, step) : cancel_reciprocals(model, step);
    return (form->opcode != CF_OP_MIN && form->opcode != CF_OP_MAX) || saturate_clamp(model, step);
}

bool cf_fold(cf_ptxas_model *model) {
    CF_EACH_BLOCK(block, model)
        CF_EACH_STEP(step, block)
            if (block->is_reached && !fold_step(model, step)) return false;
    return true;
}
