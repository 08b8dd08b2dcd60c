#include "conformance/case/draft.h"

#include "conformance/case/digest.h"
#include "conformance/case/yaml_reader.h"
#include "conformance/case/yaml_writer.h"
#include "conformance/files/json.h"
#include "conformance/files/output.h"
#include "interp/numbers/number_text.h"

#include <stdlib.h>
#include <unistd.h>

// About two screens of numbers.
enum { MOST_LISTED = 1024 };

static json_t *rule_json(const cf_compare_rule *rule) {
    if (rule->kind == CF_BY_ULP) return json_pack("{s:I}", "ulp", (json_int_t)rule->ulp);
    if (rule->kind != CF_BY_TOLERANCE) return json_string(cf_compare_rule_text(rule).text);
    return json_pack("{s:s, s:s}", "atol", cf_number_text(CF_F64, cf_f64_bits(rule->atol)).text, "rtol",
                     cf_number_text(CF_F64, cf_f64_bits(rule->rtol)).text);
}

bool cf_draft_from(cf_draft *draft, const cf_case *test) {
    static const char *const kept[] = {"about", "tags", "target"};
    const cf_program *program = &test->program;
    *draft = (cf_draft){json_object(), json_array(), .target = program->target};
    for (size_t i = 0; i < CF_COUNT(kept); i++)
        if (cf_case_part(test->document, kept[i]))
            json_object_set_new(draft->header, kept[i], cf_json_node(cf_case_part(test->document, kept[i])));
    if (test->rule.kind != CF_BY_BITS) json_object_set_new(draft->header, "compare", rule_json(&test->rule));
    for (size_t i = 0; i < program->step_count; i++)
        json_array_append_new(draft->steps, cf_json_step(program, program->steps[i]));
    draft->inputs = cf_alloc(&draft->arena, program->value_count, sizeof *draft->inputs, &draft->error);
    for (size_t i = 0; draft->inputs && i < test->input_count; i++)
        draft->inputs[draft->input_count++] = program->values[i]->tensor;
    return draft->inputs;
}

void cf_draft_release(cf_draft *draft) {
    json_decref(draft->header);
    json_decref(draft->steps);
    cf_arena_release(&draft->arena);
}

// The inputs and then the expectations, under the names that the document gives them.
typedef struct {
    cf_tensor *items;
    size_t input_count, count;
} tensor_list;

static void add_input(const cf_draft *draft, tensor_list *list, const char *own_name, const char *name) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].name, name) == 0) return;
    for (size_t i = 0; i < draft->input_count; i++) {
        if (strcmp(draft->inputs[i].name, own_name) != 0) continue;
        list->items[list->count] = draft->inputs[i];
        list->items[list->count++].name = name;
    }
}

// A lone step names its inputs after its operands.
static bool list_tensors(cf_draft *draft, tensor_list *list) {
    const size_t steps = json_array_size(draft->steps);
    *list = (tensor_list){cf_alloc(&draft->arena, draft->input_count + CF_MAX_OPERANDS + draft->expected_count,
                                   sizeof(cf_tensor), &draft->error)};
    if (!list->items) return false;
    for (size_t i = 0; i < steps; i++) {
        json_t *in = json_object_get(json_array_get(draft->steps, i), "in");
        for (void *at = json_object_iter(in); at; at = json_object_iter_next(in, at)) {
            const char *name = json_string_value(json_object_iter_value(at));
            add_input(draft, list, name, steps == 1 ? json_object_iter_key(at) : name);
        }
    }
    list->input_count = list->count;
    for (size_t i = 0; i < draft->expected_count; i++) list->items[list->count++] = draft->expected[i].tensor;
    return true;
}

// Without its inputs.
static json_t *document_of(const cf_draft *draft) {
    json_t *document = json_deep_copy(draft->header), *steps = json_deep_copy(draft->steps);
    for (size_t i = 0; i < json_array_size(steps); i++)
        if (!json_object_size(json_object_get(json_array_get(steps, i), "attrs")))
            json_object_del(json_array_get(steps, i), "attrs");
    if (json_array_size(steps) == 1) {
        json_object_update(document, json_array_get(steps, 0));
        json_object_del(document, "in");
        json_object_del(document, "out");
    } else {
        json_object_set(document, "steps", steps);
    }
    json_decref(steps);
    json_object_set_new(document, "inputs", json_object());
    return document;
}

// It goes through the same text as a written draft does, so that what was tried is what a file will hold.
static const cf_node *parse(json_t *document, cf_arena *arena, cf_error *error) {
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    bool written = stream && cf_yaml_write(document, stream);
    if (stream && fclose(stream) != 0) written = false;
    if (!written) cf_error_set(error, CF_NOWHERE, "out of memory");
    const cf_node *node = written ? cf_yaml_parse(text, NULL, arena, error) : NULL;
    free(text);
    return node;
}

bool cf_draft_open(cf_draft *draft, cf_isa isa, cf_case *out, cf_arena *arena) {
    tensor_list list;
    *out = (cf_case){0};
    if (!list_tensors(draft, &list)) return false;
    json_t *document = document_of(draft);
    for (size_t i = 0; i < list.input_count; i++) {
        json_t *tensor = cf_json_tensor(&list.items[i]);
        json_object_set_new(tensor, "fill", json_integer(1));
        json_object_set_new(json_object_get(document, "inputs"), list.items[i].name, tensor);
    }
    const cf_node *node = parse(document, arena, &out->error);
    json_decref(document);
    if (!node || !cf_case_open(out, node, (cf_sweep){0}, draft->target, isa)) return false;
    for (size_t i = 0; i < list.input_count; i++) {
        cf_tensor *input = &out->program.values[i]->tensor;
        if (!cf_tensor_allocate(input, &out->arena, &out->error)) return false;
        if (input->count) memcpy(input->data, list.items[i].data, cf_tensor_bytes(input));
    }
    return true;
}

