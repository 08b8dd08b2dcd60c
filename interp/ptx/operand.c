// Operands: registers, literals, vectors, addresses, and a call's lists.
#include "interp/ptx/compiler.h"
#include "interp/ptx/special.h"

#include <ctype.h>

// How an operand is used. Without a type, it is as wide as its register.
typedef struct {
    const cf_word_type *type;
    unsigned bits;
    bool is_read, is_written;
    cf_spelling spelling;
} usage;

static bool add_item(cf_compiler *compiler, cf_register item, usage use) {
    if (!item.bits) return false;
    if (compiler->item_count == CF_MAX_ITEMS) return cf_syntax_error(&compiler->lexer, "there are too many operands");
    const cf_register_row *row = &compiler->kernel->rows[item.row];
    if (use.is_written && !item.frame_bytes && (row->kind == CF_CONSTANT_ROW || row->kind == CF_SPECIAL_ROW))
        return cf_syntax_error(&compiler->lexer, "the result must go to a register");
    item.type_bits = (uint8_t)(use.bits ? CF_MIN(use.bits, 64U) : item.bits);
    item.is_signed = use.type && cf_is_signed(use.type->dtype) && use.type->lanes == 1;
    item.is_read = use.is_read;
    item.is_written = use.is_written;
    compiler->spellings[compiler->item_count] = use.spelling;
    compiler->items[compiler->item_count++] = item;
    return true;
}

// The member of a range such as %r<8>, which becomes a symbol when it is first used.
static cf_symbol *find_in_range(cf_compiler *compiler, uint32_t scope, const char *name, size_t length) {
    enum { MOST_DIGITS = 9 };
    cf_arena *arena = compiler->lexer.arena;
    cf_text key;
    uint64_t number = 0, weight = 1;
    if (length >= sizeof key) return NULL;
    // The stem may end in digits too, so each split is tried.
    for (size_t stem = length - 1; stem && length - stem <= MOST_DIGITS; stem--, weight *= 10) {
        if (!isdigit((unsigned char)name[stem])) break;
        number += weight * (uint64_t)(name[stem] - '0');
        memcpy(key.text, name, stem);
        key.text[stem] = '<';
        const cf_symbol *range = cf_names_find(&compiler->symbols, scope, key.text, stem + 1);
        if (!range || number >= range->declaration->range) continue;
        cf_symbol *member = cf_alloc(arena, 1, sizeof *member, compiler->lexer.error);
        char *kept = cf_alloc(arena, length + 1, 1, compiler->lexer.error);
        if (!member || !kept) return NULL;
        member->declaration = range->declaration;
        memcpy(kept, name, length);
        return cf_names_add(&compiler->symbols, scope, kept, member, arena, compiler->lexer.error) ? member : NULL;
    }
    return NULL;
}

// Its symbol is kept under the declaration's address, since one name may mean something else in each unit.
static cf_symbol *find_in_module(cf_compiler *compiler, const char *name, size_t length) {
    const uint32_t unit = cf_routine_in_hand(compiler)->function->unit->number, current = compiler->scope;
    const cf_declaration *named = cf_names_find(&compiler->module->declarations, unit, name, length);
    if (!named) return NULL;
    cf_symbol *symbol = cf_names_find(&compiler->symbols, (uintptr_t)named, "", 0);
    if (symbol) return symbol;
    compiler->scope = 0;
    symbol = cf_declare(compiler, named);
    compiler->scope = current;
    cf_lexer *lexer = &compiler->lexer;
    return symbol && cf_names_add(&compiler->symbols, (uintptr_t)named, "", symbol, lexer->arena, lexer->error) ? symbol
                                                                                                                : NULL;
}

static cf_symbol *find_symbol(cf_compiler *compiler, const char *name, size_t length) {
    for (uint32_t scope = compiler->scope; scope; scope = compiler->parents[scope]) {
        cf_symbol *symbol = cf_names_find(&compiler->symbols, scope, name, length);
        if (!symbol) symbol = find_in_range(compiler, scope, name, length);
        if (symbol) return symbol->declaration ? symbol : NULL;
    }
    return find_in_module(compiler, name, length);
}

