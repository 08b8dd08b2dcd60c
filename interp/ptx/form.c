#include "interp/ptx/kernel.h"

#include <fnmatch.h>

static const cf_opcode *const families[] = {
    cf_integer_opcodes,  cf_bit_opcodes,    cf_float_opcodes,  cf_conversion_opcodes, cf_selection_opcodes,
    cf_control_opcodes,  cf_memory_opcodes, cf_atomic_opcodes, cf_exchange_opcodes,   cf_barrier_opcodes,
    cf_mbarrier_opcodes, cf_copy_opcodes,   cf_tensor_opcodes, cf_matrix_opcodes,     cf_warpgroup_opcodes,
};

#define MODIFIER_TEXT(name, text) text,
static const char *const modifier_words[] = {CF_MODIFIERS(MODIFIER_TEXT)};
_Static_assert(CF_MODIFIER_COUNT <= 128, "a bit for each");

enum { L = CF_IS_LESS, E = CF_IS_EQUAL, G = CF_IS_GREATER, U = CF_IS_UNORDERED };
// clang-format off
static const struct {
    const char *word;
    unsigned accepted;
    bool is_unsigned;
} comparisons[] = {
    {"eq", E},       {"ne", L | G},       {"lt", L},       {"le", L | E},       {"gt", G},      {"ge", G | E},
    {"equ", E | U},  {"neu", L | G | U},  {"ltu", L | U},  {"leu", L | E | U},  {"gtu", G | U}, {"geu", G | E | U},
    {"lo", L, true}, {"ls", L | E, true}, {"hi", G, true}, {"hs", G | E, true}, {"nan", U},     {"num", L | E | G},
};
// clang-format on

static void note_modifier(cf_form *form, const char *word) {
    const cf_space space = cf_space_find(word, strlen(word));
    if (space) form->spaces[form->spaces[0] != CF_GENERIC] = space;
    if (cf_spelled("v2 v4 v8 x2 x4", word)) form->vector = (uint32_t)(word[1] - '0');
    for (size_t i = 0; i < CF_COUNT(comparisons); i++) {
        if (strcmp(comparisons[i].word, word) != 0) continue;
        form->comparison = comparisons[i].accepted;
        form->compares_unsigned = comparisons[i].is_unsigned;
    }
    for (cf_modifier i = 0; i < CF_MODIFIER_COUNT; i++) {
        if (strcmp(modifier_words[i], word) != 0) continue;
        form->modifiers |= (cf_u128)1 << i;
        if (i <= CF_M_RMI) form->rounding = (cf_rounding_mode)(i % (CF_M_RNI - CF_M_RN));
        if (i >= CF_M_ADD && i <= CF_M_POPC) form->operation = i;
    }
}

// False if the row does not allow one of the words.
static bool read_words(const char *text, const cf_opcode *opcode, cf_form *form) {
    *form = (cf_form){.text = text,
                      .opcode = opcode,
                      .vector = 1,
                      .operation = CF_MODIFIER_COUNT,
                      .operands = opcode->operands,
                      .define = opcode->define,
                      .run = opcode->run ? opcode->run : cf_run_lanewise};
    for (const char *at = text + strlen(opcode->name); *at; at += 1 + strcspn(at + 1, ".")) {
        const cf_text word = cf_format("%.*s", (int)strcspn(at + 1, "."), at + 1);
        const cf_word_type *type = cf_word_type_find(word.text, strlen(word.text));
        if (type && opcode->types && cf_spelled(opcode->types, word.text) && form->type_count < CF_MAX_TYPES)
            form->types[form->type_count++] = type;
        else if (!opcode->modifiers || cf_spelled(opcode->modifiers, word.text))
            note_modifier(form, word.text);
        else
            return false;
    }
    // Only a row that has no use for a type may go without one.
    const bool uses_types = strpbrk(opcode->operands, "dDabcw");
    const size_t needed = strchr(opcode->operands, 'c') ? 3 : 1 + (strchr(opcode->operands, 'b') != NULL);
    return !uses_types || form->type_count == needed;
}

static const cf_fast_path *find_fast_path(const char *text, cf_isa isa) {
    const cf_fast_path *paths = (const cf_fast_path *)CF_SIMD_PICK(isa, cf_fast_paths);
    for (; paths && paths->patterns; paths++)
        for (const char *at = paths->patterns; *at; at += strcspn(at, " "), at += *at == ' ')
            if (*at == *text && fnmatch(cf_format("%.*s", (int)strcspn(at, " "), at).text, text, 0) == 0) return paths;
    return NULL;
}

static bool finish(cf_form *form, const cf_decoder *decoder) {
    if (form->opcode->prepare && !form->opcode->prepare(form, decoder)) return false;
    const int min_sm = CF_MAX(form->opcode->min_sm, form->alu.min_sm);
    form->fast = find_fast_path(form->text, decoder->isa);
    return decoder->target->sm >= min_sm ||
           cf_fail(decoder->error, decoder->where, "%.200s needs sm_%d or later, but the target is %s", form->text,
                   min_sm, decoder->target->name);
}

const cf_form *cf_decode_form(const char *text, const cf_decoder *decoder) {
    cf_form *form = cf_alloc_buffer(decoder->arena, sizeof *form, decoder->where, decoder->error);
    if (!form) return NULL;
    cf_error_set(decoder->error, decoder->where, "the executor has no instruction %.200s", text);
    for (size_t i = 0; i < CF_COUNT(families); i++) {
        for (const cf_opcode *opcode = families[i]; opcode->name; opcode++) {
            const size_t length = strlen(opcode->name);
            if (strncmp(text, opcode->name, length) != 0 || (text[length] && text[length] != '.')) continue;
            if (read_words(text, opcode, form)) return finish(form, decoder) ? form : NULL;
        }
    }
    return NULL;
}

bool cf_has_word(const cf_form *form, const char *word) {
    const size_t length = strlen(word);
    for (const char *at = form->text; (at = strchr(at, '.'));)
        if (strncmp(++at, word, length) == 0 && (!at[length] || at[length] == '.')) return true;
    return false;
}

static bool has_width(const cf_register *operand, char width) {
    if (width == 'h' || width == 'v') return operand->bits == (width == 'h' ? 16 : 32);
    return operand->bits == operand->type_bits && (operand->bits > 32) == (width == 'w');
}

static bool suits(const cf_fast_path *path, const cf_statement *statement) {
    if (statement->count != strlen(path->widths)) return false;
    for (size_t i = 0; i < statement->count; i++)
        if (statement->operands[i].negated || !has_width(&statement->operands[i], path->widths[i])) return false;
    return cf_group_size(statement, 0) == CF_MAX(strspn(path->widths, "hv"), 1U);
}

cf_handler *cf_choose_handler(const cf_statement *statement) {
    const cf_fast_path *first = statement->form->fast;
    for (const cf_fast_path *path = first; path && path->patterns && !strcmp(path->patterns, first->patterns); path++)
        if (suits(path, statement)) return path->run;
    return statement->form->run;
}
