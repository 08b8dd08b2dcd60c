// Which instructions can fuse with which.
#include "interp/ptx/ptxas/model.h"

#include "interp/units/alu/approximate.h"

#include <math.h>

bool cf_is_plain(const cf_ptxas_model *model, const cf_statement *statement) {
    return !statement->form->rounding && !cf_routine_in_hand(model->compiler)->function->unit->no_fmad;
}

// ptxas 12.9 and 13.0 fuse f32x2 in spite of its rounding and of --fmad=false, and 13.4 does not.
static bool may_be_plain(const cf_ptxas_model *model, const cf_statement *statement) {
    const bool is_of_pairs = statement->is_half_of_pair || statement->form->to == cf_type(CF_T_F32X2);
    return is_of_pairs || cf_is_plain(model, statement);
}

bool cf_is_addition(const cf_statement *statement) {
    const cf_form *form = statement->form;
    return (form->opcode == CF_OP_ADD || form->opcode == CF_OP_SUB) && form->type_count == 1 &&
           cf_is_float(form->to->dtype);
}

static bool has_factor_of_one(const cf_step *step, size_t side) {
    const cf_word_type *type = step->statement->form->to;
    return cf_is_number(step->reads[1 + side], type, 1) || cf_is_number(step->reads[1 + side], type, -1);
}

// div.approx.ftz is nothing but a product with the reciprocal.
static bool is_bare_quotient(const cf_form *form) {
    return form->opcode == CF_OP_DIV && form->accuracy == CF_M_APPROX && cf_has(form, CF_M_FTZ);
}

cf_step *cf_product_of(const cf_ptxas_model *model, const cf_ssa_value *value) {
    if (value->kind != CF_RESULT || value->is_constant || !cf_always_runs(value->step)) return NULL;
    cf_step *step = value->step;
    const cf_form *form = step->statement->form;
    const bool is_mul = form->opcode == CF_OP_MUL && cf_is_float(form->to->dtype) && !cf_has(form, CF_M_SAT);
    if ((!is_mul && !cf_ends_in_product(form)) || !may_be_plain(model, step->statement)) return NULL;
    // ptxas has made a copy or a negation of these.
    if (is_mul && form->to->lanes == 1 && !cf_has(form, CF_M_FTZ) &&
        (has_factor_of_one(step, 0) || has_factor_of_one(step, 1)))
        return NULL;
    return is_bare_quotient(form) && has_factor_of_one(step, 0) ? NULL : step;
}

bool cf_may_take(const cf_ptxas_model *model, const cf_step *reader, const cf_step *product) {
    const cf_form *form = reader->statement->form, *its = product->statement->form;
    return cf_is_addition(reader->statement) && may_be_plain(model, reader->statement) && form->to == its->to &&
           form->mode == its->mode && cf_has(form, CF_M_FTZ) == cf_has(its, CF_M_FTZ);
}

float cf_scale_of(const cf_step *step, size_t side) {
    const cf_form *form = step->statement->form;
    if (form->opcode != CF_OP_MUL || form->to != cf_type(CF_T_F32) || form->mode) return 0;
    const cf_ssa_value *factor = cf_source_value(step, !side);
    const float scale = cf_f32_from_bits((uint32_t)factor->bits);
    return !factor->varies && frexpf(scale, &(int){0}) == 0.5F && scale >= 0.125F && scale <= 8 ? scale : 0;
}

// Whether an instruction can name the value as an operand, without a register: as a literal, or in a bank of constants.
static bool needs_no_register(const cf_ssa_value *value) {
    enum { LONGEST_ROUTE = 4 };
    for (size_t i = 0; i < LONGEST_ROUTE && value->kind == CF_RESULT && !value->is_constant; i++) {
        const cf_step *step = value->step;
        const cf_form *form = step->statement->form;
        if (form->opcode == CF_OP_LD) {
            const cf_ssa_value *base = cf_read_value(step, CF_O_ADDRESS);
            const uint64_t address = base->bits + (uint64_t)cf_items(step->statement, CF_O_ADDRESS)->offset;
            const bool is_parameter = form->spaces[0] == CF_PARAM && address >= CF_KERNEL_PARAMETERS_START;
            return base->is_constant && (is_parameter || form->spaces[0] == CF_CONST);
        }
        const bool changes_sign =
            (form->opcode == CF_OP_NEG || form->opcode == CF_OP_ABS) && cf_is_float(form->to->dtype);
        if (!changes_sign && !cf_is_packing(step->statement)) return false;
        value = cf_read_value(step, CF_O_A);
        if (!changes_sign && cf_item_count(step->statement, CF_O_A) == 2 && cf_source_value(step, 1) != value)
            return false;
    }
    return value->is_constant;
}

bool cf_travels(const cf_step *product) {
    const cf_form *form = product->statement->form;
    if (form->opcode == CF_OP_MUL)
        return needs_no_register(cf_source_value(product, 0)) || needs_no_register(cf_source_value(product, 1));
    if (form->opcode == CF_OP_RCP) return false;
    return cf_source_value(product, 1)->is_constant ||
           (is_bare_quotient(form) && needs_no_register(cf_source_value(product, 0)));
}

bool cf_may_be_paired(const cf_step *product) { return product->statement->form->to->bits == 16; }

bool cf_may_travel(const cf_step *product) {
    const cf_form *form = product->statement->form;
    if (cf_travels(product) || cf_may_be_paired(product)) return true;
    if (form->opcode == CF_OP_RCP) return false;
    const bool has_bare_dividend = form->opcode == CF_OP_MUL || is_bare_quotient(form);
    return !cf_source_value(product, 1)->varies || (has_bare_dividend && !cf_source_value(product, 0)->varies);
}

bool cf_is_cheap_to_repeat(const cf_step *addition, size_t side, const cf_step *product) {
    if (product->statement->form->opcode != CF_OP_MUL || cf_source_value(addition, side) != cf_result_of(product, 0))
        return false;
    const cf_ssa_value *addend = cf_source_value(addition, !side);
    if (!addend->varies && addend->bits == 0) return true;
    return cf_travels(product) || addend == cf_source_value(product, 0) || addend == cf_source_value(product, 1);
}
