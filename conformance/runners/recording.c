#include "conformance/runners/recording.h"

// A recording keeps an output whole up to this size, and beyond it too if it differs from the interpreter's.
enum { WHOLE_OUTPUT_BYTES = 256 };

bool cf_record_answer(const char *root, const char *name, cf_case *test, const cf_origin *origin, const char *digest,
                      const cf_answer *answer) {
    const char *folder = cf_arena_format(&test->arena, &test->error, "%s/%s", root, name);
    const cf_tensor **outputs = cf_alloc(&test->arena, answer->count, sizeof(cf_tensor *), &test->error);
    bool *by_digest = cf_alloc(&test->arena, answer->count, sizeof(bool), &test->error);
    if (!folder || !outputs || !by_digest) return false;
    for (size_t i = 0; i < answer->count; i++) {
        const cf_expectation *output = &answer->outputs[i];
        const cf_call *call = output->value->producer;
        const size_t bytes = cf_tensor_bytes(&output->tensor);
        // Only bits that the definition fixes can stand as a digest: a later interpreter may choose others.
        const bool fixed =
            !output->value->tensor.undefined && !(call->op->bounded_results >> output->value->result & 1);
        outputs[i] = &output->tensor;
        if (!outputs[i]->data) return cf_fail(&test->error, CF_NOWHERE, "cannot record '%s'", outputs[i]->name);
        by_digest[i] =
            fixed && bytes > WHOLE_OUTPUT_BYTES && memcmp(outputs[i]->data, output->value->tensor.data, bytes) == 0;
    }
    return cf_answer_write(folder, origin, digest, outputs, by_digest, answer->count, &test->error);
}
