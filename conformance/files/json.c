#include "conformance/files/json.h"

#include <stdlib.h>

json_t *cf_json_text(const char *text) {
    json_t *value = json_string(text);
    char *ascii = value ? NULL : strdup(text);
    if (!ascii) return value;
    for (char *c = ascii; *c; c++)
        if (*c & 0x80) *c = '?';
    value = json_string(ascii);
    free(ascii);
    return value;
}

json_t *cf_json_words(const char *text) {
    json_t *list = json_array();
    for (size_t length; *text; text += length + (text[length] == ' ')) {
        length = strcspn(text, " ");
        json_array_append_new(list, json_stringn(text, length));
    }
    return list;
}

json_t *cf_json_integers(const size_t *values, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) json_array_append_new(list, json_integer((json_int_t)values[i]));
    return list;
}

void cf_json_print(json_t *value, size_t flags, FILE *out) {
    json_dumpf(value, out, flags);
    fputc('\n', out);
    json_decref(value);
}

json_t *cf_json_node(const cf_node *node) {
    if (node->kind == CF_SCALAR) return cf_json_text(node->text);
    json_t *value = node->kind == CF_LIST ? json_array() : json_object();
    for (size_t i = 0; i < node->count; i++) {
        if (node->kind == CF_LIST)
            json_array_append_new(value, cf_json_node(&node->items[i]));
        else
            json_object_set_new(value, cf_node_key(node, i)->text, cf_json_node(cf_node_value(node, i)));
    }
    return value;
}

json_t *cf_json_setting(const cf_setting *setting) {
    switch (setting->kind) {
    case CF_SETTING_TEXT: return cf_json_text(setting->text);
    case CF_SETTING_INT: return json_integer(setting->integer);
    case CF_SETTING_REAL: return json_real(setting->real);
    case CF_SETTING_BOOL: return json_boolean(setting->integer);
    default: return cf_json_integers(setting->ints.items, setting->ints.count);
    }
}

json_t *cf_json_tensor(const cf_tensor *tensor) {
    return json_pack("{s:s, s:o}", "dtype", cf_dtype_name(tensor->dtype), "shape", cf_json_shape(&tensor->shape));
}

json_t *cf_json_step(const cf_program *program, const cf_call *call) {
    const cf_op *op = call->op;
    json_t *attributes = call->attributes ? cf_json_node(call->attributes) : json_object();
    json_t *in = json_object(), *out = json_object();
    for (size_t i = 0; op->operands[i]; i++)
        if (call->in[i]) json_object_set_new(in, op->operands[i], json_string(call->in[i]->name));
    for (size_t i = 0; op->results[i]; i++) {
        const cf_value *value = cf_program_find(program, call->out[i]->name);
        if (value && value->producer == call && value->result == i)
            json_object_set_new(out, op->results[i], json_string(call->out[i]->name));
    }
    return json_pack("{s:s, s:o, s:o, s:o}", "op", op->name, "attrs", attributes, "in", in, "out", out);
}

json_t *cf_json_read(const char *path, cf_error *error) {
    json_error_t problem;
    json_t *value = json_load_file(path, JSON_REJECT_DUPLICATES, &problem);
    if (!value && problem.line < 0) cf_error_set(error, CF_NOWHERE, "%s", problem.text);
    if (!value && problem.line >= 0)
        cf_error_set(error, CF_NOWHERE, "%s:%d:%d: %s", path, problem.line, problem.column, problem.text);
    return value;
}
