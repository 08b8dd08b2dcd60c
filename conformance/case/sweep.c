#include "conformance/case/sweep.h"

#include "conformance/case/yaml_reader.h"

enum { MAX_TEXT = 1 << 20 };

static bool name_safe(const char *text) { return *text && !text[strspn(text, CF_NAME_CHARACTERS)]; }

bool cf_check_name(const char *name, const char *what, cf_location where, cf_error *error) {
    if (strlen(name) > CF_MAX_NAME)
        return cf_fail(error, where, "%s may have at most %d characters", what, CF_MAX_NAME);
    if (name_safe(name) && !cf_spelled(". .. __metadata__", name)) return true;
    cf_error_set(error, where, "'%s' cannot be %s", name, what);
    return cf_hint(error, "use letters, digits and _ . = -");
}

bool cf_sweep_count(const cf_node *variables, size_t *out_count, cf_error *error) {
    *out_count = 1;
    if (!cf_node_expect(variables, CF_MAP, "sweep", error)) return false;
    if (variables && variables->count > CF_MAX_SWEEP_VARIABLES)
        return cf_fail(error, variables->where, "a sweep may have at most %d variables", CF_MAX_SWEEP_VARIABLES);
    for (size_t i = 0; variables && i < variables->count; i++) {
        const cf_node *name = cf_node_key(variables, i), *values = cf_node_value(variables, i);
        if (!cf_check_name(name->text, "a variable's name", name->where, error) ||
            !cf_node_expect(values, CF_LIST, name->text, error))
            return false;
        if (!values->count) return cf_fail(error, values->where, "the sweep gives %s no values", name->text);
        *out_count *= values->count;
        if (*out_count > CF_MAX_SWEEP_CASES)
            return cf_fail(error, variables->where, "this sweep makes more than %d cases, the limit",
                           CF_MAX_SWEEP_CASES);
    }
    return true;
}

static size_t position_of(cf_sweep sweep, size_t variable) {
    size_t rest = sweep.combination;
    for (size_t i = sweep.variables->count; --i > variable;) rest /= cf_node_value(sweep.variables, i)->count;
    return rest % cf_node_value(sweep.variables, variable)->count;
}

static const cf_node *value_of(cf_sweep sweep, size_t variable) {
    return &cf_node_value(sweep.variables, variable)->items[position_of(sweep, variable)];
}

// A plain value as it is, a list of them as 2x3, and anything else by its position.
static cf_text label_of(cf_sweep sweep, size_t variable) {
    const cf_node *value = value_of(sweep, variable);
    const cf_node *parts = value->kind == CF_LIST ? value->items : value;
    cf_text label = {0};
    for (size_t i = 0; i < (value->kind == CF_LIST ? value->count : 1); i++) {
        if (parts[i].kind != CF_SCALAR || !name_safe(parts[i].text) || strlen(label.text) > 32)
            return cf_format("no.%zu", position_of(sweep, variable) + 1);
        cf_append(&label, "%s%s", i ? "x" : "", parts[i].text);
    }
    return label;
}

cf_text cf_sweep_suffix(cf_sweep sweep) {
    cf_text suffix = {0};
    for (size_t i = 0; sweep.variables && i < sweep.variables->count; i++)
        cf_append(&suffix, "-%s=%s", cf_node_key(sweep.variables, i)->text, label_of(sweep, i).text);
    return suffix;
}

// The value for the $NAME or ${NAME} at `text`, and its length there. The longest name wins.
static const cf_node *match(cf_sweep sweep, const char *text, size_t *out_length) {
    const cf_node *value = NULL;
    *out_length = 1;
    if (*text != '$') return NULL;
    const bool braced = text[1] == '{';
    for (size_t i = 0; i < sweep.variables->count; i++) {
        const char *name = cf_node_key(sweep.variables, i)->text;
        const size_t length = strlen(name), whole = length + (braced ? 3 : 1);
        if (strncmp(text + 1 + braced, name, length) != 0 || (braced && text[length + 2] != '}') || whole < *out_length)
            continue;
        value = value_of(sweep, i);
        *out_length = whole;
    }
    return value;
}