// A vector is as many registers, and a .b128 two of 64 bits.
static size_t parts_of(const cf_declaration *declared) {
    return declared->vector * cf_ceil_div(declared->type->bits, 64);
}

static cf_register part_of(cf_compiler *compiler, cf_symbol *symbol, size_t part) {
    const unsigned bits = CF_MIN(symbol->declaration->type->bits, 64);
    const size_t missing_parts = symbol->row ? 0 : parts_of(symbol->declaration);
    for (size_t i = 0; i < missing_parts; i++) {
        const cf_register made = cf_new_register(compiler, bits);
        if (!made.bits) return made;
        if (!i) symbol->row = made.row;
    }
    return (cf_register){.row = symbol->row + (uint32_t)(part * cf_ceil_div(bits, 32)), .bits = (uint8_t)bits};
}

static cf_register special_register(cf_compiler *compiler, size_t number) {
    cf_register *known = cf_names_find(&compiler->constants, number, "special", strlen("special"));
    if (known) return *known;
    known = cf_alloc(compiler->lexer.arena, 1, sizeof *known, compiler->lexer.error);
    if (known) *known = cf_new_register(compiler, cf_special_bits(number));
    if (!known || !known->bits ||
        !cf_names_add(&compiler->constants, number, "special", known, compiler->lexer.arena, compiler->lexer.error))
        return (cf_register){0};
    compiler->kernel->rows[known->row] = (cf_register_row){CF_SPECIAL_ROW, known->bits, number};
    return *known;
}

// Where a variable or a function is, in its own space. Without a base, the register has no bits.
static bool locate(cf_compiler *compiler, const cf_symbol *symbol, cf_register *out) {
    const cf_declaration *named = symbol->declaration;
    *out = (cf_register){.offset = (int64_t)(named->address + symbol->address)};
    if (named->function) return cf_need_routine(compiler, named->function) != SIZE_MAX;
    if (named->is_external && named->space != CF_SHARED)
        return cf_syntax_error(&compiler->lexer, "'%.200s' is defined in another module", named->name);
    if (named->is_external) {
        *out = special_register(compiler, cf_special_find(CF_DYNAMIC_SHARED_START, strlen(CF_DYNAMIC_SHARED_START)));
        return out->bits;
    }
    if (named->space == CF_SHARED && compiler->decoder.target->limits.cluster_blocks > 1) {
        *out = special_register(compiler, cf_special_find(CF_OWN_SHARED_MEMORY, strlen(CF_OWN_SHARED_MEMORY)));
        out->offset = symbol->address;
        return out->bits;
    }
    if (symbol->is_in_frame && compiler->routine) { // The kernel's own frame is at 0.
        *out = cf_routine_in_hand(compiler)->frame;
        out->offset = symbol->address;
    }
    return true;
}

static bool take_offset(cf_lexer *lexer, const cf_declaration *array, cf_register *address) {
    cf_literal literal = {0};
    if (array && cf_accept(lexer, "[")) {
        if (!cf_take_literal(lexer, &literal) || !cf_expect(lexer, "]")) return false;
        literal.bits *= array->vector * cf_ceil_div(array->type->bits, 8);
    } else if ((cf_token_is(lexer, "+") || cf_token_is(lexer, "-")) && !cf_take_literal(lexer, &literal)) {
        return false;
    }
    address->offset = (int64_t)((uint64_t)address->offset + literal.bits);
    return true;
}

// A register that holds the sum of an address's two parts.
static cf_register evaluate(cf_compiler *compiler, cf_register address, unsigned bits) {
    if (!address.bits) return cf_constant(compiler, (uint64_t)address.offset, bits);
    if (!address.offset) return address;
    address.type_bits = address.bits;
    const cf_register operands[] = {cf_new_register(compiler, address.bits), address,
                                    cf_constant(compiler, (uint64_t)address.offset, address.bits)};
    const cf_mnemonic add = {CF_OP_ADD, .types = {cf_type(address.bits > 32 ? CF_T_U64 : CF_T_U32)}};
    return cf_emit(compiler, &add, operands, 3) ? operands[0] : (cf_register){0};
}

