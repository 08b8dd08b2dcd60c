// The order of the passes, and what they all use.
#include "interp/ptx/ptxas/model.h"

#include "interp/units/alu/approximate.h"

// About a second's worth. The largest kernels of the audit need less than a hundredth of it.
enum { MOST_WORK = 200000000 };

void *cf_model_alloc(cf_ptxas_model *model, size_t count, size_t size) {
    return cf_alloc(&model->arena, count, size, model->compiler->lexer.error);
}

bool cf_spend(cf_ptxas_model *model, uint64_t work) {
    model->work += work;
    return model->work <= MOST_WORK;
}

cf_set_member *cf_set_of(cf_set_member *member) {
    while (member->parent) {
        if (member->parent->parent) member->parent = member->parent->parent;
        member = member->parent;
    }
    return member;
}

void cf_unite(cf_set_member *a, cf_set_member *b) {
    if (cf_set_of(a) != cf_set_of(b)) cf_set_of(b)->parent = cf_set_of(a);
}

bool cf_for_each_live_step(cf_ptxas_model *model, bool (*act)(cf_ptxas_model *model, cf_step *step)) {
    CF_EACH_BLOCK(block, model)
        CF_EACH_STEP(step, block)
            if (step->is_live && !act(model, step)) return false;
    return true;
}

cf_choice *cf_choice_of(cf_ptxas_model *model, cf_step *step) {
    cf_statement *statement = step->statement;
    if (statement->choice) return statement->choice;
    cf_choice *choice = cf_alloc(model->compiler->lexer.arena, 1, sizeof *choice, model->compiler->lexer.error);
    if (choice) choice->original = choice->written = *statement;
    return statement->choice = choice;
}

bool cf_keep_trips(cf_ptxas_model *model, cf_step *step, size_t trips) {
    cf_choice *choice = cf_choice_of(model, step);
    for (; choice && choice->kept_trips < trips; choice->kept_trips++) {
        cf_register *kept = choice->kept[choice->kept_trips];
        for (size_t i = 0; i < 2; i++) kept[i] = cf_new_register(model->compiler, choice->written.form->to->bits);
        if (!kept[0].bits || !kept[1].bits) return false;
    }
    return choice;
}

// A register with one write, before the step, cannot be written again without the step running again.
cf_register cf_lasting_source(cf_ptxas_model *model, cf_step *step, size_t side) {
    const cf_statement *written = step->statement->choice ? &step->statement->choice->written : step->statement;
    if (!cf_ends_in_product(written->form)) {
        const cf_register source = written->operands[1 + side];
        const bool is_fixed = model->compiler->kernel->rows[source.row].kind == CF_CONSTANT_ROW;
        if (is_fixed || (step->reads[1 + side]->kind == CF_RESULT && source.row == step->reads[1 + side]->row &&
                         model->write_counts[source.row] == 1))
            return source;
    }
    return cf_keep_trips(model, step, 1) ? step->statement->choice->kept[0][side] : (cf_register){0};
}

bool cf_mark_modelled(cf_ptxas_model *model, cf_step *step) {
    step->rests_on_model = true;
    return cf_choice_of(model, step);
}

static bool may_change(const cf_form *form) {
    if (!form->to || !cf_is_float(form->to->dtype)) return false;
    return form->accuracy || form->opcode == CF_OP_MUL || form->opcode == CF_OP_MIN || form->opcode == CF_OP_MAX ||
           form->opcode == CF_OP_NEG;
}

// A form gives its evidence to all its statements, so those that rest on the model get a copy of it.
static const cf_form *modelled_form(cf_compiler *compiler, const cf_form *form) {
    enum { SCOPE_OF_COPIES = 1 };
    cf_form *copy = cf_names_find(&compiler->forms, SCOPE_OF_COPIES, form->text, strlen(form->text));
    if (copy) return copy;
    if (!(copy = cf_alloc(compiler->lexer.arena, 1, sizeof *copy, compiler->lexer.error))) return NULL;
    *copy = *form;
    copy->evidence = CF_MAX(form->evidence, CF_MODELLED);
    return cf_names_add(&compiler->forms, SCOPE_OF_COPIES, form->text, copy, compiler->lexer.arena,
                        compiler->lexer.error)
               ? copy
               : NULL;
}

static bool install_choices(cf_ptxas_model *model) {
    for (size_t i = 0; i < model->step_count; i++) {
        cf_statement *statement = model->steps[i].statement;
        cf_choice *choice = statement->choice;
        if (!choice) continue;
        if (!choice->run) choice->run = statement->run;
        const bool does_more = choice->kept_trips || choice->rival_count || choice->may_be_folded;
        statement->run = does_more ? cf_run_with_choice : choice->run;
        if (model->steps[i].rests_on_model && !(statement->form = modelled_form(model->compiler, statement->form)))
            return false;
    }
    return true;
}

static void give_up(cf_ptxas_model *model) {
    for (size_t i = 0; i < model->step_count; i++) {
        cf_statement *statement = model->steps[i].statement;
        if (may_change(statement->form))
            statement->doubt = "may be changed by ptxas, but the kernel is too large to tell";
    }
}

static bool run_passes(cf_ptxas_model *model) {
    if (!cf_find_blocks(model) || !cf_find_values(model) || !cf_simplify(model) || !cf_fold(model)) return false;
    cf_find_live(model);
    if (!cf_sample(model) || !cf_find_stretches(model)) return false;
    cf_find_surely_live(model);
    if (!cf_find_routes(model)) return false;
    cf_count_readers(model);
    return cf_find_doubts(model) && cf_fuse(model);
}

bool cf_optimise(cf_compiler *compiler) {
    const cf_routine *routine = cf_routine_in_hand(compiler);
    cf_statement *code = compiler->kernel->code + routine->first_statement;
    cf_ptxas_model model = {.compiler = compiler, .step_count = routine->end_statement - routine->first_statement};
    bool is_affected = false;
    for (size_t i = 0; i < model.step_count; i++) is_affected |= may_change(code[i].form);
    const cf_ptx_unit *unit = routine->function->unit;
    if (!is_affected || unit->is_debug || unit->no_optimisation) return true;

    model.steps = cf_model_alloc(&model, model.step_count, sizeof *model.steps);
    if (!model.steps) return false;
    for (size_t i = 0; i < model.step_count; i++) model.steps[i].statement = &code[i];
    const bool is_done = run_passes(&model), is_too_large = !cf_spend(&model, 0);
    if (is_too_large) give_up(&model);
    const bool is_installed = (is_done || is_too_large) && install_choices(&model);
    cf_arena_release(&model.arena);
    return is_installed;
}
