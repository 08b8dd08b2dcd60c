#include "conformance/check/dump.h"

#include "conformance/case/yaml_reader.h"
#include "conformance/families/family.h"
#include "conformance/files/json.h"
#include "ops/registry.h"

#include <stdarg.h>

bool cf_dump_open(cf_dump *dump, const char *op, const cf_target *target, cf_isa isa) {
    cf_case *test = &dump->test;
    *dump = (cf_dump){
        .attributes = {.kind = CF_MAP, .items = dump->pairs}, .notes = json_array(), .unused_keys = json_object()};
    *test = (cf_case){.about = "", .rule = {CF_BY_ALLOWED}, .program = {&test->arena, &test->error, target, isa}};
    dump->op = cf_op_find(op, CF_NOWHERE, &test->error);
    return dump->op;
}

void cf_dump_close(cf_dump *dump) {
    json_decref(dump->notes);
    json_decref(dump->unused_keys);
    cf_case_close(&dump->test);
}

static bool is_overridden(const cf_dump *dump, const char *name) {
    return cf_node_get(&(cf_node){.kind = CF_MAP, .items = dump->pairs, .count = (uint32_t)dump->overriding_attributes},
                       name);
}

bool cf_dump_set_attribute(cf_dump *dump, const char *name, const char *value) {
    cf_case *test = &dump->test;
    if (is_overridden(dump, name)) {
        cf_dump_note(dump, "--set %s overrides the dump's %.80s", name, value);
        return true;
    }
    value += strspn(value, " ");
    cf_node pair[] = {{.text = cf_arena_format(&test->arena, &test->error, "%s", name)},
                      {.text = cf_arena_format(&test->arena, &test->error, "%s", value)}};
    if (!pair[0].text || !pair[1].text ||
        !cf_node_check_keys(&(cf_node){.kind = CF_MAP, .items = pair, .count = 1}, dump->op->attributes,
                            cf_format("the attributes of %s", dump->op->name).text, &test->error))
        return false;
    if (cf_node_get(&dump->attributes, name)) return cf_fail(&test->error, CF_NOWHERE, "%s is set twice", name);
    if (*value && strchr("[{'\"", *value)) {
        const cf_node *parsed = cf_yaml_parse(value, NULL, &test->arena, &test->error);
        const cf_error cause = test->error;
        if (!parsed) return cf_fail(&test->error, CF_NOWHERE, "in the value of %s: %.400s", name, cause.message);
        pair[1] = *parsed;
    }
    memcpy(&dump->pairs[(size_t)2 * dump->attributes.count++], pair, sizeof pair);
    return true;
}

bool cf_dump_assume(cf_dump *dump, const char *name, const char *value) {
    cf_append(&dump->assumed, "%s%s", dump->assumed.text[0] ? " " : "", name);
    return cf_dump_set_attribute(dump, name, value);
}

// Libraries have all of these names for the axis along which an op works. NULL if the op has none.
static const char *axis_attribute(const cf_op *op) {
    static const char *const names[] = {"axis", "dim", "dimension"};
    for (size_t i = 0; i < CF_COUNT(names); i++)
        if (cf_op_has_attribute(op, names[i])) return names[i];
    return NULL;
}

static bool take_axis(cf_dump *dump, const char *value) {
    return cf_dump_set_attribute(dump, axis_attribute(dump->op), value);
}

const cf_foreign_argument *cf_dump_foreign_argument(const cf_dump *dump, const char *name) {
    static const cf_foreign_argument axis = {"axis axes dim dims dimension", take_axis};
    if (axis_attribute(dump->op) && !cf_op_has_attribute(dump->op, name) && cf_spelled(axis.names, name)) return &axis;
    for (const cf_foreign_argument *row = cf_family_of(dump->op)->dumps.arguments; row && row->names; row++)
        if (cf_spelled(row->names, name)) return row;
    return NULL;
}

bool cf_dump_add_numbers(cf_dump *dump, const char *name, const char *text) {
    cf_case *test = &dump->test;
    const cf_node *node = cf_yaml_parse(text, NULL, &test->arena, &test->error);
    cf_tensor *tensor = node ? cf_dump_add(dump, name) : NULL;
    if (!tensor) return false;
    const bool is_list = node->kind == CF_LIST;
    const cf_dtype dtype = text[strspn(text, "[]'\" ,+-0123456789")] ? CF_F32 : CF_I32;
    if (!cf_tensor_describe(tensor, dtype, &(cf_shape){is_list, {is_list ? node->count : 0}}, &test->error) ||
        !cf_tensor_allocate(tensor, &test->arena, &test->error))
        return false;
    for (size_t i = 0; i < tensor->count; i++) {
        uint64_t bits = 0;
        if (!cf_node_number(is_list ? &node->items[i] : node, name, dtype, &bits, &test->error)) return false;
        cf_set(tensor, i, bits);
    }
    return true;
}

