// Variables: their types, their sizes and their initial values.
#include "interp/ptx/module.h"

enum { MAX_VARIABLE_BYTES = 1 << 30, MAX_VARIABLES = 1 << 16, MAX_ALIGNMENT = 1 << 16, MAX_RANGE = 1 << 30 };
// Before each constant variable, so that a stray index reaches no other. With the most variables, the gaps take 1 GiB
// of the space's 4.
enum { CONSTANT_GAP = 16 << 10 };

static bool take_alignment(cf_lexer *lexer, uint64_t *out) {
    return cf_take_count(lexer, "an alignment", MAX_ALIGNMENT, out) &&
           ((*out && !(*out & (*out - 1))) || cf_syntax_error(lexer, "an alignment must be a power of two"));
}

bool cf_take_attributes(cf_lexer *lexer, cf_declaration *out) {
    uint64_t of_pointee;
    bool is_pointer = false;
    out->vector = 1;
    while (lexer->kind == CF_DIRECTIVE) {
        const cf_word_type *type = cf_word_type_find(lexer->text + 1, lexer->length - 1);
        if (cf_accept(lexer, ".align")) {
            if (!take_alignment(lexer, is_pointer ? &of_pointee : &out->alignment)) return false;
        } else if (cf_accept(lexer, ".attribute")) {
            if (!cf_expect(lexer, "(") || !cf_expect(lexer, ".managed") || !cf_expect(lexer, ")")) return false;
        } else {
            if (type && cf_id_of_type(type) < CF_FUNDAMENTAL_TYPES)
                out->type = type;
            else if (cf_token_is(lexer, ".v2") || cf_token_is(lexer, ".v4") || cf_token_is(lexer, ".v8"))
                out->vector = (uint32_t)(lexer->text[2] - '0');
            else if (cf_token_is(lexer, ".ptr"))
                is_pointer = true;
            else if (!is_pointer || !cf_space_directive(lexer))
                return cf_syntax_error(lexer, "the executor has no variables of the kind '%.*s'",
                                       (int)CF_MIN(lexer->length, 40U), lexer->text);
            cf_next_token(lexer);
        }
    }
    if (!out->type) return cf_expected(lexer, "a type");
    out->size = out->vector * cf_ceil_div(out->type->bits, 8);
    out->alignment = CF_MAX(out->alignment, out->size);
    return true;
}

bool cf_take_declarator(cf_lexer *lexer, cf_declaration *declaration) {
    uint64_t count = 0;
    declaration->name = cf_take_word(lexer, "a name");
    if (!declaration->name) return false;
    if (cf_accept(lexer, "<")) {
        if (declaration->space != CF_REG) return cf_syntax_error(lexer, "the executor has ranges only of registers");
        if (!cf_take_count(lexer, "a range", MAX_RANGE, &count)) return false;
        declaration->range = CF_MAX((uint32_t)count, 1U);
        return cf_expect(lexer, ">");
    }
    while (cf_accept(lexer, "[")) {
        count = 0;
        if (declaration->space == CF_REG) return cf_syntax_error(lexer, "a register cannot be an array");
        if (!cf_token_is(lexer, "]") && !cf_take_count(lexer, "an extent", MAX_VARIABLE_BYTES, &count)) return false;
        declaration->is_array = true;
        declaration->size *= count;
        if (declaration->size > MAX_VARIABLE_BYTES) return cf_syntax_error(lexer, "a variable has at most 1 GiB");
        if (!cf_expect(lexer, "]")) return false;
    }
    return true;
}

// NAME, generic(NAME), or either plus a number.
static bool take_address(cf_ptx_module *module, cf_lexer *lexer, uint64_t *out) {
    const bool is_generic = cf_accept(lexer, "generic");
    if (is_generic && !cf_expect(lexer, "(")) return false;
    const cf_declaration *named =
        cf_names_find(&module->declarations, module->unit->number, lexer->text, lexer->length);
    if (!named || named->space == CF_SHARED || named->is_external)
        return cf_expected(lexer, "an earlier variable or function");
    if (named->function) named->function->is_in_a_table = true;
    cf_next_token(lexer);
    cf_literal offset = {0};
    if ((is_generic && !cf_expect(lexer, ")")) || (cf_token_is(lexer, "+") && !cf_take_literal(lexer, &offset)))
        return false;
    *out = (is_generic ? cf_generic_address(named) : named->address) + offset.bits;
    return true;
}