static bool take_special(cf_compiler *compiler, usage use) {
    cf_lexer *lexer = &compiler->lexer;
    const cf_text name = cf_format("%.*s", (int)CF_MIN(lexer->length, 200U), lexer->text);
    const size_t special = cf_special_find(lexer->text, lexer->length);
    const bool is_wide_clock = cf_token_is(lexer, "%clock64") || cf_token_is(lexer, "%globaltimer");
    const bool is_clock = is_wide_clock || cf_token_is(lexer, "%clock") || cf_token_is(lexer, "%globaltimer_lo");
    if (special == SIZE_MAX && !is_clock)
        return cf_syntax_error(lexer, "'%s' is not declared, and is no special register that the executor has",
                               name.text);
    compiler->kernel->has_reserved_shared |= strstr(name.text, "%reserved_smem") != NULL;
    const cf_register value = is_clock ? cf_new_register(compiler, 64) : special_register(compiler, special);
    if (is_clock && !cf_emit(compiler, &(cf_mnemonic){CF_OP_READ_CLOCK, .types = {cf_type(CF_T_U64)}}, &value, 1))
        return false;
    cf_next_token(lexer);
    use.spelling.kind = CF_SPELLS_SPECIAL;
    if (is_wide_clock) use.spelling.type = cf_type(CF_T_U64);
    if (strchr(name.text, '.')) use.spelling.type = cf_type(CF_T_U32); // An axis, such as %tid.x.
    return add_item(compiler, value, use);
}

static size_t component_named(char letter) {
    for (size_t i = 0; i < 4; i++)
        if (letter == "xyzw"[i] || letter == "rgba"[i]) return i;
    return SIZE_MAX;
}

static bool take_name(cf_compiler *compiler, usage use, bool negated) {
    cf_lexer *lexer = &compiler->lexer;
    const char *dot = memchr(lexer->text, '.', lexer->length);
    const size_t length = dot ? (size_t)(dot - lexer->text) : lexer->length;
    cf_symbol *symbol = find_symbol(compiler, lexer->text, length);
    if (!symbol) return take_special(compiler, use);
    const cf_declaration *named = symbol->declaration;
    size_t first = 0, end = named->space == CF_REG ? parts_of(named) : 0;
    if (dot) {
        first = lexer->length == length + strlen(".x") ? component_named(dot[1]) : SIZE_MAX;
        if (end < 2 || first >= end) return cf_expected(lexer, "a component of a vector register");
        end = first + 1;
    }
    cf_next_token(lexer);
    use.spelling = named->space == CF_REG ? (cf_spelling){CF_SPELLS_REGISTER, named->type}
                                          : (cf_spelling){CF_SPELLS_VARIABLE, .space = named->space};
    if (named->function || cf_token_is(lexer, "+") || cf_token_is(lexer, "-") || cf_token_is(lexer, "["))
        use.spelling = (cf_spelling){CF_SPELLS_SUM};
    cf_register item;
    if (named->space != CF_REG)
        return locate(compiler, symbol, &item) && take_offset(lexer, named, &item) &&
               add_item(compiler, evaluate(compiler, item, use.bits ? CF_MIN(use.bits, 64U) : 64), use);
    for (size_t part = first; part < end; part++) {
        item = part_of(compiler, symbol, part);
        item.negated = negated;
        if (!item.bits || (use.is_read && !take_offset(lexer, NULL, &item))) return false;
        if (!add_item(compiler, evaluate(compiler, item, 0), use)) return false;
    }
    return true;
}

