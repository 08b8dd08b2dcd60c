// What ptxas demands beyond the syntax tables: a target that has the form, and operands of fitting types.
#include "interp/ptx/compiler.h"

bool cf_check_sm(const cf_compiler *compiler, const cf_form *form, const char *part, int sm) {
    const cf_target *target = compiler->decoder.target;
    const int declared = compiler->module->sm;
    if (target->sm < sm)
        return cf_syntax_error(&compiler->lexer, "%s%.200s needs sm_%d or later, but the target is %s", part,
                               form->text, sm, target->name);
    return !declared || declared >= sm ||
           cf_syntax_error(&compiler->lexer, "%s%.200s needs sm_%d or later, but the PTX's .target is sm_%d", part,
                           form->text, sm, declared);
}

bool cf_check_form(const cf_compiler *compiler, const cf_form *form) {
    const cf_ptx_module *module = compiler->module;
    const cf_target *target = compiler->decoder.target;
    const cf_syntax *row = form->syntax;
    const char *defect = cf_defect_of_form(form);
    if (defect) return cf_syntax_error(&compiler->lexer, "%.200s is not valid: %s", form->text, defect);
    const bool is_widest =
        (form->opcode == CF_OP_LD || form->opcode == CF_OP_ST) && form->vector * form->to->bits == CF_WIDEST_ACCESS;
    if (!cf_check_sm(compiler, form, "", is_widest ? CF_MAX(form->min_sm, 100) : form->min_sm)) return false;
    if (row->removed.version && module->version >= row->removed.version && module->sm >= row->removed.sm)
        return cf_syntax_error(&compiler->lexer, "PTX %d.%d and later have no %.200s for sm_%d",
                               row->removed.version / 10, row->removed.version % 10, form->text, module->sm);
    if (module->version && module->version < row->since)
        return cf_syntax_error(&compiler->lexer, "%.200s needs .version %d.%d or later", form->text, row->since / 10,
                               row->since % 10);
    const bool is_wmma = form->opcode >= CF_OP_WMMA_MMA && form->opcode <= CF_OP_WMMA_STORE_D;
    if (is_wmma && module->version >= 63 && !cf_has(form, CF_M_ALIGNED))
        return cf_syntax_error(&compiler->lexer, "from PTX 6.3 on, %.200s needs .aligned", form->text);
    if (!row->only_on) return true;
    if (!(target->architecture & row->only_on))
        return cf_syntax_error(&compiler->lexer, "the target %s has no %.200s", target->name, form->text);
    return !module->sm || module->sm_suffix ||
           cf_syntax_error(&compiler->lexer, "%.200s needs .target sm_%da, not sm_%d", form->text, module->sm,
                           module->sm);
}

static bool is_fundamental(const cf_word_type *type) { return cf_id_of_type(type) < CF_FUNDAMENTAL_TYPES; }
static bool is_integer(const cf_word_type *type) {
    return type->lanes == 1 && cf_is_integer(type->dtype) && type->bits > 1;
}
static bool is_integer_or_bits(const cf_word_type *type) { return !type->dtype || is_integer(type); }

// A b type goes with every other. ptxas also takes an f16x2 register for an integer one.
static bool kinds_agree(const cf_word_type *declared, const cf_word_type *wanted) {
    if (declared == wanted || !declared->dtype || !wanted->dtype) return true;
    if (declared == cf_type(CF_T_F16X2)) return cf_is_integer(wanted->dtype);
    return is_integer(declared) && is_integer(wanted);
}

// cvt allows wider registers only between fundamental types.
static bool allows_wider(const cf_form *form, cf_operand_rule rule) {
    return rule.traits & CF_MAY_BE_WIDER &&
           (form->opcode != CF_OP_CVT || (is_fundamental(form->to) && is_fundamental(form->from)));
}

static bool literal_fits(cf_spelling_kind kind, const cf_word_type *wanted) {
    if (kind == CF_SPELLS_INTEGER) return is_integer_or_bits(wanted) || wanted == cf_type(CF_T_PRED);
    return wanted == cf_type(CF_T_F32) || wanted == cf_type(CF_T_F64) ||
           wanted == cf_type(kind == CF_SPELLS_F32 ? CF_T_B32 : CF_T_B64);
}