// Writes the replaced text if `out` is not NULL, and returns its length: SIZE_MAX if a value is not text.
static size_t expand(cf_sweep sweep, const char *text, char *out) {
    size_t size = 0;
    for (size_t length; *text && size <= MAX_TEXT; text += length) {
        const cf_node *value = match(sweep, text, &length);
        if (value && value->kind != CF_SCALAR) return SIZE_MAX;
        const size_t added = value ? strlen(value->text) : 1;
        if (out) memcpy(out + size, value ? value->text : text, added);
        size += added;
    }
    return size;
}

typedef struct {
    cf_sweep sweep;
    cf_arena *arena;
    cf_error *error;
    size_t *substituted;
} substitution;

// An alias repeats a variable for a few bytes, so what is substituted has a limit as aliases do.
static bool count_in(substitution *state, size_t more, cf_location where) {
    *state->substituted += more;
    return *state->substituted <= CF_MAX_EXPANSION ||
           cf_fail(state->error, where, "this case's variables and aliases expand to over 2^24 values and characters");
}

static bool count_tree(substitution *state, const cf_node *node, cf_location where) {
    if (node->kind == CF_SCALAR) return count_in(state, 1 + strlen(node->text) / CF_CHARACTERS_PER_VALUE, where);
    for (size_t i = 0; i < (node->kind == CF_MAP ? 2 : 1) * (size_t)node->count; i++)
        if (!count_tree(state, &node->items[i], where)) return false;
    return count_in(state, 1, where);
}

static const cf_node *apply_to_text(substitution *state, const cf_node *node) {
    const cf_sweep sweep = state->sweep;
    if (!strchr(node->text, '$')) return node;
    size_t length;
    const cf_node *whole = match(sweep, node->text, &length);
    if (whole && !node->text[length]) return count_tree(state, whole, node->where) ? whole : NULL;
    const size_t size = expand(sweep, node->text, NULL);
    if (size > MAX_TEXT) {
        cf_error_set(state->error, node->where, "%s",
                     size == SIZE_MAX ? "a list or mapping cannot stand inside text"
                                      : "this text expands to more than 1 MiB");
        return NULL;
    }
    if (!count_in(state, 1 + size, node->where)) return NULL;
    cf_node *copy = cf_alloc(state->arena, 1, sizeof *copy + size + 1, state->error);
    if (!copy) return NULL;
    *copy = (cf_node){.where = node->where, .text = (char *)(copy + 1)};
    expand(sweep, node->text, (char *)(copy + 1));
    return copy;
}

static const cf_node *apply(substitution *state, const cf_node *node) {
    if (node == state->sweep.variables) return node;
    if (node->kind == CF_SCALAR) return apply_to_text(state, node);
    const size_t step = node->kind == CF_MAP ? 2 : 1, count = step * node->count;
    cf_node *copy = NULL; // Followed by its items.
    for (size_t i = step - 1; i < count; i += step) {
        const cf_node *item = apply(state, &node->items[i]);
        if (!item) return NULL;
        if (item == &node->items[i]) continue;
        if (!copy) {
            if (!count_in(state, count, node->where)) return NULL;
            copy = cf_alloc(state->arena, count + 1, sizeof *copy, state->error);
            if (!copy) return NULL;
            *copy = *node;
            copy->items = memcpy(copy + 1, node->items, count * sizeof *copy);
        }
        copy[i + 1] = *item;
    }
    return copy ? copy : node;
}

const cf_node *cf_sweep_apply(cf_sweep sweep, const cf_node *node, size_t *substituted, cf_arena *arena,
                              cf_error *error) {
    return sweep.variables ? apply(&(substitution){sweep, arena, error, substituted}, node) : node;
}
