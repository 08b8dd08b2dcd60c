// The simplifications that ptxas is known to make: constants, copies, and branches that go one way.
//
// Each round hopes that a loop changes nothing, until a later round shows that it does.
#include "interp/ptx/ptxas/model.h"

#include "interp/units/alu/approximate.h"

// What a value is found to be. With neither field set, it is nothing simpler than itself.
typedef struct {
    cf_signed_value same;
    bool is_constant;
    uint64_t bits;
} finding;

static finding constant(uint64_t bits) { return (finding){.is_constant = true, .bits = bits}; }
static finding copy_of(const cf_ssa_value *value) {
    return value->is_constant ? constant(value->bits) : (finding){.same = value->same};
}

static bool are_equal(const cf_ssa_value *a, const cf_ssa_value *b) {
    if (a->is_constant || b->is_constant) return a->is_constant && b->is_constant && a->bits == b->bits;
    return a->same.value == b->same.value && a->same.is_negated == b->same.is_negated;
}

bool cf_guard_is(const cf_step *step, bool truth) {
    return step->guard && step->guard->is_constant && (step->guard->bits != step->statement->guard.negated) == truth;
}

bool cf_is_number(const cf_ssa_value *value, const cf_word_type *type, double number) {
    if (!value->is_constant) return false;
    const uint64_t element = cf_from_double(type->dtype, number);
    return value->bits == (type->lanes == 2 ? element << cf_element_bits(type) | element : element);
}

cf_step *cf_made_by(const cf_ssa_value *value, cf_opcode opcode, const cf_word_type *type) {
    const cf_ssa_value *first = value->same.value;
    if (!first || first->kind != CF_RESULT || first->is_constant || value->same.is_negated) return NULL;
    const cf_form *form = first->step->statement->form;
    return form->opcode == opcode && (!type || form->to == type) && cf_always_runs(first->step) ? first->step : NULL;
}

bool cf_can_evaluate(const cf_statement *statement) {
    if (statement->form->opcode == CF_OP_MOV) return statement->form->to->bits * statement->form->vector <= 64;
    if (!statement->form->define || !statement->count || statement->count > 1 + CF_MAX_SOURCES) return false;
    for (size_t i = 0; i < statement->count; i++)
        if (statement->operands[i].is_written != (i == 0)) return false;
    return true;
}

static uint64_t source_bits(const cf_step *step, size_t item) {
    const cf_register *source = &step->statement->operands[item];
    return cf_extend(step->reads[item]->same.value->bits ^ source->negated, source->type_bits, source->is_signed);
}

static uint64_t evaluate_move(const cf_step *step, size_t item) {
    const cf_statement *statement = step->statement;
    const unsigned bits = statement->form->to->bits * statement->form->vector;
    const size_t results = cf_item_count(statement, CF_O_D), sources = cf_item_count(statement, CF_O_A);
    const unsigned source_width = bits / (unsigned)sources, result_width = bits / (unsigned)results;
    uint64_t all = 0;
    for (size_t i = 0; i < sources; i++)
        all |= cf_extend(source_bits(step, results + i), source_width, false) << i * source_width;
    return cf_extend(all >> item * result_width, result_width, false);
}

uint64_t cf_evaluate(const cf_step *step, size_t item) {
    const cf_statement *statement = step->statement;
    const cf_register *result = &statement->operands[item];
    uint64_t in[CF_MAX_SOURCES] = {0}, bits;
    if (statement->form->opcode == CF_OP_MOV) {
        bits = evaluate_move(step, item);
    } else {
        for (size_t i = 1; i < statement->count; i++) in[i - 1] = source_bits(step, i);
        const bool is_approximate = statement->form->accuracy && statement->form->to->dtype == CF_F32;
        bits = is_approximate ? cf_approximate(statement->form, in[0], in[1], CF_BY_PTXAS)
                              : statement->form->define(statement, in);
    }
    return cf_extend(cf_extend(bits, result->type_bits, result->is_signed), result->bits, false);
}

// ptxas leaves the others to the GPU: fma, 16-bit arithmetic, directed roundings, tanh, and all that it expands.
static bool is_folded_by_ptxas(const cf_form *form) {
    const bool is_of_floats = form->to && cf_is_float(form->to->dtype);
    if (form->accuracy) return is_of_floats && form->to->dtype == CF_F32 && form->opcode != CF_OP_TANH;
    switch (form->opcode) {
    case CF_OP_ADD:
    case CF_OP_SUB:
    case CF_OP_MUL: return !is_of_floats || (cf_element_bits(form->to) >= 32 && form->to->lanes == 1 && !form->mode);
    case CF_OP_MAD: return !is_of_floats;
    case CF_OP_FMA:
    case CF_OP_DIV:
    case CF_OP_REM:
    case CF_OP_RCP:
    case CF_OP_SQRT: return false;
    default: return true;
    }
}

