#include "interp/attributes/node.h"

#include "interp/numbers/number_text.h"

const cf_node *cf_node_get(const cf_node *map, const char *key) {
    for (size_t i = 0; map && map->kind == CF_MAP && i < map->count; i++)
        if (strcmp(cf_node_key(map, i)->text, key) == 0) return cf_node_value(map, i);
    return NULL;
}

bool cf_node_expect(const cf_node *node, cf_node_kind kind, const char *what, cf_error *error) {
    static const char *const kinds[] = {"a single value", "a list", "a mapping"};
    if (!node || node->kind == kind) return true;
    if (node->kind != CF_SCALAR)
        return cf_fail(error, node->where, "%s must be %s, not %s", what, kinds[kind], kinds[node->kind]);
    if (!node->text[0]) return cf_fail(error, node->where, "%s must be %s, but is empty", what, kinds[kind]);
    return cf_fail(error, node->where, "%s must be %s, not '%.80s'", what, kinds[kind], node->text);
}

static bool hint_nearest(const char *typed, const char *const known[], cf_error *error) {
    cf_suggestion suggestion = {.typed = typed};
    for (size_t i = 0; known[i]; i++) cf_suggestion_offer(&suggestion, known[i]);
    cf_suggestion_hint(&suggestion, error);
    return false;
}

bool cf_node_check_keys(const cf_node *node, const char *const known[], const char *what, cf_error *error) {
    if (!cf_node_expect(node, CF_MAP, what, error)) return false;
    for (size_t i = 0; node && i < node->count; i++) {
        const cf_node *key = cf_node_key(node, i);
        size_t match = 0;
        while (known[match] && strcmp(known[match], key->text) != 0) match++;
        if (known[match]) continue;
        cf_error_set(error, key->where, "unknown key '%.80s' in %s", key->text, what);
        return hint_nearest(key->text, known, error);
    }
    return true;
}

bool cf_node_text(const cf_node *node, const char *what, const char **out, cf_error *error) {
    if (!cf_node_expect(node, CF_SCALAR, what, error)) return false;
    if (node) *out = node->text;
    return true;
}

bool cf_node_number(const cf_node *node, const char *what, cf_dtype dtype, uint64_t *out_bits, cf_error *error) {
    if (!cf_node_expect(node, CF_SCALAR, what, error)) return false;
    if (!node || cf_parse_number(dtype, node->text, out_bits, node->where, error)) return true;
    return cf_fail(error, node->where, "%s: %s", what, cf_format("%s", error->message).text);
}

bool cf_node_double(const cf_node *node, const char *what, double *out, cf_error *error) {
    uint64_t bits = 0;
    if (!cf_node_number(node, what, CF_F64, &bits, error)) return false;
    if (node) *out = cf_f64_from_bits(bits);
    return true;
}

bool cf_node_bool(const cf_node *node, const char *what, bool *out, cf_error *error) {
    uint64_t bits = 0;
    if (!cf_node_number(node, what, CF_BOOL, &bits, error)) return false;
    if (node) *out = bits;
    return true;
}

bool cf_node_int(const cf_node *node, const char *what, int64_t low, int64_t high, int64_t *out, cf_error *error) {
    uint64_t bits = 0;
    if (!cf_node_number(node, what, CF_I64, &bits, error)) return false;
    if (!node) return true;
    *out = (int64_t)bits;
    if (*out < low)
        return cf_fail(error, node->where, "%s must be at least %" PRId64 ", not %" PRId64, what, low, *out);
    return *out <= high ||
           cf_fail(error, node->where, "%s must be at most %" PRId64 ", not %" PRId64, what, high, *out);
}

bool cf_node_dtype(const cf_node *node, const char *what, cf_dtype *out, cf_error *error) {
    if (!cf_node_expect(node, CF_SCALAR, what, error)) return false;
    if (!node) return true;
    *out = cf_dtype_find(node->text);
    if (*out) return true;
    cf_error_set(error, node->where, "unknown dtype '%.80s'", node->text);
    if (cf_spelled("tf32 xf32", node->text)) return cf_hint(error, "tf32 values are held in f32 tensors");
    const char *names[CF_DTYPE_COUNT] = {0};
    for (cf_dtype dtype = CF_NO_DTYPE + 1; dtype < CF_DTYPE_COUNT; dtype++) names[dtype - 1] = cf_dtype_name(dtype);
    return hint_nearest(node->text, names, error);
}

bool cf_node_choice(const cf_node *node, const char *what, const char *const choices[], int *out, cf_error *error) {
    if (!cf_node_expect(node, CF_SCALAR, what, error)) return false;
    if (!node) return true;
    cf_text list = {0};
    for (int i = 0; choices[i]; i++) {
        if (cf_spelled(choices[i], node->text)) {
            *out = i;
            return true;
        }
        if (i) cf_append(&list, "%s", choices[i + 1] ? ", " : " or ");
        cf_append(&list, "%s", cf_first_spelling(choices[i]).text);
    }
    return cf_fail(error, node->where, "%s must be %s, not '%.80s'", what, list.text, node->text);
}

cf_text cf_node_flow_text(const cf_node *node) {
    if (node->kind == CF_SCALAR) return cf_format("%s", node->text);
    const bool is_map = node->kind == CF_MAP;
    cf_text text = {{is_map ? '{' : '['}};
    for (size_t i = 0; i < node->count; i++) {
        cf_append(&text, "%s%s%s", i ? ", " : "", is_map ? cf_node_key(node, i)->text : "", is_map ? ": " : "");
        cf_append(&text, "%s", cf_node_flow_text(is_map ? cf_node_value(node, i) : &node->items[i]).text);
    }
    cf_append(&text, "%c", is_map ? '}' : ']');
    return text;
}
