#include "interp/program/op.h"

#include "interp/numbers/real.h"

#include <math.h>

bool cf_op_has_attribute(const cf_op *op, const char *name) {
    for (size_t i = 0; op->attributes[i]; i++)
        if (strcmp(op->attributes[i], name) == 0) return true;
    return false;
}

const struct cf_mma_unit *cf_call_unit(const cf_call *call) {
    return call->op->matrix_unit ? call->op->matrix_unit(call) : NULL;
}

cf_text cf_call_axis_name(const cf_call *call, size_t role, size_t axis) {
    return call->op->name_axis ? call->op->name_axis(call, role, axis) : (cf_text){0};
}

static bool check_formats(cf_call *call, size_t first_role, size_t end_role) {
    if (call->op->takes_microscaling) return true;
    for (size_t role = first_role; role < end_role && cf_role_name(call->op, role); role++) {
        const cf_tensor *tensor = cf_role_tensor(call, role);
        if (!tensor || !cf_is_microscaling(tensor->dtype)) continue;
        cf_error_set(call->error, tensor->where, "'%s' is %s, which %s does not work with",
                     cf_role_name(call->op, role), cf_dtype_name(tensor->dtype), call->op->name);
        return cf_hint(call->error, "use convert to go from it to a wider float, or back");
    }
    return true;
}

bool cf_call_prepare(cf_call *call) {
    const cf_op *op = call->op;
    if (!cf_node_check_keys(call->attributes, op->attributes, cf_format("the attrs of %s", op->name).text, call->error))
        return false;
    for (size_t i = 0; op->operands[i]; i++) {
        if (call->in[i] || op->optional_operands >> i & 1) continue;
        cf_error_set(call->error, call->where, "%s needs the operand '%s'", op->name, op->operands[i]);
        cf_error_classify(call->error, CF_MISSING_OPERAND, op->operands[i]);
        return false;
    }
    call->plan = cf_alloc_buffer(call->arena, op->plan_size, call->where, call->error);
    if (!call->plan) return false;
    const fenv_t callers = cf_enter_default_mode();
    const bool prepared = check_formats(call, 0, CF_FIRST_RESULT) && op->prepare(call) &&
                          check_formats(call, CF_FIRST_RESULT, CF_ROLE_COUNT);
    fesetenv(&callers);
    return prepared;
}

bool cf_call_check_defined(cf_call *call, size_t operand) {
    const cf_tensor *tensor = call->in[operand];
    const uint8_t *first = tensor && tensor->undefined ? memchr(tensor->undefined, 1, tensor->count) : NULL;
    return !first ||
           cf_fail(call->error, call->where, "%s reads %s%s, which is undefined", call->op->name, tensor->name,
                   cf_coordinates_text(&tensor->shape, (size_t)(first - tensor->undefined)).text);
}

bool cf_call_run(cf_call *call) {
    const cf_op *op = call->op;
    for (size_t i = 0; op->operands[i] && !op->spreads_undefined; i++)
        if (!cf_call_check_defined(call, i)) return false;
    for (size_t i = 0; op->operands[i]; i++)
        if (call->in[i] && !cf_tensor_check_codes(call->in[i], call->error)) return false;
    for (size_t i = 0; op->results[i]; i++)
        if (!call->out[i]->data && !cf_tensor_allocate(call->out[i], call->arena, call->error)) return false;
    const fenv_t callers = cf_enter_default_mode();
    const bool ran = op->run(call);
    fesetenv(&callers);
    return ran;
}

bool cf_call_result(cf_call *call, size_t result, cf_dtype dtype, const cf_shape *shape) {
    return cf_tensor_describe(call->out[result], dtype, shape, call->error);
}

void cf_call_note(cf_call *call, cf_setting setting) {
    size_t i = 0;
    while (i < call->setting_count && strcmp(call->settings[i].name, setting.name) != 0) i++;
    call->settings[i] = setting;
    call->setting_count = CF_MAX(call->setting_count, i + 1);
}

const cf_setting *cf_call_setting(const cf_call *call, const char *name) {
    for (size_t i = 0; i < call->setting_count; i++)
        if (strcmp(call->settings[i].name, name) == 0) return &call->settings[i];
    return NULL;
}