static bool take_item(cf_compiler *compiler, usage use) {
    cf_lexer *lexer = &compiler->lexer, next = *lexer;
    cf_next_token(&next);
    const bool negated = next.kind == CF_WORD && use.is_read && cf_accept(lexer, "!");
    if (use.is_written && cf_accept(lexer, "_")) {
        use.spelling.kind = CF_SPELLS_SINK;
        return add_item(compiler, (cf_register){.bits = 64}, use);
    }
    if (lexer->kind == CF_WORD && !cf_token_is(lexer, "WARP_SZ")) return take_name(compiler, use, negated);
    cf_literal literal;
    if (!cf_take_literal(lexer, &literal)) return false;
    static const cf_spelling_kind kinds[] = {
        [CF_INTEGER_LITERAL] = CF_SPELLS_INTEGER, [CF_F32_LITERAL] = CF_SPELLS_F32, [CF_F64_LITERAL] = CF_SPELLS_F64};
    use.spelling.kind = kinds[literal.kind];
    const cf_word_type *type = use.type ? use.type : cf_type(literal.kind == CF_F32_LITERAL ? CF_T_B32 : CF_T_B64);
    const unsigned bits = CF_MIN(use.bits ? use.bits : type->bits, 64U);
    return add_item(compiler, cf_constant(compiler, cf_literal_bits(literal, type), bits), use);
}

static bool take_vector(cf_compiler *compiler, usage use) {
    if (!cf_accept(&compiler->lexer, "{")) return take_item(compiler, use);
    do {
        if (!take_item(compiler, use)) return false;
    } while (cf_accept(&compiler->lexer, ","));
    return cf_expect(&compiler->lexer, "}");
}

// A register, or a variable. One that a generic instruction names is in its space's window.
static bool take_base(cf_compiler *compiler, const cf_form *form, size_t place, cf_register *out) {
    cf_lexer *lexer = &compiler->lexer;
    cf_symbol *symbol = find_symbol(compiler, lexer->text, lexer->length);
    if (!symbol) return cf_expected(lexer, "a register or a variable that is declared");
    const cf_declaration *named = symbol->declaration;
    if (!cf_check_address(compiler, form, place, named)) return false;
    cf_next_token(lexer);
    if (named->space == CF_REG) {
        *out = part_of(compiler, symbol, 0);
        return out->bits && take_offset(lexer, NULL, out);
    }
    if (!locate(compiler, symbol, out)) return false;
    if (form->spaces[0] == CF_GENERIC) out->offset += (int64_t)cf_window(named->space);
    return take_offset(lexer, named, out);
}

static bool take_address(cf_compiler *compiler, const cf_form *form, size_t place) {
    cf_lexer *lexer = &compiler->lexer;
    const bool has_brackets = cf_accept(lexer, "[");
    cf_lexer next = *lexer;
    cf_next_token(&next);
    if (!has_brackets && !cf_token_is(&next, "["))
        return cf_expected(lexer, "an address in brackets, or an array's element");
    cf_register address = {0};
    if (lexer->kind == CF_WORD) {
        if (!take_base(compiler, form, place, &address)) return false;
    } else {
        cf_literal literal;
        if (!cf_take_literal(lexer, &literal) || !cf_check_address(compiler, form, place, NULL)) return false;
        address.offset = (int64_t)literal.bits;
    }
    const int64_t offset = address.offset;
    if (!address.bits) address = cf_constant(compiler, 0, 64);
    address.offset = offset;
    if (!add_item(compiler, address, (usage){.is_read = true})) return false;
    const bool stays_open = place + 1 < form->operand_count && form->operands[place + 1].traits & CF_IS_IN_BRACKETS;
    return !has_brackets || stays_open || cf_expect(lexer, "]");
}

static bool take_label_use(cf_compiler *compiler) {
    cf_label_use *use = CF_APPEND(compiler, compiler->label_uses, compiler->label_use_count);
    if (!use) return false;
    // A label is the last operand, so no other statement comes before its own.
    *use = (cf_label_use){cf_take_word(&compiler->lexer, "a label"), compiler->scope,
                          (uint32_t)compiler->kernel->statement_count};
    return use->name;
}

