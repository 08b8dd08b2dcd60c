#include "interp/ptx/syntax/mnemonic.h"

#include "interp/ptx/syntax/form.h"

#include <stdlib.h>
#include <strings.h>

#define TEXT_OF_WORD(name, text) [name] = (text),
#define TEXT_IN_GROUP(group, name, text) [name] = (text),

static const char *const opcodes[CF_OPCODE_COUNT] = {[CF_OP_READ_CLOCK] = "clock", CF_OPCODES(TEXT_OF_WORD)};
static const char *const modifiers[CF_MODIFIER_COUNT] = {CF_GROUPED_MODIFIERS(TEXT_IN_GROUP) CF_FLAGS(TEXT_OF_WORD)};

const char *cf_opcode_name(cf_opcode opcode) { return opcodes[opcode]; }
const char *cf_modifier_name(cf_modifier modifier) { return modifiers[modifier]; }

// Whether the text begins with the whole word.
static bool begins_with(const char *text, const char *word, bool ignores_case) {
    if (!ignores_case && *text != *word) return false;
    const size_t length = strlen(word);
    return (ignores_case ? strncasecmp : strncmp)(text, word, length) == 0 && (!text[length] || text[length] == '.');
}

// Of cp.async and cp.async.bulk, the longer one counts.
static cf_opcode find_opcode(const char *text, bool ignores_case) {
    cf_opcode found = CF_NO_OPCODE;
    for (cf_opcode opcode = CF_NO_OPCODE + 1; opcode < CF_OP_READ_CLOCK; opcode++)
        if (begins_with(text, opcodes[opcode], ignores_case) &&
            (!found || strlen(opcodes[opcode]) > strlen(opcodes[found])))
            found = opcode;
    return found;
}

static const cf_word_type *find_type(const char *word, bool ignores_case) {
    for (cf_type_id id = 0; id < CF_TYPE_COUNT; id++)
        if (begins_with(word, cf_type(id)->name, ignores_case)) return cf_type(id);
    return NULL;
}

// The search runs backwards, so that with case ignored "nan" is min's flag .NaN, and not setp's comparison.
static cf_modifier find_modifier(const char *word, bool ignores_case) {
    cf_modifier modifier = CF_MODIFIER_COUNT - 1;
    while (modifier && (modifier == CF_M_PRODUCT_SHAPE || !begins_with(word, modifiers[modifier], ignores_case)))
        modifier--;
    return modifier;
}

static bool read_extent(const char **text, char letter, uint16_t *out) {
    if (**text != letter || (*text)[1] < '1' || (*text)[1] > '9') return false;
    char *end;
    *out = (uint16_t)CF_MIN(strtoul(*text + 1, &end, 10), UINT16_MAX);
    *text = end;
    return true;
}

static bool read_shape(const char *word, cf_mnemonic *out) {
    return read_extent(&word, 'm', &out->m) && read_extent(&word, 'n', &out->n) && read_extent(&word, 'k', &out->k) &&
           (!*word || *word == '.');
}

// ptxas passes over a second one of these, which macros in inline PTX can leave.
static bool is_harmless_repeat(const cf_mnemonic *earlier, cf_modifier modifier) {
    static const cf_modifier harmless[] = {CF_M_SYNC, CF_M_APPROX, CF_M_KEEP_NAN, CF_M_SAT, CF_M_RELU, CF_M_UNI};
    for (size_t i = 0; i < CF_COUNT(harmless); i++)
        for (size_t j = 0; harmless[i] == modifier && j < CF_MAX_MODIFIERS; j++)
            if (earlier->modifiers[j] == modifier) return true;
    return false;
}

