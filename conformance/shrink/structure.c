// Fewer steps, attributes and operands.
#include "conformance/shrink/shrinker.h"

// What later steps read of them becomes an input, with the interpreter's values.
static bool drop_run(cf_shrinker *state, size_t first, size_t count) {
    const cf_program *program = &state->best->program;
    cf_draft draft;
    if (!cf_shrinker_draft(state, &draft)) return false;
    for (size_t step = first; step < first + count; step++) {
        for (size_t i = 0; i < program->value_count; i++)
            if (program->values[i]->producer == program->steps[step])
                draft.inputs[draft.input_count++] = program->values[i]->tensor;
        json_array_remove(draft.steps, first);
    }
    const cf_text change = count == 1 ? cf_format("dropped the step %s", program->steps[first]->op->name)
                                      : cf_format("dropped %zu steps", count);
    return cf_shrinker_offer(state, &draft, change) == CF_KEPT;
}

void cf_drop_steps(cf_shrinker *state) {
    if (state->best->program.step_count < 2) return;
    for (size_t chunk = cf_first_chunk(state->best->program.step_count); chunk; chunk /= 2) {
        for (size_t end = state->best->program.step_count; end && cf_shrinker_goes_on(state);) {
            const size_t count = CF_MIN(chunk, end);
            end -= count;
            if (count < state->best->program.step_count) drop_run(state, end, count);
        }
    }
}

// The part is "attrs" or "in".
static void drop_key(cf_shrinker *state, size_t step, const char *part, const char *key) {
    cf_draft draft;
    if (!cf_shrinker_goes_on(state) || !cf_shrinker_draft(state, &draft)) return;
    if (json_object_del(json_object_get(json_array_get(draft.steps, step), part), key) == 0)
        cf_shrinker_offer(state, &draft, cf_format("dropped %s", key));
    else
        cf_draft_release(&draft);
}

void cf_drop_options(cf_shrinker *state) {
    for (size_t step = 0; step < state->best->program.step_count; step++) {
        const cf_op *op = state->best->program.steps[step]->op;
        for (size_t i = 0; op->operands[i]; i++)
            if (op->optional_operands >> i & 1) drop_key(state, step, "in", op->operands[i]);
        for (size_t i = 0; op->attributes[i]; i++) drop_key(state, step, "attrs", op->attributes[i]);
    }
}
