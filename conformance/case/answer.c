#include "conformance/case/answer.h"

#include "conformance/case/digest.h"
#include "conformance/files/json.h"
#include "conformance/files/output.h"

#include <unistd.h>

enum { FORMAT_VERSION = 1 };

json_t *cf_origin_json(const cf_origin *origin) {
    static const char *const kinds[] = {NULL, "hardware", "software"};
    return json_pack("{s:i, s:o, s:o, s:s*, s:s*}", "version", FORMAT_VERSION, "device",
                     cf_json_text(origin->device.text), "driver", cf_json_text(origin->driver.text), "kind",
                     kinds[origin->kind], "target", origin->target ? cf_built_in_target(origin->target)->name : NULL);
}

bool cf_origin_read(json_t *value, const char *source, cf_origin *out, cf_error *error) {
    const char *device = "", *driver = "", *kind = NULL, *target = NULL;
    int version = FORMAT_VERSION;
    json_error_t problem;
    if (json_unpack_ex(value, &problem, 0, "{s?i, s?s, s?s, s?s, s?s}", "version", &version, "device", &device,
                       "driver", &driver, "kind", &kind, "target", &target) != 0)
        return cf_fail(error, CF_NOWHERE, "%s is malformed: %s", source, problem.text);
    if (version > FORMAT_VERSION)
        return cf_fail(error, CF_NOWHERE, "%s has format version %d, but this conform reads up to %d", source, version,
                       FORMAT_VERSION);
    if (kind && !cf_spelled("hardware software", kind))
        return cf_fail(error, CF_NOWHERE, "in %s, kind must be hardware or software", source);
    *out = (cf_origin){cf_format("%s", device), cf_format("%s", driver)};
    cf_make_printable(out->device.text);
    cf_make_printable(out->driver.text);
    if (kind) out->kind = cf_spelled("hardware", kind) ? CF_HARDWARE : CF_SOFTWARE;
    if (target) out->target = cf_target_find(target, CF_NOWHERE, error);
    return !target || out->target || cf_fail(error, CF_NOWHERE, "%s names the unknown target '%.80s'", source, target);
}

// An absent file reads as an empty object.
static json_t *read_json(const char *folder, const char *name, cf_error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return access(path, F_OK) == 0 ? cf_json_read(path, error) : json_object();
}

static bool is_fresh(const json_t *file, const char *folder, const char *digest, cf_error *error) {
    const json_t *stated = json_object_get(file, "digest");
    if (!stated || (json_is_string(stated) && strcmp(json_string_value(stated), digest) == 0)) return true;
    return cf_fail(error, CF_NOWHERE, "%s is stale: the case's inputs or steps have changed since it was made", folder);
}

bool cf_answer_read_origin(const char *folder, const char *digest, cf_origin *out, cf_error *error) {
    json_t *runner = read_json(folder, "runner.json", error);
    json_t *test = runner ? read_json(folder, "case.json", error) : NULL;
    const bool read = test && cf_origin_read(runner, "runner.json", out, error) &&
                      is_fresh(runner, folder, digest, error) && is_fresh(test, folder, digest, error);
    json_decref(runner);
    json_decref(test);
    return read;
}

typedef struct {
    cf_case *test;
    const char *folder;
    const char *container; // NULL if there is no outputs.safetensors.
    const json_t *digests;
} reader;

static bool read_file(const reader *from, const char *path, const cf_tensor *result, cf_tensor *out, bool *out_absent) {
    cf_case *test = from->test;
    const cf_tensor_request request = {path, path == from->container ? result->name : NULL, result->dtype,
                                       &result->shape};
    cf_stored_tensor stored;
    const bool opened = cf_tensor_file_open(&request, &stored, out, &test->arena, &test->error);
    *out_absent = stored.absent;
    return opened && cf_tensor_file_load(&stored, out, &test->arena, &test->error);
}