static bool take_element(cf_ptx_module *module, cf_lexer *lexer, const cf_word_type *type, uint64_t *out) {
    cf_literal literal;
    if (lexer->kind == CF_WORD) return take_address(module, lexer, out);
    if (!cf_take_literal(lexer, &literal)) return false;
    *out = cf_literal_bits(literal, type);
    if (!literal.bits || !cf_accept(lexer, "(")) return true;
    // A mask such as 0xFF00(NAME) picks one byte of an address.
    if (!take_address(module, lexer, out)) return false;
    *out = (*out & literal.bits) >> __builtin_ctzll(literal.bits);
    return cf_expect(lexer, ")");
}

// Without `bytes`, it only counts. Nested lists must be full, since they are read as one.
static bool take_elements(cf_ptx_module *module, cf_lexer *lexer, const cf_declaration *variable, uint8_t *bytes,
                          uint64_t *out_size) {
    const size_t size = cf_ceil_div(variable->type->bits, 8);
    size_t depth = 0;
    bool is_nested = false;
    *out_size = 0;
    do {
        uint64_t bits;
        while (cf_accept(lexer, "{")) is_nested |= ++depth > 1;
        if (!take_element(module, lexer, variable->type, &bits)) return false;
        if (bytes && *out_size + size > variable->size) return cf_syntax_error(lexer, "there are too many values");
        if (bytes) memcpy(bytes + *out_size, &bits, CF_MIN(size, sizeof bits));
        *out_size += size;
        while (depth && cf_accept(lexer, "}")) depth--;
    } while (depth && cf_accept(lexer, ","));
    if (depth) return cf_expected(lexer, "'}'");
    return !bytes || !is_nested || *out_size == variable->size ||
           cf_syntax_error(lexer, "the executor needs a value for every element of a nested list");
}

bool cf_skip_initial_value(cf_ptx_module *module, cf_lexer *lexer, const cf_declaration *variable) {
    uint64_t size;
    return !cf_accept(lexer, "=") || take_elements(module, lexer, variable, NULL, &size);
}

bool cf_define_variable(cf_ptx_module *module, cf_lexer *lexer, cf_declaration *variable) {
    const bool has_value = cf_accept(lexer, "=");
    cf_lexer counter = *lexer;
    uint64_t given;
    if (has_value && !variable->size && !take_elements(module, &counter, variable, NULL, &variable->size)) return false;
    module->variable_bytes += variable->size;
    if (module->variable_bytes > MAX_VARIABLE_BYTES || module->variable_count == MAX_VARIABLES)
        return cf_syntax_error(lexer, "a module has at most %d variables, with 1 GiB in all", MAX_VARIABLES);
    if (variable->space == CF_CONST) {
        variable->address = cf_round_up(module->end_of_constants + CONSTANT_GAP, variable->alignment);
        module->end_of_constants = variable->address + variable->size;
        module->const_bytes = cf_round_up(module->const_bytes, variable->alignment) + variable->size;
    } else { // 4 GiB apart, so that a stray index reaches no other.
        variable->address = CF_VARIABLES_WINDOW + ((uint64_t)(module->variable_count + 1) << 32);
    }
    // With host addresses, the kernel sees how the bytes are aligned.
    uint8_t *bytes = cf_alloc(&module->arena, variable->size + variable->alignment, 1, lexer->error);
    if (bytes) bytes += cf_round_up((uintptr_t)bytes, variable->alignment) - (uintptr_t)bytes;
    cf_ptx_region *all = cf_grow(&module->arena, module->variables, module->variable_count, sizeof *all, lexer->error);
    if (!bytes || !all) return false;
    if (variable->space == CF_GLOBAL && module->options.has_host_addresses) variable->address = (uintptr_t)bytes;
    module->variables = all;
    all[module->variable_count++] = (cf_ptx_region){variable->name, cf_generic_address(variable), bytes, variable->size,
                                                    variable->space == CF_CONST};
    return !has_value || take_elements(module, lexer, variable, bytes, &given);
}