static bool is_uniform(const cf_tensor *tensor) {
    return !tensor->count ||
           memcmp(tensor->data, cf_element(tensor, 1), cf_tensor_bytes(tensor) - cf_size(tensor->dtype)) == 0;
}

// Every number does, but a NaN may not.
static bool reads_back(const cf_tensor *tensor, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint64_t bits;
        const cf_text text = cf_number_text(tensor->dtype, cf_get(tensor, i));
        if (!cf_parse_number(tensor->dtype, text.text, &bits, CF_NOWHERE, &(cf_error){0}) || bits != cf_get(tensor, i))
            return false;
    }
    return true;
}

static bool can_be_filled(const cf_tensor *tensor) {
    return is_uniform(tensor) && reads_back(tensor, CF_MIN(tensor->count, 1U));
}
static bool needs_file(const cf_tensor *tensor) { return tensor->count > MOST_LISTED && !can_be_filled(tensor); }

static json_t *tensor_json(const cf_tensor *tensor, const char *file) {
    json_t *all = cf_json_tensor(tensor);
    if (needs_file(tensor)) {
        json_object_update_new(all, json_pack("{s:o, s:s}", "file", cf_json_text(file), "key", tensor->name));
    } else if (can_be_filled(tensor)) {
        json_object_set_new(all, "fill",
                            json_string(tensor->count ? cf_number_text(tensor->dtype, cf_get(tensor, 0)).text : "1"));
    } else {
        const bool as_numbers = reads_back(tensor, tensor->count);
        json_t *values = json_array();
        for (size_t i = 0; i < tensor->count; i++)
            json_array_append_new(
                values,
                json_string((as_numbers ? cf_number_text : cf_bits_text)(tensor->dtype, cf_get(tensor, i)).text));
        json_object_set_new(all, as_numbers ? "data" : "bits", values);
    }
    return all;
}

// Leaves `data_path` empty if no tensor needs the file.
static bool write_data(cf_draft *draft, tensor_list list, const char *path, char data_path[PATH_MAX],
                       bool *out_is_new) {
    const cf_tensor **large = cf_alloc(&draft->arena, list.count, sizeof(cf_tensor *), &draft->error);
    cf_text digest = {0};
    size_t count = 0;
    if (!large) return false;
    for (const cf_tensor *tensor = list.items; tensor < list.items + list.count; tensor++) {
        if (!needs_file(tensor)) continue;
        large[count++] = tensor;
        const cf_text all = cf_format("%s %s %s %s", digest.text, cf_tensor_digest(tensor).text, tensor->name,
                                      cf_tensor_text(tensor).text);
        digest = cf_bytes_digest(all.text, strlen(all.text));
    }
    if (!count) return true;
    const char *dot = strrchr(path, '.');
    const int stem = (int)(dot && !strchr(dot, '/') ? (size_t)(dot - path) : strlen(path));
    if (snprintf(data_path, PATH_MAX, "%.*s-%.12s.safetensors", stem, path, digest.text) >= PATH_MAX)
        return cf_fail(&draft->error, CF_NOWHERE, "the path %.200s... is too long", path);
    cf_output file;
    *out_is_new = access(data_path, F_OK) != 0;
    if (!cf_output_open(&file, &draft->error, "%s", data_path)) return false;
    cf_safetensors_write(large, count, file.stream);
    return cf_output_commit(&file, &draft->error);
}

static bool write_document(cf_draft *draft, tensor_list list, const char *path, const char *data_name) {
    json_t *document = document_of(draft);
    if (list.count > list.input_count) json_object_set_new(document, "expect", json_object());
    for (size_t i = 0; i < list.count; i++) {
        json_t *tensor = tensor_json(&list.items[i], data_name);
        if (i >= list.input_count && json_object_get(draft->header, "compare"))
            json_object_set(tensor, "compare", json_object_get(draft->header, "compare"));
        json_object_set_new(json_object_get(document, i < list.input_count ? "inputs" : "expect"), list.items[i].name,
                            tensor);
    }
    cf_output file;
    bool written = cf_output_open(&file, &draft->error, "%s", path);
    if (written && !cf_yaml_write(document, file.stream) && !ferror(file.stream)) {
        cf_output_discard(&file);
        written = cf_fail(&draft->error, CF_NOWHERE, "cannot write %.400s: out of memory", path);
    }
    json_decref(document);
    return written && cf_output_commit(&file, &draft->error);
}

bool cf_draft_write(cf_draft *draft, const char *path, cf_data_file *out) {
    tensor_list list;
    *out = (cf_data_file){0};
    if (!list_tensors(draft, &list) || !write_data(draft, list, path, out->path, &out->is_new)) return false;
    const char *slash = strrchr(out->path, '/');
    if (write_document(draft, list, path, slash ? slash + 1 : out->path)) return true;
    if (out->is_new) unlink(out->path);
    return false;
}