static bool has_constant_sources(const cf_step *step) {
    for (size_t i = 0; i < step->statement->count; i++)
        if (step->reads[i] && !step->reads[i]->is_constant) return false;
    return true;
}

// The mov that made the value by packing two halves or by unpacking into two, or NULL.
static cf_step *move_behind(const cf_ssa_value *value, size_t results, size_t sources) {
    cf_step *move = cf_made_by(value, CF_OP_MOV, NULL);
    const bool fits =
        move && cf_item_count(move->statement, CF_O_D) == results && cf_item_count(move->statement, CF_O_A) == sources;
    return fits ? move : NULL;
}

const cf_ssa_value *cf_rejoined_value(const cf_step *move) {
    if (cf_item_count(move->statement, CF_O_D) != 1 || cf_item_count(move->statement, CF_O_A) != 2) return NULL;
    const cf_step *unpack = move_behind(move->reads[1], 2, 1);
    const bool is_in_order = unpack && unpack == move_behind(move->reads[2], 2, 1) &&
                             cf_source_value(move, 0)->item == 0 && cf_source_value(move, 1)->item == 1;
    return is_in_order ? unpack->reads[2]->same.value : NULL;
}

static finding simplify_move(const cf_step *step, size_t item) {
    const cf_statement *statement = step->statement;
    const size_t results = cf_item_count(statement, CF_O_D), sources = cf_item_count(statement, CF_O_A);
    cf_ssa_value *const *from = step->reads + results;
    if (results == sources) {
        const cf_register *to = &statement->operands[item], *source = &statement->operands[results + item];
        return to->bits == source->bits && !source->negated ? copy_of(from[item]) : (finding){0};
    }
    if (results == 2 && sources == 1) {
        const cf_step *pack = move_behind(from[0], 1, 2);
        if (pack) return copy_of(pack->reads[1 + item]);
    }
    // ptxas joins the halves of a pair again, but not those of one number.
    const cf_ssa_value *whole = cf_rejoined_value(step);
    const cf_step *maker = whole && whole->kind == CF_RESULT ? whole->step : NULL;
    const cf_word_type *type = maker ? maker->statement->form->to : NULL;
    const bool is_one_number = type && type->lanes == 1 && cf_is_float(type->dtype);
    return whole && !is_one_number ? copy_of(move_behind(from[0], 2, 1)->reads[2]) : (finding){0};
}

static bool has_no_modifiers(const cf_form *form) { return cf_modifiers_fit(&form->mnemonic, "", &(int){0}); }

// The side whose source a plain multiplication or a rough division passes on, times this factor. 2 if there is none.
static size_t side_times(const cf_ptxas_model *model, const cf_step *step, double factor) {
    const cf_form *form = step->statement->form;
    const bool is_product = form->opcode == CF_OP_MUL || (form->opcode == CF_OP_DIV && form->accuracy);
    if (!is_product || form->to->lanes != 1 || !cf_is_plain(model, step->statement) || cf_has(form, CF_M_SAT) ||
        cf_has(form, CF_M_FTZ))
        return 2;
    if (cf_is_number(step->reads[2], form->to, factor)) return 0;
    return form->opcode == CF_OP_MUL && cf_is_number(step->reads[1], form->to, factor) ? 1 : 2;
}

cf_step *cf_find_copied_source(const cf_ptxas_model *model, cf_step *step, size_t *out_side) {
    const cf_statement *statement = step->statement;
    const cf_form *form = statement->form;
    *out_side = 0;
    if (!form->to || !cf_is_float(form->to->dtype)) return NULL;
    cf_step *inner = NULL;
    switch (form->opcode) {
    case CF_OP_MIN:
    case CF_OP_MAX:
        return statement->count == 3 && are_equal(step->reads[1], step->reads[2]) && has_no_modifiers(form) ? step
                                                                                                            : NULL;
    case CF_OP_NEG:
    case CF_OP_RCP: inner = cf_made_by(step->reads[1], form->opcode, form->to); break;
    default: *out_side = side_times(model, step, 1); return *out_side < 2 ? step : NULL;
    }
    const bool is_bare_reciprocal = form->accuracy && cf_has(form, CF_M_FTZ) && form->to->dtype == CF_F32;
    const bool undoes_itself = form->opcode == CF_OP_NEG ? has_no_modifiers(form) : is_bare_reciprocal;
    return inner && inner->statement->form == form && undoes_itself ? inner : NULL;
}

// A product stays one through a change of sign. neg.ftz must have nothing to flush.
static finding follow_product(const cf_ptxas_model *model, const cf_step *step) {
    const cf_form *form = step->statement->form;
    const size_t side = form->opcode == CF_OP_NEG ? 0 : side_times(model, step, -1);
    if (side == 2) return (finding){0};
    const cf_signed_value source = step->reads[1 + side]->same;
    const cf_step *product = cf_product_of(model, source.value);
    const cf_form *its = product ? product->statement->form : NULL;
    if (!its || its->to != form->to || (cf_has(form, CF_M_FTZ) && !cf_has(its, CF_M_FTZ))) return (finding){0};
    return (finding){.same = {source.value, !source.is_negated}};
}