bool cf_dump_set(cf_dump *dump, const char *name, const char *value) {
    const cf_foreign_argument *foreign = cf_dump_foreign_argument(dump, name);
    const size_t role = cf_op_has_attribute(dump->op, name) ? CF_NO_ROLE : cf_dump_role(dump, name);
    if (!foreign && role < CF_FIRST_RESULT && dump->op->optional_operands >> role & 1)
        return cf_dump_add_numbers(dump, name, value);
    if (!foreign) return cf_dump_set_attribute(dump, name, value);
    const size_t known = dump->attributes.count;
    if (foreign->take && !foreign->take(dump, value + strspn(value, " "))) return false;
    if (dump->attributes.count > known) cf_append(&dump->foreign, "%s%s", dump->foreign.text[0] ? " " : "", name);
    return true;
}

bool cf_dump_set_rule(cf_dump *dump, const char *text) {
    cf_case *test = &dump->test;
    const bool braces = *text != '{' && strpbrk(text, "=:");
    cf_text yaml = cf_format("%s", braces ? "{" : "");
    for (const char *c = text; *c; c++) cf_append(&yaml, "%s", *c == '=' || *c == ':' ? ": " : (char[]){*c, '\0'});
    cf_append(&yaml, "%s", braces ? "}" : "");
    const cf_node *node = cf_yaml_parse(yaml.text, NULL, &test->arena, &test->error);
    return (node && cf_compare_rule_read(node, &test->rule, &test->error)) ||
           cf_hint(&test->error, "the rules are allowed, bits, ulp=N and atol=X,rtol=Y");
}

void cf_dump_note(cf_dump *dump, const char *format, ...) {
    cf_text line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);
    json_array_append_new(dump->notes, cf_json_text(line.text));
}

// An op's own names come first, then its aliases, then the names that any op's first result and operand have.
size_t cf_dump_role(const cf_dump *dump, const char *name) {
    const cf_op *op = dump->op;
    size_t found = CF_NO_ROLE;
    for (size_t role = 0; role < CF_ROLE_COUNT; role++) {
        const char *own = cf_role_name(op, role);
        const char *aliases =
            role < CF_FIRST_RESULT ? op->operand_aliases[role] : op->result_aliases[role - CF_FIRST_RESULT];
        if (own && cf_spelled(own, name)) return role;
        if (aliases && cf_spelled(aliases, name)) found = role;
    }
    if (found != CF_NO_ROLE) return found;
    if (cf_spelled("out o output result y", name)) return CF_FIRST_RESULT;
    return cf_spelled("x input", name) ? 0 : CF_NO_ROLE;
}

cf_tensor *cf_dump_add(cf_dump *dump, const char *name) {
    const size_t role = cf_dump_role(dump, name);
    cf_error *error = &dump->test.error;
    if (role == CF_NO_ROLE) {
        cf_suggestion suggestion = {.typed = name};
        for (size_t i = 0; i < CF_ROLE_COUNT; i++)
            if (cf_role_name(dump->op, i)) cf_suggestion_offer(&suggestion, cf_role_name(dump->op, i));
        cf_error_set(error, CF_NOWHERE, "%s has no operand or result '%.80s'", dump->op->name, name);
        cf_suggestion_hint(&suggestion, error);
        return NULL;
    }
    cf_tensor *tensor = &dump->tensors[role];
    if (tensor->name) {
        cf_error_set(error, CF_NOWHERE, "'%s' is given twice", tensor->name);
        return NULL;
    }
    tensor->name = cf_role_name(dump->op, role);
    return tensor;
}

// Kernels write the inputs' dtype or f32, and a dump need not say which twice.
static bool assume_out_dtype(cf_dump *dump) {
    const cf_dtype given = dump->tensors[CF_FIRST_RESULT].dtype, input = dump->tensors[0].dtype;
    const bool usual = given == input || given == CF_F32 || (cf_is_16_bit_float(given) && !cf_is_16_bit_float(input));
    const bool is_open = cf_op_has_attribute(dump->op, "out_dtype") && !cf_node_get(&dump->attributes, "out_dtype");
    return !(is_open && usual && cf_is_float(given) && cf_is_float(input)) ||
           cf_dump_assume(dump, "out_dtype", cf_dtype_name(given));
}