static bool takes_variables(const cf_form *form) {
    return form->opcode == CF_OP_MOV || form->opcode == CF_OP_MAPA || form->opcode == CF_OP_GETCTARANK ||
           (form->opcode == CF_OP_CVTA && !cf_has(form, CF_M_TO));
}

static bool scalar_fits(const cf_form *form, cf_operand_rule rule, cf_spelling given) {
    const cf_word_type *wanted = cf_type(rule.type);
    switch (given.kind) {
    case CF_SPELLS_REGISTER:
        return kinds_agree(given.type, wanted) &&
               (given.type->bits == wanted->bits || (given.type->bits > wanted->bits && allows_wider(form, rule)));
    case CF_SPELLS_SINK: return rule.traits & CF_MAY_BE_DISCARDED;
    case CF_SPELLS_SPECIAL:
        if (form->opcode == CF_OP_MOV && given.type && (given.type->bits == 64) != (wanted->bits == 64)) return false;
        return (form->opcode == CF_OP_MOV || form->opcode == CF_OP_CVT) && !cf_is_float(wanted->dtype);
    case CF_SPELLS_VARIABLE:
        if (form->opcode == CF_OP_CVTA && given.space != form->spaces[0]) return false;
        return takes_variables(form) && is_integer_or_bits(wanted);
    case CF_SPELLS_SUM: return true;
    default: return literal_fits(given.kind, wanted);
    }
}

// ptxas judges a vector as a whole. Its registers have one width, and their kind counts only if they all share it.
static bool vector_fits(const cf_form *form, cf_operand_rule rule, const cf_spelling *given, size_t count) {
    const cf_word_type *wanted = cf_type(rule.type), *first = NULL;
    const bool packs = form->opcode == CF_OP_MOV && form->vector == 1;
    const size_t bits = packs ? wanted->bits / CF_MAX(count, 1U) : wanted->bits;
    bool are_all_floats = true, are_all_sinks = true;
    if (packs && wanted->dtype) return false;
    for (const cf_spelling *item = given; item < given + count; item++) {
        are_all_sinks &= item->kind == CF_SPELLS_SINK;
        are_all_floats &= item->type && cf_is_float(item->type->dtype) && item->type->lanes == 1;
        if (item->kind == CF_SPELLS_VARIABLE) return false;
        if (item->kind != CF_SPELLS_REGISTER) continue;
        if (!first) first = item->type;
        if (item->type->bits != first->bits) return false;
    }
    if (!first) return !are_all_sinks;
    return (first->bits == bits || (first->bits > bits && allows_wider(form, rule))) &&
           (!are_all_floats || kinds_agree(first, wanted));
}

static bool refuse(const cf_compiler *compiler, const cf_form *form, size_t place, const char *demand) {
    size_t number = 1; // As the text counts them, between commas.
    for (size_t i = 1; i <= place; i++) number += !(form->operands[i].traits & (CF_FOLLOWS_BAR | CF_IS_IN_BRACKETS));
    return cf_syntax_error(&compiler->lexer, "operand %zu of %.200s must %s", number, form->text, demand);
}

static bool is_one_of(const cf_form *form, cf_operand_rule rule, cf_spelling given, cf_type_id first,
                      cf_type_id second) {
    cf_operand_rule other = rule;
    rule.type = first;
    other.type = second;
    return scalar_fits(form, rule, given) || scalar_fits(form, other, given);
}