static finding simplify_result(const cf_ptxas_model *model, cf_step *step, size_t item) {
    const cf_statement *statement = step->statement;
    const cf_form *form = statement->form;
    if (has_constant_sources(step) && cf_can_evaluate(statement) && is_folded_by_ptxas(form))
        return constant(cf_evaluate(step, item));
    if (form->opcode == CF_OP_MOV) return simplify_move(step, item);
    if (form->opcode == CF_OP_SELP) {
        if (step->reads[3]->is_constant) return copy_of(step->reads[source_bits(step, 3) ? 1 : 2]);
        return are_equal(step->reads[1], step->reads[2]) ? copy_of(step->reads[1]) : (finding){0};
    }
    if (form->opcode == CF_OP_CVT && form->to == form->from && form->to->bits == statement->operands[0].bits &&
        form->to->bits == statement->operands[1].bits && form->to->bits >= 32 && has_no_modifiers(form))
        return copy_of(step->reads[1]);
    size_t side;
    const cf_step *holder = cf_find_copied_source(model, step, &side);
    if (holder) return copy_of(holder->reads[1 + side]);
    return form->to && cf_is_float(form->to->dtype) ? follow_product(model, step) : (finding){0};
}

static finding simplify_mixture(const cf_ssa_value *mixture) {
    if (cf_guard_is(mixture->step, false)) return copy_of(mixture->inputs[1]);
    const bool is_new = cf_guard_is(mixture->step, true) || are_equal(mixture->inputs[0], mixture->inputs[1]);
    return is_new ? copy_of(mixture->inputs[0]) : (finding){0};
}

// What comes along a back edge dates from the last round, and the value that it equalled may have been simplified
// since. Without this, two nested loops can undo each other's findings for ever.
static const cf_ssa_value *brought_up_to_date(const cf_ssa_value *value) {
    while (!value->is_constant && !value->same.is_negated && value->same.value != value) value = value->same.value;
    return value;
}

static finding simplify_merge(const cf_ssa_value *merge) {
    cf_ssa_value *const *input = merge->inputs;
    const cf_ssa_value *only = NULL;
    for (const cf_edge *edge = merge->block->in; edge; edge = edge->next_in, input++) {
        const cf_signed_value same = (*input)->same;
        if (!edge->is_open || !same.value || (same.value == merge && !same.is_negated && !merge->is_constant)) continue;
        const cf_ssa_value *value = brought_up_to_date(*input);
        if (only && !are_equal(only, value)) return (finding){0};
        only = value;
    }
    return only ? copy_of(only) : (finding){0};
}

// True if that is news.
static bool record(cf_ssa_value *value, finding found) {
    if (!found.same.value) found.same.value = value;
    const bool is_news = value->same.value != found.same.value || value->same.is_negated != found.same.is_negated ||
                         value->is_constant != found.is_constant || value->bits != found.bits;
    value->same = found.same;
    value->is_constant = found.is_constant;
    value->bits = found.bits;
    return is_news;
}

static bool simplify_step(const cf_ptxas_model *model, cf_step *step) {
    bool has_news = false;
    for (size_t i = 0; i < step->statement->count; i++) {
        if (!step->writes[i]) continue;
        has_news |= record(cf_result_of(step, i), simplify_result(model, step, i));
        if (step->guard) has_news |= record(step->writes[i], simplify_mixture(step->writes[i]));
    }
    return has_news;
}

static bool open_ways_out(cf_basic_block *block) {
    bool has_news = false;
    CF_EACH_WAY_OUT(edge, block) {
        if (edge->is_open || (cf_branch_condition(block) && cf_guard_is(block->end - 1, !edge->is_jump))) continue;
        has_news = edge->is_open = edge->to->is_reached = true;
    }
    return has_news;
}

bool cf_simplify(cf_ptxas_model *model) {
    enum { WORK_OF_STEP = 10 };
    model->order[0]->is_reached = true;
    for (bool has_news = true; has_news;) {
        has_news = false;
        CF_EACH_BLOCK(block, model) {
            if (!block->is_reached) continue;
            for (cf_ssa_value *merge = block->merges; merge; merge = merge->next, model->work += block->in_count)
                has_news |= record(merge, simplify_merge(merge));
            CF_EACH_STEP(step, block) has_news |= simplify_step(model, step);
            has_news |= open_ways_out(block);
            if (!cf_spend(model, 1 + WORK_OF_STEP * (uint64_t)(block->end - block->first))) return false;
        }
    }
    return true;
}