static usage usage_of(cf_operand_rule rule) {
    const cf_word_type *type = rule.type == CF_ANY_TYPE ? NULL : cf_type(rule.type);
    return (usage){.type = type,
                   .bits = type ? type->bits : 0,
                   .is_read = rule.traits & CF_IS_READ,
                   .is_written = rule.traits & CF_IS_WRITTEN};
}

static bool take_operand(cf_compiler *compiler, const cf_form *form, size_t place) {
    const cf_operand_rule rule = form->operands[place];
    const usage use = usage_of(rule);
    const size_t first = compiler->item_count;
    if (rule.traits & CF_IS_LABEL) return take_label_use(compiler);
    if (rule.traits & CF_IS_ADDRESS) return take_address(compiler, form, place);
    const bool has_braces = cf_token_is(&compiler->lexer, "{");
    if (!take_vector(compiler, use)) return false;
    const cf_word_type *declared = compiler->spellings[first].type;
    const size_t items_of_scalar = declared ? cf_ceil_div(declared->bits, 64) : 1;
    if (!cf_check_operand(compiler, form, place, first, has_braces || compiler->item_count - first > items_of_scalar))
        return false;
    const size_t wanted = (rule.traits & CF_IS_VECTOR ? form->vector : 1) * cf_ceil_div(CF_MAX(use.bits, 1U), 64);
    if (!(rule.traits & CF_IS_LIST) && compiler->item_count - first != wanted)
        return cf_syntax_error(&compiler->lexer, "this operand of %s takes %zu registers, not %zu", form->text, wanted,
                               compiler->item_count - first);
    return !(rule.traits & CF_IS_IN_BRACKETS) || cf_expect(&compiler->lexer, "]");
}

// Whether the text has more operands from here on than the form requires. A form has at most one optional operand
// after a comma.
static bool gives_optional(cf_lexer lexer, const cf_form *form, size_t place) {
    const size_t required = form->operand_count - place - 1;
    size_t given = 0, depth = 0;
    for (; lexer.kind && !cf_token_is(&lexer, ";"); cf_next_token(&lexer)) {
        depth += cf_token_is(&lexer, "{");
        depth -= cf_token_is(&lexer, "}");
        given += !depth && cf_token_is(&lexer, ",");
    }
    return given > required;
}

static bool is_marked(cf_lexer lexer, cf_operand_rule rule) {
    return cf_accept(&lexer, ",") && cf_token_is(&lexer, rule.traits & CF_IS_ADDRESS ? "[" : "{");
}

static bool take_operand_if_given(cf_compiler *compiler, const cf_form *form, size_t place) {
    cf_lexer *lexer = &compiler->lexer;
    const cf_operand_rule rule = form->operands[place];
    const bool follows_bar = rule.traits & CF_FOLLOWS_BAR;
    if (rule.traits & CF_IS_CARRY) return add_item(compiler, compiler->kernel->carry, usage_of(rule));
    if (rule.traits & CF_IS_GIVEN_IF_MARKED && !is_marked(*lexer, rule)) return true;
    if (rule.traits & CF_IS_OPTIONAL && !(follows_bar ? cf_token_is(lexer, "|") : gives_optional(*lexer, form, place)))
        return true;
    if (place && !cf_expect(lexer, follows_bar ? "|" : ",")) return false;
    return cf_check_sm(compiler, form, "this operand of ", rule.min_sm) && take_operand(compiler, form, place);
}

bool cf_add_slots(cf_compiler *compiler, cf_symbol *symbol) {
    const cf_declaration *declared = symbol->declaration;
    for (size_t part = 0; declared->space == CF_REG && part < parts_of(declared); part++)
        if (!add_item(compiler, part_of(compiler, symbol, part), (usage){0})) return false;
    if (declared->space == CF_REG) return true;
    if (!declared->size || declared->size > CF_MAX_PARAMETER_BYTES)
        return cf_syntax_error(&compiler->lexer, "the executor cannot pass '%.200s'", declared->name);
    cf_register slot = cf_routine_in_hand(compiler)->frame;
    slot.offset = symbol->address;
    slot.frame_bytes = (uint16_t)declared->size;
    return add_item(compiler, slot, (usage){0});
}

