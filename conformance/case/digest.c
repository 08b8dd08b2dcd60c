#include "conformance/case/digest.h"

#include "conformance/files/json.h"

#include <stdlib.h>
#include <xxhash.h>

cf_text cf_bytes_digest(const void *bytes, size_t count) {
    const XXH128_hash_t hash = XXH3_128bits(bytes, count);
    return cf_format("%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

cf_text cf_tensor_digest(const cf_tensor *tensor) { return cf_bytes_digest(tensor->data, cf_tensor_bytes(tensor)); }

cf_text cf_case_digest(const cf_case *test) {
    const cf_program *program = &test->program;
    json_t *inputs = json_object(), *steps = json_array();
    for (size_t i = 0; i < test->input_count; i++) {
        const cf_tensor *tensor = &program->values[i]->tensor;
        json_object_set_new(inputs, tensor->name,
                            json_pack("[s, o, s]", cf_dtype_name(tensor->dtype), cf_json_shape(&tensor->shape),
                                      cf_tensor_digest(tensor).text));
    }
    for (size_t i = 0; i < program->step_count; i++)
        json_array_append_new(steps, cf_json_step(program, program->steps[i]));
    json_t *all = json_pack("[o, o]", inputs, steps);
    char *text = json_dumps(all, JSON_COMPACT | JSON_SORT_KEYS);
    const cf_text digest = text ? cf_bytes_digest(text, strlen(text)) : (cf_text){0};
    free(text);
    json_decref(all);
    return digest;
}
