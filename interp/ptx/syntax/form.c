#include "interp/ptx/syntax/form.h"

#include "interp/ptx/syntax/rows.h"

#include <stddef.h>

const cf_syntax *const cf_syntax_tables[] = {cf_alu_syntax,     cf_float_syntax,   cf_integer_syntax, cf_move_syntax,
                                             cf_control_syntax, cf_memory_syntax,  cf_thread_syntax,  cf_copy_syntax,
                                             cf_matrix_syntax,  cf_cluster_syntax, cf_tcgen05_syntax, NULL};

// Where a form keeps each modifier. 0 for a flag.
#define FIELD_OF(group, name, text) [name] = offsetof(cf_form, group),
static const size_t fields[CF_MODIFIER_COUNT] = {CF_GROUPED_MODIFIERS(FIELD_OF)};

bool cf_are_of_one_group(cf_modifier a, cf_modifier b) { return fields[a] && fields[a] == fields[b]; }

bool cf_row_has_opcode(const cf_syntax *row, cf_opcode opcode) {
    for (size_t i = 0; i < CF_MAX_OPCODES_IN_ROW; i++)
        if (row->opcodes[i] == opcode) return true;
    return false;
}

bool cf_row_admits(const cf_syntax *row, const cf_mnemonic *mnemonic, int *out_sm) {
    *out_sm = row->min_sm;
    return cf_row_has_opcode(row, mnemonic->opcode) && cf_types_fit(mnemonic, row->types, out_sm) &&
           cf_modifiers_fit(mnemonic, row->modifiers, out_sm);
}

static void add_modifier(cf_form *form, cf_modifier modifier) {
    form->has[modifier] = true;
    if (cf_are_of_one_group(modifier, form->space))
        form->second_space = modifier;
    else if (cf_are_of_one_group(modifier, form->layout))
        form->second_layout = modifier;
    else if (fields[modifier])
        memcpy((char *)form + fields[modifier], &modifier, sizeof modifier);
}

static cf_rounding_mode mode_of(cf_modifier rounding) {
    switch (rounding) {
    case CF_M_RZ:
    case CF_M_RZI: return CF_TOWARD_ZERO;
    case CF_M_RP:
    case CF_M_RPI: return CF_UP;
    case CF_M_RM:
    case CF_M_RMI: return CF_DOWN;
    default: return CF_NEAREST_EVEN;
    }
}

static cf_space space_of(cf_modifier space) {
    switch (space) {
    case CF_M_GLOBAL: return CF_GLOBAL;
    case CF_M_LOCAL: return CF_LOCAL;
    case CF_M_CONST: return CF_CONST;
    case CF_M_PARAM:
    case CF_M_PARAM_ENTRY:
    case CF_M_PARAM_FUNC: return CF_PARAM;
    case CF_M_SHARED:
    case CF_M_SHARED_CTA:
    case CF_M_SHARED_CLUSTER: return CF_SHARED;
    default: return CF_GENERIC;
    }
}

static uint32_t vector_of(cf_modifier width) {
    switch (width) {
    case CF_M_V2:
    case CF_M_X2: return 2;
    case CF_M_V4:
    case CF_M_X4: return 4;
    case CF_M_V8:
    case CF_M_X8: return 8;
    case CF_M_X16: return 16;
    case CF_M_X32: return 32;
    case CF_M_X64: return 64;
    case CF_M_X128: return 128;
    default: return 1;
    }
}