static bool take_list(cf_compiler *compiler, usage use) {
    cf_lexer *lexer = &compiler->lexer;
    if (cf_accept(lexer, ")")) return true;
    do {
        cf_symbol *symbol = lexer->kind == CF_WORD ? find_symbol(compiler, lexer->text, lexer->length) : NULL;
        const bool is_variable = symbol && symbol->is_in_frame && symbol->declaration->space == CF_PARAM;
        if (!(is_variable ? cf_add_slots(compiler, symbol) : take_item(compiler, use))) return false;
        if (is_variable) cf_next_token(lexer);
    } while (cf_accept(lexer, ","));
    return cf_expect(lexer, ")");
}

static bool check_callee(cf_compiler *compiler, bool *out_is_direct) {
    cf_lexer *lexer = &compiler->lexer;
    const cf_symbol *symbol = lexer->kind == CF_WORD ? find_symbol(compiler, lexer->text, lexer->length) : NULL;
    if (!symbol) return cf_expected(lexer, "a function that is declared");
    const cf_function *function = symbol->declaration->function;
    *out_is_direct = function;
    if (function)
        return function->body.kind || function->built_in ||
               cf_syntax_error(lexer, "the executor has no function %.200s", function->entry.name);
    for (size_t i = 0; i < compiler->module->function_count; i++) {
        function = compiler->module->functions[i];
        if (function->is_in_a_table && cf_need_routine(compiler, function) == SIZE_MAX) return false;
    }
    return true;
}

// The operands are the results, the function's address, and the arguments.
static bool take_call(cf_compiler *compiler, cf_statement *call) {
    cf_lexer *lexer = &compiler->lexer;
    if (cf_accept(lexer, "(") && !(take_list(compiler, (usage){.is_written = true}) && cf_expect(lexer, ",")))
        return false;
    call->starts[1] = (uint16_t)compiler->item_count;
    bool is_direct;
    if (!check_callee(compiler, &is_direct) || !take_item(compiler, (usage){.is_read = true})) return false;
    call->starts[2] = (uint16_t)compiler->item_count;
    bool goes_on = cf_accept(lexer, ",");
    if (goes_on && cf_accept(lexer, "(")) {
        if (!take_list(compiler, (usage){.is_read = true})) return false;
        goes_on = cf_accept(lexer, ",");
    }
    if (goes_on && is_direct)
        return cf_syntax_error(lexer, "only an indirect call names a prototype or a list of targets");
    if (goes_on && !cf_take_word(lexer, "a prototype")) return false;
    for (size_t i = 3; i < CF_COUNT(call->starts); i++) call->starts[i] = (uint16_t)compiler->item_count;
    return true;
}

bool cf_take_operands(cf_compiler *compiler, cf_statement *statement) {
    const cf_form *form = statement->form;
    compiler->item_count = 0;
    if (form->opcode == CF_OP_CALL) return take_call(compiler, statement);
    for (size_t place = 0; place + 1 < CF_COUNT(statement->starts); place++) {
        const bool is_left_out =
            place >= form->operand_count || (form->operands[place].traits & CF_IS_ALTERNATIVE &&
                                             statement->starts[place] != statement->starts[place - 1]);
        if (!is_left_out && !take_operand_if_given(compiler, form, place)) return false;
        statement->starts[place + 1] = (uint16_t)compiler->item_count;
    }
    return true;
}

bool cf_take_guard(cf_compiler *compiler, cf_register *out) {
    compiler->item_count = 0;
    if (!take_item(compiler, (usage){cf_type(CF_T_PRED), 1, true})) return false;
    *out = compiler->items[0];
    return out->bits == 1 || cf_syntax_error(&compiler->lexer, "a guard must be a predicate");
}