static bool may_be_viewed(const cf_tensor *tensor) {
    return cf_is_integer(tensor->dtype) && cf_size(tensor->dtype) <= 2;
}

static bool hint_at_view(cf_dump *dump, const cf_tensor *tensor, cf_dtype due) {
    return cf_hint_at_file(&dump->test.error, "if these integers are the bits of %s values, write %s=%s=@FILE",
                           cf_dtype_name(due), tensor->name, cf_dtype_name(due));
}

static bool hint_at_keys(cf_dump *dump, const char *name) {
    cf_text unused = {0};
    for (void *at = json_object_iter(dump->unused_keys); at; at = json_object_iter_next(dump->unused_keys, at))
        cf_append(&unused, "%s%s", unused.text[0] ? ", " : "; these keys are not used: ", json_object_iter_key(at));
    return cf_hint_at_file(&dump->test.error, "add it, as in %s=FILE or %s=FILE:KEY%s", name, name, unused.text);
}

// Gives the error the hint that suits a dump. It is false.
static bool advise(cf_dump *dump) {
    const cf_error *error = &dump->test.error;
    const cf_dump_habits *habits = &cf_family_of(dump->op)->dumps;
    if (error->code == CF_MISSING_OPERAND) hint_at_keys(dump, "NAME");
    if (error->code == CF_MISSING_RESULT) hint_at_keys(dump, error->subject);
    if (error->code == CF_WRONG_DTYPE) {
        // Of two operands that disagree, the one that the op blames may be the right one.
        const cf_tensor *blamed = &dump->tensors[cf_dump_role(dump, error->subject)];
        const cf_tensor *operand = may_be_viewed(blamed) ? blamed : dump->tensors;
        if (may_be_viewed(operand)) hint_at_view(dump, operand, cf_size(operand->dtype) == 2 ? CF_BF16 : CF_E4M3FN);
    }
    if (habits->advise) habits->advise(dump);
    return false;
}

bool cf_dump_prepare(cf_dump *dump) {
    cf_program *program = &dump->test.program;
    const cf_dump_habits *habits = &cf_family_of(dump->op)->dumps;
    if (!assume_out_dtype(dump) || (habits->adapt && !habits->adapt(dump))) return false;
    for (size_t i = 0; i < CF_MAX_OPERANDS; i++) {
        if (!dump->tensors[i].name) continue;
        cf_value *value = cf_program_define(program, dump->tensors[i].name, CF_NOWHERE);
        if (!value) return false;
        value->tensor = dump->tensors[i];
    }
    dump->test.input_count = program->value_count;
    return cf_program_add_step(program, dump->op, CF_NOWHERE, &dump->attributes, NULL, NULL) || advise(dump);
}

static bool refuse_dtype(cf_dump *dump, const cf_tensor *given, const cf_tensor *due) {
    cf_error *error = &dump->test.error;
    const cf_dtype input = dump->tensors[0].dtype;
    cf_error_set(error, CF_NOWHERE, "'%s' is %s, but %s gives %s here", given->name, cf_dtype_name(given->dtype),
                 dump->op->name, cf_dtype_name(due->dtype));
    if (may_be_viewed(given) && cf_is_float(due->dtype)) {
        const cf_dtype usual = cf_size(given->dtype) == 2 ? CF_BF16 : CF_E4M3FN;
        return hint_at_view(dump, given, cf_size(input) == cf_size(usual) && cf_is_float(input) ? input : usual);
    }
    if (cf_size(given->dtype) > cf_size(due->dtype) && cf_tensor_fits(given, due->dtype))
        return cf_hint_at_file(error, "if it was widened to be saved, write %s=%s=@FILE", given->name,
                               cf_dtype_name(due->dtype));
    if (cf_op_has_attribute(dump->op, "out_dtype") && given == &dump->tensors[CF_FIRST_RESULT])
        return cf_hint(error,
                       "if the kernel does write %s, set out_dtype; otherwise it was saved under the wrong dtype",
                       cf_dtype_name(given->dtype));
    return false;
}

static cf_shape without_ones(const cf_shape *shape) {
    cf_shape kept = {0};
    for (size_t axis = 0; axis < shape->rank; axis++)
        if (shape->extent[axis] != 1) cf_shape_append(&kept, shape->extent[axis]);
    return kept;
}

