#include "conformance/case/exchange.h"

#include "conformance/case/digest.h"
#include "conformance/files/json.h"
#include "conformance/files/output.h"

static json_t *resolved_step_json(const cf_program *program, const cf_call *call) {
    json_t *step = cf_json_step(program, call), *attributes = json_object_get(step, "attrs");
    for (size_t i = 0; i < call->setting_count; i++)
        json_object_set_new(attributes, call->settings[i].name, cf_json_setting(&call->settings[i]));
    return step;
}

static json_t *rule_json(const cf_compare_rule *rule) {
    if (rule->kind == CF_BY_ULP) return json_pack("{s:I}", "ulp", (json_int_t)rule->ulp);
    if (rule->kind == CF_BY_TOLERANCE) return json_pack("{s:f, s:f}", "atol", rule->atol, "rtol", rule->rtol);
    return json_string(cf_compare_rule_text(rule).text);
}

typedef struct {
    const cf_tensor **tensors;
    size_t count;
} tensor_list;

static json_t *tensors_json(tensor_list list) {
    json_t *all = json_object();
    for (size_t i = 0; i < list.count; i++)
        json_object_set_new(all, list.tensors[i]->name, cf_json_tensor(list.tensors[i]));
    return all;
}

static json_t *case_json(const cf_case *test, const char *name, tensor_list inputs, tensor_list outputs) {
    const cf_program *program = &test->program;
    const cf_node *tags = cf_case_part(test->document, "tags");
    json_t *steps = json_array();
    for (size_t i = 0; i < program->step_count; i++)
        json_array_append_new(steps, resolved_step_json(program, program->steps[i]));
    return json_pack("{s:i, s:s, s:s, s:o, s:o, s:s, s:s, s:o, s:o, s:o, s:o}", "version", 1, "name", name, "digest",
                     cf_case_digest(test).text, "about", cf_json_text(test->about), "tags",
                     tags ? cf_json_node(tags) : json_array(), "target", cf_built_in_target(program->target)->name,
                     "evidence", cf_evidence_name(cf_program_evidence(program)), "compare", rule_json(&test->rule),
                     "inputs", tensors_json(inputs), "steps", steps, "outputs", tensors_json(outputs));
}

static bool write_tensors(tensor_list list, const char *folder, const char *role, cf_exchange_format format,
                          cf_error *error) {
    cf_output file;
    if (!cf_output_open(&file, error, "%s/%s.safetensors", folder, role)) return false;
    cf_safetensors_write(list.tensors, list.count, file.stream);
    if (!cf_output_commit(&file, error)) return false;
    for (size_t i = 0; format != CF_SAFETENSORS_ONLY && i < list.count; i++) {
        const bool npy = format == CF_ALSO_NPY;
        if (!cf_output_open(&file, error, "%s/%s/%s.%s", folder, role, list.tensors[i]->name, npy ? "npy" : "bin"))
            return false;
        (npy ? cf_npy_write : cf_raw_write)(list.tensors[i], file.stream);
        if (!cf_output_commit(&file, error)) return false;
    }
    return true;
}

static bool write_folder(cf_case *test, const char *folder, const char *name, cf_exchange_format format,
                         bool with_expected) {
    const cf_program *program = &test->program;
    cf_error *error = &test->error;
    const cf_tensor **tensors = cf_alloc(&test->arena, program->value_count, sizeof(cf_tensor *), error);
    if (!tensors || !folder) return false;
    tensor_list inputs = {tensors, 0}, outputs = {tensors + test->input_count, 0};
    for (size_t i = 0; i < program->value_count; i++) {
        const cf_value *value = program->values[i];
        if (!value->producer) inputs.tensors[inputs.count++] = &value->tensor;
        if (cf_case_is_output(test, value)) outputs.tensors[outputs.count++] = &value->tensor;
    }
    // case.json comes last: a new folder that has it is complete.
    cf_output file;
    if (!write_tensors(inputs, folder, "inputs", format, error) ||
        (with_expected && !write_tensors(outputs, folder, "expected", format, error)) ||
        !cf_output_open(&file, error, "%s/case.json", folder))
        return false;
    cf_json_print(case_json(test, name, inputs, outputs), JSON_INDENT(2), file.stream);
    return cf_output_commit(&file, error);
}

bool cf_exchange_write(cf_case *test, const char *root, const char *name, cf_exchange_format format) {
    return write_folder(test, cf_arena_format(&test->arena, &test->error, "%s/%s", root, name), name, format, true);
}

bool cf_exchange_write_request(cf_case *test, const char *folder, const char *name) {
    return write_folder(test, folder, name, CF_SAFETENSORS_ONLY, false);
}