// As comparisons, .lo and .hi mean lower and higher.
static void add_comparison(cf_form *form) {
    enum { L = CF_IS_LESS, E = CF_IS_EQUAL, G = CF_IS_GREATER, U = CF_IS_UNORDERED };
    // clang-format off
    static const uint8_t accepted[CF_MODIFIER_COUNT] = {
        [CF_M_EQ] = E,     [CF_M_EQU] = E | U,     [CF_M_NE] = L | G, [CF_M_NEU] = L | G | U,
        [CF_M_LT] = L,     [CF_M_LTU] = L | U,     [CF_M_LO] = L,
        [CF_M_LE] = L | E, [CF_M_LEU] = L | E | U, [CF_M_LS] = L | E,
        [CF_M_GT] = G,     [CF_M_GTU] = G | U,     [CF_M_HI] = G,
        [CF_M_GE] = G | E, [CF_M_GEU] = G | E | U, [CF_M_HS] = G | E,
        [CF_M_NAN] = U,    [CF_M_NUM] = L | E | G,
    };
    // clang-format on
    if (form->opcode != CF_OP_SETP && form->opcode != CF_OP_SET) return;
    if (form->part) form->test = form->part;
    form->comparison = accepted[form->test];
    form->compares_unsigned = form->part || form->test == CF_M_LS || form->test == CF_M_HS;
}

static cf_type_id twice_as_wide(const cf_word_type *type) {
    if (cf_is_signed(type->dtype)) return type->bits == 16 ? CF_T_S32 : CF_T_S64;
    return type->bits == 16 ? CF_T_U32 : CF_T_U64;
}

static void add_operands(cf_form *form) {
    memset(form->place_of, CF_MAX_RULES, sizeof form->place_of);
    for (size_t i = 0; i < CF_MAX_RULES && form->syntax->operands[i].name; i++) {
        cf_operand_rule rule = form->syntax->operands[i];
        if (rule.with && !cf_has(form, rule.with)) continue;
        if (rule.type == CF_TWICE_FIRST_TYPE)
            rule.type = twice_as_wide(form->to);
        else if (rule.type >= CF_FIRST_TYPE && rule.type <= CF_THIRD_TYPE)
            rule.type = cf_id_of_type(form->types[rule.type - CF_FIRST_TYPE]);
        form->place_of[rule.name] = (uint8_t)form->operand_count;
        form->operands[form->operand_count++] = rule;
    }
}

static void fill_in(cf_form *form) {
    const cf_mnemonic *mnemonic = &form->mnemonic;
    for (size_t i = 0; i < CF_MAX_TYPES && mnemonic->types[i]; i++)
        form->from = form->types[form->type_count++] = mnemonic->types[i];
    form->to = form->types[0];
    for (size_t i = 0; i < CF_MAX_MODIFIERS; i++)
        if (mnemonic->modifiers[i]) add_modifier(form, mnemonic->modifiers[i]);
    form->mode = mode_of(form->rounding);
    form->spaces[0] = space_of(form->space);
    form->spaces[1] = space_of(form->second_space);
    form->vector = vector_of(form->width);
    add_comparison(form);
    add_operands(form);
}

bool cf_decode_form(const cf_mnemonic *mnemonic, cf_form *out) {
    for (const cf_syntax *const *table = cf_syntax_tables; *table; table++) {
        for (const cf_syntax *row = *table; row->types; row++) {
            int sm;
            if (!cf_row_admits(row, mnemonic, &sm)) continue;
            *out = (cf_form){.opcode = mnemonic->opcode,
                             .mnemonic = *mnemonic,
                             .syntax = row,
                             .min_sm = sm,
                             .is_of_alu = *table == cf_alu_syntax};
            fill_in(out);
            return true;
        }
    }
    return false;
}

void cf_append_syntax(cf_text *text, const cf_syntax *table, const cf_mnemonic *mnemonic) {
    for (const cf_syntax *row = table; row->types; row++) {
        if (!cf_row_has_opcode(row, mnemonic->opcode) || !cf_types_fit(mnemonic, row->types, &(int){0})) continue;
        cf_append(text, "%s%s", text->text[0] ? " or " : "", cf_opcode_name(mnemonic->opcode));
        for (const char *at = row->modifiers; *at; at += strspn(at, "@0123456789")) {
            const size_t up_to_sm = strcspn(at, "@");
            cf_append(text, "%.*s", (int)up_to_sm, at);
            at += up_to_sm;
        }
        for (size_t i = 0; i < CF_MAX_TYPES && mnemonic->types[i]; i++)
            cf_append(text, ".%s", mnemonic->types[i]->name);
    }
}