const char *cf_read_mnemonic(const char *text, bool ignores_case, cf_mnemonic *out) {
    *out = (cf_mnemonic){find_opcode(text, ignores_case)};
    if (!out->opcode) return text;
    size_t type_count = 0, modifier_count = 0;
    for (const char *dot = text + strlen(opcodes[out->opcode]); *dot; dot += 1 + strcspn(dot + 1, ".")) {
        const char *word = dot + 1;
        const cf_word_type *type = find_type(word, ignores_case);
        cf_modifier modifier = type ? CF_NO_MODIFIER : find_modifier(word, ignores_case);
        if (!type && !modifier && read_shape(word, out)) modifier = CF_M_PRODUCT_SHAPE;
        if (is_harmless_repeat(out, modifier)) continue;
        if (type && type_count < CF_MAX_TYPES)
            out->types[type_count++] = type;
        else if (modifier && modifier_count < CF_MAX_MODIFIERS)
            out->modifiers[modifier_count++] = modifier;
        else
            return word;
    }
    return NULL;
}

cf_text cf_spell(const cf_mnemonic *mnemonic) {
    cf_text text = cf_format("%s", opcodes[mnemonic->opcode]);
    for (size_t i = 0; i < CF_MAX_MODIFIERS; i++) {
        if (mnemonic->modifiers[i] == CF_M_PRODUCT_SHAPE)
            cf_append(&text, ".m%dn%dk%d", mnemonic->m, mnemonic->n, mnemonic->k);
        else if (mnemonic->modifiers[i])
            cf_append(&text, ".%s", modifiers[mnemonic->modifiers[i]]);
    }
    for (size_t i = 0; i < CF_MAX_TYPES && mnemonic->types[i]; i++) cf_append(&text, ".%s", mnemonic->types[i]->name);
    return text;
}

typedef struct {
    const char *choices, *end; // Such as "sat|relu@80".
    bool is_optional;
} slot;

static slot take_slot(const char **pattern) {
    const bool is_optional = **pattern == '{';
    const char *choices = *pattern + strlen(is_optional ? "{." : "."), *end = choices + strcspn(choices, ".{}");
    *pattern = end + is_optional;
    return (slot){choices, end, is_optional};
}

static bool slot_takes(slot place, const char *word, int *sm) {
    const size_t length = strlen(word);
    for (const char *choice = place.choices; choice < place.end; choice += strcspn(choice, "|.{}") + 1) {
        if (strcspn(choice, "@|.{}") != length || strncmp(choice, word, length) != 0) continue;
        if (choice[length] == '@') *sm = CF_MAX(*sm, (int)strtol(choice + length + 1, NULL, 10));
        return true;
    }
    return false;
}

bool cf_types_fit(const cf_mnemonic *mnemonic, const char *pattern, int *sm) {
    size_t taken = 0;
    while (*pattern) {
        const slot place = take_slot(&pattern);
        if (taken < CF_MAX_TYPES && mnemonic->types[taken] && slot_takes(place, mnemonic->types[taken]->name, sm))
            taken++;
        else if (!place.is_optional)
            return false;
    }
    return taken == CF_MAX_TYPES || !mnemonic->types[taken];
}

static bool is_first_of_its_group(const cf_modifier *left, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (cf_are_of_one_group(left[i], left[index])) return false;
    return true;
}

// Strikes from the list the modifier that the slot takes.
static bool fill_slot(slot place, cf_modifier *left, int *sm) {
    for (size_t i = 0; i < CF_MAX_MODIFIERS; i++) {
        if (!left[i] || !is_first_of_its_group(left, i) || !slot_takes(place, modifiers[left[i]], sm)) continue;
        left[i] = CF_NO_MODIFIER;
        return true;
    }
    return false;
}

bool cf_modifiers_fit(const cf_mnemonic *mnemonic, const char *pattern, int *sm) {
    cf_modifier left[CF_MAX_MODIFIERS];
    memcpy(left, mnemonic->modifiers, sizeof left);
    while (*pattern) {
        const slot place = take_slot(&pattern);
        if (!fill_slot(place, left, sm) && !place.is_optional) return false;
    }
    for (size_t i = 0; i < CF_MAX_MODIFIERS; i++)
        if (left[i]) return false;
    return true;
}