static bool read_output(const reader *from, const cf_value *value, cf_answer *answer) {
    cf_case *test = from->test;
    const cf_tensor *result = &value->tensor;
    const bool bounded = value->producer->op->bounded_results >> value->result & 1;
    const char *digest = json_string_value(json_object_get(from->digests, result->name));
    const char *npy = cf_arena_format(&test->arena, &test->error, "%s/%s.npy", from->folder, result->name);
    if (!npy) return false;
    const bool has_npy = access(npy, F_OK) == 0;
    if (has_npy && from->container)
        return cf_fail(&test->error, CF_NOWHERE, "there are both outputs.safetensors and %s.npy; keep one form",
                       result->name);
    if (!digest && !has_npy && !from->container)
        return bounded || cf_fail(&test->error, CF_NOWHERE,
                                  "the output '%s' is missing: there is no outputs.safetensors and no %s.npy",
                                  result->name, result->name);
    cf_expectation *output = &answer->outputs[answer->count];
    *output = (cf_expectation){value, {.name = result->name}, .rule = test->rule};
    output->rule.judges_runner = true;
    if (bounded && output->rule.kind == CF_BY_BITS) output->rule.kind = CF_BY_ALLOWED;
    bool absent = false;
    if (digest) {
        output->tensor = *result;
        if (strcmp(digest, cf_tensor_digest(result).text) != 0) output->tensor.data = NULL;
    } else if (!read_file(from, has_npy ? npy : from->container, result, &output->tensor, &absent)) {
        return absent && bounded;
    }
    answer->count++;
    return true;
}

bool cf_answer_read(cf_case *test, const char *folder, cf_answer *out) {
    const cf_program *program = &test->program;
    const char *container = cf_arena_format(&test->arena, &test->error, "%s/outputs.safetensors", folder);
    *out = (cf_answer){cf_alloc(&test->arena, program->value_count, sizeof *out->outputs, &test->error)};
    json_t *runner = container && out->outputs ? read_json(folder, "runner.json", &test->error) : NULL;
    if (!runner) return false;
    const reader from = {test, folder, access(container, F_OK) == 0 ? container : NULL,
                         json_object_get(runner, "output_digests")};
    bool read = true;
    for (size_t i = 0; read && i < program->value_count; i++) {
        const cf_value *value = program->values[i];
        if (cf_case_is_output(test, value) && !value->tensor.opaque) read = read_output(&from, value, out);
    }
    json_decref(runner);
    return read;
}

static bool write_outputs(const char *folder, const cf_tensor *const outputs[], size_t count, cf_error *error) {
    cf_output file;
    if (!cf_output_open(&file, error, "%s/outputs.safetensors", folder)) return false;
    cf_safetensors_write(outputs, count, file.stream);
    if (!cf_output_commit(&file, error)) return false;
    if (!count) unlink(file.path);
    return true;
}

bool cf_answer_write(const char *folder, const cf_origin *origin, const char *digest, const cf_tensor *outputs[],
                     const bool by_digest[], size_t count, cf_error *error) {
    json_t *runner = cf_origin_json(origin), *digests = json_object();
    size_t whole = 0;
    for (size_t i = 0; i < count; i++) {
        if (by_digest && by_digest[i])
            json_object_set_new(digests, outputs[i]->name, json_string(cf_tensor_digest(outputs[i]).text));
        else
            outputs[whole++] = outputs[i];
    }
    json_object_set_new(runner, "digest", json_string(digest));
    if (whole < count) json_object_set(runner, "output_digests", digests);
    json_decref(digests);
    cf_output file;
    if (!write_outputs(folder, outputs, whole, error) || !cf_output_open(&file, error, "%s/runner.json", folder)) {
        json_decref(runner);
        return false;
    }
    cf_json_print(runner, JSON_INDENT(1), file.stream);
    return cf_output_commit(&file, error);
}

const char *cf_answer_varying_output(const cf_answer *first, const cf_answer *later) {
    for (size_t i = 0; i < CF_MIN(first->count, later->count); i++) {
        const cf_expectation *a = &first->outputs[i], *b = &later->outputs[i];
        const cf_tensor *result = &b->value->tensor;
        if (b->rule.kind != CF_BY_BITS || a->value != b->value || !a->tensor.data || !b->tensor.data) continue;
        for (size_t element = 0; element < result->count; element++) {
            const uint64_t x = cf_get(&a->tensor, element), y = cf_get(&b->tensor, element);
            const bool both_nan = result->loose_nans && cf_is_nan(result->dtype, x) && cf_is_nan(result->dtype, y);
            if (x != y && !both_nan && !(result->undefined && result->undefined[element])) return result->name;
        }
    }
    return NULL;
}