// torch and numpy give indices as i64.
static bool is_wide_index(const cf_tensor *given, const cf_tensor *due) {
    return given->dtype == CF_I64 && due->dtype == CF_I32;
}

bool cf_dump_narrow_indices(cf_dump *dump) {
    for (cf_expectation *output = dump->outputs; output < dump->outputs + dump->output_count; output++) {
        const cf_tensor wide = output->tensor, *own = &output->value->tensor;
        if (!is_wide_index(&wide, own)) continue;
        output->tensor.dtype = CF_I32;
        if (!cf_tensor_allocate(&output->tensor, &dump->test.arena, &dump->test.error)) return false;
        size_t too_large = 0;
        for (size_t i = 0; i < wide.count; i++) {
            uint64_t bits = cf_from_int64(CF_I32, cf_get_int(&wide, i));
            if (cf_to_int64(CF_I32, bits) != cf_get_int(&wide, i)) {
                too_large++;
                if (bits == cf_get(own, i)) bits = ~bits & UINT32_MAX; // It must not pass for the right answer.
            }
            cf_set(&output->tensor, i, bits);
        }
        if (too_large)
            cf_dump_note(dump, "%zu elements of '%s' do not fit i32, and are shown as one of its limits", too_large,
                         wide.name);
    }
    return true;
}

static bool match_output(cf_dump *dump, cf_tensor *given, const cf_tensor *due) {
    cf_case *test = &dump->test;
    if (given->dtype != due->dtype && !is_wide_index(given, due)) return refuse_dtype(dump, given, due);
    const cf_shape given_axes = without_ones(&given->shape), due_axes = without_ones(&due->shape);
    if (cf_shape_equal(&given_axes, &due_axes)) {
        given->shape = due->shape;
        return true;
    }
    cf_error_set(&test->error, CF_NOWHERE, "'%s' has the shape %s, but %s gives %s here", given->name,
                 cf_shape_text(&given->shape).text, dump->op->name, cf_shape_text(&due->shape).text);
    return given->count == due->count &&
           cf_hint(&test->error, "the sizes agree: were its axes transposed or merged before it was saved?");
}

static bool refuse_no_result(cf_dump *dump) {
    const char *name = dump->op->results[0];
    cf_error_set(&dump->test.error, CF_NOWHERE, "there is nothing to judge: the kernel's '%s' is missing", name);
    cf_error_classify(&dump->test.error, CF_MISSING_RESULT, name);
    return advise(dump);
}

// Later results alone may be judged, but not while the first may be there under a name that we do not know.
static bool refuse_stray_key(cf_dump *dump) {
    const char *name = dump->op->results[0], *key = json_object_iter_key(json_object_iter(dump->unused_keys));
    cf_error_set(&dump->test.error, CF_NOWHERE, "the kernel's '%s' is missing, and the key '%.80s' is not used", name,
                 key);
    return cf_hint_at_file(&dump->test.error, "if that key holds it, write %s=FILE:%.80s; if not, add --ignore %.80s",
                           name, key, key);
}

bool cf_dump_match_outputs(cf_dump *dump) {
    const cf_program *program = &dump->test.program;
    for (size_t i = 0; dump->op->results[i]; i++) {
        const cf_value *value = program->values[dump->test.input_count + i];
        cf_tensor *given = &dump->tensors[CF_FIRST_RESULT + i];
        if (!given->name) continue;
        if (value->tensor.opaque)
            return cf_fail(program->error, CF_NOWHERE,
                           "'%s' is a wmma fragment, whose order is opaque: check the stored "
                           "matrix with matmul",
                           given->name);
        if (!match_output(dump, given, &value->tensor)) return false;
        cf_expectation *output = &dump->outputs[dump->output_count++];
        *output = (cf_expectation){value, *given, .rule = dump->test.rule};
        output->rule.judges_runner = true;
        output->rule.detail = CF_FULL_DETAIL;
        if (output->rule.kind == CF_BY_BITS && dump->op->bounded_results >> i & 1) output->rule.kind = CF_BY_ALLOWED;
    }
    if (!dump->output_count) return refuse_no_result(dump);
    if (!dump->tensors[CF_FIRST_RESULT].name && json_object_size(dump->unused_keys)) return refuse_stray_key(dump);
    return cf_dump_check_unused_keys(dump);
}