cf_text cf_attribute_value_text(const cf_call *call, const char *name) {
    const cf_setting *setting = cf_call_setting(call, name);
    if (cf_attribute(call, name)) return cf_node_flow_text(cf_attribute(call, name));
    if (!setting || setting->kind == CF_SETTING_INTS) return (cf_text){0};
    if (setting->kind == CF_SETTING_REAL) return cf_format("%.9g", setting->real);
    if (setting->kind == CF_SETTING_INT) return cf_format("%" PRId64, setting->integer);
    if (setting->kind == CF_SETTING_BOOL) return cf_format("%s", setting->integer ? "true" : "false");
    return cf_format("%s", setting->text);
}

cf_location cf_attribute_location(const cf_call *call, const char *name) {
    const cf_node *node = cf_attribute(call, name);
    return node ? node->where : call->where;
}

bool cf_attribute_required(cf_call *call, const char *name) {
    if (cf_attribute(call, name)) return true;
    cf_error_set(call->error, call->where, "%s needs the attribute '%s'", call->op->name, name);
    cf_error_classify(call->error, CF_MISSING_ATTRIBUTE, name);
    return false;
}

bool cf_attribute_text(cf_call *call, const char *name, const char **value) {
    if (!cf_node_text(cf_attribute(call, name), name, value, call->error)) return false;
    if (*value) cf_call_note(call, (cf_setting){name, CF_SETTING_TEXT, .text = *value});
    return true;
}

bool cf_attribute_bool(cf_call *call, const char *name, bool *value) {
    if (!cf_node_bool(cf_attribute(call, name), name, value, call->error)) return false;
    cf_call_note(call, (cf_setting){name, CF_SETTING_BOOL, .integer = *value});
    return true;
}

bool cf_attribute_int(cf_call *call, const char *name, int64_t low, int64_t high, int64_t *value) {
    if (!cf_node_int(cf_attribute(call, name), name, low, high, value, call->error)) return false;
    if (*value >= low && *value <= high) cf_call_note(call, (cf_setting){name, CF_SETTING_INT, .integer = *value});
    return true;
}

bool cf_attribute_dtype(cf_call *call, const char *name, cf_dtype *value) {
    if (!cf_node_dtype(cf_attribute(call, name), name, value, call->error)) return false;
    if (*value) cf_call_note(call, (cf_setting){name, CF_SETTING_TEXT, .text = cf_dtype_name(*value)});
    return true;
}

bool cf_attribute_choice(cf_call *call, const char *name, const char *const choices[], int *value) {
    if (!cf_node_choice(cf_attribute(call, name), name, choices, value, call->error)) return false;
    if (*value < 0) return true;
    const char *text = cf_arena_format(call->arena, call->error, "%s", cf_first_spelling(choices[*value]).text);
    if (text) cf_call_note(call, (cf_setting){name, CF_SETTING_TEXT, .text = text});
    return text;
}

bool cf_attribute_real(cf_call *call, const char *name, cf_dtype dtype, double *value) {
    const cf_node *node = cf_attribute(call, name);
    if (!node && isnan(*value)) return true;
    uint64_t bits = cf_from_double(dtype, *value);
    if (!cf_node_number(node, name, dtype, &bits, call->error)) return false;
    *value = cf_to_double(dtype, bits);
    if (!isfinite(*value)) return cf_fail_attribute(call, name, "%s must be a finite %s", name, cf_dtype_name(dtype));
    cf_call_note(call, (cf_setting){name, CF_SETTING_REAL, .real = *value});
    return true;
}

bool cf_attribute_axis(cf_call *call, const char *name, size_t rank, size_t *value) {
    int64_t axis = (int64_t)*value;
    if (!cf_attribute_int(call, name, INT64_MIN, INT64_MAX, &axis)) return false;
    if (axis >= (int64_t)rank || axis < -(int64_t)rank)
        return cf_fail_attribute(call, name, "%s is %" PRId64 ", but '%s' has %zu axes", name, axis,
                                 call->op->operands[0], rank);
    *value = (size_t)(axis < 0 ? axis + (int64_t)rank : axis);
    cf_call_note(call, (cf_setting){name, CF_SETTING_INT, .integer = (int64_t)*value});
    return true;
}

bool cf_attribute_region(cf_call *call, const cf_region_type *type, const char *default_text, cf_expression *value,
                         int *out_preset) {
    const cf_node *given = cf_attribute(call, type->what), usual = {.where = call->where, .text = default_text};
    if (!given && !default_text) return true;
    if (!cf_expression_parse(value, out_preset, given ? given : &usual, type, call->arena, call->error)) return false;
    cf_call_note(call, (cf_setting){type->what, CF_SETTING_TEXT, .text = given ? given->text : default_text});
    return true;
}