// NULL, or what ptxas demands of this operand alone.
static const char *special_demand(const cf_compiler *compiler, const cf_form *form, cf_operand_rule rule, size_t item) {
    enum { BARRIERS = 16 };
    const cf_spelling given = compiler->spellings[item];
    const bool is_number = given.kind == CF_SPELLS_INTEGER;
    const uint64_t number = compiler->kernel->rows[compiler->items[item].row].value;
    if (form->opcode == CF_OP_CP_ASYNC && rule.name == CF_O_SIZE && number != 16 &&
        (cf_has(form, CF_M_CG) || (number != 4 && number != 8)))
        return "be 16, or under .ca also 4 or 8";
    if (rule.name == CF_O_COORDINATES && form->rank && compiler->item_count - item < form->rank - CF_M_1D + 1U)
        return "have a coordinate for each axis";
    if (rule.name == CF_O_BARRIER && is_number && number >= BARRIERS) return "be below 16";
    if (rule.name == CF_O_SOURCE_SIZE && !is_one_of(form, rule, given, CF_T_U32, CF_T_PRED))
        return "be a size or a predicate";
    if (form->opcode == CF_OP_ISSPACEP && rule.name == CF_O_A && !is_one_of(form, rule, given, CF_T_U32, CF_T_U64))
        return "be an address";
    const bool is_arrival = form->opcode == CF_OP_MBARRIER_ARRIVE || form->opcode == CF_OP_MBARRIER_ARRIVE_DROP;
    if (is_arrival && form->space == CF_M_SHARED_CLUSTER && rule.name == CF_O_D && given.kind != CF_SPELLS_SINK)
        return "be '_'";
    const bool compares_bf16 = form->comparison && (form->to->dtype == CF_BF16 || form->from->dtype == CF_BF16);
    if (is_number && (form->opcode == CF_OP_STACKRESTORE || form->opcode == CF_OP_MOVMATRIX ||
                      (compares_bf16 && rule.name == CF_O_C)))
        return "be a register";
    return NULL;
}

bool cf_check_operand(const cf_compiler *compiler, const cf_form *form, size_t place, size_t first, bool is_vector) {
    const cf_operand_rule rule = form->operands[place];
    const cf_spelling *given = compiler->spellings + first;
    const size_t count = compiler->item_count - first;
    if (rule.traits & CF_IS_LITERAL && (given->kind != CF_SPELLS_INTEGER || is_vector))
        return refuse(compiler, form, place, "be a whole number");
    if (form->opcode == CF_OP_TCGEN05_COMMIT && rule.name == CF_O_BLOCKS && given->kind == CF_SPELLS_INTEGER)
        return refuse(compiler, form, place, "be a register");
    for (size_t i = 0; i < count; i++)
        if (compiler->items[first + i].negated && compiler->items[first + i].bits != 1)
            return refuse(compiler, form, place, "not be negated");
    const char *demand = special_demand(compiler, form, rule, first);
    if (demand) return refuse(compiler, form, place, demand);
    if (rule.type == CF_ANY_TYPE) return true;
    const bool takes_braces = rule.traits & (CF_IS_VECTOR | CF_IS_LIST) || rule.name == CF_O_METADATA;
    if (is_vector && !takes_braces && is_fundamental(cf_type(rule.type)))
        return refuse(compiler, form, place, "not be a vector");
    const bool is_scalar = !is_vector || (count == 1 && given->kind == CF_SPELLS_REGISTER);
    return (is_scalar ? scalar_fits(form, rule, *given) : vector_fits(form, rule, given, count)) ||
           refuse(compiler, form, place, cf_format("fit the type .%s", cf_type(rule.type)->name).text);
}

bool cf_check_address(const cf_compiler *compiler, const cf_form *form, size_t place, const cf_declaration *base) {
    if (base && base->space == CF_REG)
        return (is_integer_or_bits(base->type) && base->type->bits <= 64 && base->vector == 1) ||
               refuse(compiler, form, place, "have an integer register as its base");
    const cf_operand_name name = form->operands[place].name;
    if (base && form->second_space && (name == CF_O_TO || name == CF_O_FROM))
        return base->space == form->spaces[name == CF_O_FROM] ||
               refuse(compiler, form, place, "be in the instruction's state space");
    const bool is_access =
        form->opcode == CF_OP_LD || form->opcode == CF_OP_ST || form->opcode == CF_OP_ATOM || form->opcode == CF_OP_RED;
    if (!is_access && !(base && form->opcode == CF_OP_PREFETCH)) return true;
    const cf_space space = form->spaces[0];
    if (!base) return space == CF_LOCAL || refuse(compiler, form, place, "have a register or a variable as its base");
    if (form->opcode == CF_OP_ST && base->space == CF_PARAM && base->address)
        return refuse(compiler, form, place, "not be a parameter of the kernel");
    return space == base->space || (space == CF_GENERIC && base->space != CF_PARAM && base->space != CF_CONST) ||
           refuse(compiler, form, place, "be in the instruction's state space");
}
