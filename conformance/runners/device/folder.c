#include "conformance/runners/device/folder.h"

#include "conformance/files/json.h"
#include "conformance/runners/device/device.h"
#include "ops/registry.h"

// The verifiers read attributes as text.
static bool to_node(cf_job *job, json_t *value, cf_node *out) {
    const bool is_map = json_is_object(value);
    if (!is_map && !json_is_array(value)) {
        char text[64] = {0};
        if (!json_is_string(value)) json_dumpb(value, text, sizeof text - 1, JSON_ENCODE_ANY);
        out->text =
            json_is_string(value) ? json_string_value(value) : cf_arena_format(&job->arena, &job->error, "%s", text);
        return out->text;
    }
    const size_t count = is_map ? json_object_size(value) : json_array_size(value);
    cf_node *items = cf_alloc(&job->arena, 2 * count, sizeof *items, &job->error);
    *out = (cf_node){.items = items, .count = (uint32_t)count, .kind = is_map ? CF_MAP : CF_LIST};
    void *at = json_object_iter(value);
    for (size_t i = 0; items && i < count; i++, at = json_object_iter_next(value, at)) {
        if (is_map) items[2 * i].text = json_object_iter_key(at);
        if (!to_node(job, is_map ? json_object_iter_value(at) : json_array_get(value, i),
                     &items[is_map ? 2 * i + 1 : i]))
            return false;
    }
    return items;
}

static bool read_inputs(cf_job *job, const char *folder, json_t *inputs) {
    const char *path = cf_arena_format(&job->arena, &job->error, "%s/inputs.safetensors", folder);
    for (void *at = json_object_iter(inputs); path && at; at = json_object_iter_next(inputs, at)) {
        // fp4 and fp6 that do not end on a byte are in the file as u8.
        const char *dtype = json_string_value(json_object_get(json_object_iter_value(at), "dtype"));
        const cf_tensor_request request = {path, json_object_iter_key(at),
                                           .dtype = dtype ? cf_dtype_find(dtype) : CF_NO_DTYPE};
        cf_value *value = cf_program_define(&job->program, request.key, CF_NOWHERE);
        cf_stored_tensor stored;
        if (!value || !cf_tensor_file_open(&request, &stored, &value->tensor, &job->arena, &job->error) ||
            !cf_tensor_file_load(&stored, &value->tensor, &job->arena, &job->error))
            return false;
    }
    return path;
}

static bool read_step(cf_job *job, json_t *step) {
    const char *name = json_string_value(json_object_get(step, "op"));
    const cf_op *op = cf_op_find(name ? name : "", CF_NOWHERE, &job->error);
    cf_node node = {0};
    return op && to_node(job, step, &node) &&
           cf_program_add_step(&job->program, op, CF_NOWHERE, cf_node_get(&node, "attrs"), cf_node_get(&node, "in"),
                               cf_node_get(&node, "out"));
}

static bool write_answer(cf_job *job, const char *folder, const char *digest, json_t *names) {
    const cf_tensor **outputs = cf_alloc(&job->arena, json_object_size(names), sizeof(cf_tensor *), &job->error);
    size_t count = 0;
    for (void *at = json_object_iter(names); outputs && at; at = json_object_iter_next(names, at)) {
        const cf_value *value = cf_program_require(&job->program, json_object_iter_key(at), CF_NOWHERE);
        if (!value) return false;
        if (value->tensor.data) outputs[count++] = &value->tensor;
    }
    cf_origin origin = job->device->origin;
    origin.target = job->program.target;
    return outputs && cf_answer_write(folder, &origin, digest, outputs, NULL, count, &job->error);
}

// False for an error.
static bool run_case(cf_device *device, cf_job *job, const char *folder, json_t *test) {
    const char *digest, *target;
    json_t *compare, *inputs, *steps, *outputs;
    json_error_t problem;
    int version;
    if (json_unpack_ex(test, &problem, 0, "{s:i, s:s, s:s, s:o, s:o, s:o, s:o}", "version", &version, "digest", &digest,
                       "target", &target, "compare", &compare, "inputs", &inputs, "steps", &steps, "outputs",
                       &outputs) != 0)
        return cf_fail(&job->error, CF_NOWHERE, "case.json is malformed: %s", problem.text);
    if (version != 1) return cf_fail(&job->error, CF_NOWHERE, "case.json has the unknown format version %d", version);
    job->fixed_order = !json_is_string(compare) || strcmp(json_string_value(compare), "allowed") != 0;
    job->program.target = cf_target_find(target, CF_NOWHERE, &job->error);
    if (!job->program.target || !read_inputs(job, folder, inputs)) return false;
    if (device->follows_nvidia_targets) device->backend->follow_target(device, job->program.target);
    for (size_t i = 0; i < json_array_size(steps); i++)
        if (!read_step(job, json_array_get(steps, i))) return false;
    cf_plan(job);
    return !cf_job_execute(job) || write_answer(job, folder, digest, outputs);
}

void cf_run_folder(cf_device *device, cf_job *job, const char *folder) {
    const char *path = cf_arena_format(&job->arena, &job->error, "%s/case.json", folder);
    json_t *test = path ? cf_json_read(path, &job->error) : NULL;
    if (!test || !run_case(device, job, folder, test)) job->status = CF_ERROR;
    json_decref(test);
}
